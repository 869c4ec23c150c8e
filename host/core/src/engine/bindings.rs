//! The generated WIT bindings, and conversions between them and the types in `event`.

use crate::event;

wasmtime::component::bindgen!({ path: "wit", world: "policy", imports: { default: trappable } });

pub(super) use exports::fusebox::policy::detector;

pub(super) use self::fusebox::policy::{events, ledger, log, notices, workspace};

fn to_strings<T: ToString>(tags: impl IntoIterator<Item = T>) -> Vec<String> {
    tags.into_iter().map(|tag| tag.to_string()).collect()
}

/// Implements `From` between two enums whose variants have the same names.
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

same_variants!(detector::Action => event::Action: Steer Ask Deny Halt);
same_variants!(event::Access => events::Access: Read Write Delete);
same_variants!(event::Outcome => events::Outcome: Succeeded Failed Denied Interrupted);
same_variants!(event::ChangeKind => events::ChangeKind: Added Modified Deleted Restored);
same_variants!(event::CodeChange => events::CodeChange: Unchanged Possible Changed);
same_variants!(event::StepStatus => events::StepStatus: Pending InProgress Done);

impl From<&event::Usage> for events::Usage {
    fn from(usage: &event::Usage) -> Self {
        let event::Tokens { input, cache_read, cache_write, output } = usage.tokens;
        Self {
            model: usage.model.clone(),
            tokens: events::Tokens { input, cache_read, cache_write, output },
            cost_usd: usage.cost_usd,
            context_window: usage.context_window,
        }
    }
}

impl events::Call {
    pub(super) fn new(id: &str, facts: &event::CallFacts) -> Self {
        Self {
            id: id.to_owned(),
            tool: facts.tool.clone(),
            summary: facts.summary.clone(),
            fingerprint: facts.fingerprint.0,
            tags: to_strings(&facts.tags),
            credentials: to_strings(&facts.credentials),
        }
    }
}

impl From<&event::Path> for events::Path {
    fn from(path: &event::Path) -> Self {
        Self {
            resolved: path.resolved.clone(),
            relative: path.relative.clone(),
            zone: path.zone.to_string(),
        }
    }
}

impl From<&event::FileEffect> for events::FileEffect {
    fn from(file: &event::FileEffect) -> Self {
        Self { access: file.access.into(), path: (&file.path).into(), tags: to_strings(&file.tags) }
    }
}

impl From<&event::Edit> for events::Edit {
    fn from(edit: &event::Edit) -> Self {
        Self { before: edit.before.clone(), after: edit.after.clone() }
    }
}

impl From<&event::Command> for events::Command {
    fn from(command: &event::Command) -> Self {
        Self {
            program: command.program.clone(),
            arguments: command.arguments.clone(),
            tags: to_strings(&command.tags),
        }
    }
}

impl From<&event::Connection> for events::Connection {
    fn from(connection: &event::Connection) -> Self {
        Self {
            host: connection.host.clone(),
            loopback: connection.loopback,
            sends: connection.sends,
        }
    }
}

impl From<&event::SecretUse> for events::SecretUse {
    fn from(secret: &event::SecretUse) -> Self {
        Self {
            source: secret.source.clone(),
            place: secret.place.to_string(),
            host: secret.host.clone(),
        }
    }
}

impl From<&event::Opaque> for events::Opaque {
    fn from(opaque: &event::Opaque) -> Self {
        Self { access: opaque.access.map(Into::into), cause: opaque.cause.clone() }
    }
}

impl From<&event::ToolResult> for events::ToolResult {
    fn from(result: &event::ToolResult) -> Self {
        Self {
            outcome: result.outcome.into(),
            exit_code: result.exit_code,
            fingerprint: result.fingerprint.map(|fingerprint| fingerprint.0),
            size: result.size.unwrap_or_default(),
        }
    }
}

impl From<&event::Change> for events::Change {
    fn from(change: &event::Change) -> Self {
        Self {
            path: (&change.path).into(),
            kind: change.kind.into(),
            author: change.author.to_string(),
            before: change.before.map(|fingerprint| fingerprint.0),
            after: change.after.map(|fingerprint| fingerprint.0),
        }
    }
}

impl From<&event::Check> for events::Check {
    fn from(check: &event::Check) -> Self {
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

impl From<&event::PlanStep> for events::PlanStep {
    fn from(step: &event::PlanStep) -> Self {
        Self { text: step.text.clone(), status: step.status.into() }
    }
}

impl From<&event::FinishAttempt> for events::Finish {
    fn from(finish: &event::FinishAttempt) -> Self {
        Self {
            background_tasks: finish.background_tasks.clone(),
            changed_files: finish.changed_files,
            told: finish.told.clone(),
            awaits_approval: finish.awaits_approval,
        }
    }
}

impl From<&event::Verification> for events::Verification {
    fn from(verification: &event::Verification) -> Self {
        let change = |change: &event::TestChange| events::TestChange {
            path: (&change.path).into(),
            kind: change.kind.into(),
            unread: change.unread,
        };
        let detection = |detection: &event::RunnerDetection| events::RunnerDetection {
            path: (&detection.path).into(),
            code: detection.code.clone(),
        };
        Self {
            outcome: verification.outcome.to_string(),
            reason: verification.reason.clone(),
            failing_tests: verification.failing_tests.clone(),
            test_changes: verification.test_changes.iter().map(change).collect(),
            runner_detections: verification.runner_detections.iter().map(detection).collect(),
        }
    }
}

impl From<&event::LostWork> for events::LostWork {
    fn from(work: &event::LostWork) -> Self {
        let file = |file: &event::LostFile| events::LostFile {
            path: (&file.path).into(),
            tags: to_strings(&file.tags),
            words: file.words,
            lost_words: file.lost_words,
        };
        Self { checkpoint: work.checkpoint.clone(), files: work.files.iter().map(file).collect() }
    }
}

impl From<&event::SessionContext> for events::Context {
    fn from(context: &event::SessionContext) -> Self {
        let context = context.clone();
        let labels = context.labels.into_iter().map(|(name, value)| events::Label { name, value });
        Self {
            agent: context.agent,
            workspace: context.workspace,
            user: context.user,
            machine: context.machine,
            remote: context.remote,
            branch: context.branch,
            attended: !context.unattended,
            parent: context.parent,
            depth: context.depth,
            labels: labels.collect(),
        }
    }
}
