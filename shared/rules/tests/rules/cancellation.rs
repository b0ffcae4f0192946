//! What the owner may cancel, and what that costs.

use holdfast_rules::{
    Placeholder,
    booking::{Reserve, Taker},
};
use serde_json::{Value, json};

use crate::{requests::*, table::*};

const HOUR: u64 = 3600;

/// Free until 48 hours before, and 30% until 24 hours before. A show starts in 72 hours.
fn with_terms(listing: Value) -> Value {
    let steps = [(48, 0), (24, 30)];
    let steps = steps.map(|(hours, keep)| json!({"hours_before": hours, "keep_percent": keep}));
    with(listing, json!({"cancellation": steps, "starts_at": at(72 * HOUR)}))
}

#[test]
fn the_terms_that_the_units_were_held_under_set_the_amount() {
    // In Seoul, the 5th begins 75 hours after the clock starts.
    let inn = with(hotel(1), json!({"time_zone": "Asia/Seoul"}));
    for (listing, line, start) in [(stock(5), units(2), 72), (inn, stay("06-05", "06-07", 1), 75)] {
        let (free_until, allowed_until) = (at((start - 48) * HOUR), at((start - 24) * HOUR));
        for (now, expected) in [
            (free_until - MILLISECOND, Some((200, free_until))),
            (free_until, Some((140, allowed_until))),
            (allowed_until, None),
        ] {
            let mut table = Table::selling(with_terms(listing.clone()));
            let sale = table.buy("ana", line.clone());
            table.put(SHOP, listing.clone()).unwrap();
            table.now = now;
            assert_eq!(sale.refundable(now).map(|it| (it.amount, it.until)), expected);
            let amount = expected.map(|(amount, _)| amount);
            let answer = table.send(&own_refund(&sale, json!({"expected_amount": amount})));
            assert_eq!(outcome(&answer), if amount.is_some() { "ok" } else { "forbidden" });
            assert_eq!(table.balance("ana"), 800 + amount.unwrap_or(0));
        }
    }
}

#[test]
fn the_owner_chooses_only_units_that_are_not_redeemed() {
    let some = |quantity: u64| json!({"lines": [{"id": "1", "quantity": quantity}]});
    for (body, expected) in [
        (some(2), "ok"),
        (some(3), "forbidden"),
        (json!({}), "forbidden"),
        (with(some(1), json!({"expected_amount": 99})), "price_changed"),
        (with(some(1), json!({"amount": 100})), "forbidden"),
        (with(some(1), json!({"restock": false})), "forbidden"),
        (json!({"lines": []}), "forbidden"),
    ] {
        let mut table = Table::selling(with_terms(stock(5)));
        let sale = table.buy("ana", units(3));
        table.send(&redeem(&sale, json!({"quantity": 1}))).unwrap();
        assert_eq!(outcome(&table.send(&own_refund(&sale, body.clone()))), expected, "{body}");
    }
}

#[test]
fn a_booking_that_staff_priced_is_cancelled_only_whole() {
    let mut table = Table::selling(with_terms(stock(5)));
    let order = reserve_as(Taker::Staff, "ana", &[with(units(2), json!({"price": 60}))]);
    let sale = table.send(&Reserve { pay: true, ..order }).unwrap();
    let part = own_refund(&sale, json!({"lines": [{"id": "1", "quantity": 1}]}));
    assert_eq!(outcome(&table.send(&part)), "forbidden");
    assert_eq!(outcome(&table.send(&change("ana", &sale, &[units(1)]))), "forbidden");
    assert_eq!(table.send(&own_refund(&sale, json!({}))).unwrap().reservation.refunded(), 120);
}

#[test]
fn a_change_costs_the_same_fee_as_a_refund_and_no_fee_exceeds_what_was_paid() {
    // Paid of 400; then paid and due after giving up two units; then paid after giving up the rest.
    for (paid, after_two, after_all) in
        [(400, (260, 0), 120), (100, (100, 160), 100), (40, (40, 200), 40)]
    {
        for by_change in [true, false] {
            let mut table =
                Table::selling(with(with_terms(stock(5)), json!({"deposit_percent": 10})));
            let hold = table.hold("ana", units(4));
            let sale = table.send(&pay_part(&hold, paid, None)).unwrap();
            table.now = at(30 * HOUR);
            let two = own_refund(&sale, json!({"lines": [{"id": "1", "quantity": 2}]}));
            let now = match by_change {
                true => table.send(&change("ana", &sale, &[units(2)])).unwrap(),
                false => table.send(&two).unwrap().reservation,
            };
            assert_eq!((now.paid(), now.amount_due()), after_two);
            let end = table.send(&own_refund(&sale, json!({}))).unwrap().reservation;
            assert_eq!((end.paid(), end.amount_due()), (after_all, 0));
            assert_eq!(end.revenue_by_line(), [after_all]);
        }
    }
}

#[test]
fn terms_need_a_start_and_steps_in_order() {
    let step = |hours: u64| json!({"hours_before": hours, "keep_percent": 0});
    for (listing, steps, expected) in [
        (hotel(1), vec![step(2), step(0)], "ok"),
        (hotel(1), vec![step(2), step(2)], "invalid_request"),
        (hotel(1), (0..11).rev().map(step).collect(), "invalid_request"),
        (stock(1), vec![step(2)], "invalid_request"),
        (stock(1), vec![], "ok"),
    ] {
        let answer = Table::new().put(SHOP, with(listing, json!({"cancellation": steps})));
        assert_eq!(outcome(&answer), expected, "{steps:?}");
    }
}

#[test]
fn a_refund_that_is_refused_for_its_amount_defeats_a_copy_that_is_on_its_way() {
    let mut table = Table::selling(with_terms(stock(5)));
    let sale = table.buy("ana", units(1));
    table.now = at(24 * HOUR);
    let free = own_refund(&sale, json!({"expected_amount": 100}));
    assert_eq!(outcome(&table.send(&free)), "price_changed");
    assert_eq!(table.all::<Placeholder>().len(), 1);
}
