//! Remembers the commands of earlier calls that changed the target of later ones.
//!
//! After `terraform workspace select prod`, a later `terraform apply` reaches another system, so an
//! approval from before the switch must not cover it.

use std::collections::{BTreeMap, VecDeque};

use serde::{Deserialize, Serialize};

use super::shell::{is_switch, stored_settings};
use crate::event::Command;
use crate::queue::push_bounded;
use crate::text::{abbreviate, digest};

const MAX_SWITCHES: usize = 16;
const MAX_LINE_BYTES: usize = 120;

/// The distinct switches of each program's stored settings, with the latest last.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct EarlierSwitches(BTreeMap<String, VecDeque<String>>);

impl EarlierSwitches {
    /// Records the switches among the commands of a call that has run.
    pub(super) fn record(&mut self, commands: &[Command]) {
        for (settings, line) in switches(commands) {
            let lines = self.0.entry(settings.to_owned()).or_default();
            lines.retain(|earlier| *earlier != line);
            push_bounded(lines, line, MAX_SWITCHES);
        }
    }

    /// Adds the earlier switches to the context of each command that they affect.
    pub(super) fn annotate(&self, commands: &mut [Command]) {
        // A call that repeats a switch already has it in its context, from that point on.
        let mut remaining = self.clone();
        for command in commands {
            let Some(lines) = stored_settings(command).and_then(|name| remaining.0.get_mut(name))
            else {
                continue;
            };
            if is_switch(command) {
                lines.retain(|earlier| *earlier != line(command));
            } else if let Some(last) = lines.back() {
                let all = digest(&lines.iter().map(String::as_str).collect::<Vec<_>>().join("\0"));
                let detail = format!("after an earlier `{last}` {all}");
                let details = command.context.take().into_iter().chain([detail]);
                command.context = Some(details.collect::<Vec<_>>().join(", "));
            }
        }
    }
}

fn switches(commands: &[Command]) -> impl Iterator<Item = (&str, String)> {
    let switches = commands.iter().filter(|command| is_switch(command));
    switches.filter_map(|command| Some((stored_settings(command)?, line(command))))
}

fn line(command: &Command) -> String {
    abbreviate(&command.line(), MAX_LINE_BYTES)
}
