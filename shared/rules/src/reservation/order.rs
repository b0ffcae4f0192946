//! The checks of an order's lines that need no read.

use std::collections::BTreeSet;

pub use crate::inventory::{LineRequest, Quantity};
use crate::{
    Code, Refusal,
    inventory::seats::{MAX_SEATS_RESERVED, too_many_seats},
};

pub const MAX_LINES: usize = 50;

pub fn check_lines(lines: &[LineRequest]) -> Result<(), Refusal> {
    if lines.is_empty() {
        return Err(Refusal::invalid("lines", "lines must not be empty"));
    }
    if lines.len() > MAX_LINES {
        let detail = format!("a reservation has at most {MAX_LINES} lines");
        return Err(Code::TooLarge.because(detail).at("lines"));
    }
    let mut named = BTreeSet::new();
    for (index, line) in lines.iter().enumerate() {
        let field = format!("lines[{index}].seats");
        for seat in line.seats.iter().flatten() {
            if !named.insert((&line.listing, seat)) {
                return Err(Refusal::invalid(field, format!("{seat} is named twice")));
            }
            if named.len() > MAX_SEATS_RESERVED {
                return Err(too_many_seats(&field));
            }
        }
    }
    Ok(())
}

/// Checks each line's metadata, and puts it in the form in which it is stored.
pub fn accept_metadata(lines: &mut [LineRequest]) -> Result<(), Refusal> {
    for (index, line) in lines.iter_mut().enumerate().filter(|(_, it)| !it.metadata.is_empty()) {
        let field = format!("lines[{index}].metadata");
        line.metadata = std::mem::take(&mut line.metadata).accept(&field)?;
        line.metadata.require_64_bits(&field)?;
    }
    Ok(())
}

/// A line's id is its position, counted from 1.
pub fn position(lines: usize, id: &str, field: &str) -> Result<usize, Refusal> {
    let unknown = || Refusal::invalid(field, format!("line ids run from 1 to {lines}"));
    (0..lines).find(|index| (index + 1).to_string() == id).ok_or_else(unknown)
}
