use serde_json::{Value, json};

use super::{change, left, path, seats_of, stay, units, with};
use crate::support::{Request, Stack, nights, seat, seats, stock};

async fn shop() -> Stack {
    let stack = Stack::start().await;
    stack.put_listing("gala", seats(2, 6, 500)).await;
    stack.put_listing("shirt", with(stock(4, 30), json!({"hold_seconds": 100}))).await;
    stack.put_listing("double", nights(1, 1000)).await;
    stack
}

fn edit(stack: &Stack, cart: &Value, lines: Value) -> Request {
    let request = stack.customer("alice").put(&path(cart, "lines"), json!({"lines": lines}));
    request.header("if-match", &format!("\"{}\"", cart["version"]))
}

#[tokio::test(start_paused = true)]
async fn a_seat_a_night_and_a_shirt_are_taken_together_or_not_at_all() {
    let stack = shop().await;
    let alice = stack.customer("alice");
    let trip = |shirts| {
        json!([seat("gala", "A", 1), stay("double", "06-10", "06-11"), units("shirt", shirts)])
    };
    alice.reserve(trip(5)).await.refused(409, "unavailable");
    let hold = alice.reserve(trip(4)).await.expect(201);
    assert_eq!(hold["total"], 1620);
    assert!(hold["expires_at"].as_str().unwrap().starts_with("2031-05-01T00:01:40"), "{hold}");
    stack.audit().await;
}

#[tokio::test(start_paused = true)]
async fn a_refused_edit_leaves_the_hold_intact() {
    let stack = shop().await;
    let alice = stack.customer("alice");
    stack.customer("bob").reserve(json!([seat("gala", "A", 2)])).await.expect(201);
    let cart = alice.reserve(json!([seat("gala", "A", 1), units("shirt", 4)])).await.expect(201);
    edit(&stack, &cart, json!([seat("gala", "A", 2)])).await.refused(409, "unavailable");
    let unguarded = alice.put(&path(&cart, "lines"), json!({"lines": [units("shirt", 1)]})).await;
    assert_eq!(unguarded.refused(400, "invalid_request")["field"], "If-Match");
    assert_eq!(alice.reread(&cart).await, cart);

    let swap = edit(&stack, &cart, json!([seat("gala", "B", 1), units("shirt", 1)]));
    let edited = swap.clone().await.expect(200);
    assert_eq!((&edited["expires_at"], &edited["total"]), (&cart["expires_at"], &json!(530)));
    assert_eq!(swap.await.expect(200), edited);
    edit(&stack, &cart, json!([units("shirt", 2)])).await.refused(412, "version_mismatch");
    assert_eq!((left(&stack, "gala").await, left(&stack, "shirt").await), (10, 3));
    stack.audit().await;
}

#[tokio::test(start_paused = true)]
async fn a_unit_keeps_the_price_at_which_it_was_first_held() {
    let stack = shop().await;
    let lines = |shirts, until| {
        json!([units("gala", 2), units("shirt", shirts), stay("double", "06-10", until)])
    };
    let cart = stack.customer("alice").reserve(lines(2, "06-11")).await.expect(201);
    stack.put_listing("gala", seats(2, 6, 501)).await;
    stack.put_listing("double", nights(1, 1001)).await;
    change(&stack, "shirt", stock(4, 31)).await;

    let edited = edit(&stack, &cart, lines(3, "06-12")).await.expect(200);
    let amounts: Value =
        edited["lines"].as_array().unwrap().iter().map(|it| it["amount"].clone()).collect();
    assert_eq!(amounts, json!([1000, 91, 2001]));
    assert_eq!(seats_of(&edited["lines"][0]), seats_of(&cart["lines"][0]));
    stack.audit().await;
}

#[tokio::test(start_paused = true)]
async fn sale_rules_stop_a_cart_from_growing_but_not_from_shrinking() {
    let stack = shop().await;
    let cart = stack.customer("alice").reserve(json!([units("shirt", 3)])).await.expect(201);
    change(&stack, "shirt", with(stock(4, 30), json!({"paused": true}))).await;
    edit(&stack, &cart, json!([units("shirt", 4)])).await.refused(409, "not_on_sale");

    change(&stack, "shirt", with(stock(4, 30), json!({"paused": true, "per_customer_limit": 1})))
        .await;
    let cart =
        edit(&stack, &cart, json!([units("shirt", 2), seat("gala", "A", 1)])).await.expect(200);
    edit(&stack, &cart, json!([units("shirt", 3)])).await.refused(409, "limit_reached");
    stack.audit().await;
}

#[tokio::test(start_paused = true)]
async fn the_widest_cart_is_swapped_in_two_steps_and_refunded() {
    let stack = Stack::start().await;
    for listing in 0..84 {
        stack.put_listing(&listing.to_string(), stock(1, 1)).await;
    }
    stack.fund("alice", 42).await;
    let lines =
        |range: std::ops::Range<u32>| range.map(|it| units(&it.to_string(), 1)).collect::<Value>();
    let alice = stack.customer("alice");
    alice.reserve(lines(0..43)).await.refused(413, "too_large");
    let cart = alice.reserve(lines(0..42)).await.expect(201);
    edit(&stack, &cart, lines(42..84)).await.refused(413, "too_large");
    let cart = edit(&stack, &cart, lines(0..1)).await.expect(200);
    edit(&stack, &cart, lines(42..84)).await.expect(200);
    alice.act(&cart, "pay").await.expect(200);
    stack.operator().act(&cart, "refund").await.expect(200);
    stack.audit().await;
}

#[tokio::test(start_paused = true)]
async fn a_listing_that_joins_a_cart_is_held_no_longer_than_it_allows() {
    let stack = shop().await;
    let cart = stack.customer("alice").reserve(json!([units("gala", 1)])).await.expect(201);
    let cart = edit(&stack, &cart, json!([units("shirt", 4)])).await.expect(200);
    assert!(cart["expires_at"].as_str().unwrap().starts_with("2031-05-01T00:01:40"), "{cart}");
    let edited = edit(&stack, &cart, json!([units("gala", 1)])).await.expect(200);
    assert_eq!(edited["expires_at"], cart["expires_at"]);

    let later = json!({"expires_at": "2031-05-01T02:00:00Z"});
    let extended = stack.operator().post(&path(&cart, "extend"), later).await.expect(200);
    let by_staff =
        stack.operator().put(&path(&cart, "lines"), json!({"lines": [units("shirt", 1)]}));
    let edited = by_staff.header("if-match", &extended["version"].to_string()).await.expect(200);
    assert_eq!(edited["expires_at"], extended["expires_at"]);
    stack.audit().await;
}

#[tokio::test(start_paused = true)]
async fn a_party_that_shrinks_keeps_its_seats_and_their_price() {
    let stack = shop().await;
    let lines = |first, second| json!([units("gala", first), units("gala", second)]);
    let cart = stack.customer("alice").reserve(lines(6, 2)).await.expect(201);
    change(&stack, "gala", with(seats(2, 6, 900), json!({"paused": true}))).await;
    let edited = edit(&stack, &cart, lines(4, 1)).await.expect(200);
    assert_eq!([0, 1].map(|line| seats_of(&edited["lines"][line])), ["A1 A2 A3 A4", "B3"]);
    assert_eq!(edited["total"], 2500);
    let split = json!([units("gala", 1), units("gala", 2), units("gala", 2)]);
    assert_eq!(edit(&stack, &edited, split).await.expect(200)["total"], 2500);
    stack.audit().await;
}
