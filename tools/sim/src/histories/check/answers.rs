//! Each answer tells of a state that the table really had while the request was under way.

use holdfast_local::runtime::Failure;
use holdfast_rules::{
    Key, ListingId,
    listing::{Listing, describe::describe},
    reservation::{Reservation, Status},
    ticket::{Ticket, Turn},
    wallet::{Entry, Wallet},
};
use holdfast_shared::views::{EntryView, ReservationView};
use serde_json::json;

use super::{Verdict, effects, passes};
use crate::histories::{
    History,
    client::{Exchange, Op, Operation},
};

pub fn check(history: &History, verdict: &mut Verdict) {
    for operation in &history.operations {
        for exchange in &operation.exchanges {
            let response = &exchange.response;
            let detail = || format!("{operation}: {} at {}", response.body, exchange.answered.at);
            let crashed = response.body["detail"]
                .as_str()
                .is_some_and(|it| it.starts_with(&Failure::Crashed.to_string()));
            let blameless = crashed || response.code() != "internal";
            verdict.require(blameless, "no fault is taken for damage", detail);
            verdict.require(
                is_true(history, operation, exchange) == Some(true),
                "an answer is true",
                detail,
            );
        }
    }
}

/// `None` if the answer is not even well formed.
fn is_true(history: &History, operation: &Operation, exchange: &Exchange) -> Option<bool> {
    let journal = &history.journal;
    let body = &exchange.response.body;
    let from = exchange.sent.at;
    let answered = exchange.answered.steps;
    // What another copy of the request has done is no ground for refusing it.
    let duplicates = effects(history, operation).filter(|_| exchange.is_refused());
    let until = duplicates.map(|step| step.batch).fold(answered, usize::min);
    if operation.op.is_about_passes() {
        return passes::is_true(history, operation, exchange, until);
    }
    let reservations = |id: &str| {
        let states =
            journal.during::<Reservation>(&Key::reservation(id.parse().ok()?), from, until);
        Some(states.into_iter().flatten())
    };
    let wallets = |customer: &str| {
        let states = journal.during::<Wallet>(&Key::wallet(&customer.parse().ok()?), from, until);
        Some(
            states
                .into_iter()
                .map(|state| state.map_or((0, 0), |wallet| (wallet.balance, wallet.sequence))),
        )
    };
    if !exchange.response.is_success() {
        return Some(match exchange.response.code() {
            "wrong_state" | "already_redeemed" | "version_mismatch"
                if matches!(
                    operation.op,
                    Op::Refund | Op::OwnRefund | Op::Redeem | Op::Edit | Op::Change
                ) && until < answered =>
            {
                // In the last of these states the twin succeeded.
                reservations(operation.subject())?.count() > 1
            }
            "hold_expired" => {
                reservations(operation.subject())?.any(|it| it.status == Status::Expired)
            }
            "insufficient_balance" => {
                let customer =
                    operation.body["customer"].as_str().unwrap_or(&operation.request.caller);
                let customer = match operation.op {
                    Op::Spend => operation.subject(),
                    Op::Change => reservations(operation.subject())?.next()?.customer.as_str(),
                    _ => customer,
                };
                wallets(customer)?.any(|(balance, _)| body["balance"] == balance)
                    && body["balance"].as_u64() < body["required"].as_u64()
            }
            _ => true,
        });
    }
    Some(match operation.op {
        Op::PutListing => body["name"] == operation.body["name"],
        Op::PatchListing | Op::CancelListing => {
            let key = Key::listing(&operation.subject().parse().ok()?);
            let mut listings = journal.during::<Listing>(&key, from, until).into_iter().flatten();
            listings.any(|listing| json!(describe(listing)) == *body)
        }
        Op::ReadWallet => wallets(operation.subject())?
            .any(|it| json!(it) == json!([body["balance"], body["version"]])),
        Op::Charge | Op::TopUp | Op::Spend => {
            let entry = journal.last::<Entry>(&Key::entry(body["id"].as_str()?.parse().ok()?))?;
            json!(EntryView::of(entry)) == *body
        }
        Op::Join | Op::Poll | Op::Leave => {
            let key = Key::ticket(
                &operation.subject().parse().ok()?,
                &operation.request.caller.parse().ok()?,
            );
            let mut tickets = journal.during::<Ticket>(&key, from, until).into_iter().flatten();
            tickets.any(|ticket| match (body["status"].as_str(), ticket.turn) {
                (Some("offered"), Turn::Offered(id)) => body["reservation"] == json!(id),
                (Some("admitted"), Turn::Admitted { until, .. }) => {
                    body["admitted_until"] == json!(until)
                }
                (Some("waiting"), Turn::Waiting | Turn::Admitted { .. }) => true,
                (Some("lapsed"), Turn::Lapsed | Turn::Admitted { .. }) => true,
                (Some("lapsed"), Turn::Waiting) => {
                    let listings = journal.during(&Key::listing(&ticket.listing), from, until);
                    listings.into_iter().flatten().any(Listing::is_cancelled)
                }
                _ => false,
            })
        }
        _ => {
            let is_cancelled = |id: &ListingId| {
                let listings = journal.during(&Key::listing(id), from, until);
                listings.into_iter().flatten().any(Listing::is_cancelled)
            };
            reservations(body["id"].as_str()?)?.any(|it| {
                let quotes = [it.refundable(from), it.refundable_where(from, is_cancelled)];
                quotes
                    .into_iter()
                    .any(|quote| json!(ReservationView::with_refundable(it, quote)) == *body)
            })
        }
    })
}
