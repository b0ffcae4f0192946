//! Stock, split over shards because one item commits only tens of times a second.

mod layout;
mod patch;
mod shard;
mod want;

use serde::{Deserialize, Serialize};

pub use self::shard::{Shard, shards_for};
use super::{
    AvailabilityQuery, InventoryKind, InventoryPatch, InventorySpec, Layout, LineRequest,
    ListingKind, Read, Remaining, SlotEdit, Want, digest, slots_of, spec::needs,
};
use crate::{Decision, Id, Item, ListingId, Money, Partition, Refusal, Time, Tx, Whole};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Stock {
    pub price: Money,
    /// The lifetime total, sold units included.
    pub quantity: u64,
    /// How many shards there may be. It never falls, since a shard is never deleted.
    pub shards: u64,
}

impl Stock {
    pub fn partitions(&self, listing: &ListingId) -> Vec<Partition> {
        Partition::shards(listing, self.shards)
    }

    pub fn wanted(&self, quantity: u64) -> impl Want + use<> {
        want::StockWanted { stock: self.clone(), quantity, packed: false }
    }
}

impl InventoryKind for Stock {
    fn check_spec(_: &ListingId, spec: &InventorySpec) -> Result<Box<dyn Layout>, Refusal> {
        spec.allow_only(ListingKind::Stock, &["price", "quantity"])?;
        let Whole(price) = spec.price.ok_or_else(|| needs(ListingKind::Stock, "price"))?;
        let Whole(quantity) = spec.quantity.ok_or_else(|| needs(ListingKind::Stock, "quantity"))?;
        Ok(Box::new(layout::StockPlan { price, quantity }))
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
        line.allow_only(&["quantity"], "for stock")?;
        let Whole(quantity) =
            line.quantity.ok_or_else(|| line.needs(ListingKind::Stock, "quantity"))?;
        Ok(Box::new(self.wanted(quantity)))
    }

    fn describe(&self) -> InventorySpec {
        InventorySpec {
            price: Some(Whole(self.price)),
            quantity: Some(Whole(self.quantity)),
            ..InventorySpec::default()
        }
    }

    fn spec_partitions(&self, _: &ListingId) -> Vec<Partition> {
        Vec::new()
    }

    fn availability_partitions(
        &self,
        listing: &ListingId,
        query: &AvailabilityQuery,
    ) -> Result<Vec<Partition>, Refusal> {
        query.allow_only(listing, ListingKind::Stock, &[])?;
        Ok(self.partitions(listing))
    }

    fn availability(
        &self,
        _: &ListingId,
        _: &AvailabilityQuery,
        slots: &[Item],
        _: Time,
    ) -> Result<Remaining, Refusal> {
        let available = slots_of::<Shard>(slots).iter().map(|shard| shard.free()).sum();
        Ok(Remaining { available, price: Some(self.price), ..Remaining::default() })
    }

    fn supply(&self, tx: &mut Tx, listing: &ListingId, read: Read) -> Decision<(u64, Id)> {
        let shards = read.slots::<Shard>(tx, &self.partitions(listing))?;
        let free = shards.iter().map(|shard| shard.free()).sum();
        Ok((free, digest(&shards)))
    }

    fn has_taken_units(&self, tx: &mut Tx, listing: &ListingId) -> Decision<bool> {
        Ok(tx.query::<Shard>(&self.partitions(listing))?.iter().any(|shard| shard.taken > 0))
    }

    fn undo_edits(&self, tx: &mut Tx, listing: &ListingId, shards: u64) -> Decision<Vec<SlotEdit>> {
        let stored = tx.query::<Shard>(&Partition::shards(listing, shards))?;
        let taken = stored.iter().map(|shard| shard.taken).sum();
        Ok(layout::resize(listing, &stored, self.quantity.max(taken))?)
    }

    /// A restock that has already sold past the published quantity cannot be undone.
    fn is_undone(&self, tx: &mut Tx, listing: &ListingId, shards: u64) -> Decision<bool> {
        let stored = tx.query::<Shard>(&Partition::shards(listing, shards))?;
        Ok(stored.iter().map(|shard| shard.capacity).sum::<u64>() == self.quantity)
    }
}
