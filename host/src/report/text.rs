//! Renders a session's report for the terminal. The Markdown report shares some of its phrases.

use std::io::{self, Write};
use std::iter;

use fusebox_core::event::{Author, Notice};
use fusebox_core::text::{Escaped, one_line};

use super::diff::FileDiff;
use super::finding::write_finding;
use super::session::{ActionEntry, Round, SessionOutcome, SessionReport};
use crate::term::{
    ADDED, BAD, FAINT, GOOD, REMOVED, STRONG, WARNING, action_style, cost, count, tokens,
};

pub(super) const MAX_FILES: usize = 30;
pub(super) const MAX_ROUNDS: usize = 30;
const MAX_DIFF_LINES: usize = 24;

/// Writes why and in which round the session stopped, its last error, and whether tests changed.
pub(crate) fn write_summary(out: &mut impl Write, report: &SessionReport) -> io::Result<()> {
    let colour = match report.outcome {
        SessionOutcome::Halted => BAD,
        SessionOutcome::Passed => GOOD,
        SessionOutcome::Open => STRONG,
    };
    writeln!(
        out,
        "{colour}{}{colour:#}  {FAINT}{}{FAINT:#}",
        headline(report),
        format_totals(report)
    )?;
    report.halt.iter().try_for_each(|finding| write_finding(out, "", finding, false, false))?;
    if let Some(error) = &report.last_error {
        writeln!(out, "  Last error: {}", Escaped(error))?;
    }
    if let Some(checkpoint) = &report.checkpoint {
        writeln!(out, "  {checkpoint}")?;
    }
    if let Some(reason) = report.unverified_reason() {
        writeln!(out, "  {WARNING}Not verified:{WARNING:#} {}", Escaped(reason))?;
    }
    if let Some(summary) = &report.verification_summary {
        writeln!(out, "  {}", Escaped(summary))?;
    }
    match report.tests_untouched {
        Some(true) => writeln!(
            out,
            "  {} changed. The tests are untouched.",
            count(report.files_changed.len(), "file")
        ),
        Some(false) => writeln!(
            out,
            "  {} changed. {WARNING}Tests changed:{WARNING:#} {}",
            count(report.files_changed.len(), "file"),
            Escaped(one_line(&report.tests_changed.join(", "), 400))
        ),
        None => writeln!(out, "  Some changes on disk may not have been checked."),
    }
}

pub(crate) fn write(out: &mut impl Write, report: &SessionReport) -> io::Result<()> {
    writeln!(
        out,
        "{} {STRONG}{}{STRONG:#}  {FAINT}{}{FAINT:#}",
        Escaped(&report.agent),
        Escaped(&report.session),
        Escaped(&report.workspace)
    )?;
    for (label, prompt) in report.prompts() {
        writeln!(out, "{label}: {}", Escaped(one_line(prompt, 200)))?;
    }
    writeln!(out)?;
    write_summary(out, report)?;

    let rounds = report.rounds.iter().skip(report.rounds.len().saturating_sub(MAX_ROUNDS));
    write_section(out, "Rounds", rounds.map(format_round))?;
    write_section(out, "Last actions", report.last_actions.0.iter().flat_map(format_action))?;
    let files = report.files_changed.iter().take(MAX_FILES).map(|file| {
        let author = if file.author == Author::Agent {
            String::new()
        } else {
            format!("  {FAINT}{}{FAINT:#}", file.author)
        };
        format!("{:<11} {}{author}", file.kind, Escaped(&file.path))
    });
    write_section(out, "Files changed", files.chain(more_files(report)))?;
    write_section(
        out,
        "Findings",
        report.rules.iter().map(|rule| {
            let (colour, mode) =
                if rule.shadow { (FAINT, " (shadow)") } else { (action_style(rule.action), "") };
            format!(
                "{colour}{:<5}{colour:#}  {}{mode} × {}",
                rule.action,
                Escaped(rule.name()),
                rule.count
            )
        }),
    )?;
    let notices = report.notices.iter().map(Notice::line);
    write_section(out, "Notices", notices)?;
    write_restart_prompt(out, report)
}

pub(crate) fn write_restart_prompt(out: &mut impl Write, report: &SessionReport) -> io::Result<()> {
    write_section(
        out,
        "To restart from a clean context",
        report
            .restart_prompt
            .iter()
            .flat_map(|prompt| prompt.lines())
            .map(|line| Escaped(line).to_string()),
    )
}

/// Returns the line that a supervisor prints after a round. Round 0 is the initial check.
pub(crate) fn round_line(report: &SessionReport, number: u32) -> String {
    match report.rounds.last().filter(|round| round.round == number) {
        Some(round) => format_round(round),
        None => format!(
            "start    {}",
            format_check(
                report.last_check.as_ref().map(|check| check.passed),
                report.last_error.as_deref()
            )
        ),
    }
}

pub(super) fn headline(report: &SessionReport) -> String {
    match (report.outcome, report.round) {
        (SessionOutcome::Halted, 0) => "Halted before the first round".to_owned(),
        (SessionOutcome::Halted, round) => format!("Halted in round {round}"),
        (SessionOutcome::Passed, 0) => "The check already passes".to_owned(),
        (SessionOutcome::Passed, round) => format!("Passed in round {round}"),
        (SessionOutcome::Open, round) => format!("Not halted, in round {}", round.max(1)),
    }
}

pub(super) fn format_totals(report: &SessionReport) -> String {
    format!(
        "{} · {}",
        count(report.tool_calls, "call"),
        format_spend(report.tokens.total(), report.cost_usd, report.cost_is_estimate)
    )
}

pub(super) fn format_spend(token_count: u64, cost_usd: Option<f64>, is_estimate: bool) -> String {
    match (token_count, cost_usd) {
        (0, None) => "no spend reported".to_owned(),
        (_, None) => format!("{}, cost unknown", tokens(token_count)),
        (_, Some(usd)) => format!("{}, {}", tokens(token_count), cost(usd, is_estimate)),
    }
}

pub(super) fn more_files(report: &SessionReport) -> Option<String> {
    (report.files_changed.len() > MAX_FILES)
        .then(|| format!("and {} more", report.files_changed.len() - MAX_FILES))
}

/// Returns the lines of a diff that a report has room for, and a remark about any others.
pub(super) fn shorten_diff(diff: &FileDiff) -> (&[String], Option<String>) {
    let (shown, rest) = diff.lines.split_at(diff.lines.len().min(MAX_DIFF_LINES));
    let more = rest.len() + diff.omitted;
    (shown, (more > 0).then(|| format!("and {}; see `fusebox diff`", count(more, "more line"))))
}

fn format_action(action: &ActionEntry) -> Vec<String> {
    let results = iter::once(action.result.as_str()).chain(iter::repeat(""));
    let mut lines: Vec<_> = results
        .zip(action.text().lines())
        .map(|(result, line)| format!("{result:<12} {}", Escaped(line)))
        .collect();
    for diff in &action.diffs {
        let (shown, remark) = shorten_diff(diff);
        let path =
            (!action.text().contains(&diff.path) || action.diffs.len() > 1).then_some(&diff.path);
        for line in path.into_iter().chain(shown).chain(&remark) {
            let style = match line.chars().next() {
                Some('+') => ADDED,
                Some('-') => REMOVED,
                _ => FAINT,
            };
            lines.push(format!("{:15}{style}{}{style:#}", "", Escaped(line.replace('\t', "    "))));
        }
    }
    lines
}

fn format_round(round: &Round) -> String {
    format!(
        "round {:<2} {} changed · {} · {}",
        round.round,
        count(round.files.len(), "file"),
        format_check(round.passed, round.error.as_deref()),
        format_spend(round.tokens, round.cost_usd, round.cost_is_estimate)
    )
}

fn format_check(passed: Option<bool>, error: Option<&str>) -> String {
    match passed {
        Some(true) => format!("{GOOD}check passed{GOOD:#}"),
        Some(false) => {
            format!(
                "{BAD}check failed{BAD:#}: {}",
                Escaped(one_line(error.unwrap_or_default(), 80))
            )
        }
        None => "not checked".to_owned(),
    }
}

fn write_section(
    out: &mut impl Write,
    title: &str,
    lines: impl Iterator<Item = String>,
) -> io::Result<()> {
    let mut lines = lines.peekable();
    if lines.peek().is_some() {
        writeln!(out, "\n{STRONG}{title}{STRONG:#}")?;
    }
    lines.try_for_each(|line| writeln!(out, "{}", format!("  {line}").trim_end()))
}
