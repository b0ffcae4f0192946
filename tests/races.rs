//! Crowds that want the same thing at the same instant.
//!
//! Each race has a control, which runs it with the version guards stripped from every write and must
//! go wrong. So a pass shows that the guards work, not that the requests happened to miss each other.

use std::time::Duration;

use futures::future::join_all;
use serde_json::{Value, json};
use tokio::time::sleep;

use crate::support::{Reply, Request, Stack, pool, seat, seats, stock, tally};

const PRICE: u64 = 500;
const HOLD: Duration = Duration::from_secs(300);

#[derive(Clone, Copy, PartialEq)]
enum Guards {
    Kept,
    Stripped,
}

/// A concert, and Alice with 100,000 to spend.
async fn stack(guards: Guards) -> Stack {
    let stack = Stack::start().await;
    stack.put_listing("gala", seats(2, 50, PRICE)).await;
    stack.fund("alice", 100_000).await;
    if guards == Guards::Stripped {
        stack.intercept(|call| call.edit(strip_guards));
    }
    stack
}

fn strip_guards(request: &mut Value) {
    match request {
        Value::Object(put) if put.contains_key("ConditionExpression") => {
            put.retain(|name, _| !name.contains("Expression"));
        }
        Value::Object(parts) => parts.values_mut().for_each(strip_guards),
        Value::Array(parts) => parts.iter_mut().for_each(strip_guards),
        _ => {}
    }
}

async fn at_once(count: usize, request: impl Fn(usize) -> Request) -> Vec<Reply> {
    join_all((0..count).map(|n| request(n).send())).await
}

async fn after<T>(millis: usize, action: impl IntoFuture<Output = T>) -> T {
    sleep(Duration::from_millis(millis as u64)).await;
    action.await
}

async fn hold(stack: &Stack, number: usize) -> Value {
    stack.customer("alice").reserve(json!([seat("gala", "A", number)])).await.expect(201)
}

/// How many transactions the table has accepted since this was last asked.
fn commits(stack: &Stack, function: &str) -> usize {
    let calls = stack.take_calls().into_iter().filter(|call| call.function == function);
    let accepted = calls.filter(|call| matches!(call.reply, Some((200, _))));
    accepted.filter(|call| call.operation == "TransactWriteItems").count()
}

async fn reserve_one_seat(crowd: usize, guards: Guards) -> (Stack, Value) {
    let stack = stack(guards).await;
    let fan = |n| stack.customer(&format!("fan-{n}")).reserve(json!([seat("gala", "A", 1)]));
    let outcomes = tally(&at_once(crowd, fan).await);
    (stack, outcomes)
}

#[tokio::test(start_paused = true)]
async fn a_thousand_reserve_one_seat_and_one_holds_it() {
    let (stack, outcomes) = reserve_one_seat(1000, Guards::Kept).await;
    assert_eq!(outcomes, json!({"201": 1, "409 unavailable": 999}));
    assert_eq!(stack.available("gala").await, 99);
    stack.audit().await;
}

#[tokio::test(start_paused = true)]
async fn control_without_guards_one_seat_is_held_by_all() {
    let (stack, outcomes) = reserve_one_seat(20, Guards::Stripped).await;
    assert_eq!(outcomes, json!({"201": 20}));
    assert!(!stack.audit_report().await.is_clean());
}

/// Twenty sizes share a pool of five, with one for each customer. Says how many were held.
async fn reserve_across_a_pool(customers: usize, guards: Guards) -> (Stack, Value) {
    let stack = stack(guards).await;
    let mut all_sizes = pool(Some(5));
    all_sizes["per_customer_limit"] = 1.into();
    stack.put_listing("all", all_sizes).await;
    let mut size = stock(9, PRICE);
    size["pool"] = "all".into();
    for n in 0..20 {
        stack.put_listing(&format!("size-{n}"), size.clone()).await;
    }
    let fan = |n| {
        let line = json!({"listing": format!("size-{n}"), "quantity": 1});
        stack.customer(&format!("fan-{}", n % customers)).reserve(json!([line]))
    };
    let held = tally(&at_once(20, fan).await)["201"].take();
    (stack, held)
}

#[tokio::test(start_paused = true)]
async fn a_pool_keeps_its_quantity_and_its_limit_across_listings() {
    for (customers, expected) in [(20, 5), (1, 1)] {
        let (stack, held) = reserve_across_a_pool(customers, Guards::Kept).await;
        assert_eq!(held, expected);
        stack.audit().await;
    }
}

#[tokio::test(start_paused = true)]
async fn control_without_guards_a_pool_is_oversold() {
    for customers in [20, 1] {
        let (stack, held) = reserve_across_a_pool(customers, Guards::Stripped).await;
        assert_eq!(held, 20);
        assert!(!stack.audit_report().await.is_clean());
    }
}

async fn pay_one_hold(crowd: usize, guards: Guards) -> Stack {
    let stack = stack(guards).await;
    let hold = hold(&stack, 1).await;
    let replies = at_once(crowd, |_| stack.customer("alice").act(&hold, "pay")).await;
    assert_eq!(tally(&replies), json!({"200": crowd}));
    assert!(replies.iter().all(|reply| reply.body["status"] == "paid"));
    stack
}

#[tokio::test(start_paused = true)]
async fn a_thousand_pay_one_hold_and_it_is_debited_once() {
    let stack = pay_one_hold(1000, Guards::Kept).await;
    assert_eq!(commits(&stack, "pay"), 1);
    assert_eq!(stack.balance("alice").await, 100_000 - PRICE);
    assert_eq!(stack.operator().list("/wallets/alice/entries").await.len(), 2);
    stack.audit().await;
}

#[tokio::test(start_paused = true)]
async fn control_without_guards_every_payment_commits() {
    assert_eq!(commits(&pay_one_hold(20, Guards::Stripped).await, "pay"), 20);
}

fn spend(stack: &Stack) -> Request {
    stack.customer("alice").post("/wallets/me/spend", json!({"amount": 500}))
}

#[tokio::test(start_paused = true)]
async fn a_hundred_spends_all_succeed_and_add_up() {
    let stack = stack(Guards::Kept).await;
    let replies = at_once(100, |_| spend(&stack)).await;
    assert_eq!(tally(&replies), json!({"201": 100}));
    let mut sequences: Vec<_> =
        replies.iter().filter_map(|r| r.body["sequence"].as_u64()).collect();
    sequences.sort_unstable();
    assert_eq!(sequences, Vec::from_iter(2..=101));
    assert_eq!(stack.balance("alice").await, 50_000);
    stack.audit().await;
}

#[tokio::test(start_paused = true)]
async fn control_without_guards_spends_are_lost() {
    let stack = stack(Guards::Stripped).await;
    assert_eq!(tally(&at_once(100, |_| spend(&stack)).await), json!({"201": 100}));
    assert!(stack.balance("alice").await > 50_000);
    assert!(!stack.audit_report().await.is_clean());
}

/// Sends 100 copies each of a spend and a sale, and counts the answers that are not replays.
async fn send_copies(stack: &Stack) -> [usize; 2] {
    let sale = json!({"lines": [seat("gala", "A", 1)], "pay": true});
    let mut originals = [0; 2];
    for (n, request) in
        [spend(stack), stack.customer("alice").post("/reservations", sale)].iter().enumerate()
    {
        let replies = at_once(100, |_| request.clone()).await;
        assert_eq!(tally(&replies), json!({"201": 100}));
        assert!(replies.iter().all(|reply| reply.body == replies[0].body));
        originals[n] = replies.iter().filter(|r| r.header("idempotent-replayed").is_none()).count();
    }
    originals
}

#[tokio::test(start_paused = true)]
async fn a_hundred_copies_of_a_request_have_one_effect_and_one_answer() {
    let stack = stack(Guards::Kept).await;
    assert_eq!(send_copies(&stack).await, [1, 1]);
    assert_eq!(stack.balance("alice").await, 100_000 - 500 - PRICE);
    stack.audit().await;
}

#[tokio::test(start_paused = true)]
async fn control_without_guards_every_copy_takes_effect() {
    let stack = stack(Guards::Stripped).await;
    assert_eq!(send_copies(&stack).await, [100, 100]);
}

/// Races `pay` against `cancel` on 20 holds, with a head start that passes from one to the other.
async fn pay_or_cancel(stack: &Stack) -> Vec<(Reply, Reply)> {
    let mut pairs = Vec::new();
    for number in 1..=20 {
        let hold = hold(stack, number).await;
        let act = |action| stack.customer("alice").act(&hold, action);
        pairs.push(tokio::join!(after(number, act("pay")), after(10, act("cancel"))));
    }
    pairs
}

#[tokio::test(start_paused = true)]
async fn of_pay_and_cancel_exactly_one_wins() {
    let stack = stack(Guards::Kept).await;
    let mut paid = 0;
    for (pay, cancel) in pay_or_cancel(&stack).await {
        assert_eq!(tally([&pay, &cancel]), json!({"200": 1, "409 wrong_state": 1}));
        paid += u64::from(pay.status == 200);
    }
    assert!((1..20).contains(&paid), "each side must win sometimes, but pay won {paid} of 20");
    assert_eq!(stack.balance("alice").await, 100_000 - paid * PRICE);
    assert_eq!(stack.available("gala").await, 100 - paid);
    stack.audit().await;
}

#[tokio::test(start_paused = true)]
async fn control_without_guards_a_hold_is_both_paid_and_cancelled() {
    let stack = stack(Guards::Stripped).await;
    let pairs = pay_or_cancel(&stack).await;
    assert!(pairs.iter().any(|(pay, cancel)| pay.status == 200 && cancel.status == 200));
    assert!(!stack.audit_report().await.is_clean());
}

/// Pays for 20 holds, each of which runs out a millisecond later in its payment than the last. A
/// read alongside releases the hold if it finds it overdue. Then a rival tries to buy the seat.
async fn pay_or_expire(stack: &Stack) -> Vec<(Reply, Reply)> {
    let alice = stack.customer("alice");
    let mut pairs = Vec::new();
    for number in 1..=20 {
        let hold = hold(stack, number).await;
        let (pay, ..) = tokio::join!(
            after(2, alice.act(&hold, "pay")),
            after(5, alice.reread(&hold)),
            after(number, async { stack.skip(HOLD) }),
        );
        let sale = json!({"lines": [seat("gala", "A", number)], "pay": true});
        pairs.push((pay, stack.customer("rival").post("/reservations", sale).await));
    }
    pairs
}

#[tokio::test(start_paused = true)]
async fn a_payment_racing_expiry_keeps_the_seat_or_the_money() {
    let stack = stack(Guards::Kept).await;
    stack.fund("rival", 100_000).await;
    let mut paid = 0;
    for (pay, rival) in pay_or_expire(&stack).await {
        let expected = if pay.status == 200 {
            ["200", "409 unavailable"]
        } else {
            ["409 hold_expired", "201"]
        };
        assert_eq!([pay.outcome(), rival.outcome()], expected);
        paid += u64::from(pay.status == 200);
    }
    assert!((1..20).contains(&paid), "each side must win sometimes, but pay won {paid} of 20");
    assert_eq!(stack.balance("alice").await, 100_000 - paid * PRICE);
    assert_eq!(stack.available("gala").await, 80);
    stack.audit().await;
}

#[tokio::test(start_paused = true)]
async fn control_without_guards_a_paid_seat_is_sold_again() {
    let stack = stack(Guards::Stripped).await;
    stack.fund("rival", 100_000).await;
    let pairs = pay_or_expire(&stack).await;
    assert!(pairs.iter().any(|(pay, rival)| pay.status == 200 && rival.status == 201));
    assert!(!stack.audit_report().await.is_clean());
}

/// Alice has added a seat to her sale. She pays for it just as she discards the change.
async fn pay_and_discard_a_change(guards: Guards, delay: usize) -> (Stack, Value) {
    let stack = stack(guards).await;
    let alice = stack.customer("alice");
    let sale = alice.act(&hold(&stack, 1).await, "pay").await.expect(200);
    let path = format!("/reservations/{}", sale["id"].as_str().unwrap());
    let lines = json!({"lines": [seat("gala", "A", 1), seat("gala", "B", 1)]});
    alice.put(&format!("{path}/lines"), lines).key("add").await.expect(200);
    let pay = alice.post(&format!("{path}/pay"), json!({"amount": PRICE}));
    let discard = alice.delete(&format!("{path}/change"));
    _ = futures::join!(after(20, pay), after(delay, discard));
    let sale = alice.get(&path).await.expect(200);
    (stack, sale)
}

#[tokio::test(start_paused = true)]
async fn a_change_is_either_paid_or_discarded() {
    let mut endings = std::collections::BTreeSet::new();
    for delay in [0, 20, 25, 200] {
        let (stack, sale) = pay_and_discard_a_change(Guards::Kept, delay).await;
        let seats = sale["lines"].as_array().unwrap().len() as u64;
        assert_eq!(stack.balance("alice").await, 100_000 - seats * PRICE);
        assert_eq!(stack.available("gala").await, 100 - seats);
        stack.audit().await;
        endings.insert(seats);
    }
    assert_eq!(Vec::from_iter(endings), [1, 2]);
}

#[tokio::test(start_paused = true)]
async fn control_without_guards_a_change_is_both_paid_and_discarded() {
    let (stack, _) = pay_and_discard_a_change(Guards::Stripped, 20).await;
    assert!(!stack.audit_report().await.is_clean());
}

/// Staff move Alice to twenty different rows at once.
async fn move_one_sale(guards: Guards) -> Stack {
    let stack = stack(guards).await;
    stack.put_listing("gala", seats(25, 4, PRICE)).await;
    let sale = stack.customer("alice").act(&hold(&stack, 1).await, "pay").await.expect(200);
    let path = format!("/reservations/{}/lines", sale["id"].as_str().unwrap());
    let move_to = |n: usize| {
        let lines = json!({"lines": [seat("gala", &char::from(b'B' + n as u8).to_string(), 1)]});
        stack.operator().put(&path, lines).key(&format!("move-{n}"))
    };
    assert_eq!(tally(&at_once(20, move_to).await), json!({"200": 20}));
    stack
}

#[tokio::test(start_paused = true)]
async fn twenty_changes_of_one_sale_leave_it_one_seat() {
    let stack = move_one_sale(Guards::Kept).await;
    assert_eq!(stack.available("gala").await, 99);
    assert_eq!(stack.balance("alice").await, 100_000 - PRICE);
    stack.audit().await;
}

#[tokio::test(start_paused = true)]
async fn control_without_guards_changes_leave_seats_taken() {
    assert!(!move_one_sale(Guards::Stripped).await.audit_report().await.is_clean());
}

async fn scan_one_pass(guards: Guards) -> (Stack, Vec<Reply>) {
    let stack = stack(guards).await;
    let alice = stack.customer("alice");
    let sale = alice.act(&hold(&stack, 1).await, "pay").await.expect(200);
    let passes =
        alice.list(&format!("/reservations/{}/passes", sale["id"].as_str().unwrap())).await;
    let code = json!({"code": passes[0]["code"]});
    let door =
        |n| stack.customer(["door", "operator"][n % 2]).post("/listings/gala/scan", code.clone());
    let replies = at_once(20, door).await;
    (stack, replies)
}

#[tokio::test(start_paused = true)]
async fn twenty_doors_scan_one_pass_and_all_know_who_let_it_in() {
    let (stack, replies) = scan_one_pass(Guards::Kept).await;
    assert_eq!(tally(&replies), json!({"200": 1, "409 already_redeemed": 19}));
    let admitted = &replies.iter().find(|reply| reply.status == 200).unwrap().body;
    assert!(admitted["at"].is_string() && admitted["by"].is_string());
    for Reply { body, .. } in &replies {
        assert_eq!((&body["at"], &body["by"]), (&admitted["at"], &admitted["by"]));
    }
    stack.audit().await;
}

#[tokio::test(start_paused = true)]
async fn control_without_guards_one_pass_gets_in_at_every_door() {
    let (_, replies) = scan_one_pass(Guards::Stripped).await;
    assert_eq!(tally(&replies), json!({"200": 20}));
}
