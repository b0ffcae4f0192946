//! The strongly consistent reads of one attempt.

use std::{collections::BTreeMap, sync::Arc};

use super::{Key, Partition, Stored};
use crate::Time;

/// A partition's items, in key order.
pub type Contents = Arc<Vec<Stored>>;

#[derive(Default)]
pub struct Snapshot {
    items: BTreeMap<Key, Option<Stored>>,
    partitions: BTreeMap<Partition, Contents>,
    /// When its first load was asked for.
    pub began: Option<Time>,
}

impl Snapshot {
    /// `None` until the key is loaded; `Some(None)` if no such item exists.
    pub fn item(&self, key: &Key) -> Option<Option<&Stored>> {
        if let Some(item) = self.items.get(key) {
            return Some(item.as_ref());
        }
        let (_, contents) = self.partitions.iter().find(|(partition, _)| partition.covers(key))?;
        Some(position(contents, key).map(|index| &contents[index]))
    }

    pub fn version(&self, key: &Key) -> Option<u64> {
        self.item(key).flatten().map(|stored| stored.version)
    }

    /// `None` until it is loaded, by itself or with everything under its partition key.
    pub fn partition(&self, partition: &Partition) -> Option<&[Stored]> {
        let whole = || self.partitions.get(&Partition::whole(partition.pk.clone()));
        let contents = self.partitions.get(partition).or_else(whole)?;
        let rest = &contents[contents.partition_point(|it| it.key.sk < partition.prefix)..];
        Some(&rest[..rest.partition_point(|it| partition.covers(&it.key))])
    }

    /// Every key that was read, by itself or by a query.
    pub fn keys(&self) -> impl Iterator<Item = Key> {
        let queried = self.partitions.values().flat_map(|contents| contents.iter());
        self.items.keys().chain(queried.map(|stored| &stored.key)).cloned()
    }

    pub fn reads(&self) -> usize {
        self.items.len() + self.partitions.len()
    }

    pub fn add_item(&mut self, key: Key, stored: Option<Stored>) {
        self.items.insert(key, stored);
    }

    /// Each key has one reading, or a decision could check one version and be guarded by another.
    pub fn add_partition(&mut self, partition: Partition, mut contents: Contents) {
        self.items.retain(|key, _| !partition.covers(key));
        for (_, known) in self.partitions.iter().filter(|(other, _)| other.pk == partition.pk) {
            for stored in known.iter() {
                replace(&mut contents, stored);
            }
        }
        self.partitions.insert(partition, contents);
    }
}

fn position(contents: &[Stored], key: &Key) -> Option<usize> {
    contents.binary_search_by(|stored| stored.key.cmp(key)).ok()
}

pub(super) fn replace(contents: &mut Contents, stored: &Stored) {
    if let Some(index) = position(contents, &stored.key) {
        Arc::make_mut(contents)[index] = stored.clone();
    }
}
