//! What can be passed to the pipeline.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::Timestamp;

use crate::engine::{FileReads, LedgerRead};
use crate::event::{Author, Event};

/// One unit of work for the pipeline.
pub enum Input<'a> {
    /// An event that is happening now. It runs through every stage.
    Live {
        /// The event. If it has no time, it gets `now`.
        event: Event,
        /// The current time.
        now: Timestamp,
    },
    /// An event that is already over, such as one from a transcript. The workspace is not observed,
    /// because its present state says nothing about the event.
    Past(Event),
    /// A request to scan the workspace, and to evaluate the changes that the scan finds.
    Scan {
        /// Why the workspace is scanned.
        scan: Scan,
        /// The current time.
        now: Timestamp,
    },
    /// An event from the journal. Its facts stay as they were recorded, and the events that it
    /// implied are separate records.
    Recorded {
        /// The event as the policies first saw it.
        event: Arc<Event>,
        /// What each policy read from the workspace at the time.
        reads: &'a BTreeMap<String, FileReads>,
        /// What each policy read from the ledger at the time, or `None` to use the session's ledger.
        ledger: Option<&'a BTreeMap<String, Vec<LedgerRead>>>,
        /// The policies to treat as having failed to load.
        load_faults: &'a [&'a str],
    },
}

/// The reason for a scan, which decides who is assumed to have made the changes that no call names.
#[derive(Clone, Copy)]
pub enum Scan {
    /// The agent is about to finish, so changes are attributed as they would be at the finish.
    BeforeFinish,
    /// An earlier scan ran out of time, so changes are attributed to the calls that are still open.
    Repeated,
    /// The caller knows who has been working since the last scan.
    ChangesBy(Author),
}
