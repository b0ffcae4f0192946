//! Listings and commands, built from the JSON that a client sends. A unit costs 100.

use std::sync::atomic::{AtomicU64, Ordering};

use holdfast_rules::{
    Caller, Id, Keyed, Metadata, Role, Time,
    booking::{Cancel, Edit, Extend, Order, Reserve, Taker, Target},
    inventory::Shard,
    listing::{
        Listing,
        revise::{Revision, Step},
        spec::ListingSpec,
    },
    payment::{Part, Pay, Redeem, Refund},
    queue::{Join, Visitor},
    reservation::Reservation,
    wallet::{EntryKind, Movement, Submit, Transfer},
};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::table::{Answer, Table};

/// The id of the listing that most tests sell.
pub const SHOP: &str = "shop";
/// The only caller who is an operator.
pub const STAFF: &str = "operator";

#[track_caller]
pub fn parse<T: DeserializeOwned>(json: Value) -> T {
    serde_json::from_value(json).unwrap()
}

/// `object` with `fields` added or replaced.
pub fn with(mut object: Value, fields: Value) -> Value {
    object.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    object
}

pub fn new_key() -> String {
    static KEYS: AtomicU64 = AtomicU64::new(0);
    KEYS.fetch_add(1, Ordering::Relaxed).to_string()
}

pub fn stock(quantity: u64) -> Value {
    json!({"kind": "stock", "name": "Shirt", "price": 100, "quantity": quantity})
}

/// Rows named from 1, with a character for each seat: `.` is on sale and `x` is blocked.
pub fn theatre(rows: &[&str]) -> Value {
    let row = |(marks, name): (&&str, usize)| {
        let seats = Vec::from_iter((1..=marks.len()).map(|seat| seat.to_string()));
        let blocked = Vec::from_iter(marks.match_indices('x').map(|(index, _)| &seats[index]));
        json!({"name": name.to_string(), "seats": seats, "blocked": blocked})
    };
    let rows = Vec::from_iter(rows.iter().zip(1..).map(row));
    json!({"kind": "seats", "name": "Gala", "sections": [{"name": "Stalls", "price": 100, "rows": rows}]})
}

/// Open in May and June at 100 a night, and in July at 150.
pub fn hotel(rooms: u64) -> Value {
    json!({"kind": "nights", "name": "Inn", "time_zone": "UTC", "calendar": [
        {"from": "2031-05-01", "to": "2031-07-01", "rooms": rooms, "price": 100},
        {"from": "2031-07-01", "to": "2031-08-01", "rooms": rooms, "price": 150},
    ]})
}

pub fn units(quantity: u64) -> Value {
    json!({"listing": SHOP, "quantity": quantity})
}

pub fn units_of(listing: &str, quantity: u64) -> Value {
    json!({"listing": listing, "quantity": quantity})
}

pub fn at_rate(rate: &str, line: Value) -> Value {
    with(line, json!({"rate": rate}))
}

/// Ten codes that give these terms, one for each customer.
pub fn voucher(terms: Value) -> Value {
    with(stock(10), json!({"price": 0, "per_customer_limit": 1, "voucher": terms}))
}

/// Each is a row and a seat, such as `1-3`.
pub fn seats(names: &[&str]) -> Value {
    let seat = |name: &&str| {
        let (row, seat) = name.split_once('-').unwrap();
        json!({"section": "Stalls", "row": row, "seat": seat})
    };
    json!({"listing": SHOP, "seats": Vec::from_iter(names.iter().map(seat))})
}

/// The dates are a month and a day of 2031, such as `06-10`.
pub fn stay(check_in: &str, check_out: &str, rooms: u64) -> Value {
    let date = |day: &str| format!("2031-{day}");
    with(units(rooms), json!({"check_in": date(check_in), "check_out": date(check_out)}))
}

pub fn revision(id: &str, listing: Value, if_match: Option<u64>) -> Answer<Revision> {
    parse::<ListingSpec>(listing).check(id.parse().unwrap(), if_match, &new_key())
}

pub fn keyed(customer: &str, by: &str, key: &str, body: &Value) -> Keyed {
    Keyed::new(&customer.parse().unwrap(), "test", key, &by.parse().unwrap(), body)
}

pub fn transfer(customer: &str, kind: EntryKind, amount: u64) -> Submit {
    let request = keyed(customer, customer, &new_key(), &json!(amount));
    let movement = Movement { kind, amount, memo: None, reservation: None };
    Submit { transfer: Transfer { request, movement }, if_match: None }
}

pub fn reserve(customer: &str, lines: &[Value]) -> Reserve {
    reserve_as(Taker::Customer, customer, lines)
}

pub fn reserve_as(taker: Taker, customer: &str, lines: &[Value]) -> Reserve {
    let lines = json!(lines);
    let request = keyed(customer, customer, &new_key(), &lines);
    let customer = customer.parse().unwrap();
    let order = Order { customer, lines: parse(lines), taker, expected_total: None };
    Reserve { request, order, pay: false, metadata: Metadata::default(), reference: None }
}

pub fn target(caller: &str, id: Id) -> Target {
    let caller = Caller::new(caller.parse().unwrap(), Role::of_local_token(caller));
    Target { caller, id, if_match: None }
}

fn as_owner(reservation: &Reservation) -> Target {
    target(reservation.customer.as_str(), reservation.id)
}

pub fn edit(cart: &Reservation, lines: &[Value]) -> Edit {
    let target = Target { if_match: Some(cart.version), ..as_owner(cart) };
    let lines = parse(json!(lines));
    Edit { target, lines, taker: Taker::Customer, expected_total: None, key: None, pay: false }
}

/// A change of a sale, by its owner or by [`STAFF`].
pub fn change(by: &str, sale: &Reservation, lines: &[Value]) -> Edit {
    let taker = if by == STAFF { Taker::Staff } else { Taker::Customer };
    Edit { target: target(by, sale.id), taker, key: Some(new_key()), ..edit(sale, lines) }
}

pub fn extend(hold: &Reservation, expires_at: Time) -> Extend {
    Extend { target: target(STAFF, hold.id), expires_at }
}

pub fn cancel(hold: &Reservation) -> Cancel {
    Cancel(as_owner(hold))
}

pub fn pay(hold: &Reservation) -> Pay {
    Pay { target: as_owner(hold), expected_total: None, external: None, part: None, memo: None }
}

/// From the wallet, unless it has an `external` reference.
pub fn pay_part(reservation: &Reservation, amount: u64, external: Option<&str>) -> Pay {
    let part = Some(Part { amount, key: new_key() });
    Pay { part, external: parse(json!(external)), ..pay(reservation) }
}

pub fn refund(sale: &Reservation, body: Value) -> Refund {
    Refund { target: target(STAFF, sale.id), key: new_key(), body: parse(body) }
}

pub fn own_refund(sale: &Reservation, body: Value) -> Refund {
    Refund { target: as_owner(sale), ..refund(sale, body) }
}

/// Redeems from the first line, unless `body` names another.
pub fn redeem(sale: &Reservation, body: Value) -> Redeem {
    let body = parse(with(json!({"line": "1"}), body));
    Redeem { target: target(STAFF, sale.id), key: new_key(), body }
}

pub fn visitor(customer: &str) -> Visitor {
    Visitor { listing: SHOP.parse().unwrap(), customer: customer.parse().unwrap() }
}

pub fn join(customer: &str, wish: Option<Value>) -> Join {
    Join { visitor: visitor(customer), wish: wish.map(parse) }
}

/// Setting the scene.
impl Table {
    /// A table with this listing, in which ana has 1,000.
    pub fn selling(listing: Value) -> Self {
        let mut table = Self::new();
        table.put(SHOP, listing).unwrap();
        table.send(&transfer("ana", EntryKind::Charge, 1_000)).unwrap();
        table
    }

    #[track_caller]
    pub fn hold(&mut self, customer: &str, line: Value) -> Reservation {
        self.send(&reserve(customer, &[line])).unwrap()
    }

    #[track_caller]
    pub fn buy(&mut self, customer: &str, line: Value) -> Reservation {
        self.send(&Reserve { pay: true, ..reserve(customer, &[line]) }).unwrap()
    }

    pub fn order(&mut self, customer: &str, lines: &[Value]) -> Answer<Reservation> {
        self.send(&Reserve { pay: true, ..reserve(customer, lines) })
    }

    /// The units of a stock or pool that are off sale.
    pub fn taken(&self, listing: &str) -> u64 {
        let shards = self.all::<Shard>().into_iter().filter(|it| it.listing.as_str() == listing);
        shards.map(|shard| shard.taken).sum()
    }

    pub fn put(&mut self, id: &str, listing: Value) -> Answer<Listing> {
        self.publish(&revision(id, listing, None)?)
    }

    pub fn advance(&mut self, revision: &Revision, fence: Option<u64>) -> Answer<Step> {
        self.run(|tx| revision.advance(tx, fence))
    }

    /// Takes a revision through all of its steps.
    pub fn publish(&mut self, revision: &Revision) -> Answer<Listing> {
        let mut step = self.advance(revision, None)?;
        while let Step::Edit(fence, edits) = step {
            for edit in &edits {
                self.run(|tx| {
                    holdfast_rules::listing::revise::edit(tx, &revision.id, fence, edit)
                })?;
            }
            step = self.advance(revision, Some(fence))?;
        }
        let Step::Published(listing) = step else { panic!("another change is unfinished") };
        Ok(*listing)
    }
}
