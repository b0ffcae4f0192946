//! A listing's availability in one line, for a page that shows many.

use schemars::JsonSchema;
use serde::Serialize;

use super::{Listing, Sale};
use crate::{Item, ListingId, Money, Night, Refusal, Time, inventory::AvailabilityQuery};

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "AvailabilitySummary")]
pub struct Summary {
    pub listing: ListingId,
    /// For nights, the lowest night's.
    pub available: u64,
    pub sale: Sale,
    /// The lowest price on sale, or with `from` and `to` that of one room for the whole stay, before
    /// rates and fees. Null if no seat is left, or a night of the stay is not offered.
    pub price: Option<Money>,
}

impl Listing {
    /// What to ask of its inventory. A stay means nothing to a kind that does not sell by the night.
    pub fn summary_query(
        &self,
        stay: Option<(Night, Night)>,
        now: Time,
    ) -> Result<AvailabilityQuery, Refusal> {
        let sells_nights = self.inventory.first_night(now)?.is_some();
        let (from, to) = stay.filter(|_| sells_nights).unzip();
        Ok(AvailabilityQuery { section: None, from, to })
    }

    /// `slots` are the items of its inventory's `availability_partitions`.
    pub fn summary(
        &self,
        query: &AvailabilityQuery,
        slots: &[Item],
        now: Time,
    ) -> Result<Summary, Refusal> {
        let remaining = self.inventory.availability(&self.id, query, slots, now)?;
        Ok(Summary {
            listing: self.id.clone(),
            available: remaining.available,
            sale: self.sale(now),
            price: remaining.price,
        })
    }
}
