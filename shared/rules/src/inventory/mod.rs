//! What is scarce: seats, stock and room-nights.
//!
//! Each kind is a folder that implements the traits of `interface.rs`. It keeps its units in slots,
//! which are items that know only what is taken and what is free, never by whom or on which terms.

pub mod nights;
pub mod pool;
pub mod seats;
pub mod stock;

mod amendment;
mod availability;
mod interface;
mod request;
mod spec;
mod unit;

use std::{ops::Deref, sync::Arc};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use self::{
    amendment::InventoryPatch,
    availability::{AvailabilityQuery, Remaining},
    interface::{Choice, InventoryKind, Layout, Privilege, Read, SlotEdit, Want},
    nights::Month,
    request::{LineRequest, MAX_QUANTITY, Quantity},
    seats::{Row, Seat},
    spec::InventorySpec,
    stock::Shard,
    unit::{Allocation, Disposal, Lot, PriceParts, Unit, gains, occupy, release, split},
};
use crate::{Code, Decision, Id, Item, Kind, ListingId, Partition, Refusal, Tx};

macro_rules! inventory_kinds {
    ($($variant:ident($type:ty) = $name:literal,)*) => {
        /// What a listing's own item says about its slots. It dereferences to [`InventoryKind`].
        #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
        pub enum Inventory {
            $(#[serde(rename = $name)] $variant($type),)*
        }

        #[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
        pub enum ListingKind {
            $(#[serde(rename = $name)] $variant,)*
        }

        impl Inventory {
            pub fn kind(&self) -> ListingKind {
                match self {
                    $(Self::$variant(_) => ListingKind::$variant,)*
                }
            }
        }

        impl Deref for Inventory {
            type Target = dyn InventoryKind;

            fn deref(&self) -> &Self::Target {
                match self {
                    $(Self::$variant(inventory) => inventory,)*
                }
            }
        }

        impl ListingKind {
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }

            pub fn check_spec(
                self,
                listing: &ListingId,
                spec: &InventorySpec,
            ) -> Result<Box<dyn Layout>, Refusal> {
                match self {
                    $(Self::$variant => <$type>::check_spec(listing, spec),)*
                }
            }
        }
    };
}

inventory_kinds! {
    Seats(seats::Seating) = "seats",
    Stock(stock::Stock) = "stock",
    Nights(nights::Hotel) = "nights",
    Pool(pool::Pool) = "pool",
}

/// The first field of a request that is given but not `allowed`.
fn stray_field(fields: &[(&'static str, bool)], allowed: &[&str]) -> Option<&'static str> {
    let stray = fields.iter().find(|(field, is_given)| *is_given && !allowed.contains(field));
    stray.map(|(field, _)| *field)
}

fn slots_of<T: Kind>(items: &[Item]) -> Vec<Arc<T>> {
    items.iter().filter_map(Item::share).collect()
}

fn digest<T: Serialize>(slots: &[Arc<T>]) -> Id {
    Id::derive(slots.iter().map(Arc::as_ref).collect::<Vec<&T>>())
}

/// Accepts by cached slots, so that a crowd shares its reads, and refuses only by fresh ones.
fn check_slots<T: Kind>(
    tx: &mut Tx,
    slots: &[Partition],
    check: impl Fn(&[Arc<T>]) -> Result<(), Refusal>,
) -> Decision<()> {
    if check(&tx.query_cached(slots)?).is_ok() {
        return Ok(());
    }
    Ok(check(&tx.query(slots)?)?)
}

fn unavailable(listing: &ListingId, detail: String) -> Refusal {
    Code::Unavailable.because(detail).with("listing", listing)
}

/// The first few of `names`, for a sentence. The problem's own fields carry them all.
fn some_of(names: &[impl ToString]) -> String {
    const SHOWN: usize = 5;
    let shown = names.iter().take(SHOWN).map(ToString::to_string).collect::<Vec<_>>().join("; ");
    match names.len().saturating_sub(SHOWN) {
        0 => shown,
        more => format!("{shown} and {more} more"),
    }
}
