//! The HTTP server, which makes decisions for many agents.
//!
//! The state of every session is in the journal, so any replica can handle any request.

mod auth;
mod decide;
mod error;
mod listener;
mod log;
mod metrics;
mod routes;
mod run;
mod service;
mod tokens;
mod workers;

pub(crate) use run::serve;
pub(crate) use service::Options;
