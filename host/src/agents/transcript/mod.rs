//! Reads a recorded session of any agent as events.

mod copies;
mod database;
mod discover;
mod error;
mod file;
mod forks;
mod format;
mod merge;
mod records;
mod session_files;

pub(crate) use discover::{Discovery, discover, latest_session_start, project_transcripts};
pub(crate) use file::STDIN;
pub(crate) use merge::SessionReader;
pub(crate) use session_files::SessionFiles;
