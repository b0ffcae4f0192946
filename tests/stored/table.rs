//! `format-1.jsonl`: a whole table, with every kind of item.

use std::{cmp::Reverse, collections::BTreeSet};

use holdfast_sim::Request;
use serde_json::{Value, json};

use super::{Export, data};
use crate::support::{Setup, Stack, seat};

/// The fixture's requests that carry a key. They must never change.
fn keyed_requests() -> [Request; 9] {
    let order = |name: &str, customer: &str, lines: Value| {
        let body = json!({"lines": lines, "metadata": {"order": name}, "pay": name == "cart"});
        Request::post("/reservations", body).by(customer).key(name)
    };
    let cart = json!([
        {"listing": "gala", "seats": [{"section": "Stalls", "row": "A", "seat": "1"}, {"section": "Stalls", "row": "A", "seat": "2"}]},
        {"listing": "laptop", "quantity": 3},
        {"listing": "double", "check_in": "2031-06-30", "check_out": "2031-07-02", "quantity": 2},
    ]);
    [
        Request::post("/wallets/alice/charge", json!({"amount": 10_000, "memo": "환영"}))
            .key("charge"),
        Request::post("/wallets/me/spend", json!({"amount": 100})).by("alice").key("spend"),
        order("cart", "alice", cart),
        order("held", "bob", json!([seat("gala", "A", 3)])),
        order("by card", "bob", json!([seat("gala", "A", 4), seat("gala", "A", 5)])),
        order("paying", "carol", json!([seat("gala", "A", 6)])),
        order("external", "carol", json!([{"listing": "gala", "quantity": 3}])),
        order("cancelled", "carol", json!([seat("gala", "B", 8)])),
        order("expired", "carol", json!([{"listing": "flash", "quantity": 1}])),
    ]
}

fn refund_of(cart: &str) -> Request {
    let line = json!({"id": "1", "seats": [{"section": "Stalls", "row": "A", "seat": "2"}]});
    Request::post(format!("{cart}/refund"), json!({"lines": [line], "restock": false}))
        .key("refund")
}

async fn open() -> Stack {
    let engine = Export::read().load().await;
    Stack::start_with(Setup { engine, now: Export::taken_at(), ..Setup::default() }).await
}

#[test]
fn the_fixture_and_the_docs_have_every_kind_of_item() {
    let export = Export::read();
    let mut kinds: BTreeSet<_> =
        export.0.iter().map(|item| item["kind"]["S"].as_str().unwrap()).collect();
    // Format 1 had no such kinds.
    kinds.extend(["currency", "lease", "inbox", "placeholder", "takings", "counted", "patch"]);
    kinds.extend(["pass_key", "cancellation"]);
    assert_eq!(kinds, holdfast_rules::kinds::NAMES.iter().copied().collect());
    let docs = include_str!("../../docs/development/data.md");
    assert!(kinds.iter().all(|kind| docs.contains(&format!("| `{kind}` |"))));
}

#[tokio::test(start_paused = true)]
async fn old_requests_are_replayed_and_selling_goes_on() {
    let stack = open().await;
    let before = stack.audit().await;
    let mut export = Export::read();
    let mut order = |name: &str| data(export.find("reservation", &format!(r#""order":"{name}""#)));
    let (cart, held) = (order("cart"), order("held"));
    let refund = refund_of(&format!("/reservations/{}", cart["id"].as_str().unwrap()));
    for old in keyed_requests().into_iter().chain([refund]) {
        let request = stack.customer(&old.caller).request("POST", &old.path, old.body.clone());
        let reply = request.key(&old.headers[0].1).await;
        assert_eq!(reply.header("idempotent-replayed"), Some("true"), "{old:?}: {reply:?}");
    }
    assert_eq!(stack.audit().await.items, before.items);

    let (bob, operator) = (stack.customer("bob"), stack.operator());
    bob.reserve(json!([seat("gala", "A", 1)])).await.refused(409, "unavailable");
    bob.act(&held, "pay").await.expect(200);
    operator.act(&cart, "refund").await.expect(200);
    // One of the eight was redeemed, and so stays off sale.
    let lines = json!([seat("gala", "A", 1), {"listing": "laptop", "quantity": 7}]);
    bob.post("/reservations", json!({"lines": lines, "pay": true})).await.expect(201);
    assert_eq!((stack.balance("alice").await, stack.balance("bob").await), (9900, 1300));

    stack.customer("dana").delete("/listings/launch/queue").await.expect(200);
    stack.settle().await;
    let ticket = stack.customer("erin").get("/listings/launch/queue").await.expect(200);
    assert_eq!(ticket["status"], "offered");
    assert_eq!(operator.get("/listings/laptop/sales").await.expect(200)["sold"], 7);
    stack.audit().await;
}

#[tokio::test(start_paused = true)]
async fn old_and_new_reservations_are_searched_together_in_order() {
    let stack = open().await;
    let (bob, operator) = (stack.customer("bob"), stack.operator());
    let held = &bob.list("/reservations?status=held").await[0];
    bob.act(held, "cancel").await.expect(200);
    bob.reserve(json!([seat("gala", "A", 3)])).await.expect(201);
    stack.settle().await;

    let mut all = Vec::new();
    for item in Export::of(&stack.sdk).await.0 {
        all.extend((item["kind"]["S"] == "reservation").then(|| data(&item)));
    }
    all.sort_by_key(|stored| Reverse(format!("{}{}", stored["created_at"], stored["id"])));
    let has_gala = |stored: &Value| stored["lines"].to_string().contains(r#""listing":"gala""#);
    type Filter<'a> = &'a dyn Fn(&Value) -> bool;
    let searches: [(&str, Filter); 4] = [
        ("", &|_| true),
        ("&status=cancelled", &|stored| stored["status"] == "cancelled"),
        ("&listing=gala", &has_gala),
        ("&check_in=2031-06-30", &|stored| stored["metadata"]["order"] == "cart"),
    ];
    for (filter, matches) in searches {
        let found = operator.list(&format!("/reservations?limit=2{filter}")).await;
        let found: Vec<_> = found.iter().map(|reservation| &reservation["id"]).collect();
        let expected = all.iter().filter(|stored| matches(stored)).map(|stored| &stored["id"]);
        assert!(!found.is_empty(), "{filter}");
        assert_eq!(found, Vec::from_iter(expected), "{filter}");
    }
}

#[tokio::test(start_paused = true)]
async fn an_old_booking_has_passes_that_show_what_became_of_its_units() {
    let stack = open().await;
    let cart = data(Export::read().find("reservation", r#""order":"cart""#));
    let path = format!("/reservations/{}/passes", cart["id"].as_str().unwrap());
    let mut outcomes = Vec::new();
    for pass in stack.customer("alice").list(&path).await {
        let door = format!("/listings/{}/scan", pass["listing"].as_str().unwrap());
        let reply = stack.customer("door").post(&door, json!({"code": pass["code"]})).await;
        outcomes.push(reply.outcome());
    }
    let (void, used) = ("409 wrong_state", "409 already_redeemed");
    assert_eq!(outcomes, ["200", void, used, "200", "200", "200", "200"]);
    stack.audit().await;
}
