//! The reasons why a policy cannot be loaded.

use super::limits::Fault;

#[derive(Debug, thiserror::Error)]
#[error("cannot load the policy `{policy}`: {problem}")]
pub struct LoadError {
    pub policy: String,
    pub problem: LoadProblem,
}

#[derive(Clone, Debug, thiserror::Error)]
pub enum LoadProblem {
    #[error("it is not a WebAssembly component")]
    NotWasm,
    #[error("it is a core WebAssembly module, not a component")]
    CoreModule,
    #[error("it is not a valid component: {0}")]
    Invalid(String),
    #[error("it imports `{0}`, which policies may not use")]
    Import(String),
    #[error("it does not fit the interface fusebox:policy@1.0.0: {0}")]
    Interface(String),
    #[error("it needs the capability `{0}`, which this host does not offer")]
    Capability(String),
    #[error(
        "it reads workspace files; to let it, add this line to its table: grants.workspace = {0:?}"
    )]
    Ungranted(Vec<String>),
    #[error(
        "it has not been compiled here, and a hook has no time to; run `fusebox policy compile`, with the hook's `--config` if it has one"
    )]
    Uncompiled,
    #[error("{0}")]
    Compiler(String),
    #[error("{0}; run `fusebox trust`, after `fusebox pull` if it is from a registry")]
    Unreadable(String),
    #[error("it failed at start-up: {0}")]
    Fault(Fault),
    #[error("{}{message}", key.as_ref().map(|key| format!("{key}: ")).unwrap_or_default())]
    Settings { key: Option<String>, message: String, known_keys: Vec<String> },
}
