//! Replacing what the seller has noted on a reservation, in any status.

use serde::{Deserialize, Serialize};

use super::Target;
use crate::{
    Command, Decision, Done, Metadata, Note, Permission, Refusal, Tx, is_default,
    reservation::{Change, FORGOTTEN, Reservation},
};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Annotate {
    pub target: Target,
    pub reference: Option<Note>,
    pub keeps_reference: bool,
    /// `None` keeps it.
    pub metadata: Option<Metadata>,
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
        if after == before {
            return Ok(Done::replay(before));
        }
        Refusal::unless_version(self.target.if_match, before.version)?;
        if is_erased(&before.reference, &after.reference)
            || is_erased(&before.metadata, &after.metadata)
        {
            after.fingerprint = FORGOTTEN;
        }
        Ok(Done::new(after.save(tx, Change::Changed)))
    }
}

fn is_erased<T: Default + PartialEq>(before: &T, after: &T) -> bool {
    !is_default(before) && before != after
}
