//! Creating and revising a listing, also while it sells.

use holdfast_rules::{
    Key,
    listing::{Listing, revise::Step},
};
use serde_json::json;

use crate::{requests::*, table::*};

#[test]
fn a_bad_listing_is_refused_with_its_field() {
    for (listing, change, field) in [
        (stock(1), json!({"name": ""}), "name"),
        (stock(1), json!({"id": "other"}), "id"),
        (stock(1), json!({"price": null}), "price"),
        (stock(1), json!({"time_zone": "UTC"}), "time_zone"),
        (stock(1), json!({"opens_at": at(5), "closes_at": at(5)}), "closes_at"),
        (stock(1), json!({"opens_at": at(5), "starts_at": at(5)}), "closes_at"),
        (stock(1), json!({"admission": {"mode": "waiting_room"}}), "admission.per_second"),
        (theatre(&[""]), json!({}), "sections[0].rows[0].seats"),
        (theatre(&[&".".repeat(501)]), json!({}), "sections[0].rows[0].seats"),
        (hotel(1), json!({"time_zone": "Nowhere"}), "time_zone"),
    ] {
        let refusal = Table::new().put(SHOP, with(listing, change.clone())).unwrap_err();
        assert_eq!(refusal.field.as_deref(), Some(field), "{change}");
    }
}

#[test]
fn a_revision_never_removes_what_is_taken() {
    // A refusal may raise the version of the claim.
    let contents = |table: &Table| Vec::from_iter(table.dump().into_iter().map(|(.., json)| json));
    for (before, line, after, expected) in [
        (stock(9), units(3), stock(3), "ok"),
        (stock(9), units(3), stock(2), "below_taken"),
        (theatre(&["..."]), seats(&["1-2"]), theatre(&[".."]), "ok"),
        (theatre(&["..."]), seats(&["1-2"]), theatre(&["."]), "below_taken"),
        (hotel(3), stay("06-10", "06-11", 2), hotel(2), "ok"),
        (hotel(3), stay("06-10", "06-11", 2), hotel(1), "below_taken"),
        (stock(9), units(1), hotel(9), "wrong_state"),
    ] {
        let mut table = Table::selling(before);
        table.hold("ana", line);
        let items = contents(&table);
        let answer = table.put(SHOP, after.clone());
        assert_eq!(outcome(&answer), expected, "{after}");
        assert_eq!(contents(&table) == items, answer.is_err(), "{after}");
    }
}

#[test]
fn a_revision_is_guarded_by_if_match_and_published_once() {
    let mut table = Table::selling(stock(1));
    let late = revision(SHOP, stock(9), Some(1)).unwrap();
    let first = revision(SHOP, stock(2), Some(1)).unwrap();
    assert_eq!(table.publish(&first).unwrap().version, 2);
    assert_eq!(outcome(&table.publish(&late)), "version_mismatch");
    table.put(SHOP, stock(3)).unwrap();
    assert_eq!(table.publish(&first).unwrap().version, 2);
    assert_eq!(table.free(SHOP), 3);
}

#[test]
fn a_large_change_makes_others_wait_until_it_is_abandoned() {
    let mut table = Table::selling(theatre(&["."]));
    let large = revision(SHOP, theatre(&[".."; 101]), None).unwrap();
    assert!(matches!(table.advance(&large, None), Ok(Step::Edit(..))));

    let rival = revision(SHOP, theatre(&["..."; 101]), None).unwrap();
    table.now = at(3) - MILLISECOND;
    assert!(matches!(table.advance(&rival, None), Ok(Step::Wait)));
    table.now = at(3);
    assert_eq!(table.publish(&rival).unwrap().version, 2);
    assert_eq!(table.free(SHOP), 303);
}

/// Editing writes the claim and not the listing, so no guard would catch the stale listing, and a
/// revision that `If-Match` must refuse would already have changed rows.
#[test]
fn a_revision_that_sees_the_new_claim_but_the_old_listing_waits() {
    let mut table = Table::selling(theatre(&["."]));
    table.put(SHOP, theatre(&[".."])).unwrap();
    let before = table.dump();
    let outdated = revision(SHOP, theatre(&[".."; 101]), Some(1)).unwrap();

    table.serve_stale(Key::listing(&SHOP.parse().unwrap()));
    assert!(matches!(table.advance(&outdated, None), Ok(Step::Wait)));
    assert_eq!(table.dump(), before);
    assert_eq!(outcome(&table.advance(&outdated, None)), "version_mismatch");
}

#[test]
fn a_revision_that_sees_the_new_listing_but_an_old_slot_waits() {
    let mut table = Table::selling(hotel(1));
    table.put(SHOP, hotel(2)).unwrap();
    table.serve_stale(Key::month(&SHOP.parse().unwrap(), "2031-07-01".parse().unwrap()));
    let undo = revision(SHOP, hotel(1), None).unwrap();
    assert!(matches!(table.advance(&undo, None), Ok(Step::Wait)));
}

fn paused(rows: &[&str]) -> serde_json::Value {
    with(theatre(rows), json!({"paused": true}))
}

#[test]
fn a_large_change_that_pauses_stops_sales_before_its_first_batch() {
    for (change, expected) in
        [(paused(&["..."; 101]), "not_on_sale"), (theatre(&["..."; 101]), "ok")]
    {
        let mut table = Table::selling(theatre(&[".."; 101]));
        let cart = table.hold("ana", seats(&["1-1"]));
        let large = revision(SHOP, change, Some(1)).unwrap();
        assert!(matches!(table.advance(&large, None), Ok(Step::Edit(..))));
        assert_eq!(outcome(&table.send(&edit(&cart, &[seats(&["2-1"])]))), expected);
        table.now = at(3);
        let published = table.publish(&large).unwrap();
        assert_eq!((published.version, published.pausing), (2, false));
    }
}

#[test]
fn a_large_change_that_pauses_and_is_refused_leaves_the_listing_as_it_was() {
    let mut table = Table::selling(theatre(&[".."; 101]));
    let key = Key::listing(&SHOP.parse().unwrap());
    let listing = |table: &Table| table.get::<Listing>(&key).unwrap();
    let before = listing(&table);
    let smaller = revision(SHOP, paused(&["."; 101]), None).unwrap();
    assert!(matches!(table.advance(&smaller, None), Ok(Step::Edit(..))));
    assert!(listing(&table).is_paused());

    // A function that has not heard of the pause yet sells a seat that is to go.
    table.serve_stale(key.clone());
    table.hold("ana", seats(&["1-2"]));
    table.now = at(3);
    let Ok(Step::Undo(fence, _, refusal)) = table.advance(&smaller, None) else {
        panic!("the sale did not defeat the change")
    };
    assert_eq!(outcome(&Err::<(), _>(refusal)), "below_taken");
    table.run(|tx| holdfast_rules::listing::revise::abandon(tx, &smaller.id, fence)).unwrap();
    assert_eq!(listing(&table), before);
}
