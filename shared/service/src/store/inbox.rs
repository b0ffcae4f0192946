//! A sender's side of combining: mark the record, join the inbox, and wait or lead.

use futures::future::{join_all, try_join};
use holdfast_rules::{
    Item, Key, Mark, Record, Stored, Write,
    combining::{Holder, InboxEntry, Lease},
    command::AnyCommand,
};
use tokio::time::sleep;

use super::{
    Cause, Failure, Store,
    leader::Leader,
    lease::{Held, Seen},
    pacing::Pacing,
};

pub(super) struct Handover<'a> {
    pub command: AnyCommand,
    /// The request's record, and how the decision found it.
    pub record: &'a Key,
    pub loaded: Option<&'a Stored>,
    /// The lease's key, and the lease if it has just been read.
    pub lease: &'a Key,
    pub seen: Option<Seen>,
}

impl Store {
    /// Has the command run by whoever leads. Returns the request's record once that has moved on,
    /// or `None` if it could not be marked.
    pub(super) async fn hand_over(
        &self,
        handover: Handover<'_>,
    ) -> Result<Option<Stored>, Failure> {
        let must_blank = handover.command.has_erasable_data();
        let mut entries = Vec::new();
        let moved = self.wait_or_lead(handover, &mut entries).await?;
        if must_blank {
            join_all(entries.into_iter().map(|entry| self.blank(entry))).await;
        }
        Ok(moved)
    }

    /// Takes the command out of an entry that has been dealt with. One try will do, since the
    /// table's time to live removes the entry within days.
    async fn blank(&self, entry: InboxEntry) {
        let entry = InboxEntry { command: serde_json::Value::Null, ..entry };
        let stored = Stored { key: entry.key(), version: 2, item: Item::new(entry), mark: None };
        _ = self.table.commit(&[Write { guard: Some(1), stored }]).await;
    }

    /// Adds each entry that it writes to `entries`.
    async fn wait_or_lead(
        &self,
        Handover { command, record, loaded, lease, seen }: Handover<'_>,
        entries: &mut Vec<InboxEntry>,
    ) -> Result<Option<Stored>, Failure> {
        let read_lease = async {
            match seen {
                Some(seen) => Ok(seen),
                None => self.read_lease(lease).await,
            }
        };
        // The mark must be there before the entry is, or a refusal could miss it.
        let (marked, mut seen) = try_join(self.mark_pending(record, loaded), read_lease).await?;
        let Some(version) = marked else { return Ok(None) };
        let mut entry = InboxEntry {
            lease: lease.clone(),
            place: 0,
            record: record.clone(),
            version,
            command: serde_json::json!(command),
        };
        let (_, mut held) =
            try_join(self.join_inbox(&mut entry, &seen.lease), self.lead_if_vacant(&seen)).await?;
        entries.push(entry.clone());

        let mut pacing = Pacing::new(&seen.lease, entry.place);
        let has_moved = |stored: &Stored| stored.key == *record && stored.version > version;
        loop {
            match held.take() {
                Some(held) => {
                    if let Some(record) = Leader::new(self, held, &entry).lead().await? {
                        return Ok(Some(record));
                    }
                }
                None => sleep(self.jitter(pacing.pause())).await,
            }

            let reads_lease = pacing.should_read_lease();
            let keys = [record.clone(), lease.clone()];
            let polled = self.table.poll(if reads_lease { &keys } else { &keys[..1] }).await?;
            if let Some(moved) = polled.iter().find(|stored| has_moved(stored)) {
                return Ok(Some(moved.clone()));
            }
            if !reads_lease {
                continue;
            }
            seen.update(polled.iter().find(|stored| stored.key == *lease));
            if seen.lease.served >= entry.place {
                // Either the poll was out of date, or the entry's write was too slow for the leader.
                if let Some(moved) = self.table.get(&keys[..1]).await?.into_iter().find(has_moved) {
                    return Ok(Some(moved));
                }
                self.join_inbox(&mut entry, &seen.lease).await?;
                entries.push(entry.clone());
            }
            pacing.observe(&seen.lease, entry.place);
            held = self.lead_if_vacant(&seen).await?;
        }
    }

    /// Returns the version at which the record is pending.
    async fn mark_pending(
        &self,
        record: &Key,
        loaded: Option<&Stored>,
    ) -> Result<Option<u64>, Failure> {
        if let Some(pending) = loaded.filter(|stored| stored.is_pending()) {
            return Ok(Some(pending.version));
        }
        let mark = [Mark::Pending.on(record, loaded)];
        for failed_calls in 0.. {
            match self.table.commit(&mark).await? {
                Ok(()) => return Ok(Some(mark[0].stored.version)),
                Err(lost) if lost.cause == Cause::Stale => break,
                Err(_) => self.table.back_off(failed_calls).await,
            }
        }
        Ok(None)
    }

    async fn join_inbox(&self, entry: &mut InboxEntry, lease: &Lease) -> Result<(), Failure> {
        for failed_calls in 0.. {
            // Behind what is served, even if the leader's clock is ahead of this one.
            entry.place = self.now().micros().max(lease.served + 1) + self.random() % 1000;
            let stored =
                Stored { key: entry.key(), version: 1, item: Item::new(entry.clone()), mark: None };
            match self.table.commit(&[Write { guard: None, stored }]).await? {
                Err(lost) if lost.cause != Cause::Stale => self.table.back_off(failed_calls).await,
                // If an entry is there, it is for the same record.
                _ => break,
            }
        }
        Ok(())
    }

    async fn lead_if_vacant(&self, seen: &Seen) -> Result<Option<Held>, Failure> {
        if !seen.lease.is_vacant(self.now()) {
            return Ok(None);
        }
        self.take_lease(seen, Holder::Leader).await
    }
}
