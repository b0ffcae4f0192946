//! The rules, run against a table in memory. Most tests are tables of cases.

mod requests;
mod table;

mod cancellation;
mod cards;
mod changes;
mod combining;
mod commands;
mod holds;
mod inventory;
mod journal;
mod listings;
mod passes;
mod payments;
mod pools;
mod prices;
mod queues;
mod reports;
mod terms;
mod tidy;
mod vouchers;
mod wallets;
