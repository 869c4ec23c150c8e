//! Where a project's sessions stand.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::Path;

use fusebox_core::engine::Mode;
use fusebox_core::event::{Finding, Tokens};
use fusebox_core::settings::HaltEnds;
use fusebox_core::text::Escaped;
use jiff::{SignedDuration, Timestamp};
use serde::Serialize;

use super::session::SessionOutcome;
use super::terminal::write_finding;
use crate::admin::{Admin, RECENT};
use crate::store::{ConfigSnapshot, SessionRecord};
use crate::term::{BAD, FAINT, GOOD, STRONG, WARNING, count, dollars, tokens};
use crate::trust;

#[derive(Serialize)]
pub(crate) struct Status {
    project: String,
    stopped: bool,
    off_until: Option<Timestamp>,
    /// Why the project's file is not in force, if it isn't.
    untrusted: Option<String>,
    /// Latest first.
    sessions: Vec<SessionStatus>,
    #[serde(skip)]
    now: Timestamp,
}

#[derive(Serialize)]
pub(crate) struct SessionStatus {
    session: String,
    agent: String,
    updated: Timestamp,
    halted: bool,
    outcome: SessionOutcome,
    halt_ends: Option<HaltEnds>,
    findings: Vec<Finding>,
    tool_calls: u64,
    steps: u64,
    tokens: Tokens,
    cost_usd: Option<f64>,
    budget: Option<Budget>,
    pending_approvals: Vec<Pending>,
    /// How often each rule in shadow mode has spoken.
    shadow_counts: BTreeMap<String, u64>,
}

#[derive(Serialize)]
struct Budget {
    max_usd: f64,
    per: String,
    spent_usd: Option<f64>,
}

#[derive(Serialize)]
struct Pending {
    code: String,
    findings: Vec<Finding>,
}

/// Which sessions to show.
#[derive(Clone, Copy)]
pub(crate) enum Selection<'a> {
    Named(&'a str),
    /// The latest, and recent ones that need a person.
    Current,
    All,
}

impl Status {
    pub(crate) fn gather(admin: &Admin, root: &Path, selection: Selection) -> anyhow::Result<Self> {
        let now = Timestamp::now();
        let (mut rows, root): (Vec<SessionRecord>, _) = match selection {
            Selection::Named(name) => {
                let row: SessionRecord = admin.journal.session_named(name)?;
                let root = row.workspace.clone().into();
                (vec![row], root)
            }
            _ => (admin.journal.sessions_under(&root.to_string_lossy())?, root.to_owned()),
        };
        if matches!(selection, Selection::Current) && !rows.is_empty() {
            let needs_person = |row: &SessionRecord| {
                row.state.pipeline.halt().is_some()
                    || row.state.pipeline.pending_approvals().next().is_some()
            };
            let older = rows.split_off(1);
            rows.extend(
                older
                    .into_iter()
                    .filter(|row| now.duration_since(row.updated) < RECENT && needs_person(row)),
            );
        }
        let projects = admin.projects_above(&root)?;
        let untrusted = match trust::active_settings(&admin.home, &root, &projects) {
            Ok((_, untrusted)) => untrusted.map(|untrusted| untrusted.notice),
            Err(error) => Some(format!("{error:#}")),
        };
        Ok(Self {
            project: root.display().to_string(),
            stopped: projects.iter().any(|(_, project)| project.is_stopped),
            off_until: projects
                .iter()
                .filter_map(|(_, project)| project.off_until)
                .filter(|&until| until > now)
                .max(),
            untrusted,
            sessions: rows
                .into_iter()
                .map(|row| SessionStatus::of(row, admin))
                .collect::<anyhow::Result<_>>()?,
            now,
        })
    }

    /// Whether the project is stopped, or the latest of the sessions is halted.
    pub(crate) fn is_halted(&self) -> bool {
        self.stopped || self.sessions.first().is_some_and(|session| session.halted)
    }

    pub(crate) fn write(&self, out: &mut impl Write) -> io::Result<()> {
        write!(out, "{STRONG}{}{STRONG:#}", Escaped(&self.project))?;
        match (self.stopped, self.off_until) {
            (true, _) => writeln!(out, "  {BAD}stopped{BAD:#} until `fusebox resume`")?,
            (_, Some(until)) => writeln!(
                out,
                "  {WARNING}unguarded{WARNING:#} for {} more, or until `fusebox on`",
                roughly(until.duration_since(self.now))
            )?,
            _ => writeln!(out)?,
        }
        if let Some(notice) = &self.untrusted {
            writeln!(out, "{WARNING}{}{WARNING:#}", Escaped(notice))?;
        }
        if self.sessions.is_empty() {
            writeln!(out, "No guarded session has run here.")?;
        }
        self.sessions.iter().try_for_each(|session| session.write(out, self.now))
    }
}

impl SessionStatus {
    pub(crate) fn of(row: SessionRecord, admin: &Admin) -> anyhow::Result<Self> {
        let snapshot: Option<ConfigSnapshot> =
            admin.journal.configuration(&row.state.configuration)?;
        let halt = admin.halt_of(&row)?;
        let (outcome, state) = (SessionOutcome::of(&row, halt.as_ref()), &row.state.pipeline);
        let budget = snapshot.as_ref().and_then(|snapshot| {
            let budget =
                snapshot.policies.get("budget").filter(|budget| budget.mode == Mode::Enforce)?;
            let per = budget.setting("per")?.as_str()?.to_owned();
            let spent = if per == "turn" { state.turn_usage() } else { state.usage() };
            let spent_usd = spent.cost_usd().or((spent.tokens().total() == 0).then_some(0.0));
            Some(Budget { max_usd: budget.setting("max_usd")?.as_f64()?, per, spent_usd })
        });
        Ok(Self {
            session: row.key.name,
            agent: row.key.agent,
            updated: row.updated,
            halted: halt.is_some(),
            outcome,
            // A run has no prompts.
            halt_ends: halt
                .as_ref()
                .map(|halt| if row.state.run.is_some() { HaltEnds::Resume } else { halt.ends }),
            findings: halt.map(|halt| halt.findings).unwrap_or_default(),
            tool_calls: state.usage().tool_calls(),
            steps: state.usage().steps(),
            tokens: state.usage().tokens(),
            cost_usd: state.usage().cost_usd(),
            shadow_counts: state.shadow_counts().clone(),
            budget,
            pending_approvals: state
                .pending_approvals()
                .map(|request| Pending {
                    code: request.code.clone(),
                    findings: request.findings.clone(),
                })
                .collect(),
        })
    }

    fn write(&self, out: &mut impl Write, now: Timestamp) -> io::Result<()> {
        let (colour, state) = match self.outcome {
            SessionOutcome::Halted => (BAD, "halted"),
            SessionOutcome::Passed => (GOOD, "passed"),
            SessionOutcome::Open => (GOOD, "not halted"),
        };
        let ago = roughly(now.duration_since(self.updated));
        writeln!(
            out,
            "\n{} {STRONG}{}{STRONG:#}  {colour}{state}{colour:#}  {FAINT}last active {ago} ago{FAINT:#}",
            self.agent,
            Escaped(&self.session)
        )?;

        let usage = match self.tokens.total() {
            0 => "no spend reported".to_owned(),
            total => tokens(total),
        };
        let mut figures = vec![count(self.tool_calls, "call"), usage];
        figures.extend(self.cost_usd.map(dollars));
        figures.extend(self.budget.as_ref().map(|Budget { max_usd, per, spent_usd }| {
            let spent = spent_usd.map_or_else(|| "an unpriced share".to_owned(), dollars);
            format!("{spent} of the {} for this {}", dollars(*max_usd), Escaped(per))
        }));
        writeln!(out, "  {}", figures.join(" · "))?;

        self.findings
            .iter()
            .try_for_each(|finding| write_finding(out, "", finding, false, false))?;
        match self.halt_ends {
            Some(HaltEnds::Prompt) => {
                writeln!(out, "  It goes on at your next prompt, or with `fusebox resume`.")?
            }
            Some(_) => writeln!(out, "  It goes on with `fusebox resume`.")?,
            None => {}
        }
        for (rule, times) in &self.shadow_counts {
            writeln!(out, "  {FAINT}In shadow mode: {} × {times}{FAINT:#}", Escaped(rule))?;
        }
        for Pending { code, findings } in &self.pending_approvals {
            writeln!(out, "  Waiting for {STRONG}fusebox approve {code}{STRONG:#}:")?;
            findings
                .iter()
                .try_for_each(|finding| write_finding(out, " ", finding, false, false))?;
        }
        Ok(())
    }
}

fn roughly(duration: SignedDuration) -> String {
    match duration.as_secs().max(0) {
        seconds @ ..90 => count(seconds, "second"),
        seconds @ ..5400 => count((seconds + 30) / 60, "minute"),
        seconds @ ..129_600 => count((seconds + 1800) / 3600, "hour"),
        seconds => count((seconds + 43_200) / 86_400, "day"),
    }
}
