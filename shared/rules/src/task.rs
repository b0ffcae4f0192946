//! Work that no request waits for. The stream makes it quick, and the sweep makes it certain.
//!
//! A task is only a prompt: what is done rests on fresh reads and guards, so any task may be
//! repeated, reordered or interrupted.

use crate::{CustomerId, Id, Item, Key, ListingId, Record, kinds::AnyRecord};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Task {
    /// `slot` is one that the hold has units in.
    Expire {
        slot: Key,
        hold: Id,
    },
    /// For a transfer that format 1 left queued.
    PostQueued {
        customer: CustomerId,
        entry: Id,
    },
    WakeQueue(ListingId),
    /// For a ticket that found its queue asleep.
    WakeQueueFor {
        listing: ListingId,
        ticket: Key,
    },
    ServeQueue(ListingId),
    DriveCard(Id),
    ContinueCancellation(ListingId),
}

impl Task {
    /// What `settle` does when the stream shows this write.
    pub fn after_write(item: &Item) -> Vec<Self> {
        use AnyRecord::*;
        if !item.record().prompts_settle() {
            return Vec::new();
        }
        match AnyRecord::of(item) {
            Entry(_) | QueueState(_) | ListingCancellation(_) => {
                Self::when_due(item).into_iter().collect()
            }
            Ticket(ticket) => vec![Self::WakeQueue(ticket.listing.clone())],
            Listing(listing) => vec![Self::WakeQueue(listing.id.clone())],
            Reservation(changed) => changed.listings_touched().map(Self::WakeQueue).collect(),
            Wallet(_) | Allowance(_) | Claim(_) | PatchMarker(_) | Row(_) | Shard(_) | Month(_)
            | CardPayment(_) | SearchRow(_) | SalesCounter(_) | Currency(_) | Lease(_)
            | InboxEntry(_) | Placeholder(_) | TakingsCounter(_) | Counted(_) | PassKey(_) => {
                Vec::new()
            }
        }
    }

    /// What the sweep does when this item falls due.
    pub fn when_due(item: &Item) -> Option<Self> {
        use AnyRecord::*;
        Some(match AnyRecord::of(item) {
            Reservation(hold) => {
                let slot = hold.lines.first()?.footprint(&hold.customer).next()?;
                Self::Expire { slot, hold: hold.id }
            }
            Entry(entry) => Self::PostQueued { customer: entry.customer.clone(), entry: entry.id },
            Ticket(ticket) => {
                Self::WakeQueueFor { listing: ticket.listing.clone(), ticket: ticket.key() }
            }
            QueueState(state) => Self::ServeQueue(state.listing.clone()),
            CardPayment(payment) => Self::DriveCard(payment.id),
            ListingCancellation(it) => Self::ContinueCancellation(it.listing.clone()),
            Wallet(_) | Allowance(_) | Listing(_) | Claim(_) | PatchMarker(_) | Row(_)
            | Shard(_) | Month(_) | SearchRow(_) | SalesCounter(_) | Currency(_) | Lease(_)
            | InboxEntry(_) | Placeholder(_) | TakingsCounter(_) | Counted(_) | PassKey(_) => {
                return None;
            }
        })
    }
}
