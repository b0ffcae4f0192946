//! What holds for every command.

use std::collections::BTreeSet;

use holdfast_rules::{
    Command,
    booking::{Annotate, DiscardChange},
    command::AnyCommand,
    queue::Leave,
    wallet::EntryKind,
};
use serde_json::json;

use crate::{requests::*, table::*};

/// Runs a command directly and as JSON, then resends it. Gives its name in JSON.
fn check(table: &Table, command: impl Command + Into<AnyCommand>) -> String {
    let mut direct = table.clone();
    direct.send(&command).unwrap();
    let sent = json!(command.into());
    assert_ne!(direct.dump(), table.dump(), "{sent} must have an effect");

    let received: AnyCommand = serde_json::from_str(&sent.to_string()).unwrap();
    let mut remote = table.clone();
    for _copy in 0..2 {
        remote.send(&received).unwrap();
        assert_eq!(remote.dump(), direct.dump(), "{sent}");
    }
    sent.as_object().unwrap().keys().next().unwrap().clone()
}

#[test]
fn every_command_has_the_same_single_effect_after_a_json_round_trip() {
    let mut table = Table::selling(theatre(&["......"]));
    let hold = table.hold("ana", seats(&["1-1"]));
    let sale = table.buy("ana", seats(&["1-2", "1-3"]));
    table.send(&change("ana", &sale, &[seats(&["1-2", "1-3", "1-6"])])).unwrap();
    let mut queue = Table::selling(with(hotel(1), json!({"admission": {"mode": "waitlist"}})));
    let wish = Some(stay("06-10", "06-12", 1));
    queue.send(&join("ben", wish.clone())).unwrap();

    let checked = BTreeSet::from([
        check(&table, transfer("ana", EntryKind::Spend, 5)),
        check(&table, reserve("ana", &[units(2)])),
        check(&table, edit(&hold, &[seats(&["1-4", "1-5"])])),
        check(&table, DiscardChange(target("ana", sale.id))),
        check(
            &table,
            Annotate {
                lines: Vec::new(),
                target: target(STAFF, sale.id),
                reference: parse(json!("A-1")),
                keeps_reference: false,
                metadata: None,
            },
        ),
        check(&table, extend(&hold, at(900))),
        check(&table, cancel(&hold)),
        check(&table, pay(&hold)),
        check(&table, refund(&sale, json!({"lines": [{"id": "1", "quantity": 1}], "amount": 7}))),
        check(&table, redeem(&sale, json!({"quantity": 1}))),
        check(&queue, join("ana", wish)),
        check(&queue, Leave(visitor("ben"))),
    ]);

    // Serde's error for an unknown command quotes it, and then every one that it knows.
    let error = serde_json::from_str::<AnyCommand>(r#"{"?": 0}"#).unwrap_err().to_string();
    let known: BTreeSet<_> = error.split('`').skip(3).step_by(2).map(String::from).collect();
    assert_eq!(checked, known, "a new command needs a case here");
}
