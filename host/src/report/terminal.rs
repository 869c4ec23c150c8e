//! A replay, for people.

use std::io::{self, Write};

use fusebox_core::event::Finding;
use fusebox_core::text::Escaped;

use crate::replay::{AfterHalt, FindingAtCall, ReplaySummary};
use crate::term::{self, BAD, FAINT, GOOD, STRONG, count, dollars, tokens};

pub(crate) fn write_account(out: &mut impl Write, account: &ReplaySummary) -> io::Result<()> {
    let mut figures = vec![Escaped(&account.agent).to_string(), count(account.tool_calls, "call")];
    figures.extend((account.tokens.total() > 0).then(|| tokens(account.tokens.total())));
    figures.extend(account.cost_usd.map(dollars));
    if !account.unpriced_models.is_empty() {
        figures.push(format!("unpriced: {}", Escaped(account.unpriced_models.join(", "))));
    }
    write!(
        out,
        "{STRONG}{}{STRONG:#}  {FAINT}{}{FAINT:#}",
        Escaped(&account.source),
        figures.join(" · ")
    )?;
    if account.findings.is_empty() && account.shadow_findings.is_empty() {
        return writeln!(out, "  {GOOD}no findings{GOOD:#}");
    }
    writeln!(out)?;

    // What comes after the halt would never have happened.
    let happens =
        |placed: &&FindingAtCall| account.halted_at.is_none_or(|halt| placed.call <= halt);
    let enforced = account.findings.iter().filter(happens).map(|placed| (placed, false));
    let mut shown: Vec<_> = enforced
        .chain(account.shadow_findings.iter().filter(happens).map(|placed| (placed, true)))
        .collect();
    shown.sort_by_key(|(placed, _)| placed.call);
    let mut remedies = std::collections::BTreeSet::new();
    for &(FindingAtCall { call, finding }, is_shadow) in &shown {
        write_finding(
            out,
            &format!("call {call:<4} "),
            finding,
            is_shadow,
            remedies.insert(&finding.remedy),
        )?;
    }

    if let (Some(call), Some(after)) = (account.halted_at, &account.after_halt) {
        let later = account.findings.len() + account.shadow_findings.len() - shown.len();
        let later = if later > 0 {
            format!(" {FAINT}({} after it){FAINT:#}", count(later, "finding"))
        } else {
            String::new()
        };
        writeln!(
            out,
            "  {BAD}Halting at call {call}{BAD:#} would have saved {}.{later}",
            savings(after)
        )?;
    }
    writeln!(out)
}

pub(crate) fn write_finding(
    out: &mut impl Write,
    place: &str,
    finding: &Finding,
    is_shadow: bool,
    with_remedy: bool,
) -> io::Result<()> {
    let Finding { policy, rule, action, remedy, .. } = finding;
    let (colour, mode) =
        if is_shadow { (FAINT, " (shadow)") } else { (term::of_action(*action), "") };
    writeln!(
        out,
        "  {place}{colour}{action:<5}{colour:#}  {STRONG}{}/{}{STRONG:#}{mode}: {}",
        Escaped(policy),
        Escaped(rule),
        Escaped(finding.message_with_context())
    )?;
    if with_remedy {
        writeln!(
            out,
            "{:indent$}{FAINT}→ {}{FAINT:#}",
            "",
            Escaped(remedy),
            indent = place.len() + 9
        )?;
    }
    Ok(())
}

fn savings(after: &AfterHalt) -> String {
    let mut parts = vec![count(after.tool_calls, "call")];
    parts.extend(after.tokens.map(tokens));
    parts.extend(after.cost_usd.map(dollars));
    parts.join(", ")
}

/// The sums over the sessions of one replay. What is unknown is left out, and said to be.
#[derive(Default)]
pub(crate) struct Totals {
    sessions: usize,
    unpriced: usize,
    halted: usize,
    all: AfterHalt,
    saved: AfterHalt,
}

impl Totals {
    pub(crate) fn add(&mut self, account: &ReplaySummary) {
        fn add(sum: &mut AfterHalt, more: &AfterHalt) {
            sum.tool_calls += more.tool_calls;
            sum.tokens =
                [sum.tokens, more.tokens].into_iter().flatten().reduce(u64::saturating_add);
            sum.cost_usd = [sum.cost_usd, more.cost_usd].into_iter().flatten().reduce(|a, b| a + b);
        }
        self.sessions += 1;
        self.unpriced += usize::from(!account.unpriced_models.is_empty());
        let tokens = Some(account.tokens.total()).filter(|&tokens| tokens > 0);
        add(
            &mut self.all,
            &AfterHalt { tool_calls: account.tool_calls, tokens, cost_usd: account.cost_usd },
        );
        if let Some(after) = &account.after_halt {
            self.halted += 1;
            add(&mut self.saved, after);
        }
    }

    pub(crate) fn write(&self, out: &mut impl Write) -> io::Result<()> {
        write!(
            out,
            "{STRONG}{}{STRONG:#}: {}",
            count(self.sessions, "session"),
            savings(&self.all)
        )?;
        if self.unpriced > 0 {
            write!(
                out,
                " ({} unpriced; add the model under [prices] in fusebox.toml)",
                self.unpriced
            )?;
        }
        match self.halted {
            0 => writeln!(out, ". {GOOD}None halted.{GOOD:#}"),
            halted => {
                writeln!(out, ". {BAD}{halted} halted{BAD:#}, saving {}.", savings(&self.saved))
            }
        }
    }
}
