use std::fmt;

use schemars::JsonSchema;
use serde::de::{self, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};

use crate::{Path, SettingsError};

/// A setting that selects files. It accepts one pattern or a list, in `.gitignore` syntax.
///
/// - A pattern with no slash, or with only a trailing slash, matches a file or directory with that
///   name at any depth.
/// - Any other pattern is relative to the workspace root.
/// - A pattern that matches a directory also matches everything under it.
/// - `*` does not match a slash, `**` does, and `{a,b}` matches either alternative.
/// - A pattern that starts with `!` excludes files that earlier patterns matched.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(transparent)]
#[schemars(inline, extend("type" = ["string", "array"]))]
pub struct Globs(Vec<String>);

impl Globs {
    /// Returns whether there are no patterns.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Returns the pattern that selects a file, or `None` if the file is not selected.
    pub fn find(&self, path: &Path) -> Option<&str> {
        let path = path.relative.as_deref().unwrap_or(&path.resolved);
        let last_match =
            self.0.iter().rev().find(|line| covers(line.trim_start_matches('!'), path))?;
        (!last_match.starts_with('!')).then_some(last_match)
    }

    /// Returns whether the patterns select a file.
    pub fn matches(&self, path: &Path) -> bool {
        self.find(path).is_some()
    }

    /// Checks the syntax of the patterns. Call this from
    /// [`Policy::validate`](crate::Policy::validate).
    ///
    /// # Errors
    ///
    /// Returns an error for the setting `key` if a pattern is malformed. Such a pattern would
    /// silently match nothing.
    pub fn validate(&self, key: &str) -> Result<(), SettingsError> {
        self.0.iter().try_for_each(|pattern| {
            let problem = match fast_glob::validate(pattern) {
                Err(error) => error.to_string(),
                Ok(()) if pattern.trim().is_empty() => "it is empty".to_owned(),
                Ok(()) if pattern.trim_start_matches('!').starts_with("~/") => {
                    "`~` is not expanded; write the whole path, or start with `**/`".to_owned()
                }
                Ok(()) => return Ok(()),
            };
            Err(SettingsError::new(key, format!("bad pattern {pattern:?}: {problem}")))
        })
    }
}

impl<S: Into<String>> FromIterator<S> for Globs {
    fn from_iter<I: IntoIterator<Item = S>>(patterns: I) -> Self {
        Self(patterns.into_iter().map(Into::into).collect())
    }
}

impl<'de> Deserialize<'de> for Globs {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(GlobsVisitor)
    }
}

struct GlobsVisitor;

impl<'de> Visitor<'de> for GlobsVisitor {
    type Value = Globs;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("a pattern, or a list of patterns")
    }

    fn visit_str<E: de::Error>(self, pattern: &str) -> Result<Globs, E> {
        Ok(Globs::from_iter([pattern]))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, patterns: A) -> Result<Globs, A::Error> {
        Vec::deserialize(de::value::SeqAccessDeserializer::new(patterns)).map(Globs)
    }
}

fn covers(pattern: &str, path: &str) -> bool {
    let pattern = pattern.trim_end_matches('/');
    if !pattern.contains('/') {
        return path.split('/').any(|name| fast_glob::glob_match(pattern, name));
    }
    let pattern = pattern.trim_start_matches("./").trim_start_matches('/');
    // `db/**` also matches `db`, because deleting the directory deletes its contents.
    let pattern = pattern.strip_suffix("/**").unwrap_or(pattern);
    let path = path.trim_start_matches('/');
    let directories = path.match_indices('/').filter_map(|(end, _)| path.get(..end));
    directories.chain([path]).any(|prefix| fast_glob::glob_match(pattern, prefix))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::path;

    #[test]
    fn patterns_follow_gitignore_rules() {
        for (patterns, file, expected) in [
            (&["*.snap"][..], "a/b/c.snap", true),
            (&["tests"], "pkg/tests/unit/a.py", true),
            (&["tests/"], "pkg/tests/a.py", true),
            (&["tests"], "contests/a.py", false),
            (&["db/**"], "db/schema.sql", true),
            (&["db/**"], "db", true),
            (&["db/**"], "app/db/schema.sql", false),
            (&["./db"], "db/schema.sql", true),
            (&["src/*.rs"], "src/a/b.rs", false),
            (&["**/src/*.{rs,py}"], "x/src/b.py", true),
            (&["/etc/**"], "/etc/hosts", true),
            (&["tests", "!tests/tmp"], "tests/tmp/a", false),
            (&["tests", "!tests/tmp"], "tests/a", true),
        ] {
            let globs: Globs = patterns.iter().copied().collect();
            assert_eq!(globs.matches(&path(file)), expected, "{patterns:?} on {file}");
        }
    }

    #[test]
    fn malformed_pattern_is_rejected() {
        for pattern in ["src/[a", "{a,b", " ", "~/.aws", "!~/notes"] {
            let error = Globs::from_iter([pattern]).validate("deny").unwrap_err();
            assert!(error.to_string().starts_with("deny: bad pattern"), "{error}");
        }
    }

    #[test]
    fn setting_accepts_a_string_or_a_list() {
        let read = |json| serde_json::from_str::<Globs>(json).map_err(|error| error.to_string());
        assert_eq!(read(r#""db/**""#), Ok(Globs::from_iter(["db/**"])));
        assert_eq!(read(r#"["a", "b"]"#), Ok(Globs::from_iter(["a", "b"])));
        assert!(read("7").unwrap_err().contains("a pattern, or a list of patterns"));
    }
}
