//! The host's parsers, for the fuzz targets. Each target checks that no input makes its parsers
//! panic, hang or exhaust memory. No command is run.
#![allow(dead_code, unused_imports, reason = "the rest of the host uses these items")]

// The modules are included directly, so that Wasmtime's compiler is not instrumented as well.
extern crate self as fusebox_core;

#[path = "../../host/src/agents/mod.rs"]
mod agents;
#[path = "../../host/core/src/event/mod.rs"]
pub mod event;
#[path = "../../host/core/src/facts/mod.rs"]
pub mod facts;
#[path = "../../host/core/src/files.rs"]
mod files;
#[path = "../../host/core/src/queue.rs"]
mod queue;
#[path = "../../host/core/src/text.rs"]
mod text;

use std::path::Path;

use agents::hook::Payload;
use agents::transcript::{SessionReader, discover};
use agents::{Agent, HookContext};
use event::Event;
use facts::{Analyzer, PathResolver, Prices, Tracker};

/// Adds the facts to the events of one session, whose workspace is `paths`.
pub fn analyze_in(paths: &PathResolver, events: impl IntoIterator<Item = Event>) {
    let (prices, mut tracker) = (Prices::default(), Tracker::default());
    for mut event in events {
        Analyzer { paths, prices: &prices, check: Some("make test") }.analyze(&mut event);
        tracker.record(event);
    }
}

pub fn analyze(events: impl IntoIterator<Item = Event>) {
    analyze_in(&PathResolver::recorded(Some("/project")), events);
}

/// Returns the events that come before the first error in a transcript of any format.
pub fn read_transcript(path: &Path) -> Vec<Event> {
    let sessions = discover(&[path.to_owned()]).sessions;
    let readers = sessions.iter().filter_map(|files| SessionReader::open(files).ok());
    readers.flat_map(|mut reader| std::iter::from_fn(move || reader.next_event().ok()?)).collect()
}

/// Returns the events that every client finds in a hook's input.
pub fn read_payload(input: &[u8]) -> Vec<Event> {
    Payload::find_event_name(input);
    let read = |agent: Agent| {
        let client = agent.client();
        let mut payload =
            Payload::parse(&mut input.to_owned(), |json| client.decode_payload(json)).ok()?;
        // The input must not choose which files are read.
        payload.transcript_path = None;
        let hook = client.hooks().iter().find(|hook| hook.name == payload.hook_event_name)?;
        let mut context = HookContext {
            cursors: &mut Default::default(),
            client_states: &mut Default::default(),
            calls: &Tracker::default(),
            is_halted: false,
            now: jiff::Timestamp::UNIX_EPOCH,
        };
        client.events(hook, payload, &mut context).ok()
    };
    Agent::ALL.into_iter().filter_map(read).flatten().collect()
}
