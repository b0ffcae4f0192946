//! Listings: what is for sale, and on which terms.
//!
//! A booking reads its listing but never writes or guards it, or all bookings would conflict.

pub mod describe;
pub mod patch;
pub mod revise;
pub mod spec;

mod admission;
mod availability;
mod cancellation;
mod claim;
mod pool;
mod rates;
mod voucher;

use std::{sync::Arc, time::Duration};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Code, Decision, Id, Key, Kind, Label, ListingId, Metadata, Note, Record, Refusal,
    RequestHashes, Time, Tx,
    inventory::{Inventory, ListingKind},
    is_default,
};

pub use self::{
    admission::{Admission, AdmissionMode, AdmissionSpec, Early},
    availability::{Availability, within_pool},
    cancellation::{Cancellation, CancellationStep},
    claim::Claim,
    patch::PatchMarker,
    rates::{Discount, Fee, Rate},
    voucher::Voucher,
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Listing {
    pub id: ListingId,
    pub version: u64,
    #[serde(rename = "stamps")]
    pub request_hashes: RequestHashes,
    /// When this version replaced another.
    #[serde(default, skip_serializing_if = "is_default")]
    pub revised_at: Option<Time>,
    /// Never shown, so that nobody can work out their place in a shuffled queue.
    pub secret: Id,
    pub terms: Terms,
    pub inventory: Inventory,
    /// An unfinished change will pause the sale, which has therefore stopped already.
    #[serde(default, skip_serializing_if = "is_default")]
    pub pausing: bool,
    /// No change clears it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub cancelled_at: Option<Time>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Terms {
    pub name: Note,
    pub hold_seconds: u64,
    #[serde(default, skip_serializing_if = "is_default")]
    pub group: Option<Label>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub starts_at: Option<Time>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub metadata: Metadata,
    #[serde(default, skip_serializing_if = "is_default")]
    pub opens_at: Option<Time>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub closes_at: Option<Time>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub paused: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub per_customer_limit: Option<u64>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub admission: Admission,
    #[serde(default, skip_serializing_if = "is_default")]
    pub early: Early,
    #[serde(default, skip_serializing_if = "is_default")]
    pub visibility: Visibility,
    #[serde(default, skip_serializing_if = "is_default")]
    pub display: Metadata,
    /// `None` for the default of the listing's kind.
    #[serde(default, skip_serializing_if = "is_default")]
    pub hold_limit: Option<u64>,
    /// `None` for 100.
    #[serde(default, skip_serializing_if = "is_default")]
    pub deposit_percent: Option<u64>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub cancellation: Vec<CancellationStep>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub min_nights: Option<u64>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub rates: Vec<Rate>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub fees: Vec<Fee>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub voucher: Option<Voucher>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub pool: Option<ListingId>,
}

impl Terms {
    fn fit_format_1(&self) -> bool {
        self.visibility == Visibility::Public
            && self.display.is_empty()
            && self.hold_limit.is_none()
            && self.deposit_percent.is_none()
            && self.cancellation.is_empty()
            && self.min_nights.is_none()
            && self.rates.is_empty()
            && self.fees.is_empty()
            && self.voucher.is_none()
            && self.pool.is_none()
    }
}

/// Who can find a listing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Visibility {
    #[default]
    Public,
    /// In no public list, but open to whoever has the id.
    Unlisted,
    /// `not_found` to all but staff.
    Draft,
}

/// Whether a listing's terms let customers take units now.
// In order, so that the greater of a listing's and its pool's is the one that counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Sale {
    Open,
    Scheduled,
    Paused,
    Closed,
    Cancelled,
}

impl Kind for Listing {
    const NAME: &'static str = "listing";
}

impl Record for Listing {
    fn key(&self) -> Key {
        Key::listing(&self.id)
    }

    fn format(&self) -> u64 {
        let is_pool = self.inventory.kind() == ListingKind::Pool;
        let is_stopped = self.pausing || self.is_cancelled();
        if self.terms.fit_format_1() && !is_stopped && !is_pool { 1 } else { 2 }
    }

    fn listed(&self) -> Option<Key> {
        let Terms { group, starts_at, .. } = &self.terms;
        Some(Key::listed_listing(self.is_public(), group.as_ref(), *starts_at, &self.id))
    }

    fn is_announced(&self) -> bool {
        true
    }

    fn prompts_settle(&self) -> bool {
        self.has_queue()
    }
}

impl Listing {
    /// The listing as it was at most a second ago.
    pub fn load(tx: &mut Tx, id: &ListingId) -> Decision<Arc<Self>> {
        Ok(tx.get_cached(Key::listing(id))?.ok_or_else(|| Self::missing(id))?)
    }

    pub fn load_fresh(tx: &mut Tx, id: &ListingId) -> Decision<Self> {
        Ok(tx.get(Key::listing(id))?.ok_or_else(|| Self::missing(id))?)
    }

    pub(crate) fn missing(id: &ListingId) -> Refusal {
        Code::NotFound.because(format!("there is no listing {id}")).with("listing", id)
    }

    pub fn is_public(&self) -> bool {
        self.terms.visibility == Visibility::Public
    }

    /// To anyone but staff, a draft is the same as no listing at all.
    pub fn require_published(&self) -> Result<(), Refusal> {
        match self.terms.visibility {
            Visibility::Draft => Err(Self::missing(&self.id)),
            Visibility::Public | Visibility::Unlisted => Ok(()),
        }
    }

    fn require_kind(&self, asked: ListingKind) -> Result<(), Refusal> {
        let kind = self.inventory.kind();
        if kind == asked {
            return Ok(());
        }
        let detail = format!("{} sells {}, and a kind cannot change", self.id, kind.name());
        Err(Code::WrongState.because(detail).at("kind"))
    }

    /// The seats, units or room-nights that one customer may hold unpaid.
    pub fn hold_limit(&self) -> u64 {
        self.terms.hold_limit.unwrap_or(self.inventory.default_hold_limit())
    }

    /// A show stops selling when it begins. A hotel's nights each pass by themselves.
    pub fn closes_at(&self) -> Option<Time> {
        let starts_at = self.terms.starts_at.filter(|_| self.inventory.closes_at_start());
        self.terms.closes_at.or(starts_at)
    }

    pub fn sale(&self, now: Time) -> Sale {
        if self.is_cancelled() {
            Sale::Cancelled
        } else if self.require_not_closed(now).is_err() {
            Sale::Closed
        } else if self.is_paused() {
            Sale::Paused
        } else if self.opens_after(now).is_some() {
            Sale::Scheduled
        } else {
            Sale::Open
        }
    }

    /// Whether its terms let a customer take units.
    pub fn is_selling(&self, now: Time) -> bool {
        self.sale(now) == Sale::Open && self.require_published().is_ok()
    }

    pub fn is_paused(&self) -> bool {
        self.terms.paused || self.pausing
    }

    pub fn is_cancelled(&self) -> bool {
        self.cancelled_at.is_some()
    }

    /// Refuses to let anyone in to a cancelled listing, whose refunds may take a while.
    pub(crate) fn require_going_ahead(tx: &mut Tx, id: &ListingId) -> Decision<()> {
        let listing = Self::load_fresh(tx, id)?;
        let Some(at) = listing.cancelled_at else { return Ok(()) };
        if listing.is_in_flux(tx.now) {
            tx.defeat_earlier_copies();
        }
        let refusal = Code::WrongState.because(format!("{id} is cancelled"));
        Err(refusal.with("cancelled_at", at).into())
    }

    pub fn has_queue(&self) -> bool {
        self.terms.admission != Admission::Open
    }

    pub fn hold_for(&self) -> Duration {
        Duration::from_secs(self.terms.hold_seconds)
    }

    /// When the sale opens, if that is still ahead.
    pub fn opens_after(&self, now: Time) -> Option<Time> {
        self.terms.opens_at.filter(|opens_at| now < *opens_at)
    }

    /// Whether it has only just changed, closed or passed a night, or is about to open. Another
    /// function, whose cache or clock differs, may then accept what this one refuses.
    pub fn is_in_flux(&self, now: Time) -> bool {
        /// Far longer than a write is on its way, and than two clocks disagree.
        const LATELY: Duration = Duration::from_secs(60);
        const SKEW: Duration = Duration::from_secs(1);
        let within =
            |at: Option<Time>, from: Time| at.is_some_and(|at| (from..=now + SKEW).contains(&at));
        let night_has_passed =
            self.inventory.first_night(now - LATELY) != self.inventory.first_night(now);
        within(self.revised_at, now - LATELY)
            || within(self.closes_at(), now - LATELY)
            || within(self.terms.opens_at, now)
            || night_has_passed
            || self.pausing
    }

    pub fn require_not_closed(&self, now: Time) -> Result<(), Refusal> {
        self.require_not_cancelled()?;
        match self.closes_at().filter(|closes_at| *closes_at <= now) {
            Some(at) => Err(self.not_on_sale(&format!("closed at {at}")).with("closes_at", at)),
            None => Ok(()),
        }
    }

    pub fn require_on_sale(&self, now: Time) -> Result<(), Refusal> {
        self.require_not_closed(now)?;
        if let Some(at) = self.opens_after(now) {
            return Err(self.not_on_sale(&format!("opens at {at}")).with("opens_at", at));
        }
        self.require_not_paused()
    }

    pub fn require_not_paused(&self) -> Result<(), Refusal> {
        self.require_not_cancelled()?;
        if self.is_paused() {
            return Err(self.not_on_sale("is paused"));
        }
        Ok(())
    }

    fn require_not_cancelled(&self) -> Result<(), Refusal> {
        match self.cancelled_at {
            Some(at) => Err(self.not_on_sale("is cancelled").with("cancelled_at", at)),
            None => Ok(()),
        }
    }

    fn not_on_sale(&self, why: &str) -> Refusal {
        Code::NotOnSale.because(format!("the sale of {} {why}", self.id)).with("listing", &self.id)
    }
}
