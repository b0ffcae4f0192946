//! Paying for a hold, and what becomes of a sale afterwards: refunds and redemption.

pub mod card;

mod pay;
mod pick;
mod redeem;
mod refund;

pub(crate) use self::redeem::already_redeemed;
pub use self::{
    pay::{Part, Pay},
    redeem::{Redeem, RedeemRequest},
    refund::{Refund, RefundLine, RefundRequest, Refunded},
};
use crate::{Decision, Done, Keyed, Record, Tx, reservation::Reservation, wallet::Entry};

/// A keyed request about a reservation under its own id, and whether it has already had its effect.
fn find_earlier(tx: &mut Tx, reservation: &Reservation, request: &Keyed) -> Decision<Done<Keyed>> {
    let (request, earlier) = Entry::earlier(tx, request)?;
    if earlier.is_none() {
        return Ok(Done::new(request));
    }
    // The reservation was read before the entry, so it may not show the earlier copy's effect yet.
    tx.confirm(reservation.key());
    Ok(Done::replay(request))
}
