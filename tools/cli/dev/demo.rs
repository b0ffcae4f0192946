//! Listings to try things on, created through the API like any others.

use anyhow::{Result, ensure};
use axum::http::{Request, StatusCode};
use holdfast_local::runtime::Gateway;
use jiff::{Timestamp, ToSpan};
use serde_json::{Value, json};

const HOTEL_TIME_ZONE: &str = "Asia/Seoul";

/// Creates each demo listing that is absent, and leaves the others as they have been edited.
pub async fn seed(gateway: &Gateway) -> Result<()> {
    for (id, listing) in listings()? {
        let request = Request::put(format!("/listings/{id}"))
            .header("authorization", "Bearer operator")
            .header("if-none-match", "*");
        let reply = gateway.handle(request.body(listing.to_string().into())?).await;
        if reply.status() == StatusCode::PRECONDITION_FAILED {
            continue;
        }
        let problem = String::from_utf8_lossy(reply.body());
        ensure!(reply.status().is_success(), "cannot create the demo listing {id}: {problem}");
    }
    Ok(())
}

fn listings() -> Result<[(&'static str, Value); 5]> {
    let today = Timestamp::now().in_tz(HOTEL_TIME_ZONE)?.date();
    let nights = |from: i32, to: i32, rooms: u32, price: u32| json!({"from": today + from.days(), "to": today + to.days(), "rooms": rooms, "price": price});
    let gala = json!({
        "kind": "seats",
        "name": "Winter gala",
        "rates": [{"name": "child", "percent_off": 50}],
        "sections": [
            section("Stalls", 50_000, "ABCDEFGHJK", 24),
            section("Circle", 35_000, "ABCDE", 20),
            section("Balcony", 20_000, "ABCD", 16),
        ],
    });
    let laptop = json!({
        "kind": "stock",
        "name": "Laptop",
        "price": 10_000,
        "quantity": 50,
        "per_customer_limit": 1,
    });
    let double = json!({
        "kind": "nights",
        "name": "Double room",
        "time_zone": HOTEL_TIME_ZONE,
        "calendar": [nights(0, 730, 10, 120_000), nights(14, 21, 3, 180_000)],
    });
    let club = json!({
        "kind": "stock",
        "name": "Late show at the jazz club",
        "price": 30_000,
        "quantity": 80,
        "per_customer_limit": 4,
        "fees": [{"name": "booking", "amount": 2_000}],
        "admission": {"mode": "waiting_room", "per_second": 2, "window_seconds": 300},
    });
    let welcome = json!({
        "kind": "stock",
        "name": "Welcome discount",
        "price": 0,
        "quantity": 1_000,
        "per_customer_limit": 1,
        "voucher": {"percent_off": 10},
    });
    Ok([
        ("gala", gala),
        ("laptop", laptop),
        ("double", double),
        ("club", club),
        ("WELCOME10", welcome),
    ])
}

fn section(name: &str, price: u32, rows: &str, width: u32) -> Value {
    let seats: Vec<_> = (1..=width).map(|seat| seat.to_string()).collect();
    let rows: Value = rows.chars().map(|row| json!({"name": row, "seats": seats})).collect();
    json!({"name": name, "price": price, "rows": rows})
}
