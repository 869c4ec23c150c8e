//! Programs that find files or text, some of which then act on what they find.

use super::wrappers::run_for_each;
use crate::event::{Access, CallTag, FileTag};
use crate::facts::credentials::is_plain_setting;
use crate::facts::shell::invocation::Invocation;
use crate::facts::shell::knowledge::Data;
use crate::facts::shell::limits::MAX_FILES;
use crate::facts::shell::names::list_contains;
use crate::facts::shell::stream::Stream;
use crate::facts::shell::word::Word;

/// The tests of `find` that only narrow what a name or a type has found, and take one value.
const NARROWING: &str = "-amin -anewer -atime -cmin -cnewer -ctime -group -links -maxdepth -mindepth -mmin -mtime -newer -newermt \
                         -perm -printf -regex -iregex -regextype -size -user";

pub(super) fn grep(invocation: &mut Invocation) {
    let options = invocation.parse();
    let files = options.operands_from(usize::from(!options.has("-e --regexp -f --file --files")));
    let only_names = options.has("-l -L --files --files-with-matches --files-without-match");
    let prints_no_text = only_names || options.has("-q --quiet -c --count");
    invocation.tag_call(CallTag::Searches);
    invocation.record_access(
        Access::Read,
        files,
        if prints_no_text { &[FileTag::Metadata] } else { &[] },
    );
    let pattern =
        options.value("-e --regexp").map_or_else(|| options.operand(0), |word| word.text());
    if prints_no_text || (options.has("-o --only-matching") && ends_before_value(&pattern)) {
        invocation.hidden.push(Data::Values);
    } else if !options.has("-v --invert-match") {
        let is_simple = !options.has("-A -B -C --after-context --before-context --context -f -z")
            && options.values("-e --regexp").len() < 2;
        if is_simple && let [file] = files {
            let is_harmless = finds_only_plain_settings(invocation, file, &pattern);
            invocation.hidden.extend(is_harmless.then_some(Data::Values));
        }
        invocation.searched = Some(pattern);
    }
    if only_names && !files.is_empty() {
        let found = |file: &Word| {
            if invocation.is_dir(file) { file.join(&Word::unknown("…")) } else { file.clone() }
        };
        invocation.stdout = Stream::Names(files.iter().map(found).collect());
    } else if files.is_empty()
        && matches!(invocation.stdin, Stream::Names(_))
        && !options.has("-v -r -R -o -c")
    {
        invocation.stdout = invocation.stdin.clone();
    }
}

/// Returns whether a search for some names in a file such as `.env` finds no line with a secret.
fn finds_only_plain_settings(invocation: &mut Invocation, file: &Word, pattern: &str) -> bool {
    let pattern = pattern.replace("\\|", "|").to_ascii_uppercase();
    let names: Vec<_> =
        pattern.split('|').map(|name| name.trim_matches(['^', '(', ')', '='])).collect();
    let is_name = |name: &&str| name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    let is_found = |line: &&str| names.iter().any(|name| line.to_ascii_uppercase().contains(name));
    names.iter().all(is_name)
        && file.file_name().text().starts_with(".env")
        && invocation
            .content(file)
            .is_some_and(|text| text.lines().filter(is_found).all(is_plain_setting))
}

/// Returns whether a regular expression matches only the name in a line such as `NAME=value`.
fn ends_before_value(pattern: &str) -> bool {
    let name = pattern.replace("[^=]", "").replace("[^#=]", "").replace("(?==)", "");
    let name = name.trim_end_matches('=');
    name.starts_with('^')
        && !name.contains(['=', '.'])
        && !name.contains("[^")
        && !name.contains("\\S")
}

pub(super) fn find(invocation: &mut Invocation) {
    let is_expression = |word: &&Word| word.text().starts_with(['-', '(', '!']);
    let arguments: Vec<_> = invocation
        .arguments
        .iter()
        .skip_while(|word| list_contains("-L -H -P -E", &word.text()))
        .collect();
    let mut roots: Vec<_> =
        arguments.iter().copied().take_while(|word| !is_expression(word)).cloned().collect();
    let mut expression = arguments.into_iter().skip(roots.len()).peekable();
    if roots.is_empty() {
        roots.push(Word::literal("."));
    }

    let (mut names, mut actions, mut deletes) = (Vec::new(), Vec::<Vec<Word>>::new(), false);
    let (mut is_negated, mut is_narrowed, mut only_files) = (false, false, false);
    let mut has_pruned = false;
    while let Some(word) = expression.next() {
        let (test, was_negated) = (word.text(), std::mem::take(&mut is_negated));
        match test.as_str() {
            "!" | "-not" => (is_negated, is_narrowed) = (true, true),
            "-name" | "-iname" | "-path" | "-ipath" | "-wholename" => {
                let pattern = expression.next().map(|pattern| {
                    pattern.known().map_or_else(|| pattern.clone(), |text| Word::unquoted(&text))
                });
                names.extend(
                    pattern
                        .filter(|_| !was_negated)
                        .map(|pattern| (test.ends_with("path") || test == "-wholename", pattern)),
                );
            }
            // Without `-o`, the action applies to the pruned directories themselves.
            "-prune"
                if expression
                    .peek()
                    .is_some_and(|next| list_contains("-o -or )", &next.text())) =>
            {
                has_pruned = names.pop().is_some()
            }
            "-type" => only_files = expression.next().is_some_and(|kind| kind.text() == "f"),
            "-empty" => is_narrowed = true,
            "-delete" => deletes = true,
            "-exec" | "-execdir" | "-ok" | "-okdir" => actions.push(
                expression
                    .by_ref()
                    .take_while(|word| !list_contains("; +", &word.text()))
                    .cloned()
                    .collect(),
            ),
            "-fprint" | "-fprint0" | "-fprintf" | "-fls" => invocation.write(expression.next()),
            _ if list_contains(NARROWING, &test) => {
                is_narrowed |= expression.next().is_some()
                    && !list_contains("-maxdepth -mindepth -printf", &test)
            }
            _ => {}
        }
    }

    let under = |root: &Word, (is_path, pattern): &(bool, Word)| match pattern
        .strip_prefix("*/")
        .filter(|_| *is_path)
    {
        Some(anywhere) => root.join(&Word::unquoted("**")).join(&anywhere),
        None if *is_path => pattern.clone(),
        None => root.join(&Word::unquoted("**")).join(pattern),
    };
    let mut found: Vec<_> = match (names.is_empty(), is_narrowed) {
        (true, true) => roots.iter().map(|root| root.join(&Word::unknown("…"))).collect(),
        (true, false) => roots
            .iter()
            .map(|root| root.join(&Word::unquoted(if only_files { "**/*" } else { "*" })))
            .collect(),
        _ => roots
            .iter()
            .flat_map(|root| names.iter().map(|name| under(root, name)))
            .take(MAX_FILES + 1)
            .collect(),
    };
    // The patterns skip a repository, but `find` does not.
    let is_shallow =
        only_files && invocation.arguments.iter().any(|word| word.text() == "-maxdepth");
    if names.is_empty() && !is_narrowed && !is_shallow && !has_pruned {
        found.extend(roots.iter().filter_map(|root| repository_in(invocation, root)));
    }
    if found.len() > MAX_FILES {
        invocation.shell.report_limit();
    }
    apply_actions(invocation, found, deletes, &actions);
}

/// Returns the `.git` in a directory. Without disk access, only the workspace is assumed to have one.
fn repository_in(invocation: &mut Invocation, directory: &Word) -> Option<Word> {
    let word = directory.join(&Word::literal(".git"));
    let path = invocation.effect_on(Access::Read, &word)?.path;
    let exists = invocation.shell.paths.exists(&path);
    exists.unwrap_or(path.relative.as_deref() == Some(".git")).then_some(word)
}

pub(super) fn fd(invocation: &mut Invocation) {
    let split = invocation
        .arguments
        .iter()
        .position(|word| list_contains("-x --exec -X --exec-batch", &word.text()));
    let Some(action) = split.and_then(|index| invocation.arguments.get(index + 1..)) else {
        return;
    };
    let mut action = action.to_vec();
    action.extend(
        (!action.iter().any(|word| word.text().contains("{}"))).then(|| Word::literal("{}")),
    );
    apply_actions(invocation, vec![Word::unknown("$(fd …)")], false, &[action]);
}

fn apply_actions(
    invocation: &mut Invocation,
    mut found: Vec<Word>,
    deletes: bool,
    actions: &[Vec<Word>],
) {
    if deletes || !actions.is_empty() {
        found = found
            .into_iter()
            .flat_map(|pattern| {
                invocation.shell.glob_matches(&pattern).unwrap_or_else(|| vec![pattern])
            })
            .collect();
    }
    if deletes {
        invocation.record_access(Access::Delete, &found, &[FileTag::Tree]);
    }
    for action in actions {
        run_for_each(invocation, action, "{}", &found);
    }
    invocation.stdout =
        if actions.is_empty() { Stream::Names(found.into()) } else { Stream::Unknown };
}
