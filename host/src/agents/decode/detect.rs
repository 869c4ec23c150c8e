//! Types for recognising a transcript, and for finding the other files of its session.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use serde_json::value::RawValue;

/// The session and the subagent that a transcript belongs to.
#[derive(Clone, Debug, Default)]
pub(in crate::agents) struct TranscriptIds {
    /// For a subagent's file, this is the session of the main agent.
    pub(in crate::agents) session: Option<String>,
    /// This is set if the entire file belongs to a subagent.
    pub(in crate::agents) subagent: Option<String>,
    pub(in crate::agents) origin: Option<Origin>,
}

/// Identifies the other transcripts whose rows a transcript may have copied.
#[derive(Clone, Debug)]
pub(in crate::agents) enum Origin {
    /// The client records that it forked this transcript from the session or subagent with this id.
    ForkOf(String),
    /// The client does not record forks, but a session and its forks all begin with this row id.
    FirstRow(String),
    /// The file may begin with rows from the other files of its session.
    Session,
}

/// A directory that may contain the transcripts of a session's subagents.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::agents) enum SearchDir {
    /// Only the files directly in this directory are searched. Other sessions use it too.
    Flat(PathBuf),
    /// This directory is searched with its subdirectories. Other sessions use it too.
    Shared(PathBuf),
    /// This directory is searched with its subdirectories. It belongs to one session.
    Session(PathBuf),
}

impl SearchDir {
    /// Returns the directory in `parent` that is named after a session.
    pub(in crate::agents) fn for_session(parent: &Path, session: &str) -> Option<Self> {
        // The id comes from the transcript, so it must not be able to point outside `parent`.
        Path::new(session).file_name().map(|name| Self::Session(parent.join(name)))
    }
}

/// The top-level fields of a record. A value is parsed only when it is requested.
pub(in crate::agents) struct Fields<'a>(BTreeMap<String, &'a RawValue>);

impl<'a> Fields<'a> {
    pub(in crate::agents) fn parse(json: &'a [u8]) -> serde_json::Result<Self> {
        serde_json::from_slice(json).map(Self)
    }

    pub(in crate::agents) fn has(&self, keys: &[&str]) -> bool {
        keys.iter().all(|&key| self.0.contains_key(key))
    }

    pub(in crate::agents) fn get<T: DeserializeOwned>(&self, key: &str) -> Option<T> {
        serde_json::from_str(self.0.get(key)?.get()).ok()
    }

    pub(in crate::agents) fn text(&self, key: &str) -> String {
        self.get(key).unwrap_or_default()
    }
}
