//! A date with 10,000 paid orders is cancelled, while another goes on selling.

use std::{cell::Cell, ops::Range, time::Duration};

use futures::future::join;

use holdfast_rules::{Key, Stored, wallet::Wallet};
use holdfast_shared::Function;
use serde_json::json;
use tokio::time::{Instant, sleep};

use super::{Run, SECOND};
use crate::{
    Request, Response, World,
    lab::{
        checks::{ask, direct_store, unit_errors},
        report::duration,
        requests::{PRICE, charge, put_listing, stock},
        trial::{REST, warm},
    },
};

const ORDERS: usize = 10_000;
const ORDERS_PER_SECOND: usize = 150;
/// The other date's buyers are the same people, so the refunds meet their wallets.
const OTHER_SALES_PER_SECOND: usize = 20;
const QUIET_SECONDS: usize = 60;
const TIME_ALLOWED: Duration = Duration::from_secs(120);
const LONGEST_WATCH: Duration = Duration::from_secs(300);

fn buy(listing: &str, customer: usize) -> Request {
    let order = json!({"lines": [{"listing": listing, "quantity": 1}], "pay": true});
    Request::post("/reservations", order).by(customer.to_string()).key(listing)
}

/// A request for each of `customers`, at a steady rate.
async fn steadily(
    world: &World,
    customers: Range<usize>,
    per_second: usize,
    request: impl Fn(usize) -> Request,
) -> Vec<Response> {
    let period = SECOND.mul_f64(customers.len() as f64 / per_second as f64);
    world.send_all(period, customers.map(request)).await
}

/// Cancels a listing, and gives the time until nothing remains.
async fn cancel(world: &World, listing: &str) -> Duration {
    let began = Instant::now();
    ask(world, Request::post(format!("/listings/{listing}/cancel"), "").header("if-match", 1))
        .await;
    loop {
        sleep(SECOND).await;
        let sales = ask(world, Request::get(format!("/listings/{listing}/sales"))).await;
        if sales["cancellation"]["remaining"] == 0 || began.elapsed() >= LONGEST_WATCH {
            return began.elapsed();
        }
    }
}

/// How many wallets do not hold what they were given, less what they spent on the other date.
async fn wrong_balances(world: &World, other_sales: usize) -> usize {
    let key = |customer: usize| Key::wallet(&customer.to_string().parse().expect("a customer"));
    let wallets = direct_store(world).fetch(&Vec::from_iter((0..ORDERS).map(key))).await;
    let wallets = wallets.expect("a readable table").into_iter().enumerate();
    let is_wrong = |(customer, wallet): &(usize, Stored)| {
        let expected = if *customer < other_sales { PRICE } else { 2 * PRICE };
        wallet.item.get::<Wallet>().expect("a wallet").balance != expected
    };
    wallets.filter(is_wrong).count()
}

pub async fn cancellation(run: &mut Run) {
    let (world, date, other) = (run.world.clone(), run.name("date"), run.name("other"));
    for listing in [&date, &other] {
        ask(&world, put_listing(listing, stock(ORDERS))).await;
    }
    let fund = |customer: usize| charge(&customer.to_string(), 2 * PRICE, "funds");
    steadily(&world, 0..ORDERS, 2 * ORDERS_PER_SECOND, fund).await;
    let sold = steadily(&world, 0..ORDERS, ORDERS_PER_SECOND, |it| buy(&date, it)).await;
    assert!(sold.into_iter().all(|response| response.is_success()));
    warm(&world, Function::Reserve, OTHER_SALES_PER_SECOND).await;
    sleep(10 * REST).await;

    let buyers = Cell::new(0);
    let sell_other = async |world: &World, seconds: usize| {
        let first = buyers.replace(buyers.get() + seconds * OTHER_SALES_PER_SECOND);
        steadily(world, first..buyers.get(), OTHER_SALES_PER_SECOND, |it| buy(&other, it)).await
    };
    let quietly = async |world: &World| sell_other(world, QUIET_SECONDS).await;
    let quiet = run.measure("other sales, before", quietly).await.row;

    let took = Cell::new(None);
    let meanwhile = async |world: &World| {
        let keep_selling = async {
            let mut responses = Vec::new();
            while took.get().is_none() {
                responses.extend(sell_other(world, 5).await);
            }
            responses
        };
        join(keep_selling, async { took.set(Some(cancel(world, &date).await)) }).await.0
    };
    let busy = run.measure("other sales, meanwhile", meanwhile).await.row;
    run.judge_time("all refunded within 2 minutes", took.get().expect("it ended"), TIME_ALLOWED);

    let ratio = busy.p99_ms as f64 / quiet.p99_ms as f64;
    let measured = format!("{} against {}", duration(busy.p99_ms), duration(quiet.p99_ms));
    let is_met = ratio <= 1.25 && busy.succeeded == busy.requests;
    run.judge_median("the p99 of other sales rises by at most a quarter", is_met, measured, ratio);
    sleep(REST).await;
    let wrong_units = unit_errors(&world, &date, ORDERS).await;
    run.judge_table(wrong_units + wrong_balances(&world, buyers.get()).await);
}
