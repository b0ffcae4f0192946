//! Cancelling a listing: the sale stops for good, and every order is refunded once.

use std::time::Duration;

use serde_json::{Value, json};
use tokio::time::sleep;

use super::{buy, path, stay, units, with};
use crate::support::{Request, Setup, Stack, nights, seat, seats, stock, unlimited};

const PRICE: u64 = 1000;

fn cancel(stack: &Stack, listing: &str) -> Request {
    let path = format!("/listings/{listing}/cancel");
    stack.operator().request("POST", &path, "").header("if-match", "\"1\"")
}

async fn sales(stack: &Stack, listing: &str) -> Value {
    stack.operator().get(&format!("/listings/{listing}/sales")).await.expect(200)
}

/// Waits until nothing remains, and gives how many failed.
async fn finish(stack: &Stack, listing: &str) -> Value {
    for _ in 0..300 {
        let progress = sales(stack, listing).await["cancellation"].take();
        if progress["remaining"] == 0 {
            return progress["failed"].clone();
        }
        sleep(Duration::from_millis(100)).await;
    }
    panic!("it never finished: {}", sales(stack, listing).await);
}

async fn cancel_and_finish(stack: &Stack, listing: &str) {
    cancel(stack, listing).await.expect(200);
    assert_eq!(finish(stack, listing).await, 0);
}

/// A reservation's status, and its money: paid, refunded and due.
async fn state(stack: &Stack, reservation: &Value) -> Value {
    let it = stack.operator().reread(reservation).await;
    json!([it["status"], it["paid"], it["refunded"], it["due"]])
}

#[tokio::test(start_paused = true)]
async fn only_an_operator_who_names_the_version_cancels() {
    let stack = Stack::start().await;
    stack.put_listing("gala", stock(10, PRICE)).await;
    let (operator, path) = (stack.operator(), "/listings/gala/cancel");
    let by_alice = stack.customer("alice").post(path, json!({})).header("if-match", "\"1\"");
    by_alice.await.refused(403, "forbidden");
    operator.post(path, json!({})).await.refused(400, "invalid_request");
    cancel(&stack, "gala").header("if-match", "*").await.refused(400, "invalid_request");
    cancel(&stack, "gala").header("if-match", "\"2\"").await.refused(412, "version_mismatch");
    cancel(&stack, "other").await.refused(404, "not_found");
    assert_eq!(sales(&stack, "gala").await.get("cancellation"), None);

    let cancelled = cancel(&stack, "gala").await.expect(200);
    assert_eq!(cancelled["version"], 2);
    assert!(cancelled["cancelled_at"].is_string());
    assert_eq!(cancel(&stack, "gala").await.expect(200), cancelled);
}

#[tokio::test(start_paused = true)]
async fn nothing_reopens_the_sale() {
    let stack = Stack::start().await;
    let (alice, operator) = (stack.customer("alice"), stack.operator());
    let room = with(stock(10, 0), json!({"admission": {"mode": "waiting_room", "per_second": 5}}));
    stack.put_listing("gala", room.clone()).await;
    stack.put_listing("other", stock(10, 0)).await;
    let sale = buy(&alice, json!([units("other", 1)])).await.expect(201);
    cancel_and_finish(&stack, "gala").await;
    alice.post("/listings/gala/queue", json!({})).await.refused(409, "not_on_sale");

    let patch = |body: Value| operator.request("PATCH", "/listings/gala", body.to_string());
    patch(json!({"cancelled_at": null})).key("a").await.refused(400, "invalid_request");
    patch(json!({"paused": false, "quantity_change": 5})).key("b").await.expect(200);
    stack.put_listing("gala", stock(20, 0)).await;
    stack.settle().await;
    let availability = alice.get("/listings/gala/availability").await.expect(200);
    assert_eq!(availability["sale"], "cancelled");

    let lines = json!([units("gala", 1)]);
    alice.reserve(lines.clone()).await.refused(409, "not_on_sale");
    let overriding = json!({"lines": lines, "override": true});
    operator.post("/reservations", overriding).await.refused(409, "not_on_sale");
    let change =
        alice.put(&path(&sale, "lines"), json!({"lines": [units("other", 1), units("gala", 1)]}));
    change.key("c").await.refused(409, "not_on_sale");
}

#[tokio::test(start_paused = true)]
async fn every_order_is_refunded_once_and_other_dates_stand() {
    const ORDERS: u64 = 40;
    let stack = Stack::start().await;
    let alice = stack.customer("alice");
    stack.put_listing("friday", unlimited(stock(1000, PRICE))).await;
    stack.put_listing("saturday", seats(1, 4, 300)).await;
    stack.fund("alice", 100_000).await;
    for _ in 0..ORDERS {
        buy(&alice, json!([units("friday", 2)])).await.expect(201);
    }
    let both = |number| json!([units("friday", 1), seat("saturday", "A", number)]);
    let sale = buy(&alice, both(1)).await.expect(201);
    let cart = alice.reserve(both(2)).await.expect(201);
    let hold = alice.reserve(json!([units("friday", 1)])).await.expect(201);

    cancel_and_finish(&stack, "friday").await;
    assert_eq!(stack.balance("alice").await, 100_000 - 300);
    assert_eq!(state(&stack, &sale).await, json!(["paid", 300, PRICE, 0]));
    assert_eq!(state(&stack, &cart).await, json!(["held", 0, 0, 300]));
    assert_eq!(alice.reread(&hold).await["status"], "cancelled");
    alice.act(&cart, "pay").await.expect(200);

    sleep(Duration::from_secs(70)).await;
    let entries = alice.list("/wallets/me/entries").await;
    assert_eq!(entries.iter().filter(|it| it["kind"] == "refund").count() as u64, ORDERS + 1);
    let sales = sales(&stack, "friday").await;
    assert_eq!([&sales["held"], &sales["sold"], &sales["revenue"]], [0, 0, 0]);
    assert_eq!(stack.available("saturday").await, 2);
    stack.audit().await;

    stack.take_calls();
    sleep(Duration::from_secs(10)).await;
    let is_about_it = |call: &crate::support::Call| call.request().to_string().contains("friday");
    assert!(!stack.take_calls().iter().any(is_about_it), "the worker has not stopped");
}

#[tokio::test(start_paused = true)]
async fn whatever_was_paid_goes_back() {
    let stack = Stack::start().await;
    let (alice, operator) = (stack.customer("alice"), stack.operator());
    stack.put_listing("inn", with(nights(20, PRICE), json!({"deposit_percent": 30}))).await;
    stack.put_listing("spa", stock(10, 200)).await;
    stack.fund("alice", 10_000).await;
    let night = || stay("inn", "06-10", "06-11");
    let hold = async |lines| alice.reserve(lines).await.expect(201);
    let pay = async |reservation: &Value, body| {
        operator.post(&path(reservation, "pay"), body).await.expect(200);
    };
    let redeemed = async || {
        let sale = buy(&alice, json!([night()])).await.expect(201);
        operator.post(&path(&sale, "redeem"), json!({"line": "1"})).await.expect(200)
    };

    let checked_in = redeemed().await;
    let written_off = redeemed().await;
    operator.post(&path(&written_off, "refund"), json!({"amount": 900})).await.expect(200);
    let external = hold(json!([night()])).await;
    pay(&external, json!({"external": "till 4"})).await;
    let deposit = hold(json!([night()])).await;
    pay(&deposit, json!({"amount": 300})).await;
    let part_paid = hold(json!([night()])).await;
    pay(&part_paid, json!({"amount": 100})).await;
    let package = hold(json!([night(), units("spa", 1)])).await;
    pay(&package, json!({"amount": 500})).await;
    let changing = buy(&alice, json!([units("spa", 1)])).await.expect(201);
    let change = alice.put(&path(&changing, "lines"), json!({"lines": [units("spa", 1), night()]}));
    assert!(change.key("add").await.expect(200)["pending_change"].is_object());
    pay(&changing, json!({"amount": 50})).await;

    cancel_and_finish(&stack, "inn").await;
    assert_eq!(state(&stack, &checked_in).await, json!(["refunded", 0, PRICE, 0]));
    assert_eq!(state(&stack, &written_off).await, json!(["refunded", 100, 900, 0]));
    assert_eq!(state(&stack, &external).await, json!(["refunded", 0, PRICE, 0]));
    assert_eq!(state(&stack, &deposit).await, json!(["refunded", 0, 300, 0]));
    assert_eq!(state(&stack, &part_paid).await, json!(["cancelled", 0, 100, 0]));
    assert_eq!(state(&stack, &package).await, json!(["paid", 200, 300, 0]));
    assert_eq!(state(&stack, &changing).await, json!(["paid", 200, 50, 0]));
    assert_eq!(alice.reread(&changing).await["pending_change"], Value::Null);
    assert_eq!(stack.balance("alice").await, 10_000 - 100 - 200 - 200);
    stack.audit().await;
}

#[tokio::test(start_paused = true)]
async fn an_owner_who_gets_ahead_of_the_worker_pays_no_fee() {
    let stack = Stack::start_with(Setup { workers: false, ..Setup::default() }).await;
    let alice = stack.customer("alice");
    let steps = json!([{"hours_before": 1, "keep_percent": 30}]);
    let terms = json!({"starts_at": "2031-06-01T19:00:00Z", "cancellation": steps});
    stack.put_listing("gala", with(stock(10, PRICE), terms)).await;
    stack.fund("alice", 2 * PRICE).await;
    let first = buy(&alice, json!([units("gala", 1)])).await.expect(201);
    let second = buy(&alice, json!([units("gala", 1)])).await.expect(201);
    assert_eq!(alice.act(&first, "refund").await.expect(200)["refunded"], 700);
    cancel(&stack, "gala").await.expect(200);
    stack.settle().await;
    assert_eq!(alice.act(&second, "refund").await.expect(200)["refunded"], PRICE);
}

#[tokio::test(start_paused = true)]
async fn a_sale_from_a_stale_cache_is_refunded() {
    let stack = Stack::start().await;
    let alice = stack.customer("alice");
    stack.put_listing("gala", stock(10, PRICE)).await;
    stack.fund("alice", 2 * PRICE).await;
    buy(&alice, json!([units("gala", 1)])).await.expect(201);
    cancel(&stack, "gala").await.expect(200);
    sleep(Duration::from_millis(700)).await;
    buy(&alice, json!([units("gala", 1)])).await.expect(201);
    assert_eq!(finish(&stack, "gala").await, 0);
    assert_eq!(stack.balance("alice").await, 2 * PRICE);
}

#[tokio::test(start_paused = true)]
async fn it_outlasts_search_rows_that_are_minutes_late() {
    let stack = Stack::start().await;
    stack.put_listing("gala", seats(1, 2, PRICE)).await;
    stack.fund("alice", PRICE).await;
    buy(&stack.customer("alice"), json!([seat("gala", "A", 1)])).await.expect(201);
    stack.intercept(|call| {
        if call.operation == "Query" && call.request()["IndexName"] == "list" {
            call.reply = Some((200, br#"{"Items": []}"#.into()));
        }
    });
    cancel(&stack, "gala").await.expect(200);
    sleep(Duration::from_secs(90)).await;
    assert_eq!(sales(&stack, "gala").await["cancellation"], json!({"remaining": 1, "failed": 0}));
    assert_eq!(stack.balance("alice").await, 0);

    stack.intercept(|_| {});
    assert_eq!(finish(&stack, "gala").await, 0);
    assert_eq!(stack.balance("alice").await, PRICE);
}

#[tokio::test(start_paused = true)]
async fn a_refund_that_is_refused_holds_up_no_other_and_is_tried_again() {
    let stack = Stack::start().await;
    stack.put_listing("gala", seats(1, 2, PRICE)).await;
    for (customer, number) in [("alice", 1), ("bob", 2)] {
        stack.fund(customer, PRICE).await;
        buy(&stack.customer(customer), json!([seat("gala", "A", number)])).await.expect(201);
    }
    stack.fund("alice", holdfast_rules::MAX_MONEY).await;
    cancel(&stack, "gala").await.expect(200);
    assert_eq!(finish(&stack, "gala").await, 1);
    assert_eq!(stack.balance("bob").await, PRICE);

    stack.customer("alice").post("/wallets/me/spend", json!({"amount": PRICE})).await.expect(201);
    sleep(Duration::from_secs(10)).await;
    assert_eq!(finish(&stack, "gala").await, 0);
    assert_eq!(stack.balance("alice").await, holdfast_rules::MAX_MONEY);
}

#[tokio::test(start_paused = true)]
async fn the_door_closes_before_any_refund() {
    let stack = Stack::start_with(Setup { workers: false, ..Setup::default() }).await;
    let (alice, operator) = (stack.customer("alice"), stack.operator());
    stack.put_listing("gala", stock(10, 0)).await;
    let sale = buy(&alice, json!([units("gala", 2)])).await.expect(201);
    let passes = alice.list(&path(&sale, "passes")).await;
    let scan = |pass: &Value| operator.post("/listings/gala/scan", json!({"code": pass["code"]}));
    scan(&passes[0]).await.expect(200);
    cancel(&stack, "gala").await.expect(200);
    scan(&passes[1]).await.refused(409, "wrong_state");
    operator.post(&path(&sale, "redeem"), json!({"line": "1"})).await.refused(409, "wrong_state");
}

#[tokio::test(start_paused = true)]
async fn fees_go_back_and_pools_and_vouchers_follow() {
    let stack = Stack::start().await;
    let alice = stack.customer("alice");
    stack.put_listing("tour", json!({"kind": "pool", "name": "Tour", "quantity": 10})).await;
    let terms = json!({"pool": "tour", "fees": [{"name": "booking", "amount": 100}]});
    for date in ["friday", "saturday"] {
        stack.put_listing(date, with(stock(10, PRICE), terms.clone())).await;
    }
    let voucher = json!({"voucher": {"listing": "friday", "percent_off": 50}});
    stack.put_listing("HALF", with(stock(10, 0), voucher)).await;
    stack.fund("alice", 5000).await;
    let friday = json!([units("friday", 1), units("HALF", 1)]);
    let both = json!([units("friday", 1), units("saturday", 1), units("HALF", 1)]);
    let sale = buy(&alice, friday.clone()).await.expect(201);
    let hold = alice.reserve(friday).await.expect(201);
    let cart = alice.reserve(both).await.expect(201);
    cancel(&stack, "tour").await.refused(409, "wrong_state");
    cancel(&stack, "HALF").await.refused(409, "wrong_state");

    cancel_and_finish(&stack, "friday").await;
    assert_eq!(state(&stack, &sale).await, json!(["refunded", 0, 600, 0]));
    assert_eq!(alice.reread(&hold).await["status"], "cancelled");
    assert_eq!(state(&stack, &cart).await, json!(["held", 0, 0, 1100]));
    assert_eq!((stack.available("tour").await, stack.available("HALF").await), (9, 9));
    stack.audit().await;
}
