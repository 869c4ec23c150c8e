//! What a server knows about one journal of a machine.
#![cfg_attr(not(feature = "server"), expect(dead_code, reason = "only a server collects journals"))]

use std::collections::VecDeque;
use std::path::{Path, PathBuf};

use fusebox_core::ledger::{Counter, Slot};
use fusebox_core::queue::push_bounded;
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use crate::remote::upload::MachineStatus;

/// The chains have the whole history.
const MAX_KEPT: usize = 20;
const MAX_WINDOWS: usize = 24;
/// A total is dropped when the policies have read only others for this long.
const WINDOW_LIFE: SignedDuration = SignedDuration::from_hours(1);
const FLAG_ATTENTION: SignedDuration = SignedDuration::from_hours(7 * 24);

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct MachineState {
    pub(crate) status: MachineStatus,
    /// The credential whose name the journal's chains have. It may have been replaced since.
    pub(crate) first_credential: Option<String>,
    pub(crate) first_contact: Option<Timestamp>,
    pub(crate) last_contact: Option<Timestamp>,
    /// The latest suspensions, oldest first.
    pub(crate) off: VecDeque<Suspension>,
    pub(crate) flags: VecDeque<Flag>,
    /// The machine's own position of the last record that has arrived.
    pub(crate) position: i64,
    /// The totals of its teams that the machine's policies have read most recently.
    pub(crate) windows: VecDeque<Window>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Window {
    pub(crate) counter: Counter,
    pub(crate) since: Slot,
    read: Timestamp,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Suspension {
    pub(crate) project: PathBuf,
    pub(crate) from: Timestamp,
    pub(crate) until: Timestamp,
    pub(crate) reason: Option<String>,
    /// Whether the required policies stayed in force.
    pub(crate) partial: bool,
}

/// A sign that a machine's history is not complete.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Flag {
    pub(crate) noticed: Timestamp,
    pub(crate) kind: FlagKind,
    pub(crate) detail: String,
}

fusebox_core::string_enum! {
    /// What is wrong with a machine's history.
    pub(crate) enum FlagKind {
        /// Records are missing.
        Gap = "gap",
        /// A record does not continue the ones that arrived before it.
        Rewritten = "rewritten",
        /// The account has started another journal, so the end of its old one may never arrive.
        NewJournal = "new-journal",
    }
}

impl MachineState {
    pub(crate) fn add_flag(&mut self, flag: Flag) {
        push_bounded(&mut self.flags, flag, MAX_KEPT);
    }

    pub(crate) fn switch_off(&mut self, suspension: Suspension) {
        self.switch_on(&suspension.project, suspension.from);
        push_bounded(&mut self.off, suspension, MAX_KEPT);
    }

    pub(crate) fn switch_on(&mut self, project: &Path, time: Timestamp) {
        for suspension in self.off.iter_mut().filter(|suspension| suspension.project == project) {
            suspension.until = suspension.until.min(time);
        }
    }

    pub(crate) fn add_window(&mut self, (counter, since): (Counter, Slot), read: Timestamp) {
        self.windows.retain(|other| {
            (&other.counter, other.since) != (&counter, since)
                && read.duration_since(other.read) < WINDOW_LIFE
        });
        push_bounded(&mut self.windows, Window { counter, since, read }, MAX_WINDOWS);
    }

    /// Returns the time until which an administrator should look at this machine.
    pub(crate) fn attention(&self) -> Timestamp {
        let flags = self.flags.iter().map(|flag| flag.noticed + FLAG_ATTENTION);
        let off = self.off.iter().map(|suspension| suspension.until);
        let problem = self.status.problem.iter().map(|_| Timestamp::MAX);
        flags.chain(off).chain(problem).max().unwrap_or_default()
    }
}
