//! Card money that went back without Holdfast: in the provider's dashboard, in a lost dispute, or
//! by hand. It is recorded as money only, so bookings and wallets stand.

use super::{CardPayment, Stage};
use crate::{
    Code, Decision, Id, Key, Money, Tx,
    reservation::{Change, Outside, Payment, PaymentKind, PaymentStatus, Reservation, Tender},
};

/// A refund that Holdfast did not make, or a lost dispute, as the provider shows it.
pub struct OutsideRefund {
    pub id: String,
    pub is_dispute: bool,
    pub amount: Money,
    pub status: PaymentStatus,
}

impl OutsideRefund {
    /// Brings the journal up to date with it, in any order and any number of times.
    ///
    /// No more goes back than came. So a part may have to wait until a refund of Holdfast's own,
    /// which claims the same money, has failed.
    pub fn record(&self, tx: &mut Tx, payment: Id, intent: &str) -> Decision<()> {
        let payment = tx.request_record::<CardPayment>(Key::card(payment))?;
        let Some(payment) = payment.filter(|it| it.intent.as_deref() == Some(intent)) else {
            return Ok(());
        };
        let tender = Tender::Card(intent.into());
        match payment.reservation() {
            Some(id) if payment.journal.is_empty() => self.record_on_reservation(tx, id, tender),
            None if payment.journal.is_empty() && payment.stage != Stage::Delivered => Ok(()),
            _ => {
                self.record_on_payment(tx, payment, tender);
                Ok(())
            }
        }
    }

    fn record_on_reservation(&self, tx: &mut Tx, id: Id, tender: Tender) -> Decision<()> {
        let mut reservation: Reservation = tx.require(Key::reservation(id))?;
        let outdated = self.outdated(&reservation.journal);
        let amount = self.unrecorded(&reservation.journal).min(left_of(&reservation, &tender));
        if amount == 0 && outdated.is_empty() {
            // It may have been read as half of the transaction that delivered the payment.
            tx.confirm(Key::reservation(id));
            return Ok(());
        }
        for position in outdated {
            reservation.set_refund_status(tx, position, self.status);
        }
        if amount == 0 {
            reservation.save(tx, Change::Changed);
            return Ok(());
        }
        reservation.record_outside(tx, self.refund(tender, amount));
        reservation.set_refund_status(tx, reservation.journal.len() - 1, self.status);
        if reservation.has_outdated_change() {
            reservation.discard_change(tx, None)?;
        }
        if reservation.paid() > 0 {
            reservation.require_storable("refund all that is left")?;
        }
        reservation.close_failed_refunds(tx)?;
        save_refunded(tx, reservation);
        Ok(())
    }

    fn record_on_payment(&self, tx: &mut Tx, mut payment: CardPayment, tender: Tender) {
        let amount = self.unrecorded(&payment.journal).min(payment.unreturned());
        let outdated = self.outdated(&payment.journal);
        let version = payment.journal_version() + 1;
        if amount > 0 {
            payment.add(tx, [self.refund(tender, amount)]);
        }
        for position in outdated {
            let part = &mut payment.journal[position];
            part.status = self.status;
            part.version = version;
        }
        if payment.stage == Stage::Stuck && payment.unreturned() == 0 {
            payment.stage = Stage::Resolved;
        }
        tx.put(payment);
    }

    fn is_in(&self, payment: &Payment) -> bool {
        matches!(&payment.outside, Some(Outside::Provider(id)) if *id == self.id)
    }

    /// The positions of its parts whose status is behind. A status never moves back, since what
    /// was read from the provider earlier may be recorded later.
    fn outdated(&self, journal: &[Payment]) -> Vec<usize> {
        let is_behind = |part: &Payment| match part.status {
            PaymentStatus::Pending => self.status != PaymentStatus::Pending,
            PaymentStatus::Succeeded => self.status == PaymentStatus::Failed,
            PaymentStatus::Failed => false,
        };
        let parts = journal.iter().enumerate().filter(|(_, payment)| self.is_in(payment));
        parts.filter(|(_, part)| is_behind(part)).map(|(position, _)| position).collect()
    }

    fn unrecorded(&self, journal: &[Payment]) -> Money {
        let parts = || journal.iter().filter(|payment| self.is_in(payment));
        if parts().any(|part| part.has_failed() || self.status == PaymentStatus::Failed) {
            return 0;
        }
        self.amount.saturating_sub(parts().map(|part| part.amount).sum())
    }

    fn refund(&self, tender: Tender, amount: Money) -> Payment {
        let cause = if self.is_dispute { "Lost dispute" } else { "Refunded in Stripe" };
        let memo = format!("{cause}: {}", self.id);
        let refund = outside_refund(tender, amount, Outside::Provider(self.id.clone()), &memo);
        Payment { status: self.status, ..refund }
    }
}

impl CardPayment {
    /// Counts what is still owed of its failed refund as repaid, so that no later refund pays it
    /// again. Gives that amount, unless no journal knows of the refund.
    pub(super) fn record_repayment_by_hand(&mut self, tx: &mut Tx) -> Decision<Option<Money>> {
        let tender = Tender::Card(self.intent.clone().unwrap_or_default());
        let by_hand =
            |amount| outside_refund(tender.clone(), amount, Outside::ByHand, "Repaid by hand");
        if !self.journal.is_empty() {
            let amount = self.unreturned();
            self.add(tx, [by_hand(amount)]);
            return Ok(Some(amount));
        }
        let Some(id) = self.reservation() else { return Ok(None) };
        let mut reservation: Reservation = tx.require(Key::reservation(id))?;
        tx.confirm(Key::reservation(id));
        if !reservation.journal.iter().any(|refund| refund.card == Some(self.id)) {
            return Ok(None);
        }
        let amount = self.amount.min(reservation.overpaid());
        if amount > left_of(&reservation, &tender) {
            let detail = format!(
                "{} is still owed on reservation {id}, more than is left of this card's payment; \
                 refund that reservation with \"lines\": [] instead",
                reservation.overpaid()
            );
            return Err(Code::WrongState.because(detail).into());
        }
        if amount > 0 {
            reservation.record_outside(tx, by_hand(amount));
            save_refunded(tx, reservation);
        }
        Ok(Some(amount))
    }
}

fn outside_refund(tender: Tender, amount: Money, outside: Outside, memo: &str) -> Payment {
    let refund = Payment::new(PaymentKind::Refund, tender, amount);
    Payment { outside: Some(outside), memo: memo.parse().ok(), ..refund }
}

fn left_of(reservation: &Reservation, tender: &Tender) -> Money {
    let payments = reservation.unreturned().into_iter();
    payments.filter(|(other, _)| other == tender).map(|(_, rest)| rest).sum()
}

fn save_refunded(tx: &mut Tx, reservation: Reservation) {
    let change = if reservation.is_sale() { Change::Refunded } else { Change::Changed };
    reservation.save(tx, change);
}
