//! The table's true history: every version of every item, read from the engine's own stream.

use std::{
    collections::BTreeMap,
    fmt::{self, Display},
    sync::{Arc, Mutex, MutexGuard},
    time::Duration,
};

use holdfast_local::engine::Engine;
use holdfast_rules::{Key, Kind, Record, Stored, Time, pass::PassKey, payment::card::CardPayment};
use holdfast_shared::{Clock, store::codec};
use serde_json::{Value, json};

use crate::{Call, TABLE};

/// No transaction of the simulator stays partly visible for longer, however slow it is.
const VISIBLE_WITHIN: Duration = Duration::from_secs(11);

/// One write of one item.
#[derive(Clone)]
pub struct Step {
    pub index: usize,
    /// The index at which the writes begin that were noticed together with this one.
    pub batch: usize,
    /// When it was noticed: before any later request, answer or write.
    pub at: Time,
    /// Until then, readers may still have seen the version before.
    pub visible_by: Time,
    pub stored: Stored,
    /// As its last change left it.
    pub before: Option<Stored>,
    /// The version that this write replaced, which may have been a mark's.
    pub replaced_version: u64,
}

impl Step {
    pub fn get<T: Kind>(&self) -> Option<&T> {
        self.stored.item.get()
    }

    pub fn was<T: Kind>(&self) -> Option<&T> {
        self.before.as_ref()?.item.get()
    }
}

impl Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Stored { key, version, item, mark } = &self.stored;
        match mark {
            Some(mark) => write!(f, "{key} v{version} is marked {}", mark.name()),
            None if self.get::<PassKey>().is_some() => write!(f, "{key} v{version} is secret"),
            None => write!(f, "{key} v{version} = {}", item.to_json()),
        }
    }
}

/// A point in a history: the true time, and how many writes the table had taken.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Moment {
    pub at: Time,
    pub steps: usize,
}

#[derive(Clone, Default)]
pub struct Journal {
    steps: Vec<Step>,
    by_key: BTreeMap<Key, Vec<usize>>,
    marks: Vec<Step>,
    last_versions: BTreeMap<Key, u64>,
}

impl Journal {
    /// The writes that only marked a request's record. Each has the index of the next change.
    pub fn marks(&self) -> &[Step] {
        &self.marks
    }

    /// All other writes.
    pub fn steps(&self) -> &[Step] {
        &self.steps
    }

    /// Every write of one kind of item.
    pub fn all<T: Kind + 'static>(&self) -> impl DoubleEndedIterator<Item = (&Step, &T)> {
        self.steps.iter().filter_map(|step| Some((step, step.get()?)))
    }

    pub fn versions(&self, key: &Key) -> impl DoubleEndedIterator<Item = &Step> + use<'_> {
        self.by_key.get(key).into_iter().flatten().map(|index| &self.steps[*index])
    }

    /// The last write of each item.
    pub fn ending(&self) -> impl Iterator<Item = &Step> {
        self.by_key.values().filter_map(|versions| Some(&self.steps[*versions.last()?]))
    }

    /// The last write of each item of one kind.
    pub fn last_of_each<T: Kind + 'static>(&self) -> impl Iterator<Item = (&Step, &T)> {
        self.ending().filter_map(|step| Some((step, step.get()?)))
    }

    /// Whether the transaction of `step` also wrote the item at `key`.
    pub fn is_written_with(&self, key: &Key, step: &Step) -> bool {
        self.versions(key).any(|written| written.batch == step.batch)
    }

    pub fn last<T: Kind>(&self, key: &Key) -> Option<&T> {
        self.versions(key).next_back()?.get()
    }

    /// Each state in which a reader could have found an item between the time `from` and the write
    /// at index `until`. `None` stands for its not existing yet.
    pub fn during<T: Kind>(&self, key: &Key, from: Time, until: usize) -> Vec<Option<&T>> {
        let mut states = vec![None];
        for step in self.versions(key).filter(|step| step.index < until) {
            if step.visible_by < from {
                states.clear();
            }
            states.push(step.get());
        }
        states
    }

    fn push(&mut self, stored: Stored, batch: usize, at: Time) {
        let (index, key) = (self.steps.len(), stored.key.clone());
        let last = self.by_key.get(&key).and_then(|versions| versions.last());
        let before = last.map(|last| {
            let last = &mut self.steps[*last];
            last.visible_by = last.visible_by.min(at);
            last.stored.clone()
        });
        let replaced_version = self.last_versions.insert(key.clone(), stored.version).unwrap_or(0);
        let visible_by = at + VISIBLE_WITHIN;
        let step = Step { index, batch, at, visible_by, stored, before, replaced_version };
        if step.stored.mark.is_some() {
            self.marks.push(step);
        } else {
            self.by_key.entry(key).or_default().push(index);
            self.steps.push(step);
        }
    }
}

/// Keeps a journal while a world runs. Clones share it.
#[derive(Clone)]
pub struct Recorder {
    engine: Engine,
    clock: Clock,
    /// With the iterator that reads on from its end.
    journal: Arc<Mutex<(Journal, Value)>>,
}

impl Recorder {
    pub fn new(engine: &Engine, clock: Clock) -> Self {
        let table = ask(engine, "DescribeTable", json!({"TableName": TABLE}));
        let arn = &table["Table"]["LatestStreamArn"];
        let stream = ask(engine, "DescribeStream", json!({"StreamArn": arn}));
        let shard = &stream["StreamDescription"]["Shards"][0]["ShardId"];
        let start =
            json!({"StreamArn": arn, "ShardId": shard, "ShardIteratorType": "TRIM_HORIZON"});
        let iterator = ask(engine, "GetShardIterator", start)["ShardIterator"].take();
        let journal = Arc::new(Mutex::new((Journal::default(), iterator)));
        Self { engine: engine.clone(), clock, journal }
    }

    /// Brings the journal up to date.
    pub fn now(&self) -> Moment {
        let at = (self.clock)();
        let (journal, iterator) = &mut *self.lock();
        let batch = journal.steps.len();
        let mut page = ask(&self.engine, "GetRecords", json!({"ShardIterator": iterator}));
        for record in page["Records"].as_array().into_iter().flatten() {
            let image = &record["dynamodb"]["NewImage"];
            let scalar = |name: &str| image[name].as_object()?.values().next()?.as_str();
            journal.push(codec::decode_with(scalar).expect("a readable item"), batch, at);
        }
        *iterator = page["NextShardIterator"].take();
        Moment { at, steps: journal.steps.len() }
    }

    /// Notes that a write has been acknowledged, so that all of it is now visible.
    pub fn acknowledge(&self, write: &Call) {
        let now = self.now().at;
        let request = write.json();
        let puts = match request["TransactItems"].as_array() {
            Some(actions) => actions.iter().map(|action| &action["Put"]).collect(),
            None => vec![&request],
        };
        let Journal { steps, by_key, .. } = &mut self.lock().0;
        for item in puts.into_iter().map(|put| &put["Item"]) {
            let part = |name: &str| item[name]["S"].as_str().unwrap_or_default().to_owned();
            let version = item["version"]["N"].as_str().and_then(|it| it.parse::<u64>().ok());
            for index in by_key.get(&Key { pk: part("pk"), sk: part("sk") }).into_iter().flatten() {
                let step = &mut steps[*index];
                if version == Some(step.stored.version) {
                    step.visible_by = step.visible_by.min(now);
                }
            }
        }
    }

    /// When the sweep must next look at anything.
    pub fn next_due(&self) -> Option<Time> {
        self.now();
        let (journal, _) = &*self.lock();
        journal.ending().filter_map(|step| step.stored.item.record().due()).min()
    }

    /// Those that are open or stuck.
    pub fn unfinished_card_payments(&self) -> Vec<CardPayment> {
        self.now();
        let (journal, _) = &*self.lock();
        let payments = journal.last_of_each::<CardPayment>().map(|(_, payment)| payment);
        payments.filter(|payment| payment.due().is_some()).cloned().collect()
    }

    pub fn journal(&self) -> Journal {
        self.now();
        self.lock().0.clone()
    }

    fn lock(&self) -> MutexGuard<'_, (Journal, Value)> {
        self.journal.lock().expect("the recorder panicked earlier")
    }
}

fn ask(engine: &Engine, operation: &str, request: Value) -> Value {
    let (status, reply) = engine.call(operation, request.to_string().as_bytes());
    assert_eq!(status, 200, "{operation}: {}", String::from_utf8_lossy(&reply));
    serde_json::from_slice(&reply).expect("the engine answers in JSON")
}
