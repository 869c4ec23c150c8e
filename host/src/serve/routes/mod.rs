//! The routes of the HTTP API, which `openapi.json` describes.

mod approvals;
mod audit;
mod exceptions;
mod input;
mod machines;
mod operations;
mod sessions;
mod table;
mod uploads;

pub(super) use table::router;
