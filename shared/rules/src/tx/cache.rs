//! All that one Lambda environment remembers between requests. It never guards a write.

use std::{any::Any, collections::BTreeMap, sync::Arc, time::Duration};

use super::{Contents, Key, Partition, Stored, snapshot::replace};
use crate::{Id, Time};

pub(super) const LIFETIME: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct Cache {
    pub items: Expiring<Key, Stored>,
    pub partitions: Expiring<Partition, Contents>,
    /// What was worked out from items, such as a seat map or a sell-out, by a hash of the question.
    pub answers: Expiring<Id, Arc<dyn Any + Send + Sync>>,
}

impl Cache {
    /// Keeps the cache in step with this environment's own commit of an item.
    pub fn update(&mut self, stored: &Stored) {
        if let Some((_, cached)) = self.items.0.get_mut(&stored.key) {
            *cached = stored.clone();
        }
        for (partition, (_, contents)) in &mut self.partitions.0 {
            if partition.covers(&stored.key) {
                replace(contents, stored);
            }
        }
        self.answers.0.clear();
    }
}

/// A map that forgets each value a second after it was read.
pub struct Expiring<K, V>(BTreeMap<K, (Time, V)>);

impl<K, V> Default for Expiring<K, V> {
    fn default() -> Self {
        Self(BTreeMap::new())
    }
}

impl<K: Ord, V> Expiring<K, V> {
    pub fn get(&self, key: &K, now: Time) -> Option<&V> {
        let (read_at, value) = self.0.get(key)?;
        is_fresh(*read_at, now).then_some(value)
    }

    pub fn insert(&mut self, key: K, value: V, read_at: Time) {
        self.0.retain(|_, (other_read_at, _)| read_at < *other_read_at + LIFETIME);
        self.0.insert(key, (read_at, value));
    }
}

fn is_fresh(read_at: Time, now: Time) -> bool {
    (read_at..read_at + LIFETIME).contains(&now)
}
