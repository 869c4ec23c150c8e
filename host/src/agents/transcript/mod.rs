//! Reads a recorded session of any agent as events.

mod discover;
mod error;
mod file;
mod format;
mod merge;
mod records;

pub(crate) use discover::{Discovery, SessionFiles, discover, project_transcripts};
pub(crate) use file::STDIN;
pub(crate) use merge::SessionReader;
