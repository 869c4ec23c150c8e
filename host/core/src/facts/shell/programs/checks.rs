//! Recognizes the commands that can serve as the check.

use crate::event::{Access, CommandTag, FileTag};
use crate::facts::shell::invocation::Invocation;
use crate::facts::shell::knowledge::is_test_runner;
use crate::facts::shell::names::list_contains;
use crate::facts::shell::word::Word;

pub(super) fn check(invocation: &mut Invocation) {
    invocation.tag(CommandTag::Checks);
    invocation.record_opaque();
}

pub(super) fn runner(invocation: &mut Invocation) {
    let options = invocation.options("-k -m -p -t -c -n -o");
    // Recording the test files as read shows that they exist, which a replay cannot otherwise know.
    let files: Vec<_> =
        options.operands.iter().filter_map(Word::known).filter(|path| path.contains('/')).collect();
    let files: Vec<_> =
        files.iter().filter_map(|path| path.split("::").next()).map(Word::literal).collect();
    invocation.record_access(Access::Read, &files, &[FileTag::Metadata]);
    invocation.tag_if(!options.has("--version --help -h --collect-only --co"), CommandTag::Checks);
    invocation.record_opaque();
}

/// A script with unknown content is opaque. It counts as a check if its name suggests one.
pub(super) fn unknown_script(invocation: &mut Invocation, path: &str) {
    let name = path.rsplit('/').next().unwrap_or(path).to_ascii_lowercase();
    let stem = name.split('.').next().unwrap_or_default();
    let runs_tests =
        list_contains("test tests runtests run_tests run-tests run_test doctest check ci", stem)
            || is_test_runner(&name)
            || (path.starts_with("tests/") && stem.starts_with("run"));
    invocation.tag_if(runs_tests, CommandTag::Checks);
    invocation.record_opaque();
}
