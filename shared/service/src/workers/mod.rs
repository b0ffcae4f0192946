//! Work that no request waits for. All of it is safe to repeat, reorder and interrupt.

pub mod publish;
pub mod settle;
pub mod sweep;

mod backlog;
mod cancellation;
mod queue;
mod stream;
mod tasks;
