//! Paths in tool calls: what they resolve to, which zone they are in, and what a pattern matches.

mod glob;
mod lexical;
mod resolver;
mod system;

pub(super) use lexical::strip_dir;
pub use resolver::PathResolver;
pub(super) use resolver::is_guard_file;
