//! The routes of the dashboard, which `fusebox ui` and `fusebox serve` share.
//!
//! Only the page uses them, so they can change in any release.

mod access;
mod actions;
mod routes;

pub(super) use access::{Host, LocalSecrets};
pub(super) use routes::router;
