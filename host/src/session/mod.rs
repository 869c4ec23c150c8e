//! One event in, one decision out: in memory for a replay or an embedder, durably for a hook.

mod check;
mod control;
#[cfg(feature = "server")]
pub(crate) mod fleet;
mod guard;
mod halt;
mod judges;
pub(crate) mod live;
mod memory;
pub(crate) mod messages;
pub(crate) mod on_halt;
mod onsite;
pub(crate) mod operator;
mod outbox;
mod remote;
mod round_count;
pub(crate) mod run;
mod sitting;
mod stored;
pub(crate) mod surroundings;
mod tally;
pub(crate) mod trust;
mod watcher;
pub(crate) mod wire;

pub(crate) use check::CheckRun;
pub(crate) use control::{Control, Request};
pub use guard::Guard;
pub(crate) use guard::Judged;
pub(crate) use halt::{Halt, HaltCause};
pub(crate) use judges::{HOST, Judges};
pub use memory::Session;
pub(crate) use onsite::Onsite;
pub(crate) use round_count::RoundCount;
pub(crate) use sitting::Sitting;
pub(crate) use stored::{Project, Record, Row};
pub use tally::Tally;
