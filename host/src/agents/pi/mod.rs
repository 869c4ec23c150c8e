//! Support for pi.

mod format;
mod hook;
mod message;
mod paths;
mod transcript;

pub(super) use hook::Pi;
