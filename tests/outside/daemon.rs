//! Other people's programs, and servers that a test starts on loopback.

use std::net::{TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};

/// It ends with the test.
pub(crate) struct Daemon(pub(crate) Child);

impl Daemon {
    /// Returns once it listens.
    pub(crate) fn start(command: &mut Command, port: u16) -> Self {
        let quiet = command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
        let daemon = Self(quiet.spawn().unwrap());
        eventually("the server listens", || TcpStream::connect(("127.0.0.1", port)).is_ok());
        daemon
    }

    pub(crate) fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.0), signal).unwrap();
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        self.0.kill().ok();
        self.0.wait().ok();
    }
}

pub(crate) fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

#[track_caller]
pub(crate) fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let started = Instant::now();
    while !holds() {
        assert!(started.elapsed() < Duration::from_mins(2), "it never happened that {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}

pub(crate) fn installed(program: &str) -> PathBuf {
    let path = std::env::var_os("PATH").unwrap();
    let found =
        std::env::split_paths(&path).map(|folder| folder.join(program)).find(|path| path.is_file());
    found.unwrap_or_else(|| panic!("this test needs {program} on PATH; see tests/tools.sh"))
}

/// Returns the files of a self-signed certificate and its key. `owner` is as in `DNS:example.com`.
pub(crate) fn write_certificate(folder: &Path, name: &str, owner: &str) -> [PathBuf; 2] {
    let arguments = format!(
        "req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN={name} -out {name}.crt -keyout {name}.key \
         -addext subjectAltName={owner} -addext basicConstraints=critical,CA:FALSE"
    );
    let mut openssl = Command::new(installed("openssl"));
    let made = openssl.args(arguments.split(' ')).current_dir(folder).output().unwrap();
    assert!(made.status.success(), "{made:?}");
    ["crt", "key"].map(|extension| folder.join(name).with_extension(extension))
}
