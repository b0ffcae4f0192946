//! A pool as availability, sales and queues show it.

use std::time::Duration;

use serde_json::{Value, json};
use tokio::time::sleep;

use super::{left, units, with};
use crate::support::{Stack, pool, seats, stock};

/// `early` has seats and `late` has stock, and both are in the pool `tour`.
async fn tour(pool_terms: Value, late_terms: Value) -> Stack {
    let stack = Stack::start().await;
    let member = json!({"pool": "tour", "group": "dates"});
    let described = stack.put_listing("tour", with(pool(None), pool_terms)).await;
    stack.put_listing("tour", described).await;
    stack.put_listing("early", with(seats(1, 9, 0), member.clone())).await;
    stack.put_listing("late", with(with(stock(2, 0), member), late_terms)).await;
    stack.settle().await;
    stack
}

async fn patch(stack: &Stack, changes: Value) {
    let request = stack.operator().request("PATCH", "/listings/tour", changes.to_string());
    request.key(&changes.to_string()).await.expect(200);
    stack.settle().await;
}

#[tokio::test(start_paused = true)]
async fn availability_and_sales_follow_the_pool() {
    let stack = tour(json!({"quantity": 6}), json!({})).await;
    stack.customer("alice").reserve(json!([units("early", 2), units("late", 1)])).await.expect(201);
    assert_eq!([left(&stack, "early").await, left(&stack, "late").await], [3, 1]);
    assert_eq!(stack.operator().get("/listings/tour/sales").await.expect(200)["held"], 3);

    patch(&stack, json!({"quantity_change": -3, "paused": true})).await;
    for date in stack.anonymous().list("/availability?group=dates").await {
        assert_eq!((&date["available"], &date["sale"]), (&json!(0), &json!("paused")));
    }
    patch(&stack, json!({"quantity": null, "paused": false})).await;
    assert_eq!(left(&stack, "early").await, 7);
    stack.audit().await;
    patch(&stack, json!({"quantity": 4})).await;
    assert_eq!(left(&stack, "early").await, 1);
    stack.audit().await;
}

#[tokio::test(start_paused = true)]
async fn one_turn_in_the_pools_waiting_room_is_good_for_every_listing() {
    let stack =
        tour(json!({"admission": {"mode": "waiting_room", "per_second": 5}}), json!({})).await;
    let alice = stack.customer("alice");
    let problem = alice.reserve(json!([units("early", 1)])).await.refused(403, "not_admitted");
    assert_eq!(problem["listing"], "tour");
    alice.post("/listings/tour/queue", json!({})).await.expect(201);
    sleep(Duration::from_secs(3)).await;
    alice.reserve(json!([units("early", 1)])).await.expect(201);
    alice.reserve(json!([units("late", 1)])).await.expect(201);
    stack.audit().await;
}

#[tokio::test(start_paused = true)]
async fn a_waitlist_is_served_when_another_listing_frees_room_in_the_pool() {
    let stack = tour(json!({"quantity": 1}), json!({"admission": {"mode": "waitlist"}})).await;
    let (alice, bob) = (stack.customer("alice"), stack.customer("bob"));
    let hold = alice.reserve(json!([units("early", 1)])).await.expect(201);
    bob.post("/listings/late/queue", json!({"line": {"quantity": 1}})).await.expect(201);
    let status_after_a_sweep = async || {
        sleep(Duration::from_secs(70)).await;
        bob.get("/listings/late/queue").await.expect(200)["status"].take()
    };
    assert_eq!(status_after_a_sweep().await, "waiting");
    alice.act(&hold, "cancel").await.expect(200);
    assert_eq!(status_after_a_sweep().await, "offered");
    stack.audit().await;
}
