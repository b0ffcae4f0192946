//! Refusing, on joining, a wish that could not be granted even if every unit came back.

use crate::{
    Code, CustomerId, Decision, Key, ListingId, Refusal, Stop, Tx,
    booking::MAX_FOOTPRINT,
    inventory::{LineRequest, Lot, Want},
    listing::{Admission, Listing},
    reservation::{Allowance, Reservation},
};

/// The rows or shards that an offer can span, beside its allowance.
const MAX_SLOTS: usize = MAX_FOOTPRINT - 1;

pub(super) fn check_wish(
    tx: &mut Tx,
    listing: &Listing,
    customer: &CustomerId,
    wish: Option<&LineRequest>,
) -> Decision<()> {
    let id = &listing.id;
    let wish = match (listing.terms.admission, wish) {
        (Admission::Open, _) => {
            require_not_queued_in_pool(tx, listing, Code::WrongState)?;
            let detail = format!("{id} has no queue; reserve directly");
            return Err(Code::WrongState.because(detail).into());
        }
        (Admission::Waitlist, None) => {
            return Err(Refusal::invalid("line", "a waitlist needs the line that you want").into());
        }
        (Admission::WaitingRoom { .. }, None) => return Ok(()),
        (_, Some(wish)) => wish,
    };
    if wish.listing != *id {
        return Err(Refusal::invalid("line.listing", format!("this is the queue of {id}")).into());
    }
    let want = listing.inventory.want(wish).map_err(|refusal| refusal.within("line"))?;
    check_terms(listing, wish, &*want).map_err(|refusal| refusal.within("line"))?;
    check_limit(tx, listing, customer, want.quantity())?;
    match check_capacity(tx, id, &*want) {
        Err(Stop::Refused(refusal)) => return Err(refusal.within("line").into()),
        outcome => outcome?,
    }
    // An offer is a hold.
    if want.units() > listing.hold_limit() {
        return Err(Allowance::holds_exceeded(listing, want.units()).into());
    }
    Ok(())
}

/// Sends whoever looks for a listing's queue to its pool's, if that is where they must wait.
pub(super) fn require_not_queued_in_pool(
    tx: &mut Tx,
    listing: &Listing,
    code: Code,
) -> Decision<()> {
    if listing.has_queue() {
        return Ok(());
    }
    let Some(pool) = listing.pool(tx)?.filter(|pool| pool.has_queue()) else { return Ok(()) };
    let detail = format!("{} shares the waiting room of {}; use that queue", listing.id, pool.id);
    Err(code.because(detail).with("listing", &pool.id).into())
}

fn check_terms(listing: &Listing, wish: &LineRequest, want: &dyn Want) -> Result<(), Refusal> {
    if !wish.metadata.is_empty() {
        // A ticket would keep it after staff had erased it from the reservation.
        let detail = "a wish has no metadata; add it by editing the hold that you are offered";
        return Err(Refusal::invalid("metadata", detail));
    }
    listing.require_rate(wish.rate.as_ref())?;
    listing.require_min_nights(listing.rate(wish.rate.as_ref()), want.units() / want.quantity())
}

fn check_limit(tx: &mut Tx, listing: &Listing, customer: &CustomerId, more: u64) -> Decision<()> {
    let Some(limit) = listing.terms.per_customer_limit else { return Ok(()) };
    let mut allowance = Allowance::load(tx, &listing.id, customer)?;
    allowance.count(more, None);
    Ok(allowance.require_within(tx, listing, Some(limit))?)
}

/// What a customer holds or has bought of a listing.
pub(super) fn units_of(tx: &mut Tx, listing: &ListingId, customer: &CustomerId) -> Decision<u64> {
    let allowance = tx.get::<Allowance>(Key::allowance(listing, customer))?;
    Ok(allowance.map_or(0, |allowance| allowance.units))
}

fn check_capacity(tx: &mut Tx, listing: &ListingId, want: &dyn Want) -> Decision<()> {
    want.check_capacity(tx, listing, MAX_SLOTS)?;
    let named: Vec<_> = want.named_units().into_iter().map(|unit| Lot::new(unit, 1, 0)).collect();
    Reservation::require_room_for(&named, "name fewer seats")
        .map_err(|refusal| refusal.at("seats").into())
}
