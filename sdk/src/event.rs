use crate::bindings::fusebox::policy::events as host;
use crate::facts::vocabulary;
#[cfg(not(target_arch = "wasm32"))]
use crate::testing::TestEvent;
use crate::{
    Call, Change, Check, Command, Compaction, Connection, Edit, FileEffect, Finish, Goal, Opaque,
    Path, PlanStep, Prompt, Reply, Session, ToolResult, Usage,
};

vocabulary! {
    /// What kind of thing happened.
    Kind {
        /// A session began, or was taken up again.
        SessionStart = "session-start",
        /// The agent got a message.
        Prompt = "prompt",
        /// A supervisor stated the goal.
        Goal = "goal",
        /// The client is about to call the model.
        ModelRequest = "model-request",
        /// The model answered.
        ModelReply = "model-reply",
        /// Tokens were spent outside a reply, or reported late.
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
        /// The conversation was replaced with a summary.
        Compaction = "compaction",
        /// A person interrupted the agent.
        Interrupt = "interrupt",
        /// The agent says that it is done.
        FinishAttempt = "finish-attempt",
        /// The client exited.
        SessionEnd = "session-end",
        /// A person lifted a halt. Loop counters start again; spend does not.
        Resume = "resume",
    }
}

/// One thing that happened in an agent's session.
///
/// Each accessor is a call to the host, so keep the answer rather than asking twice. One that
/// doesn't apply to the event's kind returns `None` or nothing.
pub struct Event<'a> {
    pub(crate) source: Source<'a>,
}

pub(crate) enum Source<'a> {
    Host(&'a host::Event),
    #[cfg(not(target_arch = "wasm32"))]
    Test(&'a TestEvent),
}

/// Declares accessors that ask the host, or read the field of the same name in a test.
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
    /// What kind of event this is.
    pub fn kind(&self) -> Kind {
        match self.source {
            Source::Host(event) => Kind::from(event.kind().as_str()),
            #[cfg(not(target_arch = "wasm32"))]
            Source::Test(event) => event.kind,
        }
    }

    /// The text that changes in a file, or `None` if that is unknown. On [`Kind::FilesChanged`],
    /// it is the whole change since the file's baseline.
    pub fn edits(&self, path: &Path) -> Option<Vec<Edit>> {
        match self.source {
            Source::Host(event) => event.edits(&path.resolved),
            #[cfg(not(target_arch = "wasm32"))]
            Source::Test(event) => event.edits.get(&path.resolved).cloned(),
        }
    }

    /// Whether a person has just stepped in, with a prompt or by lifting a halt.
    pub fn is_fresh_start(&self) -> bool {
        match self.kind() {
            Kind::Prompt => self.prompt().is_some_and(|prompt| prompt.from_person),
            kind => kind == Kind::Resume,
        }
    }

    accessors! {
        /// When it happened, in milliseconds since the Unix epoch, if that was recorded.
        time -> Option<u64>;
        /// The subagent that it happened in, or `None` for the main agent.
        subagent -> Option<String>;
        /// The prompt, goal, reply, output or final message. Of a text over 64 KiB, the start and
        /// the end.
        text -> String;
        /// On [`Kind::SessionStart`].
        session -> Option<Session>;
        /// On [`Kind::Prompt`].
        prompt -> Option<Prompt>;
        /// On [`Kind::Goal`].
        goal -> Option<Goal>;
        /// On [`Kind::ModelReply`].
        reply -> Option<Reply>;
        /// On [`Kind::ModelReply`] and [`Kind::Usage`]. The figures of all such events add up.
        usage -> Option<Usage>;
        /// On [`Kind::ToolCall`] and [`Kind::ToolResult`].
        call -> Option<Call>;
        /// On [`Kind::ToolCall`]: the tool's arguments, as JSON.
        input -> Option<String>;
        /// The files that the call reads, writes or deletes.
        files -> Vec<FileEffect>;
        /// The programs that the call runs.
        commands -> Vec<Command>;
        /// What the call does over the network.
        connections -> Vec<Connection>;
        /// What the host could not tell about the call.
        opaque -> Vec<Opaque>;
        /// On [`Kind::ToolResult`].
        tool_result -> Option<ToolResult>;
        /// On [`Kind::FilesChanged`].
        changes -> Vec<Change>;
        /// On [`Kind::CheckResult`].
        check -> Option<Check>;
        /// On [`Kind::Plan`].
        plan -> Vec<PlanStep>;
        /// On [`Kind::Compaction`].
        compaction -> Option<Compaction>;
        /// On [`Kind::FinishAttempt`].
        finish -> Option<Finish>;
    }
}
