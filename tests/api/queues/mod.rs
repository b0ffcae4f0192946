//! What both kinds of queue share.

mod room;
mod waitlist;

use std::time::Duration;

use futures::future::join_all;
use serde_json::{Value, json};
use tokio::time::sleep;

use super::{change, stay, units, with};
use crate::support::{Call, Request, Stack, seats, stock};

const QUEUE: &str = "/listings/drop/queue";

fn room(per_second: u64, more: Value) -> Value {
    let admission = json!({"mode": "waiting_room", "per_second": per_second, "window_seconds": 60});
    with(with(stock(100, 0), json!({"admission": admission})), more)
}

fn waitlist(quantity: u64, more: Value) -> Value {
    with(with(stock(quantity, 0), json!({"admission": {"mode": "waitlist"}})), more)
}

fn opening_in_a_minute() -> Value {
    json!({"opens_at": "2031-05-01T00:01:00Z"})
}

fn reserve(stack: &Stack, customer: usize) -> Request {
    stack.customer(&customer.to_string()).reserve(json!([units("drop", 1)]))
}

fn join(stack: &Stack, customer: usize) -> Request {
    stack.customer(&customer.to_string()).post(QUEUE, json!({}))
}

fn wish(stack: &Stack, customer: usize, quantity: u64) -> Request {
    stack.customer(&customer.to_string()).post(QUEUE, json!({"line": {"quantity": quantity}}))
}

async fn ticket(stack: &Stack, customer: usize) -> Value {
    stack.customer(&customer.to_string()).get(QUEUE).await.expect(200)
}

/// The first letter of each customer's status, as `aaww`.
async fn statuses(stack: &Stack, customers: usize) -> String {
    let tickets = join_all((0..customers).map(|it| ticket(stack, it))).await;
    tickets.iter().map(|it| &it["status"].as_str().unwrap()[..1]).collect()
}

async fn wait_until(stack: &Stack, time: &str) {
    sleep(
        format!("2031-05-01T{time}Z").parse::<holdfast_rules::Time>().unwrap().since(stack.now()),
    )
    .await;
}

#[tokio::test(start_paused = true)]
async fn a_ticket_that_has_lost_its_meaning_can_be_replaced() {
    let stack = Stack::start().await;
    stack.put_listing("drop", room(1, json!({"quantity": 1}))).await;
    join(&stack, 0).await.expect(201);
    stack.settle().await;
    change(&stack, "drop", room(1, json!({"quantity": 1, "paused": true}))).await;
    join(&stack, 1).await.expect(201);
    assert_eq!(statuses(&stack, 2).await, "ww");

    change(&stack, "drop", waitlist(1, json!({"paused": true}))).await;
    assert_eq!(statuses(&stack, 2).await, "ll");
    wish(&stack, 1, 1).await.expect(201);
    wish(&stack, 0, 1).await.expect(201);
    change(&stack, "drop", waitlist(1, json!({}))).await;
    assert_eq!(statuses(&stack, 2).await, "ow");

    let offer = json!({"id": ticket(&stack, 0).await["reservation"]});
    stack.customer("0").act(&offer, "pay").await.expect(200);
    stack.operator().act(&offer, "refund").await.expect(200);
    stack.settle().await;
    assert_eq!(statuses(&stack, 2).await, "lo");

    change(&stack, "drop", room(1, json!({"quantity": 1}))).await;
    join(&stack, 1).await.expect(201);
    stack.audit().await;
}

#[tokio::test(start_paused = true)]
async fn nobody_is_left_waiting_for_a_sale_that_has_closed() {
    let stack = Stack::start().await;
    let terms = json!({"paused": true, "closes_at": "2031-05-01T00:01:00Z"});
    stack.put_listing("drop", room(1, terms)).await;
    assert_eq!(join(&stack, 0).await.expect(201)["status"], "waiting");
    wait_until(&stack, "00:01:01").await;
    assert_eq!(statuses(&stack, 1).await, "l");
}

async fn status(stack: &Stack, customer: usize) -> Value {
    ticket(stack, customer).await["status"].take()
}

#[tokio::test(start_paused = true)]
async fn a_ticket_from_the_waiting_room_keeps_its_place_until_it_names_a_wish() {
    let stack = Stack::start().await;
    stack.put_listing("drop", room(1, json!({"quantity": 2, "paused": true}))).await;
    join(&stack, 0).await.expect(201);
    change(&stack, "drop", waitlist(2, json!({}))).await;
    wish(&stack, 1, 1).await.expect(201);
    wish(&stack, 2, 2).await.expect(201);
    sleep(Duration::from_secs(10)).await;
    assert_eq!(wish(&stack, 0, 1).await.expect(201)["position"], 2);
    stack.settle().await;
    assert_eq!(statuses(&stack, 3).await, "oow");
}

/// Runs a request on a queue that is fast asleep, while settle fails until it gives up.
async fn unheard(stack: &Stack, request: Request) {
    sleep(Duration::from_secs(130)).await;
    stack.intercept(|call| {
        if call.function == "settle" {
            call.reply = Some((400, br#"{"__type": "AccessDeniedException"}"#.to_vec()));
        }
    });
    assert!(request.await.status < 300);
    stack.settle().await;
    stack.intercept(|_| {});
}

#[tokio::test(start_paused = true)]
async fn the_sweep_wakes_a_queue_when_settle_gives_up_on_a_join_or_a_release() {
    let stack = Stack::start().await;
    stack.put_listing("drop", waitlist(1, json!({"hold_seconds": 3600}))).await;
    unheard(&stack, wish(&stack, 0, 1)).await;
    assert_eq!(statuses(&stack, 1).await, "w");
    sleep(Duration::from_secs(70)).await;
    assert_eq!(statuses(&stack, 1).await, "o");

    wish(&stack, 1, 1).await.expect(201);
    unheard(&stack, stack.customer("0").delete(QUEUE)).await;
    assert_eq!(statuses(&stack, 2).await, "lw");
    sleep(Duration::from_secs(70)).await;
    assert_eq!(statuses(&stack, 2).await, "lo");
    stack.audit().await;
}

#[tokio::test(start_paused = true)]
async fn a_sleeping_queue_costs_a_few_reads_a_minute_and_a_crowd_stays_out_of_due() {
    let stack = Stack::start().await;
    stack.put_listing("drop", waitlist(1, json!({"hold_seconds": 3600}))).await;
    wish(&stack, 0, 1).await.expect(201);
    sleep(Duration::from_secs(2)).await;
    stack.take_calls();
    wish(&stack, 1, 1).await.expect(201);
    let calls = stack.take_calls().into_iter().filter(|call| call.function == "reserve");
    let joins: Vec<_> = calls.filter(|call| call.operation == "PutItem").collect();
    assert_eq!(joins.len(), 1);
    assert_eq!(joins[0].request()["Item"]["due_pk"], Value::Null);

    sleep(Duration::from_secs(200)).await;
    let each_minute = include_bytes!("../../../events/sweep.json");
    // The first run records the table's currency.
    stack.lambda.invoke("sweep", each_minute.into()).await.unwrap();
    stack.settle().await;
    stack.take_calls();
    let began = stack.now();
    stack.lambda.invoke("sweep", each_minute.into()).await.unwrap();
    assert!(stack.now() < began + Duration::from_secs(1), "the sweep stayed awake");
    let calls = stack.take_calls().into_iter().filter(|call| call.request()["IndexName"] != "due");
    // The currency, the watched queues, and then this one's state, listing and shard.
    let operations: Vec<_> = calls.map(|call| call.operation).collect();
    assert_eq!(operations, ["BatchGetItem", "Query", "BatchGetItem", "BatchGetItem", "Query"]);
}
