//! What its owner may give up of a sale, and at which fee.

use super::{Line, Reservation, Status, VoucherUse, apportion};
use crate::{
    Code, Decision, ListingId, Money, Refusal, Time, Tx, inventory::Lot, listing::Listing, price,
};

/// What the owner gets for cancelling all that is left, and until when.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Refundable {
    pub amount: Money,
    pub until: Time,
}

impl Reservation {
    pub fn refundable(&self, now: Time) -> Option<Refundable> {
        self.refundable_where(now, |_| false)
    }

    /// With no fee for the lines whose listing `is_cancelled`.
    pub fn refundable_where(
        &self,
        now: Time,
        is_cancelled: impl Fn(&ListingId) -> bool,
    ) -> Option<Refundable> {
        let returnable =
            |line: &Line| if line.is_spent_voucher() { Vec::new() } else { line.live_lots() };
        let units: Vec<_> = self.lines.iter().map(returnable).collect();
        let lines = self.lines.iter().zip(&units).filter(|(_, lots)| !lots.is_empty());
        let ends = lines.map(|(line, _)| Some(line.cancellation.as_ref()?.step_at(now)?.1));
        let until = ends.min().flatten().filter(|_| self.status == Status::Paid)?;
        let fees = self.owners_fees(&units, now).ok()?;
        let fee = |(line, fee): (&Line, Money)| if is_cancelled(&line.listing) { 0 } else { fee };
        let fees: Vec<_> = self.lines.iter().zip(fees).map(fee).collect();
        let relief: Money = self.relief_less(&units, &fees).iter().sum();
        let amount = self.paid_for_booking().saturating_sub(self.owes() - relief);
        Some(Refundable { amount, until })
    }

    /// Each line's fee if the owner gives up these live `units` of it. Refuses if they may not.
    pub(crate) fn owners_fees(&self, units: &[Vec<Lot>], now: Time) -> Result<Vec<Money>, Refusal> {
        let mut fees = vec![0; units.len()];
        for (index, lots) in units.iter().enumerate().filter(|(_, lots)| !lots.is_empty()) {
            let line = &self.lines[index];
            let forbidden = |why: &str| {
                let detail = format!("only staff may take back units of {}: {why}", line.listing);
                Code::Forbidden.because(detail).with("listing", &line.listing)
            };
            if line.is_spent_voucher() {
                return Err(forbidden("the voucher is spent"));
            }
            let terms = line.cancellation.as_ref();
            let terms = terms.ok_or_else(|| match line.voucher {
                Some(VoucherUse::Claimed) => forbidden("to use the voucher, keep its line"),
                _ => forbidden("they have no cancellation terms"),
            })?;
            let (step, _) =
                terms.step_at(now).ok_or_else(|| forbidden("it is too late to cancel"))?;
            if lots.iter().any(|lot| lot.redeemed) {
                return Err(forbidden("they are redeemed"));
            }
            let fixed_fees = price::fixed_fees(lots);
            fees[index] = fixed_fees + step.fee(price::total(lots) - fixed_fees);
        }
        let live = || self.returnable_lots();
        let given_up: u64 = units.iter().flatten().map(|lot| lot.count).sum();
        if self.priced && (1..live().map(|lot| lot.count).sum()).contains(&given_up) {
            let detail = "staff set this booking's price, so its owner can only cancel all of it";
            return Err(Code::Forbidden.because(detail));
        }
        // Fees are kept out of what was paid, so a cancelled booking never has anything due.
        let most = (self.paid_for_booking() + price::total(live())).saturating_sub(self.owes());
        Ok(apportion(most.min(fees.iter().sum()), &fees))
    }

    /// Keeps no fee for a cancelled listing, whose refund the owner has only got ahead of.
    pub(crate) fn unless_cancelled(
        &self,
        tx: &mut Tx,
        mut fees: Vec<Money>,
    ) -> Decision<Vec<Money>> {
        for (line, fee) in self.lines.iter().zip(&mut fees).filter(|(_, fee)| **fee > 0) {
            if Listing::load(tx, &line.listing)?.is_cancelled() {
                *fee = 0;
            }
        }
        Ok(fees)
    }

    /// By how much each line would owe less without these `units` of it, if `fees` are kept.
    pub(crate) fn relief_less(&self, units: &[Vec<Lot>], fees: &[Money]) -> Vec<Money> {
        let costs = units.iter().zip(fees).map(|(lots, fee)| price::total(lots) - fee);
        self.relief_for(&costs.collect::<Vec<_>>())
    }
}
