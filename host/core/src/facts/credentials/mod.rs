//! Replaces credentials with markers, before any policy or the journal can see them.
//!
//! A marker has the kind of credential and a few digits of its hash, so a changed credential gives
//! a changed marker. A password's marker has only two digits, which are too few to recover it.

mod detect;
mod input;
mod markers;
mod private_key;
mod secrets;
#[cfg(test)]
mod tests;

pub(super) use detect::{find, is_plain_setting, is_secret_variable, is_token};
pub(super) use input::redact_input;
pub use markers::redact;
pub(super) use markers::{redact_option_value, replace};
pub(super) use secrets::Secrets;
