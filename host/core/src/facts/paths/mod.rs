//! Paths in tool calls: what they resolve to, which zone they are in, and what a pattern matches.

mod glob;
mod guard;
mod lexical;
mod platform;
mod resolver;
mod spelling;
mod system;

pub(super) use guard::is_guard_file;
pub(super) use lexical::strip_dir;
pub(super) use platform::ignores_case;
pub use resolver::PathResolver;
