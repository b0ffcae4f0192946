//! The console's one page. All that differs between stacks is in it: its settings and its policy.

use std::collections::BTreeSet;

use axum::routing::MethodRouter;
use holdfast_rules::ROLES;
use reqwest::Url;
use serde::Serialize;
use serde_json::json;

use crate::{oidc::Provider, web};

const HTML: &str = include_str!("../../web/page/console/index.html");
pub const DEFAULT_SCOPE: &str = "openid profile";

pub struct Page {
    /// `None` where `dev` serves both the API and the page.
    pub api: Option<String>,
    /// `None` where tokens are names.
    pub sign_in: Option<SignIn>,
}

#[derive(Serialize)]
pub struct SignIn {
    #[serde(flatten)]
    pub provider: Provider,
    pub client_id: String,
    pub scope: String,
}

impl Page {
    pub fn html(&self) -> String {
        let local_tokens = Vec::from_iter(ROLES.iter().map(|role| role.local_token));
        let settings =
            json!({"api": self.api, "sign_in": self.sign_in, "local_tokens": local_tokens});
        HTML.replacen("$POLICY", &attribute(&self.policy()), 1).replacen(
            "$SETTINGS",
            &attribute(&settings.to_string()),
            1,
        )
    }

    pub fn route<S: Clone + Send + Sync + 'static>(&self) -> MethodRouter<S> {
        web::page(&self.policy(), self.html())
    }

    fn policy(&self) -> String {
        let provider = self.sign_in.iter().map(|sign_in| &sign_in.provider);
        let endpoints =
            provider.flat_map(|it| [Some(&it.token_endpoint), it.revocation_endpoint.as_ref()]);
        let called = endpoints.flatten().chain(&self.api).filter_map(|url| Url::parse(url).ok());
        let mut sources = BTreeSet::from_iter(called.map(|url| url.origin().ascii_serialization()));
        sources.insert("'self'".into());
        web::policy(&Vec::from_iter(sources).join(" "))
    }
}

fn attribute(text: &str) -> String {
    text.replace('&', "&amp;").replace('"', "&quot;").replace('<', "&lt;")
}
