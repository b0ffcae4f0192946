//! A shop: a catalogue from a file, a drop, a coupon, and a large cart paid with points and a card.

use std::time::Duration;

use futures::future::join_all;
use holdfast_audit::audit_at;
use holdfast_sim::{
    Setup, TABLE, World,
    stripe::{Account, Mishaps, cards},
};
use indicatif::ProgressBar;
use serde_json::{Value, json};

use crate::support::{Api, DevProcess, Stack, stock, tally};

fn line(listing: &str, quantity: u64) -> Value {
    json!({"listing": listing, "quantity": quantity})
}

fn purchase(lines: impl IntoIterator<Item = Value>) -> Value {
    json!({"lines": Value::from_iter(lines), "pay": true})
}

fn path(order: &Value, action: &str) -> String {
    format!("/reservations/{}/{action}", order["id"].as_str().unwrap())
}

async fn list(shop: &Api, id: &str, listing: Value) {
    shop.customer("catalog").put(&format!("/listings/{id}"), listing).await.expect(201);
}

/// Standard output, or else standard error.
fn import(dev: &DevProcess, file: &str) -> Result<String, String> {
    std::fs::write(dev.folder.path().join("shop.csv"), file).unwrap();
    let output = dev.command(&["import", "shop.csv", "--kind", "stock"]).output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    if output.status.success() { Ok(text(output.stdout)) } else { Err(text(output.stderr)) }
}

#[tokio::test]
async fn a_catalogue_is_imported_and_then_counted_and_repriced_while_it_sells() {
    let dev = DevProcess::start(&["--memory", "--no-demo"]);
    let rows: String = (0..300).map(|n| format!("p{n},Product {n},1500,8,shop\n")).collect();
    let imported = import(&dev, &format!("id,name,price,quantity,group\n{rows}")).unwrap();
    assert!(imported.contains("300 new"), "{imported}");
    dev.fund("alice", 10_000).await;
    dev.customer("alice").post("/reservations", purchase([line("p1", 5)])).await.expect(201);

    for (file, fault) in [
        ("sku,qty\np1,2\n", "row 2: 5 units are held, sold or written off"),
        ("sku,qty\np1,7\np300,1\n", "row 3: p300 is new, so it needs a name"),
        ("sku,qty\np1,\n", "row 2: quantity \"\" is not a whole number"),
        ("sku,name,price,inventory\np1,Mug,1500,7\n", "has no quantity column"),
        ("name,price,qty\nMug,1500,7\n", "has no id column. Add a header"),
    ] {
        let refusal = import(&dev, file).unwrap_err();
        assert!(refusal.contains(fault), "{refusal}");
    }
    // Two are on the shelf, and five were shipped.
    for file in ["sku,qty\np1,7\np2,8\n", "sku;price\np1;1200\np2;1500\n"] {
        let imported = import(&dev, file).unwrap();
        assert!(imported.contains("(0 new, 1 changed, 1 unchanged)"), "{imported}");
    }
    let p1 = dev.anonymous().get("/listings/p1").await.expect(200);
    let terms = ["name", "price", "quantity", "group"].map(|field| &p1[field]);
    assert_eq!(json!(terms), json!(["Product 1", 1200, 7, "shop"]));
    assert_eq!(dev.available("p1").await, 2);
    let audit = dev.command(&["audit"]).output().unwrap();
    assert!(audit.status.success(), "{audit:?}");
}

#[tokio::test(start_paused = true)]
async fn a_drop_sells_each_customer_one_pair_whatever_the_size() {
    const SIZES: [&str; 3] = ["size8", "size9", "size10"];
    let stack = Stack::start().await;
    list(&stack, "shoe", json!({"kind": "pool", "name": "Shoe", "per_customer_limit": 1})).await;
    for size in SIZES {
        let mut pairs = stock(2, 100);
        pairs["pool"] = "shoe".into();
        list(&stack, size, pairs).await;
    }
    let mut orders = Vec::new();
    for fan in (0..10).map(|number| format!("fan{number}")) {
        stack.fund(&fan, 300).await;
        let order = |size| stack.customer(&fan).post("/reservations", purchase([line(size, 1)]));
        orders.extend(SIZES.map(|size| order(size).send()));
    }
    let replies = join_all(orders).await;
    let mut winners: Vec<_> =
        replies.iter().filter_map(|it| it.body["customer"].as_str()).collect();
    winners.dedup();
    assert_eq!((&tally(&replies)["201"], winners.len()), (&json!(6), 6));
    stack.audit().await;
}

#[tokio::test(start_paused = true)]
async fn a_coupon_goes_to_the_first_and_mistakes_in_using_it_say_what_to_do() {
    let stack = Stack::start().await;
    let mut coupon = stock(1, 0);
    coupon["per_customer_limit"] = 1.into();
    coupon["voucher"] = json!({"amount_off": 300});
    list(&stack, "FIRST", coupon).await;
    list(&stack, "mug", stock(5, 1000)).await;
    stack.fund("alice", 1000).await;
    let (alice, claim) = (stack.customer("alice"), purchase([line("FIRST", 1)]));
    let claimed = alice.post("/reservations", claim.clone()).await.expect(201);
    stack.customer("bob").post("/reservations", claim).await.refused(409, "unavailable");

    let both = purchase([line("FIRST", 1), line("mug", 1)]);
    let change = |order| alice.put(&path(&claimed, "lines"), order).key("use");
    let anew = alice.post("/reservations", both.clone()).await.refused(409, "limit_reached");
    assert!(anew["detail"].as_str().unwrap().contains("add lines to"), "{anew}");
    let dropped = change(purchase([line("mug", 1)])).await.refused(403, "forbidden");
    assert!(dropped["detail"].as_str().unwrap().ends_with("keep its line"), "{dropped}");
    assert_eq!(change(both).await.expect(200)["paid"], 700);
    stack.audit().await;
}

#[test]
fn forty_products_are_paid_with_points_and_a_card_and_some_are_returned() {
    let stripe = Account::new(1, Mishaps::default());
    World::run(Setup { stripe: Some(stripe.api()), ..Setup::default() }, async |world| {
        let shop = Api::in_process(world.gateway());
        let products: Vec<_> = (0..40).map(|number| format!("p{number}")).collect();
        for product in &products {
            list(&shop, product, stock(3, 1000)).await;
        }
        shop.fund("alice", 5000).await;
        let (alice, support) = (shop.customer("alice"), shop.customer("support"));
        let lines = products.iter().map(|product| line(product, 1)).collect();
        let cart = alice.reserve(lines).await.expect(201);
        alice.post(&path(&cart, "pay"), json!({"amount": 5000})).await.expect(200);
        let card = json!({"card": {"payment_method": cards::GOOD}, "expected_total": 35_000});
        assert_eq!(alice.post(&path(&cart, "pay"), card).await.expect(200)["status"], "paid");

        for (id, restock) in [("1", true), ("2", false)] {
            let returned = json!({"lines": [{"id": id}], "restock": restock});
            support.post(&path(&cart, "refund"), returned).await.expect(200);
        }
        world.sleep(Duration::from_secs(3)).await;
        assert_eq!([shop.available("p0").await, shop.available("p1").await], [3, 2]);
        assert_eq!((stripe.balance(), shop.balance("alice").await), (33_000, 0));
        support.act(&cart, "refund").await.expect(200);
        world.sleep(Duration::from_secs(3)).await;
        assert_eq!((stripe.balance(), shop.balance("alice").await), (0, 5000));

        let table = aws_sdk_dynamodb::Client::new(&world.sdk_direct());
        let audit = audit_at(&table, TABLE, world.now(), &ProgressBar::hidden()).await.unwrap();
        assert!(audit.is_clean(), "{audit}");
    });
}
