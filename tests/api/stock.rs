use futures::future::join_all;
use serde_json::json;

use super::{buy, change, left, path, units, with};
use crate::support::{Stack, stock, tally, unlimited};

#[tokio::test(start_paused = true)]
async fn ten_shoppers_buy_exactly_the_three_in_stock() {
    let stack = Stack::start().await;
    stack.put_listing("mug", stock(3, 0)).await;
    let shopper = |n: u32| buy(&stack.customer(&n.to_string()), json!([units("mug", 1)])).send();
    let replies = join_all((0..10).map(shopper)).await;
    assert_eq!(tally(&replies), json!({"201": 3, "409 unavailable": 7}));
    stack.audit().await;
}

#[tokio::test(start_paused = true)]
async fn one_order_can_take_the_last_unit_of_every_shard() {
    let stack = Stack::start().await;
    stack.put_listing("mug", unlimited(stock(10_000, 2))).await;
    let alice = stack.customer("alice");
    alice.reserve(json!([units("mug", 7)])).await.expect(201);
    let over = alice.reserve(json!([units("mug", 9994)])).await;
    assert_eq!(over.refused(409, "unavailable")["available"], 9993);
    let all = alice.reserve(json!([units("mug", 9993)])).await.expect(201);
    assert_eq!((&all["total"], left(&stack, "mug").await), (&json!(19_986), 0));

    alice.act(&all, "cancel").await.expect(200);
    assert_eq!(left(&stack, "mug").await, 9993);
    stack.audit().await;
}

#[tokio::test(start_paused = true)]
async fn an_order_that_spans_too_many_shards_is_too_large_not_unavailable() {
    let stack = Stack::start().await;
    stack.put_listing("mug", unlimited(stock(100_000, 1))).await;
    let alice = stack.customer("alice");
    alice.reserve(json!([units("mug", 83_001)])).await.refused(413, "too_large");
    alice.reserve(json!([units("mug", 83_000)])).await.expect(201);
    stack.audit().await;
}

#[tokio::test(start_paused = true)]
async fn stock_is_restocked_and_shrunk_down_to_what_is_taken() {
    let stack = Stack::start().await;
    stack.put_listing("mug", unlimited(stock(20, 1))).await;
    let alice = stack.customer("alice");
    alice.reserve(json!([units("mug", 20)])).await.expect(201);
    change(&stack, "mug", unlimited(stock(500, 3))).await;
    assert_eq!(alice.reserve(json!([units("mug", 30)])).await.expect(201)["total"], 90);

    let below = stack.operator().put("/listings/mug", unlimited(stock(49, 3))).await;
    assert_eq!(below.refused(409, "below_taken")["taken"], 50);
    change(&stack, "mug", unlimited(stock(51, 3))).await;
    alice.reserve(json!([units("mug", 1)])).await.expect(201);
    alice.reserve(json!([units("mug", 1)])).await.refused(409, "unavailable");
    stack.audit().await;
}

#[tokio::test(start_paused = true)]
async fn a_unit_that_returns_after_a_stampede_is_sold_within_a_second() {
    let stack = Stack::start().await;
    stack.put_listing("mug", with(stock(1, 0), json!({"hold_seconds": 1}))).await;
    let winner = stack.customer("alice").reserve(json!([units("mug", 1)]));
    winner.clone().await.expect(201);
    let mut refusals = 0;
    while stack.customer("bob").reserve(json!([units("mug", 1)])).await.status == 409 {
        refusals += 1;
        // The remembered sell-out must not answer for a request that has already won.
        if refusals == 20 {
            winner.clone().await.expect(201);
        }
        assert!(refusals < 300, "the unit never returned");
    }
    assert!(refusals > 20);
    stack.audit().await;
}

#[tokio::test(start_paused = true)]
async fn a_coupon_is_claimed_once_and_used_once() {
    let stack = Stack::start().await;
    stack.put_listing("coupon", with(stock(100, 0), json!({"per_customer_limit": 1}))).await;
    let alice = stack.customer("alice");
    let coupon = buy(&alice, json!([units("coupon", 1)])).await.expect(201);
    buy(&alice, json!([units("coupon", 1)])).await.refused(409, "limit_reached");
    let scan = || stack.operator().post(&path(&coupon, "redeem"), json!({"line": "1"})).send();
    let scans = join_all([scan(), scan(), scan()]).await;
    assert_eq!(tally(&scans), json!({"200": 1, "409 already_redeemed": 2}));
    stack.audit().await;
}
