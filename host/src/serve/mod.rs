//! The HTTP server, which makes decisions for many agents, and serves the dashboard.
//!
//! The state of every session is in the journal, so any replica can handle any request.

mod auth;
mod dashboard;
mod decide;
mod error;
mod listener;
mod local;
mod log;
mod metrics;
mod routes;
mod run;
mod service;
mod tokens;
mod workers;

pub(crate) use local::serve_local;
pub(crate) use run::serve;
pub(crate) use service::Options;
