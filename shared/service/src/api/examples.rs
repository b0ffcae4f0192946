//! Pieces that the examples of several endpoints share.

use serde_json::{Value, json};

pub const RESERVATION: &str = "5d41a0c27be94f6c8e13d07a92b6f4e8";
const NOW: &str = "2031-05-01T10:00:00.000Z";

pub fn seat() -> Value {
    json!({"section": "Stalls", "row": "A", "seat": "1"})
}

pub fn gala() -> Value {
    let rows = [json!({"name": "A", "seats": ["1", "2", "3", "4", "5", "6"]})];
    let sections = [json!({"name": "Stalls", "price": 50_000, "rows": rows})];
    json!({"kind": "seats", "name": "Winter gala", "sections": sections})
}

pub fn named_seat() -> Value {
    json!({"listing": "gala", "seats": [seat()]})
}

pub fn laptop() -> Value {
    json!({"listing": "laptop", "quantity": 1})
}

pub fn card() -> Value {
    json!({"confirmation_token": "ctoken_1NnQUf2eZvKYlo2C", "return_url": "https://shop.example/paid"})
}

pub fn page(item: Value) -> Value {
    json!({"items": [item], "next": null})
}

pub fn paid() -> Value {
    let money = json!({"paid": 50_000, "due": 0, "payments": [payment()]});
    let paid = json!({"status": "paid", "payment": {"method": "wallet"}, "version": 2});
    with(with(held(), money), paid)
}

pub fn payment() -> Value {
    json!({
        "id": "0c6f3e81a95d47b2b8e4d1f7a2c05e39",
        "kind": "payment",
        "method": "wallet",
        "amount": 50_000,
        "status": "succeeded",
        "by": "alice",
        "created_at": NOW,
        "sequence": 2,
        "balance_after": 50_000,
    })
}

pub fn listed_for_staff() -> Value {
    with(listed(), json!({"metadata": {}}))
}

/// `object` with the fields of `changes` set.
pub fn with(mut object: Value, changes: Value) -> Value {
    for (name, value) in changes.as_object().into_iter().flatten() {
        object[name] = value.clone();
    }
    object
}

pub fn charged() -> Value {
    json!({
        "id": "b7e2c90d1f3a48568c04ae6f25d9713b",
        "customer": "alice",
        "kind": "charge",
        "amount": 100_000,
        "balance_after": 100_000,
        "sequence": 1,
        "by": "operator",
        "created_at": NOW,
    })
}

pub fn listed() -> Value {
    json!({
        "id": "gala",
        "version": 1,
        "kind": "seats",
        "name": "Winter gala",
        "hold_seconds": 300,
        "hold_limit": 20,
        "paused": false,
        "visibility": "public",
        "display": {},
    })
}

pub fn line() -> Value {
    json!({"id": "1", "listing": "gala", "quantity": 1, "seats": [seat()], "amount": 50_000, "discount": 0, "fees": 0})
}

pub fn held() -> Value {
    json!({
        "id": RESERVATION,
        "customer": "alice",
        "status": "held",
        "lines": [line()],
        "total": 50_000,
        "paid": 0,
        "due": 50_000,
        "refunded": 0,
        "payments": [],
        "expires_at": "2031-05-01T10:05:00.000Z",
        "version": 1,
        "created_at": NOW,
        "metadata": {},
    })
}

pub fn ticket(status: &str, position: u32, wait: u32) -> Value {
    json!({
        "status": status,
        "position": position,
        "estimated_wait_seconds": wait,
        "poll_after_seconds": 5,
        "sold_out": false,
    })
}
