//! Runs an agent in rounds, until the check passes or something halts it.

mod agent;
mod hooks;
mod order;
mod state_file;
mod vigil;

use std::fs::File;
use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, ensure};

pub(crate) use order::Order;

use crate::agents::Process;
use crate::engine::{Sandbox, Workload};
use crate::event::{Action, Author, Event, Kind, Prompt, Runner, SessionEnd, SessionStart};
use crate::facts::Scene;
use crate::facts::text::{Inert, one_line};
use crate::journal::SessionKey;
use crate::report::briefing::Briefing;
use crate::report::story::Story;
use crate::report::story_text;
use crate::report::style::{FAINT, STRONG, WARNING};
use crate::session::operator::Operator;
use crate::session::run::{Phase, Run};
use crate::session::{
    CheckRun, Guard, Halt, HaltCause, Judges, Onsite, Record, Row, Sitting, on_halt, surroundings,
};
use agent::AgentCommand;
use state_file::Wishes;
use vigil::{Signals, Vigil};

pub(crate) struct Supervisor<'a> {
    operator: &'a Operator,
    key: SessionKey,
    /// As it was at the end of the last sitting.
    run: Run,
    halt: Option<Halt>,
    guard: Guard,
    scene: Scene,
    workspace: PathBuf,
    signals: Signals,
    out: &'a mut dyn Write,
    _claim: File,
}

impl<'a> Supervisor<'a> {
    /// Starts a run or takes one up, and returns its session once it has passed or is halted.
    pub(crate) fn carry_out(
        order: &Order,
        operator: &'a Operator,
        out: &'a mut dyn Write,
    ) -> anyhow::Result<Row> {
        let signals = Signals::catch()?;
        let (key, workspace, run) = order.settle(operator)?;
        let claim = Run::claim(&operator.journal, &key)?
            .with_context(|| format!("run {} is still going", key.name))?;
        let sandbox = Sandbox::new(&operator.home.cache, Workload::Light)?;
        let guard = Guard::live(run.config(&operator.home)?, &sandbox)?;
        let scene = surroundings::scene(&workspace.to_string_lossy(), &operator.home, run.wired);
        let mut supervisor = Self {
            operator,
            key,
            run,
            halt: None,
            guard,
            scene,
            workspace,
            signals,
            out,
            _claim: claim,
        };
        supervisor.begin(order)?;
        supervisor.run_rounds()?;
        supervisor.conclude()
    }

    fn begin(&mut self, order: &Order) -> anyhow::Result<()> {
        let mut sitting =
            Sitting::open(&self.operator.journal, &self.key, || Ok(self.workspace.clone()))?;
        let is_new = sitting.session.id.is_none();
        let was_halted = sitting.control().halt.is_some() || sitting.is_resuming();
        if sitting.control().halt.take_if(|halt| halt.cause.is_pause()).is_some() {
            sitting.note(Record::Resume { project: None, by: None });
            sitting.announce(None);
        }
        let mut wishes =
            if is_new { Wishes::default() } else { state_file::read(&self.run.state_file)? };
        // At the end of a run it is we who set `terminate`.
        wishes.terminate &= !was_halted && self.run.progress.phase != Phase::Passed;
        wishes.current_goal = order.goal.clone().or(wishes.current_goal);

        if self.run.progress.phase == Phase::Passed {
            self.run.progress.phase = Phase::Between;
        }
        sitting.session.state.run = Some(self.run.clone());
        // Whatever runs under the supervisor is then known to be the agent, and can't loosen the guard.
        sitting.session.client = Process::current().as_ref().map(Process::identity);
        let start = vec![Kind::SessionStart(SessionStart::default()).into()];
        let agenda = sitting.agenda(&self.guard, start)?;
        let mut site = Onsite { sitting, guard: &self.guard, scene: &self.scene };
        agenda.into_iter().try_for_each(|event| site.hear(event).map(drop))?;
        site.sitting.commit()?;

        let preset = self.guard.config.preset;
        self.say(format_args!(
            "{STRONG}Run {}{STRONG:#}  {FAINT}preset {preset}, state in {}{FAINT:#}",
            self.key.name.clone(),
            Inert(self.run.state_file.clone().display())
        ));
        self.end_work()?;
        self.grant(wishes)?;
        self.save_state()
    }

    fn run_rounds(&mut self) -> anyhow::Result<()> {
        let mut agent = None;
        while self.halt.is_none() {
            self.check()?;
            self.print_round()?;
            let wishes = state_file::read(&self.run.state_file)?;
            if self.run.progress.phase == Phase::Passed || self.halt.is_some() {
                break;
            }
            self.grant(wishes)?;
            if self.halt.is_some() {
                break;
            }
            self.save_state()?;

            let agent = match &mut agent {
                Some(agent) => agent,
                None => agent.insert(AgentCommand::prepare(&self.run, &self.key, self.operator)?),
            };
            self.work(agent)?;
            if self.halt.is_some() {
                self.print_round()?;
            }
        }
        Ok(())
    }

    /// The agent never marks its own work: a green check is put to the policies as a finish.
    fn check(&mut self) -> anyhow::Result<()> {
        let (command, folder, config) =
            (self.run.check.clone(), self.run.folder.clone(), self.guard.config.clone());
        let (mut vigil, mut trouble) = (Vigil::start(), None);
        let outcome = CheckRun::of(&command, &config, &folder, &mut || {
            trouble = vigil.keep(self).err();
            trouble.is_none() && self.halt.is_none()
        })?;
        let Some(outcome) = outcome else { return trouble.map_or(Ok(()), Err) };
        // Later on it may be the agent that broke it, and that is a failure like any other.
        ensure!(
            outcome.could_start || self.run.progress.phase == Phase::Unchecked,
            "the check `{command}` could not be started: {}",
            one_line(&outcome.output, 300)
        );

        let ends_round = self.run.progress.phase == Phase::Unchecked;
        self.sit(|site, run| {
            site.sweep(Author::Unattributed)?;
            let mut event = outcome.into_event(Runner::Supervisor);
            if let Kind::CheckResult(check) = &mut event.kind {
                check.ends_round = Some(ends_round);
            }
            let judged = site.hear_and_advise(event)?;
            let passed = judged.iter().any(
                |judged| matches!(&judged.event.kind, Kind::CheckResult(check) if check.passed),
            );

            let progress = &mut run.progress;
            (progress.phase, progress.last_passed) = (Phase::Between, Some(passed));
            progress.consecutive_failures =
                if passed { 0 } else { progress.consecutive_failures + u32::from(ends_round) };
            if passed && site.sitting.control().halt.is_none() {
                let judged = site.hear_and_advise(Event::finish_attempt("The check passes."))?;
                if judged.iter().all(|judged| judged.decision.action() < Some(Action::Ask)) {
                    match site.sitting.session.state.core.unverified.clone() {
                        None => progress.phase = Phase::Passed,
                        Some(reason) => site.sitting.halt(Halt::new(HaltCause::Unverified, format!(
                            "the check passes, but some of the agent's work was not evaluated ({reason}); review the changes, and run `fusebox resume` to accept them"
                        ))),
                    }
                }
            }
            Ok(())
        })
    }

    /// One round's work, with a prompt that needs no earlier context.
    fn work(&mut self, agent: &AgentCommand) -> anyhow::Result<()> {
        let (story, judges) = (self.story()?, Judges::of(&self.guard));
        let remedies =
            self.sit(|site, _| site.sweep(Author::Person).map(|()| site.take_remedies()))?;
        let round = self.run.progress.round + 1;
        let prompt =
            Briefing { round: Some(round), remedies: &remedies, ..story.briefing(Some(&judges)) }
                .to_string();

        let mut vigil = Vigil::over_agent(&self.run, agent);
        self.sit(|site, run| {
            site.hear(Kind::Prompt(Prompt { text: prompt.clone(), synthetic: true }).into())?;
            (run.progress.round, run.progress.phase, run.progress.heard) =
                (round, Phase::Working, None);
            Ok(())
        })?;
        let (mut job, mut status) = (agent.start(round, &prompt)?, None);
        while status.is_none() && self.halt.is_none() {
            status = job.wait(vigil::POLL)?;
            vigil.keep(self)?;
        }
        let output = job.end()?;
        self.end_work()?;
        if let Some(status) = status.filter(|_| self.halt.is_none()) {
            agent.ensure_started(status, &output)?;
            vigil.close(self, &output)?;
            if !status.success() {
                self.say(format_args!(
                    "{WARNING}The agent ended with {status}.{WARNING:#} See {}",
                    Inert(agent.log(round).display())
                ));
            }
        }
        Ok(())
    }

    /// Holds the agent to what it left behind, also if it was an earlier supervisor that started it.
    fn end_work(&mut self) -> anyhow::Result<()> {
        self.sit(|site, run| {
            if run.progress.phase == Phase::Working {
                site.sweep(Author::Agent)?;
                site.hear(Kind::SessionEnd(SessionEnd::default()).into())?;
                run.progress.phase = Phase::Unchecked;
            }
            Ok(())
        })
    }

    /// Takes up the two things that the state file may ask for. Its counters are only for reading.
    fn grant(&mut self, wishes: Wishes) -> anyhow::Result<()> {
        self.sit(|site, run| {
            if wishes.terminate {
                let reason = wishes
                    .terminate_reason
                    .map(|reason| format!(": {}", one_line(&reason, 300)))
                    .unwrap_or_default();
                site.sitting.halt(Halt::new(
                    HaltCause::Terminated,
                    format!("`terminate` is set in the state file{reason}"),
                ));
                return Ok(());
            }
            let goal = wishes.current_goal.unwrap_or_else(|| run.goal.clone());
            let judged = site.hear_and_advise(Event::goal(&goal, run.task_id.clone()))?;
            if judged.iter().all(|judged| judged.decision.action().is_none()) {
                run.goal = goal;
            }
            Ok(())
        })
    }

    fn conclude(&mut self) -> anyhow::Result<Row> {
        self.save_state()?;
        let mut sitting = Sitting::reopen(&self.operator.journal, &self.key)?;
        let is_news = sitting.announce(self.halt.as_ref());
        sitting.session.client = None;
        let session = sitting.commit()?;
        if let Some(Err(error)) = self
            .halt
            .as_ref()
            .filter(|_| is_news)
            .map(|halt| on_halt::run(&self.guard.config, &session, halt))
        {
            self.say(format_args!("{WARNING}{}{WARNING:#}", Inert(format!("{error:#}"))));
        }
        Ok(session)
    }

    /// Does some work on the session, which the agent's hooks share.
    fn sit<T>(
        &mut self,
        work: impl FnOnce(&mut Onsite, &mut Run) -> anyhow::Result<T>,
    ) -> anyhow::Result<T> {
        let mut sitting = Sitting::reopen(&self.operator.journal, &self.key)?;
        let mut run = sitting.session.state.run.clone().context("the journal has lost the run")?;
        if self.operator.is_stopped(&self.workspace)? {
            sitting.halt(Halt::stopped());
        }
        let mut site = Onsite { sitting, guard: &self.guard, scene: &self.scene };
        let outcome = work(&mut site, &mut run)?;
        let notices = run.wired.is_none().then(|| site.take_notices()).flatten();
        site.sitting.session.state.run = Some(run.clone());
        (self.halt, self.run) = (site.sitting.commit()?.state.core.control.halt, run);
        for line in notices.iter().flat_map(|notices| notices.lines()) {
            self.say(format_args!("{WARNING}{}{WARNING:#}", Inert(line)));
        }
        Ok(outcome)
    }

    fn session(&self) -> anyhow::Result<Row> {
        self.operator.journal.session(&self.key)?.context("the journal has lost the run")
    }

    fn story(&self) -> anyhow::Result<Story> {
        Story::read(self.operator, &self.session()?, &mut |_| {})
    }

    fn save_state(&self) -> anyhow::Result<()> {
        state_file::write(&self.run, &self.session()?)
    }

    fn print_round(&mut self) -> anyhow::Result<()> {
        let line = story_text::round_line(&self.story()?, self.run.progress.round);
        self.say(format_args!("{line}"));
        Ok(())
    }

    /// A terminal that has gone away is no reason to end the run.
    fn say(&mut self, line: std::fmt::Arguments) {
        writeln!(self.out, "{line}").ok();
    }
}
