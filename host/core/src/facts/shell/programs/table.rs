//! The table of all known programs, which combines the families.

use std::collections::HashMap;
use std::sync::LazyLock;

use super::family::{Family, Handler};
use super::{
    builtins, checks, cloud, cmdlets, databases, editors, files, git, interpreters, network,
    packages, search, wrappers,
};
use crate::facts::shell::invocation::Invocation;
use crate::facts::shell::names::without_version;

const FAMILIES: [Family; 13] = [
    builtins::PROGRAMS,
    files::PROGRAMS,
    search::PROGRAMS,
    editors::PROGRAMS,
    wrappers::PROGRAMS,
    git::PROGRAMS,
    interpreters::PROGRAMS,
    checks::PROGRAMS,
    packages::PROGRAMS,
    network::PROGRAMS,
    cloud::PROGRAMS,
    databases::PROGRAMS,
    cmdlets::PROGRAMS,
];

static BY_NAME: LazyLock<HashMap<&str, Handler>> = LazyLock::new(|| rows().collect());

fn rows() -> impl Iterator<Item = (&'static str, Handler)> {
    let rows = FAMILIES.into_iter().flatten();
    rows.flat_map(|&(names, handler)| {
        names.split_ascii_whitespace().map(move |name| (name, handler))
    })
}

/// Returns the handler for a program. A program that is not in the table gets a default handler.
pub(in crate::facts::shell) fn find(program: &str) -> Handler {
    let row = BY_NAME.get(program).or_else(|| BY_NAME.get(without_version(program)));
    row.copied().unwrap_or(checks::unknown_program)
}

/// Analyzes a script that the call has written and now runs by its path.
pub(in crate::facts::shell) fn script(invocation: &mut Invocation, text: &str) {
    match text.lines().next().filter(|line| line.starts_with("#!")) {
        Some(line) if !line.contains("sh") => interpreters::scan(invocation, text),
        _ => wrappers::in_new_shell(invocation, text, invocation.arguments),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_program_is_in_two_rows() {
        let mut seen = std::collections::HashSet::new();
        let duplicates: Vec<_> =
            rows().map(|(name, _)| name).filter(|name| !seen.insert(*name)).collect();
        assert_eq!(duplicates, [""; 0]);
    }
}
