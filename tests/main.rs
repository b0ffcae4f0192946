//! Whole-system tests: HTTP in, through the real handlers and SDK, to a DynamoDB engine.

pub mod support;

mod api;
mod audit;
mod bench;
mod bench_stack;
mod box_office;
mod budgets;
mod cards;
mod combining;
mod console;
mod currency;
mod dev;
mod example_events;
mod guides;
mod histories;
mod import_export;
mod jobs;
mod lab;
mod openapi;
mod outbox;
mod payloads;
mod policies;
mod races;
mod ranges;
mod read_costs;
mod routes;
mod simulator;
mod stored;
mod template;
