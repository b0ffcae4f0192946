//! A change of a paid booking and its owner's refund, as clients and reports see them.

use serde_json::{Value, json};

use crate::support::{Stack, seat, seats};

fn path(reservation: &Value, rest: &str) -> String {
    format!("/reservations/{}{rest}", reservation["id"].as_str().unwrap())
}

async fn sales(stack: &Stack, listing: &str) -> Value {
    stack.settle().await;
    let sales = stack.operator().get(&format!("/listings/{listing}/sales")).await.expect(200);
    json!([sales["held"], sales["sold"], sales["revenue"]])
}

async fn found(stack: &Stack, query: &str) -> usize {
    stack.settle().await;
    stack.operator().list(&format!("/reservations?{query}")).await.len()
}

#[tokio::test(start_paused = true)]
async fn an_owner_moves_to_another_show_and_the_fee_stays_with_the_first() {
    let stack = Stack::start().await;
    for (id, price) in [("friday", 100), ("saturday", 200)] {
        let mut show = seats(1, 2, price);
        show["starts_at"] = json!("2099-01-02T00:00:00Z");
        show["cancellation"] = json!([{"hours_before": 24, "keep_percent": 10}]);
        stack.put_listing(id, show).await;
    }
    stack.fund("alice", 1_000).await;
    let alice = stack.customer("alice");
    let order = json!({"lines": [seat("friday", "A", 1)], "pay": true});
    let sale = alice.post("/reservations", order).await.expect(201);
    assert_eq!(sale["refundable"], json!({"amount": 90, "until": "2099-01-01T00:00:00.000Z"}));

    let change = || alice.put(&path(&sale, "/lines"), json!({"lines": [seat("saturday", "A", 1)]}));
    change().await.refused(400, "idempotency_key_required");
    let waiting = change().key("move").await.expect(200);
    assert_eq!((&waiting["lines"], &waiting["due"]), (&sale["lines"], &json!(0)));
    assert_eq!(waiting["pending_change"]["due"], 110);
    assert_eq!(sales(&stack, "saturday").await, json!([1, 0, 0]));
    stack.audit().await;

    let moved = alice.post(&path(&sale, "/pay"), json!({"amount": 110})).await.expect(200);
    assert_eq!(moved["lines"], waiting["pending_change"]["lines"]);
    assert_eq!((&moved["lines"][0]["id"], &moved["total"]), (&json!("2"), &json!(200)));
    assert_eq!(sales(&stack, "friday").await, json!([0, 0, 10]));
    assert_eq!(sales(&stack, "saturday").await, json!([0, 1, 200]));
    assert_eq!(found(&stack, "listing=friday").await, 0);

    stack.customer("bob").act(&sale, "refund").await.refused(404, "not_found");
    assert_eq!(alice.act(&sale, "refund").await.expect(200)["status"], "refunded");
    assert_eq!(stack.balance("alice").await, 970);
    stack.audit().await;
}

#[tokio::test(start_paused = true)]
async fn a_stay_is_found_by_its_references_and_its_dates() {
    let stack = Stack::start().await;
    let calendar = json!([{"from": "2099-06-01", "to": "2099-07-01", "rooms": 1, "price": 100}]);
    let inn = json!({"kind": "nights", "name": "Inn", "time_zone": "UTC", "calendar": calendar});
    stack.put_listing("inn", inn).await;
    let (alice, operator) = (stack.customer("alice"), stack.operator());
    let stay = json!({"listing": "inn", "check_in": "2099-06-10", "check_out": "2099-06-12"});
    let order = json!({"lines": [stay], "reference": "old-1", "metadata": {"name": "Alice"}});
    let hold = alice.post("/reservations", order).await.expect(201);
    operator.post(&path(&hold, "/pay"), json!({"external": "till-7"})).await.expect(200);
    for (query, count) in [
        ("reference=old-1", 1),
        ("reference=till-7", 1),
        ("reference=new-1", 0),
        ("listing=inn&staying=2099-06-11", 1),
        ("listing=inn&staying=2099-06-12", 0),
        ("listing=inn&check_out=2099-06-12", 1),
        ("listing=inn&check_out=2099-06-11", 0),
        ("staying=2099-06-11", 1),
        ("check_out=2099-06-12", 1),
    ] {
        assert_eq!(found(&stack, query).await, count, "{query}");
    }

    let body = json!({"reference": "new-1"}).to_string();
    alice.request("PATCH", &path(&hold, ""), body.clone()).await.refused(403, "forbidden");
    let patched = operator.request("PATCH", &path(&hold, ""), body).await.expect(200);
    assert_eq!((&patched["reference"], &patched["metadata"]), (&json!("new-1"), &hold["metadata"]));
    assert_eq!(
        (found(&stack, "reference=old-1").await, found(&stack, "reference=new-1").await),
        (0, 1)
    );
    let body = json!({"reference": null, "metadata": {}}).to_string();
    let cleared = operator.request("PATCH", &path(&hold, ""), body).await.expect(200);
    assert_eq!((&cleared["reference"], &cleared["metadata"]), (&Value::Null, &json!({})));
    stack.audit().await;
}
