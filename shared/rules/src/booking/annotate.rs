//! Replacing what the seller has noted on a reservation, in any status.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Target, order::in_line};
use crate::{
    Command, Decision, Done, Metadata, Note, Permission, Record, Refusal, Tx, is_default,
    reservation::{Change, FORGOTTEN, Reservation, order::position},
};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Annotate {
    pub target: Target,
    pub reference: Option<Note>,
    pub keeps_reference: bool,
    /// `None` keeps it.
    pub metadata: Option<Metadata>,
    pub lines: Vec<LineNote>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct LineNote {
    pub id: String,
    /// Replaced whole, so `{}` clears it.
    pub metadata: Metadata,
}

impl Command for Annotate {
    type Output = Reservation;

    fn decide(&self, tx: &mut Tx) -> Decision<Done<Reservation>> {
        let before = self.target.open(tx)?;
        let action = "replace a reference or metadata";
        self.target.caller.require_over(&before.customer, Permission::ActForCustomers, action)?;
        let mut after = before.clone();
        if !self.keeps_reference {
            after.reference = self.reference.clone();
        }
        if let Some(metadata) = &self.metadata {
            metadata.require_64_bits("metadata")?;
            after.metadata = metadata.clone();
        }
        for (index, note) in self.lines.iter().enumerate() {
            note.apply(&mut after).map_err(|refusal| in_line(index, refusal))?;
        }
        if after == before {
            return Ok(Done::replay(before));
        }
        Refusal::unless_version(self.target.if_match, before.version)?;
        if after.max_bytes() > before.max_bytes() {
            after.require_storable("send less metadata")?;
        }
        let mut lines = before.lines.iter().zip(&after.lines);
        if is_erased(&before.reference, &after.reference)
            || is_erased(&before.metadata, &after.metadata)
            || lines.any(|(before, after)| is_erased(&before.metadata, &after.metadata))
        {
            after.fingerprint = FORGOTTEN;
        }
        Ok(Done::new(after.save(tx, Change::Changed)))
    }
}

fn is_erased<T: Default + PartialEq>(before: &T, after: &T) -> bool {
    !is_default(before) && before != after
}

impl LineNote {
    /// A pending change may have metadata for the same line, or a new line of its own.
    fn apply(&self, reservation: &mut Reservation) -> Result<(), Refusal> {
        let metadata = self.metadata.clone().accept("metadata")?;
        metadata.require_64_bits("metadata")?;
        let pending = reservation.pending_change.iter_mut().flat_map(|change| &mut change.lines);
        let mut pending: Vec<_> = pending.map(|change| &mut change.added).collect();
        let at = position(reservation.lines.len().max(pending.len()), &self.id, "id")?;
        let pending = pending.get_mut(at).map(|line| &mut **line);
        for line in reservation.lines.get_mut(at).into_iter().chain(pending) {
            line.metadata = metadata.clone();
        }
        Ok(())
    }
}
