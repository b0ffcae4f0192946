//! Making, reading and cancelling a reservation.

use holdfast_rules::{
    Caller, Code, CustomerId, Done, Id, Keyed, Metadata, Note, Permission, Price, Refusal, Tx,
    booking::{self, Order, Taker, Target},
    is_default, listing_cancellation,
    reservation::{
        Reservation,
        order::{LineRequest, MAX_LINES, accept_metadata, check_lines},
    },
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{
    Access, Answer, Docs, Endpoint, Header, NoBody, Nothing, Reply, Request, Route, examples,
    stampede,
};
use crate::{Function, views::ReservationView};

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ReserveRequest {
    #[schemars(length(min = 1, max = MAX_LINES))]
    pub lines: Vec<LineRequest>,
    /// Hold and pay from the wallet in one transaction.
    #[serde(default, skip_serializing_if = "is_default")]
    pub pay: bool,
    /// Refused with `price_changed` if the total differs.
    #[serde(default, skip_serializing_if = "is_default")]
    pub expected_total: Option<Price>,
    /// Staff only: reserve for this customer.
    #[serde(default, skip_serializing_if = "is_default")]
    pub customer: Option<CustomerId>,
    /// Operators only: lift the window, limit, queue and blocked seats, but not a pause.
    #[serde(default, rename = "override", skip_serializing_if = "is_default")]
    pub overriding: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub metadata: Metadata,
    /// Your own order number or email, to search by.
    #[serde(default, skip_serializing_if = "is_default")]
    pub reference: Option<Note>,
}

pub(super) fn reply(request: &Request, reservation: &Reservation) -> Reply<ReservationView> {
    Reply::ok(&ReservationView::at(reservation, request.app.store.now())).etag(reservation.version)
}

pub(super) fn taker(
    caller: &Caller,
    lines: &[LineRequest],
    overriding: bool,
) -> Result<Taker, Refusal> {
    if let Some(index) = lines.iter().position(|line| line.price.is_some()) {
        caller
            .require(Permission::SetPrice, "set a price")
            .map_err(|it| it.at(format!("lines[{index}].price")))?;
    }
    if overriding {
        caller
            .require(Permission::Override, "override the sale rules")
            .map_err(|it| it.at("override"))?;
    }
    check_lines(lines)?;
    Ok(match (overriding, caller.has(Permission::ReserveAsStaff)) {
        (true, _) => Taker::Override,
        (false, true) => Taker::Staff,
        (false, false) => Taker::Customer,
    })
}

pub(super) fn target(request: &Request, id: Id) -> Result<Target, Refusal> {
    Ok(Target { caller: request.caller()?.clone(), id, if_match: request.if_match()? })
}

/// What the endpoints that change a reservation have in common.
pub(super) fn change_docs(description: &'static str, example_reply: Value) -> Docs {
    Docs::new(description, example_reply)
        .request_headers(&[Header::IF_MATCH])
        .reply_headers(&[Header::ETAG])
}

pub struct Reserve;

impl Endpoint for Reserve {
    const ROUTE: Route = Route::new(
        "POST",
        "/reservations",
        Function::Reserve,
        Access::OwnerOr(Permission::ActForCustomers),
        "Hold units, all or none",
    );
    type Path = ();
    type Query = Nothing;
    type Body = ReserveRequest;
    type Reply = ReservationView;

    fn docs() -> Docs {
        let description = "Lines may mix listings and kinds. `unavailable` means that the units \
                           really were taken; contention is never reported that way.";
        let stay =
            json!({"listing": "double", "check_in": "2031-06-10", "check_out": "2031-06-12"});
        let package = json!({"lines": [stay, examples::laptop()], "pay": true});
        Docs::new(description, examples::held())
            .statuses(&[(201, "Held, or paid if `pay` was set")])
            .request_headers(&[Header::KEY])
            .reply_headers(&[Header::ETAG, Header::LOCATION, Header::REPLAYED])
            .refusals(&[
                Code::InsufficientBalance,
                Code::NotAdmitted,
                Code::NotFound,
                Code::Unavailable,
                Code::LimitReached,
                Code::NotOnSale,
                Code::PriceChanged,
            ])
            .example("a named seat", json!({"lines": [examples::named_seat()]}))
            .example("best seats", json!({"lines": [{"listing": "gala", "quantity": 2}]}))
            .example("a stay and a laptop, paid at once", package)
    }

    async fn handle(
        request: &Request<'_>,
        _: (),
        _: Nothing,
        mut body: ReserveRequest,
    ) -> Answer<ReservationView> {
        let caller = request.caller()?;
        let customer = caller.subject(body.customer.take()).map_err(|it| it.at("customer"))?;
        if body.pay && customer != caller.customer {
            let allowed = caller.require(Permission::MoveMoney, "spend another customer's money");
            allowed.map_err(|it| it.at("pay"))?;
        }
        let taker = taker(caller, &body.lines, body.overriding)?.toward(caller, &customer);
        accept_metadata(&mut body.lines)?;
        body.metadata = body.metadata.accept("metadata")?;
        let key = request.idempotency_key()?;
        let keyed = Keyed::new(&customer, "reserve", &key, &caller.customer, &body);
        let expected_total = body.expected_total.map(|total| total.0);
        let order = Order { customer, lines: body.lines, taker, expected_total };
        let reserve = booking::Reserve {
            request: keyed,
            order,
            pay: body.pay,
            metadata: body.metadata,
            reference: body.reference,
        };

        let Done { output: reservation, replayed } =
            stampede::reserve(&request.app.store, &reserve).await?;
        let created = reply(request, &reservation).created(true).replayed(replayed);
        Ok(created.header("location", format!("/reservations/{}", reservation.id)))
    }
}

pub struct GetReservation;

impl Endpoint for GetReservation {
    const ROUTE: Route = Route::new(
        "GET",
        "/reservations/{id}",
        Function::Reserve,
        Access::OwnerOr(Permission::ReadCustomers),
        "Read a reservation",
    );
    type Path = Id;
    type Query = Nothing;
    type Body = NoBody;
    type Reply = ReservationView;

    fn docs() -> Docs {
        let description = "Any call on an overdue hold releases it first, so `expired` is final. \
                           Another customer's reservation is `not_found`.";
        Docs::new(description, examples::held())
            .reply_headers(&[Header::ETAG])
            .refusals(&[Code::NotFound])
    }

    async fn handle(
        request: &Request<'_>,
        id: Id,
        _: Nothing,
        _: NoBody,
    ) -> Answer<ReservationView> {
        let target = target(request, id)?;
        let read = |tx: &mut Tx| {
            let reservation = target.open(tx)?;
            let refundable = listing_cancellation::refundable(tx, &reservation)?;
            Ok(ReservationView::with_refundable(&reservation, refundable))
        };
        let view = request.app.store.run(read).await?;
        Ok(Reply::ok(&view).etag(view.version))
    }
}

pub struct Cancel;

impl Endpoint for Cancel {
    const ROUTE: Route = Route::new(
        "POST",
        "/reservations/{id}/cancel",
        Function::Reserve,
        Access::OwnerOr(Permission::ActForCustomers),
        "Cancel a hold",
    );
    type Path = Id;
    type Query = Nothing;
    type Body = Nothing;
    type Reply = ReservationView;

    fn docs() -> Docs {
        let cancelled = examples::with(
            examples::held(),
            json!({"status": "cancelled", "due": 0, "version": 2}),
        );
        change_docs("The units return. Repeating it changes nothing.", cancelled)
            .refusals(&[Code::NotFound, Code::HoldExpired, Code::WrongState])
            .example("empty", json!({}))
    }

    async fn handle(
        request: &Request<'_>,
        id: Id,
        _: Nothing,
        _: Nothing,
    ) -> Answer<ReservationView> {
        let cancel = booking::Cancel(target(request, id)?);
        Ok(reply(request, &request.app.store.execute(&cancel).await?.output))
    }
}
