//! A PostgreSQL server of the test's own.

use std::fs;
use std::os::unix::fs::chown;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use rustix::process::{Signal, geteuid};
use tempfile::TempDir;

use crate::daemon::{Daemon, eventually, free_port, installed, write_certificate};

/// It refuses to run as root.
const NOBODY: u32 = 65534;

pub(crate) struct Postgres {
    daemon: Option<Daemon>,
    folder: TempDir,
    port: u16,
}

impl Postgres {
    pub(crate) fn start() -> Self {
        let mut postgres =
            Self { daemon: None, folder: tempfile::tempdir().unwrap(), port: free_port() };
        Self::hand_over(postgres.folder.path());
        let made = postgres
            .command("initdb")
            .args(["-U", "fusebox", "-A", "trust", "-E", "UTF8", "--no-sync"])
            .output()
            .unwrap();
        assert!(made.status.success(), "{made:?}");
        postgres.restart();
        postgres
    }

    pub(crate) fn url(&self) -> String {
        format!("postgres://fusebox@127.0.0.1:{}/postgres", self.port)
    }

    pub(crate) fn client(&self) -> postgres::Client {
        postgres::Client::connect(&self.url(), postgres::NoTls).unwrap()
    }

    /// From now on it takes only encrypted connections. Returns its certificate.
    pub(crate) fn require_tls(&mut self) -> PathBuf {
        let folder = self.folder.path();
        let [certificate, key] = write_certificate(folder, "server", "IP:127.0.0.1");
        Self::hand_over(&key);
        fs::write(folder.join("postgresql.auto.conf"), "ssl = on").unwrap();
        fs::write(folder.join("pg_hba.conf"), "hostssl all all all trust").unwrap();
        self.restart();
        certificate
    }

    fn hand_over(path: &Path) {
        if geteuid().is_root() {
            chown(path, Some(NOBODY), Some(NOBODY)).unwrap();
        }
    }

    /// With no checkpoint, as in a crash.
    pub(crate) fn crash(&mut self) {
        if let Some(mut daemon) = self.daemon.take() {
            daemon.signal(Signal::QUIT);
            daemon.0.wait().unwrap();
        }
    }

    pub(crate) fn restart(&mut self) {
        self.crash();
        let options = ["-h", "127.0.0.1", "-k", "", "-p", &self.port.to_string()];
        let daemon = Daemon::start(self.command("postgres").args(options), self.port);
        let process = format!("{}\n", daemon.0.id());
        self.daemon = Some(daemon);
        eventually("PostgreSQL is ready", || {
            let state = fs::read_to_string(self.folder.path().join("postmaster.pid"));
            state.is_ok_and(|state| state.starts_with(&process) && state.contains("ready"))
        });
    }

    fn command(&self, program: &str) -> Command {
        let mut command = Command::new(installed(program));
        command.env_clear().env("PGDATA", self.folder.path()).current_dir("/");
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
