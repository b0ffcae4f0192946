//! The availability of many listings at once.

use serde_json::{Value, json};

use super::with;
use crate::support::{Setup, Stack, nights, seat, seats, stock};

#[tokio::test(start_paused = true)]
async fn a_group_shows_what_is_public_and_ids_also_what_is_unlisted() {
    let stack = Stack::start().await;
    let mut gala = seats(1, 3, 500);
    gala["sections"][0]["rows"][0]["prices"] = json!({"1": 100, "2": 300});
    let hidden = |visibility| with(stock(5, 70), json!({"visibility": visibility}));
    for (id, listing) in [
        ("gala", gala),
        ("inn", nights(2, 100)),
        ("code", hidden("unlisted")),
        ("soon", hidden("draft")),
    ] {
        stack.put_listing(id, with(listing, json!({"group": "g"}))).await;
    }
    stack.customer("alice").reserve(json!([seat("gala", "A", 1)])).await.expect(201);
    let ask = |query: &str| stack.anonymous().get(&format!("/availability?{query}"));
    let line = |id, available, price| json!({"listing": id, "available": available, "sale": "open", "price": price});

    let group = ask("group=g&from=2031-06-29&to=2031-07-02").await.expect(200);
    let inn = with(line("inn", 2, Some(300)), json!({"quotes": [{"rate": null, "amount": 300}]}));
    assert_eq!(group, json!({"items": [line("gala", 2, Some(300)), inn], "next": null}));
    let named =
        ask("listings=inn,soon,none,code,inn&from=2031-08-31&to=2031-09-02").await.expect(200);
    assert_eq!(named["items"], json!([line("inn", 0, None), line("code", 5, Some(70))]));
    for query in ["", "group=g&listings=gala", "listings=a,,b", "group=g&from=2031-06-01"] {
        ask(query).await.refused(400, "invalid_request");
    }
    ask(&format!("listings={}a", "a,".repeat(100))).await.refused(413, "too_large");
}

#[tokio::test(start_paused = true)]
async fn a_hundred_products_are_one_page_and_a_repeat_reads_nothing() {
    let stack = Stack::start_with(Setup { workers: false, ..Setup::default() }).await;
    for number in 0..101 {
        stack.put_listing(&format!("p{number:03}"), with(stock(5, 1), json!({"group": "g"}))).await;
    }
    stack.take_calls();
    let page = stack.anonymous().get("/availability?group=g").await.expect(200);
    assert_eq!(page["items"].as_array().unwrap().len(), 100);
    assert!(stack.take_calls().len() <= 103);
    assert_eq!(stack.anonymous().get("/availability?group=g").await.expect(200), page);
    assert_eq!(stack.take_calls().len(), 0);
    assert_eq!(stack.anonymous().list("/availability?group=g").await.len(), 101);
}

#[tokio::test(start_paused = true)]
async fn a_page_of_large_listings_ends_early_and_the_next_begins_with_the_one_left_out() {
    let stack = Stack::start_with(Setup { workers: false, ..Setup::default() }).await;
    let halls: Vec<_> = (0..60).map(|number| format!("hall{number:02}")).collect();
    for hall in &halls {
        stack.put_listing(hall, with(seats(4, 500, 1), json!({"group": "g"}))).await;
    }
    let backwards: Vec<_> = halls.iter().rev().cloned().collect();
    // An unknown id takes a place in the request, but none in the page.
    let named = format!("listings=none,{}", backwards.join(","));
    let ids = |items: &[Value]| Value::from_iter(items.iter().map(|it| it["listing"].clone()));
    for (query, expected) in [("group=g", &halls), (&named, &backwards)] {
        let path = format!("/availability?{query}");
        let page = stack.anonymous().get(&path).await.expect(200);
        assert_eq!(ids(page["items"].as_array().unwrap()), json!(expected[..58]));
        assert_eq!(ids(&stack.anonymous().list(&path).await), json!(expected));
    }
}
