//! Each test damages the stored table of `tests/fixtures` in one way.

use std::time::Duration;

use aws_sdk_dynamodb::Client;
use holdfast_audit::{Report, audit_at};
use indicatif::ProgressBar;
use serde_json::{Value, json};

use crate::{
    stored::{Export, data, edit, key},
    support::TABLE,
};

async fn audit(export: &Export, later: Duration) -> Report {
    let client = Client::new(&export.load().await.sdk_config());
    audit_at(&client, TABLE, Export::taken_at() + later, &ProgressBar::hidden()).await.unwrap()
}

/// Audits the fixture after `damage`, and expects a fault whose line holds each part of `expected`.
async fn names(expected: &[&str], damage: impl FnOnce(&mut Export)) -> Report {
    let mut export = Export::read();
    damage(&mut export);
    let report = audit(&export, Duration::ZERO).await;
    let faults = report.faults.to_string();
    let named = faults.lines().any(|line| expected.iter().all(|part| line.contains(part)));
    assert!(named && !report.is_clean(), "{expected:?} is not in:\n{report}");
    report
}

fn add(number: &mut Value, step: i64) {
    *number = (number.as_i64().unwrap() + step).into();
}

const CART: &str = r#""order":"cart""#;
const HELD: &str = r#""order":"held""#;
const BY_CARD: &str = r#""order":"by card""#;
const PAYING: &str = r#""order":"paying""#;
const ROW_A: &str = r#""name":"A""#;

#[tokio::test(start_paused = true)]
async fn a_cancelled_listing_that_nothing_refunds() {
    let cancel = |table: &mut Export| {
        let listing = table.find("listing", r#""seats":"#);
        edit(listing, |it| it["cancelled_at"] = json!(Export::taken_at()));
    };
    names(&["listing#", "must have a cancellation item"], cancel).await;
    names(&["listing#", "units are taken in", "rows#"], cancel).await;
}

#[tokio::test(start_paused = true)]
async fn seats_that_are_lost_given_away_or_sold_twice() {
    let mark = |seat: usize, mark: &'static str| {
        move |table: &mut Export| {
            edit(table.find("row", ROW_A), |row| {
                let mut marks = row["marks"].as_str().unwrap().to_owned();
                marks.replace_range(seat - 1..seat, mark);
                row["marks"] = marks.into();
            });
        }
    };
    let lost = names(&["Stalls#A", "seat 8: 1 by this item, 0 by"], mark(8, "1")).await;
    assert_eq!(lost.faults.len(), 1);
    names(&["Stalls#A", "seat 1: 0 by this item, 1 by", "reservation#"], mark(1, "0")).await;
    // Seat 2 was refunded without restocking, so it must stay taken.
    names(&["Stalls#A", "seat 2: 0 by this item, 1 by"], mark(2, "0")).await;
    names(&["Stalls#A", "seat 1: 1 by this item, 2 by"], |table| {
        edit(table.find("reservation", HELD), |it| {
            it["lines"][0]["lots"][0]["unit"][2] = "1".into()
        });
    })
    .await;
    names(&["listing#gala", "capacity: 16 by this item, 8 by"], |table| table.remove("row", ROW_A))
        .await;
    names(&["Stalls#A", "8 seat labels"], |table| {
        edit(table.find("row", ROW_A), |row| row["marks"] = "1".into());
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn passes_that_would_let_in_too_many() {
    // One of the line's three units is already redeemed.
    let all_valid = json!({"1": [{"count": 3, "state": "valid"}]});
    names(&["reservation#", "the passes of line 2 do not match"], |table| {
        edit(table.find("reservation", CART), |it| it["passes"] = all_valid);
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn counts_of_stock_nights_and_allowances() {
    let shard = |field: &'static str, step| {
        move |table: &mut Export| {
            edit(table.find("shard", "laptop"), |it| add(&mut it[field], step))
        }
    };
    names(&["shards#laptop", "units taken: 4 by this item, 3 by"], shard("taken", 1)).await;
    names(&["shards#laptop", "units taken: 2 by this item, 3 by"], shard("taken", -1)).await;
    names(&["shards#laptop", "oversold: 3 taken of 2"], shard("capacity", -6)).await;
    names(&["listing#laptop", "capacity: 8 by this item, 9 by"], shard("capacity", 1)).await;
    let night = |field: usize, step| {
        move |table: &mut Export| {
            edit(table.find("month", "2031-06-01"), |it| add(&mut it["rooms"][29][field], step));
        }
    };
    names(&["months#double", "taken on 2031-06-30: 1 by this item, 2 by"], night(1, -1)).await;
    names(&["months#double", "oversold on 2031-06-30"], night(0, -2)).await;
    names(&["allowance#double#alice", "3 by this item, 2 by"], |table| {
        edit(table.find("allowance", "double"), |it| add(&mut it["units"], 1));
    })
    .await;
    names(&["allowance#double#alice", "0 by this item"], |table| {
        table.remove("allowance", "double")
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn a_listing_may_differ_from_its_slots_while_it_is_being_changed() {
    let mut table = Export::read();
    edit(table.find("shard", "laptop"), |shard| add(&mut shard["capacity"], 1));
    edit(table.find("claim", "laptop"), |claim| claim["unfinished"] = true.into());
    assert!(audit(&table, Duration::ZERO).await.is_clean());
}

#[tokio::test(start_paused = true)]
async fn ledgers_that_do_not_add_up() {
    const SPEND: &str = r#""kind":"spend""#;
    let broken = ["wallet#alice", "the ledger breaks"];
    for field in ["balance", "sequence"] {
        names(&broken, |table| edit(table.find("wallet", "alice"), |it| add(&mut it[field], 1)))
            .await;
    }
    for field in ["/balance_after", "/sequence", "/movement/amount"] {
        names(&broken, |table| {
            let posted = |it: &mut Value| add(it["state"]["posted"].pointer_mut(field).unwrap(), 1);
            edit(table.find("entry", SPEND), posted);
        })
        .await;
    }
    names(&broken, |table| table.remove("entry", SPEND)).await;
    names(&broken, |table| table.remove("wallet", "alice")).await;
    names(&broken, |table| table.duplicate("entry", SPEND)).await;
}

#[tokio::test(start_paused = true)]
async fn payments_and_refunds_that_do_not_match_their_reservation() {
    const PAYMENT: &str = r#""kind":"payment""#;
    let cart = &key(Export::read().find("reservation", CART));
    let refunded = |order, step| {
        move |table: &mut Export| {
            edit(table.find("reservation", order), |it| add(&mut it["lines"][0]["refunded"], step));
        }
    };
    names(&[cart, "wallet: 1 by this item, 0 by"], |table| table.remove("entry", PAYMENT)).await;
    names(&[cart, "wallet: 1 by this item, 2 by"], |table| table.duplicate("entry", PAYMENT)).await;
    names(&[cart, "paid from the wallet of alice"], |table| {
        edit(table.find("reservation", CART), |it| add(&mut it["lines"][1]["lots"][0]["price"], 1));
    })
    .await;
    names(&[cart, "refunded to the wallet of alice"], refunded(CART, -1)).await;
    names(&[cart, "line 1 cost 1000, but 1001 was refunded"], refunded(CART, 501)).await;
    names(&["refunded to the card"], refunded(BY_CARD, -1)).await;
    names(&["its status, paid, contradicts how it was paid"], |table| {
        edit(table.find("reservation", HELD), |it| it["status"] = "paid".into());
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn card_payments_and_offers_that_lead_nowhere() {
    let paying = &key(Export::read().find("reservation", PAYING));
    names(&[paying, "no card payment is collecting"], |table| table.remove("card", "collecting"))
        .await;
    names(&["paid by card", "0 by this item"], |table| table.remove("reservation", BY_CARD)).await;
    names(&["paid by card", "0 by card payments"], |table| {
        let id = data(table.find("reservation", BY_CARD))["id"].to_string();
        table.remove("card", &format!(r#"{{"id":{id}"#));
    })
    .await;
    names(&["card#", "no entry credits that to bob"], |table| table.remove("entry", "by card"))
        .await;
    names(&["ticket#launch#dana", "is not there"], |table| table.remove("reservation", "offer"))
        .await;
    names(&["card#", "is stuck"], |table| {
        edit(table.find("card", r#""stage":"refunded""#), |it| it["stage"] = "stuck".into());
    })
    .await;

    let overdue = audit(&Export::read(), Duration::from_secs(3 * 3600)).await;
    assert_eq!(overdue.faults.len(), 1, "{overdue}");
    assert!(overdue.to_string().contains("is stuck: it is still open"), "{overdue}");
}

#[tokio::test(start_paused = true)]
async fn items_that_are_misplaced_or_unreadable() {
    let cases = [
        ("pk", json!({"S": "reservation#elsewhere"}), "at the wrong key"),
        ("due_sk", json!({"S": "2099"}), "keys in the due index should be"),
        ("list_pk", json!({"S": "reservations#eve"}), "keys in the list index should be"),
        ("settle", json!({"BOOL": true}), "settle flag should be false"),
        ("format", json!({"N": "999"}), "from a newer Holdfast"),
        ("kind", json!({"S": "coupon"}), "cannot be read"),
        ("data", json!({"S": "{"}), "cannot be read"),
        ("version", json!({"S": "x"}), "its version is no number"),
    ];
    for (attribute, value, problem) in cases {
        names(&["reservation#", problem], |table| {
            table.find("reservation", HELD)[attribute] = value
        })
        .await;
    }
}

#[tokio::test(start_paused = true)]
async fn prices_and_pools_that_do_not_add_up() {
    for (expected, field, value) in [
        ("fees of line 1", "parts", json!({"fees": 1})),
        ("no voucher that was applied", "parts", json!({"voucher_off": 1})),
    ] {
        names(&[expected], |table| {
            edit(table.find("reservation", HELD), |it| it["lines"][0]["lots"][0][field] = value);
        })
        .await;
    }
    names(&["the pool tour"], |table| {
        edit(table.find("reservation", HELD), |it| it["lines"][0]["pool"] = "tour".into());
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn absurd_numbers_are_faults_and_not_overflows() {
    names(&["line 1", "was refunded"], |table| {
        edit(table.find("reservation", CART), |cart| {
            cart["lines"][0]["refunded"] = u64::MAX.into();
            cart["lines"][1]["refunded"] = u64::MAX.into();
            cart["lines"][1]["lots"][0]["count"] = u64::MAX.into();
        });
        edit(table.find("wallet", "alice"), |wallet| wallet["balance"] = u64::MAX.into());
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn a_transaction_that_is_slow_to_become_visible_is_no_damage() {
    let mut half_seen = Export::read();
    half_seen.remove("entry", r#""kind":"payment""#);
    let engine = half_seen.load().await;
    let client = Client::new(&engine.sdk_config());
    tokio::spawn(async move {
        tokio::time::sleep(Duration::from_millis(900)).await;
        Export::read().write_to(&engine);
    });
    let report =
        audit_at(&client, TABLE, Export::taken_at(), &ProgressBar::hidden()).await.unwrap();
    assert!(report.is_clean() && report.scans > 2, "{report}");
}
