//! Malformed, oversized and out-of-range input gets a 4xx that names the cause.

use serde_json::{Value, json};

use super::{stay, units, with};
use crate::support::{Stack, nights, seat, seats, stock};

async fn shop() -> Stack {
    let stack = Stack::start().await;
    stack.put_listing("gala", seats(2, 6, 500)).await;
    stack.put_listing("shirt", stock(1_000_000_000, (1 << 53) - 1)).await;
    stack.put_listing("double", nights(1, 1000)).await;
    stack
}

async fn assert_refused(stack: &Stack, method: &str, path: &str, cases: Vec<(Value, u16, &str)>) {
    for (body, status, field) in cases {
        let reply = stack.operator().request(method, path, body.to_string()).key("k").await;
        let shown: String = body.to_string().chars().take(200).collect();
        assert_eq!(
            (reply.status, &reply.body["field"]),
            (status, &json!(field)),
            "{shown}: {}",
            reply.body
        );
        assert_eq!(reply.header("content-type"), Some("application/problem+json"));
    }
}

#[tokio::test(start_paused = true)]
async fn a_bad_amount_is_named() {
    let amounts =
        [json!(-1), json!(0), json!(1.5), json!("5"), json!(null), json!(1_u64 << 53), json!(1e30)];
    let mut cases = Vec::from(amounts.map(|amount| (json!({"amount": amount}), 400, "amount")));
    cases.extend([
        (json!({}), 400, "amount"),
        (json!({"amount": 1, "amout": 1}), 400, "amout"),
        (json!({"amount": 1, "memo": "x".repeat(501)}), 400, "memo"),
    ]);
    assert_refused(&shop().await, "POST", "/wallets/alice/charge", cases).await;
}

#[tokio::test(start_paused = true)]
async fn a_bad_order_is_named() {
    let one = |line| json!({"lines": [line]});
    let deep = (0..40).fold(json!(1), |inner, _| json!([inner]));
    let cases = vec![
        (json!({"lines": []}), 400, "lines"),
        (json!({"lines": vec![units("gala", 1); 51]}), 413, "lines"),
        (json!({"lines": [seat("gala", "A", 1), seat("gala", "A", 1)]}), 400, "lines[1].seats"),
        (one(json!({"quantity": 1})), 400, "lines[0].listing"),
        (one(json!({"listing": "gala"})), 400, "lines[0].seats"),
        (one(json!({"listing": "gala", "seats": []})), 400, "lines[0].seats"),
        (one(seat("gala", "Z", 1)), 400, "lines[0].seats"),
        (one(seat("gala", "A", 7)), 400, "lines[0].seats"),
        (one(seat("shirt", "A", 1)), 400, "lines[0].seats"),
        (one(units("gala", 0)), 400, "lines[0].quantity"),
        (one(units("gala", 501)), 413, "lines[0].quantity"),
        (one(units("shirt", 1_000_000)), 413, "lines"),
        (one(units("double", 1)), 400, "lines[0].check_in"),
        (one(stay("double", "06-31", "07-02")), 400, "lines[0].check_in"),
        (one(stay("double", "06-01T10:00", "07-02")), 400, "lines[0].check_in"),
        (
            with(one(units("gala", 1)), json!({"metadata": {"a": "x".repeat(4096)}})),
            413,
            "metadata",
        ),
        (with(one(units("gala", 1)), json!({"metadata": {"a": deep}})), 413, "metadata"),
        (with(one(units("gala", 1)), json!({"customer": "a\u{0}b"})), 400, "customer"),
    ];
    let stack = shop().await;
    assert_refused(&stack, "POST", "/reservations", cases).await;
    stack.operator().reserve(json!([units("nothing", 1)])).await.refused(404, "not_found");
    stack.audit().await;
}

#[tokio::test(start_paused = true)]
async fn a_bad_listing_is_named() {
    let shirt = |more| with(stock(1, 1), more);
    let row =
        |row| with(seats(1, 1, 1), json!({"sections": [{"name": "S", "price": 1, "rows": [row]}]}));
    let season = |to| {
        with(
            nights(1, 1),
            json!({"calendar": [{"from": "2031-06-01", "to": to, "rooms": 1, "price": 1}]}),
        )
    };
    let mut stadium = seats(1, 500, 1);
    let long_row = stadium["sections"][0]["rows"][0].take();
    stadium["sections"][0]["rows"] =
        (0..301).map(|it| with(long_row.clone(), json!({"name": it.to_string()}))).collect();
    let cases = vec![
        (shirt(json!({"kind": "boats"})), 400, "kind"),
        (shirt(json!({"name": ""})), 400, "name"),
        (shirt(json!({"id": "other"})), 400, "id"),
        (shirt(json!({"quantity": 1_000_000_001})), 400, "quantity"),
        (shirt(json!({"quantity": null})), 400, "quantity"),
        (shirt(json!({"sections": []})), 400, "sections"),
        (shirt(json!({"hold_seconds": 0})), 400, "hold_seconds"),
        (shirt(json!({"opens_at": "tomorrow"})), 400, "opens_at"),
        (
            shirt(json!({"opens_at": "2031-01-02T00:00:00Z", "closes_at": "2031-01-01T00:00:00Z"})),
            400,
            "closes_at",
        ),
        (shirt(json!({"admission": {"mode": "waiting_room"}})), 400, "admission.per_second"),
        (
            row(json!({"name": "A", "seats": ["\u{e9}", "e\u{301}"]})),
            400,
            "sections[0].rows[0].seats",
        ),
        (
            row(json!({"name": "A", "seats": ["1"], "blocked": ["2"]})),
            400,
            "sections[0].rows[0].blocked",
        ),
        (row(json!({"name": "A", "seats": [1]})), 400, "sections[0].rows[0].seats[0]"),
        (seats(1, 501, 1), 413, "sections[0].rows[0].seats"),
        (stadium, 413, "sections"),
        (with(nights(1, 1), json!({"time_zone": "Mars/Olympus"})), 400, "time_zone"),
        (season("2031-06-01"), 400, "calendar[0].to"),
        (season("2034-06-02"), 413, "calendar"),
    ];
    let stack = Stack::start().await;
    assert_refused(&stack, "PUT", "/listings/new", cases).await;
    stack.anonymous().get("/listings/new").await.refused(404, "not_found");
}

#[tokio::test(start_paused = true)]
async fn a_bad_body_path_query_or_header_is_refused() {
    let stack = shop().await;
    let operator = stack.operator();
    let charge = |body: Vec<u8>| operator.request("POST", "/wallets/alice/charge", body).key("k");
    let good = br#"{"amount":1}"#.to_vec();
    for body in
        [&b"{"[..], b"[1]", b"null", b"amount=1", br#"{"amount":1}x"#, b"{\"memo\":\"\xff\"}"]
    {
        charge(body.to_vec()).await.refused(400, "invalid_request");
    }
    charge(vec![b' '; 300_000]).await.refused(413, "too_large");
    charge(good.clone()).key(&"k".repeat(256)).await.refused(400, "invalid_request");
    charge(good).header("if-match", "one").await.refused(400, "invalid_request");

    let long = "x".repeat(300);
    for (path, field) in [
        ("/wallets/%ff", "customer"),
        (&format!("/wallets/{long}"), "customer"),
        (&format!("/listings/{long}"), "id"),
        ("/listings?limit=0", "limit"),
        ("/listings?limit=ten", "limit"),
        ("/listings?cursor=%00", "cursor"),
        ("/reservations?status=lost", "status"),
        ("/reservations?colour=red", "colour"),
        ("/listings/gala/availability?from=2031-06-01", "from"),
        ("/listings/double/availability?from=2031-06-02&to=2031-06-01", "to"),
    ] {
        assert_eq!(
            operator.get(path).await.refused(400, "invalid_request")["field"],
            field,
            "{path}"
        );
    }
    operator.get("/reservations/nonsense").await.refused(404, "not_found");
    assert_eq!(stack.balance("alice").await, 0);
}

#[tokio::test(start_paused = true)]
async fn every_route_refuses_an_unknown_query_parameter() {
    let stack = Stack::start().await;
    stack.put_listing("gala", stock(1, 1)).await;
    for route in holdfast_shared::api::ROUTES {
        let path = route.path_with("gala");
        let request = stack.operator().request(route.method, &format!("{path}?since=2031"), "");
        let refusal = request.await.refused(400, "invalid_request");
        assert_eq!(refusal["field"], "since", "{path}: {refusal}");
    }
}
