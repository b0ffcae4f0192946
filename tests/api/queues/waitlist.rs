//! The waitlist.

use super::*;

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
