//! Changing a sale in place.

use holdfast_rules::{
    Record,
    booking::{self, DiscardChange, Edit},
    inventory::Lot,
    payment::card::OutsideRefund,
    reservation::{Allowance, MAX_PAYMENTS, Method, PaymentStatus, Reservation, Status},
    wallet::EntryKind,
};
use serde_json::{Value, json};

use crate::{
    journal::{begin_card, refunds, succeed},
    requests::*,
    table::*,
};

fn counted(table: &Table) -> u64 {
    table.all::<Allowance>().iter().map(|allowance| allowance.units).sum()
}

fn quantities(sale: &Reservation) -> Vec<u64> {
    sale.lines.iter().map(|line| line.count(Lot::is_live)).collect()
}

fn paying(edit: Edit) -> Edit {
    Edit { pay: true, ..edit }
}

#[test]
fn a_change_moves_only_the_difference_and_needs_only_the_units_that_it_adds() {
    // The listing, the sale, the change, the new total, and the units held while it waits.
    let cases = [
        (theatre(&["..."]), seats(&["1-1", "1-2"]), seats(&["1-2", "1-3"]), 200, 0),
        (theatre(&["..."]), seats(&["1-1", "1-2"]), seats(&["1-2"]), 100, 0),
        (theatre(&["..."]), units(2), units(3), 300, 3),
        (theatre(&["..", ".."]), seats(&["1-1"]), seats(&["2-1", "2-2"]), 200, 3),
        (stock(9), units(4), units(9), 900, 9),
        (stock(90), units(2), units(9), 900, 9),
        (stock(9), units(9), units(2), 200, 0),
        (hotel(1), stay("06-10", "06-13", 1), stay("06-11", "06-14", 1), 300, 0),
        (hotel(1), stay("06-10", "06-13", 1), stay("06-10", "06-11", 1), 100, 0),
        (hotel(1), stay("06-29", "07-01", 1), stay("06-30", "07-02", 1), 250, 3),
        (hotel(2), stay("06-10", "06-12", 1), stay("06-11", "06-13", 2), 400, 5),
    ];
    for (listing, bought, wanted, total, held) in cases {
        for pay in [true, false] {
            let mut table = Table::selling(listing.clone());
            let capacity = table.free(SHOP);
            let sale = table.buy("ana", bought.clone());
            let request = Edit { pay, ..change(STAFF, &sale, std::slice::from_ref(&wanted)) };
            table.send(&request).unwrap();
            let mut now = table.send(&request).unwrap();
            assert!(table.replayed);
            assert_eq!(now.pending_change.is_some(), held > 0 && !pay, "{wanted}");
            if let Some(pending) = now.pending_change.clone() {
                assert_eq!((&now.lines, now.amount_due()), (&sale.lines, 0));
                assert_eq!(table.free(SHOP), capacity - held, "{wanted}");
                now = table.send(&pay_part(&sale, pending.due(), None)).unwrap();
            }
            assert_eq!((now.total(), now.paid(), now.lines.len()), (total, total, 1), "{wanted}");
            assert_eq!((table.balance("ana"), now.due()), (1_000 - total, None));
            assert_eq!(table.free(SHOP), capacity - now.lots().map(|lot| lot.count).sum::<u64>());
            assert_eq!(counted(&table), quantities(&now)[0]);

            table.send(&refund(&sale, json!({}))).unwrap();
            assert_eq!(
                (table.free(SHOP), table.balance("ana"), counted(&table)),
                (capacity, 1_000, 0)
            );
        }
    }
}

#[test]
fn lines_keep_their_ids_and_units_their_prices() {
    let named = |id: &str, line: Value| with(line, json!({"id": id}));
    let cases = [
        (vec![units(3)], Ok((vec![0, 3], 300))),
        (vec![units(3), units(1)], Ok((vec![1, 3], 400))),
        (vec![named("1", units(3))], Ok((vec![3, 0], 200))),
        (vec![units(1), units(3), units(1)], Ok((vec![1, 3, 1], 450))),
        (vec![named("3", units(1))], Err("lines[0].id")),
        (vec![named("1", units(1)), named("1", units(1))], Err("lines[1].id")),
    ];
    for (lines, expected) in cases {
        let mut table = Table::selling(stock(5));
        let hold = table.send(&reserve("ana", &[units(1), units(3)])).unwrap();
        let sale = table.send(&pay(&hold)).unwrap();
        table.put(SHOP, with(stock(5), json!({"price": 50}))).unwrap();
        let answer = table.send(&paying(change(STAFF, &sale, &lines)));
        let seen = answer.map(|now| (quantities(&now), now.paid())).map_err(|it| it.field.unwrap());
        assert_eq!(seen, expected.map_err(String::from), "{lines:?}");
    }
}

#[test]
fn a_refused_change_leaves_the_sale_and_its_pending_change_whole() {
    let cases = [
        (json!({}), units(20), false, "unavailable"),
        (json!({}), units(11), true, "insufficient_balance"),
        (json!({}), units(1), false, "forbidden"),
        (json!({"hold_limit": 3}), units(5), false, "ok"),
        (json!({"hold_limit": 3}), units(6), false, "limit_reached"),
        (json!({"hold_limit": 3}), units(6), true, "ok"),
        (json!({"per_customer_limit": 4}), units(5), true, "limit_reached"),
        (json!({"paused": true}), units(4), false, "not_on_sale"),
        (json!({"paused": true}), units(2), false, "ok"),
    ];
    for (terms, line, pay, expected) in cases {
        let mut table = Table::selling(stock(15));
        let sale = table.buy("ana", units(2));
        let sale = table.send(&change("ana", &sale, &[units(3)])).unwrap();
        table.put(SHOP, with(stock(15), terms.clone())).unwrap();
        let answer = table.send(&Edit { pay, ..change("ana", &sale, &[line]) });
        assert_eq!(outcome(&answer), expected, "{terms}");
        if answer.is_err() {
            assert_eq!((table.reservation(sale.id), table.free(SHOP)), (sale, 12));
        }
    }
}

#[test]
fn a_pending_change_counts_toward_the_limits_until_it_ends() {
    for terms in [json!({"hold_limit": 3}), json!({"per_customer_limit": 5})] {
        let mut table = Table::selling(with(stock(15), terms));
        let sale = table.buy("ana", units(2));
        table.send(&change("ana", &sale, &[units(5)])).unwrap();
        assert_eq!(outcome(&table.send(&reserve("ana", &[units(1)]))), "limit_reached");
        table.send(&DiscardChange(target("ana", sale.id))).unwrap();
        assert_eq!(outcome(&table.send(&reserve("ana", &[units(3)]))), "ok");
    }
}

#[test]
fn a_pending_change_ends_with_a_unit_that_it_drops_and_its_money_goes_back_once() {
    fn only(seat: &str) -> Value {
        json!({"seats": seats(&[seat])["seats"]})
    }
    fn refund_of(table: &mut Table, sale: &Reservation, seat: &str) {
        let line = with(only(seat), json!({"id": "1"}));
        table.send(&refund(sale, json!({"lines": [line]}))).unwrap();
    }
    type Act = fn(&mut Table, &Reservation);
    // What happens, whether the change survives it, and the seats that the sale then has.
    let cases: [(Act, bool, u64); 8] = [
        (|table, sale| _ = table.send(&DiscardChange(target("ana", sale.id))), false, 2),
        (|table, sale| _ = table.send(&change(STAFF, sale, &[seats(&["1-1"])])), false, 1),
        (|table, sale| _ = table.send(&redeem(sale, only("1-2"))), false, 2),
        (|table, sale| _ = table.send(&redeem(sale, only("1-1"))), true, 2),
        (|table, sale| refund_of(table, sale, "1-2"), false, 1),
        (|table, sale| refund_of(table, sale, "1-1"), true, 1),
        (|table, sale| _ = table.send(&refund(sale, json!({}))), false, 0),
        (|table, _| table.now = at(300), false, 2),
    ];
    for (number, (act, survives, mut left)) in cases.into_iter().enumerate() {
        let mut table = Table::selling(theatre(&["...."]));
        let sale = table.buy("ana", seats(&["1-1", "1-2"]));
        table.send(&change(STAFF, &sale, &[seats(&["1-1", "1-3", "1-4"])])).unwrap();
        table.send(&pay_part(&sale, 40, None)).unwrap();
        act(&mut table, &sale);
        for _ in 0..2 {
            table.run(|tx| booking::expire(tx, sale.id)).unwrap();
        }
        assert_eq!(table.reservation(sale.id).pending_change.is_some(), survives, "case {number}");
        if survives {
            table.send(&pay_part(&sale, 60, None)).unwrap();
            left += 1;
        }
        let seen = (table.balance("ana"), table.free(SHOP), counted(&table));
        assert_eq!(seen, (1_000 - 100 * left, 4 - left, left), "case {number}");
    }
}

#[test]
fn a_card_keeps_a_change_waiting_and_is_returned_if_it_pays_too_late() {
    for (seconds, quantity, returned) in [(320, 3, vec![]), (330, 2, vec![(Method::Card, 100)])] {
        let mut table = Table::selling(stock(5));
        let sale = table.buy("ana", units(2));
        let request = change("ana", &sale, &[units(3)]);
        table.send(&request).unwrap();
        let card = begin_card(&mut table, &pay_part(&sale, 100, None)).unwrap();
        assert_eq!(outcome(&table.send(&change("ana", &sale, &[units(4)]))), "wrong_state");
        table.now = at(seconds);
        table.run(|tx| booking::expire(tx, sale.id)).unwrap();
        succeed(&mut table, card);
        let now = table.reservation(sale.id);
        assert_eq!(
            (now.status, quantities(&now), refunds(&now)),
            (Status::Paid, vec![quantity], returned)
        );
        assert_eq!((now.paid(), table.free(SHOP)), (100 * quantity, 5 - quantity));
    }
}

#[test]
fn money_toward_a_change_that_the_provider_sent_back_is_not_returned_again() {
    let mut table = Table::selling(stock(5));
    let sale = table.buy("ana", units(2));
    table.send(&change("ana", &sale, &[units(3)])).unwrap();
    let card = begin_card(&mut table, &pay_part(&sale, 40, None)).unwrap();
    succeed(&mut table, card);
    let status = PaymentStatus::Succeeded;
    let outside = OutsideRefund { id: "re_1".into(), is_dispute: false, amount: 40, status };
    table.run(|tx| outside.record(tx, card, &format!("pi_{card}"))).unwrap();
    assert_eq!(table.reservation(sale.id).pending_change.unwrap().due(), 100);
    let now = table.send(&DiscardChange(target("ana", sale.id))).unwrap();
    assert_eq!((now.paid(), now.owes(), refunds(&now)), (200, 200, vec![(Method::Card, 40)]));
}

#[test]
fn a_guest_stays_checked_in_and_the_nights_that_they_give_up_are_sold_again() {
    let mut table = Table::selling(hotel(2));
    let capacity = table.free(SHOP);
    let sale = table.buy("ana", stay("06-01", "06-03", 2));
    table.send(&refund(&sale, json!({"lines": [{"id": "1", "quantity": 1}]}))).unwrap();
    table.send(&change("ana", &sale, &[stay("06-01", "06-05", 1)])).unwrap();
    table.send(&redeem(&sale, json!({}))).unwrap();
    let longer = table.send(&pay_part(&sale, 200, None)).unwrap();
    assert!(longer.lots().all(|lot| lot.redeemed == lot.is_live()));
    assert_eq!((longer.paid(), table.free(SHOP)), (400, capacity - 4));

    table.now = at(86_400);
    let shorter = table.send(&change(STAFF, &sale, &[stay("06-01", "06-02", 1)])).unwrap();
    assert_eq!((shorter.paid(), quantities(&shorter), counted(&table)), (100, vec![1], 1));
    assert_eq!(outcome(&table.send(&reserve("ben", &[stay("06-02", "06-05", 2)]))), "ok");
}

#[test]
fn a_redeemed_seat_that_is_dropped_stays_off_sale() {
    let mut table = Table::selling(theatre(&["..."]));
    let sale = table.buy("ana", seats(&["1-1"]));
    table.send(&redeem(&sale, json!({}))).unwrap();
    let now = table.send(&change(STAFF, &sale, &[seats(&["1-2"])])).unwrap();
    assert_eq!((now.paid(), now.amount_due(), table.free(SHOP), counted(&table)), (100, 0, 1, 1));
}

#[test]
fn a_line_grows_from_free_stock_while_a_redeemed_one_is_dropped() {
    for others in 1..=15 {
        let mut table = Table::selling(stock(20));
        table.send(&transfer("ben", EntryKind::Charge, 1500)).unwrap();
        table.buy("ben", units(others));
        let sale = table.buy("ana", units(2));
        table.send(&paying(change("ana", &sale, &[units(2), units(2)]))).unwrap();
        table.send(&redeem(&sale, json!({"line": "2"}))).unwrap();
        let answer = table.send(&change(STAFF, &sale, &[with(units(3), json!({"id": "1"}))]));
        assert_eq!((outcome(&answer).as_str(), table.free(SHOP)), ("ok", 15 - others));
    }
}

#[test]
fn a_change_that_cannot_be_paid_names_the_stored_balance() {
    let mut table = Table::selling(stock(20));
    let sale = table.buy("ana", units(1));
    table.send(&change("ana", &sale, &[units(2)])).unwrap();
    table.send(&pay_part(&sale, 40, None)).unwrap();
    table.send(&transfer("ana", EntryKind::Spend, table.balance("ana"))).unwrap();
    let refusal = table.send(&paying(change("ana", &sale, &[units(3)]))).unwrap_err();
    assert_eq!(refusal.detail, "the balance is 0, and this needs 160");
}

#[test]
fn changes_leave_a_payment_for_the_balance() {
    let mut table = Table::selling(with(stock(20), json!({"price": 10, "deposit_percent": 50})));
    let hold = table.hold("ana", units(1));
    let sale = table.send(&pay_part(&hold, 5, None)).unwrap();
    let mut grow = |quantity| table.send(&paying(change("ana", &sale, &[units(quantity)])));
    (2..MAX_PAYMENTS as u64).for_each(|quantity| _ = grow(quantity).unwrap());
    assert_eq!(outcome(&grow(15)), "too_large");
    assert_eq!(table.send(&pay_part(&sale, 5, None)).unwrap().amount_due(), 0);
}

#[test]
fn only_staff_swap_past_a_waiting_room_and_nobody_past_a_waitlist() {
    let room = json!({"admission": {"mode": "waiting_room", "per_second": 1}});
    for (terms, by, wanted, expected) in [
        (&room, STAFF, &["1-2"][..], "ok"),
        (&room, STAFF, &["1-1", "1-2"], "not_admitted"),
        (&room, "ana", &["1-2"], "not_admitted"),
        (&json!({"admission": {"mode": "waitlist"}}), STAFF, &["1-2"], "not_admitted"),
        (&with(room.clone(), json!({"paused": true})), STAFF, &["1-2"], "not_on_sale"),
    ] {
        let mut table = Table::selling(theatre(&["..."]));
        let sale = table.buy("ana", seats(&["1-1"]));
        table.put(SHOP, with(theatre(&["..."]), terms.clone())).unwrap();
        let answer = table.send(&change(by, &sale, &[seats(wanted)]));
        assert_eq!(outcome(&answer), expected, "{terms} {by} {wanted:?}");
    }
}
