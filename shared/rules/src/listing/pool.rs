//! Listings that name a pool, and the terms that a pool can have.

use std::sync::Arc;

use super::{AdmissionMode, Listing, Terms, Visibility, spec::ListingSpec};
use crate::{
    Decision, Key, Refusal, Tx,
    inventory::{Inventory, ListingKind, stock::Stock},
};

impl Listing {
    /// The pool that it names, as it was at most a second ago.
    pub fn pool(&self, tx: &mut Tx) -> Decision<Option<Arc<Self>>> {
        self.terms.pool.as_ref().map(|id| Self::load(tx, id)).transpose()
    }

    /// The units that a pool's listings share, if it limits them.
    pub fn shared_stock(&self) -> Option<Stock> {
        let Inventory::Pool(pool) = &self.inventory else { return None };
        pool.stock()
    }

    /// Whether its units count against its pool's `quantity`. A room is free again each night.
    pub fn draws_on_pool(&self) -> bool {
        self.inventory.kind() != ListingKind::Nights
    }
}

/// A listing is never deleted and never changes its kind, so this read needs no guard.
pub(super) fn require_pool(tx: &mut Tx, terms: &Terms, kind: ListingKind) -> Decision<()> {
    let Some(id) = &terms.pool else { return Ok(()) };
    let detail = match tx.get::<Listing>(Key::listing(id))? {
        None => format!("there is no pool {id}; create it first"),
        Some(pool) if pool.inventory.kind() != ListingKind::Pool => {
            format!("{id} is a {} listing, not a pool", pool.inventory.kind().name())
        }
        Some(pool) if kind == ListingKind::Nights && pool.shared_stock().is_some() => {
            format!("nights cannot share the quantity of {id}; name a pool that has none")
        }
        Some(_) => return Ok(()),
    };
    Err(Refusal::invalid("pool", detail).into())
}

impl ListingSpec {
    /// Refuses the terms that only something which is sold can have.
    pub(super) fn check_as_pool(&self) -> Result<(), Refusal> {
        let admission = self.admission.as_ref().map(|admission| admission.mode);
        let terms = [
            ("pool", "pool", self.pool.is_some()),
            ("rates", "rates", self.rates.is_some()),
            ("fees", "fees", self.fees.is_some()),
            ("cancellation", "cancellation", self.cancellation.is_some()),
            ("deposit_percent", "deposit_percent", self.deposit_percent.is_some()),
            ("hold_limit", "hold_limit", self.hold_limit.is_some()),
            ("hold_seconds", "hold_seconds", self.hold_seconds.is_some()),
            ("admission", "waitlist", admission == Some(AdmissionMode::Waitlist)),
            ("visibility", "draft", self.visibility == Some(Visibility::Draft)),
        ];
        let Some((field, term, _)) = terms.into_iter().find(|(.., is_given)| *is_given) else {
            return Ok(());
        };
        let detail = format!("a pool has no {term}; set that on the listings that name it");
        Err(Refusal::invalid(field, detail))
    }
}
