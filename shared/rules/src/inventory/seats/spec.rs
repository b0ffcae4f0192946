//! A seat plan as an operator writes it, turned into rows and back.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Row, SeatMark, row::by_section};
use crate::{Label, ListingId, Money, Price, Refusal, Whole, inventory::spec::at_most};

pub const MAX_SEATS: usize = 150_000;
pub const MAX_ROWS: usize = 20_000;
pub const MAX_SEATS_IN_ROW: usize = 500;
/// Keeps the map, which can name each seat twice, within Lambda's 6 MB reply.
const MAX_LABEL_BYTES: usize = 1_200_000;

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Section")]
pub struct SectionSpec {
    pub name: Label,
    pub price: Price,
    pub rows: Vec<RowSpec>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Row")]
pub struct RowSpec {
    pub name: Label,
    /// Labels in physical order: neighbours in this list sit side by side.
    pub seats: Vec<Label>,
    /// In place of the section's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub price: Option<Price>,
    /// House seats, sold only by an operator's override.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub blocked: Vec<Label>,
    /// By seat, in place of the row's.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub prices: BTreeMap<Label, Price>,
    /// The seats that an aisle follows. Seats across an aisle are not neighbours.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub aisles_after: Vec<Label>,
    /// By seat, such as `wheelchair`. A tagged seat is sold only by name, never as best available.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub tags: BTreeMap<Label, Label>,
}

/// Requires at least one name, and no name twice.
fn distinct<'a>(field: &str, names: impl Iterator<Item = &'a Label>) -> Result<(), Refusal> {
    let mut seen = BTreeSet::new();
    for name in names {
        if !seen.insert(name) {
            return Err(Refusal::invalid(field, format!("{field} has {name} twice")));
        }
    }
    if seen.is_empty() {
        return Err(Refusal::invalid(field, format!("{field} must not be empty")));
    }
    Ok(())
}

/// Checks a plan, and returns its rows with nothing taken.
pub fn planned_rows(listing: &ListingId, sections: &[SectionSpec]) -> Result<Vec<Row>, Refusal> {
    check_size(sections)?;
    distinct("sections", sections.iter().map(|section| &section.name))?;

    let mut rows = Vec::new();
    for (section_index, section) in sections.iter().enumerate() {
        let field = format!("sections[{section_index}]");
        distinct("rows", section.rows.iter().map(|row| &row.name))
            .map_err(|refusal| refusal.within(&field))?;
        for (row_index, spec) in section.rows.iter().enumerate() {
            let mut row = spec
                .check(listing, &section.name, section.price.0)
                .map_err(|refusal| refusal.within(&format!("{field}.rows[{row_index}]")))?;
            row.rank = (section_index, row_index);
            rows.push(row);
        }
    }
    Ok(rows)
}

fn check_size(sections: &[SectionSpec]) -> Result<(), Refusal> {
    let rows = || sections.iter().flat_map(|section| &section.rows);
    at_most("sections", rows().map(|row| row.seats.len()).sum(), MAX_SEATS, "seats")?;
    at_most("sections", rows().count(), MAX_ROWS, "rows")?;
    let row_labels =
        rows().flat_map(|row| row.seats.iter().chain([&row.name]).chain(row.tags.values()));
    let labels = row_labels.chain(sections.iter().map(|section| &section.name));
    let bytes = labels.map(|label| label.as_str().len()).sum();
    at_most("sections", bytes, MAX_LABEL_BYTES, "bytes of labels")
}

impl RowSpec {
    fn check(&self, listing: &ListingId, section: &Label, price: Money) -> Result<Row, Refusal> {
        at_most("seats", self.seats.len(), MAX_SEATS_IN_ROW, "seats in a row")?;
        distinct("seats", self.seats.iter())?;
        let mut row = Row::new(listing, section, &self.name, &self.seats);
        row.price = self.price.map_or(price, |own| own.0);
        row.section_price = self.price.map(|_| price);
        let position = |row: &Row, field: &str, label: &Label| {
            let unknown = || Refusal::invalid(field, format!("the row has no seat {label}"));
            row.position(label).ok_or_else(unknown)
        };
        for label in &self.blocked {
            row.set(position(&row, "blocked", label)?, SeatMark::Blocked, true);
        }
        for (label, price) in &self.prices {
            row.prices.insert(position(&row, "prices", label)?, price.0);
        }
        for label in &self.aisles_after {
            row.aisles_after.insert(position(&row, "aisles_after", label)?);
        }
        for (label, tag) in &self.tags {
            row.tags.insert(position(&row, "tags", label)?, tag.clone());
        }
        Ok(row)
    }

    pub(super) fn of(row: &Row) -> Self {
        let seats = row.labels();
        let label = |position: &usize| seats[*position].clone();
        Self {
            name: row.name.clone(),
            price: row.section_price.map(|_| Whole(row.price)),
            blocked: row.labels_where(|position| row.is(position, SeatMark::Blocked)),
            prices: row.prices.iter().map(|(at, price)| (label(at), Whole(*price))).collect(),
            aisles_after: row.aisles_after.iter().map(label).collect(),
            tags: row.tags.iter().map(|(at, tag)| (label(at), tag.clone())).collect(),
            seats,
        }
    }
}

pub(super) fn describe(rows: Vec<Arc<Row>>) -> Vec<SectionSpec> {
    let section = |rows: Vec<Arc<Row>>| SectionSpec {
        name: rows[0].section.clone(),
        price: Whole(rows[0].price_of_section()),
        rows: rows.iter().map(|row| RowSpec::of(row)).collect(),
    };
    by_section(rows).into_iter().map(section).collect()
}
