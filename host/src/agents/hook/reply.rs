//! A hook's reply, in a form that does not depend on the client.

/// The prefix of every message that Fusebox sends to a model.
pub(crate) const SIGNATURE: &str = "Fusebox";
/// The start of every refusal of a finish. Clients submit such a refusal as the next prompt, and
/// this prefix is how it is recognised as not coming from the user.
pub(crate) const FINISH_REFUSAL_PREFIX: &str = "Fusebox: this finish ";

/// What Fusebox wants the client to do, before it is encoded in the client's protocol.
#[derive(Debug, Default, PartialEq)]
pub(crate) struct Reply {
    pub(crate) objection: Option<Objection>,
    /// Text to add to the model's context.
    pub(crate) context: Option<String>,
    /// A message to show to the user.
    pub(crate) notice: Option<String>,
}

/// A request that the agent does not simply continue. Each variant contains the reason.
#[derive(Debug, PartialEq)]
pub(crate) enum Objection {
    Ask(String),
    /// Refuses a tool call or a finish.
    Refuse(String),
    Halt(String),
}

impl Objection {
    pub(crate) fn reason(&self) -> &str {
        let (Self::Ask(reason) | Self::Refuse(reason) | Self::Halt(reason)) = self;
        reason
    }
}
