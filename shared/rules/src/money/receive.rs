//! Money coming in: the reservation, the wallet and one entry, however many lines it has.

use crate::{
    Code, CustomerId, Decision, Id, Keyed, Money, Note, Refusal, Tx,
    reservation::{Change, MAX_PAYMENTS, Payment, PaymentKind, Reservation, Status, Tender},
    wallet::{Entry, EntryKind, EntryState, Movement, Transfer},
};

/// Who pays, and under which request.
pub(crate) struct Payer {
    pub by: Option<CustomerId>,
    pub memo: Option<Note>,
    /// That of a part payment. Paying all that is due on a hold needs none.
    pub request: Option<Keyed>,
}

impl Reservation {
    /// Records a payment, takes it from the wallet if that is its tender, and saves. It goes to
    /// a pending change first.
    pub(crate) fn receive(
        mut self,
        tx: &mut Tx,
        tender: Tender,
        amount: Money,
        payer: Payer,
    ) -> Decision<Self> {
        let Payer { by, memo, request } = payer;
        let mut entry = None;
        if tender == Tender::Wallet && amount > 0 {
            // A hold is paid off only once, so that entry's id follows from the reservation alone.
            let paying_off = Keyed::internal(Id::derive(("payment", self.id)), &self.customer);
            let request = request.unwrap_or(Keyed { by: by.clone(), ..paying_off });
            let kind = EntryKind::Payment;
            let movement =
                Movement { kind, amount, memo: memo.clone(), reservation: Some(self.id) };
            entry = Transfer { request, movement }.post(tx)?.place();
        } else if let Some(request) = request {
            tx.put(Entry::new(&request, EntryState::Marker));
        }
        if amount > 0 {
            let payment = Payment::new(PaymentKind::Payment, tender.clone(), amount);
            self.record(tx, Payment { by, memo, entry, ..payment });
        }
        if let Some(change) = &mut self.pending_change {
            change.paid += amount.min(change.due());
            if change.due() == 0 {
                self.complete_change(tx)?;
            }
        }
        self.stop_paying();
        Ok(self.save_after_payment(tx, tender))
    }

    /// Saves it, as `paid` if it is a hold whose deposit is in.
    pub(crate) fn save_after_payment(self, tx: &mut Tx, tender: Tender) -> Self {
        if self.status != Status::Held || self.paid() < self.deposit() {
            return self.save(tx, Change::Changed);
        }
        Self { status: Status::Paid, tender: Some(tender), ..self }.save(tx, Change::Paid)
    }

    pub(crate) fn stop_paying(&mut self) {
        self.paying = None;
        if self.status == Status::Paying {
            self.status = Status::Held;
        }
    }

    pub(crate) fn require_no_card_payment(&self) -> Result<(), Refusal> {
        match self.paying {
            Some(_) => Err(Code::WrongState.because("a card payment for it is under way")),
            None => Ok(()),
        }
    }

    /// Refuses a part payment that is more than is due, or that would leave no room for the rest.
    pub(crate) fn require_room_for_part(&self, amount: Money) -> Result<(), Refusal> {
        let due = self.payable();
        if due == 0 {
            return Err(Code::WrongState.because("nothing is due").with("due", due));
        }
        if amount > due {
            return Err(Refusal::invalid("amount", format!("only {due} is due")).with("due", due));
        }
        if amount == due {
            return Ok(());
        }
        if self.unreturned().len() + 1 >= MAX_PAYMENTS {
            let detail = format!(
                "a reservation takes {MAX_PAYMENTS} payments, so this one must be all that is due"
            );
            return Err(Code::TooLarge.because(detail).at("amount").with("due", due));
        }
        self.require_storable("pay all that is due")
    }

    pub(crate) fn require_total(&self, expected: Option<Money>) -> Result<(), Refusal> {
        self.require_total_with_fee(0, expected)
    }

    /// A change's fee is in no line's price, so whoever expects a total must expect the fee too.
    pub(crate) fn require_total_with_fee(
        &self,
        fee: Money,
        expected: Option<Money>,
    ) -> Result<(), Refusal> {
        let total = self.total() + fee;
        let Some(expected) = expected.filter(|expected| *expected != total) else { return Ok(()) };
        let detail = match fee {
            0 => format!("the total is {total}, not {expected}"),
            _ => format!(
                "the total is {total} with a fee of {fee} for what this drops, not {expected}"
            ),
        };
        Err(self.price_changed(detail, total))
    }

    pub(crate) fn require_due(&self, expected: Option<Money>) -> Result<(), Refusal> {
        let due = self.amount_due();
        match expected.filter(|expected| *expected != due) {
            None => Ok(()),
            Some(expected) => {
                Err(self.price_changed(format!("{due} is due, not {expected}"), self.total()))
            }
        }
    }

    fn price_changed(&self, detail: String, total: Money) -> Refusal {
        let refusal = Code::PriceChanged.because(detail).at("expected_total");
        refusal.with("total", total).with("due", self.amount_due()).with("amount", self.overpaid())
    }
}
