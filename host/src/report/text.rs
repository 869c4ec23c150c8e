//! A session's story for the terminal, and the phrases that it shares with other forms.

use std::io::{self, Write};

use fusebox_core::event::Author;
use fusebox_core::text::{Escaped, one_line};

use super::session::{Round, SessionOutcome, SessionReport};
use super::terminal::write_finding;
use crate::term::{self, BAD, FAINT, GOOD, STRONG, WARNING, count, dollars, tokens};

pub(super) const MAX_FILES: usize = 30;
pub(super) const MAX_ROUNDS: usize = 30;

/// Why it stopped, in which round, on what last error.
pub(crate) fn write_brief(out: &mut impl Write, story: &SessionReport) -> io::Result<()> {
    let colour = match story.outcome {
        SessionOutcome::Halted => BAD,
        SessionOutcome::Passed => GOOD,
        SessionOutcome::Open => STRONG,
    };
    writeln!(out, "{colour}{}{colour:#}  {FAINT}{}{FAINT:#}", headline(story), figures(story))?;
    story.halt.iter().try_for_each(|finding| write_finding(out, "", finding, false, false))?;
    if let Some(error) = &story.last_error {
        writeln!(out, "  Last error: {}", Escaped(error))?;
    }
    match story.tests_untouched {
        Some(true) => writeln!(
            out,
            "  {} changed. The tests are untouched.",
            count(story.files_changed.len(), "file")
        ),
        Some(false) => writeln!(
            out,
            "  {} changed. {WARNING}Tests changed:{WARNING:#} {}",
            count(story.files_changed.len(), "file"),
            Escaped(one_line(&story.tests_changed.join(", "), 400))
        ),
        None => writeln!(out, "  Some changes on disk may not have been checked."),
    }
}

pub(crate) fn write(out: &mut impl Write, story: &SessionReport) -> io::Result<()> {
    writeln!(
        out,
        "{} {STRONG}{}{STRONG:#}  {FAINT}{}{FAINT:#}",
        Escaped(&story.agent),
        Escaped(&story.session),
        Escaped(&story.workspace)
    )?;
    if let Some(goal) = &story.goal {
        writeln!(out, "Goal: {}", Escaped(one_line(goal, 200)))?;
    }
    writeln!(out)?;
    write_brief(out, story)?;

    let rounds = story.rounds.iter().skip(story.rounds.len().saturating_sub(MAX_ROUNDS));
    section(out, "Rounds", rounds.map(line_of))?;
    section(
        out,
        "Last actions",
        story.last_actions.0.iter().flat_map(|deed| {
            let edit = deed
                .edit
                .iter()
                .flat_map(|edit| [('-', &edit.before), ('+', &edit.after)])
                .filter(|(_, line)| !line.is_empty());
            let edit = edit
                .map(|(sign, line)| format!("{:12}{FAINT}{sign} {}{FAINT:#}", "", Escaped(line)));
            std::iter::once(format!("{:<11} {}", deed.result(), Escaped(&deed.what))).chain(edit)
        }),
    )?;
    let files = story.files_changed.iter().take(MAX_FILES).map(|file| {
        let note = if file.author == Author::Agent {
            String::new()
        } else {
            format!("  {FAINT}{}{FAINT:#}", file.author)
        };
        format!("{:<11} {}{note}", file.kind, Escaped(&file.path))
    });
    section(out, "Files changed", files.chain(more_files(story)))?;
    section(
        out,
        "Findings",
        story.rules.iter().map(|fired| {
            let (colour, mode) = if fired.shadow {
                (FAINT, " (shadow)")
            } else {
                (term::of_action(fired.action), "")
            };
            format!(
                "{colour}{:<5}{colour:#}  {}{mode} × {}",
                fired.action,
                Escaped(fired.name()),
                fired.count
            )
        }),
    )?;
    section(
        out,
        "To restart from a clean context",
        story
            .restart_prompt
            .iter()
            .flat_map(|prompt| prompt.lines())
            .map(|line| Escaped(line).to_string()),
    )
}

/// What a supervisor prints after a round. Round 0 is the check that comes first.
pub(crate) fn round_line(story: &SessionReport, number: u32) -> String {
    match story.rounds.last().filter(|round| round.round == number) {
        Some(round) => line_of(round),
        None => format!(
            "start    {}",
            outcome_of(
                story.last_check.as_ref().map(|check| check.passed),
                story.last_error.as_deref()
            )
        ),
    }
}

pub(super) fn headline(story: &SessionReport) -> String {
    match (story.outcome, story.round) {
        (SessionOutcome::Halted, 0) => "Halted before the first round".to_owned(),
        (SessionOutcome::Halted, round) => format!("Halted in round {round}"),
        (SessionOutcome::Passed, 0) => "The check passes already".to_owned(),
        (SessionOutcome::Passed, round) => format!("Passed in round {round}"),
        (SessionOutcome::Open, round) => format!("Not halted, in round {}", round.max(1)),
    }
}

pub(super) fn figures(story: &SessionReport) -> String {
    format!("{} · {}", count(story.tool_calls, "call"), spend(story.tokens.total(), story.cost_usd))
}

pub(super) fn spend(used: u64, cost_usd: Option<f64>) -> String {
    match (used, cost_usd) {
        (0, None) => "no spend reported".to_owned(),
        (_, None) => format!("{}, cost unknown", tokens(used)),
        (_, Some(cost)) => format!("{}, {}", tokens(used), dollars(cost)),
    }
}

pub(super) fn more_files(story: &SessionReport) -> Option<String> {
    (story.files_changed.len() > MAX_FILES)
        .then(|| format!("and {} more", story.files_changed.len() - MAX_FILES))
}

fn line_of(round: &Round) -> String {
    format!(
        "round {:<2} {} changed · {} · {}",
        round.round,
        count(round.files.len(), "file"),
        outcome_of(round.passed, round.error.as_deref()),
        spend(round.tokens, round.cost_usd)
    )
}

fn outcome_of(passed: Option<bool>, error: Option<&str>) -> String {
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

fn section(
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
