//! Using up paid units, as when a ticket is scanned or a guest checks in.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{find_earlier, pick::pick};
use crate::{
    Code, Command, Decision, Done, Keyed, Permission, Tx,
    booking::Target,
    inventory::{Lot, Seat},
    reservation::{
        Change, Reservation, Status,
        order::{Quantity, position},
    },
    wallet::{Entry, EntryState},
};

/// With neither `seats` nor `quantity`, all of the line that is not yet redeemed.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RedeemRequest {
    pub line: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub seats: Option<Vec<Seat>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub quantity: Option<Quantity>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Redeem {
    pub target: Target,
    pub key: String,
    pub body: RedeemRequest,
}

impl Command for Redeem {
    type Output = Reservation;

    fn decide(&self, tx: &mut Tx) -> Decision<Done<Reservation>> {
        let Self { target, key, body } = self;
        let mut sale = target.open(tx)?;
        target.caller.require_over(&sale.customer, Permission::Redeem, "redeem units")?;
        let by = &target.caller.customer;
        let request = Keyed::new(&sale.customer, "redeem", key, by, (sale.id, body));
        let Done { output: request, replayed } = find_earlier(tx, &sale, &request)?;
        if replayed {
            return Ok(Done::replay(sale));
        }
        sale.require(Status::Paid, "redeemed", target.if_match)?;
        let due = sale.amount_due();
        if due > 0 {
            let detail = format!("{due} is still due; take that payment first");
            return Err(Code::WrongState.because(detail).with("due", due).into());
        }

        let at = position(&sale.lines, &body.line, "line")?;
        let line = &mut sale.lines[at];
        let pick = pick(line, body.seats.as_deref(), body.quantity)?;
        let are_live = line.clone().mark(&pick, Lot::is_live, |_| ()).is_some();
        if !are_live {
            return Err(Code::WrongState.because("those units were refunded").into());
        }
        let is_unused = |lot: &Lot| lot.is_live() && !lot.redeemed;
        let redeemed = line.mark(&pick, is_unused, |lot| lot.redeemed = true);
        if redeemed.is_none() {
            let refusal = Code::AlreadyRedeemed.because("those units were already redeemed");
            return Err(refusal.with("left", line.count(is_unused)).into());
        }
        if sale.has_outdated_change() {
            sale.discard_change(tx, Some(by))?;
        }
        sale.require_storable("redeem the whole line")?;
        tx.put(Entry::new(&request, EntryState::Marker));
        Ok(Done::new(sale.save(tx, Change::Redeemed)))
    }
}
