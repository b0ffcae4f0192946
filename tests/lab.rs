//! The lab's controls, and Holdfast's targets in virtual time.
//!
//! The rivals are slow to simulate in the largest races, so only `holdfast lab` runs them all there.

use std::time::Duration;

use aws_sdk_dynamodb::types::AttributeValue::S;
use holdfast_sim::lab::{
    self, Findings, Row,
    Strategy::{self, *},
};
use holdfast_sim::{Request, Response, Setup, TABLE, World};
use serde_json::{Value, json};

use crate::support::holdfast;

fn run(name: &str, strategies: &[Strategy]) -> Findings {
    let scenario = lab::scenarios().find(|scenario| scenario.name == name).unwrap();
    (scenario.run)(&lab::Plan::new(scenario.tables[0], [1], strategies))
}

/// Holdfast's row, which must show every request answered and `succeeded` of them granted. The
/// tests judge by such figures, and not by the lab's own verdict.
#[track_caller]
fn own_row(rows: &[Row], requests: usize, succeeded: usize) -> &Row {
    let own = rows.iter().find(|row| row.strategy == Holdfast.name()).unwrap();
    let counts = (own.requests, own.succeeded, own.failed, own.wrong);
    assert_eq!(counts, (requests, succeeded, 0, 0), "{rows:#?}");
    own
}

fn names(rows: &[Row], which: impl Fn(&Row) -> bool) -> Vec<&str> {
    rows.iter().filter(|row| which(row)).map(|row| row.strategy).collect()
}

#[test]
fn only_the_unguarded_control_oversells() {
    let rows = run("last-room", &Strategy::ALL).rows;
    assert_eq!(names(&rows, |row| row.wrong > 0), [Unguarded.name()]);
    assert_eq!(names(&rows, |row| row.failed > 0), [OptimisticOnce.name(), LeaseOnce.name()]);

    let rows = run("three-in-stock", &[Unguarded, Holdfast]).rows;
    assert!(rows[0].succeeded > 30 && rows[0].wrong > 0);
    own_row(&rows, 100, 30);
}

#[test]
fn the_unguarded_control_loses_updates() {
    let rows = run("hundred-spends", &[Unguarded, Holdfast]).rows;
    own_row(&rows, 100, 100);
    assert!(rows[0].succeeded == 100 && rows[0].wrong > 50);
}

/// The lab counts its own `wrong`, so this repeats one of its races and reads the stored item.
#[test]
fn the_table_itself_shows_the_controls_lost_updates_and_none_of_holdfasts() {
    let stored_balance = |strategy: Strategy| {
        World::run(Setup { code: strategy.code(), ..Setup::default() }, async |world| {
            let charge = Request::post("/wallets/ana/charge", json!({"amount": 1}));
            let charges = Vec::from_iter((0..30).map(|key| charge.clone().key(key)));
            let answers = world.send_all(Duration::ZERO, charges).await;
            assert!(answers.iter().all(Response::is_success));

            let table = aws_sdk_dynamodb::Client::new(&world.sdk_direct());
            let get = table.get_item().table_name(TABLE).consistent_read(true);
            let get = get.key("pk", S("wallet#ana".into())).key("sk", S("-".into()));
            let item = get.send().await.unwrap().item.unwrap();
            let wallet: Value = item["data"].as_s().unwrap().parse().unwrap();
            wallet["balance"].as_u64().unwrap()
        })
    };
    assert!(stored_balance(Unguarded) < 30);
    assert_eq!(stored_balance(Holdfast), 30);
}

#[test]
fn a_stalled_lock_holder_overwrites_others_unless_it_is_fenced() {
    let rows = run("stalled-holder", &[LeaseSpin, LockService, Holdfast]).rows;
    own_row(&rows, 10, 10);
    assert_eq!(names(&rows, |row| row.wrong > 0), [LockService.name()]);
    assert_eq!(rows[0].succeeded, 10);
}

#[test]
fn a_charge_alone_costs_one_read_unit_more_than_plain_optimistic() {
    let rows = run("one-charge", &[OptimisticRetry, Holdfast]).rows;
    let (plain, own) = (&rows[0], own_row(&rows, 30, 30));
    assert!(own.read_units < plain.read_units + 1.01, "{rows:#?}");
    assert!(own.write_units <= plain.write_units, "{rows:#?}");
}

#[test]
fn ten_charges_at_once_end_half_again_as_soon_as_the_best_rivals() {
    let rivals = [OptimisticRetry, LeaseSpin, LockService, AlwaysQueued];
    let rivals = run("ten-charges", &rivals).rows;
    let best_ms = rivals.iter().map(|row| row.last_answer_ms).min().unwrap();
    let rows = run("ten-charges", &[Holdfast]).rows;
    assert!(own_row(&rows, 50, 50).last_answer_ms * 3 <= best_ms * 2, "{rows:#?} {rivals:#?}");
}

#[test]
fn a_thousand_holds_on_one_month_all_succeed() {
    let rows = run("hot-month", &[Holdfast]).rows;
    assert_eq!((rows[0].succeeded, rows[0].failed, rows[0].wrong), (1_000, 0, 0), "{rows:#?}");
}

#[test]
fn a_drop_alone_in_a_pool_or_with_a_voucher_serves_every_order() {
    for name in ["big-drop", "pool-drop", "voucher-drop"] {
        let scenario = lab::scenarios().find(|scenario| scenario.name == name).unwrap();
        let plan = lab::Plan::new(scenario.tables[0], [1], &[Holdfast]);
        let rows = (scenario.run)(&lab::Plan { rate: Some(50), seconds: Some(1), ..plan }).rows;
        assert_eq!((rows[0].succeeded, rows[0].failed, rows[0].wrong), (50, 0, 0), "{rows:#?}");
    }
}

#[test]
fn a_thousand_charges_on_one_wallet_beat_a_lock_service_fourfold() {
    let rows = run("hot-wallet", &[LockService, Holdfast]).rows;
    let own_ms = own_row(&rows, 1_000, 1_000).last_answer_ms;
    assert!(rows[0].is_sound() && own_ms * 4 <= rows[0].last_answer_ms, "{rows:#?}");
    assert!(own_ms < 4_000, "{rows:#?}");
}

#[test]
fn four_hundred_clients_in_a_loop_see_no_error() {
    let rows = run("wallet-loop", &[Holdfast]).rows;
    let own = own_row(&rows, 2_000, 2_000);
    assert!(own.resent == 0 && own.last_answer_ms <= 10_000, "{own:#?}");
}

#[test]
fn a_thousand_reserve_one_seat_or_pay_one_hold_within_two_seconds() {
    for (name, succeeded) in [("one-seat", 1), ("one-payment", 1_000)] {
        let rows = run(name, &[Holdfast]).rows;
        assert!(own_row(&rows, 1_000, succeeded).last_answer_ms <= 2_000, "{rows:#?}");
    }
}

#[test]
fn a_hundred_payments_from_one_wallet_all_succeed() {
    own_row(&run("many-payments", &[Holdfast]).rows, 100, 100);
}

#[test]
fn the_first_in_line_are_served() {
    let targets = run("first-in-line", &[Holdfast]).targets;
    assert!(targets.len() == 1 && targets[0].met, "{targets:#?}");
}

#[test]
fn the_command_writes_json_and_a_chart_that_say_they_are_simulated() {
    let folder = tempfile::tempdir().unwrap();
    let chart = folder.path().join("chart.svg");
    let mut command = holdfast(&[
        "lab",
        "stalled-holder",
        "--seed",
        "1",
        "--json",
        "--svg",
        chart.to_str().unwrap(),
    ]);
    let output = command.output().unwrap();
    assert!(output.status.success(), "{output:?}");
    let report: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!(report["simulated"], true);
    assert_eq!(report["scenarios"][0]["rows"].as_array().unwrap().len(), Strategy::ALL.len());
    let chart = std::fs::read_to_string(chart).unwrap();
    assert!(
        chart.contains("simulated") && Strategy::ALL.iter().all(|it| chart.contains(it.name()))
    );

    let refusal = holdfast(&["lab", "nonsense"]).output().unwrap();
    assert!(!refusal.status.success());
    assert!(String::from_utf8_lossy(&refusal.stderr).contains("hot-wallet"));
}

#[test]
fn a_large_plan_and_quiet_queues_are_served_in_time() {
    for name in ["big-plan", "quiet-queues"] {
        let targets = run(name, &[]).targets;
        assert!(!targets.is_empty() && targets.iter().all(|target| target.met), "{targets:#?}");
    }
}
