//! Things to sell, and orders for them.

use std::collections::BTreeMap;

use anyhow::Result;
use jiff::ToSpan;
use jiff::civil::{Date, date};
use serde_json::{Value, json};

use super::Size;
use super::client::Api;

pub const PRICE: u64 = 100;
/// Enough for any run.
pub const FORTUNE: u64 = 1_000_000_000_000;
const FIRST_NIGHT: Date = date(2099, 1, 1);
/// No hold lapses during a run, unless it is meant to.
const HOLD_SECONDS: u64 = 86_400;
/// One customer makes every hold of a run.
const HOLD_LIMIT: u64 = 1_000_000_000;
const LONG_ROWS: usize = 20;
/// A full page of `GET /availability`.
const PRODUCTS: usize = 100;

pub fn stock(quantity: usize) -> Value {
    json!({"kind": "stock", "name": "Bench", "hold_seconds": HOLD_SECONDS, "hold_limit": HOLD_LIMIT, "price": PRICE, "quantity": quantity})
}

pub fn seats(sections: usize, rows: usize, width: usize) -> Value {
    let names = |count: usize| (1..=count).map(|number| number.to_string());
    let labels: Value = names(width).collect();
    let rows: Value = names(rows).map(|name| json!({"name": name, "seats": labels})).collect();
    let sections: Value =
        names(sections).map(|name| json!({"name": name, "price": PRICE, "rows": rows})).collect();
    json!({"kind": "seats", "name": "Bench", "hold_seconds": HOLD_SECONDS, "hold_limit": HOLD_LIMIT, "sections": sections})
}

/// For three years.
pub fn rooms(rooms: u64) -> Value {
    let calendar = [
        json!({"from": FIRST_NIGHT, "to": FIRST_NIGHT + 3.years(), "rooms": rooms, "price": PRICE}),
    ];
    json!({"kind": "nights", "name": "Bench", "hold_seconds": HOLD_SECONDS, "hold_limit": HOLD_LIMIT, "time_zone": "UTC", "calendar": calendar})
}

pub fn with(mut listing: Value, term: &str, value: Value) -> Value {
    listing[term] = value;
    listing
}

/// The lines of an order for one unit, or for the best seat.
pub fn unit(listing: &str) -> Value {
    json!([{"listing": listing, "quantity": 1}])
}

pub fn seat(listing: &str, row: usize, seat: usize) -> Value {
    let seat = json!({"section": "1", "row": row.to_string(), "seat": seat.to_string()});
    json!([{"listing": listing, "seats": [seat]}])
}

pub fn stay(listing: &str, nights: i32, rooms: u64) -> Value {
    let check_out = FIRST_NIGHT + nights.days();
    json!([{"listing": listing, "check_in": FIRST_NIGHT, "check_out": check_out, "quantity": rooms}])
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Goods {
    Hall,
    LongRows,
    TinySections,
    Stadium,
    Stock,
    Hotel,
    WaitingRoom,
}

impl Goods {
    pub fn label(self, size: Size) -> String {
        match self {
            Self::Hall => "1000 seats".into(),
            Self::LongRows => format!("{LONG_ROWS} rows of 500"),
            Self::TinySections => format!("{} sections of 4", size.seats / 75),
            Self::Stadium => format!("{} seats", size.seats),
            Self::Stock => format!("{} units", size.units),
            Self::Hotel => "3 years of nights".into(),
            Self::WaitingRoom => "waiting room".into(),
        }
    }

    /// A small change: a delivery, a blocked seat, or a year's prices.
    pub fn patch(self) -> Value {
        match self {
            Self::Stock | Self::WaitingRoom => json!({"quantity_change": 1}),
            Self::Hotel => {
                let price = PRICE + fastrand::u64(..PRICE);
                json!({"calendar": [{"from": FIRST_NIGHT, "to": FIRST_NIGHT + 1.year(), "price": price}]})
            }
            _ => json!({"block": seat("", 1, fastrand::usize(1..=4))[0]["seats"]}),
        }
    }

    pub fn listing(self, size: Size) -> Value {
        match self {
            Self::Hall => seats(1, 40, 25),
            Self::LongRows => seats(1, LONG_ROWS, 500),
            Self::TinySections => seats(size.seats / 75, 1, 4),
            Self::Stadium => seats(size.seats / 3_000, 60, 50),
            Self::Stock => stock(size.units),
            Self::Hotel => rooms(100_000),
            Self::WaitingRoom => {
                with(stock(1), "admission", json!({"mode": "waiting_room", "per_second": 50}))
            }
        }
    }
}

#[derive(Clone, Copy)]
pub enum Order {
    Seat,
    Best(Goods),
    Unit,
    Stay(i32),
    /// Seats in 20 rows, 4 lines of stock and a stay.
    Cart,
    /// Three each of 40 products in one pool, with a rate, fees and a voucher.
    Basket,
}

impl Order {
    pub fn label(self, size: Size) -> String {
        match self {
            Self::Seat => "a named seat".into(),
            Self::Best(goods) => format!("best 2 of {}", goods.label(size)),
            Self::Unit => "a unit of stock".into(),
            Self::Stay(nights) => format!("{nights} nights"),
            Self::Cart => "25 lines".into(),
            Self::Basket => "40 products, a pool and a voucher".into(),
        }
    }
}

/// One rich customer, and listings that are created when first needed.
pub struct Shop {
    pub api: Api,
    pub size: Size,
    pub customer: String,
    listings: BTreeMap<Goods, String>,
    /// Named seats are handed out by number, from a listing of their own.
    named: (String, usize),
    products: Vec<String>,
    voucher: String,
}

impl Shop {
    pub async fn open(api: &Api, size: Size) -> Result<Self> {
        let customer = api.customer_with(FORTUNE).await?;
        let named = (api.create(Goods::LongRows.listing(size)).await?, 0);
        let voucher =
            api.create(with(stock(size.units), "voucher", json!({"amount_off": 1000}))).await?;
        let (listings, products) = (BTreeMap::new(), Vec::new());
        Ok(Self { api: api.clone(), size, customer, listings, named, products, voucher })
    }

    pub async fn products(&mut self) -> Result<&[String]> {
        if self.products.is_empty() {
            let pool = self.api.create(json!({"kind": "pool", "name": "Bench"})).await?;
            let mut product = with(stock(10_000), "pool", pool.into());
            product["rates"] = json!([{"name": "member", "percent_off": 5}]);
            product["fees"] = json!([{"name": "tax", "percent": 8.875}]);
            for _ in 0..PRODUCTS {
                self.products.push(self.api.create(product.clone()).await?);
            }
        }
        Ok(&self.products)
    }

    pub async fn listing(&mut self, goods: Goods) -> Result<String> {
        if !self.listings.contains_key(&goods) {
            self.listings.insert(goods, self.api.create(goods.listing(self.size)).await?);
        }
        Ok(self.listings[&goods].clone())
    }

    /// Lines that can all be had.
    pub async fn lines(&mut self, order: Order) -> Result<Value> {
        Ok(match order {
            Order::Seat => self.next_seat().await?,
            Order::Best(goods) => json!([{"listing": self.listing(goods).await?, "quantity": 2}]),
            Order::Unit => unit(&self.listing(Goods::Stock).await?),
            Order::Stay(nights) => stay(&self.listing(Goods::Hotel).await?, nights, 1),
            Order::Cart => {
                let mut orders = vec![unit(&self.listing(Goods::Stock).await?); 4];
                orders.push(stay(&self.listing(Goods::Hotel).await?, 2, 1));
                for _ in 0..LONG_ROWS {
                    orders.push(self.next_seat().await?);
                }
                orders.into_iter().map(|mut lines| lines[0].take()).collect()
            }
            Order::Basket => {
                let voucher = unit(&self.voucher)[0].take();
                let line = |id| json!({"listing": id, "quantity": 3, "rate": "member"});
                self.products().await?[..40].iter().map(line).chain([voucher]).collect()
            }
        })
    }

    async fn next_seat(&mut self) -> Result<Value> {
        if self.named.1 == LONG_ROWS * 500 {
            self.named = (self.api.create(Goods::LongRows.listing(self.size)).await?, 0);
        }
        let (listing, taken) = &mut self.named;
        let line = seat(listing, *taken % LONG_ROWS + 1, *taken / LONG_ROWS + 1);
        *taken += 1;
        Ok(line)
    }
}
