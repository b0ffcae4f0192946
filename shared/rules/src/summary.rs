//! A listing's availability in one line, for a page that shows many.

use schemars::JsonSchema;
use serde::Serialize;

use crate::{
    Item, Label, ListingId, MAX_MONEY, Money, Night, Refusal, Time,
    inventory::{AvailabilityQuery, Lot, Unit, nights::NightAvailability},
    listing::{Listing, Rate, Sale},
    price,
};

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "AvailabilitySummary")]
pub struct Summary {
    pub listing: ListingId,
    /// For nights, the lowest night's, or 0 if the stay is too short for every rate.
    pub available: u64,
    pub sale: Sale,
    /// The lowest price on sale, or with `from` and `to` that of one room for the whole stay, before
    /// rates and fees. Null if no seat is left, or a night of the stay is not offered.
    pub price: Option<Money>,
    /// For a stay that has a `price`: each rate that it is long enough for, the standard one first.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub quotes: Option<Vec<Quote>>,
}

#[derive(Serialize, JsonSchema)]
pub struct Quote {
    /// Null for the standard rate.
    pub rate: Option<Label>,
    /// One room for the whole stay, with fees.
    pub amount: Money,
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
        let is_priced_stay = query.from.is_some() && remaining.price.is_some();
        let stay = remaining.nights.filter(|_| is_priced_stay);
        let quotes = stay.map(|nights| self.quotes(&nights));
        let has_no_rate = quotes.as_ref().is_some_and(Vec::is_empty);
        Ok(Summary {
            listing: self.id.clone(),
            available: if has_no_rate { 0 } else { remaining.available },
            sale: self.sale(now),
            price: remaining.price,
            quotes,
        })
    }

    fn quotes(&self, stay: &[NightAvailability]) -> Vec<Quote> {
        let quote = |rate: Option<&Rate>| {
            self.require_min_nights(rate, stay.len() as u64).ok()?;
            let rooms = stay.iter().map(|night| Lot::new(Unit::Night(night.date), 1, night.price));
            let prices = rooms.map(|room| price::todays(self, rate, room).price);
            let amount = prices.fold(0, Money::saturating_add);
            let rate = rate.map(|rate| rate.name.clone());
            (amount <= MAX_MONEY).then_some(Quote { rate, amount })
        };
        let named = self.terms.rates.iter().map(Some);
        std::iter::once(None).chain(named).filter_map(quote).collect()
    }
}
