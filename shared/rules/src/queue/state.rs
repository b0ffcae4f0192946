//! A queue's state: how long it is, how far it has been served, and whether it needs a pass.
//!
//! While a queue is awake, each write of its state comes back through the stream and prompts the
//! next pass. The sweep makes up for whatever the stream drops: a pass, through the `due` index; a
//! join, through the ticket's `wake_at`; and a change of units or terms, through [`QueueState::check`].

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{PositionIndex, Supply, room::Room, waitlist::Scan};
use crate::{
    Decision, Id, Key, Kind, ListingId, Record, Time, Tx, is_default,
    listing::{Admission, Listing},
    ticket::Ticket,
};

/// How long passes go on after any activity: longer than the index lags behind a join.
const AWAKE_FOR: Duration = Duration::from_secs(3);
const SWEEP_AFTER: Duration = Duration::from_secs(5);
/// One last look after falling asleep, for a ticket that the index was very slow to show.
const LAST_LOOK_AFTER: Duration = Duration::from_secs(60);
/// Awake this long before a sale opens, since the sweep that wakes it runs only each minute.
const WAKE_BEFORE_OPENING: Duration = Duration::from_secs(130);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct QueueState {
    pub listing: ListingId,
    #[serde(flatten)]
    pub room: Room,
    #[serde(rename = "census")]
    pub positions: PositionIndex,
    pub sold_out: bool,
    pub passed_at: Time,
    awake_until: Option<Time>,
    look_again_at: Option<Time>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub scan: Option<Scan>,
    /// The supply's digest at the last look, for as long as a change of it matters to anyone.
    #[serde(default, skip_serializing_if = "is_default")]
    watched: Option<Id>,
}

/// What one pass of the queue worker has seen and done.
pub struct Pass {
    /// Before anything was read.
    pub began: Time,
    pub listing: Listing,
    pub supply: Supply,
    pub state: QueueState,
    /// Whether more turns or offers are coming.
    pub busy: bool,
}

impl Pass {
    pub fn can_sell(&self) -> bool {
        self.supply.free > 0 && self.supply.is_selling
    }
}

impl Kind for QueueState {
    const NAME: &'static str = "door";
}

impl Record for QueueState {
    fn key(&self) -> Key {
        Key::queue_state(&self.listing)
    }

    fn format(&self) -> u64 {
        if self.scan.is_some() || self.watched.is_some() { 2 } else { self.room.format() }
    }

    fn listed(&self) -> Option<Key> {
        self.watched.map(|_| Key::listed_queue(&self.listing))
    }

    fn due(&self) -> Option<Time> {
        self.look_again_at
    }

    fn prompts_settle(&self) -> bool {
        self.is_awake()
    }
}

impl QueueState {
    pub(super) fn new(listing: &ListingId) -> Self {
        Self {
            listing: listing.clone(),
            room: Room::default(),
            positions: PositionIndex::default(),
            sold_out: false,
            passed_at: Time::default(),
            awake_until: None,
            look_again_at: None,
            scan: None,
            watched: None,
        }
    }

    pub fn load(tx: &mut Tx, listing: &ListingId) -> Decision<Self> {
        Ok(tx.get(Key::queue_state(listing))?.unwrap_or_else(|| Self::new(listing)))
    }

    fn is_awake(&self) -> bool {
        self.awake_until.is_some()
    }

    /// A queue that is awake has its last look to come, so a crowd's tickets stay out of `due`.
    pub(super) fn wake_at_for_join(&self, now: Time) -> Option<Time> {
        (!self.is_awake()).then_some(now + SWEEP_AFTER)
    }

    /// Makes sure that a listing's queue, if it has one, gets a pass a second or more from now.
    pub fn wake(tx: &mut Tx, id: &ListingId) -> Decision<()> {
        tx.prefetch(Key::queue_state(id));
        let listing = tx.get::<Listing>(Key::listing(id))?;
        if !listing.is_some_and(|listing| listing.has_queue()) {
            return Ok(());
        }
        let mut state = Self::load(tx, id)?;
        if state.awake_until.is_none_or(|until| until < tx.now + AWAKE_FOR / 2) {
            state.awake_until = Some(tx.now + AWAKE_FOR);
            state.look_again_at = Some(tx.now + SWEEP_AFTER);
            tx.put(state);
        }
        Ok(())
    }

    /// Does what a ticket's `wake_at` asks for, in case the stream has dropped its join.
    pub fn wake_for_ticket(tx: &mut Tx, key: &Key) -> Decision<()> {
        let ticket: Ticket = tx.require(key.clone())?;
        Self::wake(tx, &ticket.listing)?;
        tx.put(Ticket { wake_at: None, ..ticket });
        Ok(())
    }

    /// Wakes a sleeping queue whose supply has changed without its hearing. Reads no ticket.
    pub fn check(tx: &mut Tx, key: &Key, began: Time) -> Decision<()> {
        let mut state: Self = tx.require(key.clone())?;
        if state.is_awake() {
            return Ok(());
        }
        let listing = Listing::load_fresh(tx, &state.listing)?;
        let supply = Supply::cached(tx, &listing)?;
        if listing.has_queue() && state.watched != Some(supply.digest) {
            return Self::wake(tx, &listing.id);
        }
        state.note_supply(&listing, supply, began);
        tx.put(state);
        Ok(())
    }

    pub fn begin_pass(tx: &mut Tx, id: &ListingId, began: Time) -> Decision<Pass> {
        tx.prefetch(Key::queue_state(id));
        let listing = Listing::load_fresh(tx, id)?;
        let mut state = Self::load(tx, id)?;
        // A returned unit that somebody waits for is worth a fresh read.
        let is_awaited =
            listing.terms.admission == Admission::Waitlist && state.positions.waiting() > 0;
        let read_supply = if is_awaited { Supply::read } else { Supply::cached };
        let supply = read_supply(tx, &listing)?;
        let room_before = state.room.clone();
        state.room.follow_sale(&listing, supply, tx.now);
        if state.room != room_before {
            tx.put(state.clone());
        }
        Ok(Pass { began, listing, supply, state, busy: false })
    }

    pub fn end_pass(tx: &mut Tx, pass: &Pass) -> Decision<()> {
        let mut state = Self::load(tx, &pass.listing.id)?;
        state.positions = pass.state.positions.clone();
        state.scan = pass.state.scan;
        state.note_supply(&pass.listing, pass.supply, pass.began);
        state.schedule(pass, tx.now);
        // Each pass must differ from the last: a write that changes nothing reaches no stream.
        state.passed_at = tx.now.max(state.passed_at + Duration::from_millis(1));
        tx.put(state);
        Ok(())
    }

    fn note_supply(&mut self, listing: &Listing, supply: Supply, seen_at: Time) {
        self.sold_out = supply.free == 0;
        self.room.note_selling(listing, seen_at);
        let is_live = listing.has_queue() && listing.require_not_closed(seen_at).is_ok();
        let is_awaited = self.positions.waiting() > 0 || self.room.has_open_turns();
        self.watched = (is_live && is_awaited).then_some(supply.digest);
    }

    fn schedule(&mut self, pass: &Pass, now: Time) {
        let is_awaited = pass.listing.has_queue() && self.positions.waiting() > 0;
        let opens_at = pass.listing.opens_after(pass.began).filter(|_| is_awaited);
        let wake_at = opens_at.map(|opens_at| opens_at - WAKE_BEFORE_OPENING);

        let was_awake = self.is_awake();
        self.awake_until = if pass.busy || wake_at.is_some_and(|at| at <= now) {
            Some(now + AWAKE_FOR)
        } else {
            self.awake_until.filter(|until| pass.began < *until)
        };
        self.look_again_at = if self.is_awake() {
            Some(now + SWEEP_AFTER)
        } else {
            let last_look = was_awake.then_some(now + LAST_LOOK_AFTER);
            wake_at.into_iter().chain(last_look).min()
        };
    }
}
