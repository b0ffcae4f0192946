//! What dev prints: how to begin, then events as they happen.

use std::fmt::Write as _;
use std::io::{self, Write as _};
use std::thread;
use std::time::Duration;

use serde_json::Value;

use super::Options;
use super::events::{Event, EventBus};

const TICK: Duration = Duration::from_millis(500);
const LINES_PER_TICK: usize = 10;

pub fn banner(options: &Options, api: &str, table: &str) -> String {
    let data = match options {
        Options { endpoint: Some(_), .. } => "at the endpoint".into(),
        Options { memory: true, .. } => "in memory".into(),
        Options { data, .. } => data.display().to_string(),
    };
    let tokens = match &options.issuer {
        Some(issuer) => format!("The bearer token is a JWT from {issuer}."),
        None => "The bearer token is the caller's name; `operator` may do anything.".into(),
    };
    let mut text = format!(
        "Holdfast is ready. {tokens}

  API    {api}
  Table  {table}  ({name})
  Data   {data}
  Docs   {api}/reference
  Staff  {api}/console

Open {api} in a browser to see it work.
",
        name = options.table
    );
    if !options.no_demo && options.issuer.is_none() {
        _ = write!(
            text,
            r#"
Charge a wallet, reserve a seat and pay for it:

  curl {api}/wallets/alice/charge -H 'Authorization: Bearer operator' \
    -H 'Idempotency-Key: first-charge' -d '{{"amount": 100000}}'

  ID=$(curl -s {api}/reservations -H 'Authorization: Bearer alice' \
    -H 'Idempotency-Key: first-seat' \
    -d '{{"lines": [{{"listing": "gala", "seats": [{{"section": "Stalls", "row": "A", "seat": "1"}}]}}]}}' \
    | cut -d '"' -f 4)

  curl -X POST {api}/reservations/$ID/pay -H 'Authorization: Bearer alice'
"#
        );
    }
    text
}

/// Prints from a thread of its own, so that a slow or closed terminal holds up no request.
pub fn start(banner: String, events: EventBus) {
    thread::spawn(move || -> io::Result<()> {
        writeln!(io::stdout(), "{banner}")?;
        let mut printed = 0;
        loop {
            thread::sleep(TICK);
            let page = events.after(printed);
            let shown = &page.items[..page.items.len().min(LINES_PER_TICK)];
            for event in shown {
                writeln!(io::stdout(), "{}", line(event))?;
            }
            let more = page.next - printed - shown.len() as u64;
            if more > 0 {
                writeln!(io::stdout(), "... and {more} more events")?;
            }
            printed = page.next;
        }
    });
}

/// Customers' text is escaped, so that it cannot start a line or steer the terminal.
fn line(event: &Event) -> String {
    let detail: Value = serde_json::from_str(event.detail.get()).unwrap_or_default();
    let mut line = format!("{:<21}", event.kind.escape_debug().to_string());
    for field in ["id", "customer", "total", "amount"] {
        match &detail[field] {
            Value::String(text) => _ = write!(line, "  {field}={text:?}"),
            Value::Number(number) => _ = write!(line, "  {field}={number}"),
            _ => {}
        }
    }
    line
}
