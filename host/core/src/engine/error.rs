//! The reasons why a policy cannot be loaded.

use super::fault::Fault;

/// A policy cannot be loaded.
#[derive(Debug, thiserror::Error)]
#[error("cannot load the policy `{policy}`: {problem}")]
pub struct LoadError {
    pub policy: String,
    pub problem: LoadProblem,
}

/// The cause of a [`LoadError`]. In the messages, "it" is the policy.
#[derive(Clone, Debug, thiserror::Error)]
pub enum LoadProblem {
    #[error(
        "it is not a WebAssembly component; use the `.wasm` file that `fusebox policy build` writes"
    )]
    NotWasm,
    #[error(
        "it is a core WebAssembly module, not a component; build it with `fusebox policy build`"
    )]
    CoreModule,
    #[error("it is not a valid component: {0}")]
    Invalid(String),
    #[error("it imports `{0}`, which policies may not use; remove the code that needs this import")]
    Import(String),
    #[error("it does not match the interface fusebox:policy@1: {0}")]
    Interface(String),
    #[error(
        "it uses features of the interface fusebox:policy@1.{0}, which needs a newer version of Fusebox"
    )]
    TooNew(u32),
    #[error(
        "it needs the capability `{0}`, which this host does not offer; check whether the policy needs a newer version of Fusebox"
    )]
    Capability(String),
    #[error(
        "it reads workspace files, but it has not been granted any; to allow this, add this line to its table: grants.workspace = {0:?}"
    )]
    Ungranted(Vec<String>),
    #[error(
        "it has not been compiled on this machine, or its compiled code is damaged; it is being compiled in the background, so try again shortly, and if this continues, run `fusebox policy compile`, with the hook's `--config` if it has one"
    )]
    Uncompiled,
    #[error("{0}")]
    Compiler(String),
    #[error("{0}; run `fusebox pull` if it is from a registry, and then run `fusebox trust`")]
    Unreadable(String),
    #[error("it failed at start-up: {0}")]
    Fault(Fault),
    #[error("{}{message}", key.as_ref().map(|key| format!("{key}: ")).unwrap_or_default())]
    Settings { key: Option<String>, message: String, known_keys: Vec<String> },
}
