//! Keeps other sites' pages out. Locally anyone may be the operator, and a browser will send a
//! request to loopback for any page that asks.

use std::net::IpAddr;

use axum::extract::{Request, State};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderValue};
use axum::middleware::Next;
use axum::response::Response;

use super::server::problem;

pub async fn known_origins_only(
    State(allowed): State<Vec<HeaderValue>>,
    request: Request,
    next: Next,
) -> Response {
    match check(request.headers(), &allowed) {
        Ok(()) => next.run(request).await,
        Err(detail) => problem(403, "forbidden", detail),
    }
}

fn check(headers: &HeaderMap, allowed: &[HeaderValue]) -> Result<(), &'static str> {
    let header = |name| headers.get(name).map(|value| value.to_str().unwrap_or_default());
    let host = header("host").unwrap_or_default();
    if !host.parse().is_ok_and(|authority: Authority| cannot_be_rebound(authority.host())) {
        return Err(
            "holdfast dev answers only as localhost or 127.0.0.1; the Host header is neither",
        );
    }
    let foreign = match (header("origin"), header("sec-fetch-site")) {
        (Some(origin), _) if allowed.iter().any(|it| it == origin) => false,
        (Some(origin), _) => origin.strip_prefix("http://") != Some(host),
        // Images, scripts and frames send no Origin. Following a link here is harmless.
        (None, Some("cross-site" | "same-site")) => header("sec-fetch-dest") != Some("document"),
        (None, _) => false,
    };
    if foreign {
        Err("holdfast dev refuses requests from the pages of other origins; see --cors-origins")
    } else {
        Ok(())
    }
}

/// A site can point a name of its own at 127.0.0.1, and so become the same origin. Not these.
fn cannot_be_rebound(host: &str) -> bool {
    host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok()
        || ["localhost", "host.docker.internal"].iter().any(|name| host.eq_ignore_ascii_case(name))
}
