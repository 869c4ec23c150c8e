//! Reads a process on a system without `/proc`, such as macOS.
//!
//! Another process's open files cannot be reached there. A hook normally shares its client's
//! controlling terminal, so that is used instead.

use std::fs::File;
use std::path::PathBuf;

use rustix::process::Pid;
use sysinfo::{ProcessRefreshKind, ProcessesToUpdate, System, UpdateKind};

use super::entry::Entry;

const CONTROLLING_TERMINAL: &str = "/dev/tty";

pub(in crate::agents) fn read(pid: Pid) -> Option<Entry> {
    let pid = sysinfo::Pid::from_u32(pid.as_raw_nonzero().get().cast_unsigned());
    let (mut system, details) =
        (System::new().ok()?, ProcessRefreshKind::nothing().with_cmd(UpdateKind::Always));
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), false, details);
    let process = system.process(pid)?;
    // The command line of another user's process, such as `login`, cannot be read.
    let name = [process.name().to_owned()];
    let words = if process.cmd().is_empty() { &name } else { process.cmd() };
    Some(Entry {
        parent: process.parent().and_then(|parent| Pid::from_raw(parent.as_u32().cast_signed())),
        started: process.start_time().to_string(),
        words: words.iter().map(|word| word.to_string_lossy().into_owned()).collect(),
    })
}

pub(in crate::agents) fn is_on_terminal(_: Pid) -> bool {
    File::open(CONTROLLING_TERMINAL).is_ok()
}

pub(in crate::agents) fn standard_error(_: Pid) -> PathBuf {
    CONTROLLING_TERMINAL.into()
}

#[cfg(test)]
mod tests {
    use std::io::Read;
    use std::process::{Command, Stdio};

    use super::*;

    #[test]
    fn argument_with_a_space_stays_one_word() {
        let words = ["/bin/sh", "-c", "echo; read -r line", "/Library/Application Support/client"];
        let mut command = Command::new(words[0]);
        let mut child =
            command.args(&words[1..]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        child.stdout.take().unwrap().read_exact(&mut [0]).unwrap();
        let entry = read(Pid::from_child(&child)).unwrap();
        child.wait().unwrap();
        assert_eq!(entry.words, words);
        assert_eq!(entry.parent, Some(rustix::process::getpid()));
    }
}
