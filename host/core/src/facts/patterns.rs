//! Lists of paths in the configuration, in the syntax of `.gitignore`.

use ignore::gitignore::{Gitignore, GitignoreBuilder};
use serde::{Deserialize, Serialize};

/// Patterns that are known to be valid.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Vec<String>")]
pub(super) struct Patterns(Vec<String>);

pub(super) struct Matcher(Gitignore);

impl Patterns {
    pub(super) const NONE: Self = Self(Vec::new());

    pub(super) fn matcher(&self) -> Matcher {
        Matcher(compile(&self.0).unwrap_or_else(|_| Gitignore::empty()))
    }
}

impl TryFrom<Vec<String>> for Patterns {
    type Error = ignore::Error;

    fn try_from(patterns: Vec<String>) -> Result<Self, Self::Error> {
        compile(&patterns).map(|_| Self(patterns))
    }
}

impl Matcher {
    /// Returns whether a pattern matches a relative path or one of its parents.
    pub(super) fn matches(&self, path: &str, is_directory: bool) -> bool {
        self.0.matched_path_or_any_parents(path, is_directory).is_ignore()
    }
}

fn compile(patterns: &[String]) -> Result<Gitignore, ignore::Error> {
    if patterns.is_empty() {
        return Ok(Gitignore::empty());
    }
    let mut builder = GitignoreBuilder::new("");
    builder.allow_unclosed_class(false);
    for pattern in patterns {
        builder.add_line(None, pattern)?;
    }
    builder.build()
}
