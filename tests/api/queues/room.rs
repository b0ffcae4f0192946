//! The waiting room.

use super::*;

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
