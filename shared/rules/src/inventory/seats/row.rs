//! The slot of seats: one row.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
    ops::Range,
    sync::Arc,
};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::labels::Labels;
use crate::{
    Code, Key, Kind, Label, ListingId, Money, Record, Refusal, Tx,
    inventory::{Allocation, Unit, some_of},
    is_default,
};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Seat {
    pub section: Label,
    pub row: Label,
    pub seat: Label,
}

impl Seat {
    pub fn unit(&self) -> Unit {
        Unit::Seat(self.section.clone(), self.row.clone(), self.seat.clone())
    }

    /// An upper estimate of its bytes in an item, where every character may need an escape.
    pub fn max_bytes(&self) -> usize {
        let labels = [&self.section, &self.row, &self.seat];
        36 + labels.iter().map(|label| 2 * label.as_str().len()).sum::<usize>()
    }
}

impl fmt::Display for Seat {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}, row {}, seat {}", self.section, self.row, self.seat)
    }
}

/// One reason why a seat is off sale. A seat's digit in [`Row::marks`] is the sum of its marks.
#[derive(Clone, Copy)]
pub enum SeatMark {
    Taken = 1,
    /// A house seat, sold only by an operator's override.
    Blocked = 2,
    /// About to be removed by a change of plan that spans several transactions.
    Retiring = 4,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Row {
    pub listing: ListingId,
    pub section: Label,
    pub name: Label,
    /// The section's place in the plan and the row's within it: lower is nearer the front.
    pub rank: (usize, usize),
    pub price: Money,
    /// The section's price, where the row has one of its own.
    #[serde(default, skip_serializing_if = "is_default")]
    pub section_price: Option<Money>,
    labels: Labels,
    /// One digit per seat.
    marks: String,
    /// By position, for the seats that have a price of their own.
    #[serde(default, skip_serializing_if = "is_default")]
    pub prices: BTreeMap<usize, Money>,
    /// The positions that an aisle follows.
    #[serde(default, skip_serializing_if = "is_default")]
    pub aisles_after: BTreeSet<usize>,
    /// By position.
    #[serde(default, skip_serializing_if = "is_default")]
    pub tags: BTreeMap<usize, Label>,
}

impl Kind for Row {
    const NAME: &'static str = "row";
}

impl Record for Row {
    fn key(&self) -> Key {
        Key::row(&self.listing, &self.section, &self.name)
    }

    fn format(&self) -> u64 {
        let is_plain =
            self.prices.is_empty() && self.aisles_after.is_empty() && self.tags.is_empty();
        if is_plain { 1 } else { 2 }
    }

    fn max_bytes(&self) -> usize {
        let tags: usize = self.tags.values().map(|tag| 9 + 2 * tag.as_str().len()).sum();
        let features = 23 * self.prices.len() + 4 * self.aisles_after.len() + tags;
        2048 + self.labels.max_bytes() + self.marks.len() + features
    }
}

impl Row {
    pub fn new(listing: &ListingId, section: &Label, name: &Label, labels: &[Label]) -> Self {
        Self {
            listing: listing.clone(),
            section: section.clone(),
            name: name.clone(),
            rank: (0, 0),
            price: 0,
            section_price: None,
            labels: Labels::new(labels),
            marks: "0".repeat(labels.len()),
            prices: BTreeMap::new(),
            aisles_after: BTreeSet::new(),
            tags: BTreeMap::new(),
        }
    }

    pub fn labels(&self) -> Vec<Label> {
        self.labels.select(|_| true)
    }

    pub fn labels_where(&self, wanted: impl Fn(usize) -> bool) -> Vec<Label> {
        self.labels.select(|position| position < self.width() && wanted(position))
    }

    pub fn price_of_section(&self) -> Money {
        self.section_price.unwrap_or(self.price)
    }

    pub fn price_at(&self, position: usize) -> Money {
        self.prices.get(&position).copied().unwrap_or(self.price)
    }

    pub fn position(&self, label: &Label) -> Option<usize> {
        self.labels.position(label).filter(|position| *position < self.width())
    }

    /// Zero for a row that was removed: its item stays, to keep its version.
    pub fn width(&self) -> usize {
        self.marks.len()
    }

    pub fn is(&self, position: usize, mark: SeatMark) -> bool {
        self.marks.as_bytes()[position] & mark as u8 != 0
    }

    pub fn set(&mut self, position: usize, mark: SeatMark, on: bool) {
        let others = self.marks.as_bytes()[position] & !(mark as u8);
        let digit = char::from(if on { others | mark as u8 } else { others });
        self.marks.replace_range(position..=position, digit.encode_utf8(&mut [0; 4]));
    }

    /// The row as an operator's override sees it.
    pub(super) fn unblocked(&self) -> Self {
        let mut row = self.clone();
        (0..row.width()).for_each(|position| row.set(position, SeatMark::Blocked, false));
        row
    }

    pub fn is_open(&self, position: usize) -> bool {
        self.marks.as_bytes()[position] == b'0'
    }

    /// For each seat, whether it is on open sale.
    pub fn open(&self) -> impl Iterator<Item = bool> {
        (0..self.width()).map(|position| self.is_open(position))
    }

    pub fn available(&self) -> usize {
        self.open().filter(|open| *open).count()
    }

    /// The stretches of neighbours that best available may choose from: `usable` and not tagged.
    pub(super) fn runs(&self, usable: impl Fn(usize) -> bool) -> Vec<Range<usize>> {
        let mut runs = Vec::<Range<usize>>::new();
        for position in (0..self.width()).filter(|at| usable(*at) && !self.tags.contains_key(at)) {
            match runs.last_mut() {
                Some(run)
                    if run.end == position && !self.aisles_after.contains(&(position - 1)) =>
                {
                    run.end += 1
                }
                _ => runs.push(position..position + 1),
            }
        }
        runs
    }

    fn seat(&self, seat: Label) -> Seat {
        Seat { section: self.section.clone(), row: self.name.clone(), seat }
    }

    pub(super) fn take(
        mut self,
        tx: &mut Tx,
        positions: impl IntoIterator<Item = usize>,
    ) -> Vec<Allocation> {
        let labels = self.labels();
        let take_one = |position: usize| {
            self.set(position, SeatMark::Taken, true);
            let unit = self.seat(labels[position].clone()).unit();
            Allocation { unit, count: 1, base_price: self.price_at(position) }
        };
        let lots = positions.into_iter().map(take_one).collect();
        tx.put(self);
        lots
    }

    pub(in crate::inventory) fn occupied(mut self, label: &Label) -> Option<Self> {
        let position =
            self.position(label).filter(|position| !self.is(*position, SeatMark::Taken))?;
        self.set(position, SeatMark::Taken, true);
        Some(self)
    }

    pub(in crate::inventory) fn freed(mut self, label: &Label) -> Option<Self> {
        let position =
            self.position(label).filter(|position| self.is(*position, SeatMark::Taken))?;
        self.set(position, SeatMark::Taken, false);
        Some(self)
    }

    /// This row as `planned`, with what is taken carried over by label.
    pub fn reshaped(&self, planned: &Self) -> Result<Self, Refusal> {
        let mut row = planned.clone();
        let mut lost = Vec::new();
        for label in self.labels_where(|position| self.is(position, SeatMark::Taken)) {
            match row.position(&label) {
                Some(position) => row.set(position, SeatMark::Taken, true),
                None => lost.push(self.seat(label)),
            }
        }
        if lost.is_empty() {
            return Ok(row);
        }
        let detail = format!(
            "these seats must stay while they are held, sold or kept off sale by a refund (which \
             another with \"restock\": true undoes): {}",
            some_of(&lost)
        );
        Err(Code::BelowTaken.because(detail).at("sections").with("seats", lost))
    }

    /// This row with exactly the seats that `planned` lacks marked as retiring.
    pub fn retiring_for(&self, planned: &Self) -> Self {
        let kept: BTreeSet<_> = planned.labels().into_iter().collect();
        let mut row = self.clone();
        for (label, position) in self.labels().iter().zip(0..self.width()) {
            row.set(position, SeatMark::Retiring, !kept.contains(label));
        }
        row
    }
}

/// The rows that have seats, grouped by section, in the order of the plan.
pub(super) fn by_section(mut rows: Vec<Arc<Row>>) -> Vec<Vec<Arc<Row>>> {
    rows.retain(|row| row.width() > 0);
    rows.sort_by(|a, b| (a.rank.0, &a.section, a.rank.1).cmp(&(b.rank.0, &b.section, b.rank.1)));
    rows.chunk_by(|a, b| a.section == b.section).map(<[_]>::to_vec).collect()
}
