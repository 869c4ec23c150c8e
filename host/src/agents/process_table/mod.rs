//! Asks the system about a process.
//!
//! Every hook does this, so on Linux it reads two files instead of starting a library that reads
//! many. The code for other systems is also compiled and tested on Linux.

mod entry;
#[cfg(target_os = "linux")]
mod linux;
#[cfg(any(test, not(target_os = "linux")))]
#[cfg_attr(target_os = "linux", expect(dead_code, reason = "only `read` can be tested on Linux"))]
mod portable;

pub(super) use entry::Entry;
#[cfg(target_os = "linux")]
pub(super) use linux::{is_on_terminal, read, standard_error};
#[cfg(not(target_os = "linux"))]
pub(super) use portable::{is_on_terminal, read, standard_error};
