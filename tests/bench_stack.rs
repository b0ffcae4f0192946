//! `holdfast bench --url` with a token. A proxy in front of a dev plays the gateway, and its faults.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering},
};

use axum::{
    Router,
    body::Bytes,
    http::{HeaderMap, Method, StatusCode, Uri},
};
use serde_json::{Value, json};
use tokio::net::TcpListener;

use crate::support::{DevProcess, holdfast};

const TOKEN: &str = "a-token-that-is-never-printed";

#[derive(Clone, Copy, PartialEq)]
enum Fault {
    None,
    /// Some requests get 429, and some get 503 after they have had their effect.
    Overloaded,
    ForgetsKeys,
    Oversells,
    TokenExpires,
    TokenIsACustomers,
}

struct Gateway {
    dev: DevProcess,
    url: String,
    requests: Arc<AtomicUsize>,
}

struct Outcome {
    succeeded: bool,
    stdout: String,
    stderr: String,
}

impl Gateway {
    /// It serves the API under `/stage`.
    async fn start(fault: Fault) -> Self {
        let dev = DevProcess::start(&["--memory", "--no-demo"]);
        let requests = Arc::new(AtomicUsize::new(0));
        let (api, counter) = ((*dev).clone(), requests.clone());
        let forward = async move |method: Method, uri: Uri, headers: HeaderMap, body: Bytes| {
            let number = counter.fetch_add(1, Ordering::Relaxed);
            let header = |name| headers.get(name).map(|value| value.to_str().unwrap());
            let has_expired = fault == Fault::TokenExpires && number > 10;
            let is_known = header("authorization") == Some(&format!("Bearer {TOKEN}"));
            if uri.path() != "/health" && (!is_known || has_expired) {
                return (StatusCode::UNAUTHORIZED, format!("{headers:?}"));
            }
            if fault == Fault::Overloaded && number % 7 == 0 {
                return (StatusCode::TOO_MANY_REQUESTS, "{}".into());
            }
            let mut body: Value = serde_json::from_slice(&body).unwrap_or(json!({}));
            if fault == Fault::Oversells && body["quantity"] == 3 {
                body["quantity"] = 4.into();
            }
            let caller = if fault == Fault::TokenIsACustomers { "alice" } else { "operator" };
            let body = if method == Method::GET { String::new() } else { body.to_string() };
            let mut request = api.customer(caller).request(method.as_str(), uri.path(), body);
            for name in ["idempotency-key", "if-match"] {
                if let Some(value) = header(name) {
                    request = request.header(name, value);
                }
            }
            if fault == Fault::ForgetsKeys {
                request = request.key(&number.to_string());
            }
            let reply = request.await;
            if fault == Fault::Overloaded && number % 11 == 0 {
                return (StatusCode::SERVICE_UNAVAILABLE, json!({"code": "busy"}).to_string());
            }
            (StatusCode::from_u16(reply.status).unwrap(), reply.body.to_string())
        };
        let router = Router::new().nest_service("/stage", Router::new().fallback(forward));
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}/stage", listener.local_addr().unwrap());
        tokio::spawn(axum::serve(listener, router).into_future());
        Self { dev, url, requests }
    }

    async fn assert_cleaned_up(&self) {
        assert_eq!(self.dev.anonymous().list("/listings").await, [Value::Null; 0]);
        let listings = self.dev.operator().list("/staff/listings").await;
        assert!(!listings.is_empty() && listings.iter().all(|it| it["cancelled_at"].is_string()));
        let audit = self.dev.command(&["audit", "--json"]).output().unwrap();
        let audit: Value = serde_json::from_slice(&audit.stdout).unwrap();
        assert_eq!((&audit["clean"], &audit["wallet_total"]), (&json!(true), &json!(0)));
    }
}

async fn bench(url: &str, token: &str, args: &[&str]) -> Outcome {
    let mut command = holdfast(&["bench", "--size", "tiny", "--url", url]);
    command.args(args).env("HOLDFAST_TOKEN", token);
    let output = tokio::task::spawn_blocking(move || command.output()).await.unwrap().unwrap();
    let [stdout, stderr] = [output.stdout, output.stderr].map(|it| String::from_utf8(it).unwrap());
    assert!(!stdout.contains(TOKEN) && !stderr.contains(TOKEN), "{stdout}{stderr}");
    Outcome { succeeded: output.status.success(), stdout, stderr }
}

impl Outcome {
    #[track_caller]
    fn assert_failed_with(&self, cause: &str) {
        let error = self.stderr.split_once("error: ").map_or("", |(_, error)| error);
        assert!(!self.succeeded && error.contains(cause), "{}", self.stderr);
        assert_eq!(self.stdout, "");
    }
}

#[tokio::test]
async fn an_overloaded_stack_passes_and_is_left_clean() {
    let gateway = Gateway::start(Fault::Overloaded).await;
    let file = gateway.dev.folder.path().join("token");
    std::fs::write(&file, format!("{TOKEN}\n")).unwrap();
    let args = ["--yes", "--json", "--token-file", file.to_str().unwrap()];
    let outcome = bench(&gateway.url, "", &args).await;
    assert!(outcome.succeeded, "{}", outcome.stderr);

    let run: Value = outcome.stdout.parse().unwrap();
    let rows = run["parts"][0]["rows"].as_array().unwrap();
    assert_eq!(rows.len(), 10);
    assert!(rows.iter().all(|row| row["simulated_p99_ms"].as_f64() > Some(0.0)), "{run:#}");
    assert!(rows.iter().any(|row| row["resent"] != 0), "{run:#}");
    gateway.assert_cleaned_up().await;
}

#[tokio::test]
async fn a_stack_that_oversells_or_charges_twice_is_caught() {
    for (fault, race) in
        [(Fault::Oversells, "10 shoppers, 3 in stock"), (Fault::ForgetsKeys, "A double click")]
    {
        let gateway = Gateway::start(fault).await;
        bench(&gateway.url, TOKEN, &["--yes"]).await.assert_failed_with(race);
        gateway.assert_cleaned_up().await;
    }
}

#[tokio::test]
async fn nothing_is_sent_without_confirmation() {
    let gateway = Gateway::start(Fault::None).await;
    let outcome = bench(&gateway.url, TOKEN, &[]).await;
    outcome.assert_failed_with("add --yes");
    assert!(outcome.stderr.contains("draft listings") && outcome.stderr.contains("roughly $"));
    assert_eq!(gateway.requests.load(Ordering::Relaxed), 0);
}

#[tokio::test]
async fn a_wrong_url_or_token_is_named() {
    let gateway = Gateway::start(Fault::None).await;
    let fails = async |url: &str, token, cause| {
        bench(url, token, &["--yes"]).await.assert_failed_with(cause);
    };
    fails(&gateway.url.replace("stage", "other"), TOKEN, "GET /health got 404").await;
    fails(&gateway.url.replace("http", "https"), TOKEN, "no Holdfast API answers").await;
    fails(&gateway.url, "", "needs an operator's token").await;
    fails(&gateway.url, "two words", "one word").await;
    fails(&gateway.url, "another", "the token was refused").await;
    fails(&Gateway::start(Fault::TokenIsACustomers).await.url, TOKEN, "not an operator's").await;
    fails(&Gateway::start(Fault::TokenExpires).await.url, TOKEN, "it has expired").await;
}
