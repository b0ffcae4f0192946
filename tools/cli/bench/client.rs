//! Timed requests to an API.

use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use axum::body::Bytes;
use axum::http::Request;
use futures::future::try_join_all;
use holdfast_shared::api::Operation;
use serde_json::{Value, json};
use tokio::sync::Semaphore;
use tokio::time::{Instant, sleep, timeout};

use super::link::{Answer, Link};

/// Within the lowest usual limit on open files, 256. The rest of a crowd waits for one, on the clock.
pub const CONNECTIONS: usize = 200;
const FIRST_BACKOFF: Duration = Duration::from_millis(100);
const LONGEST_BACKOFF: Duration = Duration::from_secs(2);
/// For a definite answer, and for a stack's workers to catch up.
const PATIENCE: Duration = Duration::from_secs(120);
const POLL: Duration = Duration::from_millis(250);
/// A dev's workers are timed, and may have a million items ahead of them.
const DEV_PATIENCE: Duration = Duration::from_secs(600);
const DEV_POLL: Duration = Duration::from_millis(20);

/// A name that no earlier run has used.
pub fn fresh_name() -> String {
    format!("bench-{:016x}", fastrand::u64(..))
}

/// A request, by the operator unless said otherwise. A clone has the same idempotency key.
#[derive(Clone)]
pub struct Call {
    method: &'static str,
    target: String,
    caller: String,
    key: String,
    version: Option<u64>,
    body: Bytes,
}

impl Call {
    pub fn new(operation: Operation, parameter: &str) -> Self {
        let route = operation.route();
        let (method, target) = (route.method, route.path_with(parameter));
        let (caller, key) = ("operator".into(), fresh_name());
        Self { method, target, caller, key, version: None, body: Bytes::new() }
    }

    pub fn charge(customer: &str, amount: u64) -> Self {
        Self::new(Operation::Charge, customer).body(json!({"amount": amount}))
    }

    pub fn hold(customer: &str, lines: &Value) -> Self {
        Self::new(Operation::Reserve, "").by(customer).body(json!({"lines": lines}))
    }

    /// The operator's hold for a customer.
    pub fn hold_for(customer: &str, lines: &Value) -> Self {
        Self::new(Operation::Reserve, "").body(json!({"lines": lines, "customer": customer}))
    }

    /// Holds and pays in one call.
    pub fn sale(customer: &str, lines: &Value) -> Self {
        Self::new(Operation::Reserve, "").by(customer).body(json!({"lines": lines, "pay": true}))
    }

    pub fn by(self, customer: &str) -> Self {
        Self { caller: customer.into(), ..self }
    }

    pub fn body(self, body: Value) -> Self {
        Self { body: body.to_string().into(), ..self }
    }

    pub fn query(self, query: &str) -> Self {
        Self { target: format!("{}?{query}", self.target), ..self }
    }

    pub fn if_match(self, version: u64) -> Self {
        Self { version: Some(version), ..self }
    }

    pub fn request(&self, origin: &str) -> Result<Request<Bytes>> {
        let mut request = Request::builder()
            .method(self.method)
            .uri(format!("{origin}{}", self.target))
            .header("authorization", format!("Bearer {}", self.caller))
            .header("content-type", "application/json")
            .header("idempotency-key", &self.key);
        if let Some(version) = self.version {
            request = request.header("if-match", format!("\"{version}\""));
        }
        Ok(request.body(self.body.clone())?)
    }
}

pub struct Reply {
    pub status: u16,
    pub body: Bytes,
    /// From the first sending to the last byte.
    pub took: Duration,
    pub resends: usize,
}

impl Reply {
    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap_or_default()
    }
}

/// What a run has created, or at least asked for.
#[derive(Clone, Default)]
pub struct Made {
    pub listings: Vec<String>,
    pub wallets: Vec<String>,
}

#[derive(Clone)]
pub struct Api {
    link: Arc<Link>,
    /// What comes before each path.
    base: String,
    connections: Arc<Semaphore>,
    made: Arc<Mutex<Made>>,
}

impl Api {
    pub fn new(link: Link, base: &str) -> Self {
        Self {
            link: Arc::new(link),
            base: base.trim_end_matches('/').into(),
            connections: Arc::new(Semaphore::new(CONNECTIONS)),
            made: Arc::default(),
        }
    }

    /// To a `holdfast dev`.
    pub async fn connect(origin: &str) -> Result<Self> {
        let api = Self::new(Link::dev()?, origin);
        let health = api.require_health().await;
        health.with_context(|| format!("no `holdfast dev` answers at {origin}"))?;
        Ok(api)
    }

    /// Fails at once if nothing answers, where later calls are sent again.
    pub async fn require_health(&self) -> Result<()> {
        let call = Call::new(Operation::Health, "");
        let Answer { status, body, .. } = self.link.send(call.request(&self.base)?).await?;
        let health = match status {
            429 | 503 => self.expect(&call).await?.json(),
            _ => serde_json::from_slice(&body).unwrap_or_default(),
        };
        ensure!(health["status"] == "ok", "GET /health got {status}, and not Holdfast's answer");
        Ok(())
    }

    pub fn made(&self) -> Made {
        self.lock_made().clone()
    }

    fn lock_made(&self) -> MutexGuard<'_, Made> {
        self.made.lock().expect("nothing panics under this lock")
    }

    /// Resends until the answer is definite, as any client should. A dev has no network to blame,
    /// so only its `busy` is resent.
    pub async fn send(&self, call: &Call) -> Result<Reply> {
        let (began, mut resends, mut backoff) = (Instant::now(), 0, FIRST_BACKOFF);
        let _connection = self.connections.acquire().await?;
        let give_up_at = Instant::now() + PATIENCE;
        loop {
            let (wait, cause) = match self.link.send(call.request(&self.base)?).await {
                Ok(Answer { status: 401, .. }) if !self.link.is_dev() => {
                    bail!("the token was refused: it has expired, or is for another stack")
                }
                Ok(Answer { status, retry_after, .. }) if self.is_indefinite(status) => {
                    (retry_after.min(PATIENCE), format!("status {status}"))
                }
                Ok(Answer { status, body, .. }) => {
                    return Ok(Reply { status, body, took: began.elapsed(), resends });
                }
                Err(error) if self.link.is_dev() => return Err(error),
                Err(error) => (Duration::ZERO, format!("{error:#}")),
            };
            let Call { method, target, .. } = call;
            let has_time = Instant::now() + wait < give_up_at;
            ensure!(has_time, "{method} {target} got no definite answer in {PATIENCE:?}: {cause}");
            sleep(wait + backoff.mul_f64(fastrand::f64())).await;
            backoff = (backoff * 2).min(LONGEST_BACKOFF);
            resends += 1;
        }
    }

    fn is_indefinite(&self, status: u16) -> bool {
        if self.link.is_dev() { status == 503 } else { status == 429 || status >= 500 }
    }

    /// Fails unless the call succeeds.
    pub async fn expect(&self, call: &Call) -> Result<Reply> {
        let reply = self.send(call).await?;
        let Call { method, target, .. } = call;
        ensure!(reply.status < 300, "{method} {target}: {} {}", reply.status, reply.json());
        Ok(reply)
    }

    /// One client for each lane, making its calls one after another.
    pub async fn in_lanes(
        &self,
        lanes: impl IntoIterator<Item: IntoIterator<Item = Call>>,
    ) -> Result<()> {
        let client = async |lane| {
            for call in lane {
                self.expect(&call).await?;
            }
            Ok(())
        };
        try_join_all(lanes.into_iter().map(client)).await.map(drop)
    }

    /// Anywhere but in a dev it is a draft, which no customer can find.
    pub async fn create(&self, mut listing: Value) -> Result<String> {
        if !self.link.is_dev() {
            listing["visibility"] = "draft".into();
        }
        let id = fresh_name();
        self.lock_made().listings.push(id.clone());
        self.expect(&Call::new(Operation::PutListing, &id).body(listing)).await?;
        Ok(id)
    }

    /// A customer who is about to get money.
    pub fn new_wallet(&self) -> String {
        let customer = fresh_name();
        self.lock_made().wallets.push(customer.clone());
        customer
    }

    pub async fn customer_with(&self, balance: u64) -> Result<String> {
        let customer = self.new_wallet();
        self.expect(&Call::charge(&customer, balance)).await?;
        Ok(customer)
    }

    /// Makes a reservation and gives its id.
    pub async fn reserve(&self, call: &Call) -> Result<String> {
        let reservation = self.expect(call).await?.json();
        Ok(reservation["id"].as_str().context("a reservation has no id")?.into())
    }

    /// Polls until a field of the reply has a value, and says how long that took.
    pub async fn until(&self, call: &Call, field: &str, value: Value) -> Result<Duration> {
        let began = Instant::now();
        let (patience, pause) =
            if self.link.is_dev() { (DEV_PATIENCE, DEV_POLL) } else { (PATIENCE, POLL) };
        let poll = async {
            while self.expect(call).await?.json()[field] != value {
                sleep(pause).await;
            }
            Ok(began.elapsed())
        };
        let never = || format!("{field} at {} never became {value}", call.target);
        timeout(patience, poll).await.with_context(never)?
    }

    /// Waits until the stream has been published up to now, and says how long that took.
    pub async fn catch_up(&self) -> Result<Duration> {
        let marker = self.create(super::shop::stock(1)).await?;
        self.expect(&Call::hold_for(&fresh_name(), &super::shop::unit(&marker))).await?;
        self.until(&Call::new(Operation::GetSales, &marker), "held", json!(1)).await
    }
}
