//! What the system reports about a process.

use rustix::process::Pid;

pub(in crate::agents) struct Entry {
    pub(in crate::agents) parent: Option<Pid>,
    /// The start time, in a unit that depends on the system.
    pub(in crate::agents) started: String,
    /// The command line.
    pub(in crate::agents) words: Vec<String>,
}
