//! A hotel with eight room types, from a guest's search to the list of who is in the house.

use serde_json::{Value, json};

use crate::support::{Client, Request, Stack, nights};

const ROOMS: [&str; 8] = ["single", "twin", "double", "queen", "king", "family", "loft", "suite"];
const FUNDS: u64 = 1_000_000;

/// Two rooms of each type, from 10,000 a night in steps of 2,000. The suite is for three nights or more.
async fn open() -> Stack {
    let stack = Stack::start().await;
    for (room, step) in ROOMS.into_iter().zip(0..) {
        let mut listing = nights(2, 10_000 + 2_000 * step);
        listing["group"] = "hotel".into();
        listing["deposit_percent"] = 20.into();
        listing["fees"] = json!([{"name": "VAT", "percent": 6}]);
        listing["cancellation"] = json!([
            {"hours_before": 168, "keep_percent": 0}, {"hours_before": 24, "keep_percent": 10}]);
        listing["rates"] = json!([
            {"name": "saver", "percent_off": 15, "cancellation": [], "deposit_percent": 100}]);
        match room {
            "suite" => listing["min_nights"] = 3.into(),
            _ => listing["rates"][0]["min_nights"] = 2.into(),
        }
        stack.customer("catalog").put(&format!("/listings/{room}"), listing).await.expect(201);
    }
    for guest in ["ann", "bob"] {
        stack.fund(guest, FUNDS).await;
    }
    stack
}

fn june(day: u64) -> String {
    format!("2031-06-{day:02}")
}

fn stay(room: &str, from: u64, to: u64, rate: Option<&str>) -> Value {
    json!([{"listing": room, "check_in": june(from), "check_out": june(to), "rate": rate}])
}

async fn search(stack: &Stack, room: &str, from: u64, to: u64) -> Value {
    let path = format!("/availability?group=hotel&from={}&to={}", june(from), june(to));
    let offers = stack.anonymous().list(&path).await;
    assert_eq!(offers.len(), ROOMS.len());
    offers.into_iter().find(|offer| offer["listing"] == room).unwrap()
}

/// Prices each night of June at 13,000 and its day.
async fn reprice(stack: &Stack, room: &str) {
    let night = |day| json!({"from": june(day), "to": june(day + 1), "price": 13_000 + day});
    let body = json!({"calendar": Value::from_iter((1..30).map(night))}).to_string();
    let patch = stack.customer("catalog").request("PATCH", &format!("/listings/{room}"), body);
    patch.key("prices").await.expect(200);
    stack.settle().await;
}

fn path(booking: &Value, action: &str) -> String {
    format!("/reservations/{}/{action}", booking["id"].as_str().unwrap())
}

fn pay(guest: &Client, booking: &Value, amount: &Value) -> Request {
    guest.post(&path(booking, "pay"), json!({"amount": amount}))
}

#[tokio::test(start_paused = true)]
async fn a_search_quotes_what_each_rate_then_costs() {
    let stack = open().await;
    reprice(&stack, "twin").await;
    let twin = search(&stack, "twin", 10, 13).await;
    let quotes = json!([{"rate": null, "amount": 41_376}, {"rate": "saver", "amount": 35_172}]);
    assert_eq!((&twin["price"], &twin["quotes"]), (&json!(39_033), &quotes));
    for quote in quotes.as_array().unwrap() {
        let lines = stay("twin", 10, 13, quote["rate"].as_str());
        let order = json!({"lines": lines, "expected_total": quote["amount"], "pay": true});
        stack.customer("ann").post("/reservations", order).await.expect(201);
    }
    stack.settle().await;
    assert_eq!(search(&stack, "twin", 12, 14).await["available"], 0);

    let one_night = search(&stack, "single", 10, 11).await;
    assert_eq!(one_night["quotes"], json!([{"rate": null, "amount": 10_600}]));
    let too_short = search(&stack, "suite", 10, 12).await;
    assert_eq!((&too_short["available"], &too_short["quotes"]), (&json!(0), &json!([])));
    assert_eq!(search(&stack, "suite", 10, 13).await["available"], 2);
    stack.audit().await;
}

#[tokio::test(start_paused = true)]
async fn a_flexible_stay_takes_a_deposit_moves_and_is_cancelled_and_a_saver_cannot_be() {
    let stack = open().await;
    let (ann, bob) = (stack.customer("ann"), stack.customer("bob"));
    let hold = ann.reserve(stay("twin", 10, 13, None)).await.expect(201);
    assert_eq!(["total", "deposit"].map(|field| &hold[field]), [38_160, 7_632]);
    let booking = pay(&ann, &hold, &hold["deposit"]).await.expect(200);
    assert_eq!((&booking["status"], booking.get("deposit")), (&json!("paid"), None));
    assert_eq!(ann.act(&booking, "pay").await.expect(200)["due"], 30_528);

    let saver = bob.reserve(stay("twin", 10, 13, Some("saver"))).await.expect(201);
    assert_eq!(saver.get("deposit"), None);
    bob.act(&saver, "pay").await.expect(200);
    bob.act(&saver, "refund").await.refused(403, "forbidden");

    // The two nights that she keeps cost what they did.
    reprice(&stack, "twin").await;
    let later = json!({"lines": stay("twin", 11, 14, None)});
    let moving = ann.put(&path(&booking, "lines"), later).key("move").await.expect(200);
    let moved = pay(&ann, &booking, &moving["pending_change"]["due"]).await.expect(200);
    assert_eq!(moved["lines"][0]["check_in"], june(11));
    assert_eq!(moved["total"], 2 * 12_720 + 13_794);

    let refusal = ann.act(&booking, "cancel").await.refused(409, "wrong_state");
    assert!(refusal["detail"].as_str().unwrap().ends_with("call refund"), "{refusal}");
    let all = json!({"expected_amount": moved["refundable"]["amount"]});
    ann.post(&path(&booking, "refund"), all).await.expect(200);
    assert_eq!(stack.balance("ann").await, FUNDS);
    stack.settle().await;
    assert_eq!(search(&stack, "twin", 10, 14).await["available"], 1);
    stack.audit().await;
}

#[tokio::test(start_paused = true)]
async fn one_list_has_the_guests_of_every_room_type() {
    let stack = open().await;
    let (ann, door) = (stack.customer("ann"), stack.customer("door"));
    for (room, to) in ROOMS.into_iter().zip(9..) {
        let order = json!({"lines": stay(room, 8, to, None), "pay": true});
        let booking = ann.post("/reservations", order).await.expect(201);
        door.post(&path(&booking, "redeem"), json!({"line": "1"})).await.expect(200);
    }
    stack.settle().await;

    let lists = [("staying", json!(["suite", "loft"])), ("check_out", json!(["family"]))];
    for (filter, rooms) in lists {
        let list = format!("/reservations?{filter}={}&status=paid", june(14));
        let guests = stack.customer("support").list(&list).await;
        let found = guests.iter().map(|booking| booking["lines"][0]["listing"].clone());
        assert_eq!(Value::from_iter(found), rooms);
        assert_eq!(stack.customer("bob").list(&list).await.len(), 0);
        door.get(&list).await.refused(403, "forbidden");
        door.get(&format!("{list}&customer=me")).await.expect(200);
    }
    stack.audit().await;
}
