//! Interpreters. The code that they run is opaque, but simple file operations in it are recognized.

use std::collections::BTreeMap;

use super::family::Family;
use super::{checks, editors};
use crate::event::{Access, FileTag};
use crate::facts::shell::invocation::Invocation;
use crate::facts::shell::word::Word;

pub(super) const PROGRAMS: Family = &[
    ("python pypy py", python),
    ("perl ruby", |invocation| {
        let options = invocation.leading_options("-e -E -I -M -r -i? -0? -F?");
        let scripts = options.values("-e -E");
        let files = options.operands_from(scripts.is_empty().into());
        if options.has("-i") {
            editors::edit_in_place(invocation, &scripts, files, true);
        } else if options.has("-p -n") {
            invocation.read(files);
        }
        interpret(invocation, scripts.first(), &options.operands);
    }),
    ("node nodejs tsx ts-node", |invocation| {
        let options = invocation.leading_options("-e --eval -p --print -r --require --import");
        if options.has("--test") {
            checks::check(invocation)
        } else {
            interpret(invocation, options.value("-e --eval -p --print").as_ref(), &options.operands)
        }
    }),
    ("php Rscript lua", |invocation| {
        let options = invocation.leading_options("-r -e -d");
        interpret(invocation, options.value("-r -e").as_ref(), &options.operands);
    }),
];

/// Each row has the start of a function call, and its effect on the file in its first argument.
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
/// The methods of Python's `Path`, and their effects on the file.
const METHODS: &[(&str, Access)] = &[
    (".write_text(", Access::Write),
    (".write_bytes(", Access::Write),
    (".read_text(", Access::Read),
    (".unlink(", Access::Delete),
];

fn python(invocation: &mut Invocation) {
    let options = invocation.leading_options("-c -W -X");
    if options.has("-m") {
        return invocation.run(&options.operands);
    }
    if !options.has("-V --version") {
        interpret(invocation, options.value("-c").as_ref(), &options.operands);
    }
}

fn interpret(invocation: &mut Invocation, inline: Option<&Word>, operands: &[Word]) {
    let file = operands.first().filter(|file| inline.is_none() && file.text() != "-");
    invocation.read(file);
    let code = match file {
        Some(file) => invocation.written_content(file).map(|code| code.to_string()),
        None => inline.map(Word::text).or_else(|| invocation.stdin.text().map(str::to_owned)),
    };
    if let Some(code) = code {
        scan(invocation, &code);
    }
    match file {
        Some(file)
            if operands.get(1).is_some_and(|verb| verb.text() == "test")
                && fast_glob::glob_match("**/{*.py,artisan}", file.text().as_bytes()) =>
        {
            checks::check(invocation)
        }
        Some(file) => checks::unknown_script(invocation, &file.text()),
        None => invocation.record_opaque(),
    }
}

/// Records the files that the code names directly, or through a variable that is set to a name.
pub(super) fn scan(invocation: &mut Invocation, code: &str) {
    invocation.record_opaque();
    let lines = code.lines().filter(|line| !line.trim_start().starts_with(['#', '/']));
    let mut names = BTreeMap::new();
    let mut uses = Vec::new();
    for statement in lines.flat_map(|line| line.split(';')) {
        if let Some((name, value)) =
            statement.split_once('=').filter(|(name, _)| !name.contains('('))
        {
            let name = name.split_whitespace().last().unwrap_or_default();
            match leading_string(value).filter(|(_, rest)| rest.trim().is_empty()) {
                Some((path, _)) => names.insert(name, path),
                None => names.remove(name),
            };
        }
        let argument = |text: &'_ str| -> Option<(String, String)> {
            let (path, rest) = leading_string(text).or_else(|| {
                let end = text.find([',', ')']).unwrap_or(text.len());
                Some((*names.get(text.get(..end)?.trim())?, text.get(end..)?))
            })?;
            (rest.is_empty() || rest.trim_start().starts_with([',', ')']))
                .then(|| (path.to_owned(), rest.to_owned()))
        };
        let after = |start: &str| statement.split_once(start).and_then(|(_, rest)| argument(rest));

        if let Some((path, rest)) = after("open(") {
            let mode =
                leading_string(rest.trim_start_matches([',', ' ']).trim_start_matches("mode="))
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
    let mut first_uses = BTreeMap::new();
    for (path, access, tag) in &uses {
        // Code that reads a file and then writes it is editing an existing file.
        let is_read =
            *access != Access::Delete && *first_uses.entry(path).or_insert(*access) == Access::Read;
        let tags: Vec<_> = tag
            .iter()
            .copied()
            .chain((*access == Access::Write && is_read).then_some(FileTag::Exists))
            .collect();
        invocation.record_access(*access, [&Word::literal(path)], &tags);
    }
}

/// Returns the string literal at the start of `text`, which can be inside `Path(…)`, and the text
/// after it.
fn leading_string(text: &str) -> Option<(&str, &str)> {
    let text = text.trim_start();
    let wrapped = text.trim_start_matches("pathlib.").strip_prefix("Path(");
    let text = wrapped.unwrap_or(text);
    let quote = text.chars().next().filter(|quote| "\"'".contains(*quote))?;
    let (string, rest) = text.get(1..)?.split_once(quote)?;
    (!string.is_empty() && !string.contains(['$', '{', '\\']))
        .then_some((string, if wrapped.is_some() { rest.strip_prefix(')')? } else { rest }))
}
