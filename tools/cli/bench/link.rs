//! The three ways to an API: a local dev, a deployed stack, and the simulator.

use std::{net::IpAddr, time::Duration};

use anyhow::{Context, Result, anyhow, ensure};
use aws_smithy_runtime_api::client::orchestrator::HttpRequest;
use axum::{
    body::Bytes,
    http::{
        HeaderValue, Request,
        header::{AUTHORIZATION, RETRY_AFTER},
    },
};
use holdfast_sim::World;
use reqwest::{Url, redirect::Policy};
use tokio::{sync::Mutex, time::timeout};

use crate::fetch;

/// Longer than the gateway waits for a function.
const TIMEOUT: Duration = Duration::from_secs(60);

pub fn parse_url(text: &str) -> Result<Url, &'static str> {
    let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    let mut url = url.ok_or("expected a URL such as https://api.example.com")?;
    let has_user = !url.username().is_empty() || url.password().is_some();
    if has_user || url.query().is_some() || url.fragment().is_some() {
        return Err("expected the API's address alone, with no user, query or fragment");
    }
    if url.scheme() == "https" {
        return Ok(url);
    }
    if url.host_str() == Some("localhost") {
        url.set_host(Some("127.0.0.1")).expect("a host");
    }
    let address = url.host_str().unwrap_or_default().trim_matches(['[', ']']).parse::<IpAddr>();
    match address {
        Ok(address) if address.is_loopback() => Ok(url),
        _ => Err("http is for loopback only, since it would expose the token; use https"),
    }
}

/// Without `Debug` or `Display`, so that it cannot be printed.
pub struct Token(String);

impl Token {
    pub fn parse(text: &str) -> Result<Self> {
        let token = text.trim().trim_start_matches("Bearer ");
        let is_one_word = !token.is_empty() && token.bytes().all(|byte| byte.is_ascii_graphic());
        ensure!(is_one_word, "the token must be one word of ASCII, with nothing around it");
        Ok(Self(token.into()))
    }
}

#[derive(Debug)]
pub struct Answer {
    pub status: u16,
    pub retry_after: Duration,
    pub body: Bytes,
}

impl Answer {
    fn new(status: u16, retry_after: Option<&str>, body: Bytes) -> Self {
        let seconds = retry_after.and_then(|it| it.parse().ok()).unwrap_or(0);
        Self { status, retry_after: Duration::from_secs(seconds), body }
    }
}

pub enum Link {
    /// Each call is sent under the name of its caller.
    Dev(reqwest::Client),
    /// Each call is sent with the operator's token.
    Stack(Stack),
    Simulated(World),
}

impl Link {
    pub fn dev() -> Result<Self> {
        // Neither a proxy nor a redirect may lead the load elsewhere.
        let http = reqwest::Client::builder().no_proxy().redirect(Policy::none());
        Ok(Self::Dev(http.timeout(TIMEOUT).build()?))
    }

    pub fn stack(url: &Url, token: Token) -> Self {
        let origin = url.origin().ascii_serialization();
        Self::Stack(Stack { origin, token, idle: Mutex::default() })
    }

    pub fn is_dev(&self) -> bool {
        matches!(self, Self::Dev(_))
    }

    pub async fn send(&self, request: Request<Bytes>) -> Result<Answer> {
        let (head, body) = match self {
            Self::Dev(http) => {
                let response = http.execute(request.try_into()?).await?;
                ((response.status(), response.headers().clone()), response.bytes().await?)
            }
            Self::Simulated(world) => {
                let (head, body) = world.handle(request).await.into_parts();
                ((head.status, head.headers), body)
            }
            Self::Stack(stack) => return stack.send(request).await,
        };
        let (status, headers) = head;
        let retry_after = headers.get(RETRY_AFTER).and_then(|it| it.to_str().ok());
        Ok(Answer::new(status.as_u16(), retry_after, body))
    }
}

pub struct Stack {
    origin: String,
    token: Token,
    /// A client serves one request at a time. Otherwise HTTP/2 would put a whole crowd on one
    /// connection, of which a server takes only so many.
    idle: Mutex<Vec<fetch::Client>>,
}

impl Stack {
    async fn send(&self, mut request: Request<Bytes>) -> Result<Answer> {
        let Token(token) = &self.token;
        let mut bearer = HeaderValue::try_from(format!("Bearer {token}"))?;
        bearer.set_sensitive(true);
        request.headers_mut().insert(AUTHORIZATION, bearer);
        let request = HttpRequest::try_from(request.map(Into::into))?;

        let client = self.idle.lock().await.pop().unwrap_or_else(|| fetch::client(&self.origin));
        let sent = timeout(TIMEOUT, client.invoke(request)).await.context("it timed out")?;
        let reply = sent.map_err(|error| anyhow!("{}", anyhow!(error).root_cause()))?;
        let mut answer = Answer::new(reply.status, reply.headers.get(RETRY_AFTER), reply.body);
        self.idle.lock().await.push(client);
        if answer.status >= 300 {
            // It may be printed, and a server may quote what it refuses.
            answer.body = String::from_utf8_lossy(&answer.body).replace(token, "…").into();
        }
        Ok(answer)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_loopback_is_a_target_without_tls() {
        for (url, parsed) in [
            ("http://localhost:3000/", Some("http://127.0.0.1:3000/")),
            ("http://[::1]:3000", Some("http://[::1]:3000/")),
            ("https://api.example.invalid/staging", Some("https://api.example.invalid/staging")),
            ("http://192.0.2.1:3000", None),
            ("http://127.0.0.1@example.invalid", None),
            ("http://localhost.example.invalid", None),
            ("https://example.invalid/?stage=1", None),
            ("127.0.0.1:3000", None),
        ] {
            assert_eq!(parse_url(url).ok().as_ref().map(Url::as_str), parsed, "{url}");
        }
    }
}
