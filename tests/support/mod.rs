//! Two ways to run Holdfast in a test, and one client for both.
//!
//! ```ignore
//! #[tokio::test(start_paused = true)]
//! async fn a_seat_is_sold() {
//!     let stack = Stack::start().await; // or `DevProcess::start(&["--memory"])`, unpaused
//!     stack.put_listing("gala", seats(2, 10, 500)).await;
//!     stack.fund("alice", 1000).await;
//!     let alice = stack.customer("alice");
//!     let hold = alice.reserve(json!([seat("gala", "A", 1)])).await.expect(201);
//!     alice.act(&hold, "pay").await.expect(200);
//! }
//! ```

mod client;
mod fixtures;
mod grants;
mod process;
mod stack;

pub use client::{Api, Client, Reply, Request, tally};
pub use fixtures::{nights, pool, seat, seats, stock, unlimited};
pub use grants::grants_needed;
pub use process::{DevProcess, holdfast};
pub use stack::{Call, LATENCY, Setup, Stack, TABLE};
