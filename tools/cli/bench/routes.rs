//! Every route, one request at a time.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use holdfast_shared::{
    api::{Docs, Endpoint, OPERATIONS, Operation, Visitor},
    system_time,
};
use serde_json::json;
use tokio::time::{Instant, sleep_until};

use super::{
    Size,
    client::{Api, Call, fresh_name},
    report::{Table, millis, percentile},
    shop::{Goods, Order, Shop, stock},
};

/// Just longer than availability is cached.
const CACHE_LIFE: Duration = Duration::from_millis(1100);

#[derive(Clone, Copy)]
enum Input {
    Plain,
    /// Plain, but sent by an operator.
    Staff,
    Listing(Goods),
    /// The same availability again at once.
    Cached(Goods),
    Order(Order),
    /// Paid in the same call.
    Sale(Order),
    /// An operator's search, by listing and status.
    Search,
    /// A full page of products.
    Products,
    /// For an endpoint that has no case of its own: its first example, sent by an operator.
    Example,
}

#[derive(Clone, Copy)]
pub struct Case(Operation, Input);

impl Case {
    /// The most ordinary comes first.
    pub fn all_of(operation: Operation) -> Vec<Self> {
        use Goods::*;
        use Operation::*;
        let orders = [
            Order::Seat,
            Order::Unit,
            Order::Stay(2),
            Order::Stay(366),
            Order::Cart,
            Order::Basket,
        ];
        let listings = [Hall, LongRows, TinySections, Stadium, Stock, Hotel].map(Input::Listing);
        let inputs = match operation {
            PutListing | GetListing | GetStaffListing => listings.into(),
            GetAvailability => {
                [&listings[..], &[Input::Cached(Hall), Input::Cached(Stadium)]].concat()
            }
            Reserve => {
                let best = [Hall, LongRows, TinySections, Stadium].map(Order::Best);
                let holds = orders.into_iter().chain(best).map(Input::Order);
                holds.chain([Input::Sale(Order::Unit)]).collect()
            }
            GetReservation | Cancel | ReplaceLines | Redeem | Pay | Refund => {
                [Order::Seat, Order::Stay(366), Order::Cart, Order::Basket].map(Input::Order).into()
            }
            PatchReservation | DiscardChange | ListPasses | ReplacePasses | Scan => {
                [Order::Seat, Order::Basket].map(Input::Order).into()
            }
            PatchListing => [Stock, Stadium, Hotel].map(Input::Listing).into(),
            ListAvailability => vec![Input::Listing(Stock), Input::Products],
            Extend => vec![Input::Order(Order::Seat)],
            ListStaffListings | CancelListing | GetTakings | GetMe => vec![Input::Staff],
            ListReservations => vec![Input::Plain, Input::Search],
            GetSales => vec![Input::Listing(Stock)],
            JoinQueue | PollQueue | LeaveQueue => vec![Input::Listing(WaitingRoom)],
            Charge | Spend | GetWallet | ListEntries | ListListings | StripeWebhook | Health => {
                vec![Input::Plain]
            }
            #[allow(unreachable_patterns, reason = "a new endpoint needs no edit here")]
            _ => vec![Input::Example],
        };
        inputs.into_iter().map(|input| Self(operation, input)).collect()
    }

    pub fn route(self) -> String {
        format!("{} {}", self.0.route().method, self.0.route().path)
    }

    pub fn input(self, size: Size) -> String {
        match self {
            Self(Operation::StripeWebhook, _) => "unsigned, so refused".into(),
            Self(_, Input::Plain | Input::Staff) => String::new(),
            Self(_, Input::Listing(goods)) => goods.label(size),
            Self(_, Input::Cached(goods)) => format!("{}, cached", goods.label(size)),
            Self(_, Input::Order(order)) => order.label(size),
            Self(_, Input::Sale(order)) => format!("{}, paid at once", order.label(size)),
            Self(_, Input::Example) => "its example, which may be refused".into(),
            Self(_, Input::Products) => "100 products".into(),
            Self(_, Input::Search) => "by listing and status".into(),
        }
    }

    /// Those that write or read a whole listing are timed a fifth as often, a cache's life apart.
    pub fn is_heavy(self) -> bool {
        use Operation::*;
        let is_of_listings = matches!(self.0, PutListing | GetListing | GetStaffListing);
        is_of_listings || matches!(self.0, GetAvailability | ListAvailability)
    }

    pub async fn time(self, shop: &mut Shop) -> Result<Duration> {
        let call = self.prepare(shop).await?;
        if matches!(self.1, Input::Example) {
            let reply = shop.api.send(&call).await?;
            ensure!(reply.status < 500, "the example of {} got {}", self.route(), reply.status);
            return Ok(reply.took);
        }
        if self.0 != Operation::StripeWebhook {
            return Ok(shop.api.expect(&call).await?.took);
        }
        let reply = shop.api.send(&call).await?;
        ensure!((400..500).contains(&reply.status), "an unsigned webhook got {}", reply.status);
        Ok(reply.took)
    }

    /// Does whatever must come first, and gives the call to time.
    async fn prepare(self, shop: &mut Shop) -> Result<Call> {
        use Operation::*;
        let (Self(operation, input), customer) = (self, shop.customer.clone());
        Ok(match (operation, input) {
            (Charge, _) => Call::charge(&customer, 1),
            (Spend, _) => Call::new(Spend, "me").by(&customer).body(json!({"amount": 1})),
            (_, Input::Plain) => Call::new(operation, "me").by(&customer),
            (_, Input::Example) => example(operation, shop).await?,
            (CancelListing, _) => {
                Call::new(operation, &shop.api.create(stock(1)).await?).if_match(1)
            }
            (_, Input::Products) => {
                let ids = shop.products().await?.join(",");
                Call::new(operation, "").query(&format!("listings={ids}"))
            }
            (_, Input::Staff) => Call::new(operation, ""),
            (_, Input::Search) => {
                let listing = shop.listing(Goods::Stock).await?;
                Call::new(operation, "").query(&format!("listing={listing}&status=paid"))
            }
            (PutListing, Input::Listing(goods)) => {
                Call::new(PutListing, &fresh_name()).body(goods.listing(shop.size))
            }
            (PatchListing, Input::Listing(goods)) => {
                Call::new(operation, &shop.listing(goods).await?).body(goods.patch())
            }
            (ListAvailability, Input::Listing(goods)) => {
                let listing = shop.listing(goods).await?;
                Call::new(operation, "").query(&format!("listings={listing}"))
            }
            (JoinQueue | PollQueue | LeaveQueue, Input::Listing(goods)) => {
                let (listing, visitor) = (shop.listing(goods).await?, fresh_name());
                if operation != JoinQueue {
                    shop.api.expect(&Call::new(JoinQueue, &listing).by(&visitor)).await?;
                }
                Call::new(operation, &listing).by(&visitor)
            }
            (_, Input::Listing(goods)) => Call::new(operation, &shop.listing(goods).await?),
            (_, Input::Cached(goods)) => {
                let call = Call::new(operation, &shop.listing(goods).await?);
                shop.api.expect(&call).await?;
                call
            }
            (_, Input::Sale(order)) => Call::sale(&customer, &shop.lines(order).await?),
            (Reserve, Input::Order(order)) => Call::hold(&customer, &shop.lines(order).await?),
            (_, Input::Order(order)) => on_reservation(operation, order, shop).await?,
        })
    }
}

/// Makes a reservation, and gives the call that acts on it.
async fn on_reservation(operation: Operation, order: Order, shop: &mut Shop) -> Result<Call> {
    use Operation::*;
    let customer = shop.customer.clone();
    let is_sale =
        matches!(operation, Redeem | Refund | DiscardChange | ListPasses | ReplacePasses | Scan);
    let make = if is_sale { Call::sale } else { Call::hold };
    let mut lines = shop.lines(order).await?;
    let id = shop.api.reserve(&make(&customer, &lines)).await?;
    let call = Call::new(operation, &id);
    Ok(match operation {
        Extend => call.body(json!({"expires_at": system_time() + Duration::from_secs(2 * 86_400)})),
        Redeem => call.body(json!({"line": "1"})),
        Refund => call,
        PatchReservation => call.body(json!({"reference": fresh_name()})),
        ReplaceLines => {
            call.by(&customer).if_match(1).body(json!({"lines": shop.lines(order).await?}))
        }
        DiscardChange => {
            // One more of its first line, which then waits for its payment.
            match lines[0].get_mut("quantity") {
                Some(quantity) => *quantity = 4.into(),
                None => lines = json!([lines[0], shop.lines(order).await?[0]]),
            }
            shop.api.expect(&Call::new(ReplaceLines, &id).body(json!({"lines": lines}))).await?;
            call
        }
        Scan => {
            let passes = shop.api.expect(&Call::new(ListPasses, &id)).await?.json();
            let pass = &passes["items"][0];
            let listing = pass["listing"].as_str().context("a pass names its listing")?;
            Call::new(Scan, listing).body(json!({"code": pass["code"]}))
        }
        _ => call.by(&customer),
    })
}

struct DocsOf;

impl Visitor for DocsOf {
    type Output = Docs;

    fn visit<E: Endpoint>(self) -> Docs {
        E::docs()
    }
}

async fn example(operation: Operation, shop: &mut Shop) -> Result<Call> {
    let path = operation.route().path;
    let parameter = if path.contains("/reservations/{") {
        let lines = shop.lines(Order::Seat).await?;
        shop.api.reserve(&Call::hold(&shop.customer, &lines)).await?
    } else if path.contains("/listings/{") {
        shop.listing(Goods::Stock).await?
    } else {
        shop.customer.clone()
    };
    let call = Call::new(operation, &parameter);
    Ok(match operation.visit(DocsOf).example_requests.into_iter().next() {
        Some((_, body)) => call.body(body),
        None => call,
    })
}

/// Each case's times in each shop. Cases and shops take turns, so that a slow spell hits all alike.
pub async fn sample<const SHOPS: usize>(
    cases: &[Case],
    shops: &mut [Shop; SHOPS],
) -> Result<Vec<[Vec<Duration>; SHOPS]>> {
    let mut times = vec![[const { Vec::new() }; SHOPS]; cases.len()];
    let mut caches_lapse = Instant::now();
    for round in 0..shops[0].size.samples {
        for (case, times) in cases.iter().zip(&mut times) {
            let reads_afresh = matches!(
                case,
                Case(Operation::GetAvailability, Input::Listing(_))
                    | Case(Operation::ListAvailability, _)
            );
            if case.is_heavy() && round % 5 != 0 {
                continue;
            } else if reads_afresh {
                sleep_until(caches_lapse).await;
            }
            for turn in 0..SHOPS {
                let shop = (round + turn) % SHOPS;
                times[shop].push(case.time(&mut shops[shop]).await?);
            }
        }
        if round % 5 == 0 {
            caches_lapse = Instant::now() + CACHE_LIFE;
        }
    }
    Ok(times)
}

pub async fn run(api: &Api, size: Size) -> Result<Table> {
    let cases: Vec<_> = OPERATIONS.iter().copied().flat_map(Case::all_of).collect();
    let times = sample(&cases, &mut [Shop::open(api, size).await?]).await?;
    let method = "One request at a time, with the workers running. Lists return up to 50 items.";
    let columns = &["Route", "Input", "Samples", "Median ms", "Slowest ms"];
    let mut table = Table::new("Routes", method.into(), columns);
    for (case, [times]) in cases.iter().zip(times) {
        let [median, slowest] = [50, 100].map(|percent| millis(percentile(&times, percent)));
        table.rows.push(json!([case.route(), case.input(size), times.len(), median, slowest]));
    }
    Ok(table)
}
