//! Where the data in a command's input, arguments and output comes from.

use std::collections::{BTreeMap, BTreeSet};

use crate::facts::credentials::is_secret_variable;

/// The name that stands for the variables of a file or a machine that cannot be examined.
pub(super) const ANY_VARIABLE: &str = "*";

/// Where a piece of data comes from.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Source {
    Download,
    /// A list of everything of a kind.
    All,
    /// A variable whose name marks it as a secret.
    Variable(String),
    /// The command that printed a credential.
    Credential(String),
    /// The resolved path of a file.
    File(String),
}

pub(super) type Sources = BTreeSet<Source>;

impl Source {
    /// Returns whether this is a file whose name `copy` keeps, so that the copy is as recognizable.
    pub(super) fn is_as_private_as(&self, copy: &str) -> bool {
        let Self::File(path) = self else { return false };
        let [name, copy] = [path, copy].map(|path| path.rsplit('/').next().unwrap_or_default());
        copy == name
            || (name.starts_with(".env") && copy.starts_with(".env.") && !is_template(copy))
    }

    /// Returns whether a search for `pattern` could let this through.
    pub(super) fn may_match(&self, pattern: &str) -> bool {
        let Self::Variable(name) = self else { return true };
        let name = if name == ANY_VARIABLE { "API_KEY SECRET TOKEN PASSWORD" } else { name };
        let pattern = pattern.to_ascii_uppercase();
        let mut words =
            pattern.split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_');
        words.clone().all(str::is_empty)
            || words.any(|word| word.len() > 1 && (name.contains(word) || is_secret_variable(word)))
    }
}

fn is_template(name: &str) -> bool {
    ["example", "sample", "template", "dist"].iter().any(|word| name.contains(word))
}

#[derive(Default)]
pub(super) struct Flow {
    /// The sources of what has been printed, and not captured or redirected.
    pub(super) output: Sources,
    /// The sources of the current command's standard input.
    pub(super) input: Sources,
    /// The sources of the current command's arguments.
    pub(super) words: Sources,
    /// The sources of what the call has written to each file.
    pub(super) stored: BTreeMap<String, Sources>,
    /// The files whose content has gone where it cannot be followed.
    pub(super) exposed: BTreeSet<String>,
    /// Whether the call has loaded a file such as `.env` into the environment.
    pub(super) has_loaded_settings: bool,
}
