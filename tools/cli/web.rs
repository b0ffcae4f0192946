//! The files of `tools/web/page`, built into the program, and the headers that they are served with.

use axum::{
    Router,
    body::Bytes,
    http::header::{CACHE_CONTROL, CONTENT_SECURITY_POLICY, CONTENT_TYPE, X_CONTENT_TYPE_OPTIONS},
    routing::{MethodRouter, get},
};

/// Each file's path from the page, and its content.
pub type Files = &'static [(&'static str, &'static [u8])];

macro_rules! embed {
    ($($name:literal)+) => {
        &[$((concat!("page/", $name), include_bytes!(concat!("../web/page/", $name))),)+]
    };
}

/// All that the console needs. The shop uses those outside `console/` too.
pub const CONSOLE: Files = embed! {
    "api.d.ts" "base.css" "client.js" "dom.js" "icon.svg" "parts.css" "passes.js" "pen.js"
    "seat-map.js" "tasks.js" "words.js"
    "console/console.css" "console/dialog.js" "console/main.js" "console/parts.js"
    "console/sign-in.js" "console/stack.js"
    "console/door/camera.js" "console/door/qr-licences.txt" "console/door/qr.wasm"
    "console/door/verdict.js" "console/door/view.js"
    "console/listings/calendar.js" "console/listings/cancel.js" "console/listings/create.js"
    "console/listings/list.js" "console/listings/listing.js" "console/listings/seats.js"
    "console/listings/stock.js"
    "console/orders/actions.js" "console/orders/change.js" "console/orders/order.js"
    "console/orders/refund.js" "console/orders/search.js"
    "console/sales/chart.js" "console/sales/view.js"
};

pub const SHOP: Files = embed! {
    "catalog.js" "dev.js" "main.js" "scenarios.js" "stampede.js"
    "buy/account.js" "buy/events.js" "buy/nights.js" "buy/queue.js" "buy/seats.js" "buy/shopper.js"
    "buy/stock.js" "buy/view.js"
};

/// Nothing from elsewhere, nothing inline, and no way to turn a string into markup. WebAssembly
/// reads QR codes, `data:` images show them, and `connect` is all that a script may call.
pub fn policy(connect: &str) -> String {
    format!(
        "default-src 'none'; script-src 'self' 'wasm-unsafe-eval'; style-src 'self'; \
         img-src 'self' data:; connect-src {connect}; base-uri 'none'; form-action 'none'; \
         require-trusted-types-for 'script'; trusted-types 'none'"
    )
}

pub fn routes<S: Clone + Send + Sync + 'static>(files: Files) -> Router<S> {
    files.iter().fold(Router::new(), |router, &(path, content)| {
        router.route(&format!("/{path}"), serve(media_type(path), &policy("'self'"), content))
    })
}

pub fn page<S: Clone + Send + Sync + 'static>(policy: &str, html: String) -> MethodRouter<S> {
    serve("text/html; charset=utf-8", policy, html)
}

fn serve<S: Clone + Send + Sync + 'static>(
    media_type: &str,
    policy: &str,
    content: impl Into<Bytes>,
) -> MethodRouter<S> {
    let headers = [
        (CONTENT_TYPE, media_type.into()),
        // Only a header can say this, so it is not part of the policy that an export carries.
        (CONTENT_SECURITY_POLICY, format!("{policy}; frame-ancestors 'none'")),
        (X_CONTENT_TYPE_OPTIONS, "nosniff".into()),
        (CACHE_CONTROL, "no-cache".into()),
    ];
    get((headers, content.into()))
}

fn media_type(path: &str) -> &'static str {
    match path.rsplit('.').next() {
        Some("css") => "text/css; charset=utf-8",
        Some("js") => "text/javascript; charset=utf-8",
        Some("svg") => "image/svg+xml",
        Some("wasm") => "application/wasm",
        _ => "text/plain; charset=utf-8",
    }
}
