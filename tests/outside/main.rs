//! Drives the binary and the library from outside, as users do.
#![allow(
    clippy::unwrap_used,
    clippy::indexing_slicing,
    clippy::panic,
    reason = "tests fail by panicking"
)]

mod audit;
mod authoring;
mod boundaries;
mod cache;
mod configuration;
mod daemon;
mod diagnostics;
mod embedding;
mod fail_closed;
#[cfg(feature = "server")]
mod fleet;
mod guests;
mod hostile;
mod live;
mod migrations;
mod readers;
mod released;
mod replay;
mod reports;
mod shipping;
mod stories;
mod structure;
mod supervised;
#[cfg(all(feature = "registry", feature = "server"))]
mod tutorials;
mod workspace;
mod world;
