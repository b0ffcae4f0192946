//! What a seed draws before anything happens: a few small listings, the faults and a theme.
//!
//! Each scene leaves most features out, so that those it has meet each other often.

use std::time::Duration;

use fastrand::Rng;
use holdfast_rules::Time;
use serde_json::{Value, json};

use super::offers::Offers;
use crate::Faults;

pub const CUSTOMERS: [&str; 6] = ["ana", "ben", "cho", "dev", "eva", "fay"];
/// Spans the end of a month, and so two slots.
const NIGHTS: [&str; 5] = ["2031-01-30", "2031-01-31", "2031-02-01", "2031-02-02", "2031-02-03"];
/// More rows, and more shards, than one transaction holds.
const ARENA_ROWS: usize = 101;
const WAREHOUSE_UNITS: u64 = 101_000;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Theme {
    Shopping,
    Wallets,
    Revisions,
    Cards,
    Changes,
    WaitingRoom,
    Waitlist,
}

/// One of the listings that a history can sell.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Product {
    Gala,
    Arena,
    Shirts,
    Warehouse,
    Inn,
}

pub struct Scene {
    pub theme: Theme,
    pub products: Vec<Product>,
    pub offers: Offers,
    pub customers: &'static [&'static str],
    pub faults: Faults,
    /// For each write: the function dies, and the write lands up to ten seconds later.
    pub orphaned_writes: f64,
    /// Whether the sweep runs as it does on AWS, or in single passes, which cost far less CPU.
    pub scheduled_sweep: bool,
    /// Whether all requests come with duplicates, and many transactions stay half visible for them.
    pub always_duplicates: bool,
    /// Whether slow card payments take longer than any hold.
    pub slow_card_payments: bool,
    /// The time over which visitors arrive.
    pub arrival_period: Duration,
}

pub fn pick<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())]
}

pub fn weighted<T: Copy>(rng: &mut Rng, choices: &[(u32, T)]) -> T {
    let mut draw = rng.u32(..choices.iter().map(|(weight, _)| weight).sum::<u32>());
    for &(weight, choice) in choices {
        if draw < weight {
            return choice;
        }
        draw -= weight;
    }
    unreachable!("the draw is below the sum of the weights")
}

pub fn one_in(rng: &mut Rng, times: u32) -> bool {
    rng.u32(..times) == 0
}

impl Scene {
    pub fn draw(rng: &mut Rng) -> Self {
        use {Product::*, Theme::*};
        let themes = [
            (7, Shopping),
            (3, Wallets),
            (4, Revisions),
            (6, Cards),
            (4, Changes),
            (1, WaitingRoom),
            (1, Waitlist),
        ];
        let theme = weighted(rng, &themes);
        let mut products = vec![Gala, Shirts, Inn];
        rng.shuffle(&mut products);
        products.truncate(if theme == Shopping { rng.usize(1..=3) } else { 1 });
        if theme == Revisions && one_in(rng, 4) {
            products = vec![pick(rng, &[Arena, Warehouse])];
        }
        let has_offers = !matches!(theme, Wallets | WaitingRoom | Waitlist) && rng.bool();
        let offers = if has_offers { Offers::draw(rng) } else { Offers::default() };
        let customers = match theme {
            Wallets => 1,
            WaitingRoom | Waitlist => CUSTOMERS.len(),
            _ => rng.usize(1..=4),
        };

        let always_duplicates = matches!(theme, Shopping | Revisions) && one_in(rng, 5);
        // A wallet queues only after many lost commits, which a long lock brings about.
        let sluggish = always_duplicates || (theme == Wallets && rng.bool());
        let level = pick(rng, &[0.0, 0.01, 0.03, 0.06]);
        let mut chance = |times: f64| if rng.bool() { level * times } else { 0.0 };
        let orphaned_writes = chance(3.0);
        let faults = Faults {
            lost_responses: chance(1.0),
            late_responses: chance(1.0),
            late_landings: chance(1.0),
            server_errors: chance(1.0),
            kills: chance(1.0),
            slow_transactions: if sluggish { 0.6 } else { chance(6.0) },
            unprocessed_keys: chance(3.0),
            failed_events: chance(4.0),
            repeated_batches: chance(3.0),
            clock_skew: Duration::from_millis(pick(rng, &[0, 500])),
        };
        Self {
            theme,
            products,
            offers,
            customers: &CUSTOMERS[..customers],
            faults,
            orphaned_writes,
            always_duplicates,
            scheduled_sweep: theme == Shopping && one_in(rng, 20),
            slow_card_payments: matches!(theme, Cards | Changes) && one_in(rng, 3),
            arrival_period: Duration::from_millis(pick(
                rng,
                &[20, 500, if theme == Wallets { 20 } else { 4000 }],
            )),
        }
    }

    pub fn has_queue(&self) -> bool {
        matches!(self.theme, Theme::WaitingRoom | Theme::Waitlist)
    }

    /// A whole listing. There are few choices, so that revisions often undo each other.
    pub fn listing(&self, rng: &mut Rng, product: Product, now: Time) -> Value {
        let mut listing = product.inventory(rng);
        let soon = |rng: &mut Rng| json!(now + Duration::from_millis(rng.u64(300..4000)));
        listing["hold_seconds"] = pick(rng, &[1, 3, 10, 30]).into();
        if self.theme == Theme::Changes {
            listing["hold_seconds"] = pick(rng, &[2, 30]).into();
        }
        if one_in(rng, 4) {
            listing["per_customer_limit"] = rng.u64(2..=4).into();
        }
        if one_in(rng, 4) {
            listing["hold_limit"] = rng.u64(3..=4).into();
        }
        if one_in(rng, 3) {
            listing["deposit_percent"] = 50.into();
        }
        if !one_in(rng, 4) {
            listing["starts_at"] = json!(now + Duration::from_secs(86_400));
            listing["cancellation"] =
                json!([{"hours_before": 1, "keep_percent": pick(rng, &[0, 30])}]);
        }
        self.offers.add_to_listing(rng, product, &mut listing);
        if self.has_queue() {
            let early = pick(rng, &["arrival", "shuffle"]);
            listing["hold_seconds"] = rng.u64(1..=2).into();
            listing["admission"] = match self.theme {
                Theme::Waitlist => json!({"mode": "waitlist", "early": early}),
                _ => json!({"mode": "waiting_room", "early": early, "per_second": rng.u64(2..=4),
                    "window_seconds": rng.u64(1..=3)}),
            };
            if rng.bool() {
                listing["opens_at"] = soon(rng);
            }
        } else if one_in(rng, if self.orphaned_writes > 0.0 { 2 } else { 8 }) {
            listing["closes_at"] = soon(rng);
        }
        listing
    }
}

impl Product {
    pub fn id(self) -> String {
        format!("{self:?}").to_lowercase()
    }

    fn inventory(self, rng: &mut Rng) -> Value {
        let price = weighted(rng, &[(5, 100), (4, 200), (1, 0)]);
        let row = |name: usize, seats: usize| {
            let seats = Vec::from_iter((1..=seats).map(|seat| seat.to_string()));
            json!({"name": name.to_string(), "seats": seats})
        };
        let stalls = |rows: Vec<Value>| json!({"kind": "seats", "sections": [{"name": "Stalls", "price": price, "rows": rows}]});
        let stock = |quantity: u64| json!({"kind": "stock", "price": price, "quantity": quantity});
        match self {
            Self::Gala => {
                let rows = 1..=pick(rng, &[1, 2, 2]);
                let mut rows = Vec::from_iter(rows.map(|name| row(name, rng.usize(3..=4))));
                if one_in(rng, 4) {
                    rows[0]["blocked"] = json!(["1"]);
                }
                if one_in(rng, 3) {
                    rows[0]["aisles_after"] = json!(["2"]);
                    rows[0]["prices"] = json!({"2": 300});
                }
                if one_in(rng, 4) {
                    rows[0]["tags"] = json!({"3": "wheelchair"});
                }
                stalls(rows)
            }
            Self::Arena => {
                let rows = pick(rng, &[2, ARENA_ROWS, ARENA_ROWS]);
                let seats = rng.usize(3..=4);
                stalls((1..=rows).map(|name| row(name, seats)).collect())
            }
            Self::Shirts => stock(pick(rng, &[3, 5, 9, 12, 17])),
            Self::Warehouse => stock(pick(rng, &[5, WAREHOUSE_UNITS])),
            Self::Inn => json!({"kind": "nights", "time_zone": "UTC", "calendar": [
                {"from": NIGHTS[0], "to": NIGHTS[2], "rooms": rng.u64(2..=3), "price": price},
                {"from": NIGHTS[2], "to": NIGHTS[4], "rooms": rng.u64(2..=3), "price": 100},
            ]}),
        }
    }

    pub fn patch(self, rng: &mut Rng) -> Value {
        if one_in(rng, 5) {
            return json!({"per_customer_limit": pick(rng, &[None, Some(4)])});
        }
        match self {
            Self::Gala | Self::Arena => {
                let seat =
                    json!({"section": "Stalls", "row": "1", "seat": rng.u64(1..=3).to_string()});
                json!({pick(rng, &["block", "unblock"]): [seat]})
            }
            Self::Shirts => json!({"quantity_change": pick(rng, &[-3, -1, 1, 9])}),
            Self::Warehouse => {
                json!({"quantity_change": pick(rng, &[-1, 1, WAREHOUSE_UNITS as i64])})
            }
            Self::Inn => {
                let (field, value) = pick(rng, &[("rooms", 1), ("rooms", 3), ("price", 300)]);
                json!({"calendar": [{"from": NIGHTS[1], "to": NIGHTS[rng.usize(2..=4)], field: value}]})
            }
        }
    }

    pub fn line(self, rng: &mut Rng) -> Value {
        let listing = self.id();
        let quantity = pick(rng, &[1, 1, 2, 2, 3]);
        match self {
            Self::Gala | Self::Arena if one_in(rng, 3) => {
                json!({"listing": listing, "quantity": quantity, "together": rng.bool()})
            }
            Self::Gala | Self::Arena => {
                let row = pick(rng, &["1", "1", "2"]);
                let first = rng.usize(1..=3);
                let seat = |seat: usize| json!({"section": "Stalls", "row": row, "seat": seat.to_string()});
                json!({"listing": listing, "seats": Vec::from_iter((first..first + quantity.min(2)).map(seat))})
            }
            Self::Shirts | Self::Warehouse => json!({"listing": listing, "quantity": quantity}),
            Self::Inn => {
                let first = rng.usize(..3);
                let nights = rng.usize(1..=2);
                json!({"listing": listing, "quantity": quantity.min(2),
                    "check_in": NIGHTS[first], "check_out": NIGHTS[first + nights]})
            }
        }
    }
}
