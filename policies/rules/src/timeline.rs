//! Works out the order of the edits and commands in one call, for `unless_succeeded`.
//!
//! When the order is unknown, the answers assume that an edit comes after the tests and before the
//! command that the rule guards.

use std::collections::BTreeSet;

use fusebox_sdk::{Access, Command, Event, FileEffect, FileTag, Zone};

use crate::script::{self, Operator, Step, file_name, is_expanded};

/// These commands often name a file that another step edits, but do not edit it themselves.
pub(crate) const READ_ONLY_PROGRAMS: &[&str] = &[
    "[", "cat", "cd", "diff", "echo", "grep", "head", "ls", "printf", "pwd", "rg", "tail", "test",
    "true", "wc",
];
const READ_ONLY_GIT_COMMANDS: &[&str] = &["add", "commit", "diff", "log", "push", "show", "status"];
const LOOP_KEYWORDS: &[&str] = &["for", "while", "until"];

/// The steps of one call, and which of them may edit the project.
pub(crate) struct Timeline {
    steps: Vec<(Step, bool)>,
    /// Whether the call makes an edit that belongs to no step.
    has_unplaced_edit: bool,
}

impl Timeline {
    pub(crate) fn of(event: &Event) -> Self {
        let steps = event.input().and_then(|input| script::steps(&input)).unwrap_or_default();
        let files = event.files();
        let edited: BTreeSet<_> = files
            .iter()
            .filter(|file| is_edit(file))
            .map(|file| file_name(&file.path.resolved))
            .collect();
        let edits_unknown_files = edits_unknown_files(event);
        let has_edit = edits_unknown_files || !edited.is_empty();

        let words = steps.iter().flat_map(|step| {
            step.outputs.iter().chain(step.words.iter().filter(|_| !is_read_only(step)))
        });
        let named: BTreeSet<_> = words.map(|word| file_name(word)).collect();
        // For example, a patch edits files that the script does not name.
        let has_unnamed_edit = edits_unknown_files || !edited.is_subset(&named);
        let may_be_edited = |word: &String| is_expanded(word) || edited.contains(file_name(word));
        let may_edit = |step: &Step| {
            step.outputs.iter().any(may_be_edited)
                || (!is_read_only(step)
                    && (has_unnamed_edit || step.words.iter().any(may_be_edited)))
        };
        let edits: Vec<_> = steps.iter().map(|step| has_edit && may_edit(step)).collect();
        Self {
            has_unplaced_edit: has_edit
                && (!edits.contains(&true) || steps.iter().any(defines_function)),
            steps: steps.into_iter().zip(edits).collect(),
        }
    }

    /// Returns whether each of the `guarded` commands can only run on code that has passed.
    ///
    /// `has_passed` says whether the code passed before this call. One of the `tests` in the call
    /// also counts if the shell requires it to succeed, as in `pytest && git commit`.
    pub(crate) fn is_tested_before(
        &self,
        guarded: &[&Command],
        tests: &[&Command],
        mut has_passed: bool,
    ) -> bool {
        if self.has_unplaced_edit {
            return false;
        }
        let guarded_steps: BTreeSet<_> =
            guarded.iter().flat_map(|command| self.positions(command)).collect();
        if guarded_steps.first().is_some_and(|&first| self.may_loop_back_to(first)) {
            return false;
        }
        let (mut is_chained, mut follows_test, mut is_optional) = (false, false, false);
        for (position, (step, edits)) in self.steps.iter().enumerate() {
            is_chained = match step.operator {
                Operator::And => is_chained || follows_test,
                Operator::Pipe => is_chained,
                Operator::Or | Operator::Sequence => false,
            };
            if step.operator != Operator::Pipe {
                is_optional = step.operator == Operator::Or
                    || step.words.first().is_some_and(|word| word == "!");
            }
            // One step can hold a whole script, as in `sudo sh -c '...'`, with the edit first.
            let edits_first = || *edits && !guarded.iter().any(|command| runs(step, command));
            if guarded_steps.contains(&position) && (edits_first() || !(has_passed || is_chained)) {
                return false;
            }
            if *edits {
                (has_passed, is_chained) = (false, false);
            }
            follows_test = !is_optional && runs_test(step, tests);
        }
        has_passed || !guarded_steps.contains(&self.steps.len())
    }

    /// Returns whether a loop may run the step at `position` again after a later edit.
    fn may_loop_back_to(&self, position: usize) -> bool {
        self.steps.iter().take(position + 1).any(|(step, _)| starts_loop(step))
            && self.steps.iter().skip(position + 1).any(|&(_, edits)| edits)
    }

    /// Returns the positions of the steps that may run a command.
    ///
    /// The words of a step can differ from the command that the host reports, for example after
    /// `xargs`. Then every step that mentions the program counts, or else the end of the script.
    fn positions(&self, command: &Command) -> Vec<usize> {
        let find = |is_match: &dyn Fn(&Step) -> bool| {
            let steps = self.steps.iter().enumerate();
            let found: Vec<_> = steps
                .filter_map(|(position, (step, _))| is_match(step).then_some(position))
                .collect();
            (!found.is_empty()).then_some(found)
        };
        let may_name_program = |word: &String| is_expanded(word) || word.contains(&command.program);
        find(&|step| runs(step, command))
            .or_else(|| find(&|step| step.words.iter().any(may_name_program)))
            .unwrap_or_else(|| vec![self.steps.len()])
    }

    /// Returns whether one of the `tests` runs after the last edit of the call.
    pub(crate) fn is_tested_at_end(&self, tests: &[&Command]) -> bool {
        let (mut is_tested, mut is_test_output) = (false, false);
        for (step, edits) in &self.steps {
            // Saving the output, as in `pytest | tee test.log`, does not change the code.
            is_test_output =
                runs_test(step, tests) || (is_test_output && step.operator == Operator::Pipe);
            is_tested = is_test_output || (is_tested && !edits);
        }
        is_tested && !self.has_unplaced_edit
    }
}

/// Returns whether a call edits the project.
pub(crate) fn has_edit(event: &Event) -> bool {
    event.files().iter().any(is_edit) || edits_unknown_files(event)
}

fn is_edit(file: &FileEffect) -> bool {
    file.alters()
        && !file.has(FileTag::Metadata)
        && !file.has(FileTag::Ignored)
        && matches!(file.path.zone(), Zone::Workspace | Zone::Unknown)
}

fn edits_unknown_files(event: &Event) -> bool {
    event
        .opaque()
        .iter()
        .any(|opaque| matches!(opaque.access, Some(Access::Write | Access::Delete)))
}

fn is_read_only(step: &Step) -> bool {
    match &step.words[..] {
        [] => true,
        [git, command, ..] if git == "git" => READ_ONLY_GIT_COMMANDS.contains(&command.as_str()),
        [program, ..] => READ_ONLY_PROGRAMS.contains(&program.as_str()),
    }
}

fn starts_loop(step: &Step) -> bool {
    step.words.first().is_some_and(|word| LOOP_KEYWORDS.contains(&word.as_str()))
}

/// The body of a function does not run at the position where it is written.
fn defines_function(step: &Step) -> bool {
    match &step.words[..] {
        [first, second, ..] => first == "function" || second == "{",
        _ => false,
    }
}

fn runs_test(step: &Step, tests: &[&Command]) -> bool {
    tests.iter().any(|command| runs(step, command))
}

/// Returns whether a step runs a command, either directly or through a wrapper such as `uv run`.
fn runs(step: &Step, command: &Command) -> bool {
    // The words after `echo` or `git commit` are data, so only the first word can be the program.
    let candidates = if is_read_only(step) { 1 } else { step.words.len() };
    (0..candidates).filter_map(|start| step.words.get(start..)?.split_first()).any(
        |(program, words)| file_name(program) == command.program && has_arguments(command, words),
    )
}

/// Compares words with a command's arguments, up to the first word that the shell expands.
fn has_arguments(command: &Command, words: &[String]) -> bool {
    match words.iter().position(|word| is_expanded(word)) {
        Some(count) => command.arguments.get(..count) == words.get(..count),
        None => command.arguments == words,
    }
}
