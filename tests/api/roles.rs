//! Who may do what.

use holdfast_rules::ROLES;
use holdfast_shared::api::{OPERATIONS, Operation};
use serde_json::{Value, json};

use super::{buy, path, units, with};
use crate::support::{Client, Request, Stack, stock};

/// Alice owns all that the requests are about, and Bob is another customer.
const CALLERS: [&str; 7] = ["nobody", "bob", "alice", "door", "catalog", "support", "operator"];

/// Written by hand, so that it can disagree with the endpoints. A new one must be added to compile.
fn allowed(operation: Operation) -> &'static [&'static str] {
    use Operation::*;
    match operation {
        Health | ListListings | GetListing | GetAvailability | ListAvailability | StripeWebhook => {
            &CALLERS
        }
        GetMe => &CALLERS[1..],
        GetWallet | ListEntries | ListReservations | GetReservation | PollQueue => {
            &["alice", "support", "operator"]
        }
        Reserve | Cancel | ReplaceLines | DiscardChange | Refund | JoinQueue | LeaveQueue => {
            &["alice", "support", "operator"]
        }
        ListPasses | ReplacePasses => &["alice", "support", "operator"],
        Spend | Pay => &["alice", "operator"],
        PatchReservation | Extend => &["support", "operator"],
        ListStaffListings | GetStaffListing | GetSales | GetTakings => {
            &["catalog", "support", "operator"]
        }
        PutListing | PatchListing => &["catalog", "operator"],
        Redeem | Scan => &["door", "operator"],
        Charge | CancelListing => &["operator"],
    }
}

/// Shirts that their owner may return, and a club with a queue.
async fn shop() -> Stack {
    let stack = Stack::start().await;
    let terms = json!({
        "hold_limit": 1000,
        "starts_at": "2031-09-01T00:00:00Z",
        "cancellation": [{"hours_before": 0, "keep_percent": 50}],
    });
    stack.put_listing("shirt", with(stock(1000, 10), terms)).await;
    let queue = json!({"admission": {"mode": "waiting_room", "per_second": 1}});
    stack.put_listing("club", with(stock(10, 10), queue)).await;
    stack.fund("alice", 10_000).await;
    stack
}

/// A request that succeeds if its caller is allowed.
async fn request(stack: &Stack, client: &Client, operation: Operation, key: &str) -> Request {
    use Operation::*;
    let alice = stack.customer("alice");
    let route = operation.route();
    let shirts = json!([units("shirt", 1)]);
    let parameter = if route.path.starts_with("/reservations/") {
        let pay = matches!(operation, DiscardChange | Refund | Redeem | ReplacePasses);
        let made = alice.post("/reservations", json!({"lines": shirts, "pay": pay})).await;
        made.expect(201)["id"].as_str().unwrap().to_owned()
    } else if route.path.ends_with("/queue") {
        assert!(alice.post("/listings/club/queue", json!({})).await.status < 300);
        "club".into()
    } else if route.path.starts_with("/wallets/") {
        "alice".into()
    } else if operation == CancelListing {
        let id = key.replace(' ', "-");
        stack.put_listing(&id, stock(1, 1)).await;
        id
    } else if operation == PutListing {
        "mug".into()
    } else {
        "shirt".into()
    };
    let query = match operation {
        ListReservations | JoinQueue | PollQueue | LeaveQueue => "?customer=alice",
        ListAvailability => "?listings=shirt",
        _ => "",
    };
    let body = match operation {
        Charge | Spend => json!({"amount": 1}),
        PutListing => stock(1, 1),
        PatchListing => json!({"quantity_change": 1}),
        Reserve => json!({"lines": shirts, "customer": "alice"}),
        ReplaceLines => json!({"lines": [units("shirt", 2)]}),
        PatchReservation => json!({"reference": "A-1"}),
        Extend => json!({"expires_at": "2031-05-02T00:00:00Z"}),
        Redeem => json!({"line": "1"}),
        Scan => {
            let sale = buy(&alice, shirts).await.expect(201);
            json!({"code": alice.list(&path(&sale, "passes")).await[0]["code"]})
        }
        _ => json!({}),
    };
    let path = route.path_with(&parameter) + query;
    let request = client.request(route.method, &path, body.to_string()).key(key);
    let needs_version = matches!(operation, ReplaceLines | CancelListing);
    if needs_version { request.header("if-match", "1") } else { request }
}

#[tokio::test(start_paused = true)]
async fn every_route_admits_exactly_the_callers_in_the_table() {
    assert!(ROLES.iter().all(|role| CALLERS.contains(&role.local_token)), "a role is untested");
    let stack = shop().await;
    for &operation in OPERATIONS {
        for caller in CALLERS {
            let client =
                if caller == "nobody" { stack.anonymous() } else { stack.customer(caller) };
            let key = format!("{operation:?} {caller}");
            let reply = request(&stack, &client, operation, &key).await.await;
            let is_about_a_reservation = operation.route().path.starts_with("/reservations/");
            let is_allowed = match reply.status {
                200 | 201 => true,
                401 | 403 => false,
                // Who may not read a reservation is not told that it exists.
                404 if is_about_a_reservation && caller != "support" => false,
                _ if reply.body["detail"] == "this deployment does not take cards" => true,
                _ => panic!("{key}: {}", reply.body),
            };
            assert_eq!(is_allowed, allowed(operation).contains(&caller), "{key}: {}", reply.body);
        }
    }
    stack.audit().await;
}

#[tokio::test(start_paused = true)]
async fn me_names_the_roles_and_their_permissions() {
    let stack = Stack::start().await;
    let me = async |name| stack.customer(name).get("/me").await.expect(200);
    assert_eq!(me("alice").await, json!({"id": "alice", "roles": [], "permissions": []}));
    assert_eq!(
        me("door").await,
        json!({"id": "door", "roles": ["door"], "permissions": ["redeem"]})
    );
}

#[tokio::test(start_paused = true)]
async fn support_never_spends_money_sets_a_price_or_overrides() {
    let stack = shop().await;
    let (alice, support) = (stack.customer("alice"), stack.customer("support"));
    let sale = buy(&alice, json!([units("shirt", 1)])).await.expect(201);
    let priced = json!([with(units("shirt", 2), json!({"price": 0}))]);
    let cases = [
        ("pay", json!({"pay": true})),
        ("override", json!({"override": true})),
        ("lines[0].price", json!({"lines": priced})),
    ];
    for (field, fields) in cases {
        let change = with(json!({"lines": [units("shirt", 2)]}), fields);
        let order = with(change.clone(), json!({"customer": "alice"}));
        let change = support.put(&path(&sale, "lines"), change).key(field);
        for request in [support.post("/reservations", order), change] {
            assert_eq!(request.await.refused(403, "forbidden")["field"], field);
        }
    }

    let own = support.reserve(json!([units("shirt", 1)])).await.expect(201);
    support.post(&path(&own, "pay"), json!({"external": "till"})).await.refused(403, "forbidden");
    support.post("/wallets/me/charge", json!({"amount": 1})).await.refused(403, "forbidden");
    assert_eq!(stack.balance("alice").await, 9_990);
}

#[tokio::test(start_paused = true)]
async fn on_their_own_reservations_only_operators_are_staff() {
    let stack = shop().await;
    stack.put_listing("rare", with(stock(100, 10), json!({"hold_limit": 1}))).await;
    for (name, is_staff) in [("support", false), ("operator", true)] {
        let staff = stack.customer(name);
        stack.fund(name, 100).await;
        let hold = staff.reserve(json!([units("rare", 1)])).await.expect(201);
        let sale = buy(&staff, json!([units("shirt", 3)])).await.expect(201);
        let own = format!("/reservations/{}", hold["id"].as_str().unwrap());
        let more = json!({"lines": [units("rare", 2)]});
        let later = json!({"expires_at": "2031-05-02T00:00:00Z"});
        let goodwill = json!({"lines": [], "amount": 1});
        let requests = [
            (staff.put(&path(&hold, "lines"), more).header("if-match", "1"), "409 limit_reached"),
            (staff.reserve(json!([units("rare", 2)])), "409 limit_reached"),
            (staff.post(&path(&hold, "extend"), later), "403 forbidden"),
            (staff.request("PATCH", &own, r#"{"reference": "mine"}"#), "403 forbidden"),
        ];
        for (request, refusal) in requests {
            let reply = request.await;
            assert!(
                if is_staff { reply.status < 300 } else { reply.outcome() == refusal },
                "{reply:?}"
            );
        }

        // The terms keep half from a customer.
        let back = if is_staff { 10 } else { 5 };
        let fewer = staff.put(&path(&sale, "lines"), json!({"lines": [units("shirt", 2)]}));
        assert_eq!(fewer.key("fewer").await.expect(200)["refunded"], back);
        let one = json!({"lines": [{"id": "1", "quantity": 1}]});
        assert_eq!(staff.post(&path(&sale, "refund"), one).await.expect(200)["refunded"], 2 * back);
        let gift = staff.post(&path(&sale, "refund"), goodwill).await;
        assert_eq!(gift.status, if is_staff { 200 } else { 403 });
    }
    stack.audit().await;
}

#[tokio::test(start_paused = true)]
async fn door_staff_see_only_the_party_and_do_not_admit_themselves() {
    let stack = shop().await;
    let door = stack.customer("door");
    stack.fund("door", 10).await;
    let redeem =
        |sale: &Value| door.post(&path(sale, "redeem"), json!({"line": "1", "quantity": 1}));
    let sale = buy(&stack.customer("alice"), json!([units("shirt", 3)])).await.expect(201);
    let party = json!({"listing": "shirt", "line": "1", "quantity": 3, "left": 2});
    assert_eq!(redeem(&sale).await.expect(200), party);

    let hold = stack.customer("alice").reserve(json!([units("shirt", 1)])).await.expect(201);
    assert!(!redeem(&hold).await.refused(409, "wrong_state").to_string().contains("held"));
    let stale = redeem(&sale).header("if-match", "1").await;
    assert_eq!(stale.refused(412, "version_mismatch")["version"], Value::Null);

    let own = buy(&door, json!([units("shirt", 1)])).await.expect(201);
    redeem(&own).await.refused(403, "forbidden");
}
