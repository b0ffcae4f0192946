use serde_json::{Value, json};

use super::{buy, path, stay, units};
use crate::support::{Stack, nights, stock};

#[tokio::test(start_paused = true)]
async fn operators_find_reservations_and_customers_only_their_own() {
    let stack = Stack::start().await;
    stack.put_listing("shirt", stock(50, 30)).await;
    stack.put_listing("double", nights(9, 100)).await;
    stack.fund("alice", 1000).await;
    let (alice, bob, operator) = (stack.customer("alice"), stack.customer("bob"), stack.operator());

    let trip =
        buy(&alice, json!([units("shirt", 3), stay("double", "06-10", "06-12")])).await.expect(201);
    let cart =
        bob.reserve(json!([units("shirt", 5), stay("double", "06-10", "06-11")])).await.expect(201);
    let shirt = bob.reserve(json!([units("shirt", 2)])).await.expect(201);
    let gone = alice.reserve(json!([units("shirt", 7)])).await.expect(201);
    stack.settle().await;
    alice.act(&gone, "cancel").await.expect(200);
    let later = json!({"lines": [stay("double", "06-20", "06-21")]});
    bob.put(&path(&cart, "lines"), later).header("if-match", "1").await.expect(200);
    let fee_kept = json!({"lines": [{"id": "1", "quantity": 1}], "amount": 25});
    operator.post(&path(&trip, "refund"), fee_kept).await.expect(200);
    stack.settle().await;

    let ids = |found: &[&Value]| found.iter().map(|it| it["id"].clone()).collect::<Value>();
    let searches = [
        (&operator, "", vec![&gone, &shirt, &cart, &trip]),
        (&operator, "&status=held", vec![&shirt, &cart]),
        (&operator, "&listing=shirt", vec![&gone, &shirt, &trip]),
        (&operator, "&listing=shirt&status=paid", vec![&trip]),
        (&operator, "&check_in=2031-06-10", vec![&trip]),
        (&operator, "&check_in=2031-06-20&listing=double", vec![&cart]),
        (&operator, "&customer=bob&listing=shirt", vec![&shirt]),
        (&alice, "", vec![&gone, &trip]),
        (&alice, "&status=held", vec![]),
    ];
    for (client, filter, expected) in searches {
        let found = client.list(&format!("/reservations?limit=1{filter}")).await;
        assert_eq!(ids(&Vec::from_iter(&found)), ids(&expected), "{filter}");
    }
    alice.get("/reservations?customer=bob").await.refused(403, "forbidden");
    alice.get("/listings/shirt/sales").await.refused(403, "forbidden");

    let sales = operator.get("/listings/shirt/sales").await.expect(200);
    assert_eq!(
        sales,
        json!({"listing": "shirt", "held": 2, "sold": 2, "revenue": 65, "currency": "KRW"})
    );
    assert!(stack.take_calls().iter().all(|call| call.operation != "Scan"));
    stack.audit().await;
}

#[tokio::test(start_paused = true)]
async fn a_front_desk_lists_arrivals_departures_and_who_is_in_the_house() {
    let stack = Stack::start().await;
    stack.put_listing("double", nights(9, 0)).await;
    let (alice, support) = (stack.customer("alice"), stack.customer("support"));
    let book = async |name: &str, from, to, pay: bool| {
        let order = json!({"lines": [stay("double", from, to)], "reference": name, "pay": pay});
        alice.post("/reservations", order).await.expect(201)
    };
    book("leaves", "06-28", "07-01", true).await;
    book("stays", "06-29", "07-03", true).await;
    book("arrives", "07-01", "07-02", true).await;
    for (from, to) in [("06-30", "07-01"), ("06-30", "07-02")] {
        support.act(&book("refunded", from, to, true).await, "refund").await.expect(200);
        support.act(&book("cancelled", from, to, false).await, "cancel").await.expect(200);
    }
    stack.settle().await;

    let lists = [
        ("check_in", json!(["arrives"])),
        ("check_out", json!(["leaves"])),
        ("staying", json!(["arrives", "stays"])),
    ];
    for (list, expected) in lists {
        let found = support.list(&format!("/reservations?listing=double&{list}=2031-07-01")).await;
        assert_eq!(Value::from_iter(found.iter().map(|it| it["reference"].clone())), expected);
    }
}
