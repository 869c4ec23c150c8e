//! The patches that Codex and OpenCode apply.
#![no_main]

use fusebox_fuzz::analyze;
use fusebox_fuzz::event::Event;
use serde_json::json;

libfuzzer_sys::fuzz_target!(|body: &str| {
    let patch = format!("*** Begin Patch\n{body}");
    analyze([Event::tool_call("1", "apply_patch", json!({ "command": patch }))]);
});
