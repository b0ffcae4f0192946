//! What a run of a decision asks of the store: more items, or a commit.

use std::collections::BTreeSet;

use super::{Decision, Item, Key, Mark, Partition, Stop, Stored, Tx, cache};
use crate::{Code, Refusal};

pub enum Plan<T> {
    Load(Wanted),
    Propose(Proposal<T>),
}

/// An answer that holds once `confirm` is checked and `writes` are committed.
pub struct Proposal<T> {
    pub answer: Result<T, Refusal>,
    pub writes: Vec<Write>,
    /// The items that must be shown to be current, and not half of a transaction.
    pub confirm: BTreeSet<Key>,
    pub request_record: Option<Key>,
    /// Whether another attempt may well write other items.
    pub has_choice: bool,
}

#[derive(Debug, Default)]
pub struct Wanted {
    pub keys: BTreeSet<Key>,
    /// Those of `keys` that later requests may reuse.
    pub to_cache: BTreeSet<Key>,
    pub partitions: BTreeSet<Partition>,
    /// As for a [`Proposal`].
    pub has_choice: bool,
}

/// One item to put, provided that the table still has version `guard`, or no such item.
#[derive(Clone, Debug)]
pub struct Write {
    pub guard: Option<u64>,
    pub stored: Stored,
}

impl Tx<'_> {
    pub fn plan<T>(mut self, decide: impl FnOnce(&mut Self) -> Decision<T>) -> Plan<T> {
        let outcome = decide(&mut self);
        let has_choice = self.chose_at_random.get();
        self.wanted.has_choice = has_choice;
        let answer = match outcome {
            _ if self.missed => return Plan::Load(self.wanted),
            Err(Stop::Unloaded) => return Plan::Load(self.wanted),
            Err(Stop::Refused(refusal)) => Err(refusal),
            Ok(_) if self.overflows() => Err(Code::TooLarge
                .because("this changes more than one transaction holds; do it in smaller steps")),
            Ok(value) => Ok(value),
        };
        let changes = if answer.is_ok() { &self.writes } else { &self.writes_if_refused.0 };
        let mut writes: Vec<_> =
            changes.iter().filter_map(|(key, item)| self.guarded(key, item)).collect();
        match &answer {
            Err(refusal) => self.make_final(refusal, &mut writes),
            Ok(_) if !writes.is_empty() => self.confirm_old_listings(),
            Ok(_) => {}
        }
        let Self { to_confirm: confirm, request_record, .. } = self;
        Plan::Propose(Proposal { answer, writes, confirm, request_record, has_choice })
    }

    /// Listings are not guarded, so after slow loads one must not be older than a cached one can be.
    fn confirm_old_listings(&mut self) {
        if self.snapshot.began.is_some_and(|began| self.now > began + cache::LIFETIME) {
            self.to_confirm.extend(self.snapshot.keys().filter(Key::is_listing));
        }
    }

    /// A refusal has no guards of its own. So it must make sure that it does not rest on half of a
    /// transaction, and that no copy of the request is waiting to be run.
    fn make_final(&mut self, refusal: &Refusal, writes: &mut Vec<Write>) {
        if refusal.code == Code::Internal {
            // Items that contradict each other are damaged only if they really stood so together.
            self.to_confirm.extend(self.snapshot.keys());
            return;
        }
        let Some(key) = &self.request_record else { return };
        if writes.iter().any(|write| write.stored.key == *key) {
            return;
        }
        let loaded = self.snapshot.item(key).flatten();
        if self.defeats_earlier_copies || loaded.is_some_and(Stored::is_pending) {
            writes.push(Mark::Withdrawn.on(key, loaded));
        } else if self.snapshot.reads() > 1 {
            self.to_confirm.insert(key.clone());
        }
    }

    /// `None` if the table already has the item just so.
    pub(super) fn guarded(&self, key: &Key, item: &Item) -> Option<Write> {
        let before = self.snapshot.item(key).flatten();
        if before.is_some_and(|before| before.item == *item) && !self.bumped.contains(key) {
            return self.withdrawn.contains(key).then(|| Mark::Withdrawn.on(key, before));
        }
        let guard = before.map(|before| before.version);
        let version = guard.unwrap_or(0) + 1;
        Some(Write {
            guard,
            stored: Stored { key: key.clone(), version, item: item.clone(), mark: None },
        })
    }
}
