//! What is left of a listing, and whether it is on sale.

use schemars::JsonSchema;
use serde::Serialize;

use super::{Listing, Sale};
use crate::{
    Item, Refusal, Time,
    inventory::{
        AvailabilityQuery, Remaining, nights::NightAvailability, seats::SectionAvailability,
    },
};

#[derive(Serialize, JsonSchema)]
pub struct Availability {
    /// For nights, the lowest night's.
    pub available: u64,
    /// Units can be taken only while this is `open`.
    pub sale: Sale,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sections: Option<Vec<SectionAvailability>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub nights: Option<Vec<NightAvailability>>,
}

impl Listing {
    /// `slots` are the items of its inventory's `availability_partitions`.
    pub fn availability(
        &self,
        query: &AvailabilityQuery,
        slots: &[Item],
        now: Time,
    ) -> Result<Availability, Refusal> {
        let Remaining { available, sections, nights, .. } =
            self.inventory.availability(&self.id, query, slots, now)?;
        Ok(Availability { available, sale: self.sale(now), sections, nights })
    }
}

/// What a pool leaves of one of its listings' `available` and `sale`.
pub fn within_pool(listing: &Listing, own: (u64, Sale), pool: &Availability) -> (u64, Sale) {
    let (available, sale) = own;
    let most = if listing.draws_on_pool() { pool.available } else { available };
    (available.min(most), sale.max(pool.sale))
}
