//! The module `fusebox::event`.

use std::collections::BTreeSet;
use std::fmt::{Debug, Display};
use std::hash::Hash;
use std::ops::{Add, AddAssign, Sub};

use fusebox::event::*;
use jiff::Timestamp;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

pub fn fields() {
    fields!(Check { command: String, runner: Runner, passed: bool, output: String, since_last_run: Option<CodeChange>, ends_round: Option<bool>, identity: Option<Fingerprint>, fingerprint: Option<Fingerprint>, failures: Option<u32>, failing_tests: Vec<String>, error: String });
    fields!(Finding { policy: String, rule: String, action: Action, message: String, remedy: String, target: Option<String>, fault: Option<FaultKind> });
    fields!(Effects { files: Vec<FileEffect>, commands: Vec<Command>, connections: Vec<Connection>, opaque: Vec<Opaque> });
    fields!(Path { resolved: String, relative: Option<String>, zone: Zone });
    fields!(FileEffect { access: Access, path: Path, tags: BTreeSet<FileTag>, edits: Option<Vec<Edit>> });
    fields!(Edit { before: Option<String>, after: String });
    fields!(Command { program: String, arguments: Vec<String>, tags: BTreeSet<CommandTag> });
    fields!(Connection { host: Option<String>, loopback: bool, sends: bool });
    fields!(Opaque { access: Option<Access>, cause: String });
    fields!(Change { path: Path, kind: ChangeKind, author: Author, before: Option<Fingerprint>, after: Option<Fingerprint>, edits: Option<Vec<Edit>> });
    fields!(Event { kind: Kind, time: Option<Timestamp>, subagent: Option<String> });
    fields!(SessionStart { agent: String, workspace: Option<String> });
    fields!(Prompt { text: String, synthetic: bool });
    fields!(Goal { text: String, task_id: Option<String> });
    fields!(ModelReply { text: String, tool_calls: u32, malformed: bool, usage: Option<Usage> });
    fields!(FilesChanged { changes: Vec<Change> });
    fields!(Plan { steps: Vec<PlanStep> });
    fields!(PlanStep { text: String, status: StepStatus });
    fields!(Compaction { manual: bool });
    fields!(FinishAttempt { text: String, background_tasks: Vec<String>, changed_files: bool, told: Vec<String>, awaits_approval: bool });
    fields!(SessionEnd { total: Option<Usage> });
    fields!(ToolCall { id: String, tool: String, input: Value, cwd: Option<String>, facts: Option<Box<CallFacts>> });
    fields!(CallFacts { tool: String, summary: String, fingerprint: Fingerprint, tags: BTreeSet<CallTag>, credentials: BTreeSet<String>, effects: Effects });
    fields!(ToolResult { id: String, outcome: Outcome, exit_code: Option<i32>, output: String, size: Option<u64>, fingerprint: Option<Fingerprint>, call: Option<Box<CallFacts>> });
    fields!(Tokens { input: u64, cache_read: u64, cache_write: u64, output: u64 });
    fields!(Usage { model: Option<String>, tokens: Tokens, cache_write_1h: u64, cost_usd: Option<f64>, context_window: Option<u64> });
}

pub fn variants() {
    variants!(Runner: Agent Host Supervisor ..);
    variants!(CodeChange: Unchanged Possible Changed);
    variants!(Action: Steer Ask Deny Halt);
    variants!(FaultKind: Fuel Memory Stack HostCalls Output State Trap Load ..);
    variants!(Zone: Workspace Temporary Granted Notes Guard Outside Unknown ..);
    variants!(Access: Read Write Delete);
    variants!(FileTag: Tree Pattern Exists Missing Own Ignored Committed Moved Reverts Restores Metadata ..);
    variants!(CommandTag: DryRun Checks Sends DiscardsWork Pushes ForcePushes Publishes Spends ChangesInfrastructure ChangesDatabase ..);
    variants!(ChangeKind: Added Modified Deleted Restored);
    variants!(Author: Agent Approved Person Git Unattributed ..);
    variants!(StepStatus: Pending InProgress Done);
    variants!(CallTag: Waits Searches Checks Background Delegates Mcp ..);
    variants!(Outcome: Succeeded Failed Denied Interrupted);
    let _: fn(SessionStart) -> Kind = Kind::SessionStart;
    let _: fn(Prompt) -> Kind = Kind::Prompt;
    let _: fn(Goal) -> Kind = Kind::Goal;
    let _ = Kind::ModelRequest;
    let _: fn(ModelReply) -> Kind = Kind::ModelReply;
    let _: fn(Usage) -> Kind = Kind::Usage;
    let _: fn(ToolCall) -> Kind = Kind::ToolCall;
    let _: fn(ToolResult) -> Kind = Kind::ToolResult;
    let _: fn(FilesChanged) -> Kind = Kind::FilesChanged;
    let _: fn(Check) -> Kind = Kind::CheckResult;
    let _: fn(Plan) -> Kind = Kind::Plan;
    let _: fn(Compaction) -> Kind = Kind::Compaction;
    let _ = Kind::Interrupt;
    let _: fn(FinishAttempt) -> Kind = Kind::FinishAttempt;
    let _: fn(SessionEnd) -> Kind = Kind::SessionEnd;
    let _ = Kind::Resume;
}

pub fn methods() {
    let _: fn(&Decision) -> Option<Action> = Decision::action;
    let _: fn(&Decision) -> &[Finding] = Decision::findings;
    let _: fn(&Decision) -> &[Finding] = Decision::shadow_findings;
    let _: fn(Decision, Decision) -> Decision = Decision::merge;
    let _: fn(&Path) -> &str = Path::short;
    let _: fn(String, String) -> Edit = Edit::replace;
    let _: fn(String) -> Edit = Edit::overwrite;
    let _: fn(String) -> Event = Event::prompt;
    let _: fn(String, Option<String>) -> Event = Event::goal;
    let _: fn(String, u32, Usage) -> Event = Event::model_reply;
    let _: fn(String, String, serde_json::Value) -> Event = Event::tool_call;
    let _: fn(String, &str) -> Event = Event::shell;
    let _: fn(String, Outcome, String) -> Event = Event::tool_result;
    let _: fn(Runner, String, bool, String) -> Event = Event::check_result;
    let _: fn(String) -> Event = Event::finish_attempt;
    let _: fn(Event, Timestamp) -> Event = Event::at;
    let _: fn(&Event) -> &str = Event::text;
    let _: fn(&Event) -> Option<&Usage> = Event::usage;
    let _: fn(&Event) -> Option<&CallFacts> = Event::call;
    let _: fn(&Event) -> bool = Event::starts_turn;
    let _: fn(String, String, Value) -> ToolCall = ToolCall::new;
    let _: fn(String, Outcome, String) -> ToolResult = ToolResult::new;
    let _: fn(String, i32, String) -> ToolResult = ToolResult::exited;
    let _: fn(u64, u64, u64, u64) -> Tokens = Tokens::from_prompt;
    let _: fn(Tokens) -> u64 = Tokens::context;
    let _: fn(Tokens) -> u64 = Tokens::total;
    let _: fn(Option<String>, Tokens) -> Usage = Usage::new;
}

pub fn traits() {
    implements!(Check: Clone + Debug + Default + PartialEq + Serialize + DeserializeOwned + Send + Sync);
    implements!(Finding: Clone + Debug + PartialEq + Eq + PartialOrd + Ord + Serialize + DeserializeOwned + Send + Sync);
    implements!(Decision: Clone + Debug + Default + PartialEq + Eq + Serialize + DeserializeOwned + Send + Sync);
    implements!(Effects: Clone + Debug + Default + PartialEq + Serialize + DeserializeOwned + Send + Sync);
    implements!(Path: Clone + Debug + PartialEq + Eq + Serialize + DeserializeOwned + Send + Sync);
    implements!(FileEffect: Clone + Debug + PartialEq + Serialize + DeserializeOwned + Send + Sync);
    implements!(Edit: Clone + Debug + PartialEq + Eq + Serialize + DeserializeOwned + Send + Sync);
    implements!(Command: Clone + Debug + Default + PartialEq + Serialize + DeserializeOwned + Send + Sync);
    implements!(Connection: Clone + Debug + Default + PartialEq + Serialize + DeserializeOwned + Send + Sync);
    implements!(Opaque: Clone + Debug + Default + PartialEq + Serialize + DeserializeOwned + Send + Sync);
    implements!(Change: Clone + Debug + PartialEq + Serialize + DeserializeOwned + Send + Sync);
    implements!(Fingerprint: Clone + Copy + Default + PartialEq + Eq + PartialOrd + Ord + Hash + Serialize + DeserializeOwned + Send + Sync);
    implements!(Event: Clone + Debug + PartialEq + Serialize + DeserializeOwned + Send + Sync);
    implements!(SessionStart: Clone + Debug + Default + PartialEq + Serialize + DeserializeOwned + Send + Sync);
    implements!(Prompt: Clone + Debug + Default + PartialEq + Serialize + DeserializeOwned + Send + Sync);
    implements!(Goal: Clone + Debug + Default + PartialEq + Serialize + DeserializeOwned + Send + Sync);
    implements!(ModelReply: Clone + Debug + Default + PartialEq + Serialize + DeserializeOwned + Send + Sync);
    implements!(FilesChanged: Clone + Debug + Default + PartialEq + Serialize + DeserializeOwned + Send + Sync);
    implements!(Plan: Clone + Debug + Default + PartialEq + Serialize + DeserializeOwned + Send + Sync);
    implements!(PlanStep: Clone + Debug + Default + PartialEq + Serialize + DeserializeOwned + Send + Sync);
    implements!(Compaction: Clone + Debug + Default + PartialEq + Serialize + DeserializeOwned + Send + Sync);
    implements!(FinishAttempt: Clone + Debug + Default + PartialEq + Serialize + DeserializeOwned + Send + Sync);
    implements!(SessionEnd: Clone + Debug + Default + PartialEq + Serialize + DeserializeOwned + Send + Sync);
    implements!(ToolCall: Clone + Debug + PartialEq + Serialize + DeserializeOwned + Send + Sync);
    implements!(CallFacts: Clone + Debug + Default + PartialEq + Serialize + DeserializeOwned + Send + Sync);
    implements!(ToolResult: Clone + Debug + PartialEq + Serialize + DeserializeOwned + Send + Sync);
    implements!(Tokens: Clone + Copy + Debug + Default + PartialEq + Eq + Serialize + DeserializeOwned + Send + Sync);
    implements!(Usage: Clone + Debug + Default + PartialEq + Serialize + DeserializeOwned + Send + Sync);
    implements!(Runner: Copy + Debug + Display + Ord + Hash + Serialize + DeserializeOwned + Default);
    implements!(CodeChange: Copy + Debug + Display + Ord + Hash + Serialize + DeserializeOwned + Default);
    implements!(Action: Copy + Debug + Display + Ord + Hash + Serialize + DeserializeOwned);
    implements!(FaultKind: Copy + Debug + Display + Ord + Hash + Serialize + DeserializeOwned);
    implements!(Zone: Copy + Debug + Display + Ord + Hash + Serialize + DeserializeOwned);
    implements!(Access: Copy + Debug + Display + Ord + Hash + Serialize + DeserializeOwned);
    implements!(FileTag: Copy + Debug + Display + Ord + Hash + Serialize + DeserializeOwned);
    implements!(CommandTag: Copy + Debug + Display + Ord + Hash + Serialize + DeserializeOwned);
    implements!(ChangeKind: Copy + Debug + Display + Ord + Hash + Serialize + DeserializeOwned);
    implements!(Author: Copy + Debug + Display + Ord + Hash + Serialize + DeserializeOwned);
    implements!(StepStatus: Copy + Debug + Display + Ord + Hash + Serialize + DeserializeOwned + Default);
    implements!(CallTag: Copy + Debug + Display + Ord + Hash + Serialize + DeserializeOwned);
    implements!(Outcome: Copy + Debug + Display + Ord + Hash + Serialize + DeserializeOwned);
    implements!(Kind: Clone + Debug + PartialEq + Serialize + DeserializeOwned + Into<Event>);
    implements!(Tokens: Add<Output = Tokens> + Sub<Output = Tokens> + AddAssign);
    implements!(Fingerprint: Debug + Display + Into<String> + TryFrom<String>);
}
