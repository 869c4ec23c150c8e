//! The input of every client's hooks.
#![no_main]

use fusebox_fuzz::{analyze, read_payload};

libfuzzer_sys::fuzz_target!(|input: &[u8]| analyze(read_payload(input)));
