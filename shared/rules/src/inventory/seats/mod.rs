//! Seats, one slot per row, so that a party sitting together is one write.

mod availability;
mod best;
mod labels;
mod layout;
mod patch;
mod row;
mod spec;
mod want;

use serde::{Deserialize, Serialize};

pub use self::{
    availability::{RowAvailability, SectionAvailability},
    row::{Row, Seat, SeatMark},
    spec::{MAX_ROWS, MAX_SEATS, MAX_SEATS_IN_ROW, RowSpec, SectionSpec, planned_rows},
    want::{MAX_SEATS_RESERVED, too_many_seats},
};
use super::{
    AvailabilityQuery, InventoryKind, InventoryPatch, InventorySpec, Layout, LineRequest,
    ListingKind, Read, Remaining, SlotEdit, Want, digest, slots_of, spec::needs,
};
use crate::{Decision, Id, Item, ListingId, Partition, Refusal, Time, Tx};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Seating {
    /// The seats of the whole plan.
    pub count: u64,
}

impl InventoryKind for Seating {
    fn check_spec(listing: &ListingId, spec: &InventorySpec) -> Result<Box<dyn Layout>, Refusal> {
        spec.allow_only(ListingKind::Seats, &["sections"])?;
        let sections =
            spec.sections.as_ref().ok_or_else(|| needs(ListingKind::Seats, "sections"))?;
        Ok(Box::new(layout::SeatPlan(planned_rows(listing, sections)?)))
    }

    fn amend(
        &self,
        tx: &mut Tx,
        listing: &ListingId,
        patch: &InventoryPatch,
    ) -> Decision<Box<dyn Layout>> {
        patch::amend(tx, listing, self, patch)
    }

    fn want(&self, line: &LineRequest) -> Result<Box<dyn Want>, Refusal> {
        Ok(Box::new(want::SeatsWanted::check(line, self)?))
    }

    fn describe(&self) -> InventorySpec {
        InventorySpec::default()
    }

    fn spec_partitions(&self, listing: &ListingId) -> Vec<Partition> {
        Partition::rows(listing, None)
    }

    fn describe_slots(&self, slots: &[Item], _: Time) -> Result<InventorySpec, Refusal> {
        Ok(InventorySpec { sections: Some(spec::describe(slots_of(slots))), ..self.describe() })
    }

    fn availability_partitions(
        &self,
        listing: &ListingId,
        query: &AvailabilityQuery,
    ) -> Result<Vec<Partition>, Refusal> {
        query.allow_only(listing, ListingKind::Seats, &["section"])?;
        Ok(Partition::rows(listing, query.section.as_ref()))
    }

    fn availability(
        &self,
        listing: &ListingId,
        query: &AvailabilityQuery,
        slots: &[Item],
        _: Time,
    ) -> Result<Remaining, Refusal> {
        availability::remaining(listing, query, slots_of(slots))
    }

    /// A row of ten seats is about 400 bytes.
    fn slot_bytes(&self) -> u64 {
        40 * self.count
    }

    fn supply(&self, tx: &mut Tx, listing: &ListingId, read: Read) -> Decision<(u64, Id)> {
        let rows = read.slots::<Row>(tx, &Partition::rows(listing, None))?;
        let free = rows.iter().map(|row| row.available() as u64).sum();
        Ok((free, digest(&rows)))
    }

    fn has_taken_units(&self, tx: &mut Tx, listing: &ListingId) -> Decision<bool> {
        let rows = tx.query::<Row>(&Partition::rows(listing, None))?;
        Ok(rows.iter().any(|row| (0..row.width()).any(|seat| row.is(seat, SeatMark::Taken))))
    }

    fn undo_edits(&self, tx: &mut Tx, listing: &ListingId, _: u64) -> Decision<Vec<SlotEdit>> {
        layout::undo_retirements(tx, listing)
    }
}
