//! Finding reservations, and a listing's sales. Nothing here scans the table.

use holdfast_rules::{
    Code, CustomerId, Item, Key, ListingId, Night, Note, Partition, Permission, Tx, defer_load,
    inventory::Lot,
    listing::Listing,
    listing_cancellation::{ListingCancellation, Progress},
    report::{Sales, SearchRow},
    reservation::{Facet, Line, Reservation, Status},
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{
    Access, Answer, Docs, Endpoint, NoBody, Nothing, Page, PageQuery, Reply, Request, Route,
    examples, page::Limit,
};
use crate::{
    Function,
    store::{Index, Range},
    views::ReservationView,
};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SearchQuery {
    /// Staff only. Without it they search everyone's.
    pub customer: Option<CustomerId>,
    pub listing: Option<ListingId>,
    pub status: Option<Status>,
    pub check_in: Option<Night>,
    /// Rooms that are held or sold for this night.
    pub staying: Option<Night>,
    /// Stays, held or sold, that end on this day.
    pub check_out: Option<Night>,
    /// The reservation's own, or that of an `external` payment.
    pub reference: Option<Note>,
    pub limit: Option<Limit>,
    pub cursor: Option<String>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Sales")]
pub struct SalesView {
    pub listing: ListingId,
    /// Seats, units or rooms in live holds and pending changes.
    pub held: i64,
    /// Those paid for and not refunded.
    pub sold: i64,
    /// Paid, less refunded.
    pub revenue: i128,
    pub currency: String,
    /// Only once the listing is cancelled.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cancellation: Option<Progress>,
}

impl SearchQuery {
    /// The narrowest range of keys that holds every match.
    fn range(&self, customer: Option<&CustomerId>) -> Range {
        let arrivals = self.check_in.map(Facet::CheckIn);
        let referenced = self.reference.as_ref().map(Facet::reference);
        let facet = referenced
            .or(arrivals)
            .or(self.listing.clone().map(Facet::Listing))
            .unwrap_or(Facet::All);
        let partitions = match customer {
            Some(customer) => vec![Partition::reservations(customer)],
            None => SearchRow::partitions(&facet, self.status),
        };
        Range { descending: true, ..Range::all(Index::List, partitions) }
    }

    /// Checks the reservation itself, since the search row that led to it may be out of date.
    fn matches(&self, reservation: &Reservation) -> bool {
        let has_ended = matches!(reservation.status, Status::Expired | Status::Cancelled);
        let matches_line = |line: &Line| {
            let (check_in, check_out) = line.stay().unzip();
            let has_rooms = !has_ended && line.lots.iter().any(Lot::is_live);
            let is_that_night = |lot: &Lot| lot.is_live() && lot.unit.night() == self.staying;
            let is_staying =
                self.staying.is_none() || (has_rooms && line.lots.iter().any(is_that_night));
            let is_leaving = self.check_out.is_none() || (has_rooms && self.check_out == check_out);
            let is_listing = self.listing.as_ref().is_none_or(|listing| *listing == line.listing);
            is_staying
                && is_leaving
                && is_listing
                && !line.lots.is_empty()
                && (self.check_in.is_none() || self.check_in == check_in)
        };
        let is_status = self.status.is_none_or(|status| status == reservation.status);
        let has_reference = |wanted: &Note| reservation.references().any(|own| own == wanted);
        is_status
            && self.reference.as_ref().is_none_or(has_reference)
            && reservation.lines.iter().any(matches_line)
    }
}

pub struct ListReservations;

impl Endpoint for ListReservations {
    const ROUTE: Route = Route::new(
        "GET",
        "/reservations",
        Function::Reserve,
        Access::OwnerOr(Permission::ReadCustomers),
        "List or search reservations",
    );
    type Path = ();
    type Query = SearchQuery;
    type Body = NoBody;
    type Reply = Page<ReservationView>;

    fn docs() -> Docs {
        let description =
            "Newest first. A customer sees their own, and operators and support everyone's.";
        Docs::new(description, examples::page(examples::held()))
    }

    async fn handle(
        request: &Request<'_>,
        _: (),
        query: SearchQuery,
        _: NoBody,
    ) -> Answer<Page<ReservationView>> {
        let caller = request.caller()?;
        // Their own stays would read as an empty house.
        let is_by_day = query.check_in.or(query.staying).or(query.check_out).is_some();
        if is_by_day && caller.is_staff() && query.customer.is_none() {
            let action = "list a day's guests; for your own stays, add customer=me";
            caller.require(Permission::ReadCustomers, action)?;
        }
        let everyone = caller.has(Permission::ReadCustomers) && query.customer.is_none();
        let customer = caller.subject(query.customer.clone()).map_err(|it| it.at("customer"))?;
        let range = query.range((!everyone).then_some(&customer));
        let view = |item: &Item| {
            let reservation = item.get::<Reservation>()?;
            query
                .matches(reservation)
                .then(|| ReservationView::at(reservation, request.app.store.now()))
        };
        let paging = PageQuery { limit: query.limit, cursor: query.cursor.clone() };
        let page =
            paging.read(&request.app.store, range, |row| Key::pointed_at(&row.position), view);
        Ok(Reply::ok(&page.await?))
    }
}

pub struct GetSales;

impl Endpoint for GetSales {
    const ROUTE: Route = Route::new(
        "GET",
        "/listings/{id}/sales",
        Function::Catalog,
        Access::Only(Permission::ReadSales),
        "See held, sold and revenue",
    );
    type Path = ListingId;
    type Query = Nothing;
    type Body = NoBody;
    type Reply = SalesView;

    fn docs() -> Docs {
        let sales =
            json!({"listing": "gala", "held": 1, "sold": 2, "revenue": 100_000, "currency": "KRW"});
        Docs::new("Counted from the stream, so a moment behind.", sales).refusals(&[Code::NotFound])
    }

    async fn handle(
        request: &Request<'_>,
        listing: ListingId,
        _: Nothing,
        _: NoBody,
    ) -> Answer<SalesView> {
        let read = |tx: &mut Tx| {
            defer_load(Listing::load(tx, &listing))?;
            tx.prefetch(Key::cancellation(&listing));
            let sales = Sales::load(tx, &listing)?;
            Ok((sales, ListingCancellation::load(tx, &listing)?.map(|it| it.progress)))
        };
        let (Sales { held, sold, revenue }, cancellation) = request.app.store.run(read).await?;
        let currency = request.app.settings.currency.clone();
        Ok(Reply::ok(&SalesView { listing, held, sold, revenue, currency, cancellation }))
    }
}
