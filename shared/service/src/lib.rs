//! Holdfast: a booking backend that never oversells and never charges twice.
//!
//! `holdfast_rules` decides, [`store`] loads and commits, and [`api`] and [`workers`] turn Lambda's
//! events into decisions. [`invoke`] is the one way in, for Lambda and for every local runtime.

pub mod api;
pub mod lambda;
pub mod store;
pub mod stripe;
pub mod views;
pub mod workers;

mod app;
mod cards;
mod clock;
mod function;
mod metrics;

pub use app::{App, DEFAULT_CURRENCY, Settings};
pub use clock::{Clock, system_time};
pub use function::{Function, invoke};
pub use lambda::https_client;
pub use lambda_http::Error;

/// Property tests that draw the same cases on every run.
#[cfg(test)]
fn seeded(cases: u32) -> proptest::test_runner::Config {
    use proptest::test_runner::{Config, RngSeed};
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

/// For the functions and the tools alike: the SDK allocates so much that this saves CPU time in each.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;
