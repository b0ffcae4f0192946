//! The OpenAPI document is the code's, and its examples are true.

use holdfast::openapi;
use holdfast_shared::api::{OPERATIONS, Operation};
use serde_json::{Value, json};

use crate::support::{DevProcess, Reply, Stack, holdfast, stock};

#[test]
fn the_command_prints_the_document() {
    let printed = holdfast(&["openapi"]).output().unwrap().stdout;
    assert!(printed == openapi::json().as_bytes());
}

#[tokio::test]
async fn dev_serves_the_document_and_its_page() {
    let dev = DevProcess::start(&["--memory", "--no-demo"]);
    assert_eq!(dev.anonymous().get("/openapi.json").await.expect(200), openapi::document());
    let page = dev.anonymous().get("/reference").await;
    assert_eq!(page.header("content-type"), Some("text/html; charset=utf-8"));
    assert!(page.expect(200).as_str().unwrap().contains("/reservations/{id}/pay"));
}

/// The same field names all the way down, whatever the values.
fn shape(value: &Value) -> Value {
    match value {
        Value::Object(fields) => fields.iter().map(|(name, it)| (name, shape(it))).collect(),
        Value::Array(values) => values.iter().take(1).map(shape).collect(),
        _ => Value::Null,
    }
}

fn examples(operation: &Value) -> Vec<(&str, Value)> {
    let examples = operation["requestBody"]["content"]["application/json"]["examples"].as_object();
    examples.filter(|examples| !examples.is_empty()).map_or(vec![("", json!({}))], |examples| {
        examples.iter().map(|(name, example)| (name.as_str(), example["value"].clone())).collect()
    })
}

/// Sets a new stack up for one example, and gives the parameter for its path.
async fn stage(
    stack: &Stack,
    document: &Value,
    operation: Operation,
    example: &str,
    paid: bool,
) -> String {
    let route = operation.route();
    stack.fund("alice", 1_000_000).await;
    for (kind, listing) in examples(&document["paths"]["/listings/{id}"]["put"]) {
        // A list of listings should start with the one in its example.
        let takes_lines = route.method != "GET";
        match kind {
            "seats" => _ = stack.put_listing("gala", listing).await,
            "stock" if takes_lines => _ = stack.put_listing("laptop", listing).await,
            "nights" if takes_lines => _ = stack.put_listing("double", listing).await,
            _ => {}
        }
    }
    if operation == Operation::PutListing {
        return "new".into();
    }
    match (operation, example) {
        (Operation::PatchListing, "stock") => return "laptop".into(),
        (Operation::PatchListing, "nights") => return "double".into(),
        _ => {}
    }
    if route.parameter_name() == Some("customer") {
        return "alice".into();
    }
    if route.path.contains("/queue") {
        let mut club = stock(10, 100);
        club["admission"] = match example {
            "waitlist" => json!({"mode": "waitlist"}),
            _ => json!({"mode": "waiting_room", "per_second": 1}),
        };
        stack.put_listing("club", club).await;
        if operation != Operation::JoinQueue {
            stack.operator().post("/listings/club/queue", json!({})).await.expect(201);
        }
        return "club".into();
    }
    if operation != Operation::Reserve {
        let mut order = examples(&document["paths"]["/reservations"]["post"]).remove(0).1;
        order["pay"] =
            (paid || matches!(operation, Operation::ListPasses | Operation::Scan)).into();
        let reservation = stack.customer("alice").post("/reservations", order).await.expect(201);
        if route.path.contains("/reservations/{") {
            return reservation["id"].as_str().unwrap().into();
        }
        stack.settle().await;
    }
    "gala".into()
}

/// Sends an example about a hold. If a hold is the wrong state for it, sends it about a sale.
async fn send(document: &Value, operation: Operation, example: &str, body: &Value) -> Reply {
    let route = operation.route();
    let needs_version = matches!(operation, Operation::ReplaceLines | Operation::CancelListing);
    let attempt = async |paid| {
        let stack = Stack::start().await;
        let mut path = route.path_with(&stage(&stack, document, operation, example, paid).await);
        if operation == Operation::ListAvailability {
            path += "?listings=gala";
        }
        let mut body = body.clone();
        if operation == Operation::Scan {
            let alice = stack.customer("alice");
            let sale = alice.list("/reservations").await[0]["id"].take();
            let passes = format!("/reservations/{}/passes", sale.as_str().unwrap());
            body["code"] = alice.list(&passes).await[0]["code"].take();
        }
        let mut request = stack.operator().request(route.method, &path, body.to_string());
        if needs_version {
            request = request.header("if-match", "\"1\"");
        }
        request.key("example").await
    };
    let reply = attempt(false).await;
    if reply.body["code"] == "wrong_state" { attempt(true).await } else { reply }
}

#[tokio::test(start_paused = true)]
async fn every_example_is_accepted_and_answered_as_documented() {
    let document = openapi::document();
    for &operation in OPERATIONS {
        let route = operation.route();
        let described = &document["paths"][route.path][route.method.to_lowercase()];
        let is_webhook = operation == Operation::StripeWebhook;
        let mut shapes = Vec::new();
        for (name, mut body) in examples(described) {
            if operation == Operation::Reserve {
                body["customer"] = "alice".into();
            }
            let reply = send(&document, operation, name, &body).await;
            let response = &described["responses"][reply.status.to_string()];
            let context = format!("{operation:?} {name}: {reply:?}");
            if body.get("card").is_some() || is_webhook {
                // It was read, and only then refused.
                assert_eq!(reply.body["detail"], "this deployment does not take cards");
                continue;
            }
            assert!(reply.status < 300 && response.is_object(), "{context}");
            for (header, about) in response["headers"].as_object().unwrap() {
                assert!(about["required"] == false || reply.header(header).is_some(), "{context}");
            }
            let example = &response["content"]["application/json"]["example"];
            shapes.push((shape(&reply.body), shape(example)));
        }
        let true_to_one = shapes.iter().any(|(real, example)| real == example);
        assert!(true_to_one || is_webhook, "{operation:?}: {shapes:#?}");
    }
}
