//! A rule as the user declares it, and the conditions under which an event matches it.

use std::cell::LazyCell;

use fusebox_sdk::{
    Access, Action, Call, CallTag, Command, CommandTag, Event, FileEffect, Globs, SettingsError,
};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::command_pattern::{has_argument, matches_command};
use crate::patterns::{Texts, matches_glob};
use crate::timeline::Timeline;

/// `times` has a maximum, because the state holds one number for each match that still counts.
const MAX_TIMES: usize = 100;
/// The value of `unless_succeeded` that refers to the check.
const THE_CHECK: &str = "check";

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a rule in a table of its own, as [policy.rules.NAME]")]
#[schemars(inline)]
pub(crate) struct DeclaredRule {
    /// The tool's name, such as `WebFetch` or `mcp__github__*`.
    #[serde(default)]
    tool: Texts,
    /// A command, such as `git push --force` or `git push * main`. Its options may appear anywhere
    /// in the call. Its other words must be the first operands, in order. Other options in the call
    /// are ignored.
    #[serde(default)]
    command: Texts,
    /// The name of a program. It also matches inside wrappers, pipes and `sh -c`.
    #[serde(default)]
    program: Texts,
    /// Arguments that the program must have. All of them must be present, in any position.
    #[serde(default)]
    arguments: Texts,
    /// The effect that the call would have.
    effect: Option<Effect>,
    /// The files that the effect applies to, in `.gitignore` syntax. Without `effect`, this matches
    /// a write or a delete.
    #[serde(default)]
    paths: Globs,
    /// Text that the call's output must contain. Such a rule runs after the call, so it cannot
    /// refuse the call.
    #[serde(default)]
    pub(crate) output: Texts,
    /// The number of matches from which the rule reports a finding.
    #[serde(default = "once")]
    pub(crate) times: usize,
    /// Counts only the matches in this many most recent calls, instead of all matches in the turn.
    pub(crate) within: Option<u32>,
    /// Skips the rule if this command has succeeded since the last edit. An earlier edit in the
    /// same call also counts. The value `check` refers to the check.
    #[serde(default)]
    pub(crate) unless_succeeded: Texts,
    /// The action for a matching call.
    pub(crate) action: Action,
    /// The message that says what happened.
    pub(crate) message: String,
    /// The instruction that tells the agent what to do next.
    pub(crate) remedy: String,
}

fn once() -> usize {
    1
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(inline)]
enum Effect {
    Read,
    Write,
    Delete,
    Network,
    Send,
    Push,
    Publish,
}

/// The facts of one event. They are shared between rules, so each is fetched at most once.
pub(crate) struct Facts<'a> {
    pub(crate) event: &'a Event<'a>,
    pub(crate) call: Call,
    pub(crate) commands: Vec<Command>,
    pub(crate) timeline: Lazy<'a, Timeline>,
    files: Lazy<'a, Vec<FileEffect>>,
    text: Lazy<'a, String>,
}

type Lazy<'a, T> = LazyCell<T, Box<dyn FnOnce() -> T + 'a>>;

impl<'a> Facts<'a> {
    pub(crate) fn of(event: &'a Event<'a>) -> Option<Self> {
        let (call, commands) = (event.call()?, event.commands());
        Some(Self {
            event,
            call,
            commands,
            timeline: LazyCell::new(Box::new(|| Timeline::of(event))),
            files: LazyCell::new(Box::new(|| event.files())),
            text: LazyCell::new(Box::new(|| event.text())),
        })
    }
}

impl DeclaredRule {
    pub(crate) fn matches(&self, facts: &Facts) -> bool {
        self.tool.is_empty_or_any(|pattern| matches_glob(pattern, &facts.call.tool))
            && (!self.names_command()
                || facts.commands.iter().any(|command| self.applies_to(command)))
            && self.has_effect(facts)
            && self.output.is_empty_or_any(|text| facts.text.contains(text))
    }

    /// Returns the commands of a call that the rule applies to, if the rule is about commands.
    pub(crate) fn guarded_commands<'a>(&self, facts: &'a Facts) -> Vec<&'a Command> {
        let tag = match self.effect {
            Some(Effect::Push) => Some(CommandTag::Pushes),
            Some(Effect::Publish) => Some(CommandTag::Publishes),
            Some(Effect::Send) => Some(CommandTag::Sends),
            _ => None,
        };
        let is_guarded = |command: &&Command| {
            if self.names_command() {
                self.applies_to(command)
            } else {
                tag.is_some_and(|tag| command.has(tag))
            }
        };
        facts.commands.iter().filter(is_guarded).collect()
    }

    /// Returns the commands of a call whose success satisfies `unless_succeeded`.
    pub(crate) fn test_commands<'a>(&self, facts: &'a Facts) -> Vec<&'a Command> {
        let runs_check = self.accepts_check() && facts.call.has(CallTag::Checks);
        let is_test = |command: &&Command| {
            self.accepts(command) || (runs_check && command.has(CommandTag::Checks))
        };
        facts.commands.iter().filter(is_test).collect()
    }

    /// Returns whether `unless_succeeded` names this command.
    pub(crate) fn accepts(&self, command: &Command) -> bool {
        !command.has(CommandTag::DryRun)
            && self.unless_succeeded.0.iter().any(|pattern| matches_command(pattern, command))
    }

    /// Returns whether `unless_succeeded` names the check.
    pub(crate) fn accepts_check(&self) -> bool {
        self.unless_succeeded.0.iter().any(|pattern| pattern == THE_CHECK)
    }

    fn names_command(&self) -> bool {
        !(self.command.is_empty() && self.program.is_empty() && self.arguments.is_empty())
    }

    fn applies_to(&self, command: &Command) -> bool {
        self.command.is_empty_or_any(|line| matches_command(line, command))
            && self.program.is_empty_or_any(|pattern| matches_glob(pattern, &command.program))
            && self.arguments.0.iter().all(|pattern| has_argument(command, pattern))
    }

    fn has_effect(&self, facts: &Facts) -> bool {
        let touches = |accesses: &[Access]| {
            facts.files.iter().any(|file| {
                accesses.contains(&file.access)
                    && (self.paths.is_empty() || self.paths.matches(&file.path))
            })
        };
        let does = |tag| {
            facts
                .commands
                .iter()
                .any(|command| command.has(tag) && !command.has(CommandTag::DryRun))
        };
        let connects = |sends: bool| {
            facts
                .event
                .connections()
                .iter()
                .any(|connection| !connection.loopback && (connection.sends || !sends))
        };
        match self.effect {
            None => self.paths.is_empty() || touches(&[Access::Write, Access::Delete]),
            Some(Effect::Read) => touches(&[Access::Read]),
            Some(Effect::Write) => touches(&[Access::Write]),
            Some(Effect::Delete) => touches(&[Access::Delete]),
            Some(Effect::Network) => connects(false),
            Some(Effect::Send) => connects(true),
            Some(Effect::Push) => does(CommandTag::Pushes),
            Some(Effect::Publish) => does(CommandTag::Publishes),
        }
    }

    pub(crate) fn validate(&self, name: &str) -> Result<(), SettingsError> {
        let reject =
            |key: &str, problem: &str| Err(SettingsError::new(format!("{name}.{key}"), problem));
        let patterns = [
            ("tool", &self.tool),
            ("command", &self.command),
            ("program", &self.program),
            ("arguments", &self.arguments),
        ];
        for (key, texts) in patterns {
            Globs::from_iter(&texts.0).validate(&format!("{name}.{key}"))?;
        }
        self.paths.validate(&format!("{name}.paths"))?;
        let has_condition = patterns.iter().any(|(_, texts)| !texts.is_empty())
            || self.effect.is_some()
            || !self.paths.is_empty()
            || !self.output.is_empty();
        if !has_condition {
            return Err(SettingsError::new(
                name,
                "this rule has no conditions and would match every call; if you intend that, write `tool = \"*\"`",
            ));
        }
        if self.program.0.iter().any(|program| program.contains([' ', '/'])) {
            return reject(
                "program",
                "expected only the name of a program; use `command` for a whole command",
            );
        }
        if !self.paths.is_empty()
            && !matches!(self.effect, None | Some(Effect::Read | Effect::Write | Effect::Delete))
        {
            return reject(
                "paths",
                "`paths` works only with the effects `read`, `write` and `delete`",
            );
        }
        if !(1..=MAX_TIMES).contains(&self.times) {
            return reject("times", &format!("expected a number from 1 to {MAX_TIMES}"));
        }
        if self.within.is_some_and(|calls| (calls as usize) < self.times) {
            return reject(
                "within",
                "`within` must be at least `times`, or the rule could never match",
            );
        }
        Ok(())
    }
}
