//! The waiting room and the waitlist.

use std::time::Duration;

use holdfast_rules::{
    Key, Partition, Placeholder,
    booking::Taker,
    queue::{
        Leave, QueueState, Standing,
        TicketStatus::*,
        room::{self, Rate},
        waitlist::{Scan, Scanner},
    },
};
use serde_json::{Value, json};

use crate::{requests::*, table::*};

fn waiting_room(listing: Value) -> Value {
    with(
        listing,
        json!({"admission": {"mode": "waiting_room", "per_second": 1, "window_seconds": 10}}),
    )
}

fn waitlist(listing: Value) -> Value {
    with(listing, json!({"admission": {"mode": "waitlist"}}))
}

/// Each customer joins a second after the one before.
fn queue_up(table: &mut Table, customers: &[(&str, Option<Value>)]) {
    for (customer, wish) in customers {
        table.send(&join(customer, wish.clone())).unwrap();
        table.now = table.now + Duration::from_secs(1);
    }
}

/// Serves the front of the queue once.
fn serve(table: &mut Table) {
    let id = SHOP.parse().unwrap();
    let now = table.now;
    let pass = table.run(|tx| QueueState::begin_pass(tx, &id, now)).unwrap();
    let waiting = table.listed(&Partition::waiting_tickets(&id));
    if let Some(rate) = Rate::of(&pass.listing) {
        table.run(|tx| room::admit(tx, &id, rate, &waiting)).unwrap();
    } else {
        let scanner = Scanner::new(Scan::new(pass.supply, now));
        table.run(|tx| scanner.offer(tx, &pass.listing, &waiting)).unwrap();
    }
}

fn poll(table: &mut Table, customer: &str) -> Standing {
    table.run(|tx| visitor(customer).poll(tx)).unwrap()
}

#[test]
fn a_join_is_refused_if_its_wish_could_never_be_granted() {
    let limited = with(stock(5), json!({"per_customer_limit": 1}));
    let closed = with(stock(5), json!({"closes_at": at(0)}));
    for (listing, wish, expected) in [
        (stock(5), None, "wrong_state"),
        (waiting_room(stock(5)), None, "ok"),
        (waiting_room(closed), None, "not_on_sale"),
        (waitlist(stock(5)), None, "invalid_request"),
        (waitlist(stock(5)), Some(units(5)), "ok"),
        (waitlist(stock(5)), Some(units(6)), "invalid_request"),
        (waitlist(limited), Some(units(2)), "limit_reached"),
        (waitlist(theatre(&["..x."])), Some(units(2)), "ok"),
        (waitlist(theatre(&["..x."])), Some(units(3)), "invalid_request"),
        (waitlist(theatre(&["..x."])), Some(seats(&["1-3"])), "invalid_request"),
        (waitlist(hotel(1)), Some(stay("07-31", "08-02", 1)), "invalid_request"),
    ] {
        let answer = Table::selling(listing.clone()).send(&join("ana", wish.clone()));
        assert_eq!(outcome(&answer), expected, "{listing} {wish:?}");
    }
}

#[test]
fn a_waiting_room_admits_in_order_at_its_rate_and_for_its_window() {
    let mut table = Table::selling(waiting_room(stock(5)));
    queue_up(&mut table, &[("cho", None), ("ana", None), ("ben", None)]);
    serve(&mut table);
    for (now, customer, status, reserving) in [
        (at(3), "cho", Admitted, "ok"),
        (at(3), "ana", Waiting, "not_admitted"),
        (at(4), "ana", Admitted, "ok"),
        (at(4), "ben", Waiting, "not_admitted"),
        (at(13) - MILLISECOND, "cho", Admitted, "ok"),
        (at(13), "cho", Lapsed, "not_admitted"),
    ] {
        table.now = now;
        assert_eq!(poll(&mut table, customer).status, status, "{customer} {now}");
        let answer = table.send(&reserve(customer, &[units(1)]));
        assert_eq!(outcome(&answer), reserving, "{customer} {now}");
    }
}

#[test]
fn a_waiting_room_admits_nobody_while_nothing_can_be_bought() {
    for listing in [stock(0), with(stock(5), json!({"paused": true}))] {
        let mut table = Table::selling(waiting_room(listing));
        queue_up(&mut table, &[("ana", None)]);
        serve(&mut table);
        assert_eq!(poll(&mut table, "ana").status, Waiting);
    }
}

#[test]
fn a_wish_that_does_not_fit_keeps_its_place_while_others_pass_it() {
    let mut table = Table::selling(waitlist(stock(3)));
    let wishes = [("ana", 2), ("ben", 2), ("cho", 1), ("dev", 1)];
    queue_up(&mut table, &wishes.map(|(customer, quantity)| (customer, Some(units(quantity)))));
    let statuses = |table: &mut Table| wishes.map(|(customer, _)| poll(table, customer).status);
    serve(&mut table);
    assert_eq!(statuses(&mut table), [Offered, Waiting, Offered, Waiting]);

    table.send(&Leave(visitor("ana"))).unwrap();
    serve(&mut table);
    assert_eq!(statuses(&mut table), [Lapsed, Offered, Offered, Waiting]);
    assert_eq!(table.free(SHOP), 0);
}

#[test]
fn a_wish_that_is_refused_for_the_allowance_defeats_a_copy_that_is_on_its_way() {
    let mut table = Table::selling(waitlist(with(stock(5), json!({"per_customer_limit": 2}))));
    table.send(&reserve_as(Taker::Override, "ana", &[units(1)])).unwrap();
    let wish = join("ana", Some(units(2)));
    assert_eq!(outcome(&table.send(&wish)), "limit_reached");
    let ticket = Key::ticket(&wish.visitor.listing, &wish.visitor.customer);
    assert!(table.get::<Placeholder>(&ticket).is_some());
}

#[test]
fn a_refusal_on_terms_that_have_just_changed_defeats_a_copy_that_is_on_its_way() {
    let room = waiting_room(stock(5));
    let enter = join("ana", None);
    let hold = reserve_as(Taker::Override, "ana", &[units(1)]);
    let records = [
        Key::ticket(&enter.visitor.listing, &enter.visitor.customer),
        Key::reservation(hold.request.id),
    ];
    for (seconds_later, is_marked) in [(0, true), (61, false)] {
        let mut table = Table::selling(room.clone());
        table.put(SHOP, with(stock(5), json!({"paused": true}))).unwrap();
        table.now = at(seconds_later);
        assert_eq!(outcome(&table.send(&enter)), "wrong_state");
        assert_eq!(outcome(&table.send(&hold)), "not_on_sale");
        for record in &records {
            assert_eq!(table.get::<Placeholder>(record).is_some(), is_marked, "{record}");
        }
    }
}
