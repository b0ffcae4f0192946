//! A `GET` of JSON, over the SDK's HTTP client because that one has TLS.

use std::{convert::Infallible, time::Duration};

use anyhow::{Context, Result, ensure};
use aws_config::timeout::TimeoutConfig;
use aws_smithy_runtime::client::orchestrator::operation::Operation;
use aws_smithy_runtime_api::client::orchestrator::{HttpRequest, OrchestratorError};
use aws_smithy_runtime_api::http::Headers;
use holdfast_shared::https_client;
use reqwest::Url;
use serde::de::DeserializeOwned;

const TIMEOUT: Duration = Duration::from_secs(15);

pub async fn json<T: DeserializeOwned>(url: &str) -> Result<T> {
    let (status, _, body) = get(url, None).await?;
    ensure!(status == 200, "{url} answers with status {status}");
    serde_json::from_slice(&body).with_context(|| format!("{url} gives an unexpected answer"))
}

/// Whether a browser would let a page of that origin read the answer.
pub async fn allows_origin(url: &str, origin: &str) -> Result<bool> {
    let (_, headers, _) = get(url, Some(origin)).await?;
    Ok(headers.get("access-control-allow-origin").is_some_and(|it| it == origin || it == "*"))
}

async fn get(url: &str, origin: Option<&str>) -> Result<(u16, Headers, Vec<u8>)> {
    let mut request = HttpRequest::get(url)?;
    if let Some(origin) = origin {
        request.headers_mut().try_insert("origin", origin.to_owned())?;
    }
    let operation = Operation::builder()
        .service_name("holdfast")
        .operation_name("get")
        .http_client(https_client())
        .endpoint_url(&Url::parse(url)?.origin().ascii_serialization())
        .no_auth()
        .no_retry()
        .timeout_config(TimeoutConfig::disabled())
        .serializer(|request: HttpRequest| Ok(request))
        .deserializer(|reply| {
            let body = reply.body().bytes().unwrap_or_default().to_vec();
            let reply = (reply.status().as_u16(), reply.headers().clone(), body);
            Ok::<_, OrchestratorError<Infallible>>(reply)
        })
        .build();
    let silent = || format!("{url} does not answer");
    let reply = tokio::time::timeout(TIMEOUT, operation.invoke(request)).await;
    reply.with_context(silent)?.with_context(silent)
}
