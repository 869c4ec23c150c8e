//! The stages of the pipeline.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};
use std::{fmt, mem};

use jiff::Timestamp;

use super::batches::batches;
use super::input::Input;
use super::output::{Evaluation, PipelineError, Processed};
use super::remote::RemoteEvaluator;
use super::state::SessionState;
use super::workspace::Workspace;
use crate::engine::{
    Engine, FileSource, LedgerRead, LedgerSource, Policy, PolicySpec, Sandbox, Sources, Verdict,
    sha256,
};
use crate::event::{Change, Decision, Event, FilesChanged, Finding, Kind};
use crate::facts::{Analyzer, Prices};
use crate::ledger::{Ledger, Slot, spend_of};
use crate::settings::{ConfigError, Settings};

/// A loaded set of policies that turns events into decisions.
///
/// Put it in an [`Arc`] to share it between sessions and threads. Those sessions share the counters
/// that limits such as `max_usd_per_day` use, which the pipeline keeps in memory.
pub struct Pipeline {
    settings: Settings,
    evaluator: Evaluator,
    ledger: Arc<Ledger>,
    stamp: OnceLock<String>,
}

enum Evaluator {
    Local(Engine),
    Remote(Box<dyn RemoteEvaluator>),
}

impl Pipeline {
    /// Loads the policies in `settings` into a sandbox.
    #[doc(hidden)]
    pub fn load(settings: Settings, sandbox: &Arc<Sandbox>) -> Result<Self, ConfigError> {
        let engine = Engine::load(sandbox, &settings.policies)
            .map_err(|error| settings.locate_load_error(&error))?;
        Ok(Self::new(settings, Evaluator::Local(engine)))
    }

    /// Creates a pipeline that computes facts locally, and has a server evaluate the policies.
    #[doc(hidden)]
    pub fn remote(settings: Settings, server: Box<dyn RemoteEvaluator>) -> Self {
        let mut settings = settings.with_policies(Vec::new());
        // Otherwise a project could set the prices that the server's budget counts by.
        settings.prices = Prices::default();
        Self::new(settings, Evaluator::Remote(server))
    }

    fn new(settings: Settings, evaluator: Evaluator) -> Self {
        Self { settings, evaluator, ledger: Arc::default(), stamp: OnceLock::new() }
    }

    /// Returns a value that changes whenever the configuration that a journal records would.
    #[doc(hidden)]
    pub fn stamp(&self) -> serde_json::Result<&str> {
        if let Some(stamp) = self.stamp.get() {
            return Ok(stamp);
        }
        let (settings, specs) = (&self.settings, self.policies().collect::<Vec<_>>());
        let bundle = settings.channel.as_ref().map(|channel| &channel.title);
        let organization = (&settings.server, bundle, settings.approver_policies());
        let parts = (env!("CARGO_PKG_VERSION"), specs, settings.halt_ends, organization);
        let stamp = sha256(serde_json::to_vec(&parts)?);
        Ok(self.stamp.get_or_init(|| stamp))
    }

    /// Returns the settings that the pipeline was loaded from.
    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// Returns the policies that evaluate events, which excludes those that are switched off.
    pub fn policies(&self) -> impl Iterator<Item = &PolicySpec> {
        self.loaded_policies().iter().map(Policy::spec)
    }

    #[doc(hidden)]
    pub fn loaded_policies(&self) -> &[Policy] {
        match &self.evaluator {
            Evaluator::Local(engine) => engine.policies(),
            Evaluator::Remote(_) => &[],
        }
    }

    #[doc(hidden)]
    pub fn is_remote(&self) -> bool {
        matches!(self.evaluator, Evaluator::Remote(_))
    }

    /// Makes sure that the compiled code of every policy is in the cache.
    #[doc(hidden)]
    pub fn compile(&self) -> Result<(), ConfigError> {
        let compiled = self.loaded_policies().iter().try_for_each(Policy::compile);
        compiled.map_err(|error| self.settings.locate_load_error(&error))
    }

    /// Returns `true` if a policy uses the result of a check that the host runs before a finish.
    #[doc(hidden)]
    pub fn wants_check(&self, state: &SessionState) -> bool {
        match &self.evaluator {
            Evaluator::Local(engine) => engine.wants_check(),
            Evaluator::Remote(_) => state.server.wants_check,
        }
    }

    /// Returns `true` if the check should run now, before the agent's finish is evaluated.
    #[doc(hidden)]
    pub fn needs_check(&self, state: &SessionState) -> bool {
        let tracker = state.tracker();
        self.wants_check(state)
            && tracker.has_changed_files()
            && (self.settings.check_docs || !tracker.has_changed_only_docs())
            && state.halt().is_none()
    }

    /// Returns `true` if a policy uses the result of the original tests.
    #[doc(hidden)]
    pub fn wants_verification(&self, state: &SessionState) -> bool {
        match &self.evaluator {
            Evaluator::Local(engine) => engine
                .policies()
                .iter()
                .any(|policy| policy.description().subscribes_to("verification")),
            Evaluator::Remote(_) => state.server.wants_verification,
        }
    }

    /// Runs one input through the pipeline, and updates the state of its session.
    ///
    /// After an error, `state` may be partly updated, and should not be stored.
    #[doc(hidden)]
    pub fn process(
        &self,
        state: &mut SessionState,
        workspace: &mut dyn Workspace,
        input: Input<'_>,
    ) -> Result<Processed, PipelineError> {
        let mut pass = Pass { pipeline: self, state, workspace, evaluations: Vec::new() };
        match input {
            Input::Live { mut event, now } => {
                pass.state.history.context.read(&mut event);
                pass.workspace.describe(pass.state.context_mut(), &event);
                pass.report_resume(Some(now))?;
                event.time.get_or_insert(now);
                pass.analyze(&mut event);
                let changes = pass.workspace.observe(pass.state, &mut event, now);
                pass.add_changes(changes.map_err(PipelineError::Workspace)?, &|kind| {
                    event.sibling(kind)
                })?;
                pass.add_input(event)?;
            }
            Input::Past(mut event) => {
                pass.state.history.context.read(&mut event);
                pass.report_resume(event.time)?;
                pass.analyze(&mut event);
                pass.add_input(event)?;
            }
            Input::Scan { scan, now } => {
                pass.report_resume(Some(now))?;
                let changes = pass.workspace.scan(pass.state, scan, now);
                pass.add_changes(changes.map_err(PipelineError::Workspace)?, &|kind| {
                    Event::from(kind).at(now)
                })?;
            }
            Input::Recorded { event, reads, ledger, load_faults } => {
                let files = FileSource::Recorded(reads);
                pass.evaluations.extend(self.evaluate(
                    pass.state,
                    event,
                    files,
                    ledger,
                    load_faults,
                )?);
            }
        }
        Ok(pass.finish())
    }

    /// Counts an event, evaluates the policies, and applies approvals and halts.
    ///
    /// Returns `None` for an event that is not sent to the server.
    fn evaluate(
        &self,
        state: &mut SessionState,
        event: Arc<Event>,
        files: FileSource<'_>,
        recorded_ledger: Option<&BTreeMap<String, Vec<LedgerRead>>>,
        load_faults: &[&str],
    ) -> Result<Option<Evaluation>, PipelineError> {
        let _span = tracing::info_span!("event", kind = event.kind.name()).entered();
        state.history.count(&event, &self.settings.prices);
        let halt_ends = self.settings.halt_ends;
        let (verdict, decision) = match &self.evaluator {
            Evaluator::Local(engine) => {
                let (context, now) =
                    (&state.history.context.recorded, Slot::from(state.history.last_time));
                let live = state.ledger.as_ref().unwrap_or(&self.ledger);
                if let Some(usage) = event.usage().filter(|_| recorded_ledger.is_none()) {
                    live.apply(spend_of(usage, context, now), now);
                }
                let ledger =
                    recorded_ledger.map_or(LedgerSource::Live(live, now), LedgerSource::Recorded);
                let sources = Sources { context, files, ledger };
                let verdict = engine.evaluate(&mut state.policies, &event, sources, load_faults);
                let verdict = verdict.map_err(PipelineError::Ledger)?;
                let is_condition = |finding: &Finding| engine.halts_while_reported(finding);
                let decision =
                    state.apply_verdict(&event, &verdict.decision, halt_ends, &is_condition);
                (verdict, decision)
            }
            // The server tells its own policies about a resume.
            Evaluator::Remote(_) if event.kind == Kind::Resume => return Ok(None),
            Evaluator::Remote(server) => {
                // The server may have missed the event that last changed the context.
                let context = Some(Arc::clone(&state.history.context.recorded));
                let sent = Event { context, ..Event::clone(&event) };
                let reports_changes = state.tracker().reports_changes;
                let answer = state.server.exchange(&**server, sent, reports_changes);
                answer.map_err(PipelineError::Remote)?.map_or_else(Default::default, |answer| {
                    let verdict =
                        Verdict { decision: answer.decision.clone(), ..Verdict::default() };
                    (verdict, state.apply_remote_verdict(&event, answer, halt_ends))
                })
            }
        };
        let action = state.history.control.action_for(&decision);
        tracing::info!(
            tool = event.call().map(|call| call.tool.as_str()),
            action = action.map_or("none", crate::event::Action::as_str),
            findings = decision.findings().iter().map(Finding::name).collect::<Vec<_>>().join(","),
            "evaluated"
        );
        Ok(Some(Evaluation { event, verdict, decision, action, is_from_scan: false }))
    }
}

/// One call of [`Pipeline::process`].
struct Pass<'a> {
    pipeline: &'a Pipeline,
    state: &'a mut SessionState,
    workspace: &'a mut dyn Workspace,
    evaluations: Vec<Evaluation>,
}

impl Pass<'_> {
    /// Tells the policies about a resume that has happened since the previous event.
    fn report_resume(&mut self, time: Option<Timestamp>) -> Result<(), PipelineError> {
        if self.state.take_pending_resume() {
            self.add_event(Event::new(Kind::Resume, time), false)?;
        }
        Ok(())
    }

    fn analyze(&mut self, event: &mut Event) {
        let Settings { prices, check, .. } = &self.pipeline.settings;
        Analyzer { paths: self.workspace.paths(event), prices, check: check.as_deref() }
            .analyze(event);
    }

    fn add_changes(
        &mut self,
        changes: Vec<Change>,
        to_event: &dyn Fn(Kind) -> Event,
    ) -> Result<(), PipelineError> {
        batches(changes).into_iter().try_for_each(|changes| {
            self.add_event(to_event(Kind::FilesChanged(FilesChanged { changes })), true)
        })
    }

    /// Evaluates the caller's event. Many changes become several events, as those of a scan do.
    fn add_input(&mut self, mut event: Event) -> Result<(), PipelineError> {
        let changes = match &mut event.kind {
            Kind::FilesChanged(own) if !own.changes.is_empty() => mem::take(&mut own.changes),
            _ => return self.add_event(event, false),
        };
        batches(changes).into_iter().try_for_each(|changes| {
            let kind = Kind::FilesChanged(FilesChanged { changes });
            self.add_event(Event { kind, ..event.clone() }, false)
        })
    }

    /// Evaluates an analyzed event and the events that it implies.
    fn add_event(&mut self, event: Event, is_from_scan: bool) -> Result<(), PipelineError> {
        self.state.history.tracker.reports_changes = self.workspace.reports_changes(self.state);
        for mut event in self.state.history.tracker.record(event) {
            self.state.history.complete(&mut event, &self.pipeline.settings.prices);
            self.state.history.context.attach(&mut event, &self.pipeline.settings.labels);
            self.workspace.record(self.state, &mut event);
            let files = self.workspace.files();
            let evaluation =
                self.pipeline.evaluate(self.state, Arc::new(event), files, None, &[])?;
            self.evaluations.extend(evaluation.map(|own| Evaluation { is_from_scan, ..own }));
        }
        Ok(())
    }

    fn finish(self) -> Processed {
        let gaps = self.state.take_watch_gaps();
        let saving_problem = self.state.watching.watch.take_saving_problem();
        let parts = self.evaluations.iter().map(Evaluation::contribution);
        let merged = parts.fold(Decision::default(), Decision::merge);
        let decision = self.state.history.control.with_halt_findings(merged);
        let outage = self.state.server.new_outage.take();
        Processed { decision, evaluations: self.evaluations, gaps, saving_problem, outage }
    }
}

impl fmt::Debug for Pipeline {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = formatter.debug_struct("Pipeline");
        fields.field("policies", &self.settings.policies).finish_non_exhaustive()
    }
}
