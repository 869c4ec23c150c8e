//! Recognises the format of a transcript.

use std::path::Path;

use jiff::Timestamp;
use serde::de::IgnoredAny;

use crate::agents::agent::Agent;
use crate::agents::decode::{Fields, Format, TranscriptIds};
use crate::agents::json::Time;
use crate::agents::{atif, mini_swe, native};

/// Returns every format, in the order in which a record is compared with them.
///
/// Claude Code's rows have the least distinctive fields, so later agents are tried first.
pub(super) fn formats() -> impl Iterator<Item = &'static dyn Format> {
    let documents: [&dyn Format; 2] = [&mini_swe::Trajectories, &atif::Trajectories];
    let clients =
        Agent::ALL.into_iter().rev().filter_map(|agent| agent.client().transcript_format());
    documents.into_iter().chain(clients).chain([&native::Events as &dyn Format])
}

/// What the first recognised record says about a transcript.
#[derive(Clone)]
pub(super) struct Header {
    pub(super) format: &'static dyn Format,
    pub(super) ids: TranscriptIds,
    pub(super) start: Option<Timestamp>,
}

impl Header {
    /// Returns `None` if the record is valid JSON but is not in a known format.
    pub(super) fn detect(json: &[u8], path: &Path) -> serde_json::Result<Option<Self>> {
        if json.trim_ascii_start().first() != Some(&b'{') {
            serde_json::from_slice::<IgnoredAny>(json)?;
            return Ok(None);
        }
        let fields = Fields::parse(json)?;
        let start = ["timestamp", "startTime"].iter().find_map(|key| fields.get::<Time>(key)?.0);
        Ok(formats()
            .find_map(|format| Some(Self { format, ids: format.detect(&fields, path)?, start })))
    }
}
