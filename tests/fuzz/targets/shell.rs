//! Shell commands, with the SQL, PowerShell and inline code in them.
#![no_main]

use fusebox_fuzz::analyze;
use fusebox_fuzz::event::Event;

libfuzzer_sys::fuzz_target!(|command: &str| analyze([Event::shell("1", command)]));
