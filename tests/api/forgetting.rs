//! Erasing what a seller has noted about a customer.

use futures::future::join_all;
use holdfast_rules::Id;
use serde_json::json;

use super::{stay, with};
use crate::{
    stored::{Export, data},
    support::{Stack, nights},
};

/// A crowd on one month, so that most requests pass through an inbox.
#[tokio::test(start_paused = true)]
async fn a_patch_leaves_no_trace_of_the_old_values_in_the_table() {
    let stack = Stack::start().await;
    stack.put_listing("double", nights(50, 100)).await;
    let reference = |guest| format!("private-{guest}@example.com");
    let order = |guest| {
        let order = json!({"lines": [stay("double", "06-10", "06-12")],
            "reference": reference(guest), "metadata": {"name": "private"}});
        stack.customer(&format!("guest-{guest}")).post("/reservations", order).key("stay")
    };
    let replies = join_all((0..12).map(|guest| order(guest).send())).await;
    stack.settle().await;

    let before = Export::of(&stack.sdk).await.0;
    assert!(before.iter().any(|item| item["kind"]["S"] == "inbox"));
    let mut traces = vec!["private".to_owned()];
    traces.extend((0..12).map(|guest| Id::derive(("reference", reference(guest))).to_string()));
    for item in before.iter().filter(|item| item["kind"]["S"] == "reservation") {
        traces.push(data(item)["fingerprint"].as_str().unwrap().into());
    }
    let before = json!(before).to_string();
    assert!(traces.iter().all(|trace| before.contains(trace)));

    for (guest, reply) in replies.into_iter().enumerate() {
        let path = format!("/reservations/{}", reply.expect(201)["id"].as_str().unwrap());
        let erase = json!({"reference": (guest % 2 == 0).then_some("A-1"), "metadata": {}});
        stack.customer("support").request("PATCH", &path, erase.to_string()).await.expect(200);
    }
    let resent = order(0).await;
    assert_eq!(resent.header("idempotent-replayed"), Some("true"));
    stack.settle().await;

    for item in Export::of(&stack.sdk).await.0.iter().map(|item| item.to_string()) {
        assert!(!traces.iter().any(|trace| item.contains(trace)), "{item}");
    }
    assert_eq!(stack.operator().list("/reservations?reference=A-1").await.len(), 6);
    stack.audit().await;
}

#[tokio::test(start_paused = true)]
async fn nor_of_the_metadata_of_a_line() {
    let stack = Stack::start().await;
    stack.put_listing("double", nights(50, 100)).await;
    let line = with(stay("double", "06-10", "06-12"), json!({"metadata": {"guest": "private"}}));
    let order = |guest| stack.customer(&format!("guest-{guest}")).reserve(json!([line])).send();
    for reply in join_all((0..12).map(order)).await {
        let path = format!("/reservations/{}", reply.expect(201)["id"].as_str().unwrap());
        let erase = json!({"lines": [{"id": "1", "metadata": {}}]});
        stack.operator().request("PATCH", &path, erase.to_string()).await.expect(200);
    }
    let table = Export::of(&stack.sdk).await.0;
    assert!(table.iter().any(|item| item["kind"]["S"] == "inbox"));
    assert!(!json!(table).to_string().contains("private"));
}
