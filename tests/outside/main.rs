//! Drives the binary and the library from outside, as users do.
#![allow(
    clippy::unwrap_used,
    clippy::indexing_slicing,
    clippy::panic,
    reason = "tests fail by panicking"
)]

mod boundaries;
mod cache;
mod configuration;
mod guests;
mod hostile;
mod live;
mod readers;
mod replay;
mod reports;
mod stories;
mod supervised;
mod world;
