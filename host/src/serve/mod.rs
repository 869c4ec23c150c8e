//! The HTTP server, which decides for agents or collects their decisions, and serves the dashboard.
//!
//! The state of every session is in the journal, so any replica can handle any request.

mod auth;
mod caller;
mod collect;
mod dashboard;
mod decide;
mod deliver;
mod error;
mod inbox;
mod listener;
mod local;
mod log;
mod metrics;
mod oidc;
mod otlp;
mod outgoing;
mod routes;
mod run;
mod service;
mod tokens;
mod webhook;
mod workers;

pub(crate) use local::serve_local;
pub(crate) use run::serve;
pub(crate) use service::Options;
