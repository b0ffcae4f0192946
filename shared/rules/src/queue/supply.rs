//! What a listing has on sale, summed up for its queue.

use crate::{Decision, Id, Tx, inventory::Read, listing::Listing};

#[derive(Clone, Copy, Debug)]
pub struct Supply {
    /// Seats, units, or room-nights from tonight on.
    pub free: u64,
    /// Whether its terms, and its pool's, let a customer take units.
    pub is_selling: bool,
    /// Differs whenever the slots, the terms or the time change what could be taken.
    pub digest: Id,
}

impl Supply {
    /// As it is now. The rest of the decision sees the same state of every slot.
    pub fn read(tx: &mut Tx, listing: &Listing) -> Decision<Self> {
        Self::of(tx, listing, Read::Fresh)
    }

    /// Up to a second old.
    pub fn cached(tx: &mut Tx, listing: &Listing) -> Decision<Self> {
        Self::of(tx, listing, Read::Cached)
    }

    fn of(tx: &mut Tx, listing: &Listing, read: Read) -> Decision<Self> {
        let own = Self::own(tx, listing, read)?;
        let Some(pool) = listing.pool(tx)? else { return Ok(own) };
        let shared = Self::own(tx, &pool, read)?;
        Ok(Self {
            free: if listing.draws_on_pool() { own.free.min(shared.free) } else { own.free },
            is_selling: own.is_selling && shared.is_selling,
            digest: Id::derive((own.digest, shared.digest)),
        })
    }

    fn own(tx: &mut Tx, listing: &Listing, read: Read) -> Decision<Self> {
        let (free, slots) = listing.inventory.supply(tx, &listing.id, read)?;
        let is_selling = listing.is_selling(tx.now);
        let is_closed = listing.require_not_closed(tx.now).is_err();
        let digest = Id::derive((listing.version, is_selling, is_closed, slots));
        Ok(Self { free, is_selling, digest })
    }
}
