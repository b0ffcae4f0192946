//! What makes a stock listing a voucher, whose id is its code.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Discount, Listing};
use crate::{Label, ListingId, Percent, Price, Refusal, inventory::ListingKind, is_default};

/// One unit of the listing, added to an order, gives this to the lines that it targets. With
/// neither `group` nor `listing`, it targets them all.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Voucher {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub group: Option<Label>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub listing: Option<ListingId>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub percent_off: Option<Percent>,
    /// Off the whole order.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub amount_off: Option<Price>,
    /// Whether it stands in for its targets' `opens_at` and queue.
    #[serde(default, skip_serializing_if = "is_default")]
    pub presale: bool,
}

impl Voucher {
    pub fn discount(&self) -> Option<Discount> {
        Discount::of(self.percent_off, self.amount_off)
    }

    pub fn targets(&self, listing: &Listing) -> bool {
        let is_in_group = self.group.is_none() || self.group == listing.terms.group;
        let is_named = self.listing.as_ref().is_none_or(|named| *named == listing.id);
        is_in_group && is_named && listing.terms.voucher.is_none()
    }

    /// Whether it stands in for a listing's `opens_at` and queue.
    pub fn opens(&self, listing: &Listing) -> bool {
        self.presale && self.targets(listing)
    }

    pub(super) fn check(&self, kind: ListingKind) -> Result<(), Refusal> {
        let invalid = |detail| Err(Refusal::invalid("voucher", detail));
        if kind != ListingKind::Stock {
            return invalid("only a stock listing can be a voucher");
        }
        if self.group.is_some() && self.listing.is_some() {
            return invalid("a voucher targets a group or a listing, not both");
        }
        if self.presale && self.group.is_none() && self.listing.is_none() {
            return invalid("a presale needs the group or the listing that it opens");
        }
        if self.discount().is_none() && !self.presale {
            return invalid("a voucher needs percent_off, amount_off or presale");
        }
        Discount::check(self.percent_off, self.amount_off).map_err(|it| it.within("voucher"))
    }
}
