//! The conditions that a rule, its `except` table and its `after` table can have.

use std::collections::BTreeMap;

use fusebox_sdk::{Globs, SettingsError};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::input_pattern::InputPatterns;
use crate::patterns::Texts;

/// Defines a table that has every condition, followed by its own keys.
///
/// With Serde's `flatten`, an error could not name the key that is misspelt or has the wrong type.
macro_rules! with_conditions {
    ($(#[$attribute:meta])* struct $name:ident { $($own:tt)* }) => {
        #[derive(Deserialize, JsonSchema)]
        #[serde(deny_unknown_fields)]
        #[schemars(inline)]
        $(#[$attribute])*
        pub(crate) struct $name {
            /// The tool's name, such as `WebFetch` or `mcp__github__*`.
            #[serde(default)]
            pub(crate) tool: Texts,
            /// The tool's arguments by name, as in `input.repo = "acme/*"`.
            #[serde(default)]
            pub(crate) input: InputPatterns,
            /// A command, such as `git push --force` or `git push * main`. Its options may appear
            /// anywhere in the call. Its other words must be the first operands, in order. Other
            /// options in the call are ignored.
            #[serde(default)]
            pub(crate) command: Texts,
            /// The name of a program. It also matches inside wrappers, pipes and `sh -c`.
            #[serde(default)]
            pub(crate) program: Texts,
            /// Arguments that the program must have. All of them must be present, in any position.
            #[serde(default)]
            pub(crate) arguments: Texts,
            /// The effect that the call would have.
            pub(crate) effect: Option<Effect>,
            /// The files that the effect applies to, in `.gitignore` syntax. Without `effect`, this
            /// matches a write or a delete.
            #[serde(default)]
            pub(crate) paths: Globs,
            /// The host that the effect applies to. Without `effect`, this matches any connection.
            #[serde(default)]
            pub(crate) host: Texts,
            /// Text that the call's output must contain. Such a rule runs after the call, so it
            /// cannot refuse the call.
            #[serde(default)]
            pub(crate) output: Texts,
            /// The current branch. A `git switch` or `git checkout` earlier in the call counts.
            #[serde(default)]
            pub(crate) branch: Texts,
            /// The repository's remote, such as `github.com/acme/*`.
            #[serde(default)]
            pub(crate) remote: Texts,
            /// The name of the account that runs the agent.
            #[serde(default)]
            pub(crate) user: Texts,
            /// The host name of the machine.
            #[serde(default)]
            pub(crate) machine: Texts,
            /// The agent's name, such as `claude`.
            #[serde(default)]
            pub(crate) agent: Texts,
            /// The id of the session that started this one. `*` matches if there is any.
            #[serde(default)]
            pub(crate) parent: Texts,
            /// Whether a person is attending the session.
            pub(crate) attended: Option<bool>,
            /// The machine's labels by name, as in `labels.team = "payments"`.
            #[serde(default)]
            pub(crate) labels: BTreeMap<String, Texts>,
            $($own)*
        }
    };
}

with_conditions! {
    #[derive(Default)]
    #[serde(expecting = "a table of conditions")]
    struct Conditions {}
}

with_conditions! {
    #[serde(expecting = "a rule in a table of its own, as [policy.rules.NAME]")]
    struct RuleTable {
        /// Conditions that each make an exception, as in `except.host`. An exception for a host, a
        /// path or a command leaves the rest of the call subject to the rule.
        #[serde(default)]
        #[schemars(with = "BTreeMap<String, String>")]
        pub(crate) except: Conditions,
        /// The conditions that an earlier call of the session must have met, as in `after.tool`.
        #[serde(default)]
        #[schemars(with = "BTreeMap<String, String>")]
        pub(crate) after: Option<Conditions>,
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
        pub(crate) action: fusebox_sdk::Action,
        /// The message that says what happened.
        pub(crate) message: String,
        /// The instruction that tells the agent what to do next.
        pub(crate) remedy: String,
        /// Examples that the rule must match, which `fusebox policy test` runs.
        #[serde(default, rename = "must_match")]
        #[schemars(with = "Vec<String>")]
        _must_match: Vec<serde::de::IgnoredAny>,
        /// Examples that the rule must not match.
        #[serde(default, rename = "must_not_match")]
        #[schemars(with = "Vec<String>")]
        _must_not_match: Vec<serde::de::IgnoredAny>,
    }
}

fn once() -> usize {
    1
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(inline)]
pub(crate) enum Effect {
    Read,
    Write,
    Delete,
    Network,
    Send,
    Push,
    Publish,
}

impl Conditions {
    pub(crate) fn names_command(&self) -> bool {
        !(self.command.is_empty() && self.program.is_empty() && self.arguments.is_empty())
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.globs().iter().all(|(_, texts)| texts.is_empty())
            && self.output.is_empty()
            && self.paths.is_empty()
            && self.input.is_empty()
            && self.labels.is_empty()
            && self.effect.is_none()
            && self.attended.is_none()
    }

    /// `table` is the key of the table that has these conditions.
    pub(crate) fn validate(&self, table: &str) -> Result<(), SettingsError> {
        let reject =
            |key: &str, problem: &str| Err(SettingsError::new(format!("{table}.{key}"), problem));
        let labels = self.labels.values().map(|texts| ("labels", texts));
        for (key, texts) in self.globs().into_iter().chain(labels) {
            Globs::from_iter(&texts.0).validate(&format!("{table}.{key}"))?;
        }
        self.paths.validate(&format!("{table}.paths"))?;
        if self.program.0.iter().any(|program| program.contains([' ', '/'])) {
            return reject(
                "program",
                "expected only the name of a program; use `command` for a whole command",
            );
        }
        if self.host.0.iter().any(|host| host.contains('/')) {
            return reject("host", "expected only the name of a host, such as `*.example.com`");
        }
        if !self.input.is_empty() && !self.output.is_empty() {
            return reject(
                "input",
                "`input` cannot be combined with `output`; use `after.input` for an earlier call",
            );
        }
        self.validate_targets(self.effect, table)
    }

    /// Checks that `paths` and `host` make sense for an effect.
    pub(crate) fn validate_targets(
        &self,
        effect: Option<Effect>,
        table: &str,
    ) -> Result<(), SettingsError> {
        let reject =
            |key: &str, problem: &str| Err(SettingsError::new(format!("{table}.{key}"), problem));
        if !self.paths.is_empty()
            && !matches!(effect, None | Some(Effect::Read | Effect::Write | Effect::Delete))
        {
            return reject(
                "paths",
                "`paths` works only with the effects `read`, `write` and `delete`",
            );
        }
        if !self.host.is_empty() && !matches!(effect, None | Some(Effect::Network | Effect::Send)) {
            return reject("host", "`host` works only with the effects `network` and `send`");
        }
        Ok(())
    }

    fn globs(&self) -> [(&'static str, &Texts); 11] {
        [
            ("tool", &self.tool),
            ("command", &self.command),
            ("program", &self.program),
            ("arguments", &self.arguments),
            ("host", &self.host),
            ("branch", &self.branch),
            ("remote", &self.remote),
            ("user", &self.user),
            ("machine", &self.machine),
            ("agent", &self.agent),
            ("parent", &self.parent),
        ]
    }
}
