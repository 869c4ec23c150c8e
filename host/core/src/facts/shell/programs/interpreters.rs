//! Interpreters, which run code from an argument, a file or standard input.

use super::{checks, editors, inline_code, scripts};
use crate::facts::shell::invocation::Invocation;
use crate::facts::shell::knowledge;
use crate::facts::shell::word::Word;

pub(super) fn python(invocation: &mut Invocation) {
    let options = invocation.leading_options("-c -W -X");
    if options.has("-m") {
        return invocation.run(&options.operands);
    }
    if !options.has("-V --version") {
        interpret(invocation, options.value("-c").as_ref(), &options.operands);
    }
}

pub(super) fn perl(invocation: &mut Invocation) {
    let options = invocation.leading_options("-e -E -I -M -r -i? -0? -F?");
    let scripts = options.values("-e -E");
    let files = options.operands_from(scripts.is_empty().into());
    if options.has("-i") {
        editors::edit_in_place(invocation, &scripts, files, true);
    } else if options.has("-p -n") {
        invocation.read(files);
    }
    interpret(invocation, scripts.first(), &options.operands);
}

pub(super) fn node(invocation: &mut Invocation) {
    let options =
        invocation.leading_options("-e --eval -p --print -r --require --import --env-file");
    if options.has("--test") {
        checks::check(invocation)
    } else if !options.has("-v --version") {
        interpret(invocation, options.value("-e --eval -p --print").as_ref(), &options.operands)
    }
}

pub(super) fn other(invocation: &mut Invocation) {
    let options = invocation.leading_options("-r -e -d");
    interpret(invocation, options.value("-r -e").as_ref(), &options.operands);
}

fn interpret(invocation: &mut Invocation, inline: Option<&Word>, operands: &[Word]) {
    let file = operands.first().filter(|file| inline.is_none() && file.text() != "-");
    invocation.read(file);
    match inline {
        Some(code) => scripts::tag_download_in_text(invocation, &code.text()),
        None => scripts::tag_download_in_file(invocation, file),
    }
    let code = match file {
        Some(file) => invocation.written_content(file).map(|code| code.to_string()),
        None => inline.map(Word::text).or_else(|| invocation.stdin.text().map(str::to_owned)),
    };
    if let Some(code) = code {
        inline_code::scan(invocation, &code);
    }
    let Some(file) = file else { return invocation.record_opaque() };
    if knowledge::program(&file.file_name().text()).is_some_and(|program| program.is_script) {
        invocation.run(operands)
    } else if operands.get(1).is_some_and(|verb| verb.text() == "test")
        && fast_glob::glob_match("**/*.py", file.text())
    {
        checks::check(invocation)
    } else {
        checks::unknown_script(invocation, &file.text())
    }
}
