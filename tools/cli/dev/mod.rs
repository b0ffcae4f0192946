//! `holdfast dev`: the whole stack in one process, on loopback.

mod cors;
mod crowd;
mod demo;
pub mod events;
mod guard;
mod jwt;
mod page;
mod realistic;
pub(crate) mod server;
mod services;
mod stream;
mod terminal;
pub mod workers;

use std::{path::PathBuf, sync::Arc};

use anyhow::{Context, Result, bail};
use aws_config::SdkConfig;
use axum::http::HeaderValue;
use holdfast_local::{
    engine::Engine,
    runtime::{Concurrency, Gateway, Handler, Lambda, Variables},
    template::Template,
};
use holdfast_shared::system_time;
use tokio::task::JoinSet;

use self::{
    events::EventBus,
    jwt::Verifier,
    services::{Cards, Services},
};
use crate::{
    connection::{Connection, DEFAULT_TABLE, DEFAULT_TABLE_PORT, parse_endpoint},
    console::{
        self,
        page::{DEFAULT_SCOPE, Page, SignIn},
    },
    oidc::Provider,
    table,
};

/// Enough environments for requests to race, and few enough that a crowd costs little memory.
const CONCURRENCY: Concurrency = Concurrency::Queued(64);

#[derive(clap::Args)]
pub struct Options {
    /// The API's port; 0 picks a free one
    #[arg(long, default_value_t = 3000)]
    port: u16,
    /// The port of the embedded engine's DynamoDB API; 0 picks a free one
    #[arg(long, value_name = "PORT", default_value_t = DEFAULT_TABLE_PORT)]
    table_port: u16,
    /// The file that keeps the data
    #[arg(long, value_name = "PATH", default_value = ".holdfast/data.sqlite", group = "storage")]
    data: PathBuf,
    /// Keep the data in memory only
    #[arg(long, group = "storage")]
    memory: bool,
    /// Use this DynamoDB endpoint instead of the embedded engine and its port
    #[arg(long, value_name = "URL", value_parser = parse_endpoint, group = "storage")]
    endpoint: Option<String>,
    /// The table's name; it is created if it is missing
    #[arg(long, value_name = "NAME", default_value = DEFAULT_TABLE)]
    table: String,
    /// Leave out the demo listings
    #[arg(long)]
    no_demo: bool,
    /// Add the simulator's latency, conflicts, throttling and cold starts
    #[arg(long, conflicts_with = "endpoint")]
    realistic: bool,
    /// Take this OpenID provider's tokens instead of names, and check them as the gateway does
    #[arg(long, value_name = "URL", requires = "audience")]
    issuer: Option<String>,
    /// The audiences that the issuer's tokens may be for. The console signs in as the first
    #[arg(long, value_name = "IDS", value_delimiter = ',', requires = "issuer")]
    audience: Vec<String>,
    /// Other origins whose pages may call the API. With no value, none may
    #[arg(long, value_name = "ORIGINS", value_delimiter = ',', num_args = 0..)]
    #[arg(value_parser = cors::parse_origin, default_value = console::DEFAULT_ORIGIN)]
    cors_origins: Vec<HeaderValue>,
}

/// The running stack, as dev's own routes see it.
#[derive(Clone)]
pub struct Dev {
    pub gateway: Gateway,
    pub events: EventBus,
    /// Reaches the table, wherever it is.
    pub sdk: SdkConfig,
    pub table: String,
}

/// Serves until the process ends. Every answered write is already stored, so any signal will do.
pub async fn run(options: Options) -> Result<()> {
    let Options { port, table_port, data, memory, endpoint, table, no_demo, realistic, .. } =
        &options;
    let cards = Cards::from_env()?;
    let (sign_in, verifier) = trust_issuer(&options).await?.unzip();
    let engine = match (endpoint, memory) {
        (Some(_), _) => None,
        (None, true) => Some(Engine::memory()?),
        (None, false) => Some(Engine::open(data)?),
    };
    let api_listener = server::listen(*port, "--port")?;
    let table_listener =
        engine.as_ref().map(|_| server::listen(*table_port, "--table-port")).transpose()?;
    let api_url = server::url(&api_listener)?;
    let table_url = table_listener.as_ref().map(server::url).transpose()?;
    let connection =
        Connection { endpoint: table_url.or(endpoint.clone()), table: table.clone(), aws: false };

    let events = EventBus::default();
    let variables = variables(table, cards.is_some(), sign_in.as_ref());
    let services = Services::new(engine.clone(), events.clone(), cards);
    let outside = connection.sdk_config().await?;
    let (sdk, workers_sdk) =
        (services.sdk_config(&outside), services.urgent().sdk_config(&outside));
    table::create(&sdk, table).await.with_context(|| connection.unusable())?;

    let start = {
        let (sdk, workers_sdk, variables) = (sdk.clone(), workers_sdk.clone(), variables.clone());
        move |function: &str| {
            let routed = Template::get().routes.iter().any(|route| route.function == function);
            let sdk = if routed { &sdk } else { &workers_sdk };
            Handler::new(function, sdk, &variables, Arc::new(system_time), fastrand::u64(..))
        }
    };
    let sweeper = start("sweep")?;
    let recorded = sweeper.app.store.record_currency().await;
    recorded
        .context("cannot use this data: set HOLDFAST_CURRENCY to match, or choose other data")?;
    let (mut gateway, mut tasks) = match engine {
        Some(engine) if *realistic => {
            (realistic::start(engine, table, variables, &sdk), JoinSet::new())
        }
        engine => {
            let lambda = Lambda::new(CONCURRENCY, move |function, _| {
                Box::new(start(function).expect("the same settings started the sweep"))
            });
            let tasks = workers::start(&workers_sdk, table, &lambda, sweeper, engine).await;
            (Gateway::new(lambda), tasks.with_context(|| connection.unusable())?)
        }
    };
    if !no_demo {
        demo::seed(&gateway).await?;
    }
    if let Some(verifier) = verifier {
        gateway = gateway.with_authorizer(move |token| verifier.verify(token));
    }
    let dev = Dev { gateway, events, sdk, table: table.clone() };

    terminal::start(terminal::banner(&options, &api_url, &connection.place()), dev.events.clone());
    let api = server::api(dev, &Page { api: None, sign_in }, &options.cors_origins);
    tasks.spawn(server::serve(api_listener, api, options.cors_origins));
    if let Some(listener) = table_listener {
        tasks.spawn(server::serve(listener, server::table(services), Vec::new()));
    }
    tasks.join_next().await.transpose()?;
    bail!("a worker has stopped")
}

async fn trust_issuer(options: &Options) -> Result<Option<(SignIn, Verifier)>> {
    let Some((issuer, client_id)) = options.issuer.as_ref().zip(options.audience.first()) else {
        return Ok(None);
    };
    let provider = Provider::discover(issuer).await?;
    let verifier = Verifier::new(&provider, options.audience.clone()).await?;
    let sign_in = SignIn { provider, client_id: client_id.clone(), scope: DEFAULT_SCOPE.into() };
    Ok(Some((sign_in, verifier)))
}

fn variables(table: &str, cards: bool, sign_in: Option<&SignIn>) -> Variables {
    let mut variables = Variables::new(table);
    if let Some(SignIn { provider, client_id, .. }) = sign_in {
        variables = variables.with("HOLDFAST_ISSUER", &provider.issuer);
        variables = variables.with("HOLDFAST_CONSOLE_CLIENT", client_id);
    }
    for name in ["HOLDFAST_CURRENCY", "HOLDFAST_STRIPE_URL"] {
        variables = variables.with(name, &std::env::var(name).unwrap_or_default());
    }
    variables.with("HOLDFAST_STRIPE_SECRET", if cards { "local" } else { "" })
}
