//! Decides whether a call meets a set of conditions, apart from their exceptions.

use fusebox_sdk::{Access, Command, CommandTag, Connection, FileEffect};

use crate::command_pattern::{has_argument, matches_command};
use crate::conditions::{Conditions, Effect};
use crate::facts::Facts;
use crate::patterns::{Texts, matches_glob};
use crate::timeline::READ_ONLY_PROGRAMS;

pub(crate) struct Matcher<'a, 'e> {
    pub(crate) when: &'a Conditions,
    pub(crate) except: &'a Conditions,
    pub(crate) facts: &'a Facts<'e>,
}

impl<'a> Matcher<'a, '_> {
    pub(crate) fn matches(&self) -> bool {
        let Self { when, except, facts } = self;
        let has_subject = if self.is_about_commands() {
            self.commands().next().is_some()
        } else {
            self.has_branch() && !self.are_all_commands_excepted()
        };
        has_subject
            && call_conditions(when, facts).all(|holds| holds)
            && (when.input.is_empty() || when.input.all_match(&facts.input))
            && self.has_effect()
            && !call_conditions(except, facts).any(|holds| holds)
            && (except.input.is_empty() || !except.input.any_matches_wholly(&facts.input))
    }

    /// Returns the commands that the conditions are about, with their positions in the call.
    pub(crate) fn commands(&self) -> impl Iterator<Item = (usize, &'a Command)> {
        self.facts.commands.iter().enumerate().filter(|&(position, command)| {
            let is_named = if self.when.names_command() {
                names(self.when, command)
            } else {
                self.command_tag()
                    .is_some_and(|tag| command.has(tag) && !command.has(CommandTag::DryRun))
            };
            is_named
                && !self.is_excepted(command)
                && self.is_on_branch(|| self.facts.branches.get(position)?.as_deref())
        })
    }

    fn is_about_commands(&self) -> bool {
        self.when.names_command()
            || matches!(self.when.effect, Some(Effect::Push | Effect::Publish))
    }

    fn command_tag(&self) -> Option<CommandTag> {
        match self.when.effect? {
            Effect::Push => Some(CommandTag::Pushes),
            Effect::Publish => Some(CommandTag::Publishes),
            Effect::Send => Some(CommandTag::Sends),
            _ => None,
        }
    }

    fn is_excepted(&self, command: &Command) -> bool {
        let Conditions { command: lines, program, arguments, .. } = self.except;
        lines.0.iter().any(|line| matches_command(line, command))
            || program.matches(Some(&command.program))
            || arguments.0.iter().any(|pattern| has_argument(command, pattern))
    }

    /// The host does not say which command has an effect, so each one that could must be excepted.
    fn are_all_commands_excepted(&self) -> bool {
        let cannot_have_effect = |command: &&Command| {
            command.program == "cd"
                || (self.is_about_connections()
                    && READ_ONLY_PROGRAMS.contains(&command.program.as_str()))
        };
        let mut commands =
            self.facts.commands.iter().filter(|command| !cannot_have_effect(command)).peekable();
        commands.peek().is_some() && commands.all(|command| self.is_excepted(command))
    }

    fn has_branch(&self) -> bool {
        // An effect comes after the call's last change of branch, unless that is its last command.
        self.is_on_branch(|| {
            self.facts.branches.last().unwrap_or(&self.facts.context.branch).as_deref()
        })
    }

    fn is_on_branch(&self, branch: impl Fn() -> Option<&'a str>) -> bool {
        (self.when.branch.is_empty() || self.when.branch.matches(branch()))
            && (self.except.branch.is_empty() || !self.except.branch.matches(branch()))
    }

    fn is_about_connections(&self) -> bool {
        matches!(self.when.effect, Some(Effect::Network | Effect::Send))
            || !(self.when.host.is_empty() && self.except.host.is_empty())
    }

    fn has_effect(&self) -> bool {
        let Self { when, except, facts } = self;
        let touches = |accesses: &[Access]| {
            facts.files.iter().any(|file: &FileEffect| {
                accesses.contains(&file.access)
                    && (when.paths.is_empty() || when.paths.matches(&file.path))
                    && !except.paths.matches(&file.path)
            })
        };
        let is_subject = |connection: &Connection| {
            let is_listed = |hosts: &Texts| {
                let host = connection.host.as_deref().map(|host| host.trim_end_matches('.'));
                hosts.0.iter().any(|pattern| {
                    host.is_some_and(|host| matches_glob(&pattern.to_ascii_lowercase(), host))
                })
            };
            (connection.sends || when.effect != Some(Effect::Send))
                && if when.host.is_empty() { !connection.loopback } else { is_listed(&when.host) }
                && !is_listed(&except.host)
        };
        let does = |tag| {
            facts
                .commands
                .iter()
                .any(|command| command.has(tag) && !command.has(CommandTag::DryRun))
        };
        let has_effect = match when.effect {
            None => {
                (when.paths.is_empty() && except.paths.is_empty())
                    || touches(&[Access::Write, Access::Delete])
            }
            Some(Effect::Read) => touches(&[Access::Read]),
            Some(Effect::Write) => touches(&[Access::Write]),
            Some(Effect::Delete) => touches(&[Access::Delete]),
            Some(Effect::Push) => does(CommandTag::Pushes),
            Some(Effect::Publish) => does(CommandTag::Publishes),
            Some(Effect::Network | Effect::Send) => true,
        };
        has_effect && (!self.is_about_connections() || facts.connections.iter().any(is_subject))
    }
}

fn names(conditions: &Conditions, command: &Command) -> bool {
    conditions.command.is_empty_or_any(|line| matches_command(line, command))
        && conditions.program.is_empty_or_any(|pattern| matches_glob(pattern, &command.program))
        && conditions.arguments.0.iter().all(|pattern| has_argument(command, pattern))
}

/// Returns whether each condition about the whole call holds. Omitted conditions are left out.
fn call_conditions<'a>(
    conditions: &'a Conditions,
    facts: &'a Facts,
) -> impl Iterator<Item = bool> + 'a {
    type Fact = for<'f> fn(&'f Facts) -> Option<&'f str>;
    let globs: [(&Texts, Fact); 6] = [
        (&conditions.tool, |facts| Some(&facts.call.tool)),
        (&conditions.remote, |facts| facts.context.remote.as_deref()),
        (&conditions.user, |facts| facts.context.user.as_deref()),
        (&conditions.machine, |facts| facts.context.machine.as_deref()),
        (&conditions.agent, |facts| facts.context.agent.as_deref()),
        (&conditions.parent, |facts| facts.context.parent.as_deref()),
    ];
    let globs = globs.into_iter().filter(|(texts, _)| !texts.is_empty());
    let output = Some(&conditions.output).filter(|texts| !texts.is_empty()).into_iter();
    globs
        .map(|(texts, fact)| texts.matches(fact(facts)))
        .chain(conditions.attended.into_iter().map(|attended| attended == facts.context.attended))
        .chain(
            conditions.labels.iter().map(|(name, texts)| texts.matches(facts.context.label(name))),
        )
        .chain(output.map(|texts| texts.0.iter().any(|text| facts.text.contains(text))))
}
