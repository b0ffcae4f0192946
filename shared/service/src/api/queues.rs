//! Queue routes.

use holdfast_rules::{
    Code, CustomerId, ListingId, Permission, Refusal,
    queue::{Join, Leave, Standing, Visitor},
    reservation::order::{LineRequest, check_lines},
};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::{
    Access, Answer, Docs, Endpoint, NoBody, Reply, Request, RequestBody, Route, examples,
    input::deserialize,
};
use crate::Function;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct QueueQuery {
    /// Staff only: act for this customer.
    pub customer: Option<CustomerId>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct JoinRequest {
    /// Waitlist: what to hold when it can be had. Its `listing` may be left out.
    pub line: Option<LineRequest>,
    /// Staff only: join for this customer.
    pub customer: Option<CustomerId>,
}

/// A [`JoinRequest`] whose line may still lack the listing that the path names.
pub struct JoinBody(Map<String, Value>);

impl RequestBody for JoinBody {
    type Schema = JoinRequest;

    fn read(bytes: &[u8]) -> Result<Self, Refusal> {
        Map::read(bytes).map(Self)
    }
}

impl JoinBody {
    fn complete(mut self, listing: &ListingId) -> Result<JoinRequest, Refusal> {
        if let Some(Value::Object(line)) = self.0.get_mut("line") {
            line.entry("listing").or_insert(json!(listing));
        }
        deserialize(Value::Object(self.0))
    }
}

fn visitor(
    request: &Request,
    listing: ListingId,
    named: Option<CustomerId>,
) -> Result<Visitor, Refusal> {
    Ok(Visitor { listing, customer: request.caller()?.subject(named)? })
}

pub struct JoinQueue;

impl Endpoint for JoinQueue {
    const ROUTE: Route = Route::new(
        "POST",
        "/listings/{id}/queue",
        Function::Reserve,
        Access::OwnerOr(Permission::ActForCustomers),
        "Join a listing's queue",
    );
    type Path = ListingId;
    type Query = QueueQuery;
    type Body = JoinBody;
    type Reply = Standing;

    fn docs() -> Docs {
        let description = "A customer has one ticket. One that has lapsed goes to the back.";
        Docs::new(description, examples::ticket("waiting", 40, 20))
            .statuses(&[(200, "The ticket that the customer had"), (201, "A new ticket")])
            .refusals(&[Code::NotFound, Code::LimitReached, Code::NotOnSale, Code::WrongState])
            .example("waiting room", json!({}))
            .example("waitlist", json!({"line": {"quantity": 2}}))
    }

    async fn handle(
        request: &Request<'_>,
        listing: ListingId,
        query: QueueQuery,
        body: JoinBody,
    ) -> Answer<Standing> {
        let JoinRequest { line, customer } = body.complete(&listing)?;
        let visitor = visitor(request, listing, customer.or(query.customer))?;
        if let Some(line) = &line {
            check_lines(std::slice::from_ref(line)).map_err(|it| it.at("line.seats"))?;
            if line.price.is_some() {
                let allowed = request.caller()?.require(Permission::SetPrice, "set a price");
                allowed.map_err(|it| it.at("line.price"))?;
            }
        }
        let joined = request.app.store.execute(&Join { visitor, wish: line }).await?;
        Ok(Reply::ok(&joined.output).created(!joined.replayed))
    }
}

pub struct PollQueue;

impl Endpoint for PollQueue {
    const ROUTE: Route = Route::new(
        "GET",
        "/listings/{id}/queue",
        Function::Reserve,
        Access::OwnerOr(Permission::ReadCustomers),
        "Poll a ticket",
    );
    type Path = ListingId;
    type Query = QueueQuery;
    type Body = NoBody;
    type Reply = Standing;

    fn docs() -> Docs {
        Docs::new("Wait `poll_after_seconds` between polls.", examples::ticket("waiting", 40, 20))
            .refusals(&[Code::NotFound])
    }

    async fn handle(
        request: &Request<'_>,
        listing: ListingId,
        query: QueueQuery,
        _: NoBody,
    ) -> Answer<Standing> {
        let visitor = visitor(request, listing, query.customer)?;
        Ok(Reply::ok(&request.app.store.run(|tx| visitor.poll(tx)).await?))
    }
}

pub struct LeaveQueue;

impl Endpoint for LeaveQueue {
    const ROUTE: Route = Route::new(
        "DELETE",
        "/listings/{id}/queue",
        Function::Reserve,
        Access::OwnerOr(Permission::ActForCustomers),
        "Leave a queue",
    );
    type Path = ListingId;
    type Query = QueueQuery;
    type Body = NoBody;
    type Reply = Standing;

    fn docs() -> Docs {
        Docs::new(
            "An offer that is still only held is cancelled.",
            examples::ticket("lapsed", 0, 0),
        )
        .refusals(&[Code::NotFound])
    }

    async fn handle(
        request: &Request<'_>,
        listing: ListingId,
        query: QueueQuery,
        _: NoBody,
    ) -> Answer<Standing> {
        let visitor = visitor(request, listing, query.customer)?;
        Ok(Reply::ok(&request.app.store.execute(&Leave(visitor)).await?.output))
    }
}
