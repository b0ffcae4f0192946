//! Letting a pass in, or taking that back.

use super::{PassCode, PassKey};
use crate::{
    Caller, Code, Decision, Done, Key, Keyed, ListingId, Permission, Record, Refusal, Tx,
    booking::expire_if_overdue,
    inventory::Lot,
    listing::Listing,
    payment::already_redeemed,
    reservation::{Change, Pass, PassState, Pick, Redemption, Reservation},
    wallet::{Entry, EntryState},
};

pub struct Scan {
    pub caller: Caller,
    pub listing: ListingId,
    pub code: PassCode,
    pub undo: bool,
    pub idempotency_key: String,
}

impl Scan {
    pub fn decide(&self, tx: &mut Tx) -> Decision<Done<(Reservation, Pass)>> {
        let id = self.code.pass.reservation;
        tx.prefetch(Key::reservation(id));
        tx.prefetch(Key::pass_key(id));
        tx.prefetch(Key::listing(&self.listing));
        let (request, earlier) = Entry::earlier(tx, &self.request())?;
        if earlier.is_some() {
            let sale: Reservation = tx.require(Key::reservation(id))?;
            // The batch may have shown only half of the earlier copy's transaction.
            tx.confirm(sale.key());
            let pass = self.pass_of(&sale)?;
            return Ok(Done::replay((sale, pass)));
        }

        let key = tx.get::<PassKey>(Key::pass_key(id))?;
        let key = key.filter(|key| key.has_signed(&self.code)).ok_or_else(PassCode::unknown)?;
        let sale = tx.require(Key::reservation(id))?;
        let mut sale = expire_if_overdue(tx, sale)?;
        let pass = self.pass_of(&sale)?;
        self.require_right_door(&sale)?;
        Listing::require_going_ahead(tx, &self.listing)?;
        let state = self.next_state(tx, &sale, &pass)?;
        let pass = Pass { state, ..pass };
        self.mark(&mut sale, &pass)?;
        if sale.has_outdated_change() {
            sale.discard_change(tx, Some(&self.caller.customer))?;
        }
        sale.require_storable("redeem the rest of the line")?;

        tx.put(Entry::new(&request, EntryState::Marker));
        // Or this commit could land after the code has been replaced.
        tx.bump_version(key);
        let change = if self.undo { Change::Changed } else { Change::Redeemed };
        Ok(Done::new((sale.save(tx, change), pass)))
    }

    /// The key is the door's own, so its entry can be loaded before the customer is known.
    fn request(&self) -> Keyed {
        let door = &self.caller.customer;
        let body = (&self.listing, self.code.pass, self.undo);
        Keyed::new(door, "scan", &self.idempotency_key, door, body)
    }

    fn pass_of(&self, sale: &Reservation) -> Result<Pass, Refusal> {
        sale.pass(self.code.pass.line, self.code.pass.number).ok_or_else(PassCode::unknown)
    }

    fn require_right_door(&self, sale: &Reservation) -> Result<(), Refusal> {
        self.caller.require_over(&sale.customer, Permission::Redeem, "scan this pass")?;
        let listing = &sale.lines[self.code.pass.line].listing;
        if *listing == self.listing {
            return Ok(());
        }
        let refusal = Code::WrongListing.because(format!("this pass is for {listing}"));
        Err(refusal.with("listing", listing))
    }

    fn next_state(&self, tx: &Tx, sale: &Reservation, pass: &Pass) -> Result<PassState, Refusal> {
        match (&pass.state, self.undo) {
            (PassState::Void, _) => {
                Err(Code::WrongState.because("this pass is void: it was refunded or changed"))
            }
            (PassState::Valid, true) => {
                Err(Code::WrongState
                    .because("this pass is not redeemed, so there is nothing to undo"))
            }
            (PassState::Valid, false) => {
                sale.require_nothing_due()?;
                let by = self.caller.customer.clone();
                Ok(PassState::Redeemed(Some(Redemption { at: tx.now, by })))
            }
            (PassState::Redeemed(_), true) => Ok(PassState::Valid),
            (PassState::Redeemed(redemption), false) => {
                Err(already_redeemed("this pass was already redeemed", redemption.as_ref()))
            }
        }
    }

    /// Stores the pass's new state, and has one of the line's units agree with it.
    fn mark(&self, sale: &mut Reservation, pass: &Pass) -> Result<(), Refusal> {
        let position = self.code.pass.line;
        let mut passes = sale.passes_of(position);
        passes.set(pass.number, pass.state.clone());
        sale.passes.insert(position, passes);

        let pick = pass.seat.clone().map_or(Pick::Quantity(1), |seat| Pick::Seats([seat].into()));
        let is_eligible = |lot: &Lot| lot.is_live() && lot.redeemed == self.undo;
        let marked = sale.lines[position].mark(&pick, is_eligible, |lot| lot.redeemed = !self.undo);
        let disagree =
            || Refusal::corrupt(format!("the passes of {} do not fit its lines", sale.id));
        marked.map(drop).ok_or_else(disagree)
    }
}
