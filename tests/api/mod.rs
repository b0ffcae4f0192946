//! What each route does, one caller at a time.

mod bad_input;
mod best_seats;
mod browse;
mod cancelled_listings;
mod carts;
mod changes;
mod forgetting;
mod hold_limit;
mod holds;
mod keys;
mod listings;
mod money;
mod nights;
mod passes;
mod patches;
mod pools;
mod prices;
mod queues;
mod refunds;
mod revisions;
mod roles;
mod sale;
mod search;
mod seat_plans;
mod sizes;
mod stock;
mod visibility;
mod wallets;

use std::time::Duration;

use serde_json::{Value, json};

use crate::support::{Client, Request, Stack};

const HOLD: Duration = Duration::from_secs(300);

/// `base` with the fields of `more` added or replaced.
fn with(mut base: Value, more: Value) -> Value {
    base.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    base
}

fn units(listing: &str, quantity: u64) -> Value {
    json!({"listing": listing, "quantity": quantity})
}

/// `from` and `to` are dates in 2031, as `06-10`.
fn stay(listing: &str, from: &str, to: &str) -> Value {
    json!({"listing": listing, "check_in": format!("2031-{from}"), "check_out": format!("2031-{to}")})
}

fn path(reservation: &Value, action: &str) -> String {
    format!("/reservations/{}/{action}", reservation["id"].as_str().unwrap())
}

fn buy(client: &Client, lines: Value) -> Request {
    client.post("/reservations", json!({"lines": lines, "pay": true}))
}

/// A line's seats, as `A1 A2`.
fn seats_of(line: &Value) -> String {
    let name = |seat: &Value| ["row", "seat"].map(|part| seat[part].as_str().unwrap()).concat();
    line["seats"].as_array().unwrap().iter().map(name).collect::<Vec<_>>().join(" ")
}

/// What is left, once no cache can hide it.
async fn left(stack: &Stack, listing: &str) -> u64 {
    stack.settle().await;
    stack.available(listing).await
}

/// Changes a listing and waits until that has taken effect.
async fn change(stack: &Stack, id: &str, listing: Value) {
    stack.put_listing(id, listing).await;
    stack.settle().await;
}
