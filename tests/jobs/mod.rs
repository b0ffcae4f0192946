//! Whole jobs, done as a seller, its staff and its customers would do them.

mod tour;
