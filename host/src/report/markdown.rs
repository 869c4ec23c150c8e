//! A session's story for a pull request or a CI summary.
//!
//! Other people's text only ever appears as code, which no renderer links, embeds or mentions.

use std::io::{self, Write};

use fusebox_core::text::{Escaped, one_line};

use super::session::SessionReport;
use super::text::{MAX_FILES, MAX_ROUNDS, figures, headline, more_files, spend};

pub(crate) fn write(out: &mut impl Write, story: &SessionReport) -> io::Result<()> {
    writeln!(out, "## Fusebox: {}\n", headline(story))?;
    for finding in &story.halt {
        writeln!(out, "- **Why:** {} {}", code(&finding.name()), code(&finding.message))?;
    }
    if let Some(error) = &story.last_error {
        writeln!(out, "- **Last error:** {}", code(error))?;
    }
    if let Some(goal) = &story.goal {
        writeln!(out, "- **Goal:** {}", code(&one_line(goal, 300)))?;
    }
    let tests = match story.tests_untouched {
        Some(true) => "untouched".to_owned(),
        Some(false) => format!(
            "changed: {}",
            story
                .tests_changed
                .iter()
                .take(MAX_FILES)
                .map(|path| code(path))
                .collect::<Vec<_>>()
                .join(", ")
        ),
        None => "not watched".to_owned(),
    };
    writeln!(
        out,
        "- **Tests:** {tests}\n- **Spend:** {}\n- **Session:** {}",
        figures(story),
        code(&story.session)
    )?;

    if !story.rounds.is_empty() {
        writeln!(
            out,
            "\n### Rounds\n\n| Round | Files changed | Check | Spend so far |\n|---|---|---|---|"
        )?;
    }
    for round in story.rounds.iter().skip(story.rounds.len().saturating_sub(MAX_ROUNDS)) {
        let check =
            round.passed.map_or("not run", |passed| if passed { "passed" } else { "failed" });
        writeln!(
            out,
            "| {} | {} | {check} | {} |",
            round.round,
            round.files.len(),
            spend(round.tokens, round.cost_usd)
        )?;
    }
    list(
        out,
        "Last actions",
        story.last_actions.0.iter().map(|deed| {
            let edit = deed
                .edit
                .as_ref()
                .map(|edit| format!(" {} → {}", code(&edit.before), code(&edit.after)));
            format!("{}{} {}", code(&deed.what), edit.unwrap_or_default(), deed.result())
        }),
    )?;
    let files = story
        .files_changed
        .iter()
        .take(MAX_FILES)
        .map(|file| format!("{} {} ({})", code(&file.path), file.kind, file.author));
    list(out, "Files changed", files.chain(more_files(story)))?;
    list(
        out,
        "Findings",
        story.rules.iter().map(|fired| {
            format!(
                "{} {}{} × {}",
                code(&fired.name()),
                fired.action,
                if fired.shadow { " (shadow)" } else { "" },
                fired.count
            )
        }),
    )?;

    let Some(prompt) = &story.restart_prompt else { return Ok(()) };
    let fence = "`".repeat(longest_backticks(prompt).max(2) + 1);
    writeln!(out, "\n### To restart from a clean context\n\n{fence}text")?;
    prompt.lines().try_for_each(|line| writeln!(out, "{}", Escaped(line)))?;
    writeln!(out, "{fence}")
}

fn list(out: &mut impl Write, title: &str, items: impl Iterator<Item = String>) -> io::Result<()> {
    let mut items = items.peekable();
    if items.peek().is_some() {
        writeln!(out, "\n### {title}\n")?;
    }
    items.try_for_each(|item| writeln!(out, "- {}", item.trim_end()))
}

fn code(text: &str) -> String {
    let fence = "`".repeat(longest_backticks(text) + 1);
    let gap = if fence.len() > 1 || text.is_empty() { " " } else { "" };
    format!("{fence}{gap}{}{gap}{fence}", Escaped(text))
}

fn longest_backticks(text: &str) -> usize {
    text.split(|letter| letter != '`').map(str::len).max().unwrap_or(0)
}
