//! The effects of a tool call, in the same form for every agent.

use serde::{Deserialize, Serialize};

use super::{Access, Command, Connection, FileEffect};

/// What a tool call would do.
///
/// # Examples
///
/// Describe a tool that Fusebox does not know:
///
/// ```
/// use fusebox_core::event::{Command, CommandTag, Effects, ToolCall};
///
/// let mut command = Command::default();
/// command.program = "deploy".to_owned();
/// command.tags.insert(CommandTag::Publishes);
///
/// let mut effects = Effects::default();
/// effects.commands.push(command);
/// let call = ToolCall::new("1", "deploy", serde_json::json!({})).with_effects(effects);
/// assert!(call.facts.is_some());
/// ```
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Effects {
    /// The files that the call reads, writes or deletes.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub files: Vec<FileEffect>,
    /// The programs that the call runs.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub commands: Vec<Command>,
    /// The network connections that the call makes.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub connections: Vec<Connection>,
    /// The parts of the call whose effects are unknown.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub opaque: Vec<Opaque>,
    /// The secret variables and credentials that the call prints or sends.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub secrets: Vec<SecretUse>,
}

impl Effects {
    pub(crate) fn extend(&mut self, other: Self) {
        self.files.extend(other.files);
        self.commands.extend(other.commands);
        self.connections.extend(other.connections);
        self.opaque.extend(other.opaque);
        self.secrets.extend(other.secrets);
    }

    /// Returns `true` if a known or an opaque effect could change files.
    pub(crate) fn could_write(&self) -> bool {
        !self.opaque.is_empty()
            || self
                .files
                .iter()
                .any(|file| file.access != Access::Read && file.path.relative.is_some())
    }
}

/// A part of a call whose effects are unknown. It never means "no effect".
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Opaque {
    /// The access to files whose names are unknown, if the kind of access is known.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub access: Option<Access>,
    /// The program or construct that is responsible.
    ///
    /// If a program or a tool is responsible, the first word is its name, as in `rm $FILE`.
    /// Otherwise the cause starts with a shell operator, which is never read as a program's name:
    /// `>` for a redirection, or `(` for an explanation. Policies can rely on this.
    pub cause: String,
}

impl Opaque {
    /// Creates an effect for which no program is responsible.
    pub(crate) fn explained(access: Option<Access>, explanation: &str) -> Self {
        Self { access, cause: format!("({explanation})") }
    }

    /// Creates the effect of a part of a call that was not analysed. That part could do anything,
    /// so it counts as a delete of unknown files, which the standard policies ask about.
    pub(crate) fn unanalyzed(reason: &str) -> Self {
        Self::explained(Some(Access::Delete), reason)
    }
}

/// A secret that a call prints or sends without containing its value.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SecretUse {
    /// A variable such as `$GITHUB_TOKEN`, or a command such as `gh auth token`.
    pub source: String,
    /// Where the secret goes.
    pub place: SecretPlace,
    /// The machine that receives the secret, if there is one and it is known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub host: Option<String>,
}

crate::string_enum! {
    /// Where a [`SecretUse`] puts its secret.
    #[non_exhaustive]
    pub enum SecretPlace {
        /// The call's output, which the model reads.
        Output = "output",
        /// A header or an option with which a program logs in to another machine.
        Login = "login",
        /// Any other part of what is sent to another machine.
        Request = "request",
        /// A comment or a similar post, which other people can read.
        Post = "post",
    }
}
