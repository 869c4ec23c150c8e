//! The front end, which shows sessions as a self-contained report or as the dashboard.

mod data;
mod page;

pub(crate) use data::{ReplayPageBuilder, SessionPage};
pub(crate) use page::render;
#[cfg(feature = "server")]
pub(crate) use page::render_dashboard;
