//! Programs that change files in place: stream editors, patches and formatters.

use crate::event::{Access, Edit, FileEffect, FileTag, Path};
use crate::facts::patch;
use crate::facts::shell::invocation::Invocation;
use crate::facts::shell::knowledge::Data;
use crate::facts::shell::word::Word;

pub(super) fn jq(invocation: &mut Invocation) {
    let options = invocation.parse();
    let files = options.operands.iter().skip(1).filter(|word| {
        word.text().contains('.') && !word.text().starts_with('.')
            || word.text().starts_with(".env")
    });
    if options.has("-i --inplace") {
        invocation.rewrite(options.operands.last())
    } else {
        invocation.read(files)
    }
}

pub(super) fn editor(invocation: &mut Invocation) {
    let files = invocation.options("-c --eval -s?").operands;
    invocation.rewrite(files.iter().filter(|file| !file.text().starts_with('+')));
}

pub(super) fn patch(invocation: &mut Invocation) {
    if invocation.is_dry_run() {
        return;
    }
    let options = invocation.options("-p -i --input -d --directory -o");
    let diff = options.value("-i --input").or_else(|| options.operands.get(1).cloned());
    let strip = options.value("-p").and_then(|strip| strip.text().parse().ok()).unwrap_or(0);
    invocation.in_dir(options.value("-d --directory").as_ref(), |invocation| {
        match options.operands.first() {
            Some(file) => invocation.rewrite([file]),
            None => apply_diff(invocation, diff.as_ref(), strip),
        }
    });
}

pub(super) fn apply_patch(invocation: &mut Invocation) {
    let argument = invocation.arguments.first().and_then(Word::known);
    let text = argument.or_else(|| invocation.stdin.text().map(str::to_owned));
    apply(invocation, text.as_deref(), |text, locate| patch::codex(text, locate));
}

/// Only a scan of the disk can show which files a formatter changes in a directory.
pub(super) fn format(invocation: &mut Invocation, paths: &[Word]) {
    for path in paths {
        if !invocation.is_dir(path) {
            invocation.rewrite([path]);
        }
    }
}

const BACKUP_SUFFIXES: &[&str] = &[".backup", ".bak", ".old", ".orig", ".tmp", "~"];

pub(super) fn sed(invocation: &mut Invocation) {
    let mut options = invocation.options("-e --expression -f --file -l -i? -I?");
    let is_in_place = options.has("-i -I --in-place");
    // BSD's `-i` and `-I` take the suffix of the backup as an argument of its own.
    options.operands.retain(|operand| !operand.is_empty());
    let suffix = invocation.arguments.windows(2).find_map(|pair| match pair {
        [option, next] if ["-i", "-I"].contains(&option.text().as_str()) => Some(next.text()),
        _ => None,
    });
    // No script starts like a suffix. After `-e`, such a word can also be a file for GNU's `sed`.
    let has_script = options.has("-e --expression -f --file");
    let is_suffix = |text: &String| {
        BACKUP_SUFFIXES.contains(&text.as_str())
            || (!has_script && text.starts_with(['.', '~', '_']))
    };
    if suffix
        .filter(is_suffix)
        .is_some_and(|text| options.operands.first().is_some_and(|first| first.text() == text))
    {
        options.operands.remove(0);
    }
    let mut scripts = options.values("-e --expression");
    if !has_script && !options.operands.is_empty() {
        scripts.push(options.operands.remove(0));
    }
    if is_in_place {
        edit_in_place(
            invocation,
            &scripts,
            &options.operands,
            options.has("-E -r --regexp-extended"),
        );
    } else {
        invocation.read(&options.operands);
        invocation.hidden.extend(scripts.iter().any(removes_values).then_some(Data::Values));
    }
}

/// Returns whether a script replaces the value in every line such as `NAME=value`.
fn removes_values(script: &Word) -> bool {
    let text = script.text();
    let Some(delimiter) = text.strip_prefix('s').and_then(|rest| rest.chars().next()) else {
        return false;
    };
    let [_, before, after, ..] = text.split(delimiter).collect::<Vec<_>>()[..] else {
        return false;
    };
    let name = ["=.*", "=.+", "=.\\+", "=).*", "=\\).*", "=).+"]
        .iter()
        .find_map(|value| before.trim_end_matches('$').strip_suffix(value));
    // Only the lines with one name would lose their values, or the name itself would be removed.
    let is_general = |name: &str| {
        name.trim_matches(['(', '\\']).is_empty() || name.contains('[') || name.contains("KEY")
    };
    name.is_some_and(is_general) && !after.contains('&')
}

/// Records an in-place edit. The edit is known if the scripts only replace plain text with plain
/// text.
pub(super) fn edit_in_place(
    invocation: &mut Invocation,
    scripts: &[Word],
    files: &[Word],
    is_extended: bool,
) {
    let substitution = |script: &Word| {
        let script = script.known()?;
        let delimiter = script.strip_prefix('s')?.chars().next()?;
        let [_, before, after, "" | "g"] = script.split(delimiter).collect::<Vec<_>>()[..] else {
            return None;
        };
        let special = if is_extended { "\\*[^$+?(){}|" } else { "\\*[^$" };
        (!before.is_empty()
            && !before.contains(|character| special.contains(character))
            && !after.contains(['\\', '&', '$']))
        .then(|| Edit::replace(before, after))
    };
    let edits: Option<Vec<_>> = scripts.iter().map(substitution).collect();
    for file in files {
        if let Some(file) = invocation.effect_on(Access::Write, file) {
            invocation.shell.add_file(FileEffect {
                edits: edits.clone().filter(|edits| !edits.is_empty()),
                ..file.tagged(FileTag::Exists)
            });
        }
    }
}

pub(super) fn awk(invocation: &mut Invocation) {
    let options = invocation.parse();
    let has_inline_program = !options.has("-f");
    let files = options
        .operands_from(has_inline_program.into())
        .iter()
        .filter(|word| word.split_assignment().is_none());
    if options.value("-i --include").is_some_and(|library| library.text() == "inplace") {
        invocation.rewrite(files)
    } else {
        invocation.read(files)
    }
    let program = options.operand(0).replace(' ', "");
    if !has_inline_program
        || [">\"", "|\"", "\"|", "system(", "print>"]
            .iter()
            .any(|pattern| program.contains(pattern))
    {
        invocation.record_opaque();
    }
}

/// Analyzes a unified diff from a file or from standard input.
pub(super) fn apply_diff(invocation: &mut Invocation, file: Option<&Word>, strip: usize) {
    invocation.read(file);
    let text = match file.filter(|file| file.text() != "-") {
        Some(file) => invocation.written_content(file).map(|text| text.to_string()),
        None => invocation.stdin.text().map(str::to_owned),
    };
    apply(invocation, text.as_deref(), |text, locate| patch::unified(text, strip, locate));
}

fn apply(
    invocation: &mut Invocation,
    text: Option<&str>,
    read: impl FnOnce(&str, &dyn Fn(&str) -> Path) -> Vec<FileEffect>,
) {
    let paths = invocation.shell.paths;
    let files = text
        .zip(invocation.shell.scope.cwd.clone())
        .map(|(text, cwd)| read(text, &|name| paths.locate(&cwd, name)));
    match files.filter(|files| !files.is_empty()) {
        Some(files) => files.into_iter().for_each(|file| invocation.shell.add_file(file)),
        None => invocation.unknown_files(Access::Write),
    }
}
