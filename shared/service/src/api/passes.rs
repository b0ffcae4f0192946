//! A reservation's passes, as its owner gets them.

use holdfast_rules::{
    Code, Done, Id, ListingId, Permission, Refusal,
    inventory::Seat,
    pass::{Issue, Issued, Secret},
    reservation::{Pass, PassState},
};
use qrcode::{QrCode, render::svg};
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Value, json};

use super::{
    Access, Answer, Docs, Endpoint, Header, NoBody, Nothing, Page, PageQuery, Reply, Request,
    Route, examples, reservations::target,
};
use crate::{Function, store::Failure};

pub(super) const EXAMPLE_CODE: &str =
    "204718836529104473920185567301948826350122940117836205549183027746610593382710000";

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum PassStatus {
    Valid,
    Redeemed,
    Void,
}

impl PassStatus {
    pub(super) fn of(state: &PassState) -> Self {
        match state {
            PassState::Valid => Self::Valid,
            PassState::Redeemed(_) => Self::Redeemed,
            PassState::Void => Self::Void,
        }
    }
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Pass")]
pub struct PassView {
    /// Whoever shows it gets in, so keep it out of logs and URLs.
    pub code: String,
    pub listing: ListingId,
    pub line: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub seat: Option<Seat>,
    pub status: PassStatus,
    /// An `<svg>` element that shows `code`.
    pub qr_svg: String,
}

impl PassView {
    fn of(Issued { sale, key }: &Issued, line: usize, pass: Pass) -> Self {
        let code = key.code(line, pass.number).to_string();
        Self {
            listing: sale.lines[line].listing.clone(),
            line: (line + 1).to_string(),
            seat: pass.seat,
            status: PassStatus::of(&pass.state),
            qr_svg: qr_svg(&code),
            code,
        }
    }
}

fn qr_svg(code: &str) -> String {
    let qr = QrCode::new(code).expect("a QR code holds thousands of digits");
    let document = qr.render::<svg::Color>().build();
    // An XML declaration has no place inside a page.
    document[document.find("<svg").unwrap_or(0)..].into()
}

fn issue(request: &Request, id: Id) -> Result<Issue, Failure> {
    let mut random = [0; 32];
    getrandom::fill(&mut random)
        .map_err(|why| Failure::Fault(format!("no random bytes: {why}")))?;
    Ok(Issue { target: target(request, id)?, secret: Secret::new(random) })
}

/// A page begins at a line's position and a pass's number, which its cursor holds.
fn page(issued: &Issued, query: &PageQuery) -> Result<Page<PassView>, Refusal> {
    let (first_line, first_number) = query.start()?.unwrap_or_default();
    let mut found = Vec::new();
    let lines = &issued.sale.lines;
    // A voucher lets nobody in.
    for line in (first_line..lines.len()).filter(|line| lines[*line].voucher.is_none()) {
        let passes = issued.sale.passes_of(line);
        let rest = passes.starting_at(if line == first_line { first_number } else { 0 });
        let room = query.limit() + 1 - found.len();
        found.extend(rest.take(room).map(|pass| (line, pass)));
    }
    let next = found.get(query.limit()).map(|(line, pass)| json!([line, pass.number]).to_string());
    let shown = found.into_iter().take(query.limit());
    let views: Vec<_> = shown.map(|(line, pass)| PassView::of(issued, line, pass)).collect();
    Ok(Page::of(&views, next.as_deref()))
}

fn example() -> Value {
    examples::page(json!({"code": EXAMPLE_CODE, "listing": "gala", "line": "1",
        "seat": examples::seat(), "status": "valid", "qr_svg": "<svg …</svg>"}))
}

pub struct ListPasses;

impl Endpoint for ListPasses {
    const ROUTE: Route = Route::new(
        "GET",
        "/reservations/{id}/passes",
        Function::Reserve,
        Access::OwnerOr(Permission::ReadCustomers),
        "List a reservation's passes",
    );
    type Path = Id;
    type Query = PageQuery;
    type Body = NoBody;
    type Reply = Page<PassView>;

    fn docs() -> Docs {
        let description = "One for each paid seat, unit or room, by line, with void ones in their \
                           places. A hold has none.";
        Docs::new(description, example()).refusals(&[Code::NotFound])
    }

    async fn handle(
        request: &Request<'_>,
        id: Id,
        query: PageQuery,
        _: NoBody,
    ) -> Answer<Page<PassView>> {
        let issue = issue(request, id)?;
        let page = match request.app.store.run(|tx| issue.read(tx)).await? {
            Some(issued) => page(&issued, &query)?,
            None => Page::of(&[], None),
        };
        Ok(Reply::ok(&page))
    }
}

pub struct ReplacePasses;

impl Endpoint for ReplacePasses {
    const ROUTE: Route = Route::new(
        "POST",
        "/reservations/{id}/passes",
        Function::Reserve,
        Access::OwnerOr(Permission::ActForCustomers),
        "Replace a reservation's codes",
    );
    type Path = Id;
    type Query = Nothing;
    type Body = Nothing;
    type Reply = Page<PassView>;

    fn docs() -> Docs {
        let description = "The old codes stop working, and each pass keeps its status. The reply \
                           is the first page of the new list.";
        Docs::new(description, example())
            .request_headers(&[Header::KEY, Header::IF_MATCH])
            .reply_headers(&[Header::REPLAYED])
            .refusals(&[Code::NotFound, Code::WrongState])
            .example("empty", json!({}))
    }

    async fn handle(
        request: &Request<'_>,
        id: Id,
        _: Nothing,
        _: Nothing,
    ) -> Answer<Page<PassView>> {
        let key = request.idempotency_key()?;
        let issue = issue(request, id)?;
        let Done { output: issued, replayed } =
            request.app.store.run(|tx| issue.replace(tx, &key)).await?;
        let first = PageQuery { limit: None, cursor: None };
        Ok(Reply::ok(&page(&issued, &first)?).replayed(replayed))
    }
}
