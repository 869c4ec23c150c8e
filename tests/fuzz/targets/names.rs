//! References to artifacts, connection strings, remotes, file names, and the patterns of rules.
#![no_main]
#![allow(dead_code, reason = "the rest of the host uses these items")]

extern crate self as fusebox_core;

#[path = "../../../host/src/artifact/manifest.rs"]
mod manifest;
#[path = "../../../host/src/journal/postgres_url.rs"]
mod postgres_url;
#[path = "../../../host/src/artifact/reference.rs"]
mod reference;
#[path = "../../../policies/rules/src/script.rs"]
mod script;

mod engine {
    use sha2::{Digest, Sha256};

    pub(crate) fn sha256(content: impl AsRef<[u8]>) -> String {
        hex::encode(Sha256::digest(content))
    }
}

use fusebox_fuzz::event::SessionContext;
use fusebox_sdk::{Wildcards, matches_wildcard};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let text = fusebox_fuzz::facts::disk::encode_name(bytes);
    if let Ok(reference) = text.parse::<reference::Reference>() {
        assert!(reference.to_string().parse::<reference::Reference>().is_ok());
    }
    manifest::Manifest::parse(bytes).ok();
    postgres_url::ConnectionString::parse(&text);
    SessionContext::default().set_remote_url(&text);
    script::steps(&serde_json::json!({ "command": text }).to_string());
    let (pattern, word) = text.split_once(' ').unwrap_or((&text, ""));
    matches_wildcard(pattern, word, Wildcards::Glob);
});
