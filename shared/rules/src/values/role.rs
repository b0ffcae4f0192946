//! What staff may do. A customer has no role: they need no permission for their own data.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum Permission {
    /// Read anyone's wallet, reservations and queue tickets.
    ReadCustomers,
    /// Reserve, change, cancel and queue for another customer.
    ActForCustomers,
    /// Create money, spend another customer's, or record a payment taken elsewhere.
    MoveMoney,
    /// Reserve under the rules for staff, rather than those for the public.
    ReserveAsStaff,
    SetPrice,
    /// Lift a sale's window, limit, queue and blocked seats.
    Override,
    Extend,
    Redeem,
    Refund,
    /// Read drafts, unlisted listings and their metadata.
    ReadListings,
    ChangeListings,
    /// Stop a sale for good, and refund all of it.
    CancelListings,
    ReadSales,
    /// Use the other permissions on one's own wallet and reservations too.
    ServeSelf,
}

#[derive(Debug)]
pub struct Role {
    /// The scope or group that grants it.
    pub scope: &'static str,
    /// Its name, and the bearer token that has it locally.
    pub local_token: &'static str,
    /// Completes a refusal: "only … may refund a sale".
    pub holder: &'static str,
    pub permissions: &'static [Permission],
}

pub const ROLES: &[Role] = {
    use Permission::*;
    &[
        Role {
            scope: "holdfast/operate",
            local_token: "operator",
            holder: "an operator",
            permissions: &[
                ReadCustomers,
                ActForCustomers,
                MoveMoney,
                ReserveAsStaff,
                SetPrice,
                Override,
                Extend,
                Redeem,
                Refund,
                ReadListings,
                ChangeListings,
                CancelListings,
                ReadSales,
                ServeSelf,
            ],
        },
        Role {
            scope: "holdfast/support",
            local_token: "support",
            holder: "support",
            permissions: &[
                ReadCustomers,
                ActForCustomers,
                ReserveAsStaff,
                Extend,
                Refund,
                ReadListings,
                ReadSales,
            ],
        },
        Role {
            scope: "holdfast/catalog",
            local_token: "catalog",
            holder: "catalog staff",
            permissions: &[ReadListings, ChangeListings, ReadSales],
        },
        Role {
            scope: "holdfast/door",
            local_token: "door",
            holder: "door staff",
            permissions: &[Redeem],
        },
    ]
};

impl Role {
    pub fn of_local_token(token: &str) -> Option<&'static Self> {
        ROLES.iter().find(|role| role.local_token == token)
    }
}

impl Permission {
    pub fn roles(self) -> impl Iterator<Item = &'static Role> {
        ROLES.iter().filter(move |role| role.permissions.contains(&self))
    }
}
