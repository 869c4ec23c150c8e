//! One event in, one decision out: in memory for a replay or an embedder, durably for a hook.

mod control;
mod guard;
pub(crate) mod live;
mod messages;
mod on_halt;
pub(crate) mod operator;
mod outbox;
mod stored;
pub(crate) mod surroundings;
mod tally;
pub(crate) mod trust;
mod watcher;

pub(crate) use control::Request;
pub(crate) use guard::Judged;
pub use guard::{Guard, Session};
pub(crate) use stored::{Judges, Project, Record, Row};
pub use tally::Tally;
