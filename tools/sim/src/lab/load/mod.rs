//! Holdfast alone at the size of a large on-sale, with every worker running.

mod big_drop;
mod busy_hotel;
mod cancellation;
mod expiry;
mod hot_item;
mod inventory;
mod overload;
mod queues;
mod wallets;

use std::time::Duration;

use serde_json::{Value, json};
use tokio::time::Instant;

use super::{Findings, Plan, Row, Scenario, Table, Target, report::duration};
use crate::{Meters, Request, Response, World};

const WARM: &[Table] = &[Table::Warm];

/// For runs so large that one seed is enough.
const fn large(name: &'static str, title: &'static str, run: fn(&Plan) -> Findings) -> Scenario {
    Scenario::new(name, title, run).on(WARM).with_one_seed()
}

#[rustfmt::skip]
pub const ALL: &[Scenario] = &[
    Scenario::new("hot-month", "1,000 holds at once on one hotel month", |plan| play(plan, hot_item::month)),
    Scenario::new("steady-month", "One hotel month under steady load", |plan| play(plan, hot_item::steady_month)),
    Scenario::new("hot-row", "All 500 seats of one row are asked for at once", |plan| play(plan, hot_item::row)),
    Scenario::new("overload", "One month is offered three times what it can take", |plan| play(plan, overload::overload)).on(WARM),
    Scenario::new("slow-table", "The same, while every call is five times slower", |plan| play(plan, overload::slow_table)),
    Scenario::new("busy-hotel", "Year-long changes in a hotel that sells 120 stays a second", |plan| play(plan, busy_hotel::busy_hotel)),
    Scenario::new("big-drop", "One large stock listing under steady load, with search and events", |plan| play(plan, big_drop::big_drop)),
    large("pool-drop", "2,000 orders a second draw on one pool", |plan| play(plan, big_drop::pool_drop)),
    large("voucher-drop", "2,000 orders a second use one voucher", |plan| play(plan, big_drop::voucher_drop)),
    Scenario::new("cancellation", "A date with 10,000 orders is cancelled while another sells", |plan| play(plan, cancellation::cancellation)).with_one_seed(),
    large("million", "One listing of a million units, under steady load", |plan| play(plan, inventory::million)),
    large("flood", "3,000 charges at once on one wallet, past Lambda's cap", |plan| play(plan, wallets::flood)),
    large("rush", "10,000 customers rush 50 laptops within a second", |plan| play(plan, inventory::rush)),
    large("stadium", "50,000 seats sell out as best available", |plan| play(plan, inventory::stadium)),
    large("map", "2,000 readers a second watch 50,000 seats sell", |plan| play(plan, inventory::map)),
    large("big-plan", "A plan of 150,000 seats is created", |plan| play(plan, inventory::big_plan)),
    large("waiting-room", "100,000 customers join a waiting room", |plan| play(plan, queues::waiting_room)),
    large("quiet-queues", "One customer at a time, in a room and on a waitlist", |plan| play(plan, queues::quiet)),
];

pub fn first_in_line(plan: &Plan) -> Findings {
    play(plan, queues::first_in_line)
}

pub fn mass_expiry(plan: &Plan) -> Findings {
    play(plan, expiry::mass_expiry)
}

const SECOND: Duration = Duration::from_secs(1);

/// One seed's run of a scenario.
struct Run {
    world: World,
    plan: Plan,
    seed: u64,
    findings: Findings,
}

fn play(plan: &Plan, story: impl AsyncFn(&mut Run) + Sync) -> Findings {
    plan.over_seeds(|seed| {
        World::run(plan.setup(seed), async |world| {
            let mut run = Run {
                world: world.clone(),
                plan: plan.clone(),
                seed,
                findings: Findings::default(),
            };
            story(&mut run).await;
            run.findings
        })
    })
}

struct Measured {
    responses: Vec<Response>,
    row: Row,
    used: Meters,
}

impl Run {
    /// A name for a listing, so that each seed hashes to other partitions.
    fn name(&self, stem: &str) -> String {
        format!("{stem}-{}", self.seed)
    }

    /// Adds the number of wrong results to the latest row, and a target that there be none.
    fn judge_table(&mut self, wrong: usize) {
        self.findings.rows.last_mut().expect("something was measured").wrong = wrong;
        self.judge("the table agrees with the answers", wrong == 0, format!("{wrong} wrong"));
    }

    /// Adds a target on the p99 of a row, all of whose requests must have succeeded.
    fn judge_p99(&mut self, goal: &'static str, row: &Row, limit_ms: u64) {
        let (p99, unserved) = (row.p99_ms, row.requests - row.succeeded);
        let measured = format!("{}, {unserved} of {} unserved", duration(p99), row.requests);
        let rank = if unserved == 0 { p99 as f64 } else { f64::INFINITY };
        self.judge_median(goal, rank < limit_ms as f64, measured, rank);
    }

    async fn put_listing(&self, id: &str, listing: Value) -> Response {
        let response = self.world.send(&Request::put(format!("/listings/{id}"), listing)).await;
        assert!(response.is_success(), "cannot put {id}: {response:?}");
        self.world.sleep(2 * SECOND).await;
        response
    }

    /// Adds a row for `clients`.
    async fn measure(
        &mut self,
        name: &'static str,
        clients: impl AsyncFnOnce(&World) -> Vec<Response>,
    ) -> Measured {
        self.world.take_meters();
        let start = Instant::now();
        let responses = clients(&self.world).await;
        let used = self.world.take_meters();
        let row = Row::new(name, &responses, start.elapsed(), used.total());
        self.findings.rows.push(row.clone());
        Measured { responses, row, used }
    }

    /// Adds a target that every seed must meet.
    fn judge(&mut self, goal: &'static str, met: bool, measured: String) {
        self.findings.targets.push(Target::new(goal, met, measured));
    }

    /// Adds a target that the median seed must meet. A lower `rank` is better.
    fn judge_median(&mut self, goal: &'static str, met: bool, measured: String, rank: f64) {
        self.findings.targets.push(Target { goal, measured, met, rank: Some(rank) });
    }

    fn judge_time(&mut self, goal: &'static str, took: Duration, limit: Duration) {
        let measured = duration(took.as_millis() as u64);
        self.judge_median(goal, took <= limit, measured, took.as_secs_f64());
    }
}

fn stock(quantity: u64, terms: Value) -> Value {
    let mut listing = json!({"kind": "stock", "name": "Drop", "price": 1, "quantity": quantity});
    terms.as_object().into_iter().flatten().for_each(|(name, value)| listing[name] = value.clone());
    listing
}
