//! Compiles the data files about programs into Rust tables, so that a hook parses nothing.
//!
//! The tables have the types in `src/facts/shell/knowledge/model.rs`. A name such as a tag becomes
//! an enum variant, so the compiler rejects one that is misspelt.

mod format;

use std::collections::BTreeMap;
use std::error::Error;
use std::fs;
use std::path::Path;

use format::{DryRun, File, Patterns, Program, Rule, Switch};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// Returns the source of the tables for the files in `directory`.
pub(crate) fn generate(directory: &Path) -> Result<String> {
    println!("cargo::rerun-if-changed={}", directory.display());
    let files = read_all(directory)?;
    let lists = Lists(files.iter().flat_map(|file| file.lists.clone()).collect());
    let programs: Vec<_> = files.iter().flat_map(|file| &file.program).collect();

    let mut names = BTreeMap::new();
    for (index, program) in programs.iter().enumerate() {
        if program.rule.is_empty() {
            return Err(format!("`{}` needs a rule with examples", program.names).into());
        }
        for name in program.names.split_whitespace() {
            if names.insert(name, index).is_some() {
                return Err(format!("`{name}` is in two `[[program]]` tables").into());
            }
        }
    }
    let names = Vec::from_iter(names);
    let programs = programs.iter().map(|entry| program(entry, &lists));
    let programs = list(programs.collect::<Result<Vec<_>>>()?);
    let dry_runs = list(files.iter().flat_map(|file| &file.dry_run).map(dry_run));
    let switches = list(files.iter().flat_map(|file| &file.switch).map(switch));
    let settings: Vec<_> = files.iter().flat_map(|file| &file.stored_settings).collect();
    Ok(format!(
        "Tables {{ names: &{names:?}, programs: {programs}, dry_runs: {dry_runs}, \
         switches: {switches}, stored_settings: &{settings:?} }}"
    ))
}

fn read_all(directory: &Path) -> Result<Vec<File>> {
    let entries = fs::read_dir(directory)?.map(|entry| Ok(entry?.path()));
    let mut paths = entries.collect::<Result<Vec<_>>>()?;
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "toml"));
    paths.sort();
    let read = |path: &Path| -> Result<File> { Ok(toml::from_str(&fs::read_to_string(path)?)?) };
    paths
        .iter()
        .map(|path| read(path).map_err(|error| format!("{}: {error}", path.display()).into()))
        .collect()
}

/// The named lists of all files.
struct Lists(BTreeMap<String, String>);

impl Lists {
    /// Replaces each `@name` with its list.
    fn expand(&self, text: &str) -> Result<String> {
        let word = |word: &str| match word.split_once('@') {
            Some((sign @ ("" | "!"), name)) => match self.0.get(name) {
                Some(list) => Ok(format!("{sign}{list}")),
                None => Err(format!("there is no list `{name}`").into()),
            },
            _ => Ok(word.to_owned()),
        };
        Ok(text.split_whitespace().map(word).collect::<Result<Vec<_>>>()?.join(" "))
    }
}

fn program(program: &Program, lists: &Lists) -> Result<String> {
    let Program { value_options, options_first, filter, transparent, test_runner, script, .. } =
        program;
    let (verb, is_opaque) = (&program.verb, program.opaque.unwrap_or(true));
    let rules = program.rule.iter().map(|entry| rule(entry, lists)).collect::<Result<Vec<_>>>()?;
    Ok(format!(
        "Program {{ value_options: {value_options:?}, has_options_first: {options_first}, \
         is_opaque: {is_opaque}, is_filter: {filter}, is_transparent: {transparent}, \
         is_test_runner: {test_runner}, is_script: {script}, \
         verb: VerbPosition {{ ignoring: {:?}, after: {}, within: {}, reading: {:?} }}, rules: {} }}",
        verb.ignoring,
        verb.after,
        verb.within,
        lists.expand(&verb.reading)?,
        list(rules)
    ))
}

fn rule(rule: &Rule, lists: &Lists) -> Result<String> {
    let patterns = match &rule.patterns {
        None => None,
        Some(Patterns::One(pattern)) => Some(std::slice::from_ref(pattern)),
        Some(Patterns::Any(patterns)) => Some(patterns.as_slice()),
    };
    let mut conditions = Vec::new();
    conditions.extend(rule.programs.iter().map(|names| format!("Condition::Program({names:?})")));
    if let Some(patterns) = patterns {
        let expanded = patterns.iter().map(|pattern| lists.expand(pattern));
        conditions
            .push(format!("Condition::Arguments(&{:?})", expanded.collect::<Result<Vec<_>>>()?));
    }
    if let Some(verbs) = &rule.verbs {
        conditions.push(format!("Condition::Verb({:?})", lists.expand(verbs)?));
    }
    conditions.extend(rule.variables.iter().map(|names| format!("Condition::Variable({names:?})")));
    conditions.extend(
        rule.given.iter().map(|data| format!("Condition::Given({})", variant("Data", data))),
    );
    Ok(format!(
        "Rule {{ conditions: {}, effects: {}, is_last: {}, {} }}",
        list(conditions),
        list(effects(rule)),
        rule.last,
        examples(&rule.example, &rule.counterexample)
    ))
}

fn effects(rule: &Rule) -> Vec<String> {
    let text = |value: &Option<String>| format!("{:?}", value.as_deref().unwrap_or_default());
    let place = variant("Place", rule.on.as_deref().unwrap_or("here"));
    let file_tags = list(variants("FileTag", rule.file_tags.as_deref()));
    let mut effects = Vec::new();
    for (effect, kind, names) in [
        ("Tag", "CommandTag", &rule.tags),
        ("CallTag", "CallTag", &rule.call_tags),
        ("Prints", "Data", &rule.prints),
        ("Hides", "Data", &rule.hides),
        ("Database", "DataChange", &rule.database),
        ("Analyze", "Analyzer", &rule.analyzer),
    ] {
        let values = variants(kind, names.as_deref());
        effects.extend(values.map(|value| format!("Effect::{effect}({value})")));
    }
    for (effect, selector, details) in [
        ("Files", &rule.reads, format!("Access::Read, {file_tags}")),
        ("Files", &rule.writes, format!("Access::Write, {file_tags}")),
        ("Files", &rule.deletes, format!("Access::Delete, {file_tags}")),
        ("Format", &rule.formats, String::new()),
        ("Fetch", &rule.connects, String::new()),
        ("Send", &rule.sends_to, String::new()),
        ("Post", &rule.posts, String::new()),
        ("Task", &rule.task, String::new()),
        ("Code", &rule.code, String::new()),
        ("CmdletFor", &rule.cmdlet_for, String::new()),
        ("Statements", &rule.statements, format!("{}, {place}", text(&rule.statement_files))),
        ("Run", &rule.runs, format!("{}, {place}", text(&rule.directory))),
    ] {
        effects
            .extend(selector.iter().map(|value| format!("Effect::{effect}({value:?}, {details})")));
    }
    effects.extend(rule.opaque.map(|is_opaque| format!("Effect::Opaque({is_opaque})")));
    effects
}

fn dry_run(entry: &DryRun) -> String {
    let DryRun { names, switches, value_options, passes_on, .. } = entry;
    let flags = entry.flags.iter().map(|flags| (flags.after.as_deref().unwrap_or("*"), &flags.any));
    format!(
        "DryRun {{ names: {names:?}, flags: &{:?}, switches: {switches:?}, \
         value_options: {value_options:?}, passes_on: {passes_on:?}, {} }}",
        flags.collect::<Vec<_>>(),
        examples(&entry.example, &entry.counterexample)
    )
}

fn switch(Switch { names, uses, example, counterexample }: &Switch) -> String {
    format!("Switch {{ names: {names:?}, uses: &{uses:?}, {} }}", examples(example, counterexample))
}

fn examples(example: &str, counterexample: &str) -> String {
    format!("#[cfg(test)] examples: [{example:?}, {counterexample:?}]")
}

fn list(items: impl IntoIterator<Item = String>) -> String {
    format!("&[{}]", Vec::from_iter(items).join(",\n"))
}

fn variants<'a>(kind: &'a str, names: Option<&'a str>) -> impl Iterator<Item = String> + 'a {
    names.unwrap_or_default().split_whitespace().map(move |name| variant(kind, name))
}

/// Converts `wipes-data` to `CommandTag::WipesData`.
fn variant(kind: &str, name: &str) -> String {
    let capitalized = name.split('-').flat_map(|word| {
        let mut letters = word.chars();
        letters.next().map(|first| first.to_ascii_uppercase()).into_iter().chain(letters)
    });
    format!("{kind}::{}", capitalized.collect::<String>())
}
