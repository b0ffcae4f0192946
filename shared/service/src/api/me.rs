//! What a token may do, so that a page can offer only that.

use std::collections::BTreeSet;

use holdfast_rules::{CustomerId, Permission};
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::json;

use super::{Access, Answer, Docs, Endpoint, NoBody, Nothing, Reply, Request, Route};
use crate::Function;

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Me")]
pub struct MeView {
    pub id: CustomerId,
    /// Any of `operator`, `support`, `catalog` and `door`. A customer has none.
    pub roles: Vec<&'static str>,
    /// Those of all the roles together.
    pub permissions: BTreeSet<Permission>,
}

pub struct GetMe;

impl Endpoint for GetMe {
    const ROUTE: Route =
        Route::new("GET", "/me", Function::Catalog, Access::Token, "See the caller's roles");
    type Path = ();
    type Query = Nothing;
    type Body = NoBody;
    type Reply = MeView;

    fn docs() -> Docs {
        let me = json!({"id": "door", "roles": ["door"], "permissions": ["redeem"]});
        Docs::new("It does not touch the table.", me)
    }

    async fn handle(request: &Request<'_>, _: (), _: Nothing, _: NoBody) -> Answer<MeView> {
        let roles = request.roles();
        Ok(Reply::ok(&MeView {
            id: request.caller()?.customer.clone(),
            roles: roles.iter().map(|role| role.local_token).collect(),
            permissions: roles.iter().flat_map(|role| role.permissions).copied().collect(),
        }))
    }
}
