//! The health check.

use serde_json::json;

use super::{Access, Answer, Docs, Endpoint, NoBody, Nothing, Reply, Request, Route};
use crate::{
    Function,
    views::{HealthView, SignInView},
};

pub struct Health;

impl Endpoint for Health {
    const ROUTE: Route =
        Route::new("GET", "/health", Function::Catalog, Access::Public, "See that the API answers");
    type Path = ();
    type Query = Nothing;
    type Body = NoBody;
    type Reply = HealthView;

    fn docs() -> Docs {
        Docs::new("It does not touch the table.", json!({"status": "ok", "currency": "KRW"}))
    }

    async fn handle(request: &Request<'_>, _: (), _: Nothing, _: NoBody) -> Answer<HealthView> {
        let settings = &request.app.settings;
        let client_id = settings.console_client.clone();
        let sign_in = settings.issuer.clone().map(|issuer| SignInView { issuer, client_id });
        Ok(Reply::ok(&HealthView { status: "ok", currency: settings.currency.clone(), sign_in }))
    }
}
