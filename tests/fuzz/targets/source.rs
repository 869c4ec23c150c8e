//! Two versions of a file, which are compared and split into tests and other code.
#![no_main]
#![allow(dead_code, unused_imports, reason = "the rest of the core crate uses these items")]

#[path = "../../../host/core/src/event/mod.rs"]
mod event;
#[path = "../../../host/core/src/text.rs"]
mod text;

#[path = "../../../host/core/src/facts"]
mod facts {
    mod edits;
    mod test_side {
        mod blocks;
        pub(super) mod definitions;
        pub(super) mod detection;
        mod manifests;
        pub(super) mod mixed;
        mod names;
        mod parts;
        mod rust;
    }

    const NAMES: &str =
        "a.rs a.py a.ts vite.config.ts Makefile setup.cfg package.json pyproject.toml Cargo.toml";

    pub(super) fn compare(old: &str, new: &str) {
        edits::limit_size(edits::hunks(old, new), 0);
        test_side::definitions::changed_tests(old, new);
        for name in NAMES.split(' ') {
            let format = test_side::mixed::Mixed::of(name).unwrap();
            format.with_old_tests(old, new);
            format.functions(new);
            test_side::detection::Detections::default().compare(name, old, new);
        }
    }
}

libfuzzer_sys::fuzz_target!(|text: &str| {
    let (old, new) = text.split_once('\0').unwrap_or(("", text));
    facts::compare(old, new);
});
