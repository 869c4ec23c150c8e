//! The sandbox in which policies run. This is the only module that uses Wasmtime.

mod bindings;
mod cache;
mod checksum;
mod compiler;
mod counters;
mod description;
mod error;
mod evaluate;
mod fault;
mod file_reads;
mod imports;
mod invoker;
mod limits;
mod log;
mod meter;
mod policy;
mod pool;
mod precompiled;
mod sandbox;
mod spec;
#[cfg(test)]
mod tests;
mod wasi;
mod wasm;

pub use compiler::{Compiler, precompile};
pub use counters::{LedgerRead, LedgerSource};
pub use description::Description;
pub use error::{LoadError, LoadProblem};
pub(crate) use evaluate::Engine;
pub use evaluate::{PolicyState, PolicyStates, Verdict};
pub use file_reads::{FileReads, FileSource};
pub use limits::{Cost, Limits};
pub use policy::Policy;
pub(crate) use policy::Sources;
pub use precompiled::precompile_for_package;
pub use sandbox::{Pooling, Sandbox};
pub use spec::{Grants, Mode, PolicySpec};
pub use wasm::{Wasm, sha256};
