//! Interpreters. What they run is opaque, but the plainest uses of files in it can still be named.

use super::{Table, checks, editors};
use crate::event::{Access, FileTag};
use crate::facts::shell::run::Run;
use crate::facts::shell::word::Word;

pub(super) const PROGRAMS: Table = &[
    ("python pypy py", python),
    ("perl ruby", |run| {
        let options = run.leading_options("-e -E -I -M -r -i? -0? -F?");
        let scripts = options.values("-e -E");
        let files = options.operands_from(scripts.is_empty().into());
        if options.has("-i") {
            editors::edit_in_place(run, &scripts, files, true);
        } else if options.has("-p -n") {
            run.read(files);
        }
        interpret(run, scripts.first(), &options.operands);
    }),
    ("node nodejs tsx ts-node", |run| {
        let options = run.leading_options("-e --eval -p --print -r --require --import");
        if options.has("--test") {
            checks::check(run)
        } else {
            interpret(run, options.value("-e --eval -p --print").as_ref(), &options.operands)
        }
    }),
    ("php Rscript lua", |run| {
        let options = run.leading_options("-r -e -d");
        interpret(run, options.value("-r -e").as_ref(), &options.operands);
    }),
];

/// How a call begins, and what it does to the file that is its first argument.
const CALLS: &[(&str, Access, Option<FileTag>)] = &[
    ("writeFileSync(", Access::Write, None),
    ("writeFile(", Access::Write, None),
    ("appendFileSync(", Access::Write, Some(FileTag::Exists)),
    ("File.write(", Access::Write, None),
    ("file_put_contents(", Access::Write, None),
    ("readFileSync(", Access::Read, None),
    ("File.read(", Access::Read, None),
    ("os.remove(", Access::Delete, None),
    ("os.unlink(", Access::Delete, None),
    ("unlinkSync(", Access::Delete, None),
    ("File.delete(", Access::Delete, None),
    ("shutil.rmtree(", Access::Delete, Some(FileTag::Tree)),
    ("rmSync(", Access::Delete, Some(FileTag::Tree)),
    ("FileUtils.rm_rf(", Access::Delete, Some(FileTag::Tree)),
];
/// The same for methods of Python's `Path`.
const METHODS: &[(&str, Access)] = &[
    (".write_text(", Access::Write),
    (".write_bytes(", Access::Write),
    (".read_text(", Access::Read),
    (".unlink(", Access::Delete),
];
const MAX_USES: usize = 50;

fn python(run: &mut Run) {
    let options = run.leading_options("-c -W -X");
    if options.has("-m") {
        return run.run(&options.operands);
    }
    if !options.has("-V --version") {
        interpret(run, options.value("-c").as_ref(), &options.operands);
    }
}

fn interpret(run: &mut Run, inline: Option<&Word>, operands: &[Word]) {
    let file = operands.first().filter(|file| inline.is_none() && file.text() != "-");
    run.read(file);
    let code = match file {
        Some(file) => run.content_of(file).map(|code| code.to_string()),
        None => inline.map(Word::text).or_else(|| run.stdin.text().map(str::to_owned)),
    };
    if let Some(code) = code {
        scan(run, &code);
    }
    match file {
        Some(file)
            if operands.get(1).is_some_and(|verb| verb.text() == "test")
                && fast_glob::glob_match("**/*.py", file.text().as_bytes()) =>
        {
            checks::check(run)
        }
        Some(file) => checks::script_named(run, &file.text()),
        None => run.opaque(),
    }
}

/// Notes the files that code names outright, or through a variable that is set to a name.
pub(super) fn scan(run: &mut Run, code: &str) {
    run.opaque();
    let lines =
        code.lines().filter(|line| line.len() < 2000 && !line.trim_start().starts_with(['#', '/']));
    let mut names = std::collections::BTreeMap::new();
    let mut uses = Vec::new();
    for statement in lines.flat_map(|line| line.split(';')) {
        if let Some((name, value)) =
            statement.split_once('=').filter(|(name, _)| !name.contains('('))
        {
            let name = name.split_whitespace().last().unwrap_or_default();
            match string_in(value).filter(|(_, rest)| rest.trim().is_empty()) {
                Some((path, _)) => names.insert(name, path),
                None => names.remove(name),
            };
        }
        let argument = |text: &'_ str| -> Option<(String, String)> {
            let (path, rest) = string_in(text).or_else(|| {
                let end = text.find([',', ')']).unwrap_or(text.len());
                Some((*names.get(text.get(..end)?.trim())?, text.get(end..)?))
            })?;
            (rest.is_empty() || rest.trim_start().starts_with([',', ')']))
                .then(|| (path.to_owned(), rest.to_owned()))
        };
        let after = |start: &str| statement.split_once(start).and_then(|(_, rest)| argument(rest));

        if let Some((path, rest)) = after("open(") {
            let mode = string_in(rest.trim_start_matches([',', ' ']).trim_start_matches("mode="))
                .map_or("r", |(mode, _)| mode);
            let access =
                if mode.contains(['w', 'a', 'x', '+']) { Access::Write } else { Access::Read };
            uses.push((path, access, mode.contains(['a', '+']).then_some(FileTag::Exists)));
        }
        uses.extend(
            CALLS.iter().filter_map(|&(start, access, tag)| Some((after(start)?.0, access, tag))),
        );
        uses.extend(METHODS.iter().filter_map(|&(method, access)| {
            let (receiver, _) = statement.split_once(method)?;
            let path = receiver.rsplit_once("Path(").map_or_else(
                || receiver.rsplit([' ', '(', '=']).next().unwrap_or(receiver),
                |(_, inner)| inner,
            );
            Some((argument(path)?.0, access, None))
        }));
    }
    uses.truncate(MAX_USES);
    for (path, access, tag) in &uses {
        // Code that reads a file and then writes it is editing one that is there.
        let is_read = uses
            .iter()
            .take_while(|(other, how, _)| other != path || *how != Access::Write)
            .any(|(other, how, _)| other == path && *how == Access::Read);
        let tags: Vec<_> = tag
            .iter()
            .copied()
            .chain((*access == Access::Write && is_read).then_some(FileTag::Exists))
            .collect();
        run.touch(*access, [&Word::literal(path)], &tags);
    }
}

/// The plain string that the text starts with, perhaps inside `Path(…)`, and what follows it.
fn string_in(text: &str) -> Option<(&str, &str)> {
    let text = text.trim_start();
    let wrapped = text.trim_start_matches("pathlib.").strip_prefix("Path(");
    let text = wrapped.unwrap_or(text);
    let quote = text.chars().next().filter(|quote| "\"'".contains(*quote))?;
    let (string, rest) = text.get(1..)?.split_once(quote)?;
    (!string.is_empty() && !string.contains(['$', '{', '\\']))
        .then_some((string, if wrapped.is_some() { rest.strip_prefix(')')? } else { rest }))
}
