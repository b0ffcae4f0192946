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
async fn a_quiet_room_admits_its_one_customer_for_their_window_only() {
    let stack = Stack::start().await;
    change(&stack, "drop", room(1, json!({}))).await;
    sleep(Duration::from_secs(5)).await;
    reserve(&stack, 0).await.refused(403, "not_admitted");
    join(&stack, 0).await.expect(201);
    sleep(Duration::from_secs(2)).await;
    assert_eq!(join(&stack, 0).await.expect(200)["status"], "admitted");
    reserve(&stack, 1).await.refused(403, "not_admitted");
    let hold = reserve(&stack, 0).await.expect(201);

    sleep(Duration::from_secs(60)).await;
    assert_eq!(statuses(&stack, 1).await, "l");
    reserve(&stack, 0).await.refused(403, "not_admitted");
    stack.customer("0").act(&hold, "pay").await.expect(200);
    assert_eq!(join(&stack, 0).await.expect(201)["status"], "waiting");
    stack.audit().await;
}

#[tokio::test(start_paused = true)]
async fn a_room_admits_in_order_at_its_rate_and_skips_those_who_left() {
    let stack = Stack::start().await;
    stack.put_listing("drop", room(1, opening_in_a_minute())).await;
    for customer in 0..12 {
        join(&stack, customer).await.expect(201);
    }
    stack.customer("1").delete(QUEUE).await.expect(200);
    stack.customer("2").delete(QUEUE).await.expect(200);
    join(&stack, 2).await.expect(201);
    join(&stack, 11).await.expect(200);

    wait_until(&stack, "00:00:50").await;
    let last = ticket(&stack, 2).await;
    assert_eq!((&last["position"], &last["estimated_wait_seconds"]), (&json!(11), &json!(20)));
    assert_eq!(statuses(&stack, 12).await, "wlwwwwwwwwww");
    wait_until(&stack, "00:01:02.9").await;
    assert_eq!(statuses(&stack, 12).await, "alwaawwwwwww");

    change(&stack, "drop", room(50, opening_in_a_minute())).await;
    assert_eq!(statuses(&stack, 12).await, "alaaaaaaaaaa");
    stack.audit().await;
}

#[tokio::test(start_paused = true)]
async fn a_shuffle_mixes_early_arrivals_and_rejoining_draws_the_same_place() {
    let stack = Stack::start().await;
    let mut drop = room(1, opening_in_a_minute());
    drop["admission"]["early"] = json!("shuffle");
    stack.put_listing("drop", drop).await;
    for customer in 0..20 {
        join(&stack, customer).await.expect(201);
    }
    stack.take_calls();
    for _ in 0..2 {
        stack.customer("0").delete(QUEUE).await.expect(200);
        join(&stack, 0).await.expect(201);
    }
    let calls = stack.take_calls().into_iter().filter(|call| call.function == "reserve");
    let places: Vec<_> =
        calls.filter_map(|it| it.request()["Item"].get("list_sk").cloned()).collect();
    assert_eq!(places, [places[0].clone(), places[0].clone()]);
    stack.settle().await;
    assert_eq!(ticket(&stack, 3).await["position"], 20);

    wait_until(&stack, "00:01:00.5").await;
    join(&stack, 20).await.expect(201);
    wait_until(&stack, "00:01:09.9").await;
    let statuses = statuses(&stack, 21).await;
    assert_eq!(statuses.matches('a').count(), 10);
    assert!(statuses.ends_with('w') && !statuses.starts_with("aaaaaaaaaa"), "{statuses}");
}

#[tokio::test(start_paused = true)]
async fn a_ticket_tells_of_a_sell_out_and_an_idle_queue_costs_nothing() {
    let stack = Stack::start().await;
    stack.put_listing("drop", room(5, json!({"quantity": 1, "hold_seconds": 3600}))).await;
    join(&stack, 0).await.expect(201);
    sleep(Duration::from_secs(10)).await;
    assert_eq!(ticket(&stack, 0).await["sold_out"], false);
    reserve(&stack, 0).await.expect(201);
    stack.settle().await;
    assert_eq!(ticket(&stack, 0).await["sold_out"], true);

    sleep(Duration::from_secs(70)).await;
    stack.take_calls();
    sleep(Duration::from_secs(70)).await;
    let is_the_sweeps_look = |call: &Call| {
        let request = call.request();
        request["IndexName"] == "due"
            || request["ExpressionAttributeValues"][":pk"]["S"] == "queues"
    };
    assert!(stack.take_calls().iter().all(is_the_sweeps_look));
}

#[tokio::test(start_paused = true)]
async fn the_first_in_line_win_at_opening_and_a_lapsed_offer_passes_on() {
    let stack = Stack::start().await;
    let terms = with(opening_in_a_minute(), json!({"hold_seconds": 20}));
    stack.put_listing("drop", waitlist(40, terms)).await;
    join(&stack, 0).await.refused(400, "invalid_request");
    for customer in 0..43 {
        wish(&stack, customer, 1).await.expect(201);
    }
    wait_until(&stack, "00:01:03").await;
    assert_eq!(statuses(&stack, 43).await, "o".repeat(40) + "www");
    assert_eq!(ticket(&stack, 42).await["position"], 3);
    reserve(&stack, 42).await.refused(403, "not_admitted");

    for customer in 2..40 {
        let offer = json!({"id": ticket(&stack, customer).await["reservation"]});
        stack.customer(&customer.to_string()).act(&offer, "pay").await.expect(200);
    }
    stack.customer("0").delete(QUEUE).await.expect(200);
    stack.settle().await;
    assert_eq!(statuses(&stack, 43).await, format!("l{}ww", "o".repeat(40)));
    wait_until(&stack, "00:01:24").await;
    assert_eq!(statuses(&stack, 43).await, format!("ll{}w", "o".repeat(40)));
    stack.audit().await;
}

#[tokio::test(start_paused = true)]
async fn a_party_that_does_not_fit_keeps_its_place_while_smaller_ones_pass() {
    let stack = Stack::start().await;
    stack.put_listing("drop", stock(3, 0)).await;
    stack.customer("8").reserve(json!([units("drop", 2)])).await.expect(201);
    let hold = reserve(&stack, 9).await.expect(201);
    change(&stack, "drop", waitlist(3, json!({}))).await;
    for (customer, quantity) in [3, 1, 1].into_iter().enumerate() {
        wish(&stack, customer, quantity).await.expect(201);
    }
    sleep(Duration::from_secs(10)).await;
    assert_eq!(statuses(&stack, 3).await, "www");

    stack.customer("9").act(&hold, "cancel").await.expect(200);
    stack.settle().await;
    assert_eq!(statuses(&stack, 3).await, "wow");
    change(&stack, "drop", waitlist(6, json!({}))).await;
    assert_eq!(statuses(&stack, 3).await, "oow");
    stack.audit().await;
}

#[tokio::test(start_paused = true)]
async fn a_waitlist_looks_past_wishes_for_many_different_sections() {
    let stack = Stack::start().await;
    let section =
        |name| json!({"name": name, "price": 0, "rows": [{"name": "A", "seats": ["1", "2"]}]});
    let sections: Value = (0..70).map(|number| section(number.to_string())).collect();
    let terms = json!({"sections": sections, "admission": {"mode": "waitlist"}});
    stack.put_listing("drop", with(seats(1, 1, 0), with(terms, opening_in_a_minute()))).await;
    for customer in 0..70 {
        let seat = json!({"listing": "drop", "quantity": 1, "section": customer.to_string()});
        let comp = json!({"lines": [seat], "customer": "guest", "override": true});
        stack.operator().post("/reservations", comp).key(&customer.to_string()).await.expect(201);
        let pair = json!({"line": {"quantity": 2, "section": customer.to_string()}});
        stack.customer(&customer.to_string()).post(QUEUE, pair).await.expect(201);
    }
    wish(&stack, 70, 1).await.expect(201);
    wait_until(&stack, "00:01:03").await;
    assert_eq!(statuses(&stack, 71).await, "w".repeat(70) + "o");
    stack.audit().await;
}

#[tokio::test(start_paused = true)]
async fn tickets_too_large_for_one_transaction_are_all_admitted() {
    let stack = Stack::start().await;
    let admission = room(50, json!({}))["admission"].take();
    let terms = with(opening_in_a_minute(), json!({"admission": admission, "hold_limit": 400}));
    let long = "석".repeat(64);
    let row =
        json!({"name": long, "seats": (0..400).map(|seat| seat.to_string()).collect::<Value>()});
    let plan = json!({"sections": [{"name": long, "price": 0, "rows": [row]}]});
    stack.put_listing("drop", with(with(seats(1, 1, 0), plan), terms)).await;
    let named = |seat: u32| json!({"section": long, "row": long, "seat": seat.to_string()});
    let huge = json!({"line": {"seats": (0..400).map(named).collect::<Value>()}});
    for customer in 0..22 {
        stack.customer(&customer.to_string()).post(QUEUE, huge.clone()).await.expect(201);
    }
    wait_until(&stack, "00:01:03").await;
    assert_eq!(statuses(&stack, 22).await, "a".repeat(22));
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

/// One room on 10 June, and a hundred on the 11th.
fn hotel() -> Value {
    json!({"kind": "nights", "name": "Inn", "time_zone": "UTC", "hold_seconds": 3600,
        "admission": {"mode": "waitlist"}, "calendar": [
        {"from": "2031-06-10", "to": "2031-06-11", "rooms": 1, "price": 0},
        {"from": "2031-06-11", "to": "2031-06-12", "rooms": 100, "price": 0}]})
}

fn wish_for(stack: &Stack, customer: usize, line: Value) -> Request {
    stack.customer(&customer.to_string()).post(QUEUE, json!({"line": line}))
}

async fn status(stack: &Stack, customer: usize) -> Value {
    ticket(stack, customer).await["status"].take()
}

/// How many tickets the workers have loaded since this was last asked.
fn tickets_read(stack: &Stack) -> usize {
    let calls = stack.take_calls().into_iter();
    let reads = calls.filter(|call| call.function != "reserve" && call.operation == "BatchGetItem");
    reads.map(|call| String::from_utf8_lossy(&call.body).matches("ticket#").count()).sum()
}

async fn a_wish_that_fits_is_offered_behind(unfit: usize) {
    let stack = Stack::start().await;
    stack.put_listing("drop", hotel()).await;
    let (full_night, free_night) = (stay("drop", "06-10", "06-11"), stay("drop", "06-11", "06-12"));
    for customer in 0..2 {
        wish_for(&stack, customer, full_night.clone()).await.expect(201);
    }
    for crowd in Vec::from_iter(2..=unfit).chunks(200) {
        let join = async |customer: &usize| wish_for(&stack, *customer, full_night.clone()).await;
        assert!(join_all(crowd.iter().map(join)).await.iter().all(|reply| reply.status == 201));
    }
    sleep(Duration::from_secs(12)).await;

    stack.take_calls();
    for customer in unfit + 1..=unfit + 2 {
        wish_for(&stack, customer, with(free_night.clone(), json!({"quantity": 60})))
            .await
            .expect(201);
    }
    stack.settle().await;
    assert_eq!(status(&stack, unfit + 1).await, "offered");
    assert_eq!(status(&stack, unfit + 2).await, "waiting");
    sleep(Duration::from_secs(130)).await;
    let read = tickets_read(&stack);
    assert!(read < 20, "{read} tickets were read, although those ahead had been passed over");

    stack.customer("0").delete(QUEUE).await.expect(200);
    stack.customer(&(unfit + 1).to_string()).delete(QUEUE).await.expect(200);
    stack.settle().await;
    assert_eq!(statuses(&stack, 3).await, "low");
    assert_eq!(status(&stack, unfit + 2).await, "offered");
}

#[tokio::test(start_paused = true)]
async fn a_wish_that_fits_is_offered_behind_600_that_do_not() {
    a_wish_that_fits_is_offered_behind(600).await;
}

#[tokio::test(start_paused = true)]
async fn a_wish_that_fits_is_offered_behind_6000_that_do_not() {
    a_wish_that_fits_is_offered_behind(6000).await;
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

#[tokio::test(start_paused = true)]
async fn a_wish_that_could_never_be_granted_is_refused_on_joining() {
    let stack = Stack::start().await;
    let refused = async |listing: &str, line: Value, status: u16, code: &str| {
        let path = format!("/listings/{listing}/queue");
        stack.customer("0").post(&path, json!({"line": line})).await.refused(status, code);
    };
    let invalid =
        async |listing: &str, line: Value| refused(listing, line, 400, "invalid_request").await;

    stack.put_listing("drop", waitlist(1000, json!({}))).await;
    invalid("drop", units("drop", 1001)).await;
    invalid("drop", units("drop", 1_000_000_000)).await;
    stack.put_listing("bulk", waitlist(90_000, json!({}))).await;
    refused("bulk", units("bulk", 83_001), 413, "too_large").await;

    stack.put_listing("inn", hotel()).await;
    invalid("inn", with(stay("inn", "06-10", "06-12"), json!({"quantity": 2}))).await;
    invalid("inn", stay("inn", "06-11", "06-13")).await;
    invalid("inn", stay("inn", "09-01", "09-02")).await;
    refused("inn", stay("inn", "04-01", "04-02"), 409, "not_on_sale").await;

    let row = |name: u32| json!({"name": name.to_string(), "seats": ["1", "2", "3", "4"], "blocked": ["3"]});
    let stalls = json!({"name": "Stalls", "price": 0, "rows": (0..90).map(row).collect::<Value>()});
    let plan = json!({"sections": [stalls], "admission": {"mode": "waitlist"}});
    stack.put_listing("gala", with(seats(1, 1, 0), plan)).await;
    let seat =
        |row: u32, seat: &str| json!({"section": "Stalls", "row": row.to_string(), "seat": seat});
    invalid("gala", json!({"quantity": 3})).await;
    invalid("gala", json!({"quantity": 271, "together": false})).await;
    invalid("gala", json!({"quantity": 1, "section": "Balcony"})).await;
    for unsold in [seat(0, "3"), seat(0, "5"), seat(90, "1")] {
        invalid("gala", json!({"seats": [unsold]})).await;
    }
    refused("gala", json!({"quantity": 250, "together": false}), 413, "too_large").await;
    let scattered: Value = (0..84).map(|row| seat(row, "1")).collect();
    refused("gala", json!({"seats": scattered}), 413, "too_large").await;

    stack.put_listing("cap", waitlist(9, json!({"per_customer_limit": 2}))).await;
    let comp = json!({"lines": [units("cap", 1)], "customer": "0", "override": true});
    stack.operator().post("/reservations", comp).key("comp").await.expect(201);
    refused("cap", units("cap", 2), 409, "limit_reached").await;

    for (listing, line) in [("gala", units("gala", 2)), ("cap", units("cap", 1))] {
        let path = format!("/listings/{listing}/queue");
        stack.customer("0").post(&path, json!({"line": line})).await.expect(201);
        stack.settle().await;
        assert_eq!(stack.customer("0").get(&path).await.expect(200)["status"], "offered");
    }
}

/// Polls as told, and reserves when admitted. Says whether that came to a hold.
async fn fan_wins(stack: &Stack, customer: usize, patience_seconds: u64) -> bool {
    let gives_up_at = stack.now() + Duration::from_secs(patience_seconds);
    while stack.now() < gives_up_at {
        let ticket = ticket(stack, customer).await;
        assert_ne!(ticket["status"], "lapsed", "customer {customer} has lost a turn");
        if ticket["status"] == "admitted" && reserve(stack, customer).await.status == 201 {
            return true;
        }
        sleep(Duration::from_secs(ticket["poll_after_seconds"].as_u64().unwrap())).await;
    }
    false
}

#[tokio::test(start_paused = true)]
async fn nobody_loses_a_turn_to_a_sell_out_and_returned_units_go_to_the_earliest() {
    let stack = Stack::start().await;
    let admission = json!({"mode": "waiting_room", "per_second": 50, "window_seconds": 4});
    let terms = json!({"quantity": 20, "hold_seconds": 14, "admission": admission});
    stack.put_listing("drop", room(50, terms)).await;
    for customer in 0..150 {
        join(&stack, customer).await.expect(201);
    }
    for customer in 0..20 {
        assert!(fan_wins(&stack, customer, 5).await);
    }
    sleep(Duration::from_secs(8)).await;
    join(&stack, 150).await.expect(201);
    assert_eq!(statuses(&stack, 151).await, "l".repeat(20) + &"w".repeat(131));
    let next = ticket(&stack, 20).await;
    assert_eq!((&next["position"], &next["estimated_wait_seconds"]), (&json!(1), &Value::Null));

    // The last to come ask first, and would win if they were let in.
    let fans = (20..=150).rev().map(|customer| fan_wins(&stack, customer, 16));
    let winners = (20..=150).rev().zip(join_all(fans).await).filter(|(_, won)| *won);
    let winners: Vec<_> = winners.map(|(customer, _)| customer).collect();
    assert_eq!(winners, Vec::from_iter((20..40).rev()));
    stack.audit().await;
}

#[tokio::test(start_paused = true)]
async fn people_who_have_gone_keep_a_returned_unit_from_nobody_for_long() {
    let stack = Stack::start().await;
    stack.put_listing("drop", room(50, json!({"quantity": 1, "hold_seconds": 3600}))).await;
    for customer in 0..5 {
        join(&stack, customer).await.expect(201);
    }
    stack.settle().await;
    let hold = reserve(&stack, 0).await.expect(201);
    sleep(Duration::from_secs(70)).await;
    stack.customer("0").act(&hold, "cancel").await.expect(200);
    stack.settle().await;
    for expected in ["lawww", "llaww", "lllaa"] {
        assert_eq!(statuses(&stack, 5).await, expected);
        sleep(Duration::from_secs(61)).await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_pause_gives_back_the_turns_that_were_open_and_no_others() {
    let stack = Stack::start().await;
    stack.put_listing("drop", room(1, json!({}))).await;
    join(&stack, 0).await.expect(201);
    sleep(Duration::from_secs(40)).await;
    join(&stack, 1).await.expect(201);
    sleep(Duration::from_secs(30)).await;
    assert_eq!(statuses(&stack, 2).await, "la");

    change(&stack, "drop", room(1, json!({"paused": true}))).await;
    join(&stack, 2).await.expect(201);
    sleep(Duration::from_secs(200)).await;
    assert_eq!(statuses(&stack, 3).await, "lww");
    change(&stack, "drop", room(1, json!({}))).await;
    sleep(Duration::from_secs(50)).await;
    let until = async |customer| ticket(&stack, customer).await["admitted_until"].to_string();
    assert_eq!(statuses(&stack, 3).await, "laa");
    assert!(until(1).await < until(2).await);
    reserve(&stack, 1).await.expect(201);
    stack.audit().await;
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
    let each_minute = include_bytes!("../../events/sweep.json");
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
