//! Listings and lines, in few words.

use serde_json::{Value, json};

/// One section, `Stalls`, with rows `A`, `B`… of seats `1` to `width`.
pub fn seats(rows: usize, width: u32, price: u64) -> Value {
    let labels: Vec<_> = (1..=width).map(|seat| seat.to_string()).collect();
    let rows: Value =
        ('A'..='Z').take(rows).map(|row| json!({"name": row, "seats": labels})).collect();
    json!({"kind": "seats", "name": "Gala", "sections": [{"name": "Stalls", "price": price, "rows": rows}]})
}

pub fn stock(quantity: u64, price: u64) -> Value {
    json!({"kind": "stock", "name": "Laptop", "quantity": quantity, "price": price})
}

pub fn pool(quantity: Option<u64>) -> Value {
    json!({"kind": "pool", "name": "Tour", "quantity": quantity})
}

/// Rooms for June, July and August 2031, which are ahead of a `Stack`'s clock.
pub fn nights(rooms: u32, price: u64) -> Value {
    let summer = json!({"from": "2031-06-01", "to": "2031-09-01", "rooms": rooms, "price": price});
    json!({"kind": "nights", "name": "Double room", "time_zone": "Asia/Seoul", "calendar": [summer]})
}

/// A reservation's line for one seat of a [`seats`] listing.
pub fn seat(listing: &str, row: &str, seat: usize) -> Value {
    json!({"listing": listing, "seats": [{"section": "Stalls", "row": row, "seat": seat.to_string()}]})
}

/// The listing with a `hold_limit` that no test reaches.
pub fn unlimited(mut listing: Value) -> Value {
    listing["hold_limit"] = 1_000_000_000.into();
    listing
}
