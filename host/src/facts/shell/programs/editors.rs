//! Programs that change files in place: stream editors, patches and formatters.

use super::Table;
use crate::event::{Access, Edit, FileEffect, FileTag, Path};
use crate::facts::patch;
use crate::facts::shell::run::Run;
use crate::facts::shell::word::Word;

pub(super) const PROGRAMS: Table = &[
    ("sed gsed", sed),
    ("awk gawk mawk", awk),
    ("jq yq", |run| {
        let options = run.options("--indent -o");
        let files = options.operands.iter().skip(1).filter(|word| {
            word.text().contains('.') && !word.text().starts_with('.')
                || word.text().starts_with(".env")
        });
        if options.has("-i --inplace") {
            run.rewrite(options.operands.last())
        } else {
            run.read(files)
        }
    }),
    ("ed ex vi vim nvim nano emacs dos2unix unix2dos", |run| {
        let files = run.options("-c --eval -s?").operands;
        run.rewrite(files.iter().filter(|file| !file.text().starts_with('+')));
    }),
    ("sd", |run| run.rewrite(run.options("-f -n").operands_from(2))),
    ("black isort rustfmt autopep8 yapf", |run| {
        format(run, !run.options("").has("--check --check-only --diff"), 0)
    }),
    ("prettier eslint gofmt goimports clang-format shfmt", |run| {
        format(run, run.options("").has("-w --write --fix -i"), 0)
    }),
    ("ruff", |run| {
        let options = run.options("");
        format(
            run,
            options.has("--fix")
                || (options.operand(0) == "format" && !options.has("--check --diff")),
            1,
        );
    }),
    ("sponge", |run| run.write(&run.options("").operands)),
    ("patch", |run| {
        let options = run.options("-p -i --input -d --directory -o");
        if !options.has("--dry-run") {
            let diff = options.value("-i --input").or_else(|| options.operands.get(1).cloned());
            run.within(options.value("-d --directory").as_ref(), |run| {
                match options.operands.first() {
                    Some(file) => run.rewrite([file]),
                    None => apply_diff(
                        run,
                        diff.as_ref(),
                        options
                            .value("-p")
                            .and_then(|strip| strip.text().parse().ok())
                            .unwrap_or(0),
                    ),
                }
            });
        }
    }),
    ("apply_patch applypatch", |run| {
        let text = run
            .arguments
            .first()
            .and_then(Word::known)
            .or_else(|| run.stdin.text().map(str::to_owned));
        apply(run, text.as_deref(), |text, locate| patch::codex(text, locate));
    }),
];

/// Which of the files a formatter changes, if any, only the disk can tell.
fn format(run: &mut Run, writes: bool, verbs: usize) {
    let options = run.options("-l --line-length -c --config --select --ignore --extend-select --edition --style --ext --profile");
    for path in options.operands_from(verbs).iter().filter(|_| writes) {
        if !run.is_folder(path) {
            run.rewrite([path]);
        }
    }
    run.opaque();
}

fn sed(run: &mut Run) {
    let mut options = run.options("-e --expression -f --file -l -i?");
    // BSD's `-i` takes its suffix as an argument of its own, which is usually empty.
    options.operands.retain(|operand| !operand.is_empty());
    let mut scripts = options.values("-e --expression");
    if scripts.is_empty() && !options.has("-f --file") && !options.operands.is_empty() {
        scripts.push(options.operands.remove(0));
    }
    if options.has("-i --in-place") {
        edit_in_place(run, &scripts, &options.operands, options.has("-E -r --regexp-extended"));
    } else {
        run.read(&options.operands);
    }
}

/// If the scripts only put one plain text in place of another, that is the edit.
pub(super) fn edit_in_place(run: &mut Run, scripts: &[Word], files: &[Word], is_extended: bool) {
    let substitution = |script: &Word| {
        let script = script.known()?;
        let delimiter = script.strip_prefix('s')?.chars().next()?;
        let [_, before, after, "" | "g"] = script.split(delimiter).collect::<Vec<_>>()[..] else {
            return None;
        };
        let special = if is_extended { "\\*[^$+?(){}|" } else { "\\*[^$" };
        (!before.is_empty()
            && !before.contains(|letter| special.contains(letter))
            && !after.contains(['\\', '&', '$']))
        .then(|| Edit::replace(before, after))
    };
    let edits: Option<Vec<_>> = scripts.iter().map(substitution).collect();
    for file in files {
        if let Some(file) = run.file(Access::Write, file) {
            run.shell.add(FileEffect {
                edits: edits.clone().filter(|edits| !edits.is_empty()),
                ..file.tagged(FileTag::Exists)
            });
        }
    }
}

fn awk(run: &mut Run) {
    let options = run.options("-F -v -f -i --include");
    let has_inline_program = !options.has("-f");
    let files = options
        .operands_from(has_inline_program.into())
        .iter()
        .filter(|word| word.split_assignment().is_none());
    if options.value("-i --include").is_some_and(|library| library.text() == "inplace") {
        run.rewrite(files)
    } else {
        run.read(files)
    }
    let program = options.operand(0).replace(' ', "");
    if !has_inline_program
        || [">\"", "|\"", "\"|", "system(", "print>"].iter().any(|sign| program.contains(sign))
    {
        run.opaque();
    }
}

/// A unified diff, from a file or from standard input.
pub(super) fn apply_diff(run: &mut Run, file: Option<&Word>, strip: usize) {
    run.read(file);
    let text = match file.filter(|file| file.text() != "-") {
        Some(file) => run.content_of(file).map(|text| text.to_string()),
        None => run.stdin.text().map(str::to_owned),
    };
    apply(run, text.as_deref(), |text, locate| patch::unified(text, strip, locate));
}

fn apply(
    run: &mut Run,
    text: Option<&str>,
    read: impl FnOnce(&str, &dyn Fn(&str) -> Path) -> Vec<FileEffect>,
) {
    let scene = run.shell.scene;
    let files = text
        .zip(run.shell.scope.cwd.clone())
        .map(|(text, cwd)| read(text, &|name| scene.locate(&cwd, name)));
    match files.filter(|files| !files.is_empty()) {
        Some(files) => files.into_iter().for_each(|file| run.shell.add(file)),
        None => run.unknown_files(Access::Write),
    }
}
