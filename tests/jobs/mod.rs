//! Whole jobs, done as a seller, its staff and its customers would do them.

mod hotel;
mod shop;
mod tour;
