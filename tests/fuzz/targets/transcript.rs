//! Transcripts in every format, with the tool results and scripts in them.
#![no_main]

use fusebox_fuzz::{analyze, read_transcript};

libfuzzer_sys::fuzz_target!(|content: &[u8]| {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("session.jsonl");
    std::fs::write(&path, content).unwrap();
    analyze(read_transcript(&path));
});
