//! The races against a deployed stack, beside the same races in the simulator.

use std::io::{IsTerminal, stdin};

use anyhow::{Context, Result, anyhow, ensure};
use futures::future::try_join_all;
use holdfast_shared::api::Operation::{CancelListing, GetMe, GetSales, GetWallet, Spend};
use holdfast_sim::{Meter, Setup, World};
use reqwest::Url;
use serde_json::{Value, json};
use tokio::{signal::ctrl_c, task::spawn_blocking};

use super::{
    Size,
    client::{Api, CONNECTIONS, Call, Made},
    contention,
    link::{Link, Token},
    report::Table,
};

const SEED: u64 = 1;

/// A whole run in the simulator, which shows what a real one will make and cost.
struct Rehearsal {
    races: Table,
    made: Made,
    used: Meter,
}

pub async fn run(url: &Url, token: Token, size: Size, is_confirmed: bool) -> Result<Table> {
    let api = Api::new(Link::stack(url, token), url.path());
    if is_confirmed {
        // A mistake should not have to wait for the simulator.
        require_operator(&api, url).await?;
    }
    eprintln!("Simulating the races first...");
    let rehearsal = spawn_blocking(move || rehearse(size)).await?.context("in the simulator")?;
    eprintln!("{}", rehearsal.plan(url));
    if !is_confirmed {
        confirm()?;
        require_operator(&api, url).await?;
    }

    eprintln!("Racing...");
    let races = tokio::select! {
        races = contention::run(&api, size) => races,
        _ = ctrl_c() => Err(anyhow!("interrupted")),
    };
    eprintln!("Cleaning up...");
    let cleaned = tokio::select! {
        cleaned = clean_up(&api) => cleaned,
        _ = ctrl_c() => Err(anyhow!("interrupted")),
    };
    let cleaned = cleaned.context("some drafts and wallets named bench-… were not cleaned up");
    if let (Err(_), Err(error)) = (&races, &cleaned) {
        eprintln!("warning: {error:#}");
    }
    let races = races?;
    cleaned?;
    Ok(compare(&races, &rehearsal.races))
}

async fn require_operator(api: &Api, url: &Url) -> Result<()> {
    api.require_health().await.with_context(|| format!("no Holdfast API answers at {url}"))?;
    let me = api.expect(&Call::new(GetMe, "")).await?.json();
    let is_operator =
        me["roles"].as_array().is_some_and(|roles| roles.contains(&json!("operator")));
    ensure!(is_operator, "the token is not an operator's: it lacks holdfast/operate");
    Ok(())
}

fn rehearse(size: Size) -> Result<Rehearsal> {
    // Names decide partitions, so the figures repeat only if the names do.
    fastrand::seed(SEED);
    World::run(Setup { seed: SEED, ..Setup::default() }, async |world| {
        let api = Api::new(Link::Simulated(world.clone()), "");
        let races = contention::run(&api, size).await?;
        clean_up(&api).await?;
        Ok(Rehearsal { races, made: api.made(), used: world.take_meters().total() })
    })
}

impl Rehearsal {
    fn plan(&self, url: &Url) -> String {
        let (listings, wallets) = (self.made.listings.len(), self.made.wallets.len());
        let (requests, dollars) = (self.used.requests, self.used.dollars().max(0.01));
        format!(
            "This sends about {requests} requests to {url}, up to {CONNECTIONS} at once, for roughly \
             ${dollars:.2} of API Gateway, Lambda and DynamoDB.\n\
             It creates {listings} draft listings with reservations, and {wallets} wallets with \
             made-up money, all named bench-…. No card is charged.\n\
             Afterwards it cancels the listings and empties the wallets. Their records stay in the \
             table, the events, the takings and the exports, so use a staging stack."
        )
    }
}

fn confirm() -> Result<()> {
    ensure!(stdin().is_terminal(), "nothing was sent; add --yes to go ahead");
    eprint!("Type yes to go ahead: ");
    let answer = stdin().lines().next().transpose()?.unwrap_or_default();
    ensure!(answer.trim() == "yes", "nothing was sent");
    Ok(())
}

/// The wallets come last, since cancelling a listing refunds into them.
async fn clean_up(api: &Api) -> Result<()> {
    let Made { listings, wallets } = api.made();
    try_join_all(listings.iter().map(|listing| cancel(api, listing))).await?;
    try_join_all(wallets.iter().map(|customer| empty(api, customer))).await.map(drop)
}

async fn cancel(api: &Api, listing: &str) -> Result<()> {
    let status = api.send(&Call::new(CancelListing, listing).if_match(1)).await?.status;
    if status == 404 {
        // The run ended before it was made.
        return Ok(());
    }
    ensure!(status == 200, "cancelling {listing} got {status}");
    let finished = json!({"remaining": 0, "failed": 0});
    api.until(&Call::new(GetSales, listing), "cancellation", finished).await.map(drop)
}

async fn empty(api: &Api, customer: &str) -> Result<()> {
    let wallet = api.expect(&Call::new(GetWallet, customer)).await?.json();
    if wallet["balance"] != 0 {
        api.expect(&Call::new(Spend, customer).body(json!({"amount": wallet["balance"]}))).await?;
    }
    Ok(())
}

fn compare(measured: &Table, simulated: &Table) -> Table {
    let method = format!(
        "{} The stack's times include the network from here. The simulator's are for seed {SEED}, a \
         new table, cold functions and no network.",
        measured.method
    );
    let columns = &[
        "Scenario",
        "Outcome",
        "Last answer ms",
        "Simulated last ms",
        "p50 ms",
        "Simulated p50 ms",
        "p99 ms",
        "Simulated p99 ms",
        "Resent",
        "Simulated resent",
    ];
    let mut table = Table::new("The stack and the simulator", method, columns);
    for (ours, theirs) in measured.rows.iter().zip(&simulated.rows) {
        let figures = (2..measured.columns.len()).flat_map(|at| [&ours[at], &theirs[at]]);
        table.rows.push(Value::from_iter([&ours[0], &ours[1]].into_iter().chain(figures).cloned()));
    }
    table
}
