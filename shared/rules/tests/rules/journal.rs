//! Part payments, what is due, and where refunds go.

use holdfast_rules::{
    Id, Item, Key, Record, booking,
    payment::{
        Pay,
        card::{self, Begun, CardPayment, CardRequest, Intent, IntentState, RefundState, Report},
    },
    reservation::{MAX_PAYMENTS, Method, PaymentStatus, Reservation, Status, apportion},
    takings::{self, Taking},
};
use serde_json::json;

use crate::{requests::*, table::*};

fn report(table: &mut Table, id: Id, report: &Report) {
    let attempt = table.get::<CardPayment>(&Key::card(id)).map(|payment| payment.attempt);
    table.run(|tx| card::advance(tx, id, attempt, report)).unwrap();
}

pub fn begin_card(table: &mut Table, pay: &Pay) -> Answer<Id> {
    match table
        .run(|tx| CardRequest { method: "pm_card", return_url: None, driven: None }.pay(tx, pay))?
    {
        Begun::Started(attempt) => Ok(attempt.payment),
        _ => panic!("no attempt was started"),
    }
}

pub fn succeed(table: &mut Table, id: Id) {
    let state = IntentState::Succeeded(None);
    report(table, id, &Report::Intent(Intent { id: format!("pi_{id}"), state }));
}

fn pay_by_card(table: &mut Table, pay: &Pay) {
    let id = begin_card(table, pay).unwrap();
    succeed(table, id);
}

pub fn refunds(reservation: &Reservation) -> Vec<(Method, u64)> {
    let refunds = reservation.journal.iter().filter(|payment| payment.is_refund());
    refunds.map(|refund| (refund.tender.method(), refund.amount)).collect()
}

fn with_deposit(percent: u64) -> Table {
    Table::selling(with(stock(20), json!({"deposit_percent": percent})))
}

#[test]
fn shares_add_up_exactly() {
    assert_eq!(apportion(200_000, &[4_000, 200_000]), [3_922, 196_078]);
    assert_eq!(apportion(200_000, &[200_000, 4_000]), [196_078, 3_922]);
    assert_eq!(apportion(2, &[1, 0, 1, 1]), [1, 0, 1, 0]);
}

#[test]
fn a_deposit_makes_a_sale_that_cannot_be_redeemed_until_the_balance_is_in() {
    let mut table = with_deposit(30);
    let hold = table.hold("ana", units(10));
    for (amount, status, due, redeemed) in [
        (299, Status::Held, 701, "wrong_state"),
        (1, Status::Paid, 700, "wrong_state"),
        (700, Status::Paid, 0, "ok"),
    ] {
        let part = pay_part(&hold, amount, None);
        table.send(&part).unwrap();
        let now = table.send(&part).unwrap();
        assert_eq!((now.status, now.amount_due(), table.balance("ana")), (status, due, due));
        assert_eq!(outcome(&table.send(&redeem(&hold, json!({})))), redeemed);
    }
}

#[test]
fn a_hold_that_ends_returns_every_payment_once() {
    for lapses in [true, false] {
        let mut table = Table::selling(stock(20));
        let hold = table.hold("ana", units(10));
        table.send(&pay_part(&hold, 10, None)).unwrap();
        pay_by_card(&mut table, &pay_part(&hold, 20, None));
        table.send(&pay_part(&hold, 30, Some("till"))).unwrap();
        table.send(&pay_part(&hold, 40, None)).unwrap();
        if lapses {
            table.now = hold.expires_at;
        }
        for _ in 0..2 {
            drop(table.send(&cancel(&hold)));
        }
        let ended = table.reservation(hold.id);
        let expected = [(Method::Wallet, 50), (Method::External, 30), (Method::Card, 20)];
        assert_eq!(refunds(&ended), expected);
        assert_eq!((ended.paid(), ended.amount_due(), table.balance("ana")), (0, 0, 1_000));
    }
}

#[test]
fn a_card_that_pays_too_late_is_in_the_journal_with_its_refund() {
    let mut table = Table::selling(stock(20));
    let hold = table.hold("ana", units(2));
    let id = begin_card(&mut table, &pay_part(&hold, 50, None)).unwrap();
    table.now = at(600);
    table.run(|tx| booking::expire(tx, hold.id)).unwrap();
    succeed(&mut table, id);
    let expired = table.reservation(hold.id);
    assert_eq!((refunds(&expired), expired.paid()), (vec![(Method::Card, 50)], 0));
}

#[test]
fn a_cart_keeps_what_was_paid_and_returns_what_is_too_much() {
    for (quantity, status, paid) in [(5, Status::Held, 150), (1, Status::Paid, 100)] {
        let mut table = Table::selling(stock(20));
        let hold = table.hold("ana", units(3));
        let hold = table.send(&pay_part(&hold, 150, None)).unwrap();
        let cart = table.send(&edit(&hold, &[units(quantity)])).unwrap();
        assert_eq!((cart.status, cart.paid(), table.balance("ana")), (status, paid, 1_000 - paid));
    }
}

#[test]
fn the_last_payment_that_fits_must_be_the_rest_and_all_can_be_refunded() {
    let mut table = Table::selling(stock(20));
    let hold = table.hold("ana", units(1));
    for _ in 1..MAX_PAYMENTS {
        pay_by_card(&mut table, &pay_part(&hold, 1, None));
    }
    assert_eq!(outcome(&table.send(&pay_part(&hold, 1, None))), "too_large");
    pay_by_card(&mut table, &Pay { expected_total: Some(91), ..pay(&hold) });
    let refunded = table.send(&refund(&hold, json!({}))).unwrap();
    assert_eq!((refunded.to_cards.len(), refunded.reservation.paid()), (MAX_PAYMENTS, 0));
}

#[test]
fn a_failed_refund_is_not_counted_and_can_be_made_again() {
    for again in [json!({}), json!({"lines": [{"id": "1"}]}), json!({"lines": [], "amount": 200})] {
        let mut table = Table::selling(stock(20));
        let hold = table.hold("ana", units(2));
        pay_by_card(&mut table, &pay(&hold));
        let first = table.send(&refund(&hold, json!({}))).unwrap();
        report(&mut table, first.to_cards[0], &Report::Refund(RefundState::Failed("no".into())));
        let failed = table.reservation(hold.id);
        assert_eq!(failed.journal[1].status, PaymentStatus::Failed);
        assert_eq!((failed.refunded(), failed.revenue_by_line()), (0, vec![200]));

        // The stream may show the versions again, and in any order.
        for version in [&first.reservation, &failed, &first.reservation, &failed] {
            for taking in Taking::all_in(&Item::new(version.clone())) {
                table.run(|tx| taking.count(tx)).unwrap();
            }
        }
        assert!(table.run(|tx| takings::load(tx, at(0), at(3600))).unwrap().is_empty());

        let second = table.send(&refund(&hold, again)).unwrap().reservation;
        assert_eq!((second.refunded(), second.lines[0].refunded, second.paid()), (200, 200, 0));
    }
}

#[test]
fn a_failed_refund_needs_nobody_once_a_change_has_returned_its_money() {
    let mut table = Table::selling(stock(20));
    let hold = table.hold("ana", units(3));
    pay_by_card(&mut table, &pay(&hold));
    let one = refund(&hold, json!({"lines": [{"id": "1", "quantity": 1}]}));
    let card = table.send(&one).unwrap().to_cards[0];
    report(&mut table, card, &Report::Refund(RefundState::Failed("no".into())));
    let stage = |table: &Table| table.get::<card::CardPayment>(&Key::card(card)).unwrap().stage;
    assert_eq!(stage(&table), card::Stage::Stuck);
    assert_eq!(table.send(&change(STAFF, &hold, &[units(1)])).unwrap().paid(), 100);
    assert_eq!(stage(&table), card::Stage::Resolved);
}

#[test]
fn only_money_that_format_1_would_misread_needs_format_2() {
    let mut table = Table::selling(stock(20));
    let sale = table.buy("ana", units(3));
    let one = json!({"lines": [{"id": "1", "quantity": 1}], "amount": 90});
    assert_eq!(table.send(&refund(&sale, one)).unwrap().reservation.format(), 1);
    let goodwill = json!({"lines": [], "amount": 20});
    assert_eq!(table.send(&refund(&sale, goodwill)).unwrap().reservation.format(), 2);
    let hold = table.hold("ana", units(1));
    assert_eq!(table.send(&pay_part(&hold, 1, None)).unwrap().format(), 2);
}

#[test]
fn no_sequence_returns_more_than_was_paid_and_every_one_can_return_it_all() {
    let mut refunds_made = 0;
    for seed in 0..300 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let mut table = with_deposit(rng.u64(1..=100));
        let hold = table.send(&reserve("ana", &[units(1), units(2), units(4)])).unwrap();
        for _ in 0..20 {
            let before = table.reservation(hold.id);
            let amount = rng.u64(1..300);
            let unit = json!([{"id": rng.u8(1..=3).to_string(), "quantity": 1}]);
            match rng.u8(..7) {
                0 => drop(table.send(&pay_part(&hold, amount, None))),
                1 => drop(table.send(&pay_part(&hold, amount, Some("till")))),
                2 => {
                    if let Ok(id) = begin_card(&mut table, &pay_part(&hold, amount, None)) {
                        succeed(&mut table, id);
                    }
                }
                3 => drop(table.send(&refund(&hold, json!({"lines": [], "amount": amount / 3})))),
                4 => drop(table.send(&refund(&hold, json!({"lines": unit, "amount": amount / 3})))),
                5 => {
                    if let Ok(done) = table.send(&refund(&hold, json!({"lines": unit}))) {
                        // Naming a unit that is already back only repeats a refund that failed.
                        let is_repeat = before.lots().eq(done.reservation.lots());
                        assert!(!is_repeat || before.overpaid() > 0, "seed {seed}");
                        let price = if is_repeat { 0 } else { 100 };
                        assert_eq!(done.reservation.owes(), before.owes().saturating_sub(price));
                        assert_eq!(done.reservation.overpaid(), 0, "seed {seed}");
                    }
                }
                _ => {
                    if let Some(id) = before.journal.iter().rev().find_map(|refund| refund.card) {
                        report(&mut table, id, &Report::Refund(RefundState::Failed("no".into())));
                    }
                }
            }
            let now = table.reservation(hold.id);
            for payment in &now.journal {
                let alike = now.journal.iter().filter(|it| it.tender == payment.tender);
                let net = alike.filter(|it| !it.has_failed()).map(|it| match it.is_refund() {
                    true => -i128::from(it.amount),
                    false => i128::from(it.amount),
                });
                assert!(net.sum::<i128>() >= 0, "seed {seed}");
            }
            if now.is_sale() {
                assert_eq!(now.revenue_by_line().iter().sum::<u64>(), now.paid(), "seed {seed}");
                let booked: u64 = now.lines.iter().map(|line| line.refunded).sum();
                assert_eq!(booked, now.refunded(), "seed {seed}");
            }
        }
        drop(table.send(&cancel(&hold)));
        drop(table.send(&refund(&hold, json!({}))));
        let kept = table.reservation(hold.id).paid();
        drop(table.send(&refund(&hold, json!({"lines": [], "amount": kept}))));
        let ended = table.reservation(hold.id);
        assert_eq!(
            (ended.paid(), ended.amount_due(), table.balance("ana")),
            (0, 0, 1_000),
            "{seed}"
        );
        refunds_made += refunds(&ended).len();
    }
    assert!(refunds_made > 1_000, "{refunds_made}");
}
