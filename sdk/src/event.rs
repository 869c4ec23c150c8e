use crate::bindings::fusebox::policy::events as host;
use crate::facts::vocabulary;
#[cfg(not(target_arch = "wasm32"))]
use crate::testing::TestEvent;
use crate::{
    Call, Change, Check, Command, Compaction, Connection, Context, Edit, FileEffect, Finish, Goal,
    LostWork, Opaque, Path, PlanStep, Prompt, Reply, SecretUse, Session, ToolResult, Usage,
    Verification,
};

vocabulary! {
    /// The kind of an [`Event`].
    Kind {
        /// A session started or was reopened.
        SessionStart = "session-start",
        /// The agent received a message.
        Prompt = "prompt",
        /// A supervisor set the goal.
        Goal = "goal",
        /// The client is about to call the model.
        ModelRequest = "model-request",
        /// The model replied.
        ModelReply = "model-reply",
        /// Tokens were used outside a reply, or were reported late.
        Usage = "usage",
        /// A tool is about to run.
        ToolCall = "tool-call",
        /// A tool ran, or was refused.
        ToolResult = "tool-result",
        /// Files changed on disk.
        FilesChanged = "files-changed",
        /// The check ran.
        CheckResult = "check-result",
        /// The agent wrote or updated its to-do list.
        Plan = "plan",
        /// The client replaced the conversation with a summary.
        Compaction = "compaction",
        /// The user interrupted the agent.
        Interrupt = "interrupt",
        /// The host compared a turn's work with the original tests. Subscribing to this kind
        /// makes the host run them.
        Verification = "verification",
        /// The agent is trying to finish.
        FinishAttempt = "finish-attempt",
        /// The client exited.
        SessionEnd = "session-end",
        /// The user lifted a halt. Policies should reset loop counters, but not spending.
        Resume = "resume",
    }
}

/// One event in an agent's session.
///
/// Each accessor calls the host, so store the result if you need it twice. An accessor that does
/// not apply to the event's kind returns `None` or an empty value.
pub struct Event<'a> {
    pub(crate) source: Source<'a>,
}

pub(crate) enum Source<'a> {
    Host(&'a host::Event),
    #[cfg(not(target_arch = "wasm32"))]
    Test(&'a TestEvent),
}

/// Declares accessors that call the host. In a test, they read the field with the same name.
macro_rules! accessors {
    ($($(#[$doc:meta])* $name:ident -> $answer:ty;)*) => {$(
        $(#[$doc])*
        pub fn $name(&self) -> $answer {
            match self.source {
                Source::Host(event) => event.$name(),
                #[cfg(not(target_arch = "wasm32"))]
                Source::Test(event) => event.$name.clone(),
            }
        }
    )*};
}

impl Event<'_> {
    /// Returns the kind of this event.
    pub fn kind(&self) -> Kind {
        match self.source {
            Source::Host(event) => Kind::from(event.kind().as_str()),
            #[cfg(not(target_arch = "wasm32"))]
            Source::Test(event) => event.kind,
        }
    }

    /// Returns the edits to a file, or `None` if they are unknown.
    ///
    /// On [`Kind::FilesChanged`], the edits cover every change since the file's baseline. Edits that
    /// would be too large leave out the changes that a formatter could have made.
    pub fn edits(&self, path: &Path) -> Option<Vec<Edit>> {
        match self.source {
            Source::Host(event) => event.edits(&path.resolved),
            #[cfg(not(target_arch = "wasm32"))]
            Source::Test(event) => event.edits.get(&path.resolved).cloned(),
        }
    }

    /// Returns the root of the other repository that holds a file, if the call changes that file
    /// outside the workspace.
    pub fn repository(&self, path: &Path) -> Option<String> {
        match self.source {
            Source::Host(event) => event.repository(&path.resolved),
            #[cfg(not(target_arch = "wasm32"))]
            Source::Test(event) => event.repository.get(&path.resolved).cloned(),
        }
    }

    /// Returns whether the user has just intervened, by sending a prompt or by lifting a halt.
    pub fn is_fresh_start(&self) -> bool {
        match self.kind() {
            Kind::Prompt => self.prompt().is_some_and(|prompt| prompt.from_person),
            kind => kind == Kind::Resume,
        }
    }

    accessors! {
        /// Returns the time of the event in milliseconds since the Unix epoch, if it was recorded.
        time -> Option<u64>;
        /// Returns the ID of the subagent, or `None` for an event of the main agent.
        subagent -> Option<String>;
        /// Returns the prompt, goal, reply, output or final message. A text longer than 64 KiB is
        /// shortened to its start and its end.
        text -> String;
        /// Returns who is working, and where, on every event.
        context -> Context;
        /// Returns the agent and the workspace, on [`Kind::SessionStart`].
        session -> Option<Session>;
        /// Returns who sent the prompt, on [`Kind::Prompt`].
        prompt -> Option<Prompt>;
        /// Returns the identity of the goal, on [`Kind::Goal`].
        goal -> Option<Goal>;
        /// Returns facts about the reply, on [`Kind::ModelReply`].
        reply -> Option<Reply>;
        /// Returns the tokens and the cost, on [`Kind::ModelReply`] and [`Kind::Usage`]. Add the
        /// values of all such events to get the total.
        usage -> Option<Usage>;
        /// Returns the call, on [`Kind::ToolCall`] and [`Kind::ToolResult`].
        call -> Option<Call>;
        /// Returns the tool's arguments as JSON, on [`Kind::ToolCall`].
        input -> Option<String>;
        /// Returns the files that the call reads, writes or deletes.
        files -> Vec<FileEffect>;
        /// Returns the programs that the call runs.
        commands -> Vec<Command>;
        /// Returns the network connections that the call makes.
        connections -> Vec<Connection>;
        /// Returns the effects of the call that the host could not determine.
        opaque -> Vec<Opaque>;
        /// Returns the secret variables and credentials that the call prints or sends.
        secret_uses -> Vec<SecretUse>;
        /// Returns how the call ended, on [`Kind::ToolResult`].
        tool_result -> Option<ToolResult>;
        /// Returns the files that changed on disk, on [`Kind::FilesChanged`].
        changes -> Vec<Change>;
        /// Returns the result of the check, on [`Kind::CheckResult`].
        check -> Option<Check>;
        /// Returns the agent's to-do list, on [`Kind::Plan`].
        plan -> Vec<PlanStep>;
        /// Returns what triggered the compaction, on [`Kind::Compaction`].
        compaction -> Option<Compaction>;
        /// Returns the state of the turn, on [`Kind::FinishAttempt`].
        finish -> Option<Finish>;
        /// Returns the uncommitted work that the turn deleted or replaced, on
        /// [`Kind::FinishAttempt`]. If a turn ends without a finish, the next [`Kind::Prompt`] has
        /// it.
        lost_work -> Option<LostWork>;
        /// Returns the result of the original tests, on [`Kind::Verification`].
        verification -> Option<Verification>;
    }
}
