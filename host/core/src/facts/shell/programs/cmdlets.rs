//! PowerShell and its cmdlets. The translation from PowerShell puts their names in lower case.

use super::wrappers;
use crate::event::CommandTag;
use crate::facts::shell::invocation::Invocation;
use crate::facts::shell::knowledge::Data;
use crate::facts::shell::names::list_contains;
use crate::facts::shell::powershell::translate;
use crate::facts::shell::word::Word;

pub(super) fn powershell(invocation: &mut Invocation) {
    let is_command = |word: &Word| list_contains("-c -command", &word.text().to_lowercase());
    match invocation.arguments.iter().position(is_command) {
        Some(index) => run_script(invocation, index + 1),
        None => invocation.record_opaque(),
    }
}

pub(super) fn invoke_expression(invocation: &mut Invocation) {
    invocation.tag_if(invocation.is_given(Data::Download), CommandTag::RunsDownload);
    run_script(invocation, 0)
}

pub(super) fn remove_item(invocation: &mut Invocation) {
    let parameters = Parameters::parse(invocation.arguments);
    if parameters.has("whatif") {
        return;
    }
    let command = if parameters.has("recurse") { "rm -r" } else { "rm -f" };
    // Without a path, the cmdlet deletes what the pipeline passes to it.
    let piped = parameters.paths.is_empty().then(|| Word::unknown("$_"));
    run_as(invocation, command, parameters.paths.into_iter().chain(piped));
}

pub(super) fn set_content(invocation: &mut Invocation) {
    invocation.write(Parameters::parse(invocation.arguments).paths.first());
}

pub(super) fn web_request(invocation: &mut Invocation) {
    let parameters = Parameters::parse(invocation.arguments);
    let sends = ["body", "infile", "form"].iter().any(|name| parameters.has(name));
    invocation.connect(parameters.paths.first(), sends);
    invocation.print_download();
    invocation.record_opaque();
}

/// The parameters that take no value.
const SWITCHES: &str =
    "recurse force whatif confirm raw append nonewline passthru verbose usebasicparsing";

/// The arguments of a cmdlet.
#[derive(Default)]
struct Parameters {
    /// The names that were given, in lower case and without the dash.
    names: Vec<String>,
    /// The positional arguments and the paths. A destination is last.
    paths: Vec<Word>,
}

impl Parameters {
    fn parse(arguments: &[Word]) -> Self {
        let (mut parameters, mut destination) = (Self::default(), None);
        let mut words = arguments.iter();
        while let Some(word) = words.next() {
            let text = word.text();
            let Some(parameter) = text.strip_prefix('-') else {
                parameters.paths.push(word.clone());
                continue;
            };
            let (name, attached) = parameter.split_once(':').unzip();
            let name = name.unwrap_or(parameter).to_ascii_lowercase();
            // A name may be abbreviated.
            let is_switch = SWITCHES.split(' ').any(|switch| switch.starts_with(&name));
            let value = attached.map(Word::literal);
            let value = value.or_else(|| if is_switch { None } else { words.next().cloned() });
            match name.as_str() {
                "path" | "literalpath" | "filepath" | "uri" => parameters.paths.extend(value),
                "destination" | "newname" => destination = value,
                _ => {}
            }
            parameters.names.push(name);
        }
        parameters.paths.extend(destination);
        parameters
    }

    fn has(&self, name: &str) -> bool {
        self.names.iter().any(|given| !given.is_empty() && name.starts_with(given))
    }
}

pub(super) fn run_on_paths(invocation: &mut Invocation, command: &str) {
    run_as(invocation, command, Parameters::parse(invocation.arguments).paths);
}

/// Analyzes the POSIX command that has the same effect as the cmdlet.
fn run_as(invocation: &mut Invocation, command: &str, operands: impl IntoIterator<Item = Word>) {
    let words: Vec<_> = command.split(' ').map(Word::literal).chain(operands).collect();
    invocation.run(&words);
}

/// Analyzes the PowerShell script that is made of the arguments from index `first`.
fn run_script(invocation: &mut Invocation, first: usize) {
    let words = invocation.arguments.get(first..).unwrap_or_default();
    if words.is_empty() || words.iter().any(|word| word.known().is_none()) {
        invocation.record_opaque();
    }
    let script = words.iter().map(Word::text).collect::<Vec<_>>().join(" ");
    wrappers::in_new_shell(invocation, &translate(&script), &[]);
}
