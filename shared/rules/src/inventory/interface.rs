//! All that the rest of Holdfast knows about a kind of inventory.
//!
//! A kind implements [`InventoryKind`]. That turns an operator's spec into its [`Layout`], and a
//! customer's line into its [`Want`].

use std::{cmp::Reverse, sync::Arc};

use super::{
    Allocation, AvailabilityQuery, Inventory, InventoryPatch, InventorySpec, LineRequest, Lot,
    Remaining, Unit,
};
use crate::{Decision, Id, Item, Key, Kind, ListingId, Night, Partition, Refusal, Time, Tx};

/// Implemented by the part of a listing's item that belongs to its kind.
pub trait InventoryKind {
    /// Checks what an operator wrote.
    fn check_spec(listing: &ListingId, spec: &InventorySpec) -> Result<Box<dyn Layout>, Refusal>
    where
        Self: Sized;

    /// Plans a change of part of it, reading only the slots that the change needs.
    fn amend(
        &self,
        tx: &mut Tx,
        listing: &ListingId,
        patch: &InventoryPatch,
    ) -> Decision<Box<dyn Layout>>;

    /// Checks what a customer asks for, without reading a slot.
    fn want(&self, line: &LineRequest) -> Result<Box<dyn Want>, Refusal>;

    /// The fields of the spec that are known without reading a slot.
    fn describe(&self) -> InventorySpec;

    /// The partitions that [`Self::describe_slots`] needs.
    fn spec_partitions(&self, listing: &ListingId) -> Vec<Partition>;

    /// The whole spec, given the items of [`Self::spec_partitions`].
    fn describe_slots(&self, _slots: &[Item], _now: Time) -> Result<InventorySpec, Refusal> {
        Ok(self.describe())
    }

    /// Checks the query, and names the partitions that [`Self::availability`] needs. The caller
    /// reads them, so that it can do so cheaply and for many listings at once.
    fn availability_partitions(
        &self,
        listing: &ListingId,
        query: &AvailabilityQuery,
    ) -> Result<Vec<Partition>, Refusal>;

    /// What is left, given the items of [`Self::availability_partitions`].
    fn availability(
        &self,
        listing: &ListingId,
        query: &AvailabilityQuery,
        slots: &[Item],
        now: Time,
    ) -> Result<Remaining, Refusal>;

    /// About how large its slots are together, beyond the read unit that each partition costs.
    fn slot_bytes(&self) -> u64 {
        0
    }

    /// How many units are free, and a digest that changes whenever what could be taken does.
    fn supply(&self, tx: &mut Tx, listing: &ListingId, read: Read) -> Decision<(u64, Id)>;

    /// Whether its slots, read afresh, count any unit as taken.
    fn has_taken_units(&self, tx: &mut Tx, listing: &ListingId) -> Decision<bool>;

    /// The edits that put back on sale what an unfinished change has taken off it. Here and below,
    /// `shards` is the highest [`Layout::shards`] of any change so far, published or not.
    fn undo_edits(&self, tx: &mut Tx, listing: &ListingId, shards: u64) -> Decision<Vec<SlotEdit>>;

    /// Whether the slots agree with this inventory again, once [`Self::undo_edits`] are applied.
    fn is_undone(&self, _tx: &mut Tx, _listing: &ListingId, _shards: u64) -> Decision<bool> {
        Ok(true)
    }

    /// In the measure of [`Want::units`].
    fn default_hold_limit(&self) -> u64 {
        20
    }

    /// Whether a sale with no `closes_at` ends at `starts_at`, as a show's does.
    fn closes_at_start(&self) -> bool {
        true
    }

    /// The earliest night that can still be booked, for a kind that sells by the night.
    fn first_night(&self, _now: Time) -> Result<Option<Night>, Refusal> {
        Ok(None)
    }

    /// When a day of check-in begins, for a kind that sells by the night.
    fn start_of(&self, _day: Night) -> Option<Time> {
        None
    }
}

/// The slots that a checked spec asks for.
pub trait Layout: Send + Sync {
    /// What the listing's item will say.
    fn inventory(&self, shards: u64) -> Inventory;

    /// The edits that lead from the stored slots to these. Those that a sale can defeat come first.
    fn edits(&self, tx: &mut Tx, listing: &ListingId, shards: u64) -> Decision<Vec<SlotEdit>>;

    /// How many numbered slots it needs, for a kind that finds its slots by number.
    fn shards(&self) -> u64 {
        0
    }

    /// Whether its edits stay correct if they are applied in a later transaction than planned them.
    fn allows_batches(&self) -> bool {
        true
    }

    /// Whether it covers every slot, and so makes good whatever an interrupted change has left.
    fn is_whole(&self) -> bool {
        true
    }

    /// The edits for a listing that has no slot yet, if they can be planned and applied with no read.
    fn first_edits(&self, _listing: &ListingId) -> Option<Vec<SlotEdit>> {
        None
    }
}

/// Writes one slot and returns its key. Applying it twice does the same as applying it once.
pub type SlotEdit = Box<dyn Fn(&mut Tx) -> Decision<Key> + Send + Sync>;

/// What a checked line asks for.
pub trait Want {
    /// Seats, units or rooms, as `per_customer_limit` counts them.
    fn quantity(&self) -> u64;

    /// Seats, units or room-nights, as `hold_limit` counts them.
    fn units(&self) -> u64 {
        self.quantity()
    }

    /// The day from which its units no longer count toward `per_customer_limit`.
    fn check_out(&self) -> Option<Night> {
        None
    }

    /// The first night, for a stay.
    fn check_in(&self) -> Option<Night> {
        None
    }

    /// Marks the units as taken in their slots, all or none. [`super::release`] returns them.
    fn take(
        &self,
        tx: &mut Tx,
        listing: &ListingId,
        privilege: Privilege,
    ) -> Decision<Vec<Allocation>>;

    /// Refuses what `max_slots` slots could not grant even if every unit were free.
    fn check_capacity(&self, tx: &mut Tx, listing: &ListingId, max_slots: usize) -> Decision<()>;

    /// The seats or the like that it asks for by name.
    fn named_units(&self) -> Vec<Unit> {
        Vec::new()
    }

    /// `Some` if it leaves Holdfast to choose among units that a customer can tell apart.
    fn choice(&self, _listing: &ListingId) -> Option<Choice> {
        None
    }

    /// Makes its choice: it now asks for exactly these lots, which a cart already held.
    fn keep(&mut self, _held: &[Lot]) {}

    /// Has it choose what leaves the most room for other lines, rather than what is best.
    fn pack(&mut self) {}
}

/// How a line leaves the choice of units to Holdfast.
#[derive(Clone, Copy)]
pub struct Choice {
    /// The same for lines that differ only in quantity.
    pub id: Id,
    /// Lesser for a line that fewer places would suit: whether it may be placed anywhere, whether
    /// it may be split, and how small it is.
    pub freedom: (bool, bool, Reverse<usize>),
}

/// What a taker may have besides the units on open sale.
#[derive(Clone, Copy)]
pub struct Privilege<'a> {
    /// An operator's override, which opens blocked seats and past nights.
    pub overriding: bool,
    /// What a cart held until this edit, and may therefore keep.
    pub held: &'a [Lot],
}

impl Privilege<'_> {
    pub(super) fn opens(&self, unit: &Unit) -> bool {
        self.overriding || self.held.iter().any(|lot| lot.unit == *unit)
    }
}

/// How old a reading of slots may be.
#[derive(Clone, Copy)]
pub enum Read {
    /// Up to a second.
    Cached,
    Fresh,
}

impl Read {
    pub(super) fn slots<T: Kind>(self, tx: &mut Tx, of: &[Partition]) -> Decision<Vec<Arc<T>>> {
        match self {
            Self::Cached => tx.query_cached(of),
            Self::Fresh => tx.query(of),
        }
    }
}
