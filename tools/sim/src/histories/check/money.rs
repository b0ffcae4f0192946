//! Each journal adds up, and the takings agree with all of them.

use std::collections::BTreeMap;

use holdfast_rules::{
    payment::card::CardPayment,
    reservation::{Change, Method, Payment, PaymentKind, PaymentStatus, Reservation, Status},
    takings::TakingsCounter,
    wallet::{Entry, EntryKind},
};

use super::Verdict;
use crate::histories::History;

/// What a payment adds to the money that is kept.
pub fn net(payment: &Payment) -> i128 {
    match (payment.status, payment.kind) {
        (PaymentStatus::Failed, _) => 0,
        (_, PaymentKind::Payment) => payment.amount.into(),
        (_, PaymentKind::Refund) => -i128::from(payment.amount),
    }
}

pub fn check(history: &History, verdict: &mut Verdict) {
    for (step, now) in history.journal.all::<Reservation>() {
        let mut require = |holds, rule| verdict.require(holds, rule, || step.to_string());
        let earlier = step.was::<Reservation>().map_or(&[][..], |was| &was.journal);
        let facts = |payment: &Payment| (payment.kind, payment.amount, payment.at);
        let kept = now.journal.iter().take(earlier.len());
        require(kept.map(facts).eq(earlier.iter().map(facts)), "a journal only grows");
        for payment in &now.journal {
            let alike = now.journal.iter().filter(|other| other.tender == payment.tender);
            require(alike.map(net).sum::<i128>() >= 0, "no more goes back than came");
        }

        let toward_change = now.pending_change.as_ref().map_or(0, |change| change.paid);
        let paid = now.journal.iter().map(net).sum::<i128>() - i128::from(toward_change);
        let mut total = 0;
        let mut deposit = 0;
        let mut let_off = 0;
        for line in &now.lines {
            let price: i128 = line.lots.iter().map(|lot| i128::from(lot.price * lot.count)).sum();
            total += price + i128::from(line.kept);
            deposit += (price * i128::from(line.deposit_percent.unwrap_or(100)) + 99) / 100;
            let_off += i128::from(line.refunded + line.waived);
        }
        // Stripe refuses to refund money that it has sent back already, before Holdfast hears of that.
        let is_reversed = |refund: &&Payment| {
            let mut payments = history.payments.iter().filter(|it| it.has_outside_refunds());
            payments.any(|payment| refund.tender.reference() == Some(&payment.id))
        };
        let refused = now.journal.iter().filter(|it| it.has_failed()).filter(is_reversed);
        let is_last = history.journal.last::<Reservation>(&step.stored.key) == Some(now);
        let unheard: i128 = refused.filter(|_| !is_last).map(|it| i128::from(it.amount)).sum();
        let keeps = |owed: i128| (owed..=owed + unheard).contains(&paid);
        match now.status {
            Status::Expired | Status::Cancelled => require(keeps(0), "an ended hold keeps nothing"),
            Status::Held | Status::Paying => {
                require(paid == 0 || paid - unheard < deposit, "a deposit makes a sale");
            }
            Status::Paid => {
                require(paid - unheard <= total - let_off, "no more is kept than is owed")
            }
            Status::Refunded => require(keeps(total - let_off), "only a fee is kept"),
        }
        if let Some(was) = step.was::<Reservation>().filter(|was| was.is_sale()) {
            let in_place = was.lines.iter().zip(&now.lines).filter(|(a, b)| a.listing == b.listing);
            require(in_place.count() == was.lines.len(), "lines keep their ids");
            let begins_change = now.pending_change.is_some() && now.change == Change::Changed;
            let is_undo = was.request_hashes == now.request_hashes
                && was.payments() == now.payments()
                && super::passes::lowers_redeemed(was, now);
            require(
                !begins_change || is_undo || was.lots().eq(now.lots()),
                "a sale stands until its change is paid",
            );
        }
        match now.change {
            Change::Paid => require(paid >= deposit, "a sale has its deposit"),
            Change::Redeemed => require(keeps(total - let_off), "nothing is redeemed on credit"),
            _ => {}
        }
    }
    takings(history, verdict);
}

fn takings(history: &History, verdict: &mut Verdict) {
    let mut uncounted = BTreeMap::<Method, i128>::new();
    let mut add = |method, amount| *uncounted.entry(method).or_default() += amount;
    for step in history.journal.ending() {
        for payment in step.get::<Reservation>().iter().flat_map(|it| &it.journal) {
            add(payment.tender.method(), net(payment));
        }
        for payment in step.get::<CardPayment>().iter().flat_map(|it| &it.journal) {
            add(Method::Card, net(payment));
        }
        let posting = step.get::<Entry>().and_then(Entry::posting);
        if let Some(top_up) = posting.filter(|it| it.movement.kind == EntryKind::Charge) {
            let method = if top_up.card.is_some() { Method::Card } else { Method::External };
            add(method, top_up.movement.amount.into());
        }
        for (method, sums) in step.get::<TakingsCounter>().iter().flat_map(|it| &it.sums) {
            add(*method, sums.refunds - sums.payments - sums.top_ups);
        }
    }
    let agree = uncounted.values().all(|amount| *amount == 0);
    verdict.require(agree, "the takings agree", || format!("uncounted: {uncounted:?}"));
}
