//! What a transaction knows about the things that it stores.

use std::{any::Any, fmt::Debug, sync::Arc};

use serde::{Serialize, de::DeserializeOwned};

use super::{Key, Mark};
use crate::Time;

/// The content of one item. Its index keys and flags follow from it.
pub trait Record {
    fn key(&self) -> Key;

    /// The lowest item format that can hold it. A release refuses to read a newer format than its
    /// own, which keeps it from dropping a field that it does not know.
    fn format(&self) -> u64 {
        1
    }

    /// Its place in the `list` index.
    fn listed(&self) -> Option<Key> {
        None
    }

    /// When the sweep must look at it.
    fn due(&self) -> Option<Time> {
        None
    }

    /// Whether writing it leaves a task for the `settle` function.
    fn prompts_settle(&self) -> bool {
        false
    }

    /// Whether each change of it is an event, so that one commit may hold only one.
    fn is_announced(&self) -> bool {
        false
    }

    /// When DynamoDB may delete it. Only for an item whose version no decision relies on.
    fn expires_at(&self) -> Option<Time> {
        None
    }

    /// An upper estimate of its size, for the kinds that can be large.
    fn max_bytes(&self) -> usize {
        4096
    }
}

/// A type of record.
pub trait Kind:
    Record + Clone + Debug + PartialEq + Serialize + DeserializeOwned + Send + Sync + 'static
{
    /// The item's `kind` attribute.
    const NAME: &'static str;
}

/// The part of [`Kind`] that works without knowing the type.
trait Erased: Record + Any + Debug + Send + Sync {
    fn kind(&self) -> &'static str;
    fn to_json(&self) -> String;
    fn equals(&self, other: &Item) -> bool;
}

impl<T: Kind> Erased for T {
    fn kind(&self) -> &'static str {
        T::NAME
    }

    fn to_json(&self) -> String {
        serde_json::to_string(self).expect("records are plain data")
    }

    fn equals(&self, other: &Item) -> bool {
        other.get() == Some(self)
    }
}

/// A record of any kind, cheap to clone.
#[derive(Clone, Debug)]
pub struct Item(Arc<dyn Erased>);

impl Item {
    pub fn new(record: impl Kind) -> Self {
        Self(Arc::new(record))
    }

    pub fn kind(&self) -> &'static str {
        self.0.kind()
    }

    pub fn record(&self) -> &dyn Record {
        &*self.0
    }

    pub fn to_json(&self) -> String {
        self.0.to_json()
    }

    /// `None` if it is of another kind.
    pub fn get<T: Kind>(&self) -> Option<&T> {
        (&*self.0 as &dyn Any).downcast_ref()
    }

    pub fn share<T: Kind>(&self) -> Option<Arc<T>> {
        (self.0.clone() as Arc<dyn Any + Send + Sync>).downcast().ok()
    }

    /// Its place in the `due` index.
    pub fn due_key(&self) -> Option<Key> {
        self.record().due().map(|at| Key::due(&self.record().key(), at))
    }
}

impl PartialEq for Item {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0) || self.0.equals(other)
    }
}

/// An item as the table holds it. The next write to it is guarded by `version`.
#[derive(Clone, Debug)]
pub struct Stored {
    pub key: Key,
    pub version: u64,
    pub item: Item,
    /// Set by a write that changed nothing else.
    pub mark: Option<Mark>,
}
