//! Faults that the histories found or were aimed at, each scripted, since a seed's history changes
//! whenever the code's timing does.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use futures::future::join;
use holdfast_rules::Id;
use holdfast_shared::Function;
use holdfast_sim::{
    Call, Cloud, Cut, Faults, Reply, Request, Response, Setup, World,
    stripe::{Account, Mishaps, cards},
};
use serde_json::{Value, json};

const SECOND: Duration = Duration::from_secs(1);

fn run<T>(seed: u64, story: impl AsyncFnOnce(&World) -> T) -> T {
    let stripe = Some(Account::new(seed, Mishaps::default()).api());
    let stopped = vec![Function::Sweep, Function::Publish];
    World::run(Setup { seed, stripe, stopped, ..Setup::default() }, story)
}

fn shirts(field: &str, value: Value) -> Request {
    let listing =
        json!({"kind": "stock", "name": "Shirt", "price": 0, "quantity": 5, field: value});
    Request::put("/listings/shirts", listing)
}

fn reserve(pay: bool) -> Request {
    let order = json!({"lines": [{"listing": "shirts", "quantity": 1}], "pay": pay});
    Request::post("/reservations", order).by("ana").key(pay)
}

/// Ids follow from the customer and the key, so this is known before the reservation exists.
fn reservation(pay: bool, verb: &str) -> String {
    format!("/reservations/{}{verb}", Id::derive(("ana", "reserve", pay.to_string())))
}

async fn done(world: &World, request: &Request) -> Value {
    let response = world.send_once(request).await;
    assert!(response.is_success(), "{request:?}: {}", response.body);
    response.body
}

/// Makes `change` in a slow transaction, and acts as soon as `look` finds the first sign of it.
async fn half_way<T>(
    world: &World,
    change: &Request,
    (look, shows): (&Request, fn(&Response) -> bool),
    act: impl AsyncFnOnce(Value) -> T,
) -> T {
    world.set_faults(Faults { slow_transactions: 1.0, ..Faults::default() });
    let onlooker = async {
        loop {
            let sight = world.send_once(look).await;
            if shows(&sight) {
                world.set_faults(Faults::default());
                return act(sight.body).await;
            }
            world.sleep(SECOND / 20).await;
        }
    };
    join(done(world, change), onlooker).await.1
}

/// The flag is set once the bodies of a read and of its reply satisfy `is_sought`.
fn watch_reads(world: &World, is_sought: fn(&str, &str) -> bool) -> Arc<AtomicBool> {
    let seen = Arc::new(AtomicBool::new(false));
    let flag = seen.clone();
    world.set_hook(move |call, cloud| {
        let is_read = matches!(call.operation.as_str(), "BatchGetItem" | "Query");
        let (request, seen) = (call.body.clone(), seen.clone());
        async move {
            let reply = cloud.send(call).await?;
            if is_read && reply.status == 200 && is_sought(&request, &reply.body) {
                seen.store(true, Ordering::Relaxed);
            }
            Ok(reply)
        }
    });
    flag
}

/// Sets its flag once a function asks for an allowance and the table does not show it.
fn watch_for_a_missing_allowance(world: &World) -> Arc<AtomicBool> {
    watch_reads(world, |request, reply| {
        request.contains("allowance#") && !reply.contains("allowance#")
    })
}

/// The function dies as it sends its next write, which arrives five seconds later.
fn orphan_next_write(world: &World) {
    let armed = AtomicBool::new(true);
    world.set_hook(move |call, cloud| {
        let is_write = matches!(call.operation.as_str(), "TransactWriteItems" | "PutItem");
        let orphaned = is_write && armed.swap(false, Ordering::Relaxed);
        async move {
            if !orphaned {
                return cloud.send(call).await;
            }
            tokio::spawn(async {
                tokio::time::sleep(5 * SECOND).await;
                cloud.send(call).await
            });
            Err(Cut::Function)
        }
    });
}

#[test]
fn what_had_its_effect_is_not_refused_when_resent_after_later_changes() {
    run(0, async |world| {
        done(world, &shirts("hold_seconds", 2.into())).await;
        let put = shirts("hold_seconds", 3.into()).header("if-match", "\"1\"").key("put");
        let first = done(world, &put).await;
        done(world, &shirts("hold_seconds", 4.into())).await;
        assert_eq!(done(world, &put).await, first);

        done(world, &reserve(false)).await;
        let later = json!({"expires_at": world.now() + 5 * SECOND});
        let extend = Request::post(reservation(false, "/extend"), later);
        done(world, &extend).await;
        world.sleep(6 * SECOND).await;
        assert_eq!(done(world, &extend).await["status"], "expired");

        done(world, &reserve(true)).await;
        done(world, &Request::post(reservation(true, "/refund"), "").key(1)).await;
        let pay = Request::post(reservation(true, "/pay"), "").by("ana");
        assert_eq!(done(world, &pay).await["status"], "refunded");
    });
}

#[test]
fn a_put_whose_reply_is_lost_publishes_once() {
    run(0, async |world| {
        let armed = AtomicBool::new(true);
        world.set_hook(move |call, cloud| {
            let lost =
                call.operation == "TransactWriteItems" && armed.swap(false, Ordering::Relaxed);
            async move {
                cloud
                    .send(call)
                    .await
                    .and_then(|it| if lost { Err(Cut::Connection) } else { Ok(it) })
            }
        });
        let response = world.send_once(&shirts("paused", false.into())).await;
        assert_eq!((response.status, &response.body["version"]), (201, &json!(1)));
    });
}

#[test]
fn a_join_whose_reply_is_lost_does_not_join_again_once_its_ticket_has_lapsed() {
    run(0, async |world| {
        let room = json!({"mode": "waiting_room", "per_second": 10, "window_seconds": 1});
        done(world, &shirts("admission", room)).await;
        let armed = AtomicBool::new(true);
        world.set_hook(move |call, cloud| {
            let is_join = call.function == Function::Reserve && call.operation == "PutItem";
            let lost = is_join && armed.swap(false, Ordering::Relaxed);
            async move {
                let reply = cloud.send(call).await;
                if !lost {
                    return reply;
                }
                tokio::time::sleep(2 * SECOND).await;
                Err(Cut::Connection)
            }
        });
        let enter = Request::post("/listings/shirts/queue", "").by("ana");
        let leave = async {
            world.sleep(SECOND * 3 / 4).await;
            done(world, &Request::delete("/listings/shirts/queue").by("ana")).await
        };
        let (ticket, _) = join(done(world, &enter), leave).await;
        assert_eq!(ticket["status"], "lapsed");
        assert_eq!(world.send_once(&enter).await.status, 201, "a new request joins again");
    });
}

#[test]
fn a_hold_that_shows_before_its_slots_can_be_cancelled() {
    let saw_half = |seed| {
        run(seed, async |world| {
            done(world, &shirts("paused", false.into())).await;
            let look = Request::get(reservation(false, ""));
            let cancel = Request::post(reservation(false, "/cancel"), "");
            let act = async |_| {
                let missed_allowance = watch_for_a_missing_allowance(world);
                assert_eq!(done(world, &cancel).await["status"], "cancelled");
                missed_allowance.load(Ordering::Relaxed)
            };
            half_way(world, &reserve(false), (&look, Response::is_success), act).await
        })
    };
    // About one seed in six lands in the gap.
    assert!((0..48).filter(|seed| saw_half(*seed)).count() > 0, "no cancel saw half of the hold");
}

#[test]
fn every_copy_of_a_refund_shows_the_refund() {
    for seed in 0..4 {
        run(seed, async |world| {
            done(world, &shirts("paused", false.into())).await;
            done(world, &reserve(true)).await;
            let refund = Request::post(reservation(true, "/refund"), "").key(1);
            for answer in world.send_all(SECOND / 5, vec![refund; 40]).await {
                assert_eq!(answer.body["status"], "refunded");
            }
        });
    }
}

#[test]
fn a_put_that_undoes_a_half_seen_put_undoes_all_of_it() {
    let year = |rooms: u64| json!([{"from": "2031-02-01", "to": "2032-02-01", "rooms": rooms, "price": 1}]);
    let inn = |rooms| {
        let inn =
            json!({"kind": "nights", "name": "Inn", "time_zone": "UTC", "calendar": year(rooms)});
        Request::put("/listings/inn", inn)
    };
    let saw_half = |seed| {
        run(seed, async |world| {
            done(world, &inn(1)).await;
            let look = Request::get("/listings");
            let undo = async |_| {
                let saw_an_old_month = watch_reads(world, |_, reply| reply.contains("[1,0,1]"));
                done(world, &inn(1)).await;
                saw_an_old_month.load(Ordering::Relaxed)
            };
            let is_published = |list: &Response| list.body["items"][0]["version"] == 2;
            let saw_half = half_way(world, &inn(2), (&look, is_published), undo).await;
            assert_eq!(done(world, &Request::get("/listings/inn")).await["calendar"], year(1));
            saw_half
        })
    };
    assert!((0..10).filter(|seed| saw_half(*seed)).count() > 0);
}

#[test]
fn a_dead_functions_commit_cannot_land_after_the_closed_sale_refused_its_resend() {
    let lands = |resend: bool| {
        run(0, async |world| {
            done(world, &shirts("closes_at", json!(world.now() + 2 * SECOND))).await;
            orphan_next_write(world);
            assert_eq!(world.send_once(&reserve(true)).await.status, 500);
            world.sleep(2 * SECOND).await;
            if resend {
                assert_eq!(world.send_once(&reserve(true)).await.code(), "not_on_sale");
            }
            world.sleep(10 * SECOND).await;
            world.send_once(&Request::get(reservation(true, ""))).await.is_success()
        })
    };
    assert_eq!((lands(false), lands(true)), (true, false));
}

#[test]
fn a_dead_functions_top_up_cannot_start_after_if_match_refused_its_resend() {
    run(0, async |world| {
        let charge = |body| Request::post("/wallets/ana/charge", body);
        let top_up = charge(json!({"amount": 100, "card": {"payment_method": cards::GOOD}}));
        let top_up = top_up.key(1).header("if-match", "\"0\"");
        orphan_next_write(world);
        assert_eq!(world.send_once(&top_up).await.status, 500);
        done(world, &charge(json!({"amount": 1})).key(2)).await;
        assert_eq!(world.send_once(&top_up).await.code(), "version_mismatch");
        world.sleep(10 * SECOND).await;
        // A payment that had started would be joined, and completed.
        assert_eq!(world.send_once(&top_up).await.code(), "version_mismatch");
    });
}

#[test]
fn a_slow_read_of_the_queue_lets_nobody_jump_it() {
    let part = |customer: &str| Id::derive(customer).below(16);
    assert_ne!(part("ana"), part("ben"));
    run(0, async |world| {
        let bens = format!("line#shirts#{}\"", part("ben"));
        world.set_hook(move |call, cloud| {
            let stall =
                if call.operation == "Query" && call.body.contains(&bens) { 3500 } else { 0 };
            async move {
                tokio::time::sleep(Duration::from_millis(stall)).await;
                cloud.send(call).await
            }
        });
        done(world, &shirts("admission", json!({"mode": "waiting_room", "per_second": 1}))).await;
        for customer in ["ana", "ben"] {
            world.sleep(SECOND * 3 / 2).await;
            done(world, &Request::post("/listings/shirts/queue", "").by(customer)).await;
        }
        world.sleep(15 * SECOND).await;
        let turn = async |customer| {
            let ticket = done(world, &Request::get("/listings/shirts/queue").by(customer)).await;
            ticket["admitted_until"].as_str().unwrap().to_owned()
        };
        assert!(turn("ana").await < turn("ben").await);
    });
}

#[test]
fn a_server_error_from_secrets_manager_is_no_fault_of_the_secret() {
    run(0, async |world| {
        world.set_hook(async |call: Call, cloud: Cloud| match call.operation.as_str() {
            "GetSecretValue" => Ok(Reply::error(500, "InternalServiceError", "")),
            _ => cloud.send(call).await,
        });
        let top_up = json!({"amount": 100, "card": {"payment_method": cards::GOOD}});
        let response = world.send_once(&Request::post("/wallets/ana/charge", top_up).key(1)).await;
        assert_eq!(response.code(), "busy");
    });
}

#[test]
fn a_join_that_is_resent_after_the_listing_became_a_draft_finds_its_ticket() {
    run(0, async |world| {
        let join = |customer| Request::post("/listings/shirts/queue", "").by(customer);
        let mut listing = json!({"kind": "stock", "name": "Shirt", "price": 0, "quantity": 5});
        listing["admission"] = json!({"mode": "waiting_room", "per_second": 1});
        done(world, &Request::put("/listings/shirts", listing.clone())).await;
        done(world, &join("ana")).await;
        listing["visibility"] = json!("draft");
        done(world, &Request::put("/listings/shirts", listing)).await;
        world.sleep(3 * SECOND).await;
        assert_eq!(world.send_once(&join("ana")).await.status, 200);
        assert_eq!(world.send_once(&join("ben")).await.code(), "not_found");
    });
}

#[test]
fn an_order_whose_reads_stall_is_not_bound_by_terms_that_have_changed_since() {
    run(0, async |world| {
        done(world, &shirts("paused", false.into())).await;
        let armed = AtomicBool::new(true);
        world.set_hook(move |call, cloud| {
            let reads_stock = call.function == Function::Reserve && call.body.contains("shards#");
            let stalls = reads_stock && armed.swap(false, Ordering::Relaxed);
            async move {
                let reply = cloud.send(call).await;
                if stalls {
                    tokio::time::sleep(3 * SECOND).await;
                }
                reply
            }
        });
        let pause = async {
            world.sleep(SECOND / 2).await;
            done(world, &shirts("paused", true.into())).await
        };
        let (order, _) = join(world.send_once(&reserve(false)), pause).await;
        assert_eq!(order.body["code"], "not_on_sale", "{}", order.body);
    });
}

#[test]
fn a_large_put_cannot_begin_after_its_resend_was_refused() {
    let hall = |seats: &[&str], paused: bool| {
        let rows = (1..=101).map(|row| json!({"name": row.to_string(), "seats": seats}));
        let stalls = json!({"name": "Stalls", "price": 0, "rows": Vec::from_iter(rows)});
        let hall = json!({"kind": "seats", "name": "Gala", "paused": paused, "sections": [stalls]});
        Request::put("/listings/gala", hall).key(paused)
    };
    let hold = |row: &str| {
        let seat = json!({"section": "Stalls", "row": row, "seat": "2"});
        let order = json!({"lines": [{"listing": "gala", "seats": [seat]}]});
        Request::post("/reservations", order).by("ana").key(row)
    };
    run(0, async |world| {
        done(world, &hall(&["1", "2"], false)).await;
        let shrink = hall(&["1"], true);
        orphan_next_write(world);
        assert_eq!(world.send_once(&shrink).await.status, 500);
        done(world, &hold("1")).await;
        assert_eq!(world.send_once(&shrink).await.body["code"], "below_taken");

        world.sleep(10 * SECOND).await;
        done(world, &hold("2")).await;
    });
}
