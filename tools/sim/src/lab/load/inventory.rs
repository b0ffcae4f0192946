//! Stock and seats under load.

use std::{
    collections::BTreeSet,
    ops::Range,
    sync::{
        Arc,
        atomic::{AtomicU32, Ordering::Relaxed},
    },
};

use axum::http;
use futures::future::{join, join_all};
use holdfast_shared::Function;
use serde_json::{Value, json};
use tokio::time::Instant;

use super::{Run, SECOND, stock};
use crate::{
    Request, Response, World,
    lab::{
        report::duration,
        requests::{act, one_of, reserve},
    },
};

/// Runs the clients side by side, and gathers what they were told.
async fn crowd<F>(world: &World, size: u32, client: impl Fn(World, u32) -> F) -> Vec<Response>
where
    F: Future<Output = Vec<Response>> + Send + 'static,
{
    let clients =
        join_all((0..size).map(|number| tokio::spawn(client(world.clone(), number)))).await;
    clients.into_iter().flat_map(|client| client.expect("a client panicked")).collect()
}

pub async fn million(run: &mut Run) {
    // One night of a hotel is a single guarded counter on the same write loop.
    let calendar =
        [json!({"from": "2031-06-01", "to": "2031-06-02", "rooms": 1_000_000, "price": 1})];
    let counter =
        json!({"kind": "nights", "name": "Counter", "time_zone": "UTC", "calendar": calendar});
    run.put_listing("counter", counter).await;
    let until = Instant::now() + 5 * SECOND;
    let guest = |world: World, guest| async move {
        let night =
            json!({"listing": "counter", "check_in": "2031-06-01", "check_out": "2031-06-02"});
        let mut responses = Vec::new();
        while Instant::now() < until {
            responses.push(world.send(&reserve(guest, responses.len(), &night)).await);
        }
        responses
    };
    let counter = run.measure("one counter", async |world| crowd(world, 32, guest).await).await;
    let counter_rate = counter.row.succeeded as f64 * 1000.0 / counter.row.last_answer_ms as f64;

    run.put_listing("drop", stock(1_000_000, json!({}))).await;
    let steps = [
        ("2,000 a second", 2000, "2,000 a second, p99 under 250 ms"),
        ("3,500 a second", 3500, "3,500 a second, p99 under 250 ms"),
        ("5,000 a second", 5000, "5,000 a second, p99 under 250 ms"),
    ];
    let mut best_rate = 0;
    for (name, rate, goal) in steps {
        let buyers = |seconds: Range<u32>| {
            (seconds.start * rate..seconds.end * rate)
                .map(move |it| one_of("drop", format!("{rate}-{it}")))
        };
        // Starts the environments that the load needs.
        run.world.send_all(SECOND, buyers(0..1)).await;
        let row = run
            .measure(name, async |world| world.send_all(4 * SECOND, buyers(1..5)).await)
            .await
            .row;
        let met = row.succeeded == row.requests && row.p99_ms < 250;
        run.judge(goal, met, format!("p99 {}", duration(row.p99_ms)));
        if met {
            best_rate = rate;
        }
    }
    let times = f64::from(best_rate) / counter_rate;
    run.judge(
        "the best of those rates is at least 20 times one counter",
        times >= 20.0,
        format!("{times:.0} times {counter_rate:.0} a second"),
    );
}

pub async fn rush(run: &mut Run) {
    run.put_listing("laptop", stock(50, json!({"per_customer_limit": 1}))).await;
    let customers = |numbers: Range<u32>| numbers.map(|number| one_of("laptop", number));
    let rush = run
        .measure("the rush", async |world| world.send_all(SECOND, customers(0..10_000)).await)
        .await;
    let holds: Vec<_> =
        rush.responses.iter().filter(|it| it.is_success()).map(|it| &it.body).collect();
    let winners: BTreeSet<_> = holds.iter().filter_map(|hold| hold["customer"].as_str()).collect();
    let met = (holds.len(), winners.len(), rush.row.failed) == (50, 50, 0)
        && rush.row.last_answer_ms <= 5000;
    let measured =
        format!("{} winners, last answer at {}", winners.len(), duration(rush.row.last_answer_ms));
    run.judge("exactly 50 winners, and everyone answered within 5 s", met, measured);

    let charge =
        |winner| Request::post(format!("/wallets/{winner}/charge"), json!({"amount": 1})).key(1);
    run.world.send_all(SECOND, winners.iter().map(charge)).await;
    let pays = |holds: &[&Value]| Vec::from_iter(holds.iter().map(|hold| act(hold, "pay")));
    let (early, late) = holds.split_at(holds.len() / 2);
    let quiet = run
        .measure("paying, quiet", async |world| world.send_all(2 * SECOND, pays(early)).await)
        .await;
    let amid = async |world: &World| {
        let latecomers = world.send_all(2 * SECOND, customers(10_000..20_000));
        join(world.send_all(2 * SECOND, pays(late)), latecomers).await.0
    };
    let busy = run.measure("paying, in a crowd", amid).await;
    let used = busy.used.of(Function::Reserve);
    let reads = used.read_units / used.invocations as f64;
    let measured = format!("{reads:.2} read and {} write units", used.write_units);
    run.judge(
        "a later refusal costs no write and at most 3 read units",
        reads <= 3.0 && used.write_units == 0.0,
        measured,
    );
    let paying = busy.used.of(Function::Pay);
    let unhindered = paying.throttles + paying.conflicts + paying.rejected == 0;
    let met = unhindered
        && busy.row.succeeded == late.len()
        && busy.row.p50_ms * 2 <= quiet.row.p50_ms * 3;
    let measured = format!(
        "p50 {} against {} when quiet",
        duration(busy.row.p50_ms),
        duration(quiet.row.p50_ms)
    );
    run.judge("payments are not slowed", met, measured);
}

/// Sections of 40 rows of 25 seats.
fn plan(seats: u32) -> Value {
    let labels: Vec<_> = (1..=25).map(|seat| seat.to_string()).collect();
    let rows: Value =
        (1..=40).map(|row| json!({"name": row.to_string(), "seats": labels})).collect();
    let section =
        |number| json!({"name": format!("Section {number}"), "price": 50_000, "rows": rows});
    json!({"kind": "seats", "name": "Stadium", "sections": Value::from_iter((1..=seats / 1000).map(section))})
}

fn best(customer: impl ToString, quantity: u32) -> Request {
    reserve(customer, "best", &json!({"listing": "stadium", "quantity": quantity}))
}

pub async fn stadium(run: &mut Run) {
    run.put_listing("stadium", plan(50_000)).await;
    // Each client sends party after party. Once a size is refused, only smaller ones come.
    let largest = Arc::new(AtomicU32::new(6));
    let client = |world: World, client| {
        let largest = largest.clone();
        async move {
            let (mut rng, mut responses) = (world.rng(), Vec::new());
            while let Some(size) = rng.choice(1..largest.load(Relaxed) + 1) {
                let party = best(format!("{client}-{}", responses.len()), size);
                let response = world.send(&party).await;
                if !response.is_success() {
                    largest.fetch_min(size - 1, Relaxed);
                }
                responses.push(response);
            }
            responses
        }
    };
    let sale = run.measure("200 clients", async |world| crowd(world, 200, client).await).await;
    let sold: u64 =
        sale.responses.iter().filter_map(|it| it.body["lines"][0]["quantity"].as_u64()).sum();
    let measured = format!("{sold} seats in {}", duration(sale.row.last_answer_ms));
    run.judge(
        "sold out within 60 s",
        sold == 50_000 && sale.row.last_answer_ms <= 60_000,
        measured,
    );
}

pub async fn map(run: &mut Run) {
    const PATH: &str = "/listings/stadium/availability";
    run.put_listing("stadium", plan(50_000)).await;
    let once =
        run.measure("one reader", async |world| vec![world.send(&Request::get(PATH)).await]).await;
    let units = once.used.of(Function::Catalog).read_units;
    run.judge(
        "the map costs under 100 read units",
        once.row.succeeded == 1 && units < 100.0,
        format!("{units}"),
    );
    let (met, measured) = book_while_watched(run, "bookings, watched", PATH, "1").await;
    run.judge("readers throttle no booking", met, measured);
    let (met, measured) =
        book_while_watched(run, "bookings, plan read", "/listings/stadium", "2").await;
    run.judge("nor do readers of the plan", met, measured);
}

/// 300 customers book `seat` of a row each, while 2,000 readers a second ask for `path`.
async fn book_while_watched(
    run: &mut Run,
    name: &'static str,
    path: &'static str,
    seat: &str,
) -> (bool, String) {
    // The readers do not parse their maps, which would be most of the work of this run.
    let read = |world: World, reader: u32| async move {
        world.sleep(SECOND * reader / 2000).await;
        let request = http::Request::get(path).body(Default::default()).expect("a plain request");
        world.handle(request).await.status().is_success()
    };
    let mut served = 0;
    let watched = async |world: &World| {
        let place = |n: u32| json!({"section": format!("Section {}", n % 50 + 1), "row": (n / 50 + 1).to_string(), "seat": seat});
        let buyers =
            (0..300).map(|n| reserve(n, seat, &json!({"listing": "stadium", "seats": [place(n)]})));
        let readers = join_all((0..6000).map(|reader| tokio::spawn(read(world.clone(), reader))));
        let (bookings, readers) = join(world.send_all(3 * SECOND, buyers), readers).await;
        served = readers.into_iter().filter(|read| matches!(read, Ok(true))).count();
        bookings
    };
    let booked = run.measure(name, watched).await;
    let used = booked.used.of(Function::Reserve);
    let hindered = used.throttles + used.rejected;
    let met = hindered == 0 && booked.row.succeeded == 300 && served == 6000;
    (met, format!("{hindered} throttled, {served} readers served"))
}

pub async fn big_plan(run: &mut Run) {
    let put = run.put_listing("stadium", plan(150_000)).await;
    let measured =
        format!("{} in {} request(s)", duration(put.elapsed.as_millis() as u64), put.attempts);
    run.judge("created within the gateway's 30 s", put.attempts == 1, measured);
}
