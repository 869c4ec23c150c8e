//! The generated bindings, and the conversions from our own types at their edge.

use crate::event as ours;

wasmtime::component::bindgen!({ path: "wit", world: "policy", imports: { default: trappable } });

pub(super) use exports::fusebox::policy::detector;

pub(super) use self::fusebox::policy::{events, log, workspace};

fn words<T: ToString>(tags: impl IntoIterator<Item = T>) -> Vec<String> {
    tags.into_iter().map(|tag| tag.to_string()).collect()
}

/// Maps the variants of an enum to those of the same names in another.
macro_rules! same_variants {
    ($from:ty => $to:ty: $($variant:ident)*) => {
        impl From<$from> for $to {
            fn from(value: $from) -> Self {
                match value {
                    $(<$from>::$variant => Self::$variant,)*
                }
            }
        }
    };
}

same_variants!(detector::Action => ours::Action: Steer Ask Deny Halt);
same_variants!(ours::Access => events::Access: Read Write Delete);
same_variants!(ours::Outcome => events::Outcome: Succeeded Failed Denied Interrupted);
same_variants!(ours::ChangeKind => events::ChangeKind: Added Modified Deleted Restored);
same_variants!(ours::CodeChange => events::CodeChange: Unchanged Possible Changed);
same_variants!(ours::StepStatus => events::StepStatus: Pending InProgress Done);

impl From<&ours::Usage> for events::Usage {
    fn from(usage: &ours::Usage) -> Self {
        let ours::Tokens { input, cache_read, cache_write, output } = usage.tokens;
        Self {
            model: usage.model.clone(),
            tokens: events::Tokens { input, cache_read, cache_write, output },
            cost_usd: usage.cost_usd,
            context_window: usage.context_window,
        }
    }
}

impl events::Call {
    pub(super) fn new(id: &str, facts: &ours::CallFacts) -> Self {
        Self {
            id: id.to_owned(),
            tool: facts.tool.clone(),
            summary: facts.summary.clone(),
            fingerprint: facts.fingerprint.0,
            tags: words(&facts.tags),
            credentials: words(&facts.credentials),
        }
    }
}

impl From<&ours::Path> for events::Path {
    fn from(path: &ours::Path) -> Self {
        Self {
            resolved: path.resolved.clone(),
            relative: path.relative.clone(),
            zone: path.zone.to_string(),
        }
    }
}

impl From<&ours::FileEffect> for events::FileEffect {
    fn from(file: &ours::FileEffect) -> Self {
        Self { access: file.access.into(), path: (&file.path).into(), tags: words(&file.tags) }
    }
}

impl From<&ours::Edit> for events::Edit {
    fn from(edit: &ours::Edit) -> Self {
        Self { before: edit.before.clone(), after: edit.after.clone() }
    }
}

impl From<&ours::Command> for events::Command {
    fn from(command: &ours::Command) -> Self {
        Self {
            program: command.program.clone(),
            arguments: command.arguments.clone(),
            tags: words(&command.tags),
        }
    }
}

impl From<&ours::Connection> for events::Connection {
    fn from(connection: &ours::Connection) -> Self {
        Self {
            host: connection.host.clone(),
            loopback: connection.loopback,
            sends: connection.sends,
        }
    }
}

impl From<&ours::Opaque> for events::Opaque {
    fn from(opaque: &ours::Opaque) -> Self {
        Self { access: opaque.access.map(Into::into), cause: opaque.cause.clone() }
    }
}

impl From<&ours::ToolResult> for events::ToolResult {
    fn from(result: &ours::ToolResult) -> Self {
        Self {
            outcome: result.outcome.into(),
            exit_code: result.exit_code,
            fingerprint: result.fingerprint.map(|fingerprint| fingerprint.0),
            size: result.size.unwrap_or_default(),
        }
    }
}

impl From<&ours::Change> for events::Change {
    fn from(change: &ours::Change) -> Self {
        Self {
            path: (&change.path).into(),
            kind: change.kind.into(),
            author: change.author.to_string(),
            before: change.before.map(|fingerprint| fingerprint.0),
            after: change.after.map(|fingerprint| fingerprint.0),
        }
    }
}

impl From<&ours::Check> for events::Check {
    fn from(check: &ours::Check) -> Self {
        Self {
            command: check.command.clone(),
            identity: check.identity.unwrap_or_default().0,
            runner: check.runner.to_string(),
            passed: check.passed,
            failures: check.failures,
            failing_tests: check.failing_tests.clone(),
            fingerprint: check.fingerprint.unwrap_or_default().0,
            error: check.error.clone(),
            since_last_run: check.since_last_run.unwrap_or_default().into(),
            ends_round: check.ends_round.unwrap_or_default(),
        }
    }
}

impl From<&ours::PlanStep> for events::PlanStep {
    fn from(step: &ours::PlanStep) -> Self {
        Self { text: step.text.clone(), status: step.status.into() }
    }
}

impl From<&ours::FinishAttempt> for events::Finish {
    fn from(finish: &ours::FinishAttempt) -> Self {
        Self {
            background_tasks: finish.background_tasks.clone(),
            changed_files: finish.changed_files,
            told: finish.told.clone(),
            awaits_approval: finish.awaits_approval,
        }
    }
}
