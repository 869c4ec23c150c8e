//! Each agent's hooks, replies, transcripts and settings files.
//!
//! The modules form three layers, and no layer imports from a later one:
//!
//! 1. Shared code: the `Client` trait in `client`, the protocol types in `hook`, the files that
//!    hold hooks in `hook_file`, the building blocks for transcripts in `decode` and `json`, and
//!    `environment`, `launch`, `names`, `process`, `process_table`, `query` and `settings`.
//! 2. One module for each agent, which exports only its `Client`. The formats `atif`, `mini_swe`
//!    and `native` can only be replayed.
//! 3. Dispatch: `agent` selects a client, and `transcript` selects a format. `plugin_use` records
//!    which clients have run their plugins.
//!
//! `docs/adding-an-agent.md` describes how to add an agent.

mod agent;
mod atif;
mod claude;
mod client;
mod codex;
mod copilot;
mod cursor;
mod decode;
mod environment;
mod gemini;
pub(crate) mod hook;
mod hook_file;
mod json;
mod launch;
mod mini_swe;
mod names;
mod native;
mod opencode;
mod pi;
pub(crate) mod plugin_use;
mod process;
mod process_table;
mod query;
mod settings;
pub(crate) mod transcript;

pub(crate) use agent::Agent;
pub(crate) use client::SettingsScope;
pub(crate) use hook::HookContext;
pub(crate) use hook_file::{HookFile, under_root};
pub(crate) use launch::Launch;
pub(crate) use process::Process;
pub(crate) use settings::SettingsFile;
