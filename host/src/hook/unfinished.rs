//! Finishes in the background what takes too long for a hook, so that a later hook succeeds.
//!
//! Otherwise each hook would start the same work again, and miss its deadline in the same way.

use std::io::stdin;
use std::time::{Duration, Instant};
use std::{env, process, thread};

use anyhow::{Context, bail};
use fusebox_core::event::{Event, Kind, SessionContext};
use fusebox_core::files::{create_private_dir, open_private};
use fusebox_core::pipeline::{Pipeline, Scan};
use serde::{Deserialize, Serialize};

use super::invocation::HookOptions;
use super::settings::{ProjectState, active_settings};
use crate::config::{self, Home};
use crate::job::{input_file, spawn_detached};
use crate::journal::{ChainHead, Journal, SessionKey};
use crate::loader::{self, Workload};
use crate::store::{SessionRecord, SessionTxn, permanent_approvals};
use crate::workspace::{LocalSession, apply_organization, local_paths};

/// Added to a hook's arguments, this makes it finish the work that is on its standard input.
pub(crate) const FINISH_FLAG: &str = "finish-work";
/// The session's hooks wait for the scan, so one that hangs must end eventually.
const TIME_LIMIT: Duration = Duration::from_mins(30);
const POLL_INTERVAL: Duration = Duration::from_secs(1);

/// Compiling a session's policies, and scanning its workspace.
#[derive(Serialize, Deserialize)]
pub(super) struct UnfinishedWork {
    session: SessionKey,
    workspace: String,
    /// This is `None` if the hook only lacked compiled code.
    scan: Option<UnfinishedScan>,
}

#[derive(Serialize, Deserialize)]
struct UnfinishedScan {
    /// The workspace, or another worktree that the agent has entered.
    root: String,
    /// The end of the session's history when the hook began.
    head: ChainHead,
    context: SessionContext,
    /// The hook's event, which decides who made the changes. A call is left out, because it is refused.
    event: Option<Event>,
}

impl UnfinishedWork {
    pub(super) fn compilation(session: &SessionRecord) -> Self {
        Self { session: session.key.clone(), workspace: session.workspace.clone(), scan: None }
    }

    pub(super) fn scan(session: &SessionRecord, root: &str, events: &[Event]) -> Self {
        let state = &session.state.pipeline;
        let causes_scan = |event: &&Event| match &event.kind {
            Kind::SessionStart(_) | Kind::Prompt(_) | Kind::FinishAttempt(_) => true,
            Kind::ToolResult(result) => state.tracker().is_open(&result.id),
            _ => false,
        };
        let scan = UnfinishedScan {
            root: root.to_owned(),
            head: session.head.clone(),
            context: state.context().clone(),
            event: events.last().filter(causes_scan).cloned(),
        };
        Self { scan: Some(scan), ..Self::compilation(session) }
    }

    /// Starts a process with the hook's own arguments, so that it finds the same configuration.
    pub(super) fn start_in_background(&self) -> anyhow::Result<()> {
        let arguments = env::args_os().skip(1).chain([format!("--{FINISH_FLAG}").into()]);
        let input = input_file(&serde_json::to_vec(self)?)?;
        spawn_detached(arguments, input).context("cannot start a background process")
    }

    pub(super) fn finish_from_stdin(options: &HookOptions) -> anyhow::Result<()> {
        let Self { session: key, workspace, scan } = serde_json::from_reader(stdin().lock())?;
        let home = Home::locate()?;
        let journal = Journal::open(&home.state)?;
        let directory = journal.session_dir(&key);
        create_private_dir(&directory)?;
        let only_process = open_private(&directory.join("background.lock"))?;
        if only_process.try_lock().is_err() {
            return Ok(());
        }
        journal.wait_longer_for_writers()?;

        // The session is not locked while its policies are compiled.
        let open = || SessionTxn::open(&journal, &key, || Ok((&workspace).into()));
        let mut txn = open()?;
        let (is_run, controls) =
            (txn.session.state.run.is_some(), config::organization().controls());
        let project = ProjectState::read(&journal, &workspace, is_run, &controls)?;
        let settings = active_settings(&mut txn, options, &home, &project)?;
        drop(txn);
        exit_when_unwanted(Journal::open(&home.state)?, workspace.clone(), is_run);
        let pipeline = loader::live(settings, &key.name, || Workload::Light.sandbox(&home.cache))?;
        pipeline.compile()?;

        let Some(scan) = scan else { return Ok(()) };
        let mut txn = open()?;
        let approvals = permanent_approvals(&project.layers, pipeline.settings());
        txn.set_permanent_approvals(&pipeline, approvals)?;
        apply_organization(&mut txn, pipeline.settings())?;
        scan.finish(txn, &pipeline, &home, options)
    }
}

impl UnfinishedScan {
    fn finish(
        self,
        mut txn: SessionTxn,
        pipeline: &Pipeline,
        home: &Home,
        options: &HookOptions,
    ) -> anyhow::Result<()> {
        // If another hook has come first, the event would be out of order.
        let is_next = txn.session.head == self.head;
        if is_next {
            *txn.state_mut().context_mut() = self.context;
        }
        let events = txn.prepare_events(Vec::from_iter(self.event.filter(|_| is_next)));
        let paths = local_paths(&self.root, home, Some(options.agent));
        let mut session = LocalSession { txn, pipeline, paths: &paths };
        let process = || {
            for event in events {
                match event.kind {
                    // The client has finished without a verdict, so only the scan is of use.
                    Kind::FinishAttempt(_) => session.scan_workspace(Scan::BeforeFinish)?,
                    _ => drop(session.process_and_warn(event)?),
                }
            }
            session.scan_workspace(Scan::Repeated)
        };
        match process() {
            Ok(()) => session.txn.commit().map(drop),
            Err(error) => session.txn.roll_back().and(Err(error)),
        }
    }
}

/// Ends the process at the time limit, or when the user runs `fusebox off`, so that hooks get the lock.
fn exit_when_unwanted(journal: Journal, workspace: String, is_run: bool) {
    let watch = move || -> anyhow::Result<()> {
        let (started, controls) = (Instant::now(), config::organization().controls());
        while started.elapsed() < TIME_LIMIT {
            if ProjectState::read(&journal, &workspace, is_run, &controls)?.is_off {
                return Ok(());
            }
            thread::sleep(POLL_INTERVAL);
        }
        bail!("it takes too long")
    };
    thread::spawn(move || {
        if let Err(error) = watch() {
            tracing::error!("gave up on the work that a hook has left: {error:#}");
        }
        process::exit(0)
    });
}
