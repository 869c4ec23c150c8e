//! Follows the named tasks of `package.json`, Make and just.

use serde_json::Value;

use super::recipes::{Recipes, Syntax};
use super::scripts;
use crate::event::CommandTag;
use crate::facts::shell::invocation::Invocation;
use crate::facts::shell::names::list_contains;
use crate::facts::shell::stream::Stream;
use crate::facts::shell::word::Word;

/// Guesses what a task does from its name, such as `test:unit` or `deploy-prod`.
pub(super) fn guess(invocation: &mut Invocation, name: &str) {
    guess_purpose(invocation, name);
    let resets =
        has_word(name, "db database prisma") && has_word(name, "reset drop wipe fresh nuke");
    // The data files have the tasks of frameworks, such as `db:reset` in Rails.
    let is_framework = invocation.known.is_some_and(|program| program.is_script);
    invocation
        .tag_if(resets && !has_word(name, "test e2e") && !is_framework, CommandTag::WipesData);
}

/// These guesses apply even if the task is followed, because it may use unknown programs.
fn guess_purpose(invocation: &mut Invocation, name: &str) {
    let is_check =
        has_word(name, "test tests check build compile lint typecheck verify spec ci e2e all");
    invocation.tag_if(is_check, CommandTag::Checks);
    invocation.tag_if(has_word(name, "lint typecheck types tsc check"), CommandTag::Lints);
    if !is_check && !has_word(name, "local dry") {
        invocation.tag_if(has_word(name, "publish deploy"), CommandTag::Publishes);
        invocation.tag_if(has_word(name, "deploy"), CommandTag::Deploys);
    }
}

fn has_word(name: &str, words: &str) -> bool {
    name.split(|character: char| !character.is_ascii_alphanumeric())
        .any(|word| list_contains(words, word))
}

pub(super) fn package_script(invocation: &mut Invocation) {
    invocation.record_opaque();
    let options = invocation.parse();
    let position = match options.operand(0).as_str() {
        "run" | "run-script" | "npm" => 1,
        "workspace" => 2,
        _ => 0,
    };
    let name =
        Some(options.operand(position)).filter(|name| name != "t").unwrap_or("test".to_owned());
    let is_in_other_package = position == 2 || options.has("--filter -F -w --workspace");
    let mut rest = invocation.arguments.splitn(2, |word| word.text() == name);
    let arguments =
        rest.nth(1).unwrap_or_default().iter().map(Word::text).filter(|word| word != "--");
    let arguments = shlex::try_join(arguments.collect::<Vec<_>>().iter().map(String::as_str));

    invocation.in_dir(options.value("--prefix --cwd -C --dir").as_ref(), |invocation| {
        let found = nearest_file(invocation, &["package.json"]).filter(|_| !is_in_other_package);
        let package = found.and_then(|(directory, text)| {
            Some((directory, serde_json::from_str::<Value>(&text).ok()?))
        });
        let script = |prefix: &str| {
            package.as_ref()?.1.get("scripts")?.get(format!("{prefix}{name}"))?.as_str()
        };
        let Some(((directory, _), main)) = package.as_ref().zip(script("")) else {
            return guess(invocation, &name);
        };
        let main = format!("{main} {}", arguments.unwrap_or_default());
        let lines = script("pre").into_iter().chain([main.as_str()]).chain(script("post"));
        guess_purpose(invocation, &name);
        follow_lines(invocation, directory, &lines.map(str::to_owned).collect::<Vec<_>>());
    });
}

/// Analyzes a program whose operands are all scripts of the package.
pub(super) fn package_scripts(invocation: &mut Invocation) {
    for name in invocation.parse().operands {
        invocation.run(&[Word::literal("npm"), Word::literal("run"), name]);
    }
}

pub(super) fn make(invocation: &mut Invocation) {
    recipes(invocation, Syntax::Make, "-C --directory", &["GNUmakefile", "makefile", "Makefile"])
}

pub(super) fn just(invocation: &mut Invocation) {
    recipes(
        invocation,
        Syntax::Just,
        "-d --working-directory",
        &["justfile", "Justfile", ".justfile"],
    )
}

/// Analyzes a task runner whose file is not read.
pub(super) fn named_tasks(invocation: &mut Invocation) {
    let (targets, _) = targets_and_variables(invocation);
    for target in &targets {
        guess(invocation, target);
    }
}

fn recipes(invocation: &mut Invocation, syntax: Syntax, directory_options: &str, names: &[&str]) {
    let (options, (targets, variables)) = (invocation.parse(), targets_and_variables(invocation));
    invocation.in_dir(options.value(directory_options).as_ref(), |invocation| {
        let found = match options.value("-f --file --justfile") {
            Some(file) => {
                invocation.resolve_path(&Word::literal(".")).zip(invocation.content(&file))
            }
            None => nearest_file(invocation, names),
        };
        let recipes = found.as_ref().map(|(_, text)| Recipes::parse(syntax, text, variables));
        for target in &targets {
            let is_followed = recipes.as_ref().is_some_and(|recipes| recipes.has(target));
            if is_followed { guess_purpose(invocation, target) } else { guess(invocation, target) }
        }
        if let Some(((directory, _), recipes)) =
            found.as_ref().zip(recipes).filter(|_| !options.has("--list -l"))
        {
            follow_lines(invocation, directory, &recipes.lines(&targets));
        }
    });
}

/// Returns a task runner's operands, and records the runner itself.
fn targets_and_variables(invocation: &mut Invocation) -> (Vec<String>, Vec<(String, String)>) {
    let options = invocation.parse();
    let operands = options.operands.iter().map(Word::text);
    let (variables, mut targets): (Vec<_>, Vec<_>) = operands.partition(|word| word.contains('='));
    targets.retain(|target| target.parse::<u32>().is_err());
    invocation.tag_if(targets.is_empty() && !options.has("-n --version"), CommandTag::Checks);
    invocation.record_opaque();
    let variables = variables.iter().filter_map(|word| word.split_once('='));
    (targets, variables.map(|(name, value)| (name.to_owned(), value.to_owned())).collect())
}

/// Returns the directory and the text of the first of `names` in the current directory or above it.
fn nearest_file(invocation: &mut Invocation, names: &[&str]) -> Option<(String, std::rc::Rc<str>)> {
    let cwd = invocation.shell.scope.cwd.clone()?;
    let directories = std::path::Path::new(&cwd).ancestors().filter_map(std::path::Path::to_str);
    // Only Make does not search the directories above.
    let levels = if invocation.program.ends_with("make") { 1 } else { usize::MAX };
    directories.take(levels).find_map(|directory| {
        let read =
            |name: &&str| invocation.content(&Word::literal(directory).join(&Word::literal(name)));
        Some((directory.to_owned(), names.iter().find_map(read)?))
    })
}

/// Follows scripts that each run in a new shell.
fn follow_lines(invocation: &mut Invocation, directory: &str, lines: &[String]) {
    scripts::follow(invocation, |shell| {
        shell.scope.cwd = Some(directory.to_owned());
        for line in lines {
            shell.subshell(|shell| shell.script(line, &Stream::Unknown));
        }
    });
}
