//! What a release has stored must stay readable, and its idempotency keys must stay used.

mod data_file;
mod items;
mod queued;
mod recording;
mod stripe_keys;
mod table;

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    sync::Arc,
};

use aws_config::SdkConfig;
use aws_sdk_dynamodb::types::AttributeValue;
use futures::TryStreamExt;
use holdfast_audit::scan::Scan;
use holdfast_local::{engine::Engine, runtime::Variables};
use holdfast_rules::Time;
use holdfast_shared::{Function, store::codec::Attributes};
use holdfast_sim as sim;
use holdfast_sim::{
    World,
    stripe::{Account, Mishaps},
};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::time::Instant;

use crate::support::TABLE;

fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures").join(name)
}

fn json_lines<T: DeserializeOwned>(name: &str) -> Vec<T> {
    let text = std::fs::read_to_string(fixture(name)).unwrap();
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// A stack that takes cards, and in which only requests write.
fn without_workers(engine: &Engine, now: &str) -> World {
    let (now, started): (Time, _) = (now.parse().unwrap(), Instant::now());
    let clock = Arc::new(move || now + started.elapsed());
    let variables = Variables::new(TABLE).with("HOLDFAST_STRIPE_SECRET", "stripe");
    let setup = sim::Setup {
        stripe: Some(Account::new(0, Mishaps::default()).api()),
        stopped: vec![Function::Sweep, Function::Settle, Function::Publish],
        ..sim::Setup::default()
    };
    World::start(engine.clone(), TABLE, variables, clock, setup)
}

/// A table's items, in DynamoDB's JSON.
pub struct Export(pub Vec<Value>);

impl Export {
    pub fn read() -> Export {
        Export::from_fixture("format-1.jsonl")
    }

    fn from_fixture(name: &str) -> Export {
        Export(json_lines::<Value>(name).into_iter().map(|mut line| line["Item"].take()).collect())
    }

    /// Just after the fixture's last sale.
    pub fn taken_at() -> Time {
        "2031-01-01T00:01:00Z".parse().unwrap()
    }

    pub async fn of(sdk: &SdkConfig) -> Export {
        let pages = Scan::new(&aws_sdk_dynamodb::Client::new(sdk), TABLE).pages(None);
        let items = pages.map_ok(|page| page.items).try_concat().await.unwrap();
        let mut items: Vec<_> = items.into_iter().map(to_json).collect();
        items.sort_by_key(key);
        Export(items)
    }

    pub async fn load(&self) -> Engine {
        let engine = Engine::memory().unwrap();
        holdfast::table::create(&engine.sdk_config(), TABLE).await.unwrap();
        self.write_to(&engine);
        engine
    }

    pub fn write_to(&self, engine: &Engine) {
        for item in &self.0 {
            let request = json!({"TableName": TABLE, "Item": item}).to_string();
            assert_eq!(engine.call("PutItem", request.as_bytes()).0, 200);
        }
    }

    /// The one item of a kind whose data contains `text`.
    pub fn find(&mut self, kind: &str, text: &str) -> &mut Value {
        let contains = |item: &Value| item["data"]["S"].as_str().unwrap().contains(text);
        let mut found = self.0.iter_mut().filter(|it| it["kind"]["S"] == kind && contains(it));
        let item = found.next().unwrap_or_else(|| panic!("no {kind} has {text}"));
        assert!(found.next().is_none(), "more than one {kind} has {text}");
        item
    }

    pub fn remove(&mut self, kind: &str, text: &str) {
        let item = self.find(kind, text).clone();
        self.0.retain(|other| *other != item);
    }

    /// Adds a copy of an item under another id.
    pub fn duplicate(&mut self, kind: &str, text: &str) {
        let (mut copy, id) = (self.find(kind, text).clone(), "f".repeat(32));
        copy["pk"]["S"] = format!("{kind}#{id}").into();
        edit(&mut copy, |data| data["id"] = id.into());
        self.0.push(copy);
    }
}

pub fn to_json(item: Attributes) -> Value {
    let attribute = |(name, value)| match value {
        AttributeValue::S(text) => (name, json!({"S": text})),
        AttributeValue::N(number) => (name, json!({"N": number})),
        other => (name, json!({"BOOL": other.as_bool().unwrap()})),
    };
    json!(item.into_iter().map(attribute).collect::<BTreeMap<_, _>>())
}

pub fn key(item: &Value) -> String {
    let [pk, sk] = ["pk", "sk"].map(|name| item[name]["S"].as_str().unwrap());
    if sk == "-" { pk.into() } else { format!("{pk} {sk}") }
}

pub fn data(item: &Value) -> Value {
    serde_json::from_str(item["data"]["S"].as_str().unwrap()).unwrap()
}

pub fn edit(item: &mut Value, change: impl FnOnce(&mut Value)) {
    let mut data = data(item);
    change(&mut data);
    item["data"]["S"] = data.to_string().into();
}
