//! Once its changes are over, a listing's slots are those of the last `PUT` that was published,
//! with every later patch laid over them once. A patch changes only the terms that it names.

use std::collections::BTreeSet;

use holdfast_rules::{
    Key, Night, Whole,
    inventory::{nights::Season, seats::SeatMark},
    kinds::AnyRecord,
    listing::{Claim, Listing, patch::ListingPatch, spec::ListingSpec},
};
use serde_json::{Value, json};

use super::{Verdict, effects};
use crate::histories::{History, client::Op};

pub fn check(history: &History, verdict: &mut Verdict) {
    for (step, listing) in history.journal.all::<Listing>().filter(|(_, it)| it.pausing) {
        let is_asked_for = history.operations.iter().any(|operation| {
            operation.subject() == listing.id.as_str() && operation.body["paused"] == true
        });
        verdict.require(is_asked_for, "every change was asked for", || step.to_string());
    }
    terms_are_kept(history, verdict);
    for (_, listing) in history.journal.last_of_each::<Listing>() {
        let changes = || {
            let all = history
                .operations
                .iter()
                .filter(|it| matches!(it.op, Op::PutListing | Op::PatchListing));
            all.filter(|it| it.subject() == listing.id.as_str())
        };
        // Only a resend finishes an interrupted change.
        if changes()
            .any(|change| change.exchanges.last().is_some_and(|it| !it.response.is_definite()))
        {
            continue;
        }
        verdict.require(!listing.pausing, "a listing is as it was put", || {
            format!("{} is still paused by a change that has ended", listing.id)
        });
        // A cancellation can overtake a large change, whose seats then no longer matter.
        let claim = history.journal.last::<Claim>(&Key::claim(&listing.id));
        if listing.is_cancelled() && claim.is_some_and(|claim| claim.unfinished) {
            continue;
        }
        let versions = history.journal.versions(&Key::listing(&listing.id));
        let mut listings = Vec::from_iter(versions.filter_map(|step| step.get::<Listing>()));
        // An early pause, and its undoing, write the listing without publishing a version.
        listings.dedup_by_key(|listing| listing.version);
        if let Some(cancelling) = listings.iter().position(|listing| listing.is_cancelled()) {
            listings.remove(cancelling);
        }
        let names = listings.iter().map(|listing| listing.terms.name.as_str());
        let published: Vec<_> =
            names.filter_map(|name| changes().find(|it| it.body["name"] == name)).collect();
        let Some(last_put) = published.iter().rposition(|it| it.op == Op::PutListing) else {
            continue;
        };
        let put = published[last_put];
        let mut spec = serde_json::from_value(put.body.clone()).expect("a listing");
        for patch in &published[last_put + 1..] {
            lay_over(&mut spec, &serde_json::from_value(patch.body.clone()).expect("a patch"));
        }
        let planned = planned(&spec);
        let stored = stored(history, listing);
        verdict.require(planned == stored, "a listing is as it was put", || {
            let lacks = Vec::from_iter(planned.difference(&stored).take(4));
            let has = Vec::from_iter(stored.difference(&planned).take(4));
            format!("after {put}, it lacks {lacks:?} and has {has:?}")
        });
    }
}

fn terms_are_kept(history: &History, verdict: &mut Verdict) {
    let changes = history.operations.iter();
    for change in changes.filter(|it| matches!(it.op, Op::PutListing | Op::PatchListing)) {
        for step in effects(history, change) {
            let Some((was, now)) = step.was::<Listing>().zip(step.get::<Listing>()) else {
                continue;
            };
            let is_right = match change.op {
                // No PUT here names `metadata`.
                Op::PutListing => now.terms.metadata == was.terms.metadata,
                _ => json!(now.terms) == patched_terms(was, &change.body),
            };
            verdict.require(is_right, "other terms are kept", || format!("{change}: {step}"));
        }
    }
}

fn patched_terms(was: &Listing, patch: &Value) -> Value {
    let patch: ListingPatch = serde_json::from_value(patch.clone()).expect("a patch");
    let mut terms = json!(was.terms);
    if was.pausing {
        terms["paused"] = true.into();
    }
    let named = terms.as_object_mut().expect("terms are an object");
    named.extend(patch.terms);
    named.retain(|_, value| !value.is_null());
    terms
}

fn lay_over(spec: &mut ListingSpec, patch: &ListingPatch) {
    if let Some((Whole(quantity), change)) = spec.quantity.as_mut().zip(patch.quantity_change) {
        *quantity = quantity.wrapping_add_signed(change);
    }
    for row in spec.sections.iter_mut().flatten().flat_map(|section| &mut section.rows) {
        let blocked = patch.block.iter().filter(|seat| seat.row == row.name);
        row.blocked.extend(blocked.map(|seat| seat.seat.clone()));
        for seat in patch.unblock.iter().filter(|seat| seat.row == row.name) {
            row.blocked.retain(|label| *label != seat.seat);
        }
    }
    let Some(calendar) = &mut spec.calendar else { return };
    let mut nights = Vec::new();
    for season in &*calendar {
        let single = |from: Night| Season { from, to: from.next(), ..season.clone() };
        nights.extend(season.from.until(season.to).map(single));
    }
    for range in &patch.calendar {
        for night in nights.iter_mut().filter(|night| (range.from..range.to).contains(&night.from))
        {
            night.rooms = range.rooms.unwrap_or(night.rooms);
            night.price = range.price.unwrap_or(night.price);
        }
    }
    *calendar = nights;
}

fn planned(spec: &ListingSpec) -> BTreeSet<String> {
    let mut units = BTreeSet::from([format!("{} units", spec.quantity.map_or(0, |it| it.0))]);
    for section in spec.sections.iter().flatten() {
        for (row, seat) in
            section.rows.iter().flat_map(|row| row.seats.iter().map(move |it| (row, it)))
        {
            let price = row.prices.get(seat).unwrap_or(&section.price).0;
            let features = (row.aisles_after.contains(seat), row.tags.get(seat));
            let off_sale = row.blocked.contains(seat);
            units.insert(format!(
                "seat {}-{seat} at {price} {features:?}, off sale: {off_sale}",
                row.name
            ));
        }
    }
    for season in spec.calendar.iter().flatten() {
        units.extend(
            season.from.until(season.to).map(|it| night(it, season.rooms.0, season.price.0)),
        );
    }
    units
}

fn stored(history: &History, listing: &Listing) -> BTreeSet<String> {
    let mut units = BTreeSet::new();
    let mut quantity = 0;
    for step in history.journal.ending() {
        match AnyRecord::of(&step.stored.item) {
            AnyRecord::Shard(shard) if shard.listing == listing.id => quantity += shard.capacity,
            AnyRecord::Row(row) if row.listing == listing.id => {
                for (at, seat) in row.labels().into_iter().take(row.width()).enumerate() {
                    let off_sale = row.is(at, SeatMark::Blocked) || row.is(at, SeatMark::Retiring);
                    let features = (row.aisles_after.contains(&at), row.tags.get(&at));
                    units.insert(format!(
                        "seat {}-{seat} at {} {features:?}, off sale: {off_sale}",
                        row.name,
                        row.prices.get(&at).unwrap_or(&row.price)
                    ));
                }
            }
            AnyRecord::Month(month) if month.listing == listing.id => {
                let open = month.nights().filter(|(_, rooms)| rooms.capacity > 0);
                units.extend(open.map(|(it, rooms)| night(it, rooms.capacity, rooms.price)));
            }
            _ => {}
        }
    }
    units.insert(format!("{quantity} units"));
    units
}

fn night(night: Night, rooms: u64, price: u64) -> String {
    format!("{rooms} rooms on {night} at {price}")
}
