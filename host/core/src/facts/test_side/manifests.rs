//! Restores the settings of test runners in the manifests of packages.
//!
//! The rest of a manifest stays as it is, because the new code may need new dependencies.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::names::{is_about_tests, runs_tests};

/// These are JSON pointers.
const PACKAGE_KEYS: &[&str] = &["/ava", "/c8", "/jasmine", "/jest", "/mocha", "/nyc", "/tap"];
pub(super) const PYPROJECT_KEYS: &[&str] = &["/tool/coverage", "/tool/pytest", "/tool/tox"];
pub(super) const CARGO_KEYS: &[&str] = &[
    "/lib/doctest",
    "/lib/harness",
    "/lib/test",
    "/package/autotests",
    "/test",
    "/workspace/default-members",
];

/// Returns the `package.json` in `new` with the test settings of `old`, or `None` if they are equal.
pub(super) fn package(old: &str, new: &str) -> Option<String> {
    let parse = |text: &str| serde_json::from_str(text.trim_start_matches('\u{feff}'));
    let [old, mut new] = [old, new].map(|text| parse(text).unwrap_or_else(|_| json!({})));
    let scripts =
        [&old, &new].into_iter().filter_map(|package| package.get("scripts")?.as_object());
    let scripts = scripts
        .flatten()
        .filter(|(name, command)| is_about_tests(name) || command.as_str().is_some_and(runs_tests));
    let scripts: BTreeSet<_> = scripts.map(|(name, _)| format!("/scripts/{name}")).collect();
    let keys = PACKAGE_KEYS.iter().copied().chain(scripts.iter().map(String::as_str));
    restore(&old, &mut new, keys).then(|| format!("{new:#}\n"))
}

/// Returns the TOML in `new` with the `keys` of `old`, or `None` if they are equal.
pub(super) fn toml(old: &str, new: &str, keys: &[&str]) -> Option<String> {
    let [old, mut new] = [old, new].map(|text| toml::from_str(text).unwrap_or_else(|_| json!({})));
    restore(&old, &mut new, keys.iter().copied()).then(|| toml::to_string(&new).unwrap_or_default())
}

/// Gives each key the value that it has in `old`, and returns whether that changed anything.
fn restore<'a>(old: &Value, new: &mut Value, keys: impl Iterator<Item = &'a str>) -> bool {
    let mut has_changed = false;
    for key in keys {
        let value = old.pointer(key);
        if value != new.pointer(key) {
            has_changed |= set(new, key, value).is_some();
        }
    }
    has_changed
}

/// Sets or removes a key. Returns `None` if one of its parents is not a table.
fn set(root: &mut Value, key: &str, value: Option<&Value>) -> Option<()> {
    let (parents, name) = key.rsplit_once('/')?;
    let mut table = root.as_object_mut()?;
    for parent in parents.split('/').skip(1) {
        table = table.entry(parent).or_insert_with(|| json!({})).as_object_mut()?;
    }
    match value {
        Some(value) => table.insert(name.to_owned(), value.clone()),
        None => table.shift_remove(name),
    };
    Some(())
}
