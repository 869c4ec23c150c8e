//! One module for each agent: what its records mean in our terms.

mod atif;
mod claude;
mod codex;
mod gemini;
mod json;
mod mini_swe;
pub(crate) mod transcript;
