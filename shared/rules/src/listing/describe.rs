//! A stored listing, in the form that an operator writes.

use super::{AdmissionSpec, Claim, Listing, spec::ListingSpec};
use crate::{
    Decision, Key, ListingId, Tx, Whole,
    inventory::{InventorySpec, ListingKind},
};

/// Everything but what lives in the slots, such as a seat plan or a calendar.
pub fn describe(listing: &Listing) -> ListingSpec {
    spec(listing, listing.inventory.describe())
}

/// A listing with its seat plan or calendar.
pub struct Description {
    pub listing: Listing,
    pub spec: ListingSpec,
    /// Whether the slots are exactly those of this version, with no later change begun.
    pub is_final: bool,
}

/// `None` if it saw half of a change.
pub fn describe_with_slots(tx: &mut Tx, id: &ListingId) -> Decision<Option<Description>> {
    tx.prefetch(Key::claim(id));
    let listing = Listing::load_fresh(tx, id)?;
    let claim = tx.get::<Claim>(Key::claim(id))?;
    let slots = tx.query_items(&listing.inventory.spec_partitions(id))?;
    if claim.as_ref().is_some_and(|claim| claim.is_half_seen(tx)) {
        return Ok(None);
    }
    let is_final = claim.is_none_or(|claim| !claim.unfinished);
    if is_final {
        // Every change writes the claim, so none was under way if that still stands.
        tx.confirm(Key::claim(id));
    }
    let spec = spec(&listing, listing.inventory.describe_slots(&slots, tx.now)?);
    Ok(Some(Description { listing, spec, is_final }))
}

fn spec(listing: &Listing, inventory: InventorySpec) -> ListingSpec {
    let InventorySpec { sections, price, quantity, time_zone, calendar } = inventory;
    let terms = listing.terms.clone();
    let can_be_held = listing.inventory.kind() != ListingKind::Pool;
    ListingSpec {
        id: Some(listing.id.clone()),
        version: Some(listing.version),
        cancelled_at: listing.cancelled_at,
        kind: listing.inventory.kind(),
        sections,
        price,
        quantity,
        time_zone,
        calendar,
        admission: AdmissionSpec::describe(terms.admission, terms.early),
        name: terms.name,
        group: terms.group,
        starts_at: terms.starts_at,
        visibility: Some(terms.visibility),
        display: terms.display,
        metadata: Some(terms.metadata),
        hold_limit: can_be_held.then_some(Whole(listing.hold_limit())),
        deposit_percent: terms.deposit_percent.map(Whole),
        cancellation: Some(terms.cancellation).filter(|steps| !steps.is_empty()),
        min_nights: terms.min_nights.map(Whole),
        rates: Some(terms.rates).filter(|rates| !rates.is_empty()),
        fees: Some(terms.fees).filter(|fees| !fees.is_empty()),
        voucher: terms.voucher,
        pool: terms.pool,
        opens_at: terms.opens_at,
        closes_at: terms.closes_at,
        paused: terms.paused,
        hold_seconds: can_be_held.then_some(Whole(terms.hold_seconds)),
        per_customer_limit: terms.per_customer_limit.map(Whole),
    }
}

/// The detail of `listing.changed`: what the public could read, were the listing public.
pub fn announcement(listing: &Listing) -> ListingSpec {
    ListingSpec { metadata: None, ..describe(listing) }
}
