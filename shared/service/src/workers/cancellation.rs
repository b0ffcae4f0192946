//! The worker of a cancelled listing. One pass reads on through its search rows, and withdraws the
//! listing from the reservations that they lead to.

use std::{collections::BTreeMap, slice, time::Duration};

use futures::future::try_join_all;
use holdfast_rules::{
    Id, Key, ListingId, Tx,
    listing_cancellation::{ListingCancellation, Pass, Standing, withdraw},
    reservation::Reservation,
};

use super::sweep::readable;
use crate::{
    App,
    store::{Failure, Index, Pace, Range},
};

/// Lambda polls again at once while a stream has records, so passes pace themselves.
const PACE: Duration = Duration::from_millis(250);
/// Search rows read at once.
const PAGE: usize = 100;
/// Reservations that begin in one slot share a lane, so that transactions running side by side
/// rarely meet.
const LANES: u64 = 4;

pub async fn pass(app: &App, listing: &ListingId) -> Result<(), Failure> {
    let store = &app.store;
    let found = store.run(|tx| ListingCancellation::load(tx, listing)).await?;
    let Some(cancellation) = found.filter(|it| !it.is_finished()) else { return Ok(()) };
    tokio::time::sleep((cancellation.passed_at + PACE).since(store.now()).min(PACE)).await;

    let mut pass = Pass::begin(cancellation, store.now());
    let lanes = find_open(app, &mut pass).await?;
    let refusals = lanes.values().map(|lane| withdraw_all(app, &pass.cancellation, lane));
    let refused: usize = try_join_all(refusals).await?.into_iter().sum();
    pass.record(lanes.values().flatten().count() - refused, refused);
    store.run(|tx| pass.end(tx)).await
}

/// As many reservations to withdraw as the pass has time for, by lane.
async fn find_open(app: &App, pass: &mut Pass) -> Result<BTreeMap<u64, Vec<Id>>, Failure> {
    let listing = pass.cancellation.listing.clone();
    let mut lanes = BTreeMap::<u64, Vec<Id>>::new();
    while let Some((partitions, after)) = pass.next_rows() {
        let range =
            Range { from: after.clone(), limit: PAGE, ..Range::all(Index::List, partitions) };
        let rows = app.store.table.range(&range).await?;
        let is_last_page = rows.len() < PAGE;
        // While the index moves a row to another status, it may list it twice.
        let unseen =
            rows.into_iter().map(|row| row.position).filter(|it| Some(it) != after.as_ref());
        let rows: BTreeMap<_, _> = unseen
            .filter_map(|position| Some((position.clone(), Key::pointed_at(&position)?)))
            .collect();

        let keys: Vec<_> = rows.values().cloned().collect();
        let items = readable(app, &keys).await;
        let items: BTreeMap<_, _> = items.iter().map(|item| (item.record().key(), item)).collect();
        for (position, key) in &rows {
            if !pass.has_time() {
                return Ok(lanes);
            }
            let found = items.get(key).and_then(|item| item.get::<Reservation>());
            let standing = found.map_or(Standing::Failed, |it| Standing::of(it, &listing));
            let is_to_withdraw = pass.visit(position, standing);
            if let Some(reservation) = found.filter(|_| is_to_withdraw) {
                lanes.entry(lane_of(reservation, &listing)).or_default().push(reservation.id);
            }
        }
        if is_last_page {
            pass.end_partition();
        }
    }
    Ok(lanes)
}

fn lane_of(reservation: &Reservation, listing: &ListingId) -> u64 {
    let mut lines = reservation.lines.iter().filter(|line| line.listing == *listing);
    let slot = lines.find_map(|line| line.footprint(&reservation.customer).next());
    Id::derive(slot).below(LANES)
}

/// Counts the reservations that were refused.
async fn withdraw_all(
    app: &App,
    cancellation: &ListingCancellation,
    lane: &[Id],
) -> Result<usize, Failure> {
    let decide = |tx: &mut Tx, id: &Id| withdraw(tx, cancellation, *id);
    match app.store.drain(Pace::Background, lane, decide).await {
        Ok(()) => return Ok(0),
        Err(Failure::Busy) => return Err(Failure::Busy),
        // One of them has spoilt the batch, so each goes alone.
        Err(Failure::Refused(_) | Failure::Fault(_)) => {}
    }
    let mut refused = 0;
    for reservation in lane {
        match app.store.drain(Pace::Background, slice::from_ref(reservation), decide).await {
            Ok(()) => {}
            Err(Failure::Busy) => return Err(Failure::Busy),
            Err(failure) => {
                tracing::error!(%reservation, %failure, "a cancelled listing could not be refunded");
                refused += 1;
            }
        }
    }
    Ok(refused)
}
