//! The stream's second consumer. The stream is the outbox: each committed change goes to
//! EventBridge at least once, and into what operators search by.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use aws_sdk_eventbridge::{error::DisplayErrorContext, types::PutEventsRequestEntry};
use futures::{StreamExt, TryStreamExt, future::join, stream};
use holdfast_rules::{
    Item, Key,
    kinds::AnyRecord,
    listing::describe::announcement,
    listing_cancellation::ListingCancellation,
    payment::card::Stage,
    report::RowUpdate,
    reservation::{Change, PaymentStatus, Reservation},
    takings::Taking,
    wallet::EntryKind,
};
use serde_json::{Value, json};

use super::stream::Batch;
use crate::{
    App, Error,
    metrics::Metrics,
    store::{Failure, Pace},
    views::{EntryView, ReservationPaymentView, ReservationView},
};

pub const SOURCE: &str = "holdfast";
const EVENTS_PER_CALL: usize = 10;
/// A quarter of what one call may carry; a larger event travels alone.
const BYTES_PER_CALL: usize = 250_000;
/// Under the 1 MB of a call, with room for the source and type.
const MAX_DETAIL_BYTES: usize = 999_000;
const CALLS_AT_ONCE: usize = 10;
const LANES_AT_ONCE: usize = 32;
const TRIES: u32 = 3;
const CALL_TIMEOUT: Duration = Duration::from_secs(3);

struct Event {
    position: usize,
    name: &'static str,
    detail: String,
    /// What to send if the bus will not have `detail`.
    abridged: Option<String>,
}

impl Event {
    fn new(position: usize, name: &'static str, mut detail: Value) -> Self {
        quote_huge_integers(&mut detail);
        let mut abridged = json!({"abridged": true});
        for (field, value) in detail.as_object().into_iter().flatten() {
            if !value.is_array() && !value.is_object() {
                abridged[field] = value.clone();
            }
        }
        let detail = detail.to_string();
        let abridged = Some(abridged.to_string());
        let mut event = Self { position, name, detail, abridged };
        if event.detail.len() > MAX_DETAIL_BYTES {
            event.abridge();
        }
        event
    }

    /// Gives `false` if it was abridged already.
    fn abridge(&mut self) -> bool {
        let Some(abridged) = self.abridged.take() else { return false };
        tracing::warn!(event = self.subject(), "an event is abridged for EventBridge");
        self.detail = abridged;
        true
    }

    /// Names the change in a log, which must not hold its memo or metadata.
    fn subject(&self) -> String {
        let detail: Value = self.detail.parse().unwrap_or_default();
        let id = detail["id"].as_str().unwrap_or_default();
        format!("{} {id} version {}", self.name, detail["version"])
    }
}

/// EventBridge takes no integer beyond signed 64 bits, and stored metadata may have one.
fn quote_huge_integers(value: &mut Value) {
    match value {
        Value::Number(number) if number.is_u64() && !number.is_i64() => {
            *value = number.to_string().into();
        }
        Value::Array(values) => values.iter_mut().for_each(quote_huge_integers),
        Value::Object(fields) => fields.values_mut().for_each(quote_huge_integers),
        _ => {}
    }
}

/// What became of the events of one call.
struct Sent {
    /// Those that the bus will never accept in any form.
    given_up: u32,
    /// The first that it has not accepted yet, with the reason.
    unsent: Option<(usize, Failure)>,
}

/// A payment or refund entry has no event of its own: its reservation's announces that commit.
fn event(position: usize, item: &Item) -> Option<Event> {
    let (name, detail) = match AnyRecord::of(item) {
        AnyRecord::Reservation(reservation) => {
            let name = match reservation.change {
                Change::Held => "reservation.held",
                Change::Changed => "reservation.changed",
                Change::Paid => "reservation.paid",
                Change::Expired => "reservation.expired",
                Change::Cancelled => "reservation.cancelled",
                Change::Refunded => "reservation.refunded",
                Change::Redeemed => "reservation.redeemed",
            };
            (name, json!(ReservationView::of(reservation)))
        }
        AnyRecord::Entry(entry) => {
            let view = EntryView::of(entry)?;
            let name = match view.kind {
                EntryKind::Charge => "wallet.charged",
                EntryKind::Spend => "wallet.spent",
                EntryKind::Payment | EntryKind::Refund => return None,
            };
            let mut detail = json!(view);
            detail["version"] = view.sequence.into();
            (name, detail)
        }
        AnyRecord::Listing(listing) => ("listing.changed", json!(announcement(listing))),
        _ => return None,
    };
    Some(Event::new(position, name, detail))
}

/// The refunds whose outcome this write records.
fn refund_events(position: usize, item: &Item) -> Vec<Event> {
    let (about, changed): (_, Vec<_>) = match AnyRecord::of(item) {
        AnyRecord::Reservation(it) => (
            json!({"reservation": it.id, "customer": it.customer, "version": it.version}),
            it.changed_payments().map(|(at, payment)| (it.payment_id(at), payment)).collect(),
        ),
        AnyRecord::CardPayment(it) => {
            let version = it.journal_version();
            let mut about =
                json!({"reservation": null, "customer": it.customer, "version": version});
            if it.stage == Stage::Delivered {
                about["top_up"] = json!(it.id);
            }
            if let Some(currency) = &it.foreign_currency {
                about["currency"] = json!(currency);
            }
            (
                about,
                it.changed_payments().map(|(at, payment)| (it.payment_id(at), payment)).collect(),
            )
        }
        _ => return Vec::new(),
    };
    let mut events = Vec::new();
    for (id, payment) in changed {
        if payment.is_refund() && payment.status != PaymentStatus::Pending {
            let mut detail = json!(ReservationPaymentView::of(id, payment));
            for (field, value) in about.as_object().into_iter().flatten() {
                detail[field] = value.clone();
            }
            events.push(Event::new(position, "payment.refunded", detail));
        }
    }
    events
}

pub(crate) async fn run(app: &App, event: &[u8], metrics: &mut Metrics) -> Result<Vec<u8>, Error> {
    let bus = app.settings.event_bus.as_deref().ok_or("HOLDFAST_EVENT_BUS is not set")?;
    let mut batch = Batch::parse(event, app.store.now(), metrics)?;
    let work = join(announce(app, bus, &batch.items), index(app, &batch.items));
    let ((calls, unindexed), uncounted) = join(work, count_takings(app, &batch.items)).await;
    let unreported = report_failed_refunds(app, &batch.items).await;
    uncounted
        .iter()
        .chain(&unreported)
        .for_each(|(position, failure)| batch.fail(*position, failure));
    metrics.failed += calls.iter().map(|sent| sent.given_up).sum::<u32>();
    let unsent = calls.iter().filter_map(|sent| sent.unsent.as_ref());
    unsent.chain(&unindexed).for_each(|(position, failure)| batch.fail(*position, failure));
    batch.reply(metrics)
}

async fn announce(app: &App, bus: &str, items: &[(usize, Item)]) -> Vec<Sent> {
    let mut calls = Vec::<Vec<Event>>::new();
    let events = items.iter().flat_map(|(position, item)| {
        event(*position, item).into_iter().chain(refund_events(*position, item))
    });
    for event in events {
        match calls.last_mut() {
            Some(call) if has_room(call, &event) => call.push(event),
            _ => calls.push(vec![event]),
        }
    }
    let sent =
        stream::iter(calls).map(|events| send(app, bus, events)).buffer_unordered(CALLS_AT_ONCE);
    sent.collect().await
}

fn has_room(call: &[Event], next: &Event) -> bool {
    let bytes: usize = call.iter().map(|event| event.detail.len()).sum();
    call.len() < EVENTS_PER_CALL && bytes + next.detail.len() < BYTES_PER_CALL
}

async fn send(app: &App, bus: &str, mut events: Vec<Event>) -> Sent {
    let mut given_up = 0;
    let mut cause = String::new();
    for failed_calls in 0..TRIES {
        let entry = |event: &Event| {
            let entry = PutEventsRequestEntry::builder().event_bus_name(bus).source(SOURCE);
            entry.detail_type(event.name).detail(&event.detail).build()
        };
        let call =
            app.bus().put_events().set_entries(Some(events.iter().map(entry).collect())).send();
        match tokio::time::timeout(CALL_TIMEOUT, call).await {
            // The call succeeds even when entries fail. Only an entry with an id was accepted.
            Ok(Ok(reply)) => {
                let mut results = reply.entries().iter();
                events.retain_mut(|event| {
                    let Some(result) = results.next() else { return true };
                    // Only a malformed event is refused for good. Any other error is worth a retry.
                    if result.error_code() != Some("MalformedDetail") {
                        return result.event_id().is_none() || result.error_code().is_some();
                    }
                    let has_another_form = event.abridge();
                    if !has_another_form {
                        tracing::error!(event = event.subject(), "EventBridge refuses an event");
                        given_up += 1;
                    }
                    has_another_form
                });
                let first_error = reply.entries().iter().find_map(|result| result.error_code());
                cause = first_error.unwrap_or("no result").into();
            }
            Ok(Err(error)) => cause = DisplayErrorContext(error).to_string(),
            Err(_) => cause = "no reply".into(),
        }
        if events.is_empty() {
            break;
        }
        app.store.table.back_off(2 + failed_calls).await;
    }
    let failure = Failure::Fault(format!("EventBridge did not take an event: {cause}"));
    Sent { given_up, unsent: events.first().map(|event| (event.position, failure)) }
}

async fn count_takings(app: &App, items: &[(usize, Item)]) -> Option<(usize, Failure)> {
    let mut work = Vec::new();
    for (position, item) in items {
        work.extend(Taking::all_in(item).into_iter().map(|taking| (*position, taking)));
    }
    let counted = app.store.drain(Pace::Background, &work, |tx, (_, taking)| taking.count(tx));
    let failure = counted.await.err()?;
    Some((work.first()?.0, failure))
}

/// Tells any cancelled listing of a reservation that its money did not go back.
async fn report_failed_refunds(app: &App, items: &[(usize, Item)]) -> Option<(usize, Failure)> {
    let (mut first, mut listings) = (None, BTreeSet::new());
    for (position, item) in items {
        let Some(reservation) = item.get::<Reservation>() else { continue };
        if reservation.changed_payments().any(|(_, payment)| payment.has_failed()) {
            first.get_or_insert(*position);
            listings.extend(reservation.lines.iter().map(|line| line.listing.clone()));
        }
    }
    let (first, listings) = (first?, Vec::from_iter(listings));
    let reported = app.store.drain(Pace::Background, &listings, ListingCancellation::recount);
    Some((first, reported.await.err()?))
}

/// Rows that are counted share transactions, and so one write of their counter. Any other row is
/// written alone, which costs half as much.
async fn index(app: &App, items: &[(usize, Item)]) -> Option<(usize, Failure)> {
    let mut lanes = BTreeMap::<Option<Key>, Vec<RowUpdate>>::new();
    for (_, item) in items {
        for update in item.share::<Reservation>().into_iter().flat_map(RowUpdate::all) {
            let lane = (!update.is_counted()).then(|| update.row());
            lanes.entry(lane).or_default().push(update);
        }
    }
    let write = |updates: Vec<RowUpdate>| async move {
        app.store.drain(Pace::Background, &updates, |tx, update| update.apply(tx)).await
    };
    // A failure starts no further lane, or each of them could wait out a deadline of its own.
    let written = stream::iter(lanes.into_values()).map(write).buffer_unordered(LANES_AT_ONCE);
    let failure = written.try_collect::<()>().await.err()?;
    let (first, _) = items.iter().find(|(_, item)| item.get::<Reservation>().is_some())?;
    Some((*first, failure))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_event_that_no_call_could_carry_is_abridged() {
        let detail = json!({"id": "a", "version": 2, "lines": ["x".repeat(MAX_DETAIL_BYTES)]});
        let sent: Value = Event::new(0, "reservation.held", detail).detail.parse().unwrap();
        assert_eq!(sent, json!({"id": "a", "version": 2, "abridged": true}));
    }
}
