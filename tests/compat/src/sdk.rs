//! The crate `fusebox-sdk`.

use std::collections::BTreeMap;

use fusebox_sdk::testing::{Harness, TestEvent, path};
use fusebox_sdk::*;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

const RULE: Rule = Rule::new("rule", "A summary.").governed_by(&["limit"]);

#[derive(Deserialize, JsonSchema)]
pub struct Example {
    limit: Limit,
    files: Globs,
}

#[derive(Default, Serialize, Deserialize)]
pub struct State {
    counts: Recent<u32, 8>,
    unrestored: Unrestored,
}

impl Policy for Example {
    type State = State;
    const RULES: &'static [Rule] = &[RULE];
    const EVENTS: &'static [Kind] = &[Kind::FilesChanged];
    const CAPABILITIES: &'static [Capability] = &[Capability::Check];
    const READS: &'static [&'static str] = &["docs/**"];

    fn evaluate(&self, state: &mut State, event: &Event) -> Vec<Finding> {
        log("evaluating");
        let count: u32 = state.counts.update(fingerprint("key"), |count| *count);
        state.counts.clear();
        let problem = || self.limit.is_reached_by(count).then(String::new);
        let check = |change: &Change| state.unrestored.note(change, &RULE, Action::Ask, problem);
        event.changes().iter().filter_map(check).collect()
    }

    fn validate(&self) -> Result<(), SettingsError> {
        self.files.validate("files")
    }
}

export_policy!(Example);

pub fn harness() -> Result<(), SettingsError> {
    let files = Globs::from_iter(["src/**"]);
    let _ = Harness::new(Example { limit: Limit::OFF, files });
    let (mut harness, event) = (Harness::<Example>::with_settings("{}")?, TestEvent::finish());
    let _: Vec<Finding> = harness.send(&event);
    let _: Vec<(&'static str, Action)> = harness.verdicts(&event);
    let _: Vec<(usize, &'static str, Action)> = harness.play([event]);
    let _: usize = harness.state_size();
    let _: Path = path("a");
    Ok(())
}

pub fn accessors(event: &Event<'_>, path: &Path) {
    let _: Kind = event.kind();
    let _: bool = event.is_fresh_start();
    let _: Option<Vec<Edit>> = event.edits(path);
    let _: Result<Vec<u8>, ReadError> = event.read_file("a");
    let _: Option<u64> = event.time();
    let _: Option<String> = event.subagent();
    let _: String = event.text();
    let _: Option<Session> = event.session();
    let _: Option<Prompt> = event.prompt();
    let _: Option<Goal> = event.goal();
    let _: Option<Reply> = event.reply();
    let _: Option<Usage> = event.usage();
    let _: Option<Call> = event.call();
    let _: Option<String> = event.input();
    let _: Vec<FileEffect> = event.files();
    let _: Vec<Command> = event.commands();
    let _: Vec<Connection> = event.connections();
    let _: Vec<Opaque> = event.opaque();
    let _: Option<ToolResult> = event.tool_result();
    let _: Vec<Change> = event.changes();
    let _: Option<Check> = event.check();
    let _: Vec<PlanStep> = event.plan();
    let _: Option<Compaction> = event.compaction();
    let _: Option<Finish> = event.finish();
}

pub fn fields() {
    fields!(Session { agent: String, workspace: Option<String> });
    fields!(Prompt { from_person: bool });
    fields!(Goal { fingerprint: Fingerprint, task_id: Option<String> });
    fields!(Reply { fingerprint: Option<Fingerprint>, tool_calls: u32, malformed: bool });
    fields!(Tokens { input: u64, cache_read: u64, cache_write: u64, output: u64 });
    fields!(Usage { model: Option<String>, tokens: Tokens, cost_usd: Option<f64>, context_window: Option<u64> });
    fields!(Call { id: String, tool: String, summary: String, fingerprint: Fingerprint, tags: Vec<String>, credentials: Vec<String> });
    fields!(Path { resolved: String, relative: Option<String>, zone: String });
    fields!(FileEffect { access: Access, path: Path, tags: Vec<String> });
    fields!(Edit { before: Option<String>, after: String });
    fields!(Command { program: String, arguments: Vec<String>, tags: Vec<String> });
    fields!(Connection { host: Option<String>, loopback: bool, sends: bool });
    fields!(Opaque { access: Option<Access>, cause: String });
    fields!(ToolResult { outcome: Outcome, exit_code: Option<i32>, fingerprint: Option<Fingerprint>, size: u64 });
    fields!(Change { path: Path, kind: ChangeKind, author: String, before: Option<Fingerprint>, after: Option<Fingerprint> });
    fields!(Check { command: String, identity: Fingerprint, runner: String, passed: bool, failures: Option<u32>, failing_tests: Vec<String>, fingerprint: Fingerprint, error: String, since_last_run: CodeChange, ends_round: bool });
    fields!(PlanStep { text: String, status: StepStatus });
    fields!(Compaction { automatic: bool });
    fields!(Finish { background_tasks: Vec<String>, changed_files: bool, told: Vec<String>, awaits_approval: bool });
    fields!(Finding { rule: &'static str, action: Action, message: String, remedy: String, target: Option<String>, label: Option<String> });
    fields!(TestEvent { kind: Kind, time: Option<u64>, subagent: Option<String>, text: String, session: Option<Session>, prompt: Option<Prompt>, goal: Option<Goal>, reply: Option<Reply>, usage: Option<Usage>, call: Option<Call>, input: Option<String>, files: Vec<FileEffect>, commands: Vec<Command>, connections: Vec<Connection>, opaque: Vec<Opaque>, edits: BTreeMap<String, Vec<Edit>>, tool_result: Option<ToolResult>, changes: Vec<Change>, check: Option<Check>, plan: Vec<PlanStep>, compaction: Option<Compaction>, finish: Option<Finish>, workspace: BTreeMap<String, Vec<u8>> });
}

pub fn variants() {
    let _ = |value: Action| matches_all!(value, Action: Steer Ask Deny Halt);
    let _ = |value: ReadError| matches_all!(value, ReadError: NotGranted NotFound NotAFile TooLarge Unavailable);
    let _ = |value: Access| matches_all!(value, Access: Read Write Delete);
    let _ = |value: Outcome| matches_all!(value, Outcome: Succeeded Failed Denied Interrupted);
    let _ = |value: ChangeKind| matches_all!(value, ChangeKind: Added Modified Deleted Restored);
    let _ = |value: CodeChange| matches_all!(value, CodeChange: Unchanged Possible Changed);
    let _ = |value: StepStatus| matches_all!(value, StepStatus: Pending InProgress Done);
    variants!(Kind: SessionStart Prompt Goal ModelRequest ModelReply Usage ToolCall ToolResult FilesChanged CheckResult Plan Compaction Interrupt FinishAttempt SessionEnd Resume Other ..);
    variants!(Zone: Workspace Temporary Granted Notes Guard Outside Unknown Other ..);
    variants!(CallTag: Waits Searches Checks Background Delegates Mcp Other ..);
    variants!(FileTag: Tree Pattern Exists Missing Own Ignored Committed Moved Reverts Restores Metadata Other ..);
    variants!(CommandTag: DryRun Checks Sends DiscardsWork Pushes ForcePushes Publishes Spends ChangesInfrastructure ChangesDatabase Other ..);
    variants!(Author: Agent Approved Person Git Unattributed Other ..);
    variants!(Runner: Agent Host Supervisor Other ..);
    variants!(Capability: Check Other ..);
}

pub fn methods() {
    let _: fn(&Path) -> Zone = Path::zone;
    let _: fn(&Path) -> &str = Path::short;
    let _: fn(&Call, CallTag) -> bool = Call::has;
    let _: fn(&FileEffect, FileTag) -> bool = FileEffect::has;
    let _: fn(&FileEffect) -> bool = FileEffect::alters;
    let _: fn(&Command, CommandTag) -> bool = Command::has;
    let _: fn(&Command) -> String = Command::line;
    let _: fn(&Change) -> Author = Change::author;
    let _: fn(&Check) -> Runner = Check::runner;
    let _: fn(&Check) -> bool = Check::is_new_try;
    let _: fn(&Tokens) -> u64 = Tokens::context;
    let _: fn(&Tokens) -> u64 = Tokens::total;
    let _: fn(&'static str, &'static str) -> Rule = Rule::new;
    let _: fn(Rule, &'static [&'static str]) -> Rule = Rule::governed_by;
    let _: fn(&Rule) -> &'static str = Rule::name;
    let _: fn(&Rule, Action, String, String) -> Finding = Rule::finding;
    let _: fn(Finding, String) -> Finding = Finding::labelled;
    let _: fn(Finding, String) -> Finding = Finding::about;
    let _: fn(&Globs) -> bool = Globs::is_empty;
    let _: for<'a> fn(&'a Globs, &Path) -> Option<&'a str> = Globs::find;
    let _: fn(&Globs, &Path) -> bool = Globs::matches;
    let _: fn(&Globs, &str) -> Result<(), SettingsError> = Globs::validate;
    let _: fn(f64) -> Limit = Limit::at;
    let _: fn(Limit) -> Option<f64> = Limit::get;
    let _: fn(Limit, f64) -> bool = Limit::is_reached_by;
    let _: fn(u32, Limit, Limit) -> Option<Action> = Limit::escalate;
    let _: fn(Limit, u32) -> bool = Limit::is_just_reached_by;
    let _: fn(String, String) -> SettingsError = SettingsError::new;
    let _: fn(&Unrestored, &Path) -> bool = Unrestored::contains;
    let _: fn(&Unrestored, &Rule, &str) -> Vec<Finding> = Unrestored::findings;
    let _: fn(Kind) -> TestEvent = TestEvent::new;
    let _: fn(&str) -> TestEvent = TestEvent::prompt;
    let _: fn(&str, Option<&str>) -> TestEvent = TestEvent::goal;
    let _: fn(&str) -> TestEvent = TestEvent::reply;
    let _: fn(&str, &str) -> TestEvent = TestEvent::tool;
    let _: fn(&str) -> TestEvent = TestEvent::shell;
    let _: fn(&str) -> TestEvent = TestEvent::read;
    let _: fn(&str, &str, &str) -> TestEvent = TestEvent::edit;
    let _: fn(&str, ChangeKind) -> TestEvent = TestEvent::changed;
    let _: fn(&[&str]) -> TestEvent = TestEvent::check;
    let _: fn(&[(&str, StepStatus)]) -> TestEvent = TestEvent::plan;
    let _: fn() -> TestEvent = TestEvent::compaction;
    let _: fn() -> TestEvent = TestEvent::finish;
    let _: fn(TestEvent, u64) -> TestEvent = TestEvent::at;
    let _: fn(TestEvent, &str) -> TestEvent = TestEvent::in_subagent;
    let _: fn(TestEvent, u64, Option<f64>) -> TestEvent = TestEvent::costing;
    let _: fn(TestEvent, Access, &str, &[FileTag]) -> TestEvent = TestEvent::touching;
    let _: fn(TestEvent, &str, Option<&str>, &str) -> TestEvent = TestEvent::editing;
    let _: fn(TestEvent, &str, Vec<u8>) -> TestEvent = TestEvent::with_file;
    let _: fn(TestEvent, CallTag) -> TestEvent = TestEvent::tagged;
    let _: fn(TestEvent, CommandTag) -> TestEvent = TestEvent::doing;
    let _: fn(TestEvent, Runner) -> TestEvent = TestEvent::run_by;
    let _: fn(TestEvent) -> TestEvent = TestEvent::unchanged;
    let _: fn(TestEvent, Outcome, &str) -> TestEvent = TestEvent::ended;
    let _: fn(TestEvent, &str) -> TestEvent = TestEvent::succeeded;
    let _: fn(TestEvent, &str) -> TestEvent = TestEvent::failed;
}
