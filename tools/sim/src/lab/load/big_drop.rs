//! One large stock listing under steady load, and how far search and events fall behind it.

use std::{cell::RefCell, collections::HashSet, time::Duration};

use futures::future::join;
use holdfast_rules::Time;
use holdfast_shared::Function;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep, sleep_until};

use super::{Run, SECOND};
use crate::{
    Request, Response, World,
    lab::{
        checks::{ask, unit_errors},
        requests::{one_of, put_listing, stock},
        trial::{REST, warm},
    },
};

const STOCK: usize = 10_000_000;
const MILLION: usize = 1_000_000;
const MOST_LAG: Duration = Duration::from_secs(10);
/// The workers are watched for this long after the last hold.
const LONGEST_WATCH: Duration = Duration::from_secs(30);

#[derive(Default)]
struct Sale {
    /// When each hold was granted, in order.
    granted_at: Vec<Time>,
    ended_at: Option<Time>,
}

/// The answers' bodies are dropped, since there are so many.
async fn sell(
    world: &World,
    order: impl Fn(u32) -> Request,
    rate: u32,
    seconds: u32,
    sale: &RefCell<Sale>,
) -> Vec<Response> {
    let (answered, mut answers) = tokio::sync::mpsc::unbounded_channel();
    let send = async move {
        let start = Instant::now();
        for customer in 0..rate * seconds {
            sleep_until(start + SECOND * customer / rate).await;
            let (client, hold, answered) = (world.clone(), order(customer), answered.clone());
            tokio::spawn(async move { answered.send(client.send(&hold).await).ok() });
        }
    };
    let gather = async {
        let mut responses = Vec::new();
        while let Some(response) = answers.recv().await {
            if response.is_success() {
                sale.borrow_mut().granted_at.push(world.now());
            }
            responses.push(Response { body: Value::Null, headers: Default::default(), ..response });
        }
        sale.borrow_mut().ended_at = Some(world.now());
        responses
    };
    join(send, gather).await.1
}

/// The longest lags of search and of events. Search is as far behind as the sales figures, which
/// are written with it: if they count n holds, it lags by the age of the next.
async fn watch(world: &World, listing: &str, sale: &RefCell<Sale>) -> (Duration, Duration) {
    let (mut search_lag, mut event_lag) = (Duration::ZERO, Duration::ZERO);
    let mut announced = HashSet::new();
    loop {
        sleep(SECOND / 4).await;
        let sales = ask(world, Request::get(format!("/listings/{listing}/sales"))).await;
        let (sale, now) = (sale.borrow(), world.now());
        for event in world.take_events() {
            let hold: Value = event["Detail"].as_str().expect("a detail").parse().expect("JSON");
            let created_at = serde_json::from_value(hold["created_at"].clone()).expect("a time");
            if announced.insert(hold["id"].to_string()) {
                event_lag = event_lag.max(now.since(created_at));
            }
        }
        let age_of_next = |count: usize| sale.granted_at.get(count).map(|at| now.since(*at));
        let unlisted = age_of_next(sales["held"].as_u64().expect("a count") as usize);
        let unannounced = age_of_next(announced.len());
        search_lag = search_lag.max(unlisted.unwrap_or_default());
        event_lag = event_lag.max(unannounced.unwrap_or_default());
        let caught_up = unlisted.is_none() && unannounced.is_none();
        if sale.ended_at.is_some_and(|end| caught_up || now >= end + LONGEST_WATCH) {
            return (search_lag, event_lag);
        }
    }
}

pub async fn big_drop(run: &mut Run) {
    let (world, id) = (run.world.clone(), run.name("drop"));
    ask(&world, put_listing(&id, stock(STOCK))).await;
    let rate = run.plan.table.pick(400, 3_000);
    let held = drive(run, &id, rate, |customer| one_of(&id, customer)).await;
    run.judge_table(unit_errors(&world, &id, STOCK - held).await);
}

/// Two sizes share one pool, which must not become the hot item.
pub async fn pool_drop(run: &mut Run) {
    let [small, large, pool] = ["small", "large", "pool"].map(|stem| run.name(stem));
    let terms =
        json!({"kind": "pool", "name": "All sizes", "quantity": MILLION, "per_customer_limit": 1});
    run.put_listing(&pool, terms).await;
    let sizes = [small, large];
    for size in &sizes {
        run.put_listing(size, super::stock(MILLION as u64, json!({"pool": pool}))).await;
    }
    let hold = |customer: u32| one_of(&sizes[customer as usize % 2], customer);
    let held = drive(run, &pool, 2_000, hold).await;
    run.judge_table(unit_errors(&run.world, &pool, MILLION - held).await);
}

/// Every order uses one voucher, which must not become the hot item.
pub async fn voucher_drop(run: &mut Run) {
    let [id, code] = ["drop", "code"].map(|stem| run.name(stem));
    run.put_listing(&id, super::stock(MILLION as u64, json!({"price": 1000}))).await;
    let terms = json!({"price": 0, "per_customer_limit": 1, "voucher": {"percent_off": 10}});
    run.put_listing(&code, super::stock(MILLION as u64, terms)).await;
    let lines = [&id, &code].map(|listing| json!({"listing": listing, "quantity": 1}));
    let order = json!({"lines": lines, "expected_total": 900});
    let hold =
        |customer: u32| Request::post("/reservations", &order).by(customer.to_string()).key("hold");
    let held = drive(run, &code, 2_000, hold).await;
    run.judge_table(unit_errors(&run.world, &code, MILLION - held).await);
}

/// Sends an order for each customer, judges how that went, and says how many were held.
async fn drive(run: &mut Run, id: &str, usual_rate: u32, order: impl Fn(u32) -> Request) -> usize {
    let world = run.world.clone();
    let rate = run.plan.rate.unwrap_or(usual_rate);
    let seconds = run.plan.seconds.unwrap_or(60);
    warm(&world, Function::Reserve, rate as usize / 5).await;
    sleep(REST).await;

    // Those that announce the listings.
    world.take_events();
    let (sale, mut lags) = (RefCell::default(), Default::default());
    let watched = async |world: &World| {
        let responses;
        (responses, lags) =
            join(sell(world, order, rate, seconds, &sale), watch(world, id, &sale)).await;
        responses
    };
    let holds = run.measure("holds", watched).await;
    let (search_lag, event_lag) = lags;
    run.judge_p99("p99 under 250 ms", &holds.row, 250);
    // What each function writes, and whether it was held back, shows what sets the ceiling.
    let latency = run.findings.targets.last_mut().expect("just judged");
    for function in [Function::Reserve, Function::Publish] {
        let used = holds.used.of(function);
        let units = used.write_units / holds.row.requests as f64;
        let (name, throttles) = (function.name(), used.throttles);
        latency.measured +=
            &format!("; {name}: {units:.1} write units a hold, {throttles} throttles");
    }
    run.judge_time("search is under 10 s behind", search_lag, MOST_LAG);
    run.judge_time("events are under 10 s behind", event_lag, MOST_LAG);
    sleep(REST).await;
    holds.row.succeeded
}
