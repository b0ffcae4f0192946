//! `holdfast console`: the staff console for one stack, served on loopback or written to a folder.

pub mod page;

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

use self::page::{DEFAULT_SCOPE, Page, SignIn};
use crate::dev::server;
use crate::oidc::{self, Provider};
use crate::{fetch, output, web};

/// The template's defaults, and dev's, allow a console here.
pub const DEFAULT_ORIGIN: &str = "http://localhost:3001";
const DEFAULT_PORT: u16 = 3001;

#[derive(clap::Args)]
pub struct Options {
    /// The stack's API, which is its output ApiUrl
    #[arg(long, value_name = "API")]
    url: String,
    /// Write the console to this folder, for any static host, instead of serving it
    #[arg(long, value_name = "DIR", conflicts_with = "port")]
    export: Option<PathBuf>,
    /// The port to serve it on; 0 picks a free one
    #[arg(long, default_value_t = DEFAULT_PORT)]
    port: u16,
    /// The console's client at your own issuer, if it is not the first of the stack's JwtAudience
    #[arg(long, value_name = "ID")]
    client_id: Option<String>,
    /// The scopes to ask for, separated by spaces
    #[arg(long, value_name = "SCOPES", default_value = DEFAULT_SCOPE)]
    scope: String,
}

#[derive(Deserialize)]
struct Health {
    sign_in: Option<Issuer>,
}

#[derive(Deserialize)]
struct Issuer {
    issuer: String,
    client_id: Option<String>,
}

pub async fn run(options: Options) -> Result<()> {
    let api = options.url.trim_end_matches('/');
    let page = Page { api: Some(api.into()), sign_in: sign_in(api, &options).await? };
    match &options.export {
        Some(folder) => export(&page, folder),
        None => serve(&page, api, options.port).await,
    }
}

/// Asks the stack where its staff sign in.
async fn sign_in(api: &str, options: &Options) -> Result<Option<SignIn>> {
    let is_local = oidc::is_loopback(&oidc::secure_url(api)?);
    let health: Health =
        fetch::json(&format!("{api}/health")).await.context("cannot reach the API (--url)")?;
    let Some(Issuer { issuer, client_id }) = health.sign_in else {
        ensure!(
            is_local,
            "{api} does not say where staff sign in: deploy this version to it first"
        );
        return Ok(None);
    };
    let client_id = options.client_id.clone().or(client_id).context(
        "the stack has no client for the console: set its parameter ConsoleUrls, or give --client-id",
    )?;
    let scope = options.scope.clone();
    ensure!(scope.split(' ').any(|name| name == "openid"), "--scope must include openid");
    Ok(Some(SignIn { provider: Provider::discover(&issuer).await?, client_id, scope }))
}

fn export(page: &Page, folder: &Path) -> Result<()> {
    let html = page.html();
    let index = folder.join("index.html");
    let is_foreign = |old: String| !old.contains(r#"<meta name="holdfast""#);
    ensure!(
        !fs::read_to_string(&index).is_ok_and(is_foreign),
        "{} is some other page: choose another folder",
        index.display()
    );
    for &(name, content) in web::CONSOLE.iter().chain([&("index.html", html.as_bytes())]) {
        let path = folder.join(name);
        fs::create_dir_all(path.parent().expect("a file in the folder"))
            .and_then(|()| fs::write(&path, content))
            .with_context(|| format!("cannot write {}", path.display()))?;
    }
    let advice = "Serve it over HTTPS. Add its address to the stack's ConsoleUrls, or to your \
        issuer's callbacks, and its origin to CorsOrigins.";
    output::say(format!("The console is in {}.\n{advice}", folder.display()))
}

async fn serve(page: &Page, api: &str, port: u16) -> Result<()> {
    let listener = server::listen(port, "--port")?;
    // Cognito takes a callback without TLS by this name only.
    let origin = format!("http://localhost:{}", listener.local_addr()?.port());
    if !fetch::allows_origin(&format!("{api}/health"), &origin).await? {
        let setting = "the stack's CorsOrigins, or dev's --cors-origins";
        eprintln!("warning: the console cannot call the API until {origin} is in {setting}");
    }
    output::say(format!("The console for {api} is at {origin}/"))?;
    server::serve(listener, web::routes(web::CONSOLE).route("/", page.route()), Vec::new()).await;
    Ok(())
}
