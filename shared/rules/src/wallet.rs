//! Wallets and their ledger.
//!
//! A charge or spend loads its entry and the wallet, then commits both: two round trips.

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Code, Command, CustomerId, Decision, Done, Id, Key, Keyed, KeyedRecord, Kind, MAX_MONEY, Money,
    Note, Record, Refusal, Time, Tx, is_default,
};

/// When the sweep takes over a queued transfer that the stream has not delivered.
const SWEEP_AFTER: Duration = Duration::from_secs(5);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Wallet {
    pub customer: CustomerId,
    pub balance: Money,
    /// The number of entries, and the version that clients see.
    pub sequence: u64,
    /// All the money ever put in, wrapping. Only a queued transfer needs it.
    pub credited: u64,
}

impl Kind for Wallet {
    const NAME: &'static str = "wallet";
}

impl Record for Wallet {
    fn key(&self) -> Key {
        Key::wallet(&self.customer)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum EntryKind {
    Charge,
    Spend,
    Payment,
    Refund,
}

impl EntryKind {
    pub fn is_credit(self) -> bool {
        matches!(self, Self::Charge | Self::Refund)
    }
}

/// Money going into or out of a wallet.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Movement {
    pub kind: EntryKind,
    pub amount: Money,
    #[serde(default, skip_serializing_if = "is_default")]
    pub memo: Option<Note>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub reservation: Option<Id>,
}

/// A movement that has happened.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Posting {
    pub movement: Movement,
    pub balance_after: Money,
    pub sequence: u64,
    pub created_at: Time,
    /// The provider's id for the card payment that a top-up came from.
    #[serde(default, skip_serializing_if = "is_default")]
    pub card: Option<String>,
}

/// One line of the ledger, and at once the marker of the request that made it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    pub id: Id,
    pub customer: CustomerId,
    pub fingerprint: Id,
    pub state: EntryState,
    #[serde(default, skip_serializing_if = "is_default")]
    pub by: Option<CustomerId>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum EntryState {
    Posted(Posting),
    /// Left by format 1 behind a hot wallet. `credited` is the wallet's, from when the money was seen to be there.
    Queued {
        movement: Movement,
        credited: u64,
        at: Time,
    },
    /// Without effect so far: handed back from `Queued`, or waiting for a card.
    Returned,
    /// Only marks a key as used: by a redemption, or a payment or refund that did not go through the wallet.
    #[serde(rename = "noted")]
    Marker,
}

impl Entry {
    pub fn posting(&self) -> Option<&Posting> {
        if let EntryState::Posted(posting) = &self.state { Some(posting) } else { None }
    }

    /// Its sequence in the ledger, and the balance after it.
    pub fn place(&self) -> Option<(u64, Money)> {
        self.posting().map(|posting| (posting.sequence, posting.balance_after))
    }

    pub fn is_queued(&self) -> bool {
        matches!(self.state, EntryState::Queued { .. })
    }

    pub fn new(request: &Keyed, state: EntryState) -> Self {
        let Keyed { id, fingerprint, customer, by } = request.clone();
        Self { id, customer, fingerprint, state, by }
    }

    /// The request under its own id, and the entry of an earlier copy of it, if there is one.
    pub fn earlier(tx: &mut Tx, request: &Keyed) -> Decision<(Keyed, Option<Self>)> {
        let (request, entry) = request.find::<Self>(tx)?;
        let entry = entry.filter(|entry| entry.state != EntryState::Returned);
        if let Some(entry) = &entry {
            request.require_same(entry.fingerprint)?;
        }
        Ok((request, entry))
    }
}

impl KeyedRecord for Entry {
    fn key_of(id: Id) -> Key {
        Key::entry(id)
    }

    fn by(&self) -> Option<&CustomerId> {
        self.by.as_ref()
    }
}

impl Kind for Entry {
    const NAME: &'static str = "entry";
}

impl Record for Entry {
    fn key(&self) -> Key {
        Key::entry(self.id)
    }

    fn listed(&self) -> Option<Key> {
        self.posting().map(|posting| Key::listed_entry(&self.customer, posting.sequence))
    }

    fn due(&self) -> Option<Time> {
        if let EntryState::Queued { at, .. } = self.state { Some(at + SWEEP_AFTER) } else { None }
    }

    fn prompts_settle(&self) -> bool {
        self.is_queued()
    }
}

impl Wallet {
    pub fn load(tx: &mut Tx, customer: &CustomerId) -> Decision<Self> {
        let new = || Self { customer: customer.clone(), balance: 0, sequence: 0, credited: 0 };
        Ok(tx.get(Key::wallet(customer))?.unwrap_or_else(new))
    }

    pub fn balance_after(&self, movement: &Movement) -> Result<Money, Refusal> {
        let (balance, amount) = (self.balance, movement.amount);
        if movement.kind.is_credit() {
            let full = || Refusal::invalid("amount", format!("a balance is at most {MAX_MONEY}"));
            return Some(balance + amount).filter(|sum| *sum <= MAX_MONEY).ok_or_else(full);
        }
        balance.checked_sub(amount).ok_or_else(|| insufficient(balance, amount))
    }
}

fn insufficient(balance: Money, required: Money) -> Refusal {
    Code::InsufficientBalance
        .because(format!("the balance is {balance}, and this needs {required}"))
        .with("balance", balance)
        .with("required", required)
}

/// A movement in one customer's wallet, and the request for it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Transfer {
    pub request: Keyed,
    pub movement: Movement,
}

impl Transfer {
    /// The only way that a balance changes.
    pub fn post(&self, tx: &mut Tx) -> Decision<Entry> {
        let mut wallet = Wallet::load(tx, &self.request.customer)?;
        let after = wallet.balance_after(&self.movement);
        wallet.balance = after.map_err(|refusal| self.as_stored(tx, &wallet, refusal))?;
        wallet.sequence += 1;
        if self.movement.kind.is_credit() {
            wallet.credited = wallet.credited.wrapping_add(self.movement.amount);
        }
        let posting = Posting {
            movement: self.movement.clone(),
            balance_after: wallet.balance,
            sequence: wallet.sequence,
            created_at: tx.now,
            card: None,
        };
        tx.put(wallet);
        let entry = Entry::new(&self.request, EntryState::Posted(posting));
        tx.put(entry.clone());
        Ok(entry)
    }

    /// A refusal also undoes any money that its command has just returned, so it must not count that.
    fn as_stored(&self, tx: &Tx, wallet: &Wallet, refusal: Refusal) -> Refusal {
        if refusal.code != Code::InsufficientBalance {
            return refusal;
        }
        let stored = tx.before::<Wallet>(&wallet.key()).map_or(0, |stored| stored.balance);
        let returned = wallet.balance.saturating_sub(stored);
        insufficient(wallet.balance - returned, self.movement.amount - returned)
    }

    /// Posts the transfer, unless an earlier copy of its request has.
    pub fn post_once(&self, tx: &mut Tx, if_match: Option<u64>) -> Decision<Done<Entry>> {
        tx.prefetch(Key::wallet(&self.request.customer));
        let (request, mut earlier) = Entry::earlier(tx, &self.request)?;
        if earlier.as_ref().is_some_and(Entry::is_queued) {
            earlier = post_queued(tx, request.id)?;
            tx.commit_even_if_refused();
        }
        if let Some(entry) = earlier {
            return Ok(Done::replay(entry));
        }
        Refusal::unless_version(if_match, Wallet::load(tx, &request.customer)?.sequence)?;
        Self { request, movement: self.movement.clone() }.post(tx).map(Done::new)
    }
}

/// A charge or spend.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Submit {
    pub transfer: Transfer,
    pub if_match: Option<u64>,
}

impl Command for Submit {
    type Output = Entry;

    fn decide(&self, tx: &mut Tx) -> Decision<Done<Entry>> {
        self.transfer.post_once(tx, self.if_match)
    }
}

/// Posts a transfer that is queued, and returns its entry; or hands it back without effect.
pub fn post_queued(tx: &mut Tx, id: Id) -> Decision<Option<Entry>> {
    let Entry { customer, fingerprint, state, by, .. } = tx.require(Key::entry(id))?;
    let EntryState::Queued { movement, credited, .. } = state else { return Ok(None) };
    let wallet = Wallet::load(tx, &customer)?;

    // If only money that came in since covers a spend, the balance may have been short meanwhile
    // and a copy of the request refused. What was refused must never take effect.
    let came_in = wallet.credited.wrapping_sub(credited);
    let was_always_covered =
        movement.kind.is_credit() || wallet.balance.saturating_sub(came_in) >= movement.amount;
    let can_post = was_always_covered && wallet.balance_after(&movement).is_ok();

    let request = Keyed { id, fingerprint, customer, by };
    if can_post {
        return Transfer { request, movement }.post(tx).map(Some);
    }
    tx.put(Entry::new(&request, EntryState::Returned));
    Ok(None)
}
