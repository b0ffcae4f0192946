//! Measures the audit and the export on a million items. See docs/performance.md.
//!
//! The table is made up page by page as it is scanned, so the figures are the commands' own.

use std::{process::Stdio, sync::LazyLock};

use axum::{
    body::Bytes,
    extract::State,
    http::{HeaderMap, StatusCode},
};
use holdfast::table;
use holdfast_local::{engine::Engine, transport};
use holdfast_rules::{Id, Stored};
use holdfast_shared::store::codec;
use serde_json::{Value, json};

use crate::{stored::to_json, support::TABLE};

const CUSTOMERS: u64 = 200_000;
const CUSTOMERS_PER_PAGE: u64 = 250;
const SHARDS: u64 = 200;
const AT: &str = "2031-01-01T00:00:00Z";

fn stand_in(number: u64) -> String {
    number.to_string().repeat(32)
}

/// The five items of a customer who has topped up and bought one unit, with stand-ins for ids.
fn customer() -> Vec<(&'static str, Value)> {
    let (name, sale) = (stand_in(0), stand_in(1));
    let entry = |sequence: u64, movement: Value, balance: u64| {
        let id = stand_in(1 + sequence);
        let posted = json!({"movement": movement, "balance_after": balance, "sequence": sequence, "created_at": AT});
        (
            "entry",
            json!({"id": id, "customer": name, "fingerprint": id, "state": {"posted": posted}}),
        )
    };
    let reservation = json!({
        "id": sale, "customer": name, "fingerprint": sale, "version": 1, "status": "paid",
        "change": "paid", "tender": "wallet", "created_at": AT, "expires_at": AT,
        "lines": [{"listing": "drop", "lots": [{"unit": SHARDS, "count": 1, "price": 100}]}],
    });
    vec![
        entry(1, json!({"kind": "charge", "amount": 500}), 500),
        entry(2, json!({"kind": "payment", "amount": 100, "reservation": sale}), 400),
        ("wallet", json!({"customer": name, "balance": 400, "sequence": 2, "credited": 500})),
        ("allowance", json!({"listing": "drop", "customer": name, "units": 1})),
        ("reservation", reservation),
    ]
}

fn listing() -> Vec<(&'static str, Value)> {
    let (id, each) = (stand_in(0), CUSTOMERS / SHARDS);
    let listing = json!({
        "id": "drop", "version": 1, "fingerprint": id, "secret": id,
        "terms": {"name": "Drop", "hold_seconds": 300},
        "inventory": {"stock": {"price": 100, "quantity": CUSTOMERS, "shards": SHARDS}},
    });
    let shard =
        |n| ("shard", json!({"listing": "drop", "number": n, "capacity": each, "taken": each}));
    (0..SHARDS).map(shard).chain([("listing", listing)]).collect()
}

fn encode((kind, data): (&'static str, Value)) -> (&'static str, String) {
    let item = holdfast_rules::kinds::decode(kind, &data.to_string()).unwrap();
    let stored = Stored { key: item.record().key(), version: 1, item, mark: None };
    (kind, to_json(codec::encode(&stored)).to_string())
}

fn page(scan: &Value) -> String {
    static CUSTOMER: LazyLock<Vec<(&str, String)>> =
        LazyLock::new(|| customer().into_iter().map(encode).collect());
    let resumed = scan["ExclusiveStartKey"]["pk"]["S"].as_str().map(|it| it.parse().unwrap());
    let first = resumed.unwrap_or(scan["Segment"].as_u64().unwrap() * CUSTOMERS_PER_PAGE);
    let next = first + scan["TotalSegments"].as_u64().unwrap() * CUSTOMERS_PER_PAGE;
    let kind = scan["ExpressionAttributeValues"][":kind"]["S"].as_str();
    let wanted = CUSTOMER.iter().filter(|item| kind.is_none_or(|kind| kind == item.0));
    let template = wanted.map(|item| &*item.1).collect::<Vec<_>>().join(",");
    let fill = |number: u64| {
        let items = template.replace(&format!(":{SHARDS},"), &format!(":{},", number % SHARDS));
        (0..4).fold(items, |items, n| {
            items.replace(&stand_in(n), &Id::derive((number, n)).to_string())
        })
    };
    let mut items: Vec<_> = (first..first + CUSTOMERS_PER_PAGE).map(fill).collect();
    if first == 0 && kind.is_none() {
        items.extend(listing().into_iter().map(|item| encode(item).1));
    }
    let last_key = json!((next < CUSTOMERS).then(|| json!({"pk": {"S": next.to_string()}})));
    format!(r#"{{"Items":[{}],"LastEvaluatedKey":{last_key}}}"#, items.join(","))
}

async fn serve(
    State(engine): State<Engine>,
    head: HeaderMap,
    body: Bytes,
) -> (StatusCode, Vec<u8>) {
    let (status, reply) = match transport::operation_of(head[transport::TARGET].to_str().unwrap()) {
        "Scan" => (200, page(&serde_json::from_slice(&body).unwrap()).into()),
        operation => engine.call(operation, &body),
    };
    (status.try_into().unwrap(), reply)
}

#[tokio::test]
#[ignore = "takes minutes, and needs GNU time"]
async fn measure() {
    let engine = Engine::memory().unwrap();
    table::create(&engine.sdk_config(), TABLE).await.unwrap();
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let endpoint = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(
        axum::serve(listener, axum::Router::new().fallback(serve).with_state(engine)).into_future(),
    );
    for (command, output) in
        [("audit --strict", Stdio::inherit()), ("export entries", Stdio::null())]
    {
        let mut time = tokio::process::Command::new("time");
        time.args(["-f", &format!("{command}: %e s, CPU %U + %S s, peak memory %M KB")]);
        time.arg(env!("CARGO_BIN_EXE_holdfast")).args(command.split(' '));
        time.args(["--endpoint", &endpoint, "--segments", "8"]).stdout(output);
        assert!(time.status().await.unwrap().success());
    }
}
