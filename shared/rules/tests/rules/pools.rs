//! A limit, a quantity, a window and a waiting room that several listings share.

use holdfast_rules::{
    booking::{DiscardChange, Edit, Taker},
    wallet::EntryKind,
};
use serde_json::{Value, json};

use crate::{requests::*, table::*};

const POOL: &str = "tour";

fn pool(terms: Value) -> Value {
    with(json!({"kind": "pool", "name": "Tour"}), terms)
}

fn in_pool(listing: Value) -> Value {
    with(listing, json!({"pool": POOL}))
}

/// The shop sells seats at 100 and `late` stock at 150. Ana and bo have 1,000 each.
fn tour(terms: Value) -> Table {
    let mut table = Table::selling(theatre(&["........"]));
    table.send(&transfer("bo", EntryKind::Charge, 1_000)).unwrap();
    table.put(POOL, pool(terms)).unwrap();
    table.put(SHOP, in_pool(theatre(&["........"]))).unwrap();
    table.put("late", in_pool(with(stock(20), json!({"price": 150})))).unwrap();
    table
}

fn late(quantity: u64) -> Value {
    units_of("late", quantity)
}

#[test]
fn a_pools_terms_bind_each_of_its_listings() {
    for (terms, as_customer, overriding) in [
        (json!({}), "ok", "ok"),
        (json!({"per_customer_limit": 3}), "limit_reached", "ok"),
        (json!({"quantity": 3}), "unavailable", "unavailable"),
        (json!({"opens_at": at(60)}), "not_on_sale", "ok"),
        (json!({"paused": true}), "not_on_sale", "not_on_sale"),
        (json!({"admission": {"mode": "waiting_room", "per_second": 1}}), "not_admitted", "ok"),
    ] {
        for (taker, expected) in [(Taker::Customer, as_customer), (Taker::Override, overriding)] {
            let order = reserve_as(taker, "ana", &[units(2), late(2)]);
            assert_eq!(outcome(&tour(terms.clone()).send(&order)), expected, "{terms}");
        }
    }
    assert_eq!(outcome(&tour(json!({})).order("ana", &[units_of(POOL, 1)])), "invalid_request");
}

#[test]
fn units_return_to_the_pool_once_however_they_end() {
    let mut table = tour(json!({"quantity": 4, "per_customer_limit": 4}));
    let cart = table.hold("ana", units(4));
    let cart = table.send(&edit(&cart, &[units(1), late(2)])).unwrap();
    assert_eq!(table.taken(POOL), 3);
    table.send(&cancel(&cart)).unwrap();
    assert_eq!(table.taken(POOL), 0);

    let sale = table.buy("ana", late(4));
    let one = |restock| json!({"lines": [{"id": "1", "quantity": 1}], "restock": restock});
    table.send(&refund(&sale, one(true))).unwrap();
    table.send(&refund(&sale, one(false))).unwrap();
    assert_eq!(table.taken(POOL), 3);
    assert_eq!(outcome(&table.order("ana", &[units(2)])), "unavailable");
    table.send(&refund(&sale, json!({}))).unwrap();
    table.send(&refund(&sale, json!({"restock": true}))).unwrap();
    assert_eq!(outcome(&table.order("ana", &[units(4)])), "ok");
}

#[test]
fn moving_between_listings_needs_no_room_in_a_full_pool() {
    let mut table = tour(json!({"quantity": 3, "per_customer_limit": 2}));
    let sale = table.buy("ana", units(2));
    table.buy("bo", units(1));
    assert!(table.send(&change(STAFF, &sale, &[late(2)])).unwrap().pending_change.is_some());
    assert_eq!(outcome(&table.send(&change(STAFF, &sale, &[late(2), units(1)]))), "limit_reached");
    table.send(&DiscardChange(target("ana", sale.id))).unwrap();
    assert_eq!(table.taken(POOL), 3);
    table.send(&Edit { pay: true, ..change(STAFF, &sale, &[late(1)]) }).unwrap();
    assert_eq!(table.taken(POOL), 2);

    table.send(&change("ana", &sale, &[late(2)])).unwrap();
    assert_eq!(table.taken(POOL), 3);
    table.send(&DiscardChange(target("ana", sale.id))).unwrap();
    assert_eq!(table.taken(POOL), 2);
}

#[test]
fn a_line_remembers_its_pool_until_more_units_join_it() {
    let mut table = Table::selling(stock(20));
    let earlier = table.buy("ana", units(3));
    table.put(POOL, pool(json!({"quantity": 9, "per_customer_limit": 4}))).unwrap();
    table.put(SHOP, in_pool(stock(20))).unwrap();
    table.send(&change(STAFF, &earlier, &[units(2)])).unwrap();
    assert_eq!(table.taken(POOL), 0);
    table.send(&Edit { pay: true, ..change("ana", &earlier, &[units(4)]) }).unwrap();
    assert_eq!(table.taken(POOL), 4);

    table.put(SHOP, stock(20)).unwrap();
    table.put(POOL, pool(json!({}))).unwrap();
    table.send(&refund(&earlier, json!({}))).unwrap();
    assert_eq!(table.taken(POOL), 0);
}

#[test]
fn room_types_share_a_limit_that_forgets_past_stays_but_no_quantity() {
    let mut table = tour(json!({"per_customer_limit": 1}));
    table.put("inn", in_pool(hotel(5))).unwrap();
    let at_inn = |from, to| with(stay(from, to, 1), json!({"listing": "inn"}));
    let first = table.buy("ana", at_inn("06-02", "06-04"));
    assert_eq!(outcome(&table.order("ana", &[at_inn("06-20", "06-21")])), "limit_reached");
    table.now = at(5 * 86_400);
    assert_eq!(outcome(&table.order("ana", &[at_inn("06-20", "06-21")])), "ok");
    table.send(&refund(&first, json!({}))).unwrap();
    assert_eq!(outcome(&table.order("ana", &[at_inn("06-22", "06-23")])), "limit_reached");

    let refusal = tour(json!({"quantity": 5})).put("inn", in_pool(hotel(5))).unwrap_err();
    assert_eq!(refusal.field.as_deref(), Some("pool"));
}
