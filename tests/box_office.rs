//! What dev serves for the demo shop. tests/browser drives the page itself.

use serde_json::{Value, json};

use crate::support::{DevProcess, seat, seats};

/// How many members of the crowd were created, replayed and refused.
async fn send(dev: &DevProcess, crowd: Value) -> [usize; 3] {
    let request = dev.anonymous().post("/dev/crowd", crowd);
    let lines = request.header("content-type", "application/json").await.expect(200);
    let lines = lines.as_str().unwrap().lines();
    let outcomes: Vec<Value> = lines.map(|line| serde_json::from_str(line).unwrap()).collect();
    [(201, false), (201, true), (409, false)].map(|(status, replayed)| {
        outcomes.iter().filter(|it| it["status"] == status && it["replayed"] == replayed).count()
    })
}

#[tokio::test]
async fn a_crowd_makes_real_requests_and_the_audit_sees_them() {
    let dev = DevProcess::start(&["--memory", "--no-demo"]);
    dev.put_listing("gala", seats(1, 2, 500)).await;
    let body = json!({"lines": [seat("gala", "A", 1)]});
    let crowd = json!({"size": 40, "path": "/reservations", "body": body});
    assert_eq!(send(&dev, crowd).await, [1, 0, 39]);

    dev.fund("민준", 1000).await;
    let (path, body) = ("/wallets/me/spend", json!({"amount": 100}));
    let copies = json!({"size": 10, "path": path, "body": body, "caller": "민준", "key": "once"});
    assert_eq!(send(&dev, copies).await, [1, 9, 0]);
    assert_eq!(dev.balance("민준").await, 900);

    let report = dev.anonymous().get("/dev/audit").await.expect(200);
    assert_eq!((&report["clean"], &report["kinds"]["reservation"]), (&json!(true), &json!(1)));
}

#[tokio::test]
async fn a_crowd_is_bounded_and_stays_on_the_api() {
    let dev = DevProcess::start(&["--memory", "--no-demo"]);
    for (crowd, status, cause) in [
        (json!({"size": 0, "path": "/reservations"}), 400, "size"),
        (json!({"size": 5001, "path": "/reservations"}), 400, "size"),
        (json!({"size": 1, "path": format!("{}/reservations", dev.url)}), 400, "path"),
        (json!({"size": 1, "path": "/reservations", "caller": "a\nb"}), 400, "caller"),
        (json!({"size": 1, "path": "/reservations", "method": "PUT"}), 400, "method"),
        (json!({"size": 1, "path": "/reservations", "body": "x".repeat(9000)}), 413, "bytes"),
    ] {
        let request = dev.anonymous().post("/dev/crowd", crowd);
        let problem = request.header("content-type", "application/json").await.expect(status);
        assert!(problem["detail"].as_str().unwrap().contains(cause), "{problem}");
    }
}

#[tokio::test]
async fn the_page_may_load_nothing_from_elsewhere() {
    let dev = DevProcess::start(&["--memory", "--no-demo"]);
    let page = dev.anonymous().get("/").await;
    assert!(page.header("content-security-policy").unwrap().starts_with("default-src 'none';"));
    assert!(page.expect(200).as_str().unwrap().contains("<title>Holdfast box office</title>"));
}
