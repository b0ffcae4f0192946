//! What a warm, uncontended request may cost: round trips to the table, and write units with those
//! of the indexes, as the engine charges them.

use serde_json::{Value, json};
use tokio::time::Instant;

use crate::support::{LATENCY, Request, Setup, Stack, nights, pool, seat, seats, stock, unlimited};

/// A listing of each kind and two customers with money. No worker runs, so each call is a request's.
async fn stack() -> Stack {
    let stack = Stack::start_with(Setup { workers: false, ..Setup::default() }).await;
    stack.put_listing("gala", seats(10, 20, 100)).await;
    stack.put_listing("laptop", stock(10_000, 100)).await;
    stack.put_listing("double", nights(10, 100)).await;
    stack.fund("alice", 100_000).await;
    stack.fund("bob", 100_000).await;
    stack.intercept(|call| {
        call.edit(|request| request["ReturnConsumedCapacity"] = "INDEXES".into())
    });
    stack
}

/// Sends a request, and holds it to an outcome and a budget. With no write units it may not even try
/// to write, since DynamoDB charges for a failed condition too.
async fn within(
    stack: &Stack,
    request: Request,
    outcome: &str,
    round_trips: u128,
    write_units: u32,
) -> Value {
    stack.take_calls();
    let sent = Instant::now();
    let reply = request.await;
    assert_eq!(reply.outcome(), outcome, "{}", reply.body);
    let calls = stack.take_calls();
    let operations: Vec<_> = calls.iter().map(|call| &call.operation).collect();

    // The clock is paused, so only the calls take time, and those made side by side count once.
    let trips = sent.elapsed().as_millis() / (2 * LATENCY.as_millis());
    assert!((1..=round_trips).contains(&trips), "{trips} round trips: {operations:?}");

    let writes =
        calls.iter().filter(|call| matches!(&*call.operation, "TransactWriteItems" | "PutItem"));
    let units = writes.map(|call| {
        let consumed = &call.response()["ConsumedCapacity"];
        consumed.get(0).unwrap_or(consumed)["CapacityUnits"]
            .as_f64()
            .expect("a write that succeeds")
    });
    let units: f64 = units.sum();
    assert!(units <= write_units.into(), "{units} write units: {operations:?}");
    assert_eq!(units > 0.0, write_units > 0, "{operations:?}");
    reply.body
}

fn stay() -> Value {
    json!({"listing": "double", "check_in": "2031-06-10", "check_out": "2031-06-17", "quantity": 1})
}

fn laptop() -> Value {
    json!({"listing": "laptop", "quantity": 1})
}

/// Bob's reservation leaves each listing in the environment's cache.
async fn warm(stack: &Stack) {
    stack
        .customer("bob")
        .reserve(json!([seat("gala", "J", 1), laptop(), stay()]))
        .await
        .expect(201);
}

#[tokio::test(start_paused = true)]
async fn charge_and_spend() {
    let stack = stack().await;
    let amount = || json!({"amount": 100});
    within(&stack, stack.operator().post("/wallets/alice/charge", amount()), "201", 2, 5).await;
    within(&stack, stack.customer("alice").post("/wallets/me/spend", amount()), "201", 2, 5).await;
    stack.audit().await;
}

#[tokio::test(start_paused = true)]
async fn reserving_each_kind() {
    let stack = stack().await;
    warm(&stack).await;
    let four: Value = (1..=4).map(|n| seat("gala", "A", n)["seats"][0].clone()).collect();
    let named = json!({"listing": "gala", "seats": four});
    let best = json!({"listing": "gala", "quantity": 2});
    for (line, round_trips) in [(named, 2), (laptop(), 2), (stay(), 2), (best, 4)] {
        within(&stack, stack.customer("alice").reserve(json!([line])), "201", round_trips, 8).await;
    }
    stack.audit().await;
}

#[tokio::test(start_paused = true)]
async fn a_pool_and_a_voucher_add_their_items_and_no_round_trip() {
    let stack = stack().await;
    let (mut member, mut voucher) = (stock(10_000, 100), stock(10_000, 0));
    (member["pool"], voucher["voucher"]) = ("all".into(), json!({"percent_off": 10}));
    for (id, listing) in [("all", pool(Some(10_000))), ("shoe", member), ("code", voucher)] {
        stack.put_listing(id, listing).await;
    }
    let lines = json!([{"listing": "shoe", "quantity": 1}, {"listing": "code", "quantity": 1}]);
    stack.customer("bob").reserve(lines.clone()).await.expect(201);
    let alice = stack.customer("alice");
    let hold = within(&stack, alice.reserve(lines), "201", 2, 16).await;
    within(&stack, alice.act(&hold, "pay"), "200", 2, 10).await;
    within(&stack, stack.operator().act(&hold, "refund"), "200", 3, 20).await;
    stack.audit().await;
}

#[tokio::test(start_paused = true)]
async fn paying_however_many_lines() {
    let stack = stack().await;
    let alice = stack.customer("alice");
    for lines in [json!([seat("gala", "A", 1)]), json!([seat("gala", "B", 1), laptop(), stay()])] {
        let hold = alice.reserve(lines).await.expect(201);
        within(&stack, alice.act(&hold, "pay"), "200", 2, 8).await;
    }
    stack.audit().await;
}

#[tokio::test(start_paused = true)]
async fn a_sale_in_one_call() {
    let stack = stack().await;
    warm(&stack).await;
    for line in [seat("gala", "A", 1), laptop(), stay()] {
        let sale =
            stack.customer("alice").post("/reservations", json!({"lines": [line], "pay": true}));
        within(&stack, sale, "201", 2, 12).await;
    }
    stack.audit().await;
}

#[tokio::test(start_paused = true)]
async fn passes_and_scans() {
    let stack = stack().await;
    let alice = stack.customer("alice");
    let order = json!({"lines": [seat("gala", "A", 1)], "pay": true});
    let sale = alice.post("/reservations", order).await.expect(201);
    let passes = alice.get(&format!("/reservations/{}/passes", sale["id"].as_str().unwrap()));
    within(&stack, passes.clone(), "200", 2, 1).await;
    let code = json!({"code": within(&stack, passes, "200", 1, 0).await["items"][0]["code"]});
    let scan = || stack.customer("door").post("/listings/gala/scan", code.clone());
    within(&stack, scan(), "200", 2, 6).await;
    within(&stack, scan(), "409 already_redeemed", 2, 0).await;
    stack.audit().await;
}

#[tokio::test(start_paused = true)]
async fn replays() {
    let stack = stack().await;
    let alice = stack.customer("alice");
    let reserve = alice.reserve(json!([seat("gala", "A", 1)]));
    let pay = alice.act(&reserve.clone().await.expect(201), "pay");
    let spend = alice.post("/wallets/me/spend", json!({"amount": 100}));
    for (request, status) in [(reserve, 201), (pay, 200), (spend, 201)] {
        request.clone().await.expect(status);
        within(&stack, request, &status.to_string(), 1, 0).await;
    }
    stack.audit().await;
}

#[tokio::test(start_paused = true)]
async fn refusals() {
    let stack = stack().await;
    let (alice, bob) = (stack.customer("alice"), stack.customer("bob"));
    stack.put_listing("drop", unlimited(stock(50, 100))).await;
    bob.reserve(json!([{"listing": "drop", "quantity": 50}])).await.expect(201);
    warm(&stack).await;
    within(&stack, alice.reserve(json!([seat("gala", "J", 1)])), "409 unavailable", 2, 0).await;
    within(
        &stack,
        alice.reserve(json!([{"listing": "drop", "quantity": 1}])),
        "409 unavailable",
        3,
        0,
    )
    .await;
    let spend = alice.post("/wallets/me/spend", json!({"amount": 100_001}));
    within(&stack, spend, "402 insufficient_balance", 2, 0).await;
    stack.audit().await;
}

#[tokio::test(start_paused = true)]
async fn reads_and_polls() {
    let stack = stack().await;
    let alice = stack.customer("alice");
    let mut club = stock(10, 100);
    club["admission"] = json!({"mode": "waiting_room", "per_second": 1, "window_seconds": 300});
    stack.put_listing("club", club).await;
    let joined = alice.post("/listings/club/queue", json!({})).await;
    assert!(joined.status < 300, "{joined:?}");
    let hold = alice.reserve(json!([laptop()])).await.expect(201);
    let reservation = format!("/reservations/{}", hold["id"].as_str().unwrap());
    for path in ["/listings/club/queue", "/wallets/me", &reservation] {
        within(&stack, alice.get(path), "200", 1, 0).await;
    }
    stack.audit().await;
}
