//! The demo shop and the console, and the two routes that the shop needs besides the API and the
//! event feed.

use std::sync::Arc;

use axum::{
    Extension, Json, Router,
    extract::{DefaultBodyLimit, State},
    response::{IntoResponse, Redirect, Response},
    routing::{get, post},
};
use tokio::sync::Semaphore;

use super::{Dev, crowd, server::problem};
use crate::{console::page::Page, web};

const SHOP: &str = include_str!("../../web/page/index.html");

pub fn routes(console: &Page) -> Router<Dev> {
    let router = web::routes(web::CONSOLE).route("/console", console.route());
    if console.sign_in.is_some() {
        // The shop's customers and crowds have names for tokens.
        return router.route("/", get(Redirect::temporary("/console")));
    }
    let one_at_a_time = Extension(Arc::new(Semaphore::new(1)));
    let crowd = post(crowd::send).layer((one_at_a_time, DefaultBodyLimit::max(crowd::MAX_BYTES)));
    router
        .merge(web::routes(web::SHOP))
        .route("/", web::page(&web::policy("'self'"), SHOP.into()))
        .route("/dev/crowd", crowd)
        .route("/dev/audit", get(audit))
}

async fn audit(State(dev): State<Dev>) -> Response {
    match holdfast_audit::audit(&aws_sdk_dynamodb::Client::new(&dev.sdk), &dev.table).await {
        Ok(report) => Json(report).into_response(),
        Err(error) => problem(500, "internal", &format!("the audit could not run: {error:#}")),
    }
}
