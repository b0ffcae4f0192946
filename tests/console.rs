//! `holdfast console`, and dev's CORS for it. tests/browser drives the page and its sign-in.

use std::fs;
use std::path::Path;

use crate::support::{DevProcess, holdfast};

fn export(api: &str, folder: &Path) -> Result<(), String> {
    let run = holdfast(&["console", "--url", api, "--export"]).arg(folder).output().unwrap();
    if run.status.success() { Ok(()) } else { Err(String::from_utf8(run.stderr).unwrap()) }
}

#[tokio::test]
async fn an_export_has_the_console_and_none_of_the_shop() {
    let dev = DevProcess::start(&["--memory", "--no-demo"]);
    let folder = dev.folder.path().join("staff");
    export(&dev.url, &folder).unwrap();
    // An upgrade writes over the last one.
    export(&format!("{}/", dev.url), &folder).unwrap();

    let page = fs::read_to_string(folder.join("index.html")).unwrap();
    assert!(page.contains(&format!("connect-src 'self' {};", dev.url)), "{page}");
    assert!(folder.join("page/console/door/qr-licences.txt").exists());
    assert!(!folder.join("page/dev.js").exists());
}

#[tokio::test]
async fn an_export_is_refused_with_its_cause() {
    let mut dev = DevProcess::start(&["--memory", "--no-demo"]);
    let folder = dev.folder.path().to_owned();
    let refused = |api: &str, cause: &str| {
        let error = export(api, &folder).unwrap_err();
        assert!(error.contains(cause), "{error}");
    };
    fs::write(folder.join("index.html"), "the shop").unwrap();
    refused(&dev.url, "is some other page");
    refused(&format!("{}/v1", dev.url), "status 404");
    refused("staging", "is not a URL");
    dev.kill();
    refused(&dev.url, "does not answer");
    assert_eq!(fs::read_to_string(folder.join("index.html")).unwrap(), "the shop");
}

#[tokio::test]
async fn dev_lets_in_the_pages_of_the_origins_that_it_is_given() {
    let (console, shop) = ("http://localhost:3001", "http://localhost:5173");
    for (args, allowed) in [
        (&["--memory"][..], Some(console)),
        (&["--memory", "--cors-origins", shop], Some(shop)),
        (&["--memory", "--cors-origins"], None),
    ] {
        let dev = DevProcess::start(args);
        for origin in [console, shop] {
            let reply = dev.anonymous().get("/health").header("origin", origin).await;
            let allowed = allowed.filter(|allowed| *allowed == origin);
            assert_eq!(reply.header("access-control-allow-origin"), allowed);
            reply.expect(if allowed.is_some() { 200 } else { 403 });
        }
    }
}
