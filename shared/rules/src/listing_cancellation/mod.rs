//! Cancelling a listing: its sale stops for good, and its units leave every reservation.
//!
//! One transaction marks the listing and records a [`ListingCancellation`]. A worker then goes
//! round the listing's search rows, and has [`withdraw`] deal with each reservation. Those rows lag
//! the table, so only the slots can show that none was missed: the work is not over while any unit
//! is taken.

mod progress;
mod withdraw;

pub use self::{
    progress::{ListingCancellation, Pass, Progress},
    withdraw::{Standing, refundable, withdraw},
};
use crate::{
    Code, CustomerId, Decision, Done, Id, Key, ListingId, Refusal, Tx, inventory::ListingKind,
    listing::Listing,
};

pub struct CancelListing {
    pub listing: ListingId,
    pub if_match: u64,
    pub by: CustomerId,
}

impl CancelListing {
    /// It needs no claim, so it waits for no change of the listing. One that is under way keeps the
    /// mark, or is refused for its `If-Match` and leaves slots half changed that no longer sell.
    pub fn decide(&self, tx: &mut Tx) -> Decision<Done<Listing>> {
        let found = tx.request_record::<Listing>(Key::listing(&self.listing))?;
        let mut listing = found.ok_or_else(|| Listing::missing(&self.listing))?;
        if listing.is_cancelled() {
            return Ok(Done::replay(listing));
        }
        Refusal::unless_version(Some(self.if_match), listing.version)?;
        if listing.inventory.kind() == ListingKind::Pool || listing.terms.voucher.is_some() {
            let detail = "a pool or a voucher has no orders of its own to refund; pause it instead";
            return Err(Code::WrongState.because(detail).into());
        }
        listing.version += 1;
        listing.request_hashes.record(Id::derive("cancel"));
        listing.revised_at = Some(tx.now);
        listing.cancelled_at = Some(tx.now);
        listing.pausing = false;
        tx.put(listing.clone());
        tx.put(ListingCancellation::new(&self.listing, &self.by, tx.now));
        Ok(Done::new(listing))
    }
}
