//! A cancelled listing sells no more, and leaves every reservation at no cost to its owner.

use std::collections::BTreeMap;

use holdfast_rules::{
    Key, ListingId,
    inventory::{Disposal, Lot, Unit},
    listing::Listing,
    listing_cancellation::{ListingCancellation, Progress},
    reservation::{Reservation, Status},
};

use super::{CACHE_AGE, SKEW, Verdict, money::net};
use crate::histories::{History, journal::Step};

pub fn check(history: &History, verdict: &mut Verdict) {
    let journal = &history.journal;
    for (cancelling, listing) in cancellations(history) {
        let id = &listing.id;
        let mut later =
            journal.versions(&Key::listing(id)).filter(|it| it.index > cancelling.index);
        let reopened = later.find(|step| !step.get().is_some_and(Listing::is_cancelled));
        verdict.require(reopened.is_none(), "a cancellation is for good", || id.to_string());

        for (step, now) in journal.all::<Reservation>().filter(|(_, it)| has_units(it, id)) {
            let is_late =
                step.before.is_none() && now.created_at > cancelling.visible_by + CACHE_AGE + SKEW;
            verdict.require(!is_late, "a cancelled listing sells no more", || step.to_string());
            let is_last = journal.last(&step.stored.key) == Some(now);
            verdict.require(!is_last, "a cancellation reaches every order", || step.to_string());
        }
        let record = journal.last::<ListingCancellation>(&Key::cancellation(id));
        let is_over = record.is_some_and(|it| it.progress == Progress::default());
        verdict.require(is_over, "all work ends", || format!("{record:?}"));
    }
}

fn cancellations(history: &History) -> impl Iterator<Item = (&Step, &Listing)> {
    history.journal.all::<Listing>().filter(|(step, _)| cancels(step))
}

/// Whether this is the write that cancelled a listing.
pub fn cancels(step: &Step) -> bool {
    step.get().is_some_and(Listing::is_cancelled) && !step.was().is_some_and(Listing::is_cancelled)
}

/// Whether a write takes a cancelled listing out of a reservation, keeps no fee and does no more.
pub fn is_withdrawal(history: &History, step: &Step) -> bool {
    let Some((was, now)) = step.was::<Reservation>().zip(step.get()) else { return false };
    let mut earlier = cancellations(history).filter(|(it, _)| it.index < step.index);
    earlier.any(|(_, Listing { id, .. })| {
        let others = |it| units(lots(it, |listing| listing != id));
        has_units(was, id)
            && !has_units(now, id)
            && others(was) == others(now)
            && (now.status != Status::Cancelled || others(was).is_empty())
            && (!was.is_sale() || keeps_no_fee(was, now, id))
    })
}

fn keeps_no_fee(was: &Reservation, now: &Reservation, id: &ListingId) -> bool {
    let live = lots(was, |listing| listing == id).into_iter().filter(|lot| lot.refund.is_none());
    let price: u64 = live.map(|lot| lot.price * lot.count).sum();
    let toward_change = now.pending_change.as_ref().map_or(0, |change| change.paid);
    let kept = now.journal.iter().map(net).sum::<i128>() - i128::from(toward_change);
    now.owes() == was.owes().saturating_sub(price) && (price == 0 || kept <= now.owes().into())
}

/// How many there are of each unit, in each state. A hold's voucher may have moved their prices.
fn units(lots: Vec<&Lot>) -> BTreeMap<(&Unit, bool, bool), u64> {
    let mut counts = BTreeMap::new();
    for lot in lots {
        *counts.entry((&lot.unit, lot.is_live(), lot.redeemed)).or_default() += lot.count;
    }
    counts
}

/// Vouchers are left to `offers.rs`.
fn lots(reservation: &Reservation, of: impl Fn(&ListingId) -> bool) -> Vec<&Lot> {
    let lines = reservation.lines.iter().filter(|line| line.voucher.is_none());
    lines.filter(|line| of(&line.listing)).flat_map(|line| &line.lots).collect()
}

fn has_units(reservation: &Reservation, id: &ListingId) -> bool {
    let pending = reservation.pending_lines().filter(|line| line.added.listing == *id);
    let pending = pending.flat_map(|line| &line.added.lots);
    let mut all = lots(reservation, |listing| listing == id).into_iter().chain(pending);
    !matches!(reservation.status, Status::Expired | Status::Cancelled)
        && all.any(|lot| lot.refund != Some(Disposal::Restocked))
}
