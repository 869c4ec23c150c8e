//! Renders sessions and replays as text, Markdown, HTML and JSON.

pub(crate) mod checkpoints;
pub(crate) mod explain;
mod finding;
pub(crate) mod html;
pub(crate) mod markdown;
pub(crate) mod replay;
pub(crate) mod round_prompt;
pub(crate) mod session;
pub(crate) mod status;
pub(crate) mod text;
pub(crate) mod timeline;
mod verification;

pub(crate) use finding::write_finding;
