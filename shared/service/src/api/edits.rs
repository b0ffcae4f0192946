//! Changing a reservation: its lines, its expiry, and what the seller has noted on it.

use holdfast_rules::{
    Code, Done, Id, Metadata, Note, Permission, Price, Time,
    booking::{self, Edit, LineNote},
    reservation::order::{LineRequest, MAX_LINES, accept_metadata},
};
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer};
use serde_json::json;

use super::{
    Access, Answer, Docs, Endpoint, Header, NoBody, Nothing, Request, Route, examples,
    reservations::{change_docs, reply, taker, target},
};
use crate::{Function, views::ReservationView};

/// What it leaves out is kept.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ReservationPatch {
    /// `null` clears it.
    #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub reference: Option<Option<Note>>,
    /// Replaced whole, so `{}` clears it.
    #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub metadata: Option<Option<Metadata>>,
    #[serde(default)]
    #[schemars(length(max = MAX_LINES))]
    pub lines: Vec<LineNote>,
}

/// Tells a field that is `null` from one that is left out.
fn present<'de, T: Deserialize<'de>, D: Deserializer<'de>>(from: D) -> Result<Option<T>, D::Error> {
    T::deserialize(from).map(Some)
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct LinesRequest {
    #[schemars(length(min = 1, max = MAX_LINES))]
    pub lines: Vec<LineRequest>,
    /// The new `total`, plus any fee that this change keeps. `price_changed` gives that sum.
    pub expected_total: Option<Price>,
    /// For a paid reservation: pay a higher total from the wallet, in the same transaction.
    #[serde(default)]
    pub pay: bool,
    /// Operators only.
    #[serde(default, rename = "override")]
    pub overriding: bool,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ExtendRequest {
    pub expires_at: Time,
}

pub struct PatchReservation;

impl Endpoint for PatchReservation {
    const ROUTE: Route = Route::new(
        "PATCH",
        "/reservations/{id}",
        Function::Reserve,
        Access::Only(Permission::ActForCustomers),
        "Replace a reservation's reference or metadata",
    );
    type Path = Id;
    type Query = Nothing;
    type Body = ReservationPatch;
    type Reply = ReservationView;

    fn docs() -> Docs {
        let patched =
            examples::with(examples::held(), json!({"reference": "A-1042", "version": 2}));
        change_docs("In any status. Repeating it changes nothing.", patched)
            .refusals(&[Code::NotFound])
            .example("an order number", json!({"reference": "A-1042"}))
    }

    async fn handle(
        request: &Request<'_>,
        id: Id,
        _: Nothing,
        body: ReservationPatch,
    ) -> Answer<ReservationView> {
        let metadata = body.metadata.map(|given| given.unwrap_or_default().accept("metadata"));
        let annotate = booking::Annotate {
            target: target(request, id)?,
            keeps_reference: body.reference.is_none(),
            reference: body.reference.flatten(),
            metadata: metadata.transpose()?,
            lines: body.lines,
        };
        Ok(reply(request, &request.app.store.execute(&annotate).await?.output))
    }
}

pub struct ReplaceLines;

impl Endpoint for ReplaceLines {
    const ROUTE: Route = Route::new(
        "PUT",
        "/reservations/{id}/lines",
        Function::Reserve,
        Access::OwnerOr(Permission::ActForCustomers),
        "Replace a hold's lines, or change a paid booking",
    );
    type Path = Id;
    type Query = Nothing;
    type Body = LinesRequest;
    type Reply = ReservationView;

    fn docs() -> Docs {
        let description = "A hold needs `If-Match`, and keeps its expiry. A paid reservation needs an \
                           `Idempotency-Key`. A refusal leaves either intact.";
        let laptop = json!({"id": "2", "listing": "laptop", "quantity": 1, "amount": 10_000, "discount": 0, "fees": 0});
        let changes = json!({"lines": [examples::line(), laptop], "total": 60_000, "due": 60_000, "version": 2});
        change_docs(description, examples::with(examples::held(), changes))
            .request_headers(&[Header::OPTIONAL_KEY, Header::IF_MATCH])
            .reply_headers(&[Header::ETAG, Header::REPLAYED])
            .refusals(&[
                Code::IdempotencyKeyRequired,
                Code::InsufficientBalance,
                Code::NotAdmitted,
                Code::NotFound,
                Code::Unavailable,
                Code::LimitReached,
                Code::NotOnSale,
                Code::HoldExpired,
                Code::WrongState,
                Code::PriceChanged,
            ])
            .example("add a laptop", json!({"lines": [examples::named_seat(), examples::laptop()]}))
    }

    async fn handle(
        request: &Request<'_>,
        id: Id,
        _: Nothing,
        body: LinesRequest,
    ) -> Answer<ReservationView> {
        let LinesRequest { mut lines, expected_total, pay, overriding } = body;
        let taker = taker(request.caller()?, &lines, overriding)?;
        accept_metadata(&mut lines)?;
        let expected_total = expected_total.map(|total| total.0);
        let key = request.optional_key()?.map(Into::into);
        let edit = Edit { target: target(request, id)?, lines, taker, expected_total, key, pay };
        let Done { output: reservation, replayed } = request.app.store.execute(&edit).await?;
        Ok(reply(request, &reservation).replayed(replayed && edit.key.is_some()))
    }
}

pub struct DiscardChange;

impl Endpoint for DiscardChange {
    const ROUTE: Route = Route::new(
        "DELETE",
        "/reservations/{id}/change",
        Function::Reserve,
        Access::OwnerOr(Permission::ActForCustomers),
        "Discard a pending change",
    );
    type Path = Id;
    type Query = Nothing;
    type Body = NoBody;
    type Reply = ReservationView;

    fn docs() -> Docs {
        let description = "Its units return, and so does money that was paid toward it. With no \
                           pending change, nothing happens.";
        change_docs(description, examples::paid()).refusals(&[Code::NotFound, Code::WrongState])
    }

    async fn handle(
        request: &Request<'_>,
        id: Id,
        _: Nothing,
        _: NoBody,
    ) -> Answer<ReservationView> {
        let discard = booking::DiscardChange(target(request, id)?);
        Ok(reply(request, &request.app.store.execute(&discard).await?.output))
    }
}

pub struct Extend;

impl Endpoint for Extend {
    const ROUTE: Route = Route::new(
        "POST",
        "/reservations/{id}/extend",
        Function::Reserve,
        Access::Only(Permission::Extend),
        "Extend a hold",
    );
    type Path = Id;
    type Query = Nothing;
    type Body = ExtendRequest;
    type Reply = ReservationView;

    fn docs() -> Docs {
        let changes = json!({"expires_at": "2031-05-01T12:00:00.000Z", "version": 2});
        change_docs("Only a live hold.", examples::with(examples::held(), changes))
            .refusals(&[Code::NotFound, Code::HoldExpired, Code::WrongState])
            .example("until noon", json!({"expires_at": "2031-05-01T12:00:00Z"}))
    }

    async fn handle(
        request: &Request<'_>,
        id: Id,
        _: Nothing,
        body: ExtendRequest,
    ) -> Answer<ReservationView> {
        let extend = booking::Extend { target: target(request, id)?, expires_at: body.expires_at };
        Ok(reply(request, &request.app.store.execute(&extend).await?.output))
    }
}
