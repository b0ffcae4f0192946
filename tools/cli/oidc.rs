//! OpenID Connect discovery.

use anyhow::{Context, Result, ensure};
use reqwest::Url;
use serde::{Deserialize, Serialize};

use crate::fetch;

#[derive(Deserialize, Serialize)]
pub struct Provider {
    pub issuer: String,
    pub authorization_endpoint: String,
    pub token_endpoint: String,
    pub jwks_uri: String,
    pub revocation_endpoint: Option<String>,
    pub end_session_endpoint: Option<String>,
}

impl Provider {
    pub async fn discover(issuer: &str) -> Result<Provider> {
        secure_url(issuer)?;
        let url = format!("{}/.well-known/openid-configuration", issuer.trim_end_matches('/'));
        let provider: Provider =
            fetch::json(&url).await.context("cannot read the issuer's OpenID configuration")?;
        ensure!(provider.issuer == issuer, "{url} is of {:?}, not of {issuer:?}", provider.issuer);

        let required =
            [&provider.authorization_endpoint, &provider.token_endpoint, &provider.jwks_uri];
        let optional = provider.revocation_endpoint.iter().chain(&provider.end_session_endpoint);
        for endpoint in required.into_iter().chain(optional) {
            secure_url(endpoint)?;
        }
        Ok(provider)
    }
}

/// A URL that a token may be sent to.
pub fn secure_url(text: &str) -> Result<Url> {
    let url = Url::parse(text).with_context(|| format!("{text:?} is not a URL"))?;
    let is_secure = url.scheme() == "https" || url.scheme() == "http" && is_loopback(&url);
    ensure!(is_secure, "{text:?} must start with https://, unless it is on this machine");
    Ok(url)
}

pub fn is_loopback(url: &Url) -> bool {
    matches!(url.host_str(), Some("localhost" | "127.0.0.1"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_token_leaves_this_machine_only_over_tls() {
        for url in ["https://id.example.invalid", "http://localhost:9400", "http://127.0.0.1"] {
            assert!(secure_url(url).is_ok(), "{url}");
        }
        for url in ["http://id.example.invalid", "http://localhost@example.invalid", "javascript:1"]
        {
            assert!(secure_url(url).is_err(), "{url}");
        }
    }
}
