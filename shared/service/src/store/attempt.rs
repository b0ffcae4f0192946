//! The two halves of one attempt: loading until a decision has an answer, and committing it.

use std::slice;

use futures::future::try_join;
use holdfast_rules::{Attempt, Decision, Key, Plan, Proposal, Snapshot, Stored, Tx, Wanted, Write};

use super::{Failure, Lost, Store};

/// No decision needs this many loads; one that asks for more has a bug.
const MAX_LOADS: usize = 64;

impl Store {
    /// Loads and decides, and writes nothing. There is no proposal if it turned out to rest on half
    /// of a transaction.
    pub async fn propose<T>(
        &self,
        decide: impl Fn(&mut Tx) -> Decision<T>,
        attempt: &mut Attempt,
    ) -> Result<Option<Proposal<T>>, Failure> {
        self.propose_from(&mut Snapshot::default(), decide, attempt, |_| None).await
    }

    /// The same, on top of `snapshot`. `also_load` may add a key to each load.
    pub(super) async fn propose_from<T>(
        &self,
        snapshot: &mut Snapshot,
        decide: impl Fn(&mut Tx) -> Decision<T>,
        attempt: &mut Attempt,
        mut also_load: impl FnMut(&Wanted) -> Option<Key>,
    ) -> Result<Option<Proposal<T>>, Failure> {
        attempt.seed = self.random();
        attempt.contention.level = self.table.contention().level();
        for _ in 0..MAX_LOADS {
            let plan = Tx::new(snapshot, &self.state().cache, attempt, self.now()).plan(&decide);
            match plan {
                Plan::Load(mut wanted) => {
                    let extra = also_load(&wanted);
                    wanted.keys.extend(extra);
                    self.load(wanted, snapshot).await?;
                }
                Plan::Propose(proposal) => {
                    let keys: Vec<_> = proposal.confirm.iter().cloned().collect();
                    let loaded: Vec<_> = keys.iter().map(|key| snapshot.version(key)).collect();
                    let is_confirmed = self.table.versions(&keys).await? == loaded;
                    return Ok(is_confirmed.then_some(proposal));
                }
            }
        }
        Err(Failure::Fault("a decision kept asking for more items".into()))
    }

    /// Commits a proposal's writes, if it has any, and keeps the cache and the monitor in step.
    pub(super) async fn commit(&self, writes: &[Write]) -> Result<Result<(), Lost>, Failure> {
        if writes.is_empty() {
            return Ok(Ok(()));
        }
        let outcome = self.table.commit(writes).await?;
        self.table.contention().record_commit(outcome.is_ok());
        if outcome.is_ok() {
            let cache = &mut self.state().cache;
            writes.iter().for_each(|write| cache.update(&write.stored));
        }
        Ok(outcome)
    }

    async fn load(&self, wanted: Wanted, snapshot: &mut Snapshot) -> Result<(), Failure> {
        let Wanted { mut keys, to_cache, partitions, .. } = wanted;
        keys.retain(|key| !partitions.iter().any(|partition| partition.covers(key)));
        let (keys, partitions) = (Vec::from_iter(keys), Vec::from_iter(partitions));
        if keys.is_empty() && partitions.is_empty() {
            return Ok(());
        }
        let asked_at = self.now();
        snapshot.began.get_or_insert(asked_at);
        let (items, contents) =
            try_join(self.get_checked(&keys), self.table.partitions(&partitions, true)).await?;

        let cache = &mut self.state().cache;
        keys.into_iter().for_each(|key| snapshot.add_item(key, None));
        for stored in items {
            if to_cache.contains(&stored.key) {
                cache.items.insert(stored.key.clone(), stored.clone(), asked_at);
            }
            snapshot.add_item(stored.key.clone(), Some(stored));
        }
        for (partition, contents) in partitions.into_iter().zip(contents) {
            cache.partitions.insert(partition.clone(), contents.clone(), asked_at);
            snapshot.add_partition(partition, contents);
        }
        Ok(())
    }

    /// The table's currency rides along until it has been seen, so its check costs no round trip.
    async fn get_checked(&self, keys: &[Key]) -> Result<Vec<Stored>, Failure> {
        let currency = Key::currency();
        let is_due = self.state().currency.as_ref().is_some_and(|check| check.is_due(self.now()));
        let is_wanted = keys.contains(&currency);
        let mut items = if is_due && !is_wanted {
            self.table.get(&[keys, slice::from_ref(&currency)].concat()).await?
        } else {
            self.table.get(keys).await?
        };
        if let Some(check) = self.state().currency.as_mut().filter(|_| is_due || is_wanted) {
            check.judge(&items, self.now())?;
        }
        items.retain(|stored| is_wanted || stored.key != currency);
        Ok(items)
    }

    /// The items at `keys` that exist, in that order.
    pub async fn fetch(&self, keys: &[Key]) -> Result<Vec<Stored>, Failure> {
        let mut snapshot = Snapshot::default();
        self.load(
            Wanted { keys: keys.iter().cloned().collect(), ..Wanted::default() },
            &mut snapshot,
        )
        .await?;
        Ok(keys.iter().filter_map(|key| snapshot.item(key).flatten().cloned()).collect())
    }
}
