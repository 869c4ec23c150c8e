//! The output of test runners and of git, and the credentials in any text.
#![no_main]

use fusebox_fuzz::analyze;
use fusebox_fuzz::event::{Event, Outcome};

libfuzzer_sys::fuzz_target!(|output: &str| {
    for (command, outcome) in [("make test", Outcome::Failed), ("git commit", Outcome::Succeeded)] {
        analyze([Event::shell("1", command), Event::tool_result("1", outcome, output)]);
    }
});
