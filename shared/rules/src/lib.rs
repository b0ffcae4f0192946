//! Holdfast's business rules: pure functions on a [`Tx`], with no AWS, HTTP, clock or I/O.
//!
//! The modules stand in layers. Each uses only those listed before it, which a test checks.

mod values;

mod tx;

pub mod currency;
pub mod inventory;
pub mod wallet;

pub mod listing;

pub mod price;
pub mod summary;

pub mod reservation;

pub mod money;
pub mod ticket;

pub mod booking;

pub mod payment;
pub mod queue;
pub mod report;
pub mod takings;

pub mod listing_cancellation;
pub mod pass;

pub mod command;

pub mod combining;

pub mod kinds;

pub mod task;

pub use tx::*;
pub use values::*;

/// Property tests that draw the same cases on every run.
#[cfg(test)]
fn seeded(cases: u32) -> proptest::test_runner::Config {
    use proptest::test_runner::{Config, RngSeed};
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}
