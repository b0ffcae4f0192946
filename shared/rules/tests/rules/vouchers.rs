//! Promo codes, first-come coupons and presales.

use holdfast_rules::{booking::Edit, reservation::Status};
use serde_json::{Value, json};

use crate::{requests::*, table::*};

fn code() -> Value {
    units_of("code", 1)
}

/// The shop is in the group `tour`, and `other` is not.
fn table_with(shop_terms: Value, voucher_terms: Value) -> Table {
    let mut table = Table::selling(with(with(stock(20), json!({"group": "tour"})), shop_terms));
    table.put("other", stock(20)).unwrap();
    table.put("code", voucher(voucher_terms)).unwrap();
    table
}

#[test]
fn a_voucher_discounts_only_its_targets_and_is_refused_where_it_does_nothing() {
    let both = [units(3), units_of("other", 1), code()];
    for (terms, lines, expected) in [
        (json!({"group": "tour", "percent_off": 10}), &both[..], Ok(370)),
        (json!({"listing": "other", "amount_off": 250}), &both, Ok(300)),
        (json!({"amount_off": 250}), &both, Ok(150)),
        (json!({"group": "tour", "percent_off": 10}), &both[1..], Err("lines[1].listing")),
        (json!({"percent_off": 0.5}), &both, Err("lines[2].listing")),
        (json!({"percent_off": 10}), &[units(1), units_of("code", 2)], Err("lines[1].quantity")),
        (json!({"percent_off": 10}), &[units(1), code(), code()], Err("lines[2].listing")),
    ] {
        let answer = table_with(json!({}), terms.clone()).send(&reserve("ana", lines));
        let answer = answer.map(|hold| hold.total()).map_err(|refusal| refusal.field.unwrap());
        assert_eq!(answer, expected.map_err(String::from), "{terms}");
    }
}

#[test]
fn a_code_added_at_checkout_lowers_the_fees_that_the_units_were_held_under() {
    let fees = json!({"fees": [{"name": "VAT", "percent": 10}]});
    let mut table = table_with(fees, json!({"percent_off": 50}));
    let cart = table.hold("ana", units(1));
    table.put(SHOP, stock(20)).unwrap();
    let cart = table.send(&edit(&cart, &[units(1), code()])).unwrap();
    assert_eq!(cart.total(), 55);
    table.send(&cancel(&cart)).unwrap();
    assert_eq!(table.taken("code"), 0);
}

#[test]
fn a_spent_voucher_discounts_no_addition_and_returns_only_by_name() {
    let terms =
        json!({"starts_at": at(9000), "cancellation": [{"hours_before": 0, "keep_percent": 0}]});
    let mut table = table_with(terms, json!({"percent_off": 50}));
    let sale = table.order("ana", &[units(1), code()]).unwrap();
    for (lines, paid) in [(vec![units(2), code()], 150), (vec![units(3)], 250)] {
        let changed = table.send(&Edit { pay: true, ..change("ana", &sale, &lines) }).unwrap();
        assert_eq!((changed.paid(), table.taken("code")), (paid, 1));
    }
    let by_name = json!({"lines": [{"id": "2"}]});
    assert_eq!(outcome(&table.send(&own_refund(&sale, by_name.clone()))), "forbidden");
    assert_eq!(table.reservation(sale.id).refundable(table.now).unwrap().amount, 250);
    let refunded = table.send(&own_refund(&sale, json!({}))).unwrap().reservation;
    assert_eq!((refunded.status, table.taken("code")), (Status::Refunded, 1));
    assert_eq!(outcome(&table.send(&refund(&sale, json!({})))), "wrong_state");
    assert_eq!(outcome(&table.order("ana", &[units(1), code()])), "limit_reached");

    table.send(&refund(&sale, by_name)).unwrap();
    assert_eq!(table.order("ana", &[units(1), code()]).unwrap().total(), 50);
}

#[test]
fn a_claimed_coupon_is_spent_only_when_what_is_added_is_paid() {
    let mut table = table_with(json!({}), json!({"amount_off": 30}));
    let claim = table.buy("ana", code());
    let add = |quantity| change("ana", &claim, &[code(), units(quantity)]);
    assert_eq!(table.send(&add(2)).unwrap().pending_change.unwrap().price, 170);
    table.now = at(301);
    let sale = table.send(&Edit { pay: true, ..add(1) }).unwrap();
    assert_eq!((sale.paid(), sale.lines[0].is_spent_voucher()), (70, true));
    assert_eq!(table.send(&Edit { pay: true, ..add(2) }).unwrap().paid(), 170);
}

#[test]
fn a_presale_stands_in_for_the_opening_and_the_queue_and_for_nothing_else() {
    let room = json!({"mode": "waiting_room", "per_second": 1});
    for (terms, expected) in [
        (json!({"opens_at": at(60), "admission": room}), "ok"),
        (json!({"admission": {"mode": "waitlist"}}), "ok"),
        (json!({"opens_at": at(60), "paused": true}), "not_on_sale"),
        (json!({"closes_at": at(0)}), "not_on_sale"),
        (json!({"opens_at": at(60), "visibility": "draft"}), "not_found"),
        (json!({"opens_at": at(60), "per_customer_limit": 1}), "limit_reached"),
    ] {
        let mut table = table_with(terms.clone(), json!({"group": "tour", "presale": true}));
        assert_eq!(outcome(&table.send(&reserve("ana", &[units(2), code()]))), expected, "{terms}");
    }
}

#[test]
fn presale_units_cannot_outlast_their_voucher_until_the_sale_opens() {
    let mut table =
        table_with(json!({"opens_at": at(60)}), json!({"group": "tour", "presale": true}));
    let cart = table.send(&reserve("ana", &[units(2), code()])).unwrap();
    let cart = table.send(&edit(&cart, &[units(1), code()])).unwrap();
    assert_eq!(outcome(&table.send(&edit(&cart, &[units(1)]))), "not_on_sale");
    table.now = at(60);
    assert_eq!(outcome(&table.send(&edit(&cart, &[units(1)]))), "ok");
}

#[test]
fn a_coupon_that_was_redeemed_at_a_till_takes_nothing_more_off() {
    let mut table = table_with(json!({}), json!({"amount_off": 30}));
    let claim = table.buy("ana", code());
    table.send(&redeem(&claim, json!({}))).unwrap();
    let add = Edit { pay: true, ..change("ana", &claim, &[code(), units(1)]) };
    assert_eq!(table.send(&add).unwrap().paid(), 100);
}

#[test]
fn units_that_a_swap_adds_get_no_discount_unless_staff_price_them() {
    let as_before = with(units_of("other", 2), json!({"price": 50}));
    for (line, paid) in [(units_of("other", 2), 200), (as_before, 100)] {
        let mut table = table_with(json!({}), json!({"percent_off": 50}));
        let sale = table.order("ana", &[units(2), code()]).unwrap();
        let swap = Edit { pay: true, ..change(STAFF, &sale, &[line]) };
        assert_eq!(table.send(&swap).unwrap().paid(), paid);
    }
}

#[test]
fn a_spent_presale_code_lets_a_booking_swap_but_not_grow() {
    let mut table = table_with(json!({}), json!({"listing": "hall", "presale": true}));
    table.put("hall", with(theatre(&["..."]), json!({"opens_at": at(60)}))).unwrap();
    let in_hall = |names: &[&str]| with(seats(names), json!({"listing": "hall"}));
    let sale = table.order("ana", &[in_hall(&["1-1"]), code()]).unwrap();
    for (names, expected) in [(&["1-2"][..], "ok"), (&["1-2", "1-3"], "not_on_sale")] {
        assert_eq!(outcome(&table.send(&change(STAFF, &sale, &[in_hall(names)]))), expected);
    }
}

#[test]
fn a_presale_code_for_another_show_is_blamed_before_the_opening_time() {
    let terms = json!({"listing": "other", "presale": true});
    let mut table = table_with(json!({"opens_at": at(60)}), terms);
    let refusal = table.order("ana", &[units(1), code()]).unwrap_err();
    assert_eq!(refusal.detail, "the voucher code does nothing for this order");
}
