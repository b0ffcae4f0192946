//! Passes through refunds and changes.

use holdfast_rules::{
    Placeholder,
    booking::Edit,
    inventory::Lot,
    listing_cancellation::CancelListing,
    pass::{Issue, Scan, Secret},
    reservation::{MAX_PASSES, PassState, Reservation},
    wallet::EntryKind,
};
use proptest::{prelude::*, test_runner::RngSeed};
use serde_json::{Value, json};

use crate::{requests::*, table::*};

/// The first line's passes: `v` is valid, `r` redeemed and `x` void.
fn picture(sale: &Reservation) -> String {
    let letter = |state| match state {
        PassState::Valid => 'v',
        PassState::Redeemed(_) => 'r',
        PassState::Void => 'x',
    };
    sale.passes_of(0).starting_at(0).map(|pass| letter(pass.state)).collect()
}

fn scan(table: &mut Table, sale: &Reservation, number: u64, undo: bool) -> Answer<Reservation> {
    let issue = Issue { target: target(STAFF, sale.id), secret: Secret::new([7; 32]) };
    let issued = table.run(|tx| issue.read(tx))?.unwrap();
    let scan = Scan {
        caller: target("door", sale.id).caller,
        listing: SHOP.parse().unwrap(),
        code: issued.key.code(0, number),
        undo,
        idempotency_key: new_key(),
    };
    table.run(|tx| scan.decide(tx)).map(|done| done.output.0)
}

fn change_to(table: &mut Table, sale: &Reservation, line: Value) -> Answer<Reservation> {
    table.send(&Edit { pay: true, ..change(STAFF, sale, &[line]) })
}

#[test]
fn kept_units_keep_their_passes_and_a_void_pass_never_returns() {
    let two = |check_in, check_out| stay(check_in, check_out, 2);
    // What is bought, whose second pass is then scanned, and each change with the passes after it.
    let cases = [
        (stock(9), units(3), vec![(units(2), "vrx"), (units(3), "vrxv"), (units(1), "xrxx")]),
        (
            theatre(&["...."]),
            seats(&["1-1", "1-2"]),
            vec![(seats(&["1-2", "1-3"]), "xrv"), (seats(&["1-1", "1-3"]), "xxvv")],
        ),
        (
            hotel(3),
            two("06-10", "06-12"),
            vec![(two("06-11", "06-13"), "vr"), (stay("06-11", "06-13", 1), "xr")],
        ),
    ];
    for (listing, bought, changes) in cases {
        let mut table = Table::selling(listing);
        let sale = table.buy("ana", bought);
        scan(&mut table, &sale, 1, false).unwrap();
        for (line, expected) in changes {
            assert_eq!(picture(&change_to(&mut table, &sale, line).unwrap()), expected);
        }
    }
}

#[test]
fn scanning_a_seat_that_a_pending_change_drops_discards_the_change() {
    let mut table = Table::selling(theatre(&["...."]));
    let sale = table.buy("ana", seats(&["1-1", "1-2"]));
    let waiting = table.send(&change(STAFF, &sale, &[seats(&["1-2", "1-3", "1-4"])])).unwrap();
    assert_eq!(picture(&waiting), "vv");
    assert!(scan(&mut table, &sale, 1, false).unwrap().pending_change.is_some());
    assert!(scan(&mut table, &sale, 0, false).unwrap().pending_change.is_none());
    assert_eq!(table.free(SHOP), 2);
}

#[test]
fn the_most_passes_can_all_be_scanned_and_then_refunded() {
    let mut table = Table::selling(with(stock(MAX_PASSES), json!({"price": 0})));
    let sale = table.buy("ana", units(MAX_PASSES));
    for number in 0..MAX_PASSES {
        table.now = at(number);
        scan(&mut table, &sale, number, false).unwrap();
    }
    let refunded = table.send(&refund(&sale, json!({}))).unwrap().reservation;
    assert_eq!(picture(&refunded), "x".repeat(1000));
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 200, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn passes_always_agree_with_the_units(
        is_stay: bool,
        steps in prop::collection::vec((0..6, 0..5_u64), 1..14),
    ) {
        let line = |quantity, day: u64| match is_stay {
            true => stay(&format!("06-1{day}"), &format!("06-1{}", day + 2), quantity),
            false => units(quantity),
        };
        let mut table = Table::selling(if is_stay { hotel(99) } else { stock(99) });
        table.send(&transfer("ana", EntryKind::Charge, 100_000)).unwrap();
        let mut sale = table.buy("ana", line(4, 0));
        for (action, number) in steps {
            let before = picture(&sale);
            let one = json!({"lines": [{"id": "1", "quantity": 1}]});
            let answer = match action {
                0 | 1 => scan(&mut table, &sale, number, false),
                2 => scan(&mut table, &sale, number, true),
                3 => table.send(&redeem(&sale, json!({"quantity": 1}))),
                4 => table.send(&refund(&sale, one)).map(|it| it.reservation),
                _ => change_to(&mut table, &sale, line(number + 1, number % 3)),
            };
            if action <= 2 {
                let needed = if action == 2 { 'r' } else { 'v' };
                prop_assert_eq!(answer.is_ok(), before.chars().nth(number as usize) == Some(needed));
            }
            sale = table.reservation(sale.id);
            let after = picture(&sale);
            let count = |letters: &[char]| after.matches(letters).count() as u64;
            prop_assert_eq!(count(&['v', 'r']), sale.lines[0].count(Lot::is_live));
            prop_assert_eq!(count(&['r']), sale.lines[0].count(|lot| lot.is_live() && lot.redeemed));
            prop_assert!(after.len() >= before.len());
            prop_assert!(before.chars().zip(after.chars()).all(|(was, is)| was != 'x' || is == 'x'));
        }
    }
}

#[test]
fn a_scan_that_is_refused_for_a_cancellation_defeats_a_copy_that_is_on_its_way() {
    for (seconds_later, marks) in [(0, 1), (61, 0)] {
        let mut table = Table::selling(stock(5));
        let sale = table.buy("ana", units(1));
        let (listing, by) = (SHOP.parse().unwrap(), STAFF.parse().unwrap());
        let cancel = CancelListing { listing, if_match: 1, by };
        table.run(|tx| cancel.decide(tx)).unwrap();
        table.now = at(seconds_later);
        assert_eq!(outcome(&scan(&mut table, &sale, 0, false)), "wrong_state");
        assert_eq!(table.all::<Placeholder>().len(), marks);
    }
}

#[test]
fn a_refused_replacement_defeats_a_copy_that_is_on_its_way() {
    let mut table = Table::selling(stock(5));
    let sale = table.buy("ana", units(1));
    table.send(&refund(&sale, json!({}))).unwrap();
    let issue = Issue { target: target("ana", sale.id), secret: Secret::new([7; 32]) };
    assert_eq!(outcome(&table.run(|tx| issue.replace(tx, "again"))), "wrong_state");
    assert_eq!(table.all::<Placeholder>().len(), 1);
}
