//! No command may make the analysis panic, hang or fill the memory. None of them is ever run.
#![no_main]
#![expect(dead_code, unused_imports, reason = "the host uses the rest")]

// Only the layers that it needs, so that the compiler inside the host isn't instrumented too.
#[path = "../../host/src/event/mod.rs"]
mod event;
#[path = "../../host/src/facts/mod.rs"]
mod facts;
#[path = "../../host/src/files.rs"]
mod files;

use facts::{Analyst, Prices, Scene};

libfuzzer_sys::fuzz_target!(|command: &str| {
    let (scene, prices) = (Scene::recorded(Some("/project")), Prices::new([].into()));
    let mut event = event::Event::shell("1", command);
    Analyst { scene: &scene, prices: &prices, check: Some("make test") }.complete(&mut event);
    assert!(event.call().is_some());
});
