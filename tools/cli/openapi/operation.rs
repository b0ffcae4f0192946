//! One operation of the document, from its endpoint's declaration.

use std::collections::BTreeMap;

use holdfast_rules::Code;
use holdfast_shared::api::{
    Access, Docs, Endpoint, Header, PathParameter, Problem, RequestBody, Route, Visitor,
};
use serde_json::{Map, Value, json};

use super::{TAGS, schemas::Schemas};

pub struct Describe<'a>(pub &'a mut Schemas);

impl Visitor for Describe<'_> {
    type Output = Value;

    fn visit<E: Endpoint>(self) -> Value {
        let Self(schemas) = self;
        let docs = E::docs();
        let mut parameters = Vec::new();
        if let Some(name) = E::ROUTE.parameter_name() {
            parameters.push(path_parameter::<E::Path>(name, schemas));
        }
        parameters.extend(schemas.query::<E::Query>());
        parameters.extend(docs.request_headers.iter().map(header_parameter));

        let mut responses = successes(&docs, schemas.reply::<E::Reply>());
        responses.extend(refusals(&E::ROUTE, &docs, schemas));
        let mut operation = json!({
            "tags": [tag(E::ROUTE.path)],
            "summary": E::ROUTE.summary,
            "description": docs.description,
            "security": security(E::ROUTE.access),
            "parameters": parameters,
            "responses": responses,
        });
        if E::Body::IS_READ {
            let (schema, required) = schemas.body::<<E::Body as RequestBody>::Schema>();
            let examples = docs.example_requests.into_iter();
            let examples: Value =
                examples.map(|(title, body)| (title, json!({"value": body}))).collect();
            operation["requestBody"] = json!({
                "required": required,
                "content": {"application/json": {"schema": schema, "examples": examples}},
            });
        }
        operation
    }
}

fn tag(path: &str) -> &'static str {
    if path.ends_with("/queue") {
        return "queues";
    }
    let resource = path.trim_start_matches("/staff").split('/').nth(1);
    let mut tags = TAGS.into_iter().map(|(name, _)| name);
    tags.find(|name| Some(*name) == resource).unwrap_or("service")
}

/// Any one of the listed requirements is enough.
fn security(access: Access) -> Value {
    match access {
        Access::Public => json!([]),
        Access::Token | Access::OwnerOr(_) => json!([{"bearer": []}]),
        Access::Only(permission) => {
            permission.roles().map(|role| json!({"bearer": [role.scope]})).collect()
        }
    }
}

fn path_parameter<P: PathParameter>(name: &str, schemas: &mut Schemas) -> Value {
    json!({
        "name": name,
        "in": "path",
        "required": true,
        "description": P::DESCRIPTION,
        "schema": schemas.reply::<P>(),
        "example": P::EXAMPLE,
    })
}

fn header_object(header: &Header) -> Value {
    let Header { required, description, schema, .. } = header;
    json!({"required": required, "description": description, "schema": schema()})
}

fn header_parameter(header: &Header) -> Value {
    let mut parameter = header_object(header);
    parameter["name"] = header.name.into();
    parameter["in"] = "header".into();
    parameter
}

fn reply_headers(headers: &[Header]) -> Value {
    headers.iter().map(|header| (header.name, header_object(header))).collect()
}

fn successes(docs: &Docs, schema: Value) -> Map<String, Value> {
    let content = json!({"application/json": {"schema": schema, "example": docs.example_reply}});
    let headers = reply_headers(docs.reply_headers);
    let mut responses = Map::new();
    for &(status, description) in docs.statuses {
        let mut response = json!({"description": description, "headers": headers});
        if status != 304 {
            response["content"] = content.clone();
        }
        responses.insert(status.to_string(), response);
    }
    responses
}

/// The endpoint's own refusals, with those that follow from its access and headers.
fn refusals(route: &Route, docs: &Docs, schemas: &mut Schemas) -> Map<String, Value> {
    let mut codes = vec![Code::InvalidRequest, Code::TooLarge, Code::Internal, Code::Busy];
    if route.access != Access::Public {
        codes.extend([Code::Unauthenticated, Code::Forbidden]);
    }
    codes.extend(docs.request_headers.iter().flat_map(|header| header.refusals));
    codes.extend(docs.refusals);

    let mut by_status = BTreeMap::<_, Vec<_>>::new();
    for code in codes {
        let name = format!("`{}`", json!(code).as_str().unwrap_or_default());
        by_status.entry(Problem::status_of(code).as_u16()).or_default().push(name);
    }
    let problem = json!({"application/problem+json": {"schema": schemas.reply::<Problem>()}});
    let mut responses = Map::new();
    for (status, names) in by_status {
        let mut response = json!({"description": names.join(", "), "content": problem});
        if status == 503 {
            response["headers"] = reply_headers(&[Header::RETRY_AFTER]);
        }
        responses.insert(status.to_string(), response);
    }
    let throttled = "The gateway is throttling, on AWS only. Send the same request again.";
    responses.insert("429".into(), json!({"description": throttled}));
    responses
}
