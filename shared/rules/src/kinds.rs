//! Every kind of record in the table, for code that reads items of any kind.

use crate::{
    Item, Kind, Placeholder,
    combining::{InboxEntry, Lease},
    currency::Currency,
    inventory::{Month, Row, Shard},
    listing::{Claim, Listing, PatchMarker},
    listing_cancellation::ListingCancellation,
    pass::PassKey,
    payment::card::CardPayment,
    queue::QueueState,
    report::{SalesCounter, SearchRow},
    reservation::{Allowance, Reservation},
    takings::{Counted, TakingsCounter},
    ticket::Ticket,
    wallet::{Entry, Wallet},
};

macro_rules! kinds {
    ($($kind:ident,)*) => {
        /// An item, by its kind.
        #[derive(Clone, Copy, Debug)]
        pub enum AnyRecord<'a> {
            $($kind(&'a $kind),)*
        }

        impl<'a> AnyRecord<'a> {
            pub fn of(item: &'a Item) -> Self {
                None$(.or_else(|| item.get().map(Self::$kind)))*.expect("every kind is listed here")
            }
        }

        pub const NAMES: &[&str] = &[$($kind::NAME),*];

        pub fn decode(kind: &str, json: &str) -> serde_json::Result<Item> {
            match kind {
                $($kind::NAME => serde_json::from_str::<$kind>(json).map(Item::new),)*
                _ => Err(serde::de::Error::unknown_variant(kind, NAMES)),
            }
        }
    };
}

kinds! {
    Wallet,
    Entry,
    Reservation,
    PassKey,
    Allowance,
    Listing,
    Claim,
    PatchMarker,
    ListingCancellation,
    Row,
    Shard,
    Month,
    Ticket,
    QueueState,
    CardPayment,
    SearchRow,
    SalesCounter,
    TakingsCounter,
    Counted,
    Currency,
    Lease,
    InboxEntry,
    Placeholder,
}
