//! Describes the events of a client that Fusebox hooks.

/// An event of a client that Fusebox hooks.
#[derive(Debug)]
pub(crate) struct Hook {
    pub(crate) name: &'static str,
    pub(crate) phase: HookPhase,
    /// Whether a reply can add text to the model's context.
    pub(crate) reaches_model: bool,
    /// Whether a reply can show a message to the user.
    pub(crate) reaches_user: bool,
}

impl Hook {
    pub(in crate::agents) const fn new(name: &'static str, phase: HookPhase) -> Self {
        Self { name, phase, reaches_model: false, reaches_user: false }
    }

    pub(in crate::agents) const fn shown_to_model(self) -> Self {
        Self { reaches_model: true, ..self }
    }

    pub(in crate::agents) const fn shown_to_user(self) -> Self {
        Self { reaches_user: true, ..self }
    }
}

/// Where in the agent's loop a hook runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum HookPhase {
    SessionStart,
    Prompt,
    BeforeModel,
    AfterModel,
    BeforeTool,
    /// The client checks its permissions for a call that has passed [`Self::BeforeTool`].
    Permission,
    AfterTool,
    /// All the calls of one reply have ended, including those that no other hook reports.
    AfterBatch,
    Compaction,
    Interrupt,
    SubagentEnd,
    Finish,
    SessionEnd,
}

impl HookPhase {
    /// Returns `true` if the client waits for this hook before it runs a call.
    pub(crate) fn can_block_call(self) -> bool {
        matches!(self, Self::BeforeTool | Self::Permission)
    }
}
