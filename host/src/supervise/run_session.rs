//! The supervisor's access to the session of its run, which the agent's hooks share.

use std::fmt;
use std::io::Write;
use std::path::PathBuf;

use anyhow::Context;
use fusebox_core::facts::PathResolver;
use fusebox_core::pipeline::{Halt, Pipeline};
use fusebox_core::text::Escaped;

use crate::admin::Admin;
use crate::journal::SessionKey;
use crate::store::run::Run;
use crate::store::{SessionRecord, SessionTxn};
use crate::term::WARNING;
use crate::workspace::{LocalSession, apply_organization};

const RUN_NOT_FOUND: &str =
    "the run is no longer in the journal; start a new one with `fusebox run`";

pub(super) struct RunSession<'a> {
    pub(super) admin: &'a Admin,
    pub(super) key: SessionKey,
    pub(super) workspace: PathBuf,
    pub(super) pipeline: &'a Pipeline,
    pub(super) paths: PathResolver,
    /// The run as it was at the end of the last transaction.
    pub(super) run: Run,
    /// The halt at the end of the last transaction.
    pub(super) halt: Option<Halt>,
    pub(super) out: &'a mut dyn Write,
}

impl RunSession<'_> {
    /// Runs `work` on the session in one transaction.
    pub(super) fn update<T>(
        &mut self,
        work: impl FnOnce(&mut LocalSession, &mut Run) -> anyhow::Result<T>,
    ) -> anyhow::Result<T> {
        let mut txn = SessionTxn::reopen(&self.admin.journal, &self.key)?;
        let mut run = txn.session.state.run.clone().context(RUN_NOT_FOUND)?;
        if self.is_project_stopped()? {
            txn.halt(Halt::stopped());
        }
        apply_organization(&mut txn, self.pipeline.settings())?;
        let mut session = LocalSession { txn, pipeline: self.pipeline, paths: &self.paths };
        let outcome = work(&mut session, &mut run)?;
        // A known client shows the notices itself, through its hooks.
        let notices = run.client.is_none().then(|| session.outbox().take_notices()).flatten();
        session.txn.session.state.run = Some(run.clone());
        (self.halt, self.run) = (session.txn.commit()?.state.pipeline.halt().cloned(), run);
        for line in notices.iter().flat_map(|notices| notices.lines()) {
            self.print(format_args!("{WARNING}{}{WARNING:#}", Escaped(line)));
        }
        Ok(outcome)
    }

    /// Halts the session, unless it is already halted.
    pub(super) fn halt(&mut self, halt: Halt) -> anyhow::Result<()> {
        self.update(|session, _| {
            session.txn.halt(halt);
            Ok(())
        })
    }

    /// Reads the session without locking it.
    pub(super) fn read(&self) -> anyhow::Result<SessionRecord> {
        self.admin.journal.session(&self.key)?.context(RUN_NOT_FOUND)
    }

    pub(super) fn is_project_stopped(&self) -> anyhow::Result<bool> {
        self.admin.is_stopped(&self.workspace)
    }

    /// Prints a line. The run continues even if its terminal has been closed.
    pub(super) fn print(&mut self, line: impl fmt::Display) {
        if let Err(error) = writeln!(self.out, "{line}") {
            tracing::debug!("cannot print the progress of the run: {error}");
        }
    }
}
