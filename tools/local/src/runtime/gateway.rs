//! The HTTP API: a request becomes a payload-2.0 event for its route's function, and the reply a
//! response. Unless it is given an authorizer, the bearer token is the caller's name.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use axum::body::Bytes;
use axum::http::header::{ALLOW, AUTHORIZATION, CONTENT_TYPE, RETRY_AFTER, WWW_AUTHENTICATE};
use axum::http::{HeaderValue, Request, Response, StatusCode};
use base64::prelude::{BASE64_STANDARD, Engine as _};
use holdfast_rules::Role;
use percent_encoding::percent_decode_str;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Failure, Lambda};
use crate::template::{Route, Template};

/// The HTTP API's limit on the request line and headers together.
const MAX_HEAD_BYTES: usize = 10_240;
const TIMEOUT: Duration = Duration::from_secs(30);

/// Gives a bearer token's claims, or the reason to refuse it.
type Authorizer = dyn Fn(&str) -> anyhow::Result<Value> + Send + Sync;

#[derive(Clone)]
pub struct Gateway {
    authorizer: Option<Arc<Authorizer>>,
    lambda: Lambda,
    requests: Arc<AtomicU64>,
}

impl Gateway {
    pub fn new(lambda: Lambda) -> Gateway {
        Gateway { authorizer: None, lambda, requests: Arc::default() }
    }

    pub fn with_authorizer(
        self,
        authorizer: impl Fn(&str) -> anyhow::Result<Value> + Send + Sync + 'static,
    ) -> Gateway {
        Gateway { authorizer: Some(Arc::new(authorizer)), ..self }
    }

    pub async fn handle(&self, request: Request<Bytes>) -> Response<Bytes> {
        let (route, event) = match self.admit(&request) {
            Ok(admitted) => admitted,
            Err(refusal) => return *refusal,
        };
        drop(request);
        let reply = tokio::time::timeout(TIMEOUT, self.lambda.invoke(&route.function, event)).await;
        let response = reply.unwrap_or(Err(Failure::TimedOut)).and_then(|reply| {
            response(&reply).map_err(|error| Failure::Error(format!("malformed reply: {error}")))
        });
        response.unwrap_or_else(|failure| {
            let detail = format!("{failure}; send the same request again");
            let mut response = match failure {
                Failure::TooLarge => {
                    let hint = "a body grows by a third unless it is sent as application/json";
                    return problem(413, "too_large", &format!("{failure}; {hint}"));
                }
                Failure::Throttled | Failure::TimedOut => problem(503, "busy", &detail),
                Failure::Error(_) | Failure::Crashed => problem(500, "internal", &detail),
            };
            response.headers_mut().insert(RETRY_AFTER, HeaderValue::from(1));
            response
        })
    }

    fn admit(&self, request: &Request<Bytes>) -> Result<(&Route, Vec<u8>), Box<Response<Bytes>>> {
        let headers = request.headers().iter().map(|(k, v)| k.as_str().len() + v.len());
        let target = request.uri().path_and_query().map_or(0, |target| target.as_str().len());
        if target + headers.sum::<usize>() > MAX_HEAD_BYTES {
            let detail = format!("the URL and headers are over {MAX_HEAD_BYTES} bytes");
            return Err(problem(413, "too_large", &detail).into());
        }
        let route = route(request)?;
        let mut event = event(request, route, self.requests.fetch_add(1, Ordering::Relaxed));
        if !route.public {
            let claims = self.claims(request).map_err(|detail| unauthenticated(&detail))?;
            event["requestContext"]["authorizer"] =
                json!({"jwt": {"claims": claims, "scopes": null}});
        }
        Ok((route, serde_json::to_vec(&event).expect("a JSON value")))
    }

    fn claims(&self, request: &Request<Bytes>) -> Result<Value, String> {
        match (bearer_token(request), &self.authorizer) {
            (Some(token), Some(authorizer)) => {
                authorizer(token).map_err(|why| format!("the token is refused: {why}"))
            }
            (Some(name), None) => Ok(match Role::of_local_token(name) {
                Some(role) => json!({"sub": name, "scope": role.scope}),
                None => json!({"sub": name}),
            }),
            (None, Some(_)) => Err("send `Authorization: Bearer TOKEN`".into()),
            (None, None) => {
                Err("send `Authorization: Bearer NAME`; locally the token is the name itself"
                    .into())
            }
        }
    }
}

fn route(request: &Request<Bytes>) -> Result<&'static Route, Box<Response<Bytes>>> {
    let method = request.method().as_str();
    let path = request.uri().path();
    let on_path = || Template::get().routes.iter().filter(|route| route.matches(path));
    on_path().find(|route| route.method == method).ok_or_else(|| {
        let allowed = on_path().map(|route| route.method.as_str()).collect::<Vec<_>>().join(", ");
        if allowed.is_empty() {
            return problem(404, "not_found", &format!("there is no route {method} {path}")).into();
        }
        let detail = format!("{path} takes {allowed}, not {method}");
        let mut refusal = problem(405, "invalid_request", &detail);
        refusal.headers_mut().insert(ALLOW, allowed.try_into().expect("method names"));
        refusal.into()
    })
}

fn bearer_token(request: &Request<Bytes>) -> Option<&str> {
    let header = str::from_utf8(request.headers().get(AUTHORIZATION)?.as_bytes()).ok()?;
    let (scheme, token) = header.trim().split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| token.trim())
}

fn unauthenticated(detail: &str) -> Response<Bytes> {
    let mut refusal = problem(401, "unauthenticated", detail);
    refusal.headers_mut().insert(WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
    refusal
}

fn event(request: &Request<Bytes>, route: &Route, serial: u64) -> Value {
    let path = request.uri().path();
    let query = request.uri().query().unwrap_or_default();
    let route_key = format!("{} {}", route.method, route.path);
    let headers = request.headers().iter();
    let headers =
        headers.map(|(k, v)| (k.to_string(), String::from_utf8_lossy(v.as_bytes()).into()));
    let mut event = json!({
        "version": "2.0",
        "routeKey": route_key,
        "rawPath": path,
        "rawQueryString": query,
        "headers": comma_joined(headers),
        "requestContext": {
            "accountId": "000000000000",
            "apiId": "local",
            "domainName": "localhost",
            "domainPrefix": "localhost",
            "http": {
                "method": route.method,
                "path": path,
                "protocol": "HTTP/1.1",
                "sourceIp": "127.0.0.1",
            },
            "requestId": format!("local-{serial}"),
            "routeKey": route_key,
            "stage": "$default",
        },
        "isBase64Encoded": false,
    });
    if !query.is_empty() {
        let pairs: Vec<_> = serde_urlencoded::from_str(query).unwrap_or_default();
        event["queryStringParameters"] = json!(comma_joined(pairs));
    }
    for (name, value) in route.parameters(path) {
        event["pathParameters"][name] = percent_decode_str(value).decode_utf8_lossy().into();
    }
    match str::from_utf8(request.body()) {
        Ok("") => {}
        Ok(text) if is_text(request) => event["body"] = text.into(),
        _ => {
            event["body"] = BASE64_STANDARD.encode(request.body()).into();
            event["isBase64Encoded"] = true.into();
        }
    }
    event
}

/// The HTTP API puts any other body in base64: one with no type too, and that of a bare `curl -d`.
fn is_text(request: &Request<Bytes>) -> bool {
    let header = request.headers().get(CONTENT_TYPE).map_or(&[][..], HeaderValue::as_bytes);
    let kinds = ["text/", "application/json", "application/xml", "application/javascript"];
    kinds.iter().any(|kind| header.starts_with(kind.as_bytes()))
}

/// Payload 2.0 joins the values of a repeated header or query parameter with commas.
fn comma_joined(pairs: impl IntoIterator<Item = (String, String)>) -> BTreeMap<String, String> {
    let mut joined = BTreeMap::<_, String>::new();
    for (name, value) in pairs {
        joined.entry(name).and_modify(|values| values.extend([",", &value])).or_insert(value);
    }
    joined
}

fn response(reply: &[u8]) -> anyhow::Result<Response<Bytes>> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Reply {
        status_code: u16,
        #[serde(default)]
        headers: BTreeMap<String, String>,
        body: Option<String>,
        #[serde(default)]
        is_base64_encoded: bool,
    }
    let reply: Reply = serde_json::from_slice(reply)?;
    let body = reply.body.unwrap_or_default();
    let body = if reply.is_base64_encoded { BASE64_STANDARD.decode(body)? } else { body.into() };
    let mut response = Response::builder().status(reply.status_code);
    for (name, value) in reply.headers {
        response = response.header(name, value);
    }
    Ok(response.body(body.into())?)
}

/// An error in the API's own shape (RFC 9457), for what is refused before any function runs.
pub fn problem(status: u16, code: &str, detail: &str) -> Response<Bytes> {
    let title = StatusCode::from_u16(status).ok().and_then(|status| status.canonical_reason());
    let body = json!({"title": title, "status": status, "code": code, "detail": detail});
    let response =
        Response::builder().status(status).header(CONTENT_TYPE, "application/problem+json");
    response.body(body.to_string().into()).expect("an HTTP status")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::runtime::{Concurrency, MAX_PAYLOAD_BYTES};

    /// Sends a request to functions that answer 201 with their name and the event.
    async fn echo(line: &str, bearer: Option<&str>, body: &[u8]) -> (u16, Value) {
        let lambda = Lambda::new(Concurrency::Account(1), |function, _| {
            let function = function.to_owned();
            Box::new(move |mut event: Value| {
                event["function"] = json!(function);
                async move { Ok(json!({"statusCode": 201, "body": event.to_string()})) }
            })
        });
        let (method, uri) = line.split_once(' ').unwrap();
        let mut request =
            Request::builder().method(method).uri(uri).header(CONTENT_TYPE, "application/json");
        if let Some(name) = bearer {
            request = request.header("Authorization", format!("Bearer {name}").into_bytes());
        }
        let response =
            Gateway::new(lambda).handle(request.body(body.to_vec().into()).unwrap()).await;
        (response.status().as_u16(), serde_json::from_slice(response.body()).unwrap())
    }

    #[tokio::test]
    async fn a_request_becomes_an_event_for_its_function() {
        let (status, event) =
            echo("POST /wallets/a%2Fb/spend?x=1&x=%32", Some("민준"), b"{}").await;
        assert_eq!((status, &event["function"]), (201, &json!("charge")));
        assert_eq!(event["routeKey"], "POST /wallets/{customer}/spend");
        assert_eq!(event["rawPath"], "/wallets/a%2Fb/spend");
        assert_eq!(event["pathParameters"], json!({"customer": "a/b"}));
        assert_eq!(event["queryStringParameters"], json!({"x": "1,2"}));
        assert_eq!(event["requestContext"]["authorizer"]["jwt"]["claims"], json!({"sub": "민준"}));
        assert_eq!(event["body"], "{}");
        let (_, binary) = echo("POST /reservations", Some("alice"), &[0xff]).await;
        assert_eq!((&binary["body"], &binary["isBase64Encoded"]), (&json!("/w=="), &json!(true)));
    }

    #[tokio::test]
    async fn the_operator_has_the_scope_and_public_routes_carry_no_claims() {
        let (_, private) = echo("PUT /listings/gala", Some("operator"), b"").await;
        let claims = &private["requestContext"]["authorizer"]["jwt"]["claims"];
        assert_eq!(claims["scope"], "holdfast/operate");
        let (_, public) = echo("GET /listings/gala", Some("operator"), b"").await;
        assert_eq!(public["requestContext"].get("authorizer"), None);
    }

    #[tokio::test]
    async fn refusals_are_problems() {
        let long = "x".repeat(MAX_PAYLOAD_BYTES);
        for (line, bearer, body, status, code) in [
            ("GET /wallets/me", None, "", 401, "unauthenticated"),
            ("GET /wallets/me", Some(" "), "", 401, "unauthenticated"),
            ("GET /wallets/", Some("alice"), "", 404, "not_found"),
            ("DELETE /wallets/me", Some("alice"), "", 405, "invalid_request"),
            ("POST /reservations", Some("alice"), &long, 413, "too_large"),
            ("GET /wallets/me", Some(&long[..MAX_HEAD_BYTES]), "", 413, "too_large"),
        ] {
            let (answered, problem) = echo(line, bearer, body.as_bytes()).await;
            assert_eq!((answered, &problem["code"]), (status, &json!(code)), "{line}");
        }
    }
}
