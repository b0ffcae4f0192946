//! Cancelling a listing.

use holdfast_rules::{
    Code, ListingId, Permission, Refusal,
    listing::{describe::describe, spec::ListingSpec},
    listing_cancellation,
};
use serde_json::json;

use super::{Access, Answer, Docs, Endpoint, Header, Nothing, Reply, Request, Route, examples};
use crate::Function;

pub struct CancelListing;

impl Endpoint for CancelListing {
    const ROUTE: Route = Route::new(
        "POST",
        "/listings/{id}/cancel",
        Function::Catalog,
        Access::Only(Permission::CancelListings),
        "Cancel a listing and refund it",
    );
    type Path = ListingId;
    type Query = Nothing;
    type Body = Nothing;
    type Reply = ListingSpec;

    fn docs() -> Docs {
        const IF_MATCH: Header = Header { required: true, ..Header::IF_MATCH };
        let description = "The sale stops for good within 2 s. In the background, its lines leave \
                           holds and every paid one is refunded with no fee kept; `sales` shows how \
                           far that has got. Repeating it changes nothing.";
        let cancelled = json!({"version": 2, "cancelled_at": "2031-05-01T09:00:00.000Z"});
        Docs::new(description, examples::with(examples::listed_for_staff(), cancelled))
            .request_headers(&[IF_MATCH])
            .reply_headers(&[Header::ETAG])
            .refusals(&[Code::NotFound, Code::WrongState])
    }

    async fn handle(
        request: &Request<'_>,
        listing: ListingId,
        _: Nothing,
        _: Nothing,
    ) -> Answer<ListingSpec> {
        let detail = "this cannot be undone, so it needs If-Match with the listing's ETag";
        let if_match = request.if_match()?.ok_or_else(|| Refusal::invalid("If-Match", detail))?;
        let by = request.caller()?.customer.clone();
        let cancel = listing_cancellation::CancelListing { listing, if_match, by };
        let listing = request.app.store.run(|tx| cancel.decide(tx)).await?.output;
        Ok(Reply::ok(&describe(&listing)).etag(listing.version))
    }
}
