//! A hold that ends unpaid: it is cancelled, or it expires. What was paid toward it goes back.

use serde::{Deserialize, Serialize};

use super::Target;
use crate::{
    Code, Command, CustomerId, Decision, Done, Id, Key, Record, Tx,
    reservation::{Change, Reservation, Status},
    ticket::Ticket,
};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Cancel(pub Target);

impl Command for Cancel {
    type Output = Reservation;

    fn decide(&self, tx: &mut Tx) -> Decision<Done<Reservation>> {
        let reservation = self.0.open(tx)?;
        if reservation.status == Status::Cancelled {
            return Ok(Done::replay(reservation));
        }
        if reservation.status == Status::Paid {
            let detail = "the reservation is paid; to cancel it, call refund";
            return Err(Code::WrongState.because(detail).with("reservation_status", "paid").into());
        }
        reservation.require(Status::Held, "cancelled", self.0.if_match)?;
        let by = Some(&self.0.caller.customer);
        end(tx, reservation, Status::Cancelled, Change::Cancelled, by).map(Done::new)
    }
}

pub fn cancel(tx: &mut Tx, hold: Reservation) -> Decision<Reservation> {
    end(tx, hold, Status::Cancelled, Change::Cancelled, None)
}

/// The sweep's look at a hold that the `due` index lists.
pub fn expire(tx: &mut Tx, id: Id) -> Decision<()> {
    let hold = tx.require(Key::reservation(id))?;
    expire_if_overdue(tx, hold).map(drop)
}

/// An expiry is committed before any refusal that follows from it, so functions whose clocks
/// disagree cannot give different answers. Of a sale, only the pending change expires.
pub fn expire_if_overdue(tx: &mut Tx, mut reservation: Reservation) -> Decision<Reservation> {
    if reservation.due().is_none_or(|due| tx.now < due) {
        return Ok(reservation);
    }
    let expired = if reservation.is_sale() {
        reservation.discard_change(tx, None)?;
        reservation.save(tx, Change::Changed)
    } else {
        end(tx, reservation, Status::Expired, Change::Expired, None)?
    };
    tx.commit_even_if_refused();
    Ok(expired)
}

fn end(
    tx: &mut Tx,
    hold: Reservation,
    status: Status,
    change: Change,
    by: Option<&CustomerId>,
) -> Decision<Reservation> {
    if hold.paid() > 0 {
        tx.prefetch(Key::wallet(&hold.customer));
    }
    hold.give_back(tx, &hold.lines)?;
    Ticket::lapse_offer(tx, &hold)?;
    let mut ended = Reservation { status, paying: None, ..hold };
    ended.settle_pools(tx)?;
    ended.repay_excess(tx, by)?;
    Ok(ended.save(tx, change))
}
