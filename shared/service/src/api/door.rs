//! Letting people in. Door staff are shown the units, and nothing else of their reservation.

use holdfast_rules::{
    Code, CustomerId, Done, Id, Label, ListingId, Night, Permission, Refusal, Time,
    inventory::{Lot, Seat},
    pass,
    payment::{self, RedeemRequest},
    reservation::{PassState, Reservation, order::position},
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{
    Access, Answer, Docs, Endpoint, Header, Nothing, Reply, Request, Route, examples,
    passes::{EXAMPLE_CODE, PassStatus},
    reservations::target,
};
use crate::{Function, store::Failure, views::ReservationView};

/// What a door learns of a reservation's line.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Party")]
pub struct PartyView {
    pub listing: ListingId,
    pub line: String,
    /// So that the door can ask for proof of a concession.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rate: Option<Label>,
    /// The line's seats, units or rooms, without refunded ones.
    pub quantity: u64,
    /// Those of them that are not yet redeemed.
    pub left: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub check_in: Option<Night>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub check_out: Option<Night>,
}

impl PartyView {
    fn of(sale: &Reservation, position: usize) -> Self {
        let line = &sale.lines[position];
        let (check_in, check_out) = line.stay().unzip();
        Self {
            listing: line.listing.clone(),
            line: (position + 1).to_string(),
            rate: line.rate.clone(),
            quantity: line.count(Lot::is_live),
            left: line.count(|lot| lot.is_live() && !lot.redeemed),
            check_in,
            check_out,
        }
    }
}

/// The reservation, for those who may read it.
#[derive(Serialize, JsonSchema)]
#[serde(untagged)]
#[schemars(rename = "Redeemed")]
pub enum RedeemedView {
    Reservation(Box<ReservationView>),
    Party(PartyView),
}

pub struct Redeem;

impl Endpoint for Redeem {
    const ROUTE: Route = Route::new(
        "POST",
        "/reservations/{id}/redeem",
        Function::Reserve,
        Access::Only(Permission::Redeem),
        "Redeem units, once each",
    );
    type Path = Id;
    type Query = Nothing;
    type Body = RedeemRequest;
    type Reply = RedeemedView;

    fn docs() -> Docs {
        const ETAG: Header = Header { required: false, ..Header::ETAG };
        let description = "A check-in without a pass, or the use of a coupon. Door staff get a \
                           `Party` in place of the reservation.";
        let seats = [examples::seat()];
        let line =
            examples::with(examples::line(), json!({"redeemed": {"quantity": 1, "seats": seats}}));
        let redeemed = examples::with(examples::paid(), json!({"lines": [line], "version": 3}));
        Docs::new(description, redeemed)
            .request_headers(&[Header::OPTIONAL_KEY, Header::IF_MATCH])
            .reply_headers(&[ETAG, Header::REPLAYED])
            .refusals(&[Code::NotFound, Code::WrongState, Code::AlreadyRedeemed])
            .example("one seat", json!({"line": "1", "seats": seats}))
    }

    async fn handle(
        request: &Request<'_>,
        id: Id,
        _: Nothing,
        body: RedeemRequest,
    ) -> Answer<RedeemedView> {
        let key = request.key_or_random()?.into();
        let redeem = payment::Redeem { target: target(request, id)?, key, body };
        let outcome = request.app.store.execute(&redeem).await;
        if request.caller()?.has(Permission::ReadCustomers) {
            let Done { output: sale, replayed } = outcome?;
            let view = RedeemedView::Reservation(
                ReservationView::at(&sale, request.app.store.now()).into(),
            );
            return Ok(Reply::ok(&view).etag(sale.version).replayed(replayed));
        }
        let Done { output: sale, replayed } = outcome.map_err(for_the_door)?;
        let line = position(sale.lines.len(), &redeem.body.line, "line")?;
        Ok(Reply::ok(&RedeemedView::Party(PartyView::of(&sale, line))).replayed(replayed))
    }
}

/// Rewords the refusals that would tell more of a reservation than a scan does.
fn for_the_door(failure: Failure) -> Failure {
    let Failure::Refused(refusal) = &failure else { return failure };
    let is_due = refusal.facts.iter().any(|(name, _)| *name == "due");
    let detail = match (refusal.code, refusal.field.as_deref()) {
        (Code::WrongState, _) if !is_due => "those units are not paid for, or were refunded",
        (Code::InvalidRequest, Some("line")) => "the reservation has no such line",
        (Code::VersionMismatch, _) => "If-Match names another version",
        _ => return failure,
    };
    Refusal { field: refusal.field.clone(), ..refusal.code.because(detail) }.into()
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ScanRequest {
    /// As it was scanned. White space is ignored.
    pub code: String,
    /// Makes a redeemed pass valid again.
    #[serde(default)]
    pub undo: bool,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Scan")]
pub struct ScanView {
    #[serde(flatten)]
    pub party: PartyView,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub seat: Option<Seat>,
    /// `redeemed`, or `valid` after an undo. A replay shows it as it is now.
    pub status: PassStatus,
    /// When it was let in.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub at: Option<Time>,
    /// Who let it in.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub by: Option<CustomerId>,
}

pub struct Scan;

impl Endpoint for Scan {
    const ROUTE: Route = Route::new(
        "POST",
        "/listings/{id}/scan",
        Function::Reserve,
        Access::Only(Permission::Redeem),
        "Scan a pass",
    );
    type Path = ListingId;
    type Query = Nothing;
    type Body = ScanRequest;
    type Reply = ScanView;

    fn docs() -> Docs {
        let description = "A pass gets in once. After that it is `already_redeemed`, with `at` and \
                           `by`. It is `wrong_state` if it is void, its listing is cancelled or money is `due`.";
        let admitted = json!({"listing": "gala", "line": "1", "quantity": 1, "left": 0,
            "seat": examples::seat(), "status": "redeemed", "at": "2031-05-01T18:30:00.000Z", "by": "door"});
        Docs::new(description, admitted)
            .request_headers(&[Header::OPTIONAL_KEY])
            .reply_headers(&[Header::REPLAYED])
            .refusals(&[
                Code::NotFound,
                Code::AlreadyRedeemed,
                Code::WrongListing,
                Code::WrongState,
            ])
            .example("a pass", json!({"code": EXAMPLE_CODE}))
    }

    async fn handle(
        request: &Request<'_>,
        listing: ListingId,
        _: Nothing,
        body: ScanRequest,
    ) -> Answer<ScanView> {
        let scan = pass::Scan {
            caller: request.caller()?.clone(),
            listing,
            code: body.code.parse()?,
            undo: body.undo,
            idempotency_key: request.key_or_random()?.into(),
        };
        let Done { output: (sale, pass), replayed } =
            request.app.store.run(|tx| scan.decide(tx)).await?;
        let status = PassStatus::of(&pass.state);
        let (at, by) = match pass.state {
            PassState::Redeemed(Some(redemption)) => (Some(redemption.at), Some(redemption.by)),
            _ => (None, None),
        };
        let party = PartyView::of(&sale, scan.code.pass.line);
        Ok(Reply::ok(&ScanView { party, seat: pass.seat, status, at, by }).replayed(replayed))
    }
}
