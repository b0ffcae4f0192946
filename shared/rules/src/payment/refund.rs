//! Taking paid units back and returning their money, or returning money alone.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::pick::pick;
use crate::{
    Code, Command, Decision, Done, Id, Key, Keyed, Money, Note, Permission, Price, Refusal, Tx,
    booking::{Target, find_earlier},
    inventory::{self, Disposal, Lot, Seat},
    money::Repayment,
    price,
    reservation::{
        Change, Line, PaymentStatus, Pick, Reservation, Status,
        order::{Quantity, position},
    },
    ticket::Ticket,
    wallet::{Entry, EntryState},
};

/// With `lines` left out, everything that is left but a spent voucher. With `"lines": []`, money alone.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RefundRequest {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub lines: Option<Vec<RefundLine>>,
    /// Staff only. Less than the units cost, to keep a fee. With `"lines": []`, the money to return.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub amount: Option<Price>,
    /// Refused with `price_changed` if another amount would go back.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub expected_amount: Option<Price>,
    /// Staff only. Whether the units go back on sale. If left out, those that were not redeemed do.
    /// `true` also puts back units that an earlier refund kept off sale, if it names only such units.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub restock: Option<bool>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub memo: Option<Note>,
}

/// With neither `seats` nor `quantity`, all that is left of the line.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RefundLine {
    pub id: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub seats: Option<Vec<Seat>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub quantity: Option<Quantity>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Refund {
    pub target: Target,
    pub key: String,
    pub body: RefundRequest,
}

pub struct Refunded {
    pub reservation: Reservation,
    /// The card payments that must now be driven to return the money.
    pub to_cards: Vec<Id>,
}

impl Command for Refund {
    type Output = Refunded;

    fn decide(&self, tx: &mut Tx) -> Decision<Done<Refunded>> {
        let mut sale = self.target.open(tx)?;
        self.require_permission(&sale)?;
        tx.prefetch(Key::wallet(&sale.customer));
        tx.prefetch_all(sale.footprint());
        let Done { output: request, replayed } = find_earlier(tx, &sale, &self.request(&sale))?;
        if replayed {
            return Ok(Done::replay(Refunded::of(sale)));
        }

        sale.open_journal();
        let mut revenue_before = sale.revenue_by_line();
        let amount = if let Some(parts) = self.body.put_back(&mut sale.lines) {
            self.restock(tx, &sale, &parts)?;
            0
        } else if self.is_by_staff(&sale) && self.is_money_only(&sale) {
            if sale.amount_due() > 0 {
                // Goodwill is shared out as the lines owe, although less than that has come in.
                revenue_before = sale.owed_by_line();
            }
            self.give_money(&mut sale)?
        } else {
            self.take_back(tx, &mut sale)?
        };
        if let Some(expected) = self.body.expected_amount.filter(|expected| expected.0 != amount) {
            // A fee follows from the time and from a cancellation, which nothing guards.
            tx.defeat_earlier_copies();
            let detail = format!("{amount} would go back, not {}", expected.0);
            let refusal = Code::PriceChanged.because(detail).at("expected_amount");
            return Err(refusal.with("amount", amount).into());
        }
        // An entry in the wallet takes this marker's place.
        tx.put(Entry::new(&request, EntryState::Marker));
        let memo = self.body.memo.clone();
        sale.repay(tx, Repayment { request, amount, memo, revenue_before })?;
        if sale.has_outdated_change() {
            sale.discard_change(tx, Some(&self.target.caller.customer))?;
        }
        sale.settle_pools(tx)?;
        let is_last =
            sale.paid() == 0 || sale.status == Status::Refunded && !self.body.names_no_units();
        if !is_last {
            sale.require_storable("refund all that is left")?;
        }
        Ok(Done::new(Refunded::of(sale.save(tx, Change::Refunded))))
    }
}

impl Refunded {
    fn of(reservation: Reservation) -> Self {
        let pending = reservation.journal.iter().filter(|it| it.status == PaymentStatus::Pending);
        Self { to_cards: pending.filter_map(|refund| refund.card).collect(), reservation }
    }
}

impl Refund {
    fn is_by_staff(&self, sale: &Reservation) -> bool {
        self.target.caller.has_over(&sale.customer, Permission::Refund)
    }

    /// The owner only chooses units. Their terms decide the rest.
    fn require_permission(&self, sale: &Reservation) -> Result<(), Refusal> {
        let RefundRequest { amount, restock, .. } = &self.body;
        let staff_only = [
            (self.body.names_no_units(), "lines", "refund money alone"),
            (amount.is_some(), "amount", "set a refund's amount"),
            (restock.is_some(), "restock", "choose what goes back on sale"),
        ];
        for (_, field, action) in staff_only.into_iter().filter(|(is_used, ..)| *is_used) {
            let allowed =
                self.target.caller.require_over(&sale.customer, Permission::Refund, action);
            allowed.map_err(|it| it.at(field))?;
        }
        Ok(())
    }

    fn request(&self, sale: &Reservation) -> Keyed {
        // Stored fingerprints spell a `restock` that was left out as `true`.
        let body = RefundRequest { restock: self.body.restock.or(Some(true)), ..self.body.clone() };
        let by = &self.target.caller.customer;
        Keyed::new(&sale.customer, "refund", &self.key, by, (sale.id, body))
    }

    fn restock(&self, tx: &mut Tx, sale: &Reservation, parts: &[(usize, Line)]) -> Decision<()> {
        Refusal::unless_version(self.target.if_match, sale.version)?;
        sale.require_storable("put back whole lines")?;
        parts.iter().try_for_each(|(_, part)| inventory::release(tx, &part.listing, &part.lots))
    }

    /// Takes the chosen units from the customer, and returns the money that is owed for them.
    fn take_back(&self, tx: &mut Tx, sale: &mut Reservation) -> Decision<Money> {
        // A spent voucher outlasts the rest, and can still be refunded by name.
        let has_voucher_left = sale.status == Status::Refunded && sale.lots().any(Lot::is_live);
        let status =
            if has_voucher_left && self.body.lines.is_some() { sale.status } else { Status::Paid };
        sale.require(status, "refunded", self.target.if_match)?;
        let dispose = |lot: &mut Lot| {
            let restock = self.body.restock.unwrap_or(!lot.redeemed);
            lot.refund = Some(if restock { Disposal::Restocked } else { Disposal::WrittenOff });
        };
        let before = sale.clone();
        let parts = self.body.mark(&mut sale.lines, Lot::is_live, dispose)?;
        Reservation::require_room_for(sale.lots(), "refund whole lines")?;
        let mut units = vec![Vec::new(); sale.lines.len()];
        parts.iter().for_each(|(at, part)| units[*at].extend(part.lots.iter().cloned()));
        let amount = if self.is_by_staff(sale) {
            self.body.let_off(sale, &units)?
        } else {
            let fees = before.unless_cancelled(tx, before.owners_fees(&units, tx.now)?)?;
            let relief = before.relief_less(&units, &fees);
            sale.waive(relief.iter().sum(), &relief);
            sale.overpaid()
        };

        let parts: Vec<_> = parts.into_iter().map(|(_, part)| part).collect();
        sale.give_back(tx, &parts)?;
        if sale.returnable_lots().next().is_none() {
            sale.status = Status::Refunded;
            Ticket::lapse_offer(tx, sale)?;
        }
        Ok(amount)
    }

    /// Whether it names no units, or repeats a refund whose units are back but whose money is not.
    fn is_money_only(&self, sale: &Reservation) -> bool {
        let marked = |eligible| self.body.mark(&mut sale.lines.clone(), eligible, |_| ());
        let has = |eligible| marked(eligible).is_ok_and(|parts| !parts.is_empty());
        let are_back = || !sale.is_sale() || (!has(Lot::is_live) && has(|lot| !lot.is_live()));
        self.body.names_no_units() || (sale.overpaid() > 0 && are_back())
    }

    /// Returns the money of failed refunds first. Anything beyond that is goodwill.
    fn give_money(&self, sale: &mut Reservation) -> Decision<Money> {
        let overpaid = sale.overpaid();
        if !sale.is_sale() && overpaid == 0 {
            sale.require(Status::Paid, "refunded", None)?;
        }
        Refusal::unless_version(self.target.if_match, sale.version)?;
        let amount = self.body.amount.map_or(overpaid, |amount| amount.0);
        if amount == 0 {
            let detail =
                "a refund with no lines needs an amount; leave lines out to refund everything";
            return Err(Refusal::invalid("amount", detail).into());
        }
        let allows_goodwill = sale.is_sale() && self.body.names_no_units();
        require_at_most(amount, if allows_goodwill { sale.paid_for_booking() } else { overpaid })?;
        sale.waive_as_goodwill(amount.saturating_sub(overpaid));
        Ok(amount)
    }
}

fn require_at_most(amount: Money, most: Money) -> Result<(), Refusal> {
    let too_much =
        || Refusal::invalid("amount", format!("at most {most} can be refunded for that"));
    (amount <= most).ok_or_else(too_much)
}

impl RefundRequest {
    /// Marks written-off units as restocked, if that is all that this request can mean.
    fn put_back(&self, lines: &mut Vec<Line>) -> Option<Vec<(usize, Line)>> {
        let moves_money = self.amount.is_some_and(|amount| amount.0 > 0);
        if self.restock != Some(true) || moves_money {
            return None;
        }
        let live = self.mark(&mut lines.clone(), Lot::is_live, |_| ());
        if live.is_ok_and(|parts| !parts.is_empty()) {
            return None;
        }
        let mut changed = lines.clone();
        let restock = |lot: &mut Lot| lot.refund = Some(Disposal::Restocked);
        let parts = self.mark(&mut changed, Lot::is_written_off, restock).ok()?;
        *lines = changed;
        Some(parts).filter(|parts| !parts.is_empty())
    }

    /// Applies `change` to the chosen units among the `eligible`, and returns them with the
    /// position of their line.
    fn mark(
        &self,
        lines: &mut [Line],
        eligible: fn(&Lot) -> bool,
        change: impl Fn(&mut Lot),
    ) -> Result<Vec<(usize, Line)>, Refusal> {
        let mark = |line: &mut Line, pick: &Pick| line.mark(pick, eligible, &change);
        let Some(requests) = &self.lines else {
            let all = lines.iter_mut().enumerate().filter(|(_, line)| !line.is_spent_voucher());
            return Ok(all.filter_map(|(at, line)| Some((at, mark(line, &Pick::All)?))).collect());
        };
        if requests.len() > lines.len() {
            return Err(Refusal::invalid(
                "lines",
                "lines names more lines than the reservation has",
            ));
        }
        let mut parts = Vec::new();
        for (index, request) in requests.iter().enumerate() {
            let within = |refusal: Refusal| refusal.within(&format!("lines[{index}]"));
            let at = position(lines.len(), &request.id, "id").map_err(within)?;
            let pick =
                pick(&lines[at], request.seats.as_deref(), request.quantity).map_err(within)?;
            let gone = || Code::WrongState.because("some of those units are already refunded");
            parts.push((at, mark(&mut lines[at], &pick).ok_or_else(gone)?));
        }
        Ok(parts)
    }

    fn names_no_units(&self) -> bool {
        self.lines.as_ref().is_some_and(Vec::is_empty)
    }

    /// Lets the customer off the price of each line's `units`, less any fee, and gives the money to return.
    fn let_off(&self, sale: &mut Reservation, units: &[Vec<Lot>]) -> Result<Money, Refusal> {
        let costs: Vec<_> = units.iter().map(price::total).collect();
        let relief = sale.relief_for(&costs);
        let whole_relief: Money = relief.iter().sum();
        let most = sale.paid_for_booking().saturating_sub(sale.owes() - whole_relief);
        let amount = self.amount.map_or(most, |amount| amount.0);
        require_at_most(amount, most)?;
        let fee = (most - sale.overpaid()).saturating_sub(amount);
        sale.waive(whole_relief - fee, &relief);
        Ok(amount)
    }
}
