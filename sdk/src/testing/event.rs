use std::collections::BTreeMap;

use crate::{
    Access, Author, Call, CallTag, Change, ChangeKind, Check, CodeChange, Command, CommandTag,
    Compaction, Connection, Context, Edit, FileEffect, FileTag, Finish, Goal, Kind, LostFile,
    LostWork, Opaque, OriginalTests, Outcome, Path, PlanStep, Prompt, Reply, Runner, SecretUse,
    Session, StepStatus, TestChange, Tokens, ToolResult, Usage, Verification, Zone, fingerprint,
};

const WORKSPACE: &str = "/project";

/// Builds a [`Path`] as the host would report it.
///
/// A relative path is in the workspace, a path under `/tmp/` is temporary, and any other path is
/// outside.
pub fn path(path: &str) -> Path {
    let (resolved, relative, zone) = if path.starts_with("/tmp/") {
        (path.to_owned(), None, Zone::Temporary)
    } else if path.starts_with('/') {
        (path.to_owned(), None, Zone::Outside)
    } else {
        (format!("{WORKSPACE}/{path}"), Some(path.to_owned()), Zone::Workspace)
    };
    Path { resolved, relative, zone: zone.as_str().to_owned() }
}

/// An event for a test.
///
/// Each field holds the result of the [`Event`](crate::Event) accessor with the same name. Set a
/// field directly if no builder method covers it.
#[derive(Clone, Debug)]
#[non_exhaustive]
#[expect(missing_docs, reason = "the accessors document the fields")]
pub struct TestEvent {
    pub kind: Kind,
    pub time: Option<u64>,
    pub subagent: Option<String>,
    pub text: String,
    pub context: Context,
    pub session: Option<Session>,
    pub prompt: Option<Prompt>,
    pub goal: Option<Goal>,
    pub reply: Option<Reply>,
    pub usage: Option<Usage>,
    pub call: Option<Call>,
    pub input: Option<String>,
    pub files: Vec<FileEffect>,
    pub commands: Vec<Command>,
    pub connections: Vec<Connection>,
    pub opaque: Vec<Opaque>,
    pub edits: BTreeMap<String, Vec<Edit>>,
    pub secret_uses: Vec<SecretUse>,
    pub repository: BTreeMap<String, String>,
    pub tool_result: Option<ToolResult>,
    pub changes: Vec<Change>,
    pub check: Option<Check>,
    pub plan: Vec<PlanStep>,
    pub compaction: Option<Compaction>,
    pub finish: Option<Finish>,
    pub lost_work: Option<LostWork>,
    pub verification: Option<Verification>,
    pub workspace: BTreeMap<String, Vec<u8>>,
}

/// Constructors.
impl TestEvent {
    /// Creates an event of this kind with no facts.
    pub fn new(kind: Kind) -> Self {
        Self {
            kind,
            time: None,
            subagent: None,
            text: String::new(),
            context: Context {
                agent: None,
                workspace: Some(WORKSPACE.to_owned()),
                user: None,
                machine: None,
                remote: None,
                branch: None,
                attended: true,
                parent: None,
                depth: 0,
                labels: Vec::new(),
            },
            session: None,
            prompt: None,
            goal: None,
            reply: None,
            usage: None,
            call: None,
            input: None,
            files: Vec::new(),
            commands: Vec::new(),
            connections: Vec::new(),
            opaque: Vec::new(),
            edits: BTreeMap::new(),
            secret_uses: Vec::new(),
            repository: BTreeMap::new(),
            tool_result: None,
            changes: Vec::new(),
            check: None,
            plan: Vec::new(),
            compaction: None,
            finish: None,
            lost_work: None,
            verification: None,
            workspace: BTreeMap::new(),
        }
    }

    /// Changes the event's context.
    pub fn in_context(mut self, change: impl FnOnce(&mut Context)) -> Self {
        change(&mut self.context);
        self
    }

    /// Creates a prompt from the user.
    pub fn prompt(text: &str) -> Self {
        Self {
            text: text.to_owned(),
            prompt: Some(Prompt { from_person: true }),
            ..Self::new(Kind::Prompt)
        }
    }

    /// Creates a goal from a supervisor.
    pub fn goal(text: &str, task_id: Option<&str>) -> Self {
        let goal = Goal { fingerprint: fingerprint(text), task_id: task_id.map(str::to_owned) };
        Self { text: text.to_owned(), goal: Some(goal), ..Self::new(Kind::Goal) }
    }

    /// Creates an attempt to finish, with the message that ends the turn.
    pub fn finish_with(message: &str) -> Self {
        Self { text: message.to_owned(), ..Self::finish() }
    }

    /// Creates a model reply that calls no tool.
    pub fn reply(text: &str) -> Self {
        let reply = Reply { fingerprint: fingerprint_of(text), tool_calls: 0, malformed: false };
        Self { text: text.to_owned(), reply: Some(reply), ..Self::new(Kind::ModelReply) }
    }

    /// Creates a call to any tool. `input` holds its arguments as JSON.
    pub fn tool(name: &str, input: &str) -> Self {
        let call = Call {
            id: "call".to_owned(),
            tool: name.to_owned(),
            summary: name.to_owned(),
            fingerprint: fingerprint(&format!("{name} {input}")),
            tags: Vec::new(),
            credentials: Vec::new(),
        };
        Self { call: Some(call), input: Some(input.to_owned()), ..Self::new(Kind::ToolCall) }
    }

    /// Creates a shell call that runs one program.
    ///
    /// The line is only split at spaces. It is not analysed, so add its effects with the builder
    /// methods.
    pub fn shell(line: &str) -> Self {
        let mut event = Self::tool("Bash", &serde_json::json!({ "command": line }).to_string());
        let mut words = line.split_whitespace().map(str::to_owned);
        let program = words.next().unwrap_or_default();
        event.commands.push(Command { program, arguments: words.collect(), tags: Vec::new() });
        if let Some(call) = &mut event.call {
            line.clone_into(&mut call.summary);
        }
        event
    }

    /// Creates a call that reads a file.
    pub fn read(file: &str) -> Self {
        Self::tool("Read", &serde_json::json!({ "file_path": file }).to_string()).touching(
            Access::Read,
            file,
            &[],
        )
    }

    /// Creates a call that replaces text in a file.
    pub fn edit(file: &str, before: &str, after: &str) -> Self {
        let input =
            serde_json::json!({ "file_path": file, "old_string": before, "new_string": after });
        Self::tool("Edit", &input.to_string())
            .touching(Access::Write, file, &[FileTag::Exists])
            .editing(file, Some(before), after)
    }

    /// Creates a change on disk that the agent made.
    pub fn changed(file: &str, kind: ChangeKind) -> Self {
        let author = Author::Agent.as_str().to_owned();
        let change = Change { path: path(file), kind, author, before: None, after: None };
        Self { changes: vec![change], ..Self::new(Kind::FilesChanged) }
    }

    /// Creates the result of a check that the agent ran after a change. The check passed if
    /// `failing` is empty.
    pub fn check(failing: &[&str]) -> Self {
        let error = failing.first().map(|test| format!("FAILED {test}")).unwrap_or_default();
        let check = Check {
            command: "pytest".to_owned(),
            identity: fingerprint("pytest"),
            runner: Runner::Agent.as_str().to_owned(),
            passed: failing.is_empty(),
            failures: u32::try_from(failing.len()).ok(),
            failing_tests: failing.iter().map(|&test| test.to_owned()).collect(),
            fingerprint: fingerprint(&failing.join("\n")),
            error: error.clone(),
            since_last_run: CodeChange::Changed,
            ends_round: true,
        };
        Self { text: error, check: Some(check), ..Self::new(Kind::CheckResult) }
    }

    /// Creates an update of the agent's to-do list.
    pub fn plan(steps: &[(&str, StepStatus)]) -> Self {
        let plan = steps
            .iter()
            .map(|&(text, status)| PlanStep { text: text.to_owned(), status })
            .collect();
        Self { plan, ..Self::new(Kind::Plan) }
    }

    /// Creates the result of the original tests, after a turn that modified these test files.
    pub fn verification(outcome: OriginalTests, files: &[&str]) -> Self {
        let change = |file: &&str| TestChange {
            path: path(file),
            kind: ChangeKind::Modified,
            unread: false,
        };
        let verification = Verification {
            outcome: outcome.as_str().to_owned(),
            reason: String::new(),
            failing_tests: Vec::new(),
            test_changes: files.iter().map(change).collect(),
            runner_detections: Vec::new(),
        };
        Self { verification: Some(verification), ..Self::new(Kind::Verification) }
    }

    /// Creates an automatic compaction.
    pub fn compaction() -> Self {
        Self { compaction: Some(Compaction { automatic: true }), ..Self::new(Kind::Compaction) }
    }

    /// Creates a finish attempt in a turn that changed files.
    pub fn finish() -> Self {
        Self {
            finish: Some(Finish {
                background_tasks: Vec::new(),
                changed_files: true,
                told: Vec::new(),
                awaits_approval: false,
            }),
            ..Self::new(Kind::FinishAttempt)
        }
    }
}

/// Builder methods.
impl TestEvent {
    /// Sets the time, in seconds since the Unix epoch.
    pub fn at(self, seconds: u64) -> Self {
        Self { time: Some(seconds * 1000), ..self }
    }

    /// Moves the event into a subagent.
    pub fn in_subagent(self, id: &str) -> Self {
        Self { subagent: Some(id.to_owned()), ..self }
    }

    /// Adds usage of `tokens` input tokens, with a context window of 200,000 tokens.
    pub fn with_usage(self, tokens: u64, cost_usd: Option<f64>) -> Self {
        let tokens = Tokens { input: tokens, cache_read: 0, cache_write: 0, output: 0 };
        let model = Some("test-model".to_owned());
        Self {
            usage: Some(Usage { model, tokens, cost_usd, context_window: Some(200_000) }),
            ..self
        }
    }

    /// The former name of [`with_usage`](Self::with_usage).
    #[deprecated(note = "renamed to `with_usage`")]
    pub fn costing(self, tokens: u64, cost_usd: Option<f64>) -> Self {
        self.with_usage(tokens, cost_usd)
    }

    /// Adds a file that the call touches.
    pub fn touching(mut self, access: Access, file: &str, tags: &[FileTag]) -> Self {
        let tags = tags.iter().map(|tag| tag.as_str().to_owned()).collect();
        self.files.push(FileEffect { access, path: path(file), tags });
        self
    }

    /// Adds a file that the turn has deleted, or removed `lost_words` of its `words` from.
    pub fn losing(mut self, file: &str, tags: &[FileTag], words: u32, lost_words: u32) -> Self {
        let tags = tags.iter().map(|tag| tag.as_str().to_owned()).collect();
        let empty = || LostWork { checkpoint: "checkpoint".to_owned(), files: Vec::new() };
        let file = LostFile { path: path(file), tags, words, lost_words };
        self.lost_work.get_or_insert_with(empty).files.push(file);
        self
    }

    /// Adds an edit to a file. If `before` is `None`, the edit replaces the whole file.
    pub fn editing(mut self, file: &str, before: Option<&str>, after: &str) -> Self {
        let edit = Edit { before: before.map(str::to_owned), after: after.to_owned() };
        self.edits.entry(path(file).resolved).or_default().push(edit);
        self
    }

    /// Adds a file that the policy can read from the workspace.
    pub fn with_file(mut self, path: &str, content: impl Into<Vec<u8>>) -> Self {
        self.workspace.insert(path.to_owned(), content.into());
        self
    }

    /// Tags the call.
    pub fn tagged(mut self, tag: CallTag) -> Self {
        if let Some(call) = &mut self.call {
            call.tags.push(tag.as_str().to_owned());
        }
        self
    }

    /// Tags the call's last command.
    pub fn with_command_tag(mut self, tag: CommandTag) -> Self {
        if let Some(command) = self.commands.last_mut() {
            command.tags.push(tag.as_str().to_owned());
        }
        self
    }

    /// The former name of [`with_command_tag`](Self::with_command_tag).
    #[deprecated(note = "renamed to `with_command_tag`")]
    pub fn doing(self, tag: CommandTag) -> Self {
        self.with_command_tag(tag)
    }

    /// Sets who ran the check.
    pub fn run_by(mut self, runner: Runner) -> Self {
        if let Some(check) = &mut self.check {
            runner.as_str().clone_into(&mut check.runner);
        }
        self
    }

    /// Marks the check as a rerun with no change to the code.
    pub fn unchanged(mut self) -> Self {
        if let Some(check) = &mut self.check {
            (check.since_last_run, check.ends_round) = (CodeChange::Unchanged, false);
        }
        self
    }

    /// Turns a call into its result.
    pub fn ended(self, outcome: Outcome, output: &str) -> Self {
        let size = output.len() as u64;
        let result =
            ToolResult { outcome, exit_code: None, fingerprint: fingerprint_of(output), size };
        Self {
            kind: Kind::ToolResult,
            input: None,
            text: output.to_owned(),
            tool_result: Some(result),
            ..self
        }
    }

    /// Turns a call into its successful result.
    pub fn succeeded(self, output: &str) -> Self {
        self.ended(Outcome::Succeeded, output)
    }

    /// Turns a call into its failed result.
    pub fn failed(self, output: &str) -> Self {
        self.ended(Outcome::Failed, output)
    }
}

fn fingerprint_of(text: &str) -> Option<u64> {
    (!text.is_empty()).then(|| fingerprint(text))
}
