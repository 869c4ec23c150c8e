//! Each agent's hooks, replies, transcripts and settings files.
//!
//! The modules form three layers, and no layer imports from a later one:
//!
//! 1. Shared code: the `Client` trait in `client`, the protocol types in `hook`, the building
//!    blocks for transcripts in `decode` and `json`, and `environment`, `launch`, `names`,
//!    `process`, `query` and `settings`.
//! 2. One module for each agent: `claude`, `codex` and `gemini`. The formats `atif`, `mini_swe`
//!    and `native` can only be replayed.
//! 3. Dispatch: `agent` selects a client, and `transcript` selects a format.
//!
//! To add an agent, write its module with a `Client` and a `Decoder`. Then list it in `names`,
//! `agent` and `transcript::format`.

mod agent;
mod atif;
mod claude;
mod client;
mod codex;
mod decode;
mod environment;
mod gemini;
pub(crate) mod hook;
mod json;
mod launch;
mod mini_swe;
mod names;
mod native;
mod process;
mod query;
mod settings;
pub(crate) mod transcript;

pub(crate) use agent::Agent;
pub(crate) use client::SettingsScope;
pub(crate) use hook::HookContext;
pub(crate) use launch::Launch;
pub(crate) use process::Process;
pub(crate) use settings::SettingsFile;
