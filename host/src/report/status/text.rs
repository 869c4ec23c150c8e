//! Renders a project's status for the terminal.

use std::io::{self, Write};

use fusebox_core::pipeline::HaltCause;
use fusebox_core::settings::HaltEnds;
use fusebox_core::text::Escaped;
use jiff::Timestamp;

use super::model::{Budget, PendingApproval, SessionStatus, Status};
use crate::report::finding::write_finding;
use crate::report::session::SessionOutcome;
use crate::term::{self, BAD, FAINT, GOOD, STRONG, WARNING, cost, count, dollars, tokens};

impl Status {
    pub(crate) fn write(&self, out: &mut impl Write) -> io::Result<()> {
        write!(out, "{STRONG}{}{STRONG:#}", Escaped(&self.project))?;
        match (self.stopped, self.off_until) {
            (true, _) => writeln!(out, "  {BAD}stopped{BAD:#} until you run `fusebox resume`")?,
            (_, Some(until)) => writeln!(
                out,
                "  {WARNING}{}{WARNING:#} for {} more, or until you run `fusebox on`",
                if self.is_required_on {
                    "guarded only by the required policies"
                } else {
                    "unguarded"
                },
                term::duration(until.duration_since(self.now))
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
    fn write(&self, out: &mut impl Write, now: Timestamp) -> io::Result<()> {
        let (colour, state) = match self.outcome {
            SessionOutcome::Halted => (BAD, "halted"),
            SessionOutcome::Passed => (GOOD, "passed"),
            SessionOutcome::Open => (GOOD, "not halted"),
        };
        let ago = term::duration(now.duration_since(self.updated));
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
        let mut metrics = vec![count(self.tool_calls, "call"), usage];
        metrics.extend(self.cost_usd.map(|usd| cost(usd, self.cost_is_estimate)));
        metrics.extend(self.budget.as_ref().map(|Budget { max_usd, per, spent_usd }| {
            let spent = spent_usd.map_or_else(|| "an unknown amount".to_owned(), dollars);
            format!("{spent} of the {} for this {}", dollars(*max_usd), Escaped(per))
        }));
        writeln!(out, "  {}", metrics.join(" · "))?;

        self.findings
            .iter()
            .try_for_each(|finding| write_finding(out, "", finding, false, false))?;
        match self.halt_ends {
            _ if self.halt_cause == Some(HaltCause::Condition) => {
                writeln!(out, "  The session can continue as soon as that no longer holds.")?
            }
            Some(HaltEnds::Prompt) => {
                writeln!(out, "  To continue, send a new prompt or run `fusebox resume`.")?
            }
            Some(_) => writeln!(out, "  To continue, run `fusebox resume`.")?,
            None => {}
        }
        for (rule, times) in &self.shadow_counts {
            writeln!(out, "  {FAINT}In shadow mode: {} × {times}{FAINT:#}", Escaped(rule))?;
        }
        for PendingApproval { code, findings, waiting, needs_approver } in &self.pending_approvals {
            let state = if *waiting { "Waiting for" } else { "Not approved. To allow it, run" };
            if *needs_approver {
                writeln!(
                    out,
                    "  Sent to your organization's approvers as {STRONG}{code}{STRONG:#}:"
                )?;
            } else {
                writeln!(out, "  {state} {STRONG}fusebox approve {code}{STRONG:#}:")?;
            }
            findings
                .iter()
                .try_for_each(|finding| write_finding(out, " ", finding, false, false))?;
        }
        Ok(())
    }
}
