//! What a reservation can be searched by.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::{Reservation, Tender};
use crate::{Id, ListingId, Night, Note};

/// One way to find a reservation.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Facet {
    All,
    Listing(ListingId),
    CheckIn(Night),
    /// A hash, so that no key or search row spells a reference out.
    Reference(Id),
}

impl Facet {
    pub fn reference(reference: &Note) -> Self {
        Self::Reference(Id::derive(("reference", reference)))
    }

    /// What `before` can be found by, and `after` cannot. A reference is not named even by its hash,
    /// since clearing its search row needs only to know that there was one.
    pub(super) fn dropped(before: &Reservation, after: &Reservation) -> BTreeSet<Self> {
        let forget = |(index, facet): (usize, &Self)| match facet {
            Self::Reference(_) => Self::Reference(Id::from(index as u128)),
            facet => facet.clone(),
        };
        Self::of(before).difference(&Self::of(after)).enumerate().map(forget).collect()
    }

    pub fn of(reservation: &Reservation) -> BTreeSet<Self> {
        let lines = reservation.lines.iter();
        let listings = lines.clone().chain(reservation.pending_lines().map(|line| &line.added));
        let listings = listings.flat_map(|line| line.pool.iter().chain([&line.listing]));
        let listings = listings.cloned().map(Self::Listing);
        let arrivals = lines.filter_map(|line| Some(Self::CheckIn(line.stay()?.0)));
        let references = reservation.references().map(Self::reference);
        listings.chain(arrivals).chain(references).chain([Self::All]).collect()
    }
}

impl Reservation {
    /// Its own, and those of its `external` payments.
    pub fn references(&self) -> impl Iterator<Item = &Note> {
        let tenders = self.journal.iter().map(|payment| &payment.tender).chain(&self.tender);
        let external = tenders.filter_map(|tender| match tender {
            Tender::External(reference) => Some(reference),
            Tender::Wallet | Tender::Card(_) => None,
        });
        self.reference.iter().chain(external)
    }
}
