//! One line of an order, as a customer writes it, with the fields of every kind.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{ListingKind, Seat, stray_field};
use crate::{Label, ListingId, Metadata, Night, Price, Refusal, Whole, is_default};

pub const MAX_QUANTITY: u64 = 1_000_000_000;

pub type Quantity = Whole<1, MAX_QUANTITY>;

/// Named `seats`, the best `quantity` of seats, a `quantity` of stock, or a stay.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct LineRequest {
    /// Only in a change of a paid reservation: the line that this continues.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub id: Option<String>,
    pub listing: ListingId,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub seats: Option<Vec<Seat>>,
    /// Seats, units or rooms. A stay is one room if this is left out.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub quantity: Option<Quantity>,
    /// Best available: look in this section only.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub section: Option<Label>,
    /// Best available: `false` accepts separate seats when no adjacent ones are left.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub together: Option<bool>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub check_in: Option<Night>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub check_out: Option<Night>,
    /// The name of one of the listing's `rates`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rate: Option<Label>,
    /// Operators only: the price of each seat, unit or room-night, all in; 0 for a comp.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub price: Option<Price>,
    /// Your own object, such as a guest's name. A change of a sale that leaves it out keeps it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub metadata: Metadata,
}

impl LineRequest {
    /// One unit of stock.
    pub(crate) fn one_of(listing: &ListingId) -> Self {
        Self {
            id: None,
            listing: listing.clone(),
            seats: None,
            quantity: Some(Whole(1)),
            section: None,
            together: None,
            check_in: None,
            check_out: None,
            rate: None,
            price: None,
            metadata: Metadata::default(),
        }
    }

    /// Refuses any other field. `purpose` completes "a line ...", as in "for stock".
    pub(super) fn allow_only(&self, allowed: &[&str], purpose: &str) -> Result<(), Refusal> {
        if self.id.is_some() {
            return Err(Refusal::invalid(
                "id",
                "only a change of a paid reservation names lines by id",
            ));
        }
        let fields = [
            ("seats", self.seats.is_some()),
            ("quantity", self.quantity.is_some()),
            ("section", self.section.is_some()),
            ("together", self.together.is_some()),
            ("check_in", self.check_in.is_some()),
            ("check_out", self.check_out.is_some()),
        ];
        match stray_field(&fields, allowed) {
            Some(field) => Err(Refusal::invalid(field, format!("a line {purpose} has no {field}"))),
            None => Ok(()),
        }
    }

    pub(super) fn needs(&self, kind: ListingKind, field: &str) -> Refusal {
        let (id, kind) = (&self.listing, kind.name());
        Refusal::invalid(field, format!("{id} sells {kind}, so its line needs {field}"))
    }
}
