//! What a reservation owes, and so what is due or must go back.
//!
//! A line owes its price, less what the customer was let off: `refunded` if that money went back,
//! and `waived` if it did not. The price of units that a change took out of it counts for as much as
//! is `kept`. That is the price of its live units, plus fees kept, less goodwill.

use super::{Line, PendingChange, Reservation, Status};
use crate::{Money, inventory::Lot, is_default, price};

/// Splits `amount` in proportion to `weights`, so that the shares add up exactly. No share exceeds
/// its weight unless `amount` exceeds their sum. If all are 0, the first takes everything.
pub fn apportion(amount: Money, weights: &[Money]) -> Vec<Money> {
    let whole: u128 = weights.iter().map(|weight| u128::from(*weight)).sum();
    if whole == 0 {
        return (0..weights.len()).map(|index| if index == 0 { amount } else { 0 }).collect();
    }
    let scaled = |index: usize| u128::from(amount) * u128::from(weights[index]);
    let mut shares: Vec<_> = (0..weights.len()).map(|at| (scaled(at) / whole) as Money).collect();
    let mut by_remainder: Vec<_> = (0..weights.len()).collect();
    by_remainder.sort_by_key(|index| std::cmp::Reverse((scaled(*index) % whole, weights[*index])));
    let left_over = amount - shares.iter().sum::<Money>();
    for index in by_remainder.into_iter().take(left_over as usize) {
        shares[index] += 1;
    }
    shares
}

impl Line {
    pub fn owes(&self) -> Money {
        let price = price::total(&self.lots).saturating_add(self.kept);
        price.saturating_sub(self.refunded.saturating_add(self.waived))
    }

    /// Rounded up, so that only a free line needs none.
    fn deposit(&self) -> Money {
        let percent = u128::from(self.deposit_percent.unwrap_or(100));
        (u128::from(price::total(&self.lots)) * percent).div_ceil(100) as Money
    }

    /// Whether it is paid in full or not at all, had money back only for units, and shows no change.
    pub(super) fn is_plain(&self) -> bool {
        let taken_back = price::total(self.lots.iter().filter(|lot| !lot.is_live()));
        let refunded_stay = self.stay_of(|lot| !lot.is_live());
        let has_moved = refunded_stay.is_some() && refunded_stay != self.stay();
        let shows_change = self.lots.is_empty() || self.kept > 0 || has_moved;
        let has_terms = self.deposit_percent.is_some()
            || self.cancellation.is_some()
            || self.rate.is_some()
            || self.pool.is_some()
            || self.voucher.is_some()
            || !self.metadata.is_empty()
            || self.lots.iter().any(|lot| !is_default(&lot.parts));
        !has_terms && !shows_change && self.waived == 0 && self.refunded <= taken_back
    }
}

impl Reservation {
    /// Whether it became `paid`, whatever has happened since.
    pub fn is_sale(&self) -> bool {
        matches!(self.status, Status::Paid | Status::Refunded)
    }

    pub fn owes(&self) -> Money {
        match self.status {
            Status::Expired | Status::Cancelled => 0,
            _ => self.owed_by_line().into_iter().fold(0, Money::saturating_add),
        }
    }

    pub(crate) fn owed_by_line(&self) -> Vec<Money> {
        self.lines.iter().map(Line::owes).collect()
    }

    /// What it has paid, without the money toward a pending change.
    pub(crate) fn paid_for_booking(&self) -> Money {
        self.paid().saturating_sub(self.pending_change.as_ref().map_or(0, |change| change.paid))
    }

    /// On the booking as it stands.
    pub fn amount_due(&self) -> Money {
        self.owes().saturating_sub(self.paid_for_booking())
    }

    /// The most that a payment can be: what is due on the booking and on its pending change.
    pub(crate) fn payable(&self) -> Money {
        self.amount_due() + self.pending_change.as_ref().map_or(0, PendingChange::due)
    }

    /// Between commands, this is above 0 only after a refund has failed.
    pub fn overpaid(&self) -> Money {
        self.paid_for_booking().saturating_sub(self.owes())
    }

    /// What a hold must have paid to become `paid`.
    pub fn deposit(&self) -> Money {
        self.lines.iter().map(Line::deposit).fold(0, Money::saturating_add)
    }

    /// Each line's share of what a sale has paid. Money toward a hold or a change is no revenue yet.
    pub fn revenue_by_line(&self) -> Vec<Money> {
        let owed = self.owed_by_line();
        if !self.is_sale() {
            return vec![0; owed.len()];
        }
        let waived: Vec<_> = self.lines.iter().map(|line| line.waived).collect();
        let earned = apportion(self.paid_for_booking().min(self.owes()), &owed);
        let unreturned = apportion(self.overpaid(), &waived);
        earned.into_iter().zip(unreturned).map(|(earned, unreturned)| earned + unreturned).collect()
    }

    /// By how much each line would owe less without units of these `costs`. What a line cannot
    /// bear, because of earlier goodwill, falls on the others.
    pub(crate) fn relief_for(&self, costs: &[Money]) -> Vec<Money> {
        let owed = self.owed_by_line();
        let own: Vec<_> = costs.iter().zip(&owed).map(|(cost, owed)| *cost.min(owed)).collect();
        let room: Vec<_> = owed.iter().zip(&own).map(|(owed, own)| owed - own).collect();
        let unborne = costs.iter().sum::<Money>() - own.iter().sum::<Money>();
        let passed_on = apportion(unborne.min(room.iter().sum()), &room);
        own.into_iter().zip(passed_on).map(|(own, passed_on)| own + passed_on).collect()
    }

    /// Money alone first returns the fees of lines that have no units left, as of a cancelled date.
    pub(crate) fn waive_as_goodwill(&mut self, amount: Money) {
        let fee = |line: &Line| if line.lots.iter().any(Lot::is_live) { 0 } else { line.owes() };
        let fees: Vec<_> = self.lines.iter().map(fee).collect();
        let of_fees = amount.min(fees.iter().sum());
        self.waive(of_fees, &fees);
        self.waive(amount - of_fees, &self.owed_by_line());
    }

    /// Lowers what is owed by `amount`, over the lines in proportion to `weights`.
    pub(crate) fn waive(&mut self, amount: Money, weights: &[Money]) {
        for (line, share) in self.lines.iter_mut().zip(apportion(amount, weights)) {
            line.waived += share;
        }
    }
}
