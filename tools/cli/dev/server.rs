//! The two ports: the API, and the AWS services behind it.

use std::{io::ErrorKind, net::Ipv4Addr};

use anyhow::{Context, Result, bail};
use axum::{
    Json, Router,
    body::{Body, Bytes, to_bytes},
    extract::{DefaultBodyLimit, Query, Request, State, rejection::QueryRejection},
    http::{HeaderMap, HeaderValue, StatusCode, header::CONTENT_TYPE},
    middleware,
    response::{IntoResponse, Response},
    routing::{get, post},
    serve::ListenerExt,
};
use holdfast_local::{
    runtime::{self, MAX_PAYLOAD_BYTES},
    transport,
};
use serde::Deserialize;
use tokio::net::{TcpListener, TcpSocket};

use super::{Dev, cors, guard, services::Services};
use crate::console::page::Page;

/// Room for a crowd that connects all at once.
const BACKLOG: u32 = 4096;
/// DynamoDB's limit on a request.
const MAX_CALL_BYTES: usize = 16 * 1024 * 1024;

/// Dev's own routes. All else goes to the gateway.
pub fn api(dev: Dev, console: &Page, origins: &[HeaderValue]) -> Router {
    Router::new()
        .route("/dev/events", get(events))
        .merge(crate::openapi::routes())
        .merge(super::page::routes(console))
        .fallback(gateway)
        .layer(cors::layer(origins))
        .with_state(dev)
}

pub fn table(services: Services) -> Router {
    Router::new()
        .route("/", post(aws_call))
        .layer(DefaultBodyLimit::max(MAX_CALL_BYTES))
        .with_state(services)
}

pub fn listen(port: u16, flag: &str) -> Result<TcpListener> {
    let socket = TcpSocket::new_v4()?;
    // Lets a restart have its port back at once. On Windows it would let two servers share one.
    socket.set_reuseaddr(cfg!(unix))?;
    match socket.bind((Ipv4Addr::LOCALHOST, port).into()).and_then(|()| socket.listen(BACKLOG)) {
        Err(error) if error.kind() == ErrorKind::AddrInUse => {
            bail!(
                "port {port} is in use: choose another with {flag}, or any free one with {flag} 0"
            )
        }
        listener => listener.with_context(|| format!("cannot listen on port {port} ({flag})")),
    }
}

pub fn url(listener: &TcpListener) -> Result<String> {
    Ok(format!("http://{}", listener.local_addr()?))
}

/// Serves programs, its own pages and those of `origins`.
pub async fn serve(listener: TcpListener, router: Router, origins: Vec<HeaderValue>) {
    let listener = listener.tap_io(|stream| _ = stream.set_nodelay(true));
    let router = router.layer(middleware::from_fn_with_state(origins, guard::known_origins_only));
    axum::serve(listener, router).await.expect("axum retries a failed accept");
}

pub fn problem(status: u16, code: &str, detail: &str) -> Response {
    runtime::problem(status, code, detail).map(Body::from)
}

async fn gateway(State(dev): State<Dev>, request: Request) -> Response {
    let (head, body) = request.into_parts();
    match to_bytes(body, MAX_PAYLOAD_BYTES).await {
        Ok(body) => dev.gateway.handle(Request::from_parts(head, body)).await.map(Body::from),
        Err(_) => problem(413, "too_large", "the body is cut short or over Lambda's limit of 6 MB"),
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Since {
    #[serde(default)]
    after: u64,
}

async fn events(State(dev): State<Dev>, since: Result<Query<Since>, QueryRejection>) -> Response {
    match since {
        Ok(since) => Json(dev.events.after(since.after)).into_response(),
        Err(rejection) => problem(400, "invalid_request", &rejection.body_text()),
    }
}

async fn aws_call(State(services): State<Services>, headers: HeaderMap, body: Bytes) -> Response {
    let target = headers.get(transport::TARGET).and_then(|target| target.to_str().ok());
    let (status, body) =
        services.call(transport::operation_of(target.unwrap_or_default()), &body).await;
    let status = StatusCode::from_u16(status).expect("an HTTP status");
    (status, [(CONTENT_TYPE, transport::CONTENT_TYPE)], body).into_response()
}
