//! Renders the journal's totals for the terminal.

use std::io::{self, Write};

use fusebox_core::text::Escaped;

use super::model::{Amounts, Group, RuleStats, Stats};
use super::suggestion::Suggestion;
use crate::term::{FAINT, STRONG, WARNING, cost, count, dollars, tokens};

const MAX_DAYS: usize = 14;
const MAX_GROUPS: usize = 10;
const BAR_WIDTH: f64 = 20.0;

impl Stats {
    pub(crate) fn write(&self, out: &mut impl Write) -> io::Result<()> {
        let Amounts { sessions, cost_usd, cost_is_estimate, unpriced_tokens, .. } = self.total;
        let since = self.since.map(|day| format!(" since {day}")).unwrap_or_default();
        if self.by_day.is_empty() {
            let hint = if self.since.is_none() {
                " Run `fusebox init` in a project to guard its agents."
            } else {
                ""
            };
            return writeln!(out, "There are no sessions{since}.{hint}");
        }
        let interruptions: i64 = self.rules.iter().map(RuleStats::interruptions).sum();
        writeln!(
            out,
            "{STRONG}{}{since}{STRONG:#} · {} · {} · {}",
            count(sessions, "session"),
            tokens(self.total.tokens),
            cost(cost_usd, cost_is_estimate),
            count(interruptions, "interruption")
        )?;
        if unpriced_tokens > 0 {
            writeln!(
                out,
                "{WARNING}The cost leaves out {}{WARNING:#} with no known price.",
                tokens(unpriced_tokens)
            )?;
        }
        let (earlier, days) = self.by_day.split_at(self.by_day.len().saturating_sub(MAX_DAYS));
        write_groups(out, "By day (UTC)", days, earlier.len())?;
        for (title, groups) in [
            ("By project", &self.by_project),
            ("By agent", &self.by_agent),
            ("By model", &self.by_model),
        ] {
            let (shown, rest) = groups.split_at(groups.len().min(MAX_GROUPS));
            write_groups(out, title, shown, rest.len())?;
        }
        write_rules(out, &self.rules)
    }
}

#[expect(
    clippy::cast_possible_truncation,
    clippy::cast_sign_loss,
    reason = "a bar is at most 20 wide"
)]
fn write_groups(
    out: &mut impl Write,
    title: &str,
    groups: &[Group],
    omitted: usize,
) -> io::Result<()> {
    if groups.is_empty() {
        return Ok(());
    }
    writeln!(out, "\n{STRONG}{title}{STRONG:#}")?;
    let name = |group: &Group| {
        if group.name.is_empty() { "unknown".to_owned() } else { Escaped(&group.name).to_string() }
    };
    let width = groups.iter().map(|group| name(group).chars().count()).max().unwrap_or(0);
    let peak = groups.iter().map(|group| group.amounts.cost_usd).fold(f64::MIN_POSITIVE, f64::max);
    for group in groups {
        let Amounts { sessions, cost_usd, .. } = group.amounts;
        let sessions = if sessions > 0 { count(sessions, "session") } else { String::new() };
        let bar = "▇".repeat((cost_usd / peak * BAR_WIDTH).round() as usize);
        let line = format!(
            "  {:<width$}  {:>9}  {:>14}  {sessions:>13}  {bar}",
            name(group),
            dollars(cost_usd),
            tokens(group.amounts.tokens)
        );
        writeln!(out, "{}", line.trim_end())?;
    }
    if omitted > 0 {
        writeln!(out, "  {FAINT}Pass --json to see {omitted} more.{FAINT:#}")?;
    }
    Ok(())
}

fn write_rules(out: &mut impl Write, rules: &[RuleStats]) -> io::Result<()> {
    let name = |rule: &RuleStats| format!("{}/{}", Escaped(&rule.policy), Escaped(&rule.rule));
    let Some(width) = rules.iter().map(|rule| name(rule).chars().count()).max() else {
        return Ok(());
    };
    writeln!(out, "\n{STRONG}By rule{STRONG:#}")?;
    for rule in rules {
        let counts = [
            (rule.halts, "halt"),
            (rule.denials, "denial"),
            (rule.questions, "question"),
            (rule.steers, "steer"),
            (rule.notices, "notice"),
        ];
        let parts =
            counts.iter().filter(|(number, _)| *number > 0).map(|&(number, noun)| match noun {
                "question" => format!(
                    "{} ({} approved, {} refused)",
                    count(number, noun),
                    rule.approved,
                    rule.refused
                ),
                _ => count(number, noun),
            });
        writeln!(out, "  {:<width$}  {}", name(rule), parts.collect::<Vec<_>>().join(", "))?;
    }
    for rule in rules {
        let Some(Suggestion { table, settings, line }) = &rule.always_approved else { continue };
        let (name, table) = (name(rule), Escaped(table));
        write!(out, "\n{WARNING}{name} is always approved.{WARNING:#} To silence it, ")?;
        match line {
            Some(line) => writeln!(
                out,
                "put this in fusebox.toml, and run `fusebox trust`:\n  [{table}]\n  {}",
                Escaped(line)
            )?,
            None if settings.is_empty() => writeln!(
                out,
                "change [{table}] in fusebox.toml, or use `fusebox approve --always`."
            )?,
            None => writeln!(
                out,
                "change `{}` under [{table}] in fusebox.toml, or use `fusebox approve --always`.",
                Escaped(settings.join("` or `"))
            )?,
        }
    }
    Ok(())
}
