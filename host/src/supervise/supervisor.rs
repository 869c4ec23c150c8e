//! The loop of a supervised run: run the check, then the agent, and repeat.

use std::io::Write;

use anyhow::Context;
use fusebox_core::event::{Author, Event, Kind, SessionEnd, SessionStart};
use fusebox_core::pipeline::{Halt, HaltCause, Scan};
use fusebox_core::text::{Escaped, one_line};

use super::agent::AgentCommand;
use super::check::run_check;
use super::options::RunOptions;
use super::run_monitor::{POLL_INTERVAL, RunMonitor, Signals};
use super::run_session::RunSession;
use super::state_file::{self, StateFileInput};
use crate::admin::Admin;
use crate::agents::Process;
use crate::loader::{self, Workload};
use crate::report::round_prompt::RoundPrompt;
use crate::report::session::SessionReport;
use crate::report::text::round_line;
use crate::store::run::{Phase, Run};
use crate::store::{ConfigSnapshot, SessionRecord, SessionTxn};
use crate::term::{FAINT, STRONG, WARNING};
use crate::trust;
use crate::workspace::{LocalSession, alerts, local_paths};

const MAX_QUOTED_CHARS: usize = 300;

pub(crate) struct Supervisor<'a> {
    session: RunSession<'a>,
    signals: Signals,
}

impl Supervisor<'_> {
    /// Starts or resumes a run, and returns its session when it has passed or is halted.
    pub(crate) fn run(
        options: &RunOptions,
        admin: &Admin,
        out: &mut dyn Write,
    ) -> anyhow::Result<SessionRecord> {
        let signals = Signals::install()?;
        admin.journal.wait_longer_for_writers()?;
        let (key, workspace, run) = options.resolve(admin)?;
        let _span = tracing::error_span!("run", id = key.name).entered();
        let _lock = Run::try_lock(&admin.journal, &key)?.with_context(|| {
            format!("run {} is still running; wait for it, or end it with `fusebox stop`", key.name)
        })?;
        let sandbox = || Workload::Light.sandbox(&admin.home.cache);
        let pipeline = &loader::live(trust::run_settings(&admin.home, &run)?, &key.name, sandbox)?;
        let paths = local_paths(&workspace.to_string_lossy(), &admin.home, run.client);
        let session = RunSession { admin, key, workspace, pipeline, paths, run, halt: None, out };
        let mut supervisor = Supervisor { session, signals };
        supervisor.start(options)?;
        supervisor.run_rounds()?;
        supervisor.finish()
    }

    fn start(&mut self, options: &RunOptions) -> anyhow::Result<()> {
        let RunSession { admin, key, workspace, pipeline, paths, run, .. } = &mut self.session;
        let mut txn = SessionTxn::open(&admin.journal, key, || Ok(workspace.clone()))?;
        let had_ended = txn.state().halt().is_some()
            || txn.state().is_resume_pending()
            || run.progress.phase == Phase::Passed;
        txn.unpause();
        let mut input = match txn.session.id {
            Some(_) => state_file::read(&run.state_file)?,
            None => StateFileInput::default(),
        };
        // The supervisor sets `terminate` itself when a run ends, so that is not a request to stop.
        input.terminate &= !had_ended;
        input.current_goal = options.goal.clone().or(input.current_goal);

        if run.progress.phase == Phase::Passed {
            run.progress.phase = Phase::Between;
        }
        txn.session.state.run = Some(run.clone());
        // This marks every descendant of the supervisor as the agent, so it cannot weaken the guard.
        txn.session.client = Process::current().as_ref().map(Process::identity);
        let mut session = LocalSession { txn, pipeline, paths };
        session.process(Kind::SessionStart(SessionStart::default()).into())?;
        session.txn.commit()?;

        let heading = format!(
            "{STRONG}Run {}{STRONG:#}  {FAINT}preset {}, state in {}{FAINT:#}",
            key.name,
            pipeline.settings().preset,
            Escaped(run.state_file.display())
        );
        self.session.print(heading);
        self.end_agent_work()?;
        self.apply_state_file(input)?;
        self.write_state_file()
    }

    fn run_rounds(&mut self) -> anyhow::Result<()> {
        let mut agent = None;
        while !self.is_halted() {
            run_check(&mut self.session, &self.signals)?;
            self.print_round()?;
            let input = state_file::read(&self.session.run.state_file)?;
            if self.session.run.progress.phase == Phase::Passed || self.is_halted() {
                break;
            }
            self.apply_state_file(input)?;
            if self.is_halted() {
                break;
            }
            self.write_state_file()?;

            let agent = match &mut agent {
                Some(agent) => agent,
                None => agent.insert(self.prepare_agent()?),
            };
            self.run_agent(agent)?;
            if self.is_halted() {
                self.print_round()?;
            }
        }
        Ok(())
    }

    fn prepare_agent(&mut self) -> anyhow::Result<AgentCommand> {
        let RunSession { run, key, admin, .. } = &self.session;
        let agent = AgentCommand::prepare(run, key, admin)?;
        if let Some(granted) = &agent.granted {
            self.session
                .print(format!("{FAINT}Granted to the agent: {}{FAINT:#}", Escaped(granted)));
        }
        Ok(agent)
    }

    /// Runs the agent for one round, with a prompt that needs no earlier context.
    fn run_agent(&mut self, agent: &AgentCommand) -> anyhow::Result<()> {
        let (report, snapshot) =
            (self.report()?, ConfigSnapshot::from_pipeline(self.session.pipeline));
        let remedies = self.session.update(|session, _| {
            session.scan_workspace(Scan::ChangesBy(Author::Person))?;
            // The agent starts with an empty context, so no remedy is a repeat.
            session.outbox().allow_repeats();
            Ok(session.outbox().take_remedies(None).findings)
        })?;
        let round = self.session.run.progress.round + 1;
        let base = report.round_prompt(Some(&snapshot));
        let prompt = RoundPrompt { round: Some(round), remedies: &remedies, ..base }.to_string();

        let mut monitor = RunMonitor::for_agent(&self.signals, &self.session.run, agent);
        self.session.update(|session, Run { progress, .. }| {
            session.process(Event::synthetic_prompt(&prompt))?;
            (progress.round, progress.phase, progress.last_hook) = (round, Phase::Working, None);
            progress.has_agent_finished = false;
            Ok(())
        })?;
        let ((mut job, descendants), mut status) = (agent.start(round, &prompt)?, None);
        while status.is_none() && !self.is_halted() {
            status = job.wait(POLL_INTERVAL)?;
            monitor.poll(&mut self.session)?;
        }
        let output = job.terminate()?;
        drop(descendants);
        self.end_agent_work()?;
        if let Some(status) = status.filter(|_| !self.is_halted()) {
            agent.ensure_started(status, &output)?;
            monitor.finish(&mut self.session, &output)?;
            if status.success() {
                self.session.update(|_, run| {
                    run.progress.has_agent_finished = true;
                    Ok(())
                })?;
            } else {
                self.session.print(format_args!(
                    "{WARNING}The agent failed ({status}).{WARNING:#} See {}",
                    Escaped(agent.log_path(round).display())
                ));
            }
        }
        Ok(())
    }

    /// Evaluates what the agent left on disk, even if an earlier supervisor started it.
    fn end_agent_work(&mut self) -> anyhow::Result<()> {
        self.session.update(|session, run| {
            if run.progress.phase == Phase::Working {
                session.scan_workspace(Scan::ChangesBy(Author::Agent))?;
                session.process(Kind::SessionEnd(SessionEnd::default()).into())?;
                run.progress.phase = Phase::Unchecked;
            }
            Ok(())
        })
    }

    /// Acts on the two things that the state file can request: to terminate, and a new goal.
    fn apply_state_file(&mut self, input: StateFileInput) -> anyhow::Result<()> {
        if input.terminate {
            let reason = input.terminate_reason.map(|text| one_line(&text, MAX_QUOTED_CHARS));
            let reason = reason.map(|reason| format!(": {reason}")).unwrap_or_default();
            let message = format!("`terminate` is set in the state file{reason}");
            return self.session.halt(Halt::new(HaltCause::Terminated, message));
        }
        self.session.update(|session, run| {
            let goal = input.current_goal.unwrap_or_else(|| run.goal.clone());
            let evaluations = session.process_and_warn(Event::goal(&goal, run.task_id.clone()))?;
            if evaluations.iter().all(|evaluation| evaluation.decision.action().is_none()) {
                run.goal = goal;
            }
            Ok(())
        })
    }

    fn finish(&mut self) -> anyhow::Result<SessionRecord> {
        self.write_state_file()?;
        let mut txn = SessionTxn::reopen(&self.session.admin.journal, &self.session.key)?;
        let is_new_halt = txn.state_mut().announce_halt(self.is_halted());
        txn.session.client = None;
        let stored = txn.commit()?;
        if let Some(halt) = self.session.halt.as_ref().filter(|_| is_new_halt)
            && let Err(error) = alerts::halted(self.session.pipeline.settings(), &stored, halt)
        {
            self.session
                .print(format_args!("{WARNING}{}{WARNING:#}", Escaped(format!("{error:#}"))));
        }
        Ok(stored)
    }

    fn is_halted(&self) -> bool {
        self.session.halt.is_some()
    }

    fn report(&self) -> anyhow::Result<SessionReport> {
        SessionReport::from_records(self.session.admin, &self.session.read()?)
    }

    fn write_state_file(&self) -> anyhow::Result<()> {
        state_file::write(&self.session.run, &self.session.read()?)
    }

    fn print_round(&mut self) -> anyhow::Result<()> {
        let line = round_line(&self.report()?, self.session.run.progress.round);
        self.session.print(line);
        Ok(())
    }
}
