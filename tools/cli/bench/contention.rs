//! Crowds that want the same thing. Each scenario checks its answers.
//!
//! The operator sends every request, since a deployed stack has no tokens for made-up customers.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, ensure};
use futures::future::try_join_all;
use holdfast_shared::api::Operation::{GetSales, GetWallet, Pay, Spend};
use serde_json::{Value, json};
use tokio::time::Instant;

use super::Size;
use super::client::{Api, CONNECTIONS, Call, Reply, fresh_name};
use super::report::{Table, millis, percentile};
use super::shop::{PRICE, rooms, seat, seats, stay, stock, unit, with};

const LOOPS: usize = 3;

pub async fn run(api: &Api, Size { crowd, .. }: Size) -> Result<Table> {
    let method = format!(
        "All requests start together, over up to {CONNECTIONS} connections. Every answer and \
         balance is checked."
    );
    let columns = &["Scenario", "Outcome", "Last answer ms", "p50 ms", "p99 ms", "Resent"];
    let mut races = Races { api, table: Table::new("Contention", method, columns) };
    races.wallets(crowd).await?;
    races.payments(crowd).await?;
    races.inventory(crowd).await?;
    Ok(races.table)
}

struct Races<'a> {
    api: &'a Api,
    table: Table,
}

impl Races<'_> {
    async fn wallets(&mut self, crowd: usize) -> Result<()> {
        let (wallet, name) = (self.api.new_wallet(), format!("{crowd} charges on one wallet"));
        let charge = || Call::charge(&wallet, 1);
        let entries = self.at_once(&name, crowd, charge, json!({"201": crowd})).await?;
        require_balances(&name, &entries, 1..=crowd as u64)?;
        self.check_balance(&wallet, crowd as u64).await?;

        let (wallet, clients) = (self.api.new_wallet(), crowd * 2 / 5);
        let name = format!("{clients} clients charge one wallet {LOOPS} times each");
        let lanes = (0..clients).map(|_| (0..LOOPS).map(|_| Call::charge(&wallet, 1)).collect());
        let entries = self.race(&name, lanes.collect(), json!({"201": clients * LOOPS})).await?;
        require_balances(&name, &entries, 1..=(clients * LOOPS) as u64)?;
        self.check_balance(&wallet, (clients * LOOPS) as u64).await?;

        let (wallet, spends) = (self.api.customer_with(100_000).await?, crowd / 10);
        let spend = || Call::new(Spend, &wallet).body(json!({"amount": 500}));
        let balance_after = |spends: usize| 100_000 - 500 * spends as u64;
        let name = format!("{spends} spends of 500 from 100000");
        let entries = self.at_once(&name, spends, spend, json!({"201": spends})).await?;
        require_balances(&name, &entries, (1..=spends).map(balance_after))?;

        let (click, name) = (spend(), "A double click");
        let entries = self.at_once(name, 2, || click.clone(), json!({"201": 2})).await?;
        require_balances(name, &entries, [balance_after(spends + 1); 2])?;
        self.check_balance(&wallet, balance_after(spends + 1)).await
    }

    async fn payments(&mut self, crowd: usize) -> Result<()> {
        let (api, windows) = (self.api, crowd / 10);
        let customer = api.customer_with(PRICE * (windows as u64 + 1)).await?;
        let lines = unit(&api.create(stock(crowd)).await?);
        let mut pays = Vec::new();
        for _ in 0..=windows {
            let hold = api.reserve(&Call::hold_for(&customer, &lines)).await?;
            pays.push(vec![Call::new(Pay, &hold)]);
        }
        let (lanes, name) = (vec![pays.remove(0); crowd], format!("{crowd} pay one reservation"));
        require_paid_once(&name, &self.race(&name, lanes, json!({"200": crowd})).await?)?;
        self.check_balance(&customer, PRICE * windows as u64).await?;

        let name = format!("One customer pays {windows} holds");
        require_paid_once(&name, &self.race(&name, pays, json!({"200": windows})).await?)?;
        self.check_balance(&customer, 0).await
    }

    async fn inventory(&mut self, crowd: usize) -> Result<()> {
        let api = self.api;
        let hall = api.create(seats(1, 10, 20)).await?;
        self.rush(&format!("{crowd} reserve one seat"), crowd, seat(&hall, 1, 1), 1).await?;
        self.check_held(&hall, 1).await?;

        let winners = crowd / 20;
        let laptops = api.create(with(stock(winners), "per_customer_limit", json!(1))).await?;
        let name = format!("{crowd} rush {winners} laptops, one each");
        self.rush(&name, crowd, unit(&laptops), winners).await?;
        self.check_held(&laptops, winners).await?;

        let hotel = api.create(rooms(100)).await?;
        api.expect(&Call::hold_for(&fresh_name(), &stay(&hotel, 2, 99))).await?;
        self.rush("Two guests and the last of 100 rooms", 2, stay(&hotel, 2, 1), 1).await?;
        self.check_held(&hotel, 100).await?;

        let shelf = api.create(stock(3)).await?;
        self.rush("10 shoppers, 3 in stock", 10, unit(&shelf), 3).await?;
        self.check_held(&shelf, 3).await
    }

    /// Different customers order the same lines.
    async fn rush(&mut self, name: &str, count: usize, lines: Value, winners: usize) -> Result<()> {
        let outcome = json!({"201": winners, "unavailable": count - winners});
        let hold = || Call::hold_for(&fresh_name(), &lines);
        let answers = self.at_once(name, count, hold, outcome).await?;
        let holds = answers.iter().filter(|answer| answer["status"] == "held");
        let holds = BTreeSet::from_iter(holds.map(|hold| hold["id"].as_str())).len();
        ensure!(holds == winners, "{name}: {winners} winners were given {holds} holds");
        Ok(())
    }

    async fn at_once(
        &mut self,
        name: &str,
        count: usize,
        call: impl Fn() -> Call,
        expected: Value,
    ) -> Result<Vec<Value>> {
        self.race(name, (0..count).map(|_| vec![call()]).collect(), expected).await
    }

    /// `expected` counts successes by status, and refusals by code. Gives the answers.
    async fn race(
        &mut self,
        name: &str,
        lanes: Vec<Vec<Call>>,
        expected: Value,
    ) -> Result<Vec<Value>> {
        self.api.catch_up().await?;
        let client = async |lane: &Vec<Call>| {
            let mut replies = Vec::new();
            for call in lane {
                replies.push(self.api.send(call).await?);
            }
            anyhow::Ok(replies)
        };
        let began = Instant::now();
        let replies = try_join_all(lanes.iter().map(client)).await?;
        let last = millis(began.elapsed());

        let replies: Vec<Reply> = replies.into_iter().flatten().collect();
        let mut outcomes = BTreeMap::<_, usize>::new();
        for reply in &replies {
            let code = reply.json()["code"].as_str().map(String::from);
            *outcomes.entry(code.unwrap_or(reply.status.to_string())).or_default() += 1;
        }
        ensure!(json!(outcomes) == expected, "{name}: got {outcomes:?} instead of {expected}");
        let outcomes: Vec<_> =
            outcomes.iter().map(|(it, count)| format!("{count} x {it}")).collect();
        let times: Vec<_> = replies.iter().map(|reply| reply.took).collect();
        let [p50, p99] = [50, 99].map(|percent| millis(percentile(&times, percent)));
        let resent: usize = replies.iter().map(|reply| reply.resends).sum();
        self.table.rows.push(json!([name, outcomes.join(", "), last, p50, p99, resent]));
        Ok(replies.iter().map(Reply::json).collect())
    }

    /// A refusal that took a unit after all would show here.
    async fn check_held(&self, listing: &str, expected: usize) -> Result<()> {
        self.api.until(&Call::new(GetSales, listing), "held", json!(expected)).await.map(drop)
    }

    async fn check_balance(&self, customer: &str, expected: u64) -> Result<()> {
        let balance = &self.api.expect(&Call::new(GetWallet, customer)).await?.json()["balance"];
        ensure!(*balance == expected, "{customer} has {balance} instead of {expected}");
        Ok(())
    }
}

/// Each entry must have left one of the `expected` balances, in any order.
fn require_balances(
    name: &str,
    entries: &[Value],
    expected: impl IntoIterator<Item = u64>,
) -> Result<()> {
    let mut found = Vec::from_iter(entries.iter().map(|entry| entry["balance_after"].as_u64()));
    let mut expected = Vec::from_iter(expected.into_iter().map(Some));
    found.sort_unstable();
    expected.sort_unstable();
    ensure!(found == expected, "{name}: the answers' balances show an update lost or repeated");
    Ok(())
}

fn require_paid_once(name: &str, reservations: &[Value]) -> Result<()> {
    for reservation in reservations {
        let [status, paid] = ["status", "paid"].map(|field| &reservation[field]);
        ensure!(status == "paid" && *paid == PRICE, "{name}: one is {status}, and has paid {paid}");
    }
    Ok(())
}
