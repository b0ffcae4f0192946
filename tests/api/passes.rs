//! Passes, from the sale to the door.

use std::{collections::BTreeSet, fs, sync::Arc};

use serde_json::{Value, json};
use tracing::{Dispatch, Level, subscriber::NoSubscriber};
use tracing_subscriber::{filter::Targets, fmt, prelude::*};

use super::{buy, path, stay, units, with};
use crate::{
    stored::{Export, data},
    support::{Request, Stack, nights, seat, seats, stock},
};

async fn venue() -> Stack {
    let stack = Stack::start().await;
    stack.put_listing("gala", seats(2, 4, 100)).await;
    stack.put_listing("fair", stock(5000, 1)).await;
    stack.put_listing("double", nights(5, 100)).await;
    stack.fund("alice", 10_000).await;
    stack
}

async fn sell(stack: &Stack, lines: Value) -> Value {
    buy(&stack.customer("alice"), lines).await.expect(201)
}

async fn passes(stack: &Stack, sale: &Value) -> Vec<Value> {
    stack.customer("alice").list(&path(sale, "passes")).await
}

async fn statuses(stack: &Stack, sale: &Value) -> Value {
    passes(stack, sale).await.iter().map(|pass| pass["status"].clone()).collect()
}

fn scan_with(stack: &Stack, pass: &Value, fields: Value) -> Request {
    let path = format!("/listings/{}/scan", pass["listing"].as_str().unwrap());
    stack.customer("door").post(&path, with(json!({"code": pass["code"]}), fields))
}

fn scan(stack: &Stack, pass: &Value) -> Request {
    scan_with(stack, pass, json!({}))
}

#[tokio::test(start_paused = true)]
async fn each_seat_unit_and_room_gets_in_once() {
    let stack = venue().await;
    let rooms = with(stay("double", "06-10", "06-13"), json!({"quantity": 2}));
    let sale = sell(&stack, json!([seat("gala", "A", 1), units("fair", 2), rooms])).await;
    let listed = passes(&stack, &sale).await;
    let lines: Value = listed.iter().map(|pass| pass["line"].clone()).collect();
    assert_eq!(lines, json!(["1", "2", "2", "3", "3"]));
    assert_eq!(listed[0]["seat"], sale["lines"][0]["seats"][0]);
    assert_eq!(passes(&stack, &sale).await, listed);
    assert_eq!(stack.operator().reread(&sale).await, sale, "reading passes is no change");

    for pass in listed.iter().rev() {
        assert!(pass["qr_svg"].as_str().unwrap().starts_with("<svg"));
        let request = scan(&stack, pass);
        let admitted = request.clone().await.expect(200);
        assert_eq!((&admitted["by"], &admitted["seat"]), (&json!("door"), &pass["seat"]));
        assert_eq!(request.await.header("idempotent-replayed"), Some("true"));
        let again = scan(&stack, pass).await.refused(409, "already_redeemed");
        assert_eq!((&again["at"], &again["by"]), (&admitted["at"], &admitted["by"]));
    }
    for line in stack.operator().reread(&sale).await["lines"].as_array().unwrap() {
        assert_eq!(line["redeemed"]["quantity"], line["quantity"]);
        let redeem = stack.operator().post(&path(&sale, "redeem"), json!({"line": line["id"]}));
        assert_eq!(redeem.await.refused(409, "already_redeemed")["by"], "door");
    }
    stack.audit().await;
}

#[tokio::test(start_paused = true)]
async fn a_scan_agrees_with_redeem_refunds_and_undo() {
    let stack = venue().await;
    let operator = stack.operator();
    let sale = sell(&stack, json!([units("fair", 4)])).await;
    let listed = passes(&stack, &sale).await;
    scan(&stack, &listed[3]).await.expect(200);
    operator.post(&path(&sale, "redeem"), json!({"line": "1", "quantity": 1})).await.expect(200);
    let one = json!({"lines": [{"id": "1", "quantity": 1}]});
    operator.post(&path(&sale, "refund"), one).await.expect(200);
    assert_eq!(statuses(&stack, &sale).await, json!(["redeemed", "valid", "void", "redeemed"]));
    assert_eq!(scan(&stack, &listed[0]).await.refused(409, "already_redeemed")["by"], "operator");
    scan(&stack, &listed[2]).await.refused(409, "wrong_state");

    let undo = || scan_with(&stack, &listed[3], json!({"undo": true}));
    let party =
        json!({"listing": "fair", "line": "1", "quantity": 3, "left": 2, "status": "valid"});
    assert_eq!(undo().await.expect(200), party);
    undo().await.refused(409, "wrong_state");
    scan(&stack, &listed[3]).await.expect(200);

    operator.act(&sale, "refund").await.expect(200);
    assert_eq!(statuses(&stack, &sale).await, json!(["void", "void", "void", "void"]));
    undo().await.refused(409, "wrong_state");
    stack.audit().await;
}

#[tokio::test(start_paused = true)]
async fn the_door_turns_away_what_is_not_its_own_or_not_paid_for() {
    let stack = venue().await;
    let alice = stack.customer("alice");
    stack.put_listing("tour", with(stock(9, 100), json!({"deposit_percent": 30}))).await;
    let hold = alice.reserve(json!([units("tour", 1)])).await.expect(201);
    assert_eq!(passes(&stack, &hold).await.len(), 0);
    alice.act(&hold, "passes").await.refused(409, "wrong_state");
    alice.post(&path(&hold, "pay"), json!({"amount": 30})).await.expect(200);

    let pass = &passes(&stack, &hold).await[0];
    assert_eq!(scan(&stack, pass).await.refused(409, "wrong_state")["due"], 70);
    let elsewhere = with(pass.clone(), json!({"listing": "gala"}));
    assert_eq!(scan(&stack, &elsewhere).await.refused(409, "wrong_listing")["listing"], "tour");
    let code = pass["code"].as_str().unwrap();
    for unknown in ["", "한글", &format!("{code}1"), &"1".repeat(code.len())] {
        scan_with(&stack, pass, json!({"code": unknown})).await.refused(404, "not_found");
    }
    alice.post(&path(&hold, "pay"), json!({"amount": 70})).await.expect(200);
    scan_with(&stack, pass, json!({"code": format!("{code}\r\n")})).await.expect(200);

    let door = stack.customer("door");
    stack.fund("door", 1).await;
    let own = buy(&door, json!([units("fair", 1)])).await.expect(201);
    scan(&stack, &door.list(&path(&own, "passes")).await[0]).await.refused(403, "forbidden");
}

#[tokio::test(start_paused = true)]
async fn new_codes_end_the_old_ones_and_keep_their_statuses() {
    let stack = venue().await;
    let sale = sell(&stack, json!([units("fair", 2)])).await;
    let old = passes(&stack, &sale).await;
    scan(&stack, &old[0]).await.expect(200);
    let replace = stack.customer("alice").act(&sale, "passes");
    let new = replace.clone().await.expect(200);
    assert_eq!(replace.await.expect(200), new);

    scan(&stack, &old[1]).await.refused(404, "not_found");
    scan(&stack, &new["items"][0]).await.refused(409, "already_redeemed");
    scan(&stack, &new["items"][1]).await.expect(200);
    stack.audit().await;
}

#[tokio::test(start_paused = true)]
async fn a_thousand_passes_come_in_pages_and_more_are_refused() {
    let stack = venue().await;
    let alice = stack.customer("alice");
    let sale = sell(&stack, json!([units("fair", 3), units("fair", 997)])).await;
    let first = alice.get(&path(&sale, "passes?limit=2")).await.expect(200);
    let cursor = first["next"].as_str().unwrap();
    let second = alice.get(&path(&sale, &format!("passes?cursor={cursor}"))).await.expect(200);
    let both = [&first, &second].map(|page| page["items"].as_array().unwrap().clone()).concat();
    assert_eq!(BTreeSet::from_iter(both.iter().map(|pass| pass["code"].as_str())).len(), 52);
    assert_eq!((&both[2]["line"], &both[3]["line"]), (&json!("1"), &json!("2")));
    alice.get(&path(&sale, "passes?cursor=YQ")).await.refused(400, "invalid_request");

    let bulk = sell(&stack, json!([units("fair", 1001)])).await;
    alice.get(&path(&bulk, "passes")).await.refused(413, "too_large");
    stack.operator().post(&path(&bulk, "redeem"), json!({"line": "1"})).await.expect(200);
}

/// Both stacks have the same seeds, clock and requests.
#[tokio::test(start_paused = true)]
async fn a_code_does_not_follow_from_anything_that_is_seeded() {
    let mut runs = Vec::new();
    for _ in 0..2 {
        let stack = venue().await;
        let sale = sell(&stack, json!([units("fair", 1)])).await;
        runs.push((sale["id"].clone(), passes(&stack, &sale).await[0]["code"].clone()));
    }
    assert!(runs[0].0 == runs[1].0 && runs[0].1 != runs[1].1);
}

#[tokio::test(start_paused = true)]
async fn no_code_is_stored_and_no_code_or_secret_is_logged_or_announced() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let levels = Targets::new().with_default(Level::INFO).with_target("holdfast", Level::TRACE);
    let writer = Arc::new(file.reopen().unwrap());
    // While there is only one subscriber, another test's thread can switch a log line off for all.
    let _second = Dispatch::new(NoSubscriber::new());
    let _log = tracing_subscriber::registry()
        .with(fmt::layer().with_writer(writer))
        .with(levels)
        .set_default();

    let stack = venue().await;
    let sale = sell(&stack, json!([seat("gala", "A", 1)])).await;
    let pass = &passes(&stack, &sale).await[0];
    scan(&stack, pass).await.expect(200);
    scan(&stack, pass).await.refused(409, "already_redeemed");
    scan_with(&stack, pass, json!({"undo": pass["code"]})).await.refused(400, "invalid_request");
    stack.settle().await;

    let key = data(Export::of(&stack.sdk).await.find("pass_key", "secret"));
    let (code, secret) = (pass["code"].as_str().unwrap(), key["secret"].as_str().unwrap());
    let log = fs::read_to_string(file).unwrap();
    assert!(log.contains("/listings/{id}/scan") && !log.contains(code) && !log.contains(secret));
    let mut events = String::new();
    for call in stack.take_calls() {
        let sent = String::from_utf8(call.body).unwrap();
        assert!(!sent.contains(code), "{sent}");
        if call.operation == "PutEvents" {
            events += &sent;
        }
    }
    assert!(events.contains("reservation.redeemed") && !events.contains(secret));
}
