//! Adds up what the agent has used. The totals do not depend on the limits, so a limit can change
//! during a session.

use fusebox_sdk::{Author, Check, CommandTag, Event, FileEffect, Kind, Runner, Usage, Zone};
use serde::{Deserialize, Serialize};

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Totals {
    pub(crate) session: Spent,
    pub(crate) turn: Spent,
    /// What has been used since the agent last changed something in this turn, if it has.
    pub(crate) since_progress: Option<Spent>,
    pub(crate) turns: u32,
    pub(crate) round: Round,
    #[serde(rename = "red_rounds")]
    pub(crate) failed_rounds: u32,
    /// Under a supervisor, only its checks end rounds.
    supervised: bool,
    pub(crate) last_time: Option<u64>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Spent {
    pub(crate) usd: f64,
    pub(crate) unpriced_tokens: f64,
    pub(crate) tokens: f64,
    pub(crate) steps: u32,
    pub(crate) minutes: f64,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Round {
    pub(crate) tokens: f64,
    pub(crate) tool_calls: u32,
}

#[expect(clippy::cast_precision_loss, reason = "counts of tokens and milliseconds fit in 53 bits")]
impl Totals {
    pub(crate) fn record(&mut self, event: &Event, usage: Option<&Usage>) {
        let kind = event.kind();
        let fresh_start = event.is_fresh_start();
        if let Some(now) = event.time() {
            self.add_time(now, fresh_start || kind == Kind::SessionStart);
        }
        if let Some(usage) = usage {
            self.spend(usage);
        }
        if makes_progress(event) {
            self.since_progress = Some(Spent::default());
        }
        match kind {
            Kind::ModelReply => self.add_to_all(|spent| spent.steps += 1),
            Kind::ToolCall => self.round.tool_calls += 1,
            Kind::CheckResult => event.check().iter().for_each(|check| self.end_round(check)),
            // A supervisor's prompts do not come from the user, even if the client reports that
            // they do.
            Kind::Prompt if self.supervised => {}
            _ if fresh_start => {
                (self.round, self.failed_rounds) = Default::default();
                if kind == Kind::Prompt {
                    (self.turn, self.since_progress) = Default::default();
                    self.turns += 1;
                }
            }
            _ => {}
        }
    }

    fn add_time(&mut self, now: u64, was_idle: bool) {
        // Events of subagents can arrive out of order, so the clock only moves forward.
        let before = self.last_time.unwrap_or(now);
        self.last_time = Some(now.max(before));
        if !was_idle {
            self.add_to_all(|spent| spent.minutes += now.saturating_sub(before) as f64 / 60_000.0);
        }
    }

    fn spend(&mut self, usage: &Usage) {
        let tokens = usage.tokens.total() as f64;
        self.round.tokens += tokens;
        self.add_to_all(|spent| {
            spent.tokens += tokens;
            match usage.cost_usd {
                Some(usd) => spent.usd += usd,
                None => spent.unpriced_tokens += tokens - 0.9 * usage.tokens.cache_read as f64,
            }
        });
    }

    fn end_round(&mut self, check: &Check) {
        let by_supervisor = check.runner() == Runner::Supervisor;
        self.supervised |= by_supervisor;
        if self.supervised != by_supervisor {
            return;
        }
        if check.passed {
            (self.round, self.failed_rounds) = Default::default();
        } else if check.ends_round {
            self.round = Round::default();
            self.failed_rounds += 1;
        }
    }

    fn add_to_all(&mut self, add: impl Fn(&mut Spent)) {
        add(&mut self.session);
        add(&mut self.turn);
        self.since_progress.iter_mut().for_each(add);
    }
}

fn makes_progress(event: &Event) -> bool {
    match event.kind() {
        Kind::FilesChanged => event.changes().iter().any(|change| change.author() == Author::Agent),
        Kind::ToolCall => {
            let is_edit = |file: &FileEffect| file.alters() && file.path.zone() != Zone::Temporary;
            let commands = event.commands();
            event.files().iter().any(is_edit)
                || commands.iter().any(|command| {
                    command.has(CommandTag::Commits) || command.has(CommandTag::Pushes)
                })
        }
        _ => false,
    }
}
