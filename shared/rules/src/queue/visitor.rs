//! Joining, polling and leaving a queue.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{
    QueueState, SHUFFLED_PLACES, Standing, TicketStatus,
    standing::Queue,
    wish::{check_wish, require_not_queued_in_pool},
};
use crate::{
    Code, Command, CustomerId, Decision, Done, Id, Key, ListingId, Record, Tx, booking, defer_load,
    listing::{Early, Listing},
    reservation::{Reservation, Status, order::LineRequest},
    ticket::{Ticket, Turn},
};

/// One customer at one listing's queue.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Visitor {
    pub listing: ListingId,
    pub customer: CustomerId,
}

impl Visitor {
    pub fn poll(&self, tx: &mut Tx) -> Decision<Standing> {
        let (listing, state, ticket) = self.load(tx)?;
        let ticket = self.require_ticket(tx, &listing, ticket)?;
        let ticket = as_shown(tx, ticket)?;
        Ok(Queue { listing: &listing, state: &state, now: tx.now }.standing(&ticket))
    }

    /// One batch: the ticket, with the listing and its queue's state if they are not remembered.
    /// The listing may be a draft, since a ticket outlasts that as it does a pause.
    fn load(&self, tx: &mut Tx) -> Decision<(Arc<Listing>, Arc<QueueState>, Option<Ticket>)> {
        let ticket = Key::ticket(&self.listing, &self.customer);
        tx.prefetch(ticket.clone());
        let state =
            defer_load(tx.get_cached::<QueueState>(Key::queue_state(&self.listing)))?.flatten();
        let state = state.unwrap_or_else(|| Arc::new(QueueState::new(&self.listing)));
        let listing = Listing::load(tx, &self.listing)?;
        Ok((listing, state, tx.get(ticket)?))
    }

    fn place(&self, tx: &Tx, listing: &Listing, earlier: Option<Ticket>) -> u64 {
        // A ticket from the waiting room keeps its place when it names its wish. It moves by a
        // microsecond, so that a scan which has passed it over sees the change in the index.
        if let Some(ticket) = earlier.filter(|ticket| ticket.turn == Turn::Waiting) {
            return ticket.place + 1;
        }
        // The draw is fixed per customer, so leaving and joining again cannot improve it.
        if listing.terms.early == Early::Shuffle && listing.opens_after(tx.now).is_some() {
            return Id::derive((listing.secret, &self.customer)).below(SHUFFLED_PLACES);
        }
        tx.now.micros() + tx.random_id("place").below(1000)
    }

    fn require_ticket(
        &self,
        tx: &mut Tx,
        listing: &Listing,
        found: Option<Ticket>,
    ) -> Decision<Ticket> {
        if let Some(ticket) = found {
            return Ok(ticket);
        }
        listing.require_published()?;
        require_not_queued_in_pool(tx, listing, Code::NotFound)?;
        let detail = format!("{} has not joined the queue of {}", self.customer, self.listing);
        Err(Code::NotFound.because(detail).into())
    }
}

/// It counts as replayed if the customer already has a ticket.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Join {
    pub visitor: Visitor,
    pub wish: Option<LineRequest>,
}

impl Command for Join {
    type Output = Standing;

    fn decide(&self, tx: &mut Tx) -> Decision<Done<Standing>> {
        let Self { visitor, wish } = self;
        let (listing, state, earlier) = visitor.load(tx)?;
        let queue = Queue { listing: &listing, state: &state, now: tx.now };
        if let Some(ticket) = &earlier
            && (queue.status(ticket) != TicketStatus::Lapsed || is_own(tx, ticket))
        {
            return Ok(Done::replay(queue.standing(&as_shown(tx, ticket.clone())?)));
        }
        if let Err(stop) = self.check(tx, &listing) {
            // An earlier copy may have been accepted on the terms as they were. A wish is also judged
            // by the slots and the allowance, which a join does not guard either.
            if listing.is_in_flux(tx.now) || (wish.is_some() && listing.has_queue()) {
                tx.request_record::<Ticket>(Key::ticket(&listing.id, &visitor.customer))?;
                tx.defeat_earlier_copies();
            }
            return Err(stop);
        }
        let ticket = Ticket {
            listing: visitor.listing.clone(),
            customer: visitor.customer.clone(),
            place: visitor.place(tx, &listing, earlier),
            wish: wish.clone(),
            turn: Turn::Waiting,
            units_before: None,
            wake_at: state.wake_at_for_join(tx.now),
        };
        let standing = queue.standing(&ticket);
        tx.put(ticket);
        Ok(Done::new(standing))
    }
}

impl Join {
    fn check(&self, tx: &mut Tx, listing: &Listing) -> Decision<()> {
        listing.require_published()?;
        listing.require_not_closed(tx.now)?;
        check_wish(tx, listing, &self.visitor.customer, self.wish.as_ref())
    }
}

/// A join whose reply was lost may have landed, and its ticket may have lapsed since. Joining again
/// would give one request two places.
fn is_own(tx: &Tx, ticket: &Ticket) -> bool {
    let landed = tx.may_have_landed::<Ticket>(&ticket.key());
    landed.is_some_and(|landed| landed.place == ticket.place && landed.wish == ticket.wish)
}

/// Gives up the ticket, and with it an offer that is still only held.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Leave(pub Visitor);

impl Command for Leave {
    type Output = Standing;

    fn decide(&self, tx: &mut Tx) -> Decision<Done<Standing>> {
        let (listing, state, ticket) = self.0.load(tx)?;
        let ticket = self.0.require_ticket(tx, &listing, ticket)?;
        if let Turn::Offered(id) = ticket.turn {
            let offer = tx.require(Key::reservation(id))?;
            let offer = booking::expire_if_overdue(tx, offer)?;
            if offer.status == Status::Held {
                booking::cancel(tx, offer)?;
            }
        }
        let ticket = ticket.with_turn(Turn::Lapsed);
        tx.put(ticket.clone());
        Ok(Done::new(Queue { listing: &listing, state: &state, now: tx.now }.standing(&ticket)))
    }
}

/// The items of a transaction appear one by one, so an offer is shown only once its hold is there.
fn as_shown(tx: &mut Tx, ticket: Ticket) -> Decision<Ticket> {
    let Turn::Offered(id) = ticket.turn else { return Ok(ticket) };
    let hold = tx.get::<Reservation>(Key::reservation(id))?;
    Ok(if hold.is_some() { ticket } else { ticket.with_turn(Turn::Waiting) })
}
