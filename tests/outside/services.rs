//! Helpers for third-party programs, and for servers that a test starts on loopback.

use std::net::{TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};

/// A background process that is killed when this value is dropped.
pub(crate) struct Service(pub(crate) Child);

impl Service {
    /// Starts a server, and waits until it listens on `port`.
    pub(crate) fn start(command: &mut Command, port: u16) -> Self {
        let quiet = command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
        let service = Self(quiet.spawn().unwrap());
        wait_until("the server listens", || TcpStream::connect(("127.0.0.1", port)).is_ok());
        service
    }

    pub(crate) fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.0), signal).unwrap();
    }
}

impl Drop for Service {
    fn drop(&mut self) {
        self.0.kill().ok();
        self.0.wait().ok();
    }
}

pub(crate) fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

#[track_caller]
pub(crate) fn wait_until(description: &str, mut condition: impl FnMut() -> bool) {
    let started = Instant::now();
    while !condition() {
        assert!(
            started.elapsed() < Duration::from_mins(2),
            "timed out waiting until {description}"
        );
        std::thread::sleep(Duration::from_millis(20));
    }
}

pub(crate) fn find_program(program: &str) -> PathBuf {
    let path = std::env::var_os("PATH").unwrap();
    let found =
        std::env::split_paths(&path).map(|dir| dir.join(program)).find(|path| path.is_file());
    found.unwrap_or_else(|| panic!("this test needs {program} on PATH; see tests/tools.sh"))
}

/// Writes a self-signed certificate and its key, and returns their paths.
///
/// `subject_alt_name` has a form such as `DNS:example.com`.
pub(crate) fn write_certificate(dir: &Path, name: &str, subject_alt_name: &str) -> [PathBuf; 2] {
    let arguments = format!(
        "req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN={name} -out {name}.crt -keyout {name}.key \
         -addext subjectAltName={subject_alt_name} -addext basicConstraints=critical,CA:FALSE"
    );
    let mut openssl = Command::new(find_program("openssl"));
    let output = openssl.args(arguments.split(' ')).current_dir(dir).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    ["crt", "key"].map(|extension| dir.join(name).with_extension(extension))
}
