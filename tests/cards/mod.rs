//! The card saga, in the simulator.

mod books;
mod cancelled_listings;
mod crashes;
mod outside;
mod payments;
mod refunds;
mod secrets;
mod tokens;

use std::{sync::Arc, time::Duration};

use aws_sdk_dynamodb::Client;
use futures::future::BoxFuture;
use holdfast_audit::{Report, audit_at};
use holdfast_local::runtime::{Environment, Failure, Handler};
use holdfast_shared::{App, Function, invoke, workers::sweep};
use holdfast_sim::{
    Boot, Call, Reply, Request, Response, Setup, TABLE, World,
    stripe::{Account, Mishaps},
};
use indicatif::ProgressBar;
use serde_json::{Value, json};

use crate::support::{seat, seats, unlimited};

const PRICE: u64 = 5000;
/// Two seats, so that a refund can be partial: Stripe itself would stop a second full one.
const TOTAL: u64 = 2 * PRICE;
const MINUTE: Duration = Duration::from_secs(60);
const HOUR: Duration = Duration::from_secs(3600);

/// A stack that takes cards. Nothing drives a payment on until a test sweeps or connects Stripe.
struct Shop {
    world: World,
    stripe: Account,
}

/// The sweep, which an event of `null` limits to one pass: a minute of polling is slow to simulate.
struct Sweeper(App);

impl Environment for Sweeper {
    fn invoke<'a>(&'a mut self, event: &'a [u8]) -> BoxFuture<'a, Result<Vec<u8>, Failure>> {
        Box::pin(async move {
            let reply = match event {
                b"null" => sweep::pass(&self.0).await.map(|it| it.failed.to_string().into()).ok(),
                _ => invoke(&self.0, Function::Sweep, event).await.ok(),
            };
            reply.ok_or(Failure::Crashed)
        })
    }
}

impl Shop {
    fn run<T>(story: impl AsyncFnOnce(&Shop) -> T) -> T {
        Self::run_with(Setup::default(), story)
    }

    fn run_with<T>(setup: Setup, story: impl AsyncFnOnce(&Shop) -> T) -> T {
        let stopped = vec![Function::Sweep, Function::Publish, Function::Settle];
        Self::open(Setup { stopped, ..setup }, story)
    }

    /// With events and takings.
    fn run_publishing<T>(story: impl AsyncFnOnce(&Shop) -> T) -> T {
        let stopped = vec![Function::Sweep, Function::Settle];
        Self::open(Setup { stopped, ..Setup::default() }, story)
    }

    fn open<T>(setup: Setup, story: impl AsyncFnOnce(&Shop) -> T) -> T {
        let stripe = Account::new(setup.seed, Mishaps::default());
        let usual = setup.code.clone();
        let code = Arc::new(move |boot: Boot| match boot.function {
            Function::Sweep => {
                let Boot { sdk, variables, clock, seed, .. } = boot;
                Box::new(Sweeper(Handler::new("sweep", &sdk, &variables, clock, seed).unwrap().app))
            }
            _ => usual(boot),
        });
        World::run(Setup { stripe: Some(stripe.api()), code, ..setup }, async |world| {
            let shop = Shop { world: world.clone(), stripe };
            shop.list(300).await;
            story(&shop).await
        })
    }

    async fn list(&self, hold_seconds: u64) {
        let mut gala = unlimited(seats(1, 100, PRICE));
        gala["hold_seconds"] = hold_seconds.into();
        assert!(self.send(&Request::put("/listings/gala", gala)).await.is_success());
    }

    async fn send(&self, request: &Request) -> Response {
        self.world.send(request).await
    }

    /// Holds the `pair`th two seats, and gives the reservation's path.
    async fn hold(&self, customer: &str, pair: usize) -> String {
        let lines = [seat("gala", "A", 2 * pair + 1), seat("gala", "A", 2 * pair + 2)];
        let order = Request::post("/reservations", json!({"lines": lines}));
        let held = self.send(&order.by(customer).key(pair)).await;
        assert_eq!(held.status, 201, "{}", held.body);
        held.header("location").unwrap().into()
    }

    /// Alice's reservation, paid with `card`.
    async fn buy(&self, card: &str) -> String {
        let reservation = self.hold("alice", 0).await;
        self.world.send_once(&pay(&reservation, card)).await;
        self.stripe.hear_from_banks();
        assert_eq!(self.send(&pay(&reservation, card)).await.body["status"], "paid");
        reservation
    }

    async fn get(&self, path: &str) -> Value {
        self.send(&Request::get(path)).await.body
    }

    async fn status(&self, reservation: &str) -> Value {
        self.get(reservation).await["status"].take()
    }

    /// What a customer has been given: the bookings that they keep, and their balance.
    async fn goods(&self, customer: &str) -> u64 {
        self.world.sleep(Duration::from_secs(3)).await;
        let mine = self.send(&Request::get("/reservations").by(customer)).await.body;
        let kept = mine["items"].as_array().unwrap().iter().filter(|it| it["status"] == "paid");
        let value = |it: &Value| it["total"].as_u64().unwrap() - it["refunded"].as_u64().unwrap();
        let wallet = self.get(&format!("/wallets/{customer}")).await;
        kept.map(value).sum::<u64>() + wallet["balance"].as_u64().unwrap()
    }

    fn intents(&self) -> Vec<&'static str> {
        self.stripe.payments().iter().map(|payment| payment.status).collect()
    }

    fn refunds(&self) -> Vec<u64> {
        self.stripe.payments().iter().flat_map(|it| &it.refunds).map(|it| it.amount).collect()
    }

    /// One pass. Gives what it adds to the `Failed` metric, unless it dies.
    async fn sweep(&self) -> Option<u32> {
        serde_json::from_slice(&self.world.invoke(Function::Sweep, &Value::Null).await.ok()?).ok()
    }

    /// A scheduled run, which stays awake for up to a minute.
    async fn run_sweep(&self) {
        self.world.invoke(Function::Sweep, &json!({})).await.unwrap();
    }

    /// The audit as it would be two hours on, when any payment that is still open counts as stuck.
    async fn audit(&self) -> Report {
        let (client, later) = (Client::new(&self.world.sdk_direct()), self.world.now() + 2 * HOUR);
        audit_at(&client, TABLE, later, &ProgressBar::hidden()).await.unwrap()
    }

    async fn assert_settled(&self) {
        let audit = self.audit().await;
        assert!(audit.is_clean(), "{audit}");
    }

    /// Changes each call to Stripe on its way, or answers in Stripe's place.
    fn meddle(&self, change: impl Fn(&mut Call) -> Option<Reply> + Send + Sync + 'static) {
        let change = Arc::new(change);
        self.world.set_hook(move |mut call, cloud| {
            let reply = call.is_for_stripe().then(|| change(&mut call)).flatten();
            async { if let Some(reply) = reply { Ok(reply) } else { cloud.send(call).await } }
        });
    }
}

fn pay(reservation: &str, card: &str) -> Request {
    let body = json!({"card": {"payment_method": card}});
    Request::post(format!("{reservation}/pay"), body).by("alice")
}

fn top_up(amount: u64, card: &str) -> Request {
    let body = json!({"amount": amount, "card": {"payment_method": card}});
    Request::post("/wallets/me/charge", body).by("alice").key("top-up")
}

fn refund_line(reservation: &str, line: &str) -> Request {
    Request::post(format!("{reservation}/refund"), json!({"lines": [{"id": line}]})).key(line)
}

fn outcome(response: &Response) -> (u16, &str) {
    (response.status, response.code())
}

fn client_secret(response: &Response) -> &str {
    assert_eq!(outcome(response), (402, "authentication_required"));
    response.body["client_secret"].as_str().unwrap()
}
