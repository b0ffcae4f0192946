//! `--cors-origins`: the template's CORS settings, so that what a page may do here it may on AWS.

use std::str::FromStr;

use anyhow::{Result, ensure};
use axum::http::{HeaderName, HeaderValue, Method};
use holdfast_local::template::Template;
use reqwest::Url;
use tower_http::cors::CorsLayer;

pub fn layer(origins: &[HeaderValue]) -> CorsLayer {
    CorsLayer::new()
        .allow_origin(origins.to_vec())
        .allow_methods(listed::<Method>("AllowMethods"))
        .allow_headers(listed::<HeaderName>("AllowHeaders"))
        .expose_headers(listed::<HeaderName>("ExposeHeaders"))
}

fn listed<T: FromStr>(setting: &str) -> Vec<T> {
    let api = &Template::get().document["Resources"]["Api"]["Properties"];
    let names = api["CorsConfiguration"]["Fn::If"][1][setting].as_array();
    let parsed = names.and_then(|names| names.iter().map(|it| it.as_str()?.parse().ok()).collect());
    parsed.expect("the template lists methods and headers")
}

pub fn parse_origin(text: &str) -> Result<HeaderValue> {
    let origin = Url::parse(text).map(|url| url.origin().ascii_serialization());
    ensure!(origin.is_ok_and(|it| it == text), "expected an origin such as http://localhost:5173");
    Ok(text.parse()?)
}
