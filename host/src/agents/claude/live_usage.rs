//! Reads a running session's usage from its transcripts, because no payload contains it.

use std::cell::LazyCell;
use std::collections::{BTreeSet, HashSet};
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};

use anyhow::Context;
use fusebox_core::event::{Event, Fingerprint, Kind, ModelReply};
use jiff::Timestamp;
use memchr::memmem;
use serde_json::Value;
use walkdir::WalkDir;

use super::row::{Row, row_key};
use super::transcript::TranscriptDecoder;
use crate::agents::decode::for_each_row;
use crate::agents::hook::{Cursors, Payload, Transcript, find_last_row};

const USAGE: &str = "\"usage\"";

/// Returns the usage since the last hook, which may be one request late.
///
/// A fork's transcript begins with a copy of its parent's, so rows before `forked_at` are left out.
pub(super) fn read(
    payload: &Payload,
    cursors: &mut Cursors,
    forked_at: Option<Timestamp>,
) -> anyhow::Result<Vec<Event>> {
    let Some(main) = &payload.transcript_path else { return Ok(Vec::new()) };
    // A session that started without Fusebox has turns that no hook reported.
    let is_catching_up = cursors.is_empty();
    let is_relevant = |row: &[u8]| is_catching_up || has_usage(row);
    let parent = ParentRows {
        last_time: LazyCell::new(|| find_last_row(main, USAGE, row_time)),
        ids: LazyCell::new(|| reply_ids(main)),
    };

    let mut events = Vec::new();
    for path in subagent_files(main, payload).iter().chain([main]) {
        // The client moves a session's files when it enters a worktree.
        let file_name = path.file_name().unwrap_or_default().to_string_lossy();
        let transcript = Transcript { path, name: &format!("{}/{file_name}", payload.session_id) };
        // Compactions and forked subagents begin with a copy of the main agent's rows.
        let mut may_be_copy = path != main && cursors.is_unread(transcript);
        let is_new = |row: &[u8]| {
            if may_be_copy && has_usage(row) {
                may_be_copy = parent.contains(row);
                return !may_be_copy;
            }
            is_relevant(row)
        };
        events.extend(
            cursors
                .read_new_events::<TranscriptDecoder>(transcript, is_new)
                .with_context(|| format!("cannot read the transcript {}", path.display()))?,
        );
    }
    let context_window = payload.context_window.get("context_window_size").and_then(Value::as_u64);
    events.retain(|event| event.time.is_none() || event.time >= forked_at);
    events.retain_mut(|event| match &mut event.kind {
        Kind::ModelReply(ModelReply { usage: Some(usage), .. })
            if event.subagent == payload.agent_id =>
        {
            usage.context_window = context_window;
            true
        }
        Kind::ModelReply(_) | Kind::Usage(_) => true,
        _ => is_catching_up && event.starts_turn(),
    });
    // A prompt with no work after it is reported by its own hook.
    while events.pop_if(|event| event.starts_turn()).is_some() {}
    events.sort_by_key(|event| event.time);
    Ok(events)
}

/// The replies in the main transcript, which are read only if they are needed.
struct ParentRows<F, G> {
    last_time: LazyCell<Option<Timestamp>, F>,
    ids: LazyCell<HashSet<Fingerprint>, G>,
}

impl<F: FnOnce() -> Option<Timestamp>, G: FnOnce() -> HashSet<Fingerprint>> ParentRows<F, G> {
    fn contains(&self, row: &[u8]) -> bool {
        // A copy keeps its time, so most subagents are cleared without reading the whole file.
        let is_newer = row_time(row).zip(*self.last_time).is_some_and(|(row, last)| row > last);
        !is_newer && row_key(row).is_some_and(|key| self.ids.contains(&key.id))
    }
}

/// Returns the transcripts of the subagents, including those that a workflow starts.
fn subagent_files(main: &Path, payload: &Payload) -> BTreeSet<PathBuf> {
    let dir = main.with_extension("").join("subagents");
    let is_transcript = |path: &PathBuf| {
        path.extension().is_some_and(|extension| extension == "jsonl")
            && !path.ends_with("journal.jsonl")
    };
    let found = WalkDir::new(&dir).into_iter().flatten().map(walkdir::DirEntry::into_path);
    let named = payload.agent_transcript_path.as_str().map(PathBuf::from);
    let files = found.chain(named).filter(|path| is_transcript(path) && path != main);
    files.chain([dir.join("model-calls/calls.jsonl.record")]).collect()
}

fn reply_ids(path: &Path) -> HashSet<Fingerprint> {
    // If the file cannot be read, reading its own usage reports that.
    let lines = File::open(path).into_iter().flat_map(|file| BufReader::new(file).split(b'\n'));
    let mut ids = HashSet::new();
    for line in lines.map_while(Result::ok).filter(|line| has_usage(line)) {
        let add = |row: &[u8]| {
            ids.extend(serde_json::from_slice::<Row>(row)?.key().map(|key| key.id));
            Ok(())
        };
        for_each_row(&line, add).ok();
    }
    ids
}

fn has_usage(row: &[u8]) -> bool {
    memmem::find(row, USAGE.as_bytes()).is_some()
}

fn row_time(row: &[u8]) -> Option<Timestamp> {
    serde_json::from_slice::<Row>(row).ok()?.timestamp.0
}
