//! Renders sessions, replays and the journal's totals as text, Markdown, HTML and JSON.

mod call;
pub(crate) mod checkpoints;
#[cfg(feature = "server")]
pub(crate) mod dashboard;
mod diff;
pub(crate) mod explain;
mod finding;
pub(crate) mod html;
pub(crate) mod log;
#[cfg(feature = "server")]
pub(crate) mod machines;
pub(crate) mod markdown;
pub(crate) mod replay;
pub(crate) mod round_prompt;
pub(crate) mod session;
pub(crate) mod stats;
pub(crate) mod status;
pub(crate) mod text;
mod timeline;
mod verification;

pub(crate) use finding::write_finding;
