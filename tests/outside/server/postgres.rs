//! A temporary PostgreSQL server for one test.
//!
//! The benchmarks and the journal's unit tests also include this file, so it must not import other
//! test modules.

use std::net::TcpListener;
use std::os::unix::fs::chown;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use rustix::process::{Pid, Signal, geteuid, kill_process};
use tempfile::TempDir;

/// The user and group that run the server if the tests run as root, which PostgreSQL refuses.
const NOBODY: u32 = 65534;

/// The server stops and its data is deleted when this is dropped.
pub(crate) struct Postgres {
    process: Option<Child>,
    data_dir: TempDir,
    port: u16,
}

impl Postgres {
    pub(crate) fn start() -> Self {
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let mut postgres = Self { process: None, data_dir: tempfile::tempdir().unwrap(), port };
        chown_to_server(postgres.data_dir.path());
        let output = postgres
            .command("initdb")
            .args(["-U", "fusebox", "-A", "trust", "-E", "UTF8", "--no-sync"])
            .output()
            .unwrap_or_else(|error| panic!("cannot run initdb; see tests/tools.sh: {error}"));
        assert!(output.status.success(), "{output:?}");
        postgres.restart();
        postgres
    }

    pub(crate) fn url(&self) -> String {
        format!("postgres://fusebox@127.0.0.1:{}/postgres", self.port)
    }

    pub(crate) fn client(&self) -> postgres::Client {
        postgres::Client::connect(&self.url(), postgres::NoTls).unwrap()
    }

    /// Loads a file that `pg_dump --inserts` wrote.
    pub(crate) fn restore(&self, dump: &Path) {
        self.client().batch_execute(&fs::read_to_string(dump).unwrap()).unwrap();
    }

    /// Restarts the server so that it accepts only encrypted connections.
    pub(crate) fn require_tls(&mut self, certificate: &Path, key: &Path) {
        let data_dir = self.data_dir.path();
        for (source, name) in [(certificate, "server.crt"), (key, "server.key")] {
            fs::copy(source, data_dir.join(name)).unwrap();
            chown_to_server(&data_dir.join(name));
        }
        fs::write(data_dir.join("postgresql.auto.conf"), "ssl = on").unwrap();
        fs::write(data_dir.join("pg_hba.conf"), "hostssl all all all trust").unwrap();
        self.restart();
    }

    /// Stops the server without a checkpoint, as a crash would.
    pub(crate) fn crash(&mut self) {
        if let Some(mut process) = self.process.take() {
            kill_process(Pid::from_child(&process), Signal::QUIT).unwrap();
            process.wait().unwrap();
        }
    }

    /// Returns when the server accepts connections.
    pub(crate) fn restart(&mut self) {
        self.crash();
        let mut command = self.command("postgres");
        command.args(["-h", "127.0.0.1", "-k", "", "-p", &self.port.to_string()]);
        command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
        let pid_line = format!("{}\n", self.process.insert(command.spawn().unwrap()).id());

        let (pid_file, started) = (self.data_dir.path().join("postmaster.pid"), Instant::now());
        let is_ready = |state: String| state.starts_with(&pid_line) && state.contains("ready");
        while !fs::read_to_string(&pid_file).is_ok_and(is_ready) {
            assert!(started.elapsed() < Duration::from_mins(2), "PostgreSQL did not start");
            thread::sleep(Duration::from_millis(20));
        }
    }

    fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.env_clear().env("PATH", env::var_os("PATH").unwrap());
        command.env("PGDATA", self.data_dir.path()).current_dir("/");
        if geteuid().is_root() {
            command.uid(NOBODY).gid(NOBODY);
        }
        command
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        self.crash();
    }
}

fn chown_to_server(path: &Path) {
    if geteuid().is_root() {
        chown(path, Some(NOBODY), Some(NOBODY)).unwrap();
    }
}
