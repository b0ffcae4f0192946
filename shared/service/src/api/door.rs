//! Letting people in. Door staff are shown the units, and nothing else of their reservation.

use holdfast_rules::{
    Code, Done, Id, ListingId, Night, Permission,
    inventory::Lot,
    payment::{self, RedeemRequest},
    reservation::{Reservation, order::position},
};
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::json;

use super::{
    Access, Answer, Docs, Endpoint, Header, Nothing, Reply, Request, Route, examples,
    reservations::target,
};
use crate::{Function, views::ReservationView};

/// What a door learns of a reservation's line.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Party")]
pub struct PartyView {
    pub listing: ListingId,
    pub line: String,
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
        let description = "A check-in without a pass, or the use of a coupon. Door staff get a \
                           `Party` in place of the reservation.";
        let seats = [examples::seat()];
        let line =
            examples::with(examples::line(), json!({"redeemed": {"quantity": 1, "seats": seats}}));
        let redeemed = examples::with(examples::paid(), json!({"lines": [line], "version": 3}));
        Docs::new(description, redeemed)
            .request_headers(&[Header::OPTIONAL_KEY, Header::IF_MATCH])
            .reply_headers(&[Header::ETAG, Header::REPLAYED])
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
        let Done { output: sale, replayed } = request.app.store.execute(&redeem).await?;
        let view = if request.caller()?.has(Permission::ReadCustomers) {
            RedeemedView::Reservation(ReservationView::at(&sale, request.app.store.now()).into())
        } else {
            let line = position(&sale.lines, &redeem.body.line, "line")?;
            RedeemedView::Party(PartyView::of(&sale, line))
        };
        Ok(Reply::ok(&view).etag(sale.version).replayed(replayed))
    }
}
