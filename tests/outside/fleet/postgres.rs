//! A PostgreSQL server of the test's own.

use std::os::unix::fs::chown;
use std::os::unix::process::CommandExt;
use std::process::Command;

use rustix::process::{Signal, geteuid};
use tempfile::TempDir;

use crate::daemon::{Daemon, eventually, free_port, installed};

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
        if geteuid().is_root() {
            chown(postgres.folder.path(), Some(NOBODY), Some(NOBODY)).unwrap();
        }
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
        self.daemon = Some(Daemon::start(self.command("postgres").args(options), self.port));
        eventually("PostgreSQL is ready", || {
            postgres::Client::connect(&self.url(), postgres::NoTls).is_ok()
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
