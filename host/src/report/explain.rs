//! Renders the output of `fusebox explain` for the terminal.

use std::io::{self, Write};
use std::iter;

use fusebox_core::event::Effects;
use fusebox_core::text::Escaped;

use super::finding::{write_finding, write_notice};
use crate::replay::{ExplainedFinding, Explanation, PolicyFindings};
use crate::term::{FAINT, GOOD, STRONG, action_style};

pub(crate) fn write(out: &mut impl Write, explanation: &Explanation) -> io::Result<()> {
    writeln!(out, "{STRONG}Effects{STRONG:#}")?;
    write_effects(out, &explanation.facts.effects)?;
    writeln!(out, "\n{STRONG}Verdicts{STRONG:#}")?;
    explanation.verdicts.iter().try_for_each(|verdict| write_verdict(out, verdict))?;
    explanation.notices.iter().try_for_each(|notice| write_notice(out, "", notice))?;
    match explanation.action {
        Some(action) => writeln!(out, "\nThe decision is {0}{action}{0:#}.", action_style(action)),
        None => writeln!(out, "\nNo policy objects."),
    }
}

fn write_effects(out: &mut impl Write, effects: &Effects) -> io::Result<()> {
    for command in &effects.commands {
        let words: Vec<_> = iter::once(&command.program)
            .chain(&command.arguments)
            .map(|word| quote(word))
            .collect();
        let tags = command.tags.iter().map(|tag| tag.as_str());
        write_effect(out, "run", &words.join(" "), tags.chain(command.context.as_deref()))?;
    }
    for file in &effects.files {
        let tags = file.tags.iter().map(|tag| tag.as_str());
        let details = iter::once(file.path.zone.as_str()).chain(tags);
        write_effect(out, file.access.as_str(), file.path.short(), details)?;
    }
    for connection in &effects.connections {
        let verb = if connection.sends { "send" } else { "fetch" };
        let host = connection.host.as_deref().unwrap_or("an unknown host");
        write_effect(out, verb, host, connection.loopback.then_some("loopback"))?;
    }
    for opaque in &effects.opaque {
        let details =
            opaque.access.into_iter().flat_map(|access| ["unknown files", access.as_str()]);
        write_effect(out, "opaque", &opaque.cause, details)?;
    }
    Ok(())
}

fn write_effect<'a>(
    out: &mut impl Write,
    verb: &str,
    subject: &str,
    details: impl IntoIterator<Item = &'a str>,
) -> io::Result<()> {
    write!(out, "  {verb:<7} {}", Escaped(subject))?;
    let details: Vec<_> = details.into_iter().collect();
    if !details.is_empty() {
        write!(out, "  {FAINT}{}{FAINT:#}", Escaped(details.join(", ")))?;
    }
    writeln!(out)
}

fn write_verdict(out: &mut impl Write, verdict: &PolicyFindings) -> io::Result<()> {
    let PolicyFindings { policy, findings } = verdict;
    if findings.is_empty() {
        writeln!(out, "  {GOOD}pass {GOOD:#}  {policy}")?;
    }
    for ExplainedFinding { finding, shadow, settings } in findings {
        write_finding(out, "", finding, *shadow, true)?;
        for (key, value) in settings {
            let (key, value) = (Escaped(key), Escaped(value));
            writeln!(out, "         {FAINT}policy.{policy}.{key} = {value}{FAINT:#}")?;
        }
    }
    Ok(())
}

fn quote(word: &str) -> String {
    if word.contains(char::is_whitespace) { format!("'{word}'") } else { word.to_owned() }
}
