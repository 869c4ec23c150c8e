//! Renders a session's report as Markdown, for a pull request or a CI summary.
//!
//! Untrusted text always appears as code, so that no renderer turns it into a link, an embedded
//! image or a mention.

use std::io::{self, Write};
use std::iter;

use fusebox_core::text::{Escaped, one_line};

use super::session::{ActionEntry, SessionReport};
use super::text::{
    MAX_FILES, MAX_ROUNDS, format_spend, format_totals, headline, more_files, shorten_diff,
};

pub(crate) fn write(out: &mut impl Write, report: &SessionReport) -> io::Result<()> {
    writeln!(out, "## Fusebox: {}\n", headline(report))?;
    for finding in &report.halt {
        writeln!(out, "- **Why:** {} {}", code(&finding.name()), code(&finding.message))?;
    }
    if let Some(reason) = report.unverified_reason() {
        writeln!(out, "- **Not verified:** {}", code(reason))?;
    }
    if let Some(error) = &report.last_error {
        writeln!(out, "- **Last error:** {}", code(error))?;
    }
    if let Some(checkpoint) = &report.checkpoint {
        writeln!(out, "- **Checkpoint:** {checkpoint}")?;
    }
    for (label, prompt) in report.prompts() {
        writeln!(out, "- **{label}:** {}", code(&one_line(prompt, 300)))?;
    }
    if let Some(summary) = &report.verification_summary {
        writeln!(out, "- **Verification:** {}", code(summary))?;
    }
    let tests = match report.tests_untouched {
        Some(true) => "untouched".to_owned(),
        Some(false) => format!(
            "changed: {}",
            report
                .tests_changed
                .iter()
                .take(MAX_FILES)
                .map(|path| code(path))
                .collect::<Vec<_>>()
                .join(", ")
        ),
        None => "unknown, because some changes on disk may not have been checked".to_owned(),
    };
    writeln!(
        out,
        "- **Tests:** {tests}\n- **Spend:** {}\n- **Session:** {}",
        format_totals(report),
        code(&report.session)
    )?;

    if !report.rounds.is_empty() {
        writeln!(
            out,
            "\n### Rounds\n\n| Round | Files changed | Check | Spend so far |\n|---|---|---|---|"
        )?;
    }
    for round in report.rounds.iter().skip(report.rounds.len().saturating_sub(MAX_ROUNDS)) {
        let check =
            round.passed.map_or("not run", |passed| if passed { "passed" } else { "failed" });
        writeln!(
            out,
            "| {} | {} | {check} | {} |",
            round.round,
            round.files.len(),
            format_spend(round.tokens, round.cost_usd, round.cost_is_estimate)
        )?;
    }
    write_list(out, "Last actions", report.last_actions.0.iter().map(format_action))?;
    let files = report
        .files_changed
        .iter()
        .take(MAX_FILES)
        .map(|file| format!("{} {} ({})", code(&file.path), file.kind, file.author));
    write_list(out, "Files changed", files.chain(more_files(report)))?;
    write_list(
        out,
        "Findings",
        report.rules.iter().map(|rule| {
            format!(
                "{} {}{} × {}",
                code(&rule.name()),
                rule.action,
                if rule.shadow { " (shadow)" } else { "" },
                rule.count
            )
        }),
    )?;
    let notices = report.notices.iter().map(|notice| code(&notice.line()));
    write_list(out, "Notices", notices)?;

    let Some(prompt) = &report.restart_prompt else { return Ok(()) };
    writeln!(out, "\n### To restart from a clean context\n\n{}", code_block("text", prompt, ""))
}

fn format_action(action: &ActionEntry) -> String {
    let mut blocks =
        vec![format!("{} {}", code(&action.summary), action.result).trim_end().to_owned()];
    blocks.extend(action.full_text.iter().map(|text| code_block("text", text, "  ")));
    for diff in &action.diffs {
        let (shown, remark) = shorten_diff(diff);
        let lines = [&[format!("@@ {}", Escaped(&diff.path))], shown, remark.as_slice()].concat();
        blocks.push(code_block("diff", &lines.join("\n"), "  "));
    }
    blocks.join("\n")
}

/// Formats text as a code block that the text itself cannot close.
fn code_block(language: &str, text: &str, indent: &str) -> String {
    let fence = "`".repeat(longest_backtick_run(text).max(2) + 1);
    let lines = text.lines().map(|line| Escaped(line.replace('\t', "    ")).to_string());
    let lines = iter::once(format!("{fence}{language}")).chain(lines).chain([fence]);
    lines.map(|line| format!("{indent}{line}")).collect::<Vec<_>>().join("\n")
}

fn write_list(
    out: &mut impl Write,
    title: &str,
    items: impl Iterator<Item = String>,
) -> io::Result<()> {
    let mut items = items.peekable();
    if items.peek().is_some() {
        writeln!(out, "\n### {title}\n")?;
    }
    items.try_for_each(|item| writeln!(out, "- {}", item.trim_end()))
}

/// Formats text as a code span that the text itself cannot close.
fn code(text: &str) -> String {
    let fence = "`".repeat(longest_backtick_run(text) + 1);
    let gap = if fence.len() > 1 || text.is_empty() { " " } else { "" };
    format!("{fence}{gap}{}{gap}{fence}", Escaped(text))
}

fn longest_backtick_run(text: &str) -> usize {
    text.split(|character| character != '`').map(str::len).max().unwrap_or(0)
}
