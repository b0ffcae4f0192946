//! The real handlers, workers and SDK under DynamoDB's and Lambda's rules, in virtual time.
//!
//! No local engine conflicts or throttles, so this is where contention and faults are tested.
//! Start at [`World`]; `docs/development/testing.md` has the main rules.

pub mod histories;
pub mod lab;

mod bucket;
mod call;
mod client;
mod cloud;
mod environment;
mod faults;
mod meter;
pub mod rules;
mod stream;
pub mod stripe;
mod table;
#[cfg(test)]
mod tests;
mod world;

pub use call::{Call, Cut, Reply};
pub use client::{PATIENCE, Request, Response};
pub use cloud::{Cloud, Hook, STRIPE_SECRET_KEY, STRIPE_WEBHOOK_SECRET, Stripe};
pub use environment::{Boot, Code, holdfast};
pub use faults::Faults;
pub use meter::{Meter, Meters};
pub use world::{Setup, TABLE, World};
