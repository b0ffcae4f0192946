//! Carries out tasks, for the stream and the sweep alike.

use std::{collections::BTreeMap, slice};

use holdfast_rules::{
    CustomerId, Decision, Id, ListingId, Tx, booking, payment::card::CardPayment,
    queue::QueueState, task::Task, wallet,
};

use super::{cancellation, queue};
use crate::{
    App,
    store::{Failure, Pace},
};

/// Batches that a worker has under way together.
pub const AT_ONCE: usize = 32;
/// For the slots of one partition. Holds on one slot share a lane, so that transactions running
/// side by side rarely meet.
const EXPIRY_LANES: u64 = 4;

/// Tasks in one lane need the same items, so they share transactions rather than compete.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Lane {
    Expiry(String, u64),
    Wallet(CustomerId),
    QueueState(ListingId),
    Alone(Task),
}

impl Lane {
    pub fn of(task: &Task) -> Self {
        match task {
            Task::Expire { slot, .. } => {
                Self::Expiry(slot.pk.clone(), Id::derive(&slot.sk).below(EXPIRY_LANES))
            }
            Task::PostQueued { customer, .. } => Self::Wallet(customer.clone()),
            Task::WakeQueue(listing) | Task::WakeQueueFor { listing, .. } => {
                Self::QueueState(listing.clone())
            }
            Task::ServeQueue(_) | Task::DriveCard(_) | Task::ContinueCancellation(_) => {
                Self::Alone(task.clone())
            }
        }
    }
}

/// Sorts tasks into lanes, each task once.
pub fn batches(tasks: impl IntoIterator<Item = Task>) -> Vec<Vec<Task>> {
    let mut lanes = BTreeMap::<Lane, Vec<Task>>::new();
    for task in tasks {
        lanes.entry(Lane::of(&task)).or_default().push(task);
    }
    let mut batches: Vec<_> = lanes.into_values().collect();
    for batch in &mut batches {
        batch.sort_unstable();
        batch.dedup();
    }
    batches
}

pub async fn run(app: &App, batch: &[Task]) -> Result<(), Failure> {
    let pace = match batch {
        [Task::ServeQueue(listing)] => return queue::pass(app, listing).await,
        [Task::ContinueCancellation(listing)] => return cancellation::pass(app, listing).await,
        [Task::WakeQueue(_), ..] => Pace::Awaited,
        _ => Pace::Background,
    };
    let mut outcome = app.store.drain(pace, batch, decide).await;
    if batch.len() > 1 && matches!(outcome, Err(Failure::Refused(_) | Failure::Fault(_))) {
        // One damaged item has spoilt the batch, so each task goes alone.
        for task in batch {
            outcome = app.store.drain(pace, slice::from_ref(task), decide).await.and(outcome);
        }
    }
    outcome
}

fn decide(tx: &mut Tx, task: &Task) -> Decision<()> {
    match task {
        Task::Expire { hold, .. } => booking::expire(tx, *hold),
        Task::PostQueued { entry, .. } => wallet::post_queued(tx, *entry).map(drop),
        Task::WakeQueue(listing) | Task::ServeQueue(listing) => QueueState::wake(tx, listing),
        Task::WakeQueueFor { ticket, .. } => QueueState::wake_for_ticket(tx, ticket),
        // The sweep then drives it. Put off first, a provider that is down is not asked every pass.
        Task::DriveCard(payment) => CardPayment::postpone(tx, *payment),
        Task::ContinueCancellation(_) => unreachable!("it has a lane to itself"),
    }
}
