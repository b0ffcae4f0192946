//! Giving out a reservation's codes, and replacing them.

use super::{PassKey, Secret};
use crate::{
    Code, Decision, Done, Key, Keyed, Record, Refusal, Tx,
    booking::Target,
    reservation::{MAX_PASSES, Reservation, Status},
    wallet::{Entry, EntryState},
};

pub struct Issue {
    pub target: Target,
    /// For the key that this request makes, if it makes one.
    pub secret: Secret,
}

pub struct Issued {
    pub sale: Reservation,
    pub key: PassKey,
}

impl Issue {
    /// The first read makes the key, so a sale costs nothing more until its passes are asked for.
    /// `None` unless it is a sale.
    pub fn read(&self, tx: &mut Tx) -> Decision<Option<Issued>> {
        let sale = self.open(tx)?;
        if !sale.is_sale() {
            return Ok(None);
        }
        require_few_enough(&sale)?;
        let key = match tx.get(Key::pass_key(sale.id))? {
            Some(key) => key,
            None => self.make_key(tx),
        };
        Ok(Some(Issued { sale, key }))
    }

    pub fn replace(&self, tx: &mut Tx, idempotency_key: &str) -> Decision<Done<Issued>> {
        let sale = self.open(tx)?;
        let by = &self.target.caller.customer;
        let request = Keyed::new(&sale.customer, "passes", idempotency_key, by, sale.id);
        let (request, earlier) = Entry::earlier(tx, &request)?;
        if earlier.is_some() {
            let key: PassKey = tx.require(Key::pass_key(sale.id))?;
            // It was read before the entry, so it may still be the old one.
            tx.confirm(key.key());
            return Ok(Done::replay(Issued { sale, key }));
        }
        // A replacement does not write the sale, so an earlier copy may yet land after it has changed.
        tx.defeat_earlier_copies();
        sale.require(Status::Paid, "given new passes", self.target.if_match)?;
        require_few_enough(&sale)?;
        tx.put(Entry::new(&request, EntryState::Marker));
        Ok(Done::new(Issued { sale, key: self.make_key(tx) }))
    }

    fn open(&self, tx: &mut Tx) -> Decision<Reservation> {
        tx.prefetch(Key::pass_key(self.target.id));
        self.target.open(tx)
    }

    fn make_key(&self, tx: &mut Tx) -> PassKey {
        let key = PassKey { reservation: self.target.id, secret: self.secret.clone() };
        tx.put(key.clone());
        key
    }
}

fn require_few_enough(sale: &Reservation) -> Result<(), Refusal> {
    if !sale.has_too_many_passes() {
        return Ok(());
    }
    let detail = format!(
        "only a reservation of at most {MAX_PASSES} seats, units and rooms has passes; use redeem"
    );
    Err(Code::TooLarge.because(detail))
}
