//! Rates and fees, and that their parts always add up.

use holdfast_rules::{
    Percent,
    booking::{Edit, Reserve, Taker},
    inventory::Lot,
    price,
    reservation::{Line, Reservation, Status},
    wallet::EntryKind,
};
use proptest::{
    prelude::*,
    test_runner::{Config, RngSeed},
};
use serde_json::{Value, json};

use crate::{requests::*, table::*};

fn with_rates(listing: Value) -> Value {
    let rates = json!([
        {"name": "child", "percent_off": 50},
        {"name": "student", "percent_off": 33.3},
        {"name": "saver", "amount_off": 150},
    ]);
    with(listing, json!({"rates": rates}))
}

fn with_fees(listing: Value) -> Value {
    with(
        listing,
        json!({"fees": [{"name": "booking", "amount": 7}, {"name": "VAT", "percent": 15}]}),
    )
}

/// Amount, discount and fees.
fn parts(line: &Line) -> (u64, u64, u64) {
    (price::total(&line.lots), price::discount(&line.lots), price::fees(&line.lots))
}

fn seat_numbers(reservation: &Reservation) -> Vec<String> {
    let seats =
        |line: &Line| Vec::from_iter(line.seats(|_| true).iter().map(|it| it.seat.to_string()));
    reservation.lines.iter().map(|line| seats(line).join(" ")).collect()
}

#[test]
fn discounts_round_down_and_fees_half_up_for_each_unit() {
    for (line, expected) in [
        (units(2), (244, 0, 44)),
        (at_rate("child", units(2)), (130, 100, 30)),
        (at_rate("student", units(1)), (84, 33, 17)),
        (at_rate("saver", units(1)), (7, 100, 7)),
    ] {
        let mut table = Table::selling(with_fees(with_rates(stock(5))));
        assert_eq!(parts(&table.hold("ana", line.clone()).lines[0]), expected, "{line}");
    }
}

#[test]
fn a_price_that_staff_set_is_all_in() {
    let mut table = Table::selling(with_fees(with_rates(stock(5))));
    let comp = with(at_rate("child", units(1)), json!({"price": 0}));
    assert_eq!(table.send(&reserve_as(Taker::Staff, "ana", &[comp])).unwrap().total(), 0);
}

#[test]
fn a_cart_keeps_its_prices_and_a_withdrawn_rate_but_cannot_take_more_at_it() {
    let mut table = Table::selling(with_fees(with_rates(stock(9))));
    let cart = table.hold("ana", at_rate("child", units(2)));
    table.put(SHOP, with(stock(9), json!({"price": 200}))).unwrap();
    let more = table.send(&edit(&cart, &[at_rate("child", units(3))])).unwrap_err();
    assert_eq!(more.field.as_deref(), Some("lines[0].rate"));
    let cart = table.send(&edit(&cart, &[at_rate("child", units(2)), units(1)])).unwrap();
    assert_eq!(Vec::from_iter(cart.lines.iter().map(parts)), [(130, 100, 30), (200, 0, 0)]);
}

#[test]
fn another_rate_in_a_sale_is_a_drop_and_an_add() {
    let mut table = Table::selling(with_rates(theatre(&["..."])));
    let sale = table.buy("ana", seats(&["1-2"]));
    let child = [with(at_rate("child", seats(&["1-2"])), json!({"id": "1"}))];
    assert_eq!(outcome(&table.send(&change("ana", &sale, &child))), "forbidden");
    let changed = table.send(&change(STAFF, &sale, &child)).unwrap();
    assert_eq!(seat_numbers(&changed), ["", "2"]);
    assert_eq!((changed.paid(), table.balance("ana")), (50, 950));

    table.send(&redeem(&sale, json!({"line": "2"}))).unwrap();
    assert_eq!(outcome(&table.send(&change(STAFF, &sale, &[seats(&["1-2"])]))), "wrong_state");
}

#[test]
fn best_available_lines_that_differ_in_rate_sit_together_through_edits() {
    let mut table = Table::selling(with_rates(theatre(&["..x.x......"])));
    let (child, student) = (at_rate("child", units(1)), at_rate("student", units(1)));
    let cart = table.send(&reserve("ana", &[units(2), child.clone(), student.clone()])).unwrap();
    assert_eq!(seat_numbers(&cart), ["6 7", "8", "9"]);
    let cart = table.send(&edit(&cart, &[student.clone(), child.clone(), units(2)])).unwrap();
    assert_eq!(seat_numbers(&cart), ["9", "8", "6 7"]);
    let cart = table.send(&edit(&cart, &[units(2), student])).unwrap();
    assert_eq!(seat_numbers(&cart), ["6 7", "8"]);

    // In a sale, nobody is moved.
    let sale = table.send(&pay(&cart)).unwrap();
    let lines = [units(1), at_rate("student", units(1)), child];
    assert_eq!(seat_numbers(&table.send(&change(STAFF, &sale, &lines)).unwrap()), ["6", "8", "7"]);
}

#[test]
fn a_rate_has_its_own_deposit_cancellation_and_shortest_stay() {
    let saver =
        json!({"name": "saver", "cancellation": [], "deposit_percent": 100, "min_nights": 3});
    let terms = json!({"rates": [saver], "deposit_percent": 20, "min_nights": 2,
                       "cancellation": [{"hours_before": 0, "keep_percent": 0}]});
    let mut table = Table::selling(with(hotel(5), terms));
    let (two_nights, three_nights) = (stay("06-10", "06-12", 1), stay("06-10", "06-13", 1));
    for short in [stay("06-10", "06-11", 2), at_rate("saver", two_nights.clone())] {
        let refusal = table.send(&reserve("ana", std::slice::from_ref(&short))).unwrap_err();
        assert_eq!(refusal.field.as_deref(), Some("lines[0].check_out"));
        assert_eq!(outcome(&table.send(&reserve_as(Taker::Override, "bo", &[short]))), "ok");
    }
    let flexible = table.buy("ana", two_nights);
    let saver = table.buy("ana", at_rate("saver", three_nights));
    assert_eq!((flexible.deposit(), saver.deposit()), (40, 300));
    assert!(flexible.refundable(table.now).is_some() && saver.refundable(table.now).is_none());

    let one_night = [stay("06-10", "06-11", 1)];
    assert_eq!(outcome(&table.send(&change("ana", &flexible, &one_night))), "invalid_request");
    assert_eq!(outcome(&table.send(&change(STAFF, &flexible, &one_night))), "ok");
}

#[test]
fn an_owner_who_cancels_loses_the_fees_that_are_an_amount() {
    let terms =
        json!({"starts_at": at(9000), "cancellation": [{"hours_before": 0, "keep_percent": 20}]});
    let mut table = Table::selling(with(with_fees(stock(5)), terms));
    let sale = table.buy("ana", units(2));
    assert_eq!(sale.refundable(table.now).unwrap().amount, 184);
    table.send(&own_refund(&sale, json!({"expected_amount": 184}))).unwrap();
}

#[test]
fn terms_that_cannot_work_name_their_field() {
    let pool = json!({"kind": "pool", "name": "Tour"});
    for (listing, terms, field) in [
        (stock(1), json!({"rates": [{"name": "a"}, {"name": "a"}]}), "rates[1].name"),
        (
            stock(1),
            json!({"rates": [{"name": "a", "percent_off": 1, "amount_off": 1}]}),
            "rates[0].amount_off",
        ),
        (stock(1), json!({"rates": [{"name": "a", "min_nights": 2}]}), "rates[0].min_nights"),
        (stock(1), json!({"fees": [{"name": "a"}]}), "fees[0]"),
        (stock(1), json!({"voucher": {"group": "a"}}), "voucher"),
        (stock(1), json!({"voucher": {"presale": true}}), "voucher"),
        (hotel(1), json!({"voucher": {"percent_off": 5}}), "voucher"),
        (stock(1), json!({"pool": "misspelt"}), "pool"),
        (pool.clone(), json!({"fees": []}), "fees"),
        (pool, json!({"admission": {"mode": "waitlist"}}), "admission"),
    ] {
        let refusal = Table::new().put(SHOP, with(listing, terms.clone())).unwrap_err();
        assert_eq!(refusal.field.as_deref(), Some(field), "{terms}");
    }
}

#[test]
fn a_percentage_is_exact_or_refused() {
    for exact in [json!(0), json!(100), json!(8.875), json!(0.0001), json!(33.3333)] {
        assert_eq!(json!(parse::<Percent>(exact.clone())), exact);
    }
    for wrong in [json!(-1), json!(100.0001), json!(0.00001), json!(1e300), json!("5")] {
        assert!(serde_json::from_value::<Percent>(wrong.clone()).is_err(), "{wrong}");
    }
}

const LISTINGS: [&str; 3] = ["a", "b", "c"];

/// Three stocks with one rate and two fees each, and a voucher for all of them.
#[derive(Clone, Debug)]
struct Shop {
    prices: [u64; 3],
    rate: Value,
    fixed_fee: u64,
    percent_fee: f64,
    voucher: Value,
}

fn discount() -> impl Strategy<Value = Value> {
    prop_oneof![
        (1..=1000_u64).prop_map(|tenths| json!({"percent_off": tenths as f64 / 10.0})),
        (1..20_000_u64).prop_map(|amount| json!({"amount_off": amount})),
    ]
}

fn shop() -> impl Strategy<Value = Shop> {
    let prices = prop::array::uniform3(0..10_000_u64);
    (prices, discount(), 0..500_u64, 0..2500_u64, discount()).prop_map(
        |(prices, rate, fixed_fee, hundredths, voucher)| Shop {
            prices,
            rate: with(rate, json!({"name": "low"})),
            fixed_fee,
            percent_fee: hundredths as f64 / 100.0,
            voucher,
        },
    )
}

fn lines() -> impl Strategy<Value = Vec<Value>> {
    let line = (0..3_usize, 1..6_u64, any::<bool>()).prop_map(|(listing, quantity, is_low)| {
        let line = units_of(LISTINGS[listing], quantity);
        if is_low { at_rate("low", line) } else { line }
    });
    prop::collection::vec(line, 1..4)
}

impl Shop {
    const FUNDS: u64 = 100_000_000;

    fn open(&self) -> Table {
        let mut table = Table::new();
        let fees = json!([{"name": "booking", "amount": self.fixed_fee}, {"name": "VAT", "percent": self.percent_fee}]);
        for (id, price) in LISTINGS.into_iter().zip(self.prices) {
            let terms = json!({"price": price, "rates": [self.rate], "fees": fees});
            table.put(id, with(stock(40), terms)).unwrap();
        }
        table.put("code", voucher(self.voucher.clone())).unwrap();
        table.send(&transfer("ana", EntryKind::Charge, Self::FUNDS)).unwrap();
        table
    }

    /// With the voucher, unless that would do nothing.
    fn hold(table: &mut Table, lines: &[Value]) -> Reservation {
        let with_code = [lines, &[units_of("code", 1)]].concat();
        table
            .send(&reserve("ana", &with_code))
            .or_else(|_| table.send(&reserve("ana", lines)))
            .unwrap()
    }
}

proptest! {
    #![proptest_config(Config { cases: 150, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn the_parts_add_up_and_a_voucher_can_come_and_go(shop in shop(), lines in lines()) {
        let mut table = shop.open();
        let cart = Shop::hold(&mut table, &lines);
        let mut before_voucher = 0;
        for line in &cart.lines[..lines.len()] {
            let base = shop.prices[LISTINGS.iter().position(|id| *id == line.listing.as_str()).unwrap()];
            let (amount, discount, fees) = parts(line);
            prop_assert_eq!(amount + discount, base * line.count(|_| true) + fees);
            before_voucher += line.lots.iter().map(|lot| (base - lot.parts.rate_off) * lot.count).sum::<u64>();
        }
        if let Some(amount_off) = shop.voucher["amount_off"].as_u64() {
            let shared: u64 = cart.lots().map(|lot| lot.parts.voucher_off * lot.count).sum();
            prop_assert_eq!(shared, amount_off.min(before_voucher));
        }

        let plain = table.send(&edit(&cart, &lines)).unwrap();
        prop_assert_eq!(plain.total(), shop.open().send(&reserve("ana", &lines)).unwrap().total());
        let again = table.send(&edit(&plain, &[&lines[..], &[units_of("code", 1)]].concat()));
        prop_assert_eq!(again.map_or(plain.total(), |again| again.total()), cart.total());
    }

    #[test]
    fn refunds_and_changes_in_any_order_return_exactly_what_was_paid(
        shop in shop(),
        first in lines(),
        steps in prop::collection::vec(prop_oneof![lines().prop_map(Ok), (1..5_u64, 1..4_u64).prop_map(Err)], 0..6),
    ) {
        let mut table = shop.open();
        let cart = Shop::hold(&mut table, &first);
        let mut sale = table.send(&pay(&cart)).unwrap();
        for step in steps {
            // A step may name what is already gone, and is then refused.
            let _ = match step {
                Ok(lines) => table.send(&Edit { pay: true, ..change(STAFF, &sale, &lines) }).map(drop),
                Err((line, quantity)) => {
                    let part = json!({"lines": [{"id": line.to_string(), "quantity": quantity}]});
                    table.send(&refund(&sale, part)).map(drop)
                }
            };
            sale = table.reservation(sale.id);
            let live = price::total(sale.lots().filter(|lot| lot.is_live()));
            prop_assert_eq!((sale.paid(), table.balance("ana")), (live, Shop::FUNDS - live));
        }
        if sale.status == Status::Paid {
            sale = table.send(&refund(&sale, json!({}))).unwrap().reservation;
        }
        prop_assert_eq!((sale.status, table.balance("ana")), (Status::Refunded, Shop::FUNDS));
        prop_assert_eq!(LISTINGS.map(|id| table.taken(id)), [0; 3]);
        prop_assert_eq!(table.taken("code"), sale.lots().filter(|lot| Lot::is_live(lot)).count() as u64);
    }
}

#[test]
fn forty_listings_fit_in_a_cart_that_can_be_refunded_and_too_wide_an_edit_says_what_to_do() {
    let mut table = Table::new();
    table.send(&transfer("ana", EntryKind::Charge, 100_000)).unwrap();
    let ids = Vec::from_iter((0..80).map(|number| format!("product-{number}")));
    for id in &ids {
        table.put(id, stock(24)).unwrap();
        // Leaves one shard too short for a line.
        table.send(&reserve("bo", &[units_of(id, 6)])).unwrap();
    }
    let lines = Vec::from_iter(ids.iter().map(|id| units_of(id, 5)));
    let cart = table.send(&reserve("ana", &lines[..40])).unwrap();
    let refusal = table.send(&edit(&cart, &lines[40..])).unwrap_err();
    assert!(refusal.detail.contains("drop lines first"), "{refusal}");
    let sale = table.send(&pay(&cart)).unwrap();
    table.send(&refund(&sale, json!({}))).unwrap();
    assert_eq!(table.balance("ana"), 100_000);
    let too_wide = Reserve { pay: true, ..reserve("ana", &lines[..43]) };
    assert_eq!(outcome(&table.send(&too_wide)), "too_large");
}
