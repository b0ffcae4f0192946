//! Creating or replacing a listing, also while it sells.
//!
//! A change that fits in one transaction is one transaction. A larger one claims the listing,
//! edits its slots in batches that are each fenced by the claim, and publishes the listing last.
//! The edits that a sale can still defeat come first and can be undone, so a refusal leaves the
//! listing as it was. Edits set absolute values, so a resend finishes an interrupted change.

use super::{Claim, Listing, Terms, pool::require_pool};
use crate::{
    Code, Decision, Id, Key, ListingId, MAX_WRITES, Record, Refusal, Stop, Tx, defer_load,
    inventory::{Layout, SlotEdit},
};

/// Lost commits after which a change stops trying to fit in one transaction.
const LOSSES_BEFORE_BATCHES: u32 = 3;
/// What a transaction holds beside the listing, its claim and a patch's marker.
const MAX_SLOTS_AT_ONCE: usize = MAX_WRITES - 3;

/// A checked request to create or replace a listing.
pub struct Revision {
    pub id: ListingId,
    pub if_match: Option<u64>,
    pub must_exist: bool,
    /// Tells this change from any other, should it be decided again after it has landed.
    pub hash: Id,
    pub terms: Terms,
    /// Whether the request left `metadata` out.
    pub keeps_metadata: bool,
    pub layout: Box<dyn Layout>,
}

pub enum Step {
    Published(Box<Listing>),
    /// An earlier copy of a patch had its effect, and this is the listing as it stands now.
    Replayed(Box<Listing>),
    /// Apply these under the fence, then advance again.
    Edit(u64, Vec<SlotEdit>),
    /// Apply these under the fence to take back an unfinished change, then give the refusal.
    Undo(u64, Vec<SlotEdit>, Refusal),
    /// Another change is under way.
    Wait,
}

impl Revision {
    /// Compares the slots with the request. `fence` is the one that this request already holds.
    pub fn advance(&self, tx: &mut Tx, fence: Option<u64>) -> Decision<Step> {
        tx.prefetch(Key::claim(&self.id));
        let current: Option<Listing> = tx.request_record(Key::listing(&self.id))?;
        if let Some(listing) = &current
            && let Some(age) = listing.request_hashes.age_of(self.hash)
        {
            return Ok(Step::Published(Box::new(self.replay(tx, listing, age as u64)?)));
        }
        self.check_preconditions(current.as_ref())?;

        let last_claim: Option<Claim> = tx.get(Key::claim(&self.id))?;
        if last_claim.as_ref().is_some_and(|claim| claim.is_held_by_another(fence, tx.now)) {
            return Ok(Step::Wait);
        }
        let mut claim = Claim::next(last_claim.as_ref(), &self.id, self.layout.shards(), tx.now);
        let kind = self.layout.inventory(claim.shards).kind();
        if let Some(listing) = &current {
            listing.require_kind(kind)?;
        }
        if current.as_ref().is_none_or(|listing| listing.terms.pool != self.terms.pool) {
            require_pool(tx, &self.terms, kind)?;
        }

        let planned = self.layout.edits(tx, &self.id, claim.shards);
        // A plan made on half of the last change would be wrong, and the items that it leaves alone
        // have no guard to catch that.
        if last_claim.as_ref().is_some_and(|claim| claim.is_half_seen(tx)) {
            return Ok(Step::Wait);
        }
        // A new version would have the interrupted change refused, with part of it still in force.
        if claim.unfinished && !self.layout.is_whole() {
            let detail = "a PUT of this listing was interrupted; send that or another PUT first";
            return Err(Code::WrongState.because(detail).into());
        }
        let edits = match (planned, &current) {
            (Ok(edits), _) => edits,
            (Err(Stop::Refused(refusal)), Some(listing)) if claim.unfinished => {
                let undo = listing.inventory.undo_edits(tx, &self.id, claim.shards)?;
                let step = Step::Undo(claim.fence, undo, refusal);
                tx.put(claim);
                return Ok(step);
            }
            (Err(stop), _) => {
                // A large change begins without guarding a slot, so only its claim can shut out an
                // earlier copy that was planned before the sale that refuses this one.
                if let Some(last_claim) = last_claim {
                    tx.bump_version(last_claim);
                    tx.commit_even_if_refused();
                }
                return Err(stop);
            }
        };

        if let Some(written) = self.apply_at_once(tx, &edits)? {
            claim.wrote = written;
            return Ok(Step::Published(Box::new(self.publish(tx, claim, current))));
        }
        if !self.layout.is_whole() {
            let detail = format!(
                "a PATCH changes at most {MAX_SLOTS_AT_ONCE} rows, and 3.5 MB of them; send it in parts"
            );
            return Err(Code::TooLarge.because(detail).into());
        }
        // A pause cannot wait for the batches. Publishing or abandoning the change ends this.
        if let Some(listing) = current.filter(|listing| self.terms.paused && !listing.is_paused()) {
            tx.put(Listing { pausing: true, ..listing });
        }
        let step = Step::Edit(claim.fence, edits);
        tx.put(Claim { unfinished: true, ..claim });
        Ok(step)
    }

    /// Publishes a listing that nothing has claimed yet, without reading a slot, since it has none.
    /// Says whether it could. The caller sees to it that the transaction does not overflow.
    pub fn create(&self, tx: &mut Tx) -> Decision<bool> {
        if tx.get::<Claim>(Key::claim(&self.id))?.is_some() {
            return Ok(false);
        }
        self.check_preconditions(None)?;
        let Some(edits) = self.layout.first_edits(&self.id) else { return Ok(false) };
        let mut claim = Claim::next(None, &self.id, self.layout.shards(), tx.now);
        for edit in edits {
            claim.wrote.push((edit(tx)?, 1));
        }
        self.publish(tx, claim, None);
        Ok(true)
    }

    /// The listing as this request published it, `age` versions ago.
    fn replay(&self, tx: &mut Tx, current: &Listing, age: u64) -> Decision<Listing> {
        let shards = tx.get::<Claim>(Key::claim(&self.id))?.map_or(0, |claim| claim.shards);
        Ok(Listing {
            version: current.version - age,
            terms: self.terms_after(Some(current)),
            inventory: self.layout.inventory(shards),
            ..current.clone()
        })
    }

    fn check_preconditions(&self, current: Option<&Listing>) -> Result<(), Refusal> {
        let version = current.map_or(0, |listing| listing.version);
        Refusal::unless_version(self.if_match, version)?;
        if self.must_exist && current.is_none() {
            let detail =
                format!("If-Match asks for a listing that exists, and {} does not", self.id);
            return Err(Code::VersionMismatch.because(detail).with("version", version));
        }
        Ok(())
    }

    fn terms_after(&self, current: Option<&Listing>) -> Terms {
        match current.filter(|_| self.keeps_metadata) {
            Some(current) => {
                Terms { metadata: current.terms.metadata.clone(), ..self.terms.clone() }
            }
            None => self.terms.clone(),
        }
    }

    /// Applies every edit and returns what they wrote, if they fit in a transaction beside the claim
    /// and the listing. Otherwise it applies none.
    fn apply_at_once(&self, tx: &mut Tx, edits: &[SlotEdit]) -> Decision<Option<Vec<(Key, u64)>>> {
        // Slots that are selling keep defeating a wide transaction; batches narrow until they pass.
        let is_contested = tx.contention.losses >= LOSSES_BEFORE_BATCHES && !edits.is_empty();
        if (is_contested && self.layout.allows_batches()) || edits.len() > MAX_SLOTS_AT_ONCE {
            return Ok(None);
        }
        let before = tx.savepoint();
        let written = edits.iter().map(|edit| apply(tx, edit)).collect::<Decision<_>>()?;
        if tx.overflows() {
            tx.restore(before);
            return Ok(None);
        }
        Ok(Some(written))
    }

    fn publish(&self, tx: &mut Tx, mut claim: Claim, current: Option<Listing>) -> Listing {
        let earlier = current.as_ref().map(|listing| listing.request_hashes.clone());
        let mut request_hashes = earlier.unwrap_or_default();
        request_hashes.record(self.hash);
        let listing = Listing {
            id: self.id.clone(),
            version: current.as_ref().map_or(1, |listing| listing.version + 1),
            request_hashes,
            revised_at: current.is_some().then_some(tx.now),
            terms: self.terms_after(current.as_ref()),
            cancelled_at: current.as_ref().and_then(|listing| listing.cancelled_at),
            secret: current.map_or_else(|| tx.random_id("secret"), |listing| listing.secret),
            inventory: self.layout.inventory(claim.shards),
            pausing: false,
        };
        tx.put(listing.clone());
        claim.wrote.extend(tx.version(&listing.key()).map(|version| (listing.key(), version)));
        tx.put(Claim { unfinished: false, ..claim });
        listing
    }
}

/// Gives up the claim after an undo. It stays unfinished if not everything could be undone.
pub fn abandon(tx: &mut Tx, id: &ListingId, fence: u64) -> Decision<()> {
    let claim = Claim::require_held(tx, id, fence)?;
    let listing: Listing = tx.require(Key::listing(id))?;
    let is_undone = listing.inventory.is_undone(tx, id, claim.shards)?;
    tx.put(Claim { unfinished: !is_undone, ..claim });
    tx.put(Listing { pausing: false, ..listing });
    Ok(())
}

/// Applies one edit of a batch.
pub fn edit(tx: &mut Tx, id: &ListingId, fence: u64, edit: &SlotEdit) -> Decision<()> {
    let claim = defer_load(Claim::require_held(tx, id, fence))?;
    let written = apply(tx, edit)?;
    let mut claim = claim.ok_or(Stop::Unloaded)?;
    let stored = tx.before::<Claim>(&claim.key());
    let is_first_of_batch = stored.is_some_and(|stored| stored.steps == claim.steps);
    if is_first_of_batch {
        claim.wrote.clear();
    }
    claim.wrote.push(written);
    tx.put(Claim { active_at: tx.now, steps: claim.steps + 1, ..claim });
    Ok(())
}

/// Returns the slot, and the version that it will have.
fn apply(tx: &mut Tx, edit: &SlotEdit) -> Decision<(Key, u64)> {
    let slot = edit(tx)?;
    let version = tx.version(&slot).unwrap_or_default();
    Ok((slot, version))
}
