//! Checks that no command makes the analysis panic, hang or exhaust memory. No command is run.
#![no_main]
#![expect(dead_code, unused_imports, reason = "the rest of the core crate uses these items")]

// The modules are included directly, so that Wasmtime's compiler is not instrumented as well.
#[path = "../../host/core/src/event/mod.rs"]
mod event;
#[path = "../../host/core/src/facts/mod.rs"]
mod facts;
#[path = "../../host/core/src/files.rs"]
mod files;
#[path = "../../host/core/src/queue.rs"]
mod queue;
#[path = "../../host/core/src/text.rs"]
mod text;

use facts::{Analyzer, PathResolver, Prices};

libfuzzer_sys::fuzz_target!(|command: &str| {
    let (paths, prices) = (PathResolver::recorded(Some("/project")), Prices::default());
    let mut event = event::Event::shell("1", command);
    Analyzer { paths: &paths, prices: &prices, check: Some("make test") }.analyze(&mut event);
    assert!(event.call().is_some());
});
