use std::ffi::OsStr;
use std::fs::File;
use std::io::{Read, Write};
use std::os::unix::ffi::OsStrExt;

use rustix::pty::{OpenptFlags, grantpt, openpt, ptsname, unlockpt};

use crate::test_env::{CommandOutput, TestEnv};

#[test]
fn long_work_shows_progress_only_on_a_terminal() {
    let env = TestEnv::new();
    let event = r#"{"kind": "tool-call", "tool": "bash", "input": {"command": "ls"}}"#;
    assert_eq!(env.run_with_stdin(&["replay", "-"], event).stderr, "");

    let terminal = openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY).unwrap();
    grantpt(&terminal).and_then(|()| unlockpt(&terminal)).unwrap();
    let name = ptsname(&terminal, []).unwrap();
    let stderr = File::options().write(true).open(OsStr::from_bytes(name.as_bytes())).unwrap();
    // The replay lasts until its input is closed.
    let mut replay = env
        .command(&["replay", "--json", "-"])
        .env("TERM", "xterm")
        .stderr(stderr)
        .spawn()
        .unwrap();
    writeln!(replay.stdin.as_mut().unwrap(), "{event}").unwrap();
    let (mut terminal, mut shown, mut buffer) = (File::from(terminal), String::new(), [0; 1024]);
    while !shown.contains("0/1 sessions") {
        let length = terminal.read(&mut buffer).unwrap();
        shown += &String::from_utf8_lossy(&buffer[..length]);
    }
    assert_eq!(CommandOutput::from_child(replay).json()["tool_calls"], 1);
}
