//! Room-nights, one slot per month, so that a long stay is a few items.

mod availability;
mod layout;
mod month;
mod patch;
mod spec;
mod want;

use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};

pub use self::{
    availability::NightAvailability,
    month::{Month, Rooms},
    patch::SeasonPatch,
    spec::{MAX_CALENDAR_NIGHTS, Season},
};
use super::{
    AvailabilityQuery, InventoryKind, InventoryPatch, InventorySpec, Layout, LineRequest,
    ListingKind, Read, Remaining, SlotEdit, Want, digest, slots_of, spec::needs,
};
use crate::{Decision, Id, Item, ListingId, Night, Partition, Refusal, Time, Tx};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Hotel {
    pub time_zone: String,
}

impl Hotel {
    /// The earliest night that can still be booked.
    pub fn tonight(&self, now: Time) -> Result<Night, Refusal> {
        let zone = TimeZone::get(&self.time_zone).ok().filter(|zone| !zone.is_unknown());
        let unknown =
            || Refusal::invalid("time_zone", "time_zone must be a name such as Asia/Seoul");
        Ok(Night::in_progress(now, &zone.ok_or_else(unknown)?))
    }
}

impl InventoryKind for Hotel {
    fn check_spec(_: &ListingId, spec: &InventorySpec) -> Result<Box<dyn Layout>, Refusal> {
        let missing = |field| needs(ListingKind::Nights, field);
        spec.allow_only(ListingKind::Nights, &["time_zone", "calendar"])?;
        let time_zone = spec.time_zone.clone().ok_or_else(|| missing("time_zone"))?;
        let seasons = spec.calendar.as_ref().ok_or_else(|| missing("calendar"))?;
        let calendar = spec::calendar(seasons)?;
        Ok(Box::new(layout::HotelPlan { hotel: Self { time_zone }, calendar }))
    }

    fn amend(
        &self,
        tx: &mut Tx,
        listing: &ListingId,
        patch: &InventoryPatch,
    ) -> Decision<Box<dyn Layout>> {
        patch::amend(tx, listing, patch)
    }

    fn want(&self, line: &LineRequest) -> Result<Box<dyn Want>, Refusal> {
        Ok(Box::new(want::Stay::check(line, self)?))
    }

    fn describe(&self) -> InventorySpec {
        InventorySpec { time_zone: Some(self.time_zone.clone()), ..InventorySpec::default() }
    }

    fn spec_partitions(&self, listing: &ListingId) -> Vec<Partition> {
        Partition::months(listing)
    }

    fn describe_slots(&self, slots: &[Item], now: Time) -> Result<InventorySpec, Refusal> {
        let seasons = spec::describe(&slots_of(slots), self.tonight(now)?);
        Ok(InventorySpec { calendar: Some(seasons), ..self.describe() })
    }

    fn availability_partitions(
        &self,
        listing: &ListingId,
        query: &AvailabilityQuery,
    ) -> Result<Vec<Partition>, Refusal> {
        query.allow_only(listing, ListingKind::Nights, &["from", "to"])?;
        Ok(Partition::months(listing))
    }

    fn availability(
        &self,
        _: &ListingId,
        query: &AvailabilityQuery,
        slots: &[Item],
        now: Time,
    ) -> Result<Remaining, Refusal> {
        let (months, tonight) = (slots_of(slots), self.tonight(now)?);
        let nights = availability::nights(&months, tonight, query)?;
        let price = availability::price(&months, tonight, query);
        let available = nights.iter().map(|night| night.available).min().unwrap_or(0);
        Ok(Remaining { available, price, nights: Some(nights), ..Remaining::default() })
    }

    /// Three years of months.
    fn slot_bytes(&self) -> u64 {
        32_000
    }

    fn supply(&self, tx: &mut Tx, listing: &ListingId, read: Read) -> Decision<(u64, Id)> {
        let tonight = self.tonight(tx.now)?;
        let months = read.slots::<Month>(tx, &Partition::months(listing))?;
        let nights = months.iter().flat_map(|month| month.nights());
        let coming = nights.filter(|(night, _)| *night >= tonight);
        let free = coming.map(|(_, rooms)| rooms.free()).sum();
        Ok((free, Id::derive((tonight, digest(&months)))))
    }

    fn has_taken_units(&self, tx: &mut Tx, listing: &ListingId) -> Decision<bool> {
        let months = tx.query::<Month>(&Partition::months(listing))?;
        Ok(months.iter().flat_map(|month| month.nights()).any(|(_, rooms)| rooms.taken > 0))
    }

    /// A calendar changes in one transaction, so no change is ever left unfinished.
    fn undo_edits(&self, _: &mut Tx, _: &ListingId, _: u64) -> Decision<Vec<SlotEdit>> {
        Ok(Vec::new())
    }

    fn default_hold_limit(&self) -> u64 {
        60
    }

    /// Each night closes by itself, as it passes.
    fn closes_at_start(&self) -> bool {
        false
    }

    fn first_night(&self, now: Time) -> Result<Option<Night>, Refusal> {
        self.tonight(now).map(Some)
    }

    fn start_of(&self, day: Night) -> Option<Time> {
        day.start_of_day(&TimeZone::get(&self.time_zone).ok()?)
    }
}
