//! The recipes and scripts on disk that a command is followed into.
#![no_main]

use fusebox_fuzz::analyze_in;
use fusebox_fuzz::event::Event;
use fusebox_fuzz::facts::PathResolver;

libfuzzer_sys::fuzz_target!(|text: &[u8]| {
    let workspace = tempfile::tempdir().unwrap();
    for name in ["Makefile", "justfile", "package.json"] {
        std::fs::write(workspace.path().join(name), text).unwrap();
    }
    let root = workspace.path().to_str().unwrap();
    let paths = PathResolver::live(root, Vec::new(), Box::new(Vec::new));
    analyze_in(&paths, [Event::shell("1", "make clean; just clean; npm run clean")]);
});
