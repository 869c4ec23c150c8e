//! Renders the results of `fusebox replay` for the terminal.

use std::collections::BTreeSet;
use std::io::{self, Write};

use fusebox_core::text::Escaped;

use super::finding::{write_finding, write_notice};
use crate::replay::{AfterHalt, COMPACTION_METHOD, Comparison, FindingAtCall, ReplaySummary};
use crate::term::{BAD, FAINT, GOOD, STRONG, cost, count, tokens};

const MIN_SAVING_USD: f64 = 0.01;

pub(crate) fn write_summary(out: &mut impl Write, summary: &ReplaySummary) -> io::Result<()> {
    let mut metrics = vec![Escaped(&summary.agent).to_string(), count(summary.tool_calls, "call")];
    metrics.extend((summary.tokens.total() > 0).then(|| tokens(summary.tokens.total())));
    metrics.extend(summary.cost_usd.map(|usd| cost(usd, summary.cost_is_estimate)));
    if !summary.unpriced_models.is_empty() {
        metrics.push(format!("unpriced: {}", Escaped(summary.unpriced_models.join(", "))));
    }
    write!(
        out,
        "{STRONG}{}{STRONG:#}  {FAINT}{}{FAINT:#}",
        Escaped(&summary.source),
        metrics.join(" · ")
    )?;
    if summary.findings.is_empty()
        && summary.shadow_findings.is_empty()
        && summary.notices.is_empty()
    {
        return writeln!(out, "  {GOOD}no findings{GOOD:#}");
    }
    writeln!(out)?;

    // The findings about calls that the halt would have prevented are only counted.
    let prevented = summary.halted_at.zip(summary.after_halt.as_ref());
    let is_reached = |entry: &&FindingAtCall| {
        prevented
            .is_none_or(|(halt, after)| entry.call <= halt || entry.call > halt + after.tool_calls)
    };
    let enforced = summary.findings.iter().filter(is_reached).map(|entry| (entry, false));
    let mut shown: Vec<_> = enforced
        .chain(summary.shadow_findings.iter().filter(is_reached).map(|entry| (entry, true)))
        .collect();
    shown.sort_by_key(|(entry, _)| entry.call);
    let mut remedies = BTreeSet::new();
    for &(FindingAtCall { call, finding }, is_shadow) in &shown {
        write_finding(
            out,
            &format!("call {call:<4} "),
            finding,
            is_shadow,
            remedies.insert(&finding.remedy),
        )?;
    }
    for entry in &summary.notices {
        write_notice(out, &format!("call {:<4} ", entry.call), &entry.notice)?;
    }
    if let Some(saving) =
        summary.compaction.as_ref().filter(|saving| saving.saved_usd >= MIN_SAVING_USD)
    {
        writeln!(out, "  Compacting earlier would have saved {}.", cost(saving.saved_usd, true))?;
    }

    if let (Some(call), Some(after)) = (summary.halted_at, &summary.after_halt) {
        let later = summary.findings.len() + summary.shadow_findings.len() - shown.len();
        let later = if later > 0 {
            format!(" {FAINT}({} after it){FAINT:#}", count(later, "finding"))
        } else {
            String::new()
        };
        writeln!(
            out,
            "  {BAD}Halting at call {call}{BAD:#} would have saved {}.{later}",
            format_usage(after, summary.cost_is_estimate)
        )?;
    }
    writeln!(out)
}

/// Writes the findings that differ between two configurations. Writes nothing if none differ.
pub(crate) fn write_comparison(out: &mut impl Write, comparison: &Comparison) -> io::Result<()> {
    if !comparison.has_changes() {
        return Ok(());
    }
    let Comparison { source, added, removed, halted_at, other_halted_at } = comparison;
    writeln!(out, "{STRONG}{}{STRONG:#}", Escaped(source))?;
    let removed = removed.iter().map(|entry| ('-', entry));
    let mut changes: Vec<_> = removed.chain(added.iter().map(|entry| ('+', entry))).collect();
    changes.sort_by_key(|(_, entry)| entry.call);
    for (sign, FindingAtCall { call, finding }) in changes {
        write_finding(out, &format!("{sign} call {call:<4} "), finding, false, false)?;
    }
    if halted_at != other_halted_at {
        let [current, other] = [halted_at, other_halted_at]
            .map(|call| call.map_or("never".to_owned(), |call| format!("at call {call}")));
        writeln!(out, "  {FAINT}It would halt {other}, instead of {current}.{FAINT:#}")?;
    }
    writeln!(out)
}

fn format_usage(after: &AfterHalt, is_estimate: bool) -> String {
    let mut parts = vec![count(after.tool_calls, "call")];
    parts.extend(after.tokens.map(tokens));
    parts.extend(after.cost_usd.map(|usd| cost(usd, is_estimate)));
    parts.join(", ")
}

/// The totals of all replayed sessions. Unknown costs are left out, and the output says so.
#[derive(Default)]
pub(crate) struct Totals {
    sessions: usize,
    unpriced: usize,
    has_estimate: bool,
    halted: usize,
    all: AfterHalt,
    saved: AfterHalt,
    saved_by_compacting: f64,
}

impl Totals {
    pub(crate) fn add(&mut self, summary: &ReplaySummary) {
        fn add(sum: &mut AfterHalt, more: &AfterHalt) {
            sum.tool_calls += more.tool_calls;
            sum.tokens =
                [sum.tokens, more.tokens].into_iter().flatten().reduce(u64::saturating_add);
            sum.cost_usd = [sum.cost_usd, more.cost_usd].into_iter().flatten().reduce(|a, b| a + b);
        }
        self.sessions += 1;
        self.saved_by_compacting +=
            summary.compaction.as_ref().map_or(0.0, |saving| saving.saved_usd);
        self.unpriced += usize::from(!summary.unpriced_models.is_empty());
        self.has_estimate |= summary.cost_is_estimate;
        let tokens = Some(summary.tokens.total()).filter(|&tokens| tokens > 0);
        add(
            &mut self.all,
            &AfterHalt { tool_calls: summary.tool_calls, tokens, cost_usd: summary.cost_usd },
        );
        if let Some(after) = &summary.after_halt {
            self.halted += 1;
            add(&mut self.saved, after);
        }
    }

    pub(crate) fn write(&self, out: &mut impl Write) -> io::Result<()> {
        write!(
            out,
            "{STRONG}{}{STRONG:#}: {}",
            count(self.sessions, "session"),
            format_usage(&self.all, self.has_estimate)
        )?;
        if self.unpriced > 0 {
            write!(
                out,
                " ({} unpriced; add the model under [prices] in fusebox.toml)",
                self.unpriced
            )?;
        }
        match self.halted {
            0 => writeln!(out, ". {GOOD}None halted.{GOOD:#}")?,
            halted => writeln!(
                out,
                ". {BAD}{halted} halted{BAD:#}, saving {}.",
                format_usage(&self.saved, self.has_estimate)
            )?,
        }
        if let Some(total) =
            self.all.cost_usd.filter(|_| self.saved_by_compacting >= MIN_SAVING_USD)
        {
            let (saved, share) =
                (cost(self.saved_by_compacting, true), 100.0 * self.saved_by_compacting / total);
            writeln!(
                out,
                "Compacting earlier would have saved {saved}, or {share:.0}%. {FAINT}{COMPACTION_METHOD}{FAINT:#}"
            )?;
        }
        Ok(())
    }
}
