//! The OpenAPI document, built from the endpoints' declarations.

mod operation;
mod reference;
mod schemas;
mod typescript;

use axum::{Router, http::header::CONTENT_TYPE, response::Html, routing::get};
use holdfast_rules::ROLES;
use holdfast_shared::api::{OPERATIONS, Operation};
use serde_json::{Value, json};

use self::{operation::Describe, schemas::Schemas};

const INTRODUCTION: &str = "\
A booking backend that never oversells and never charges twice.

2xx means done, 4xx means not done, and 5xx means send the same request again. The one exception is \
`authentication_required`, after which a card payment can still complete. Errors are RFC 9457 \
problems with a stable `code`, except that on AWS the gateway's own 401, 429 and 5xx carry only a \
`message`.

Money is an integer in the minor unit of the deployment's currency, at most 2^53 - 1. Times are \
RFC 3339, and nights are calendar dates. Unknown fields are refused. Lists may lag by a second or two.";

const TAGS: [(&str, &str); 5] = [
    ("wallets", "A balance and its ledger."),
    ("listings", "What is for sale: seats, stock or nights."),
    ("reservations", "A hold on units, and all that can become of it."),
    ("queues", "The waiting room or waitlist in front of a listing."),
    ("service", "For monitors, staff tools and the card provider."),
];

/// Serves the document, and the reference page made from it.
pub fn routes<State: Clone + Send + Sync + 'static>() -> Router<State> {
    Router::new()
        .route("/openapi.json", get(async || ([(CONTENT_TYPE, "application/json")], json())))
        .route("/reference", get(async || Html(reference::page(&document()))))
}

/// The document as it is printed, served and committed.
pub fn json() -> String {
    format!("{:#}\n", document())
}

/// The page's `api.d.ts`.
pub fn typescript() -> String {
    typescript::declarations(&document())
}

pub fn document() -> Value {
    let mut schemas = Schemas::default();
    let mut paths = json!({});
    for &operation in OPERATIONS {
        let mut described = operation.visit(Describe(&mut schemas));
        described["operationId"] = operation_id(operation).into();
        let route = operation.route();
        paths[route.path][route.method.to_lowercase()] = described;
    }
    let grants =
        ROLES.iter().map(|role| format!("{} has the scope or group `{}`", role.holder, role.scope));
    let grants = grants.collect::<Vec<_>>().join(", ");
    let bearer = format!(
        "On AWS, a JWT: its `sub` is the customer, and {grants}. In `holdfast dev` the token is the \
         name itself, such as `alice` or `operator`."
    );
    json!({
        "openapi": "3.1.0",
        "info": {
            "title": "Holdfast",
            "version": env!("CARGO_PKG_VERSION"),
            "description": INTRODUCTION,
            "license": {"name": env!("CARGO_PKG_LICENSE"), "identifier": env!("CARGO_PKG_LICENSE")},
        },
        "tags": TAGS.map(|(name, description)| json!({"name": name, "description": description})),
        "paths": paths,
        "components": {
            "schemas": schemas.finish(),
            "securitySchemes": {"bearer": {"type": "http", "scheme": "bearer", "description": bearer}},
        },
    })
}

/// `get_wallet` for `GetWallet`.
fn operation_id(operation: Operation) -> String {
    let mut id = String::new();
    for letter in format!("{operation:?}").chars() {
        if letter.is_uppercase() && !id.is_empty() {
            id.push('_');
        }
        id.push(letter.to_ascii_lowercase());
    }
    id
}

fn items(array: &Value) -> impl Iterator<Item = &Value> {
    array.as_array().into_iter().flatten()
}

fn entries(object: &Value) -> impl Iterator<Item = (&String, &Value)> {
    object.as_object().into_iter().flatten()
}
