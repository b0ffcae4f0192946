//! What a line shows of its price, and the metadata that it carries.

use serde_json::json;

use super::{buy, path, units, with};
use crate::support::{Stack, seats, stock};

#[tokio::test(start_paused = true)]
async fn a_line_shows_its_parts_and_a_voucher_is_in_no_public_list() {
    let stack = Stack::start().await;
    let terms = json!({"rates": [{"name": "child", "percent_off": 50}],
        "fees": [{"name": "booking", "amount": 200}, {"name": "tax", "percent": 8.875}]});
    let gala = stack.put_listing("gala", with(seats(1, 9, 10_000), terms)).await;
    stack.put_listing("gala", gala).await;
    stack.put_listing("TEN", with(stock(5, 0), json!({"voucher": {"amount_off": 1000}}))).await;
    stack.fund("alice", 50_000).await;
    assert_eq!(stack.anonymous().list("/listings").await.len(), 1);

    let child = with(units("gala", 1), json!({"rate": "child"}));
    let lines = json!([units("gala", 1), child, units("TEN", 1)]);
    let sale = buy(&stack.customer("alice"), lines).await.expect(201);
    let shown = |field: &str| json!([0, 1, 2].map(|line| &sale["lines"][line][field]));
    assert_eq!(shown("discount"), json!([667, 5333, 0]));
    assert_eq!(shown("fees"), json!([1028, 614, 0]));
    assert_eq!(shown("amount"), json!([10_361, 5281, 0]));
    assert_eq!(shown("voucher"), json!([null, null, "applied"]));

    assert_eq!(stack.customer("alice").list(&path(&sale, "passes")).await.len(), 2);

    let unknown = json!([with(units("gala", 1), json!({"rate": "kid"}))]);
    let problem = stack.customer("alice").reserve(unknown).await.refused(400, "invalid_request");
    assert_eq!(problem["detail"], "gala has no rate kid; it has child");
    stack.operator().act(&sale, "refund").await.expect(200);
    assert_eq!(stack.balance("alice").await, 50_000);
    stack.audit().await;
}

#[tokio::test(start_paused = true)]
async fn a_lines_metadata_outlasts_a_change_until_staff_erase_it() {
    let stack = Stack::start().await;
    stack.put_listing("mug", stock(9, 100)).await;
    stack.fund("alice", 1000).await;
    let alice = stack.customer("alice");
    let engraved =
        |quantity, name: &str| with(units("mug", quantity), json!({"metadata": {"name": name}}));
    let sale = buy(&alice, json!([engraved(1, "Alice")])).await.expect(201);
    let change = |line| alice.put(&path(&sale, "lines"), json!({"lines": [line]}));

    let waiting = change(units("mug", 2)).key("a").await.expect(200);
    assert_eq!(waiting["pending_change"]["lines"][0]["metadata"], json!({"name": "Alice"}));
    change(engraved(2, "Alice and Bob")).key("b").await.expect(200);
    let erase = json!({"lines": [{"id": "1", "metadata": {}}]}).to_string();
    let erased = stack.operator().request("PATCH", path(&sale, "").trim_end_matches('/'), erase);
    assert!(!erased.await.expect(200).to_string().contains("Alice"));

    change(engraved(1, &"x".repeat(5000))).key("c").await.refused(413, "too_large");
    stack.audit().await;
}
