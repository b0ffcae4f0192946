//! Splitting CSV text into records.

use std::io::Read;

use anyhow::{Result, anyhow};
use csv::{ReaderBuilder, StringRecord, Trim};

use super::Record;

pub const SEPARATORS: [u8; 4] = *b",;\t|";
/// Each cell costs memory, even an empty one.
const MAX_ROW_MEGABYTES: usize = 1;

/// The rows that hold anything, up to the first that is too long. `text` ends its lines with `\n`.
pub fn records(text: &str, separator: u8) -> impl Iterator<Item = Result<Record>> {
    let bytes = text.as_bytes();
    let mut builder = ReaderBuilder::new();
    builder.delimiter(separator).has_headers(false).flexible(true).trim(Trim::All);
    let (mut reader, mut number) = (builder.from_reader(bytes.take(0)), 0);
    let mut is_cut_short = false;
    let all = std::iter::from_fn(move || {
        if is_cut_short {
            return None;
        }
        let position = reader.position().byte() as usize;
        // The reader skips empty lines, which a spreadsheet counts.
        let empty_lines = bytes[position..].iter().take_while(|byte| **byte == b'\n').count();
        number += empty_lines + 1;

        // One byte more than is allowed tells a row that was cut short from one that ended.
        let allowed = empty_lines + MAX_ROW_MEGABYTES * 1_000_000;
        reader.get_mut().set_limit(allowed as u64 + 1);
        let mut cells = StringRecord::new();
        let is_found = reader.read_record(&mut cells);
        let end = reader.position().byte() as usize;
        is_cut_short = end - position > allowed;
        if is_cut_short {
            return Some(Err(anyhow!(
                "row {number} is over {MAX_ROW_MEGABYTES} MB, or has a quotation mark that is never closed"
            )));
        }
        if !is_found.expect("a whole row of text in memory is readable") {
            return None;
        }
        let own = text[position..end].trim_start_matches('\n');
        let runs_on = own.trim_end().contains('\n') && own.matches('"').count() % 2 == 1;
        Some(Ok(Record { number, cells, runs_on, garbled: Vec::new() }))
    });
    all.filter(|record| !record.as_ref().is_ok_and(|it| it.cells.iter().all(str::is_empty)))
}
