//! Reads a process from `/proc`.

use std::fs;
use std::path::PathBuf;

use rustix::process::Pid;

use super::entry::Entry;

pub(in crate::agents) fn read(pid: Pid) -> Option<Entry> {
    let status = fs::read(file(pid, "stat")).ok()?;
    // The name is in parentheses and may contain any character. After it, the parent is the
    // second field and the start time is the 20th.
    let status = String::from_utf8_lossy(&status);
    let mut fields = status.rsplit_once(')')?.1.split_whitespace();
    let (parent, started) = (fields.nth(1)?.parse().ok()?, fields.nth(17)?.to_owned());
    let line = fs::read(file(pid, "cmdline")).ok()?;
    let words = String::from_utf8_lossy(&line).split('\0').map(str::to_owned).collect();
    Some(Entry { parent: Pid::from_raw(parent), started, words })
}

pub(in crate::agents) fn is_on_terminal(pid: Pid) -> bool {
    let is_terminal = |descriptor| {
        fs::read_link(file(pid, descriptor)).is_ok_and(|target| {
            target.starts_with("/dev/pts") || target.to_string_lossy().starts_with("/dev/tty")
        })
    };
    is_terminal("fd/0") && is_terminal("fd/1")
}

pub(in crate::agents) fn standard_error(pid: Pid) -> PathBuf {
    file(pid, "fd/2")
}

fn file(pid: Pid, name: &str) -> PathBuf {
    format!("/proc/{}/{name}", pid.as_raw_nonzero()).into()
}
