//! Replaces the credentials in one string with markers.

use std::collections::BTreeSet;

use sha2::{Digest, Sha256};

use super::detect::{Kind, Match, PASSWORD, find, is_password};

/// `wit/events.wit` promises that a marker starts with this text and the kind of credential.
const MARKER: &str = "‹credential:";

/// Masks the credentials in `text`, and returns their kinds.
pub fn redact(text: &mut String) -> BTreeSet<Kind> {
    let found = find(text);
    replace(text, &found, marker);
    found.iter().map(|found| found.kind).collect()
}

/// Masks `value` if it follows an option such as `--password`. Returns whether it did.
pub(in crate::facts) fn redact_option_value(option: &str, value: &mut String) -> bool {
    let is_secret = option.starts_with("--") && is_password(option, value);
    if is_secret {
        *value = marker(PASSWORD, value);
    }
    is_secret
}

/// Replaces each credential with what `mask` returns for its kind and its text.
pub(in crate::facts) fn replace(
    text: &mut String,
    found: &[Match],
    mut mask: impl FnMut(Kind, &str) -> String,
) {
    if found.is_empty() {
        return;
    }
    let (mut masked, mut copied) = (String::new(), 0);
    for Match { kind, range } in found {
        masked.push_str(text.get(copied..range.start).unwrap_or_default());
        masked.push_str(&mask(kind, text.get(range.clone()).unwrap_or_default()));
        copied = range.end;
    }
    text.replace_range(..copied, &masked);
}

pub(super) fn marker(kind: &str, secret: &str) -> String {
    let digest = Sha256::digest(secret);
    let shown = digest.get(..if kind == PASSWORD { 1 } else { 3 }).unwrap_or_default();
    format!("{MARKER}{kind}:{}›", hex::encode(shown))
}
