//! A rule as the user declares it.

use fusebox_sdk::{Action, CallTag, Command, CommandTag, SettingsError};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::command_pattern::matches_command;
use crate::conditions::{Conditions, RuleTable};
use crate::facts::Facts;
use crate::matcher::Matcher;
use crate::patterns::Texts;

/// `times` has a maximum, because the state holds one number for each match that still counts.
const MAX_TIMES: usize = 100;
/// The value of `unless_succeeded` that refers to the check.
const THE_CHECK: &str = "check";

#[derive(Deserialize, JsonSchema)]
#[serde(from = "RuleTable")]
#[schemars(inline)]
pub(crate) struct DeclaredRule {
    pub(crate) when: Conditions,
    except: Conditions,
    pub(crate) after: Option<Conditions>,
    pub(crate) times: usize,
    pub(crate) within: Option<u32>,
    pub(crate) unless_succeeded: Texts,
    pub(crate) action: Action,
    pub(crate) message: String,
    pub(crate) remedy: String,
}

impl From<RuleTable> for DeclaredRule {
    fn from(table: RuleTable) -> Self {
        let when = Conditions {
            tool: table.tool,
            input: table.input,
            command: table.command,
            program: table.program,
            arguments: table.arguments,
            effect: table.effect,
            paths: table.paths,
            host: table.host,
            output: table.output,
            branch: table.branch,
            remote: table.remote,
            user: table.user,
            machine: table.machine,
            agent: table.agent,
            parent: table.parent,
            attended: table.attended,
            labels: table.labels,
        };
        let RuleTable {
            except,
            after,
            times,
            within,
            unless_succeeded,
            action,
            message,
            remedy,
            ..
        } = table;
        Self { when, except, after, times, within, unless_succeeded, action, message, remedy }
    }
}

impl DeclaredRule {
    /// `has_happened` says whether an earlier call has met the conditions in `after`.
    pub(crate) fn matches(&self, facts: &Facts, has_happened: bool) -> bool {
        let matcher = self.matcher(facts);
        let happens_first = |after| {
            let earlier = Matcher { when: after, except: &Conditions::default(), facts };
            let first = earlier.commands().next().filter(|_| earlier.matches());
            first.zip(matcher.commands().last()).is_some_and(|(first, last)| first.0 < last.0)
        };
        matcher.matches() && (has_happened || self.after.as_ref().is_none_or(happens_first))
    }

    /// Returns whether a call meets the conditions in `after`.
    pub(crate) fn is_awaited(&self, facts: &Facts) -> bool {
        let matches = |when| Matcher { when, except: &Conditions::default(), facts }.matches();
        self.after.as_ref().is_some_and(matches)
    }

    /// Returns the commands of a call that the rule applies to, if the rule is about commands.
    pub(crate) fn guarded_commands<'a>(&'a self, facts: &'a Facts) -> Vec<&'a Command> {
        self.matcher(facts).commands().map(|(_, command)| command).collect()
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

    fn matcher<'a, 'e>(&'a self, facts: &'a Facts<'e>) -> Matcher<'a, 'e> {
        Matcher { when: &self.when, except: &self.except, facts }
    }

    pub(crate) fn validate(&self, name: &str) -> Result<(), SettingsError> {
        let reject =
            |key: &str, problem: &str| Err(SettingsError::new(format!("{name}.{key}"), problem));
        self.when.validate(name)?;
        self.except.validate(&format!("{name}.except"))?;
        self.except.validate_targets(self.when.effect, &format!("{name}.except"))?;
        self.after.iter().try_for_each(|after| after.validate(&format!("{name}.after")))?;
        if self.when.is_empty() && self.except.is_empty() && self.after.is_none() {
            return Err(SettingsError::new(
                name,
                "this rule has no conditions and would match every call; if you intend that, write `tool = \"*\"`",
            ));
        }
        if self.after.as_ref().is_some_and(Conditions::is_empty) {
            return reject("after", "expected at least one condition, such as `after.tool`");
        }
        if self.except.effect.is_some() {
            return reject(
                "except.effect",
                "an effect cannot be an exception; name the effect that the rule is about",
            );
        }
        if self.when.output.is_empty() && !self.except.output.is_empty() {
            return reject(
                "except.output",
                "`except.output` works only in a rule that has `output`",
            );
        }
        if !self.when.output.is_empty() && !self.except.input.is_empty() {
            return reject("except.input", "`except.input` cannot be combined with `output`");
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
