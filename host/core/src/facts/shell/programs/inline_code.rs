//! Recognizes simple operations in Python, JavaScript, Ruby and PHP. The code stays opaque.

use std::collections::BTreeMap;

use crate::event::{Access, FileTag};
use crate::facts::shell::invocation::Invocation;
use crate::facts::shell::word::Word;

/// Each row has the start of a function call, and its effect on the file in its first argument.
const CALLS: &[(&str, Access, Option<FileTag>)] = &[
    ("writeFileSync(", Access::Write, None),
    ("writeFile(", Access::Write, None),
    ("appendFileSync(", Access::Write, Some(FileTag::Exists)),
    ("File.write(", Access::Write, None),
    ("file_put_contents(", Access::Write, None),
    ("appendFile(", Access::Write, Some(FileTag::Exists)),
    ("createWriteStream(", Access::Write, None),
    ("Bun.write(", Access::Write, None),
    ("writeTextFile(", Access::Write, None),
    ("writeTextFileSync(", Access::Write, None),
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
/// These functions write the file in their second argument.
const COPIES: &[&str] =
    &["shutil.copy(", "shutil.copy2(", "shutil.copyfile(", "copyFileSync(", "FileUtils.cp("];
/// The methods of Python's `Path`, and their effects on the file. `None` depends on the mode.
const METHODS: &[(&str, Option<Access>)] = &[
    (".write_text(", Some(Access::Write)),
    (".write_bytes(", Some(Access::Write)),
    (".read_text(", Some(Access::Read)),
    (".unlink(", Some(Access::Delete)),
    (".open(", None),
];
/// The expressions whose value is the home directory.
const HOME: &[&str] = &[
    "Path.home()",
    "os.homedir()",
    "require('os').homedir()",
    "require(\"os\").homedir()",
    "homedir()",
    "process.env.HOME",
    "os.environ['HOME']",
    "os.environ[\"HOME\"]",
    "os.getenv('HOME')",
    "os.getenv(\"HOME\")",
    "Dir.home",
    "ENV['HOME']",
    "ENV[\"HOME\"]",
];
const PRINTS: &[&str] = &["print(", "console.log(", "puts "];
/// The expressions that read the environment variable whose name follows.
const VARIABLES: &[&str] =
    &["os.environ[", "os.environ.get(", "os.getenv(", "process.env.", "ENV["];
/// The functions that join their arguments into a path.
const JOINS: &[&str] = &[
    "Path(",
    "str(",
    "os.path.expanduser(",
    "os.path.abspath(",
    "os.path.join(",
    "expanduser(",
    "path.join(",
    "path.resolve(",
    "require('path').join(",
    "File.expand_path(",
    "File.join(",
    "(",
];
/// These bound the work for one path expression.
const MAX_NESTING: u8 = 6;
const MAX_RECEIVER_BYTES: usize = 200;
const MAX_PATH_BYTES: usize = 4096;

/// The variables that are set to a path.
type Paths<'a> = BTreeMap<&'a str, String>;
type FileUse = (String, Access, Option<FileTag>);

/// Records the files that the code names directly, or through a variable that is set to a path.
pub(super) fn scan(invocation: &mut Invocation, code: &str) {
    invocation.record_opaque();
    let lines = code.lines().filter(|line| !line.trim_start().starts_with(['#', '/']));
    let (mut paths, mut uses) = (Paths::new(), Vec::new());
    for statement in lines.flat_map(|line| line.split(';')) {
        if let Some((name, value)) =
            statement.split_once('=').filter(|(name, _)| !name.contains('('))
        {
            let name = name.split_whitespace().last().unwrap_or_default();
            match expression(value, &paths, 0).filter(|(_, rest)| rest.trim().is_empty()) {
                Some((path, _)) => paths.insert(name, path),
                None => paths.remove(name),
            };
        }
        uses.extend(file_uses(statement, &paths));
        if let Some(name) = printed_variable(statement) {
            invocation.printed.extend(invocation.shell.sources_of_variable(name));
        }
    }
    let mut first_uses = BTreeMap::new();
    for (path, access, tag) in &uses {
        // Code that reads a file and then writes it is editing an existing file.
        let is_read =
            *access != Access::Delete && *first_uses.entry(path).or_insert(*access) == Access::Read;
        let exists = (*access == Access::Write && is_read).then_some(FileTag::Exists);
        let word = match path.strip_prefix("~/") {
            Some(rest) => Word::unquoted("~").join(&Word::literal(rest)),
            None => Word::literal(path),
        };
        invocation.record_access(
            *access,
            [&word],
            &tag.iter().copied().chain(exists).collect::<Vec<_>>(),
        );
    }
}

/// Returns the environment variable whose whole value a statement prints.
fn printed_variable(statement: &str) -> Option<&str> {
    let statement = statement.trim();
    // `node -p` prints a bare expression.
    let printed = PRINTS.iter().find_map(|call| statement.strip_prefix(call)).unwrap_or(statement);
    let name = VARIABLES.iter().find_map(|start| printed.strip_prefix(start))?;
    let name = name.trim_matches(['\'', '"', ')', ']']);
    name.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_').then_some(name)
}

fn file_uses(statement: &str, paths: &Paths) -> Vec<FileUse> {
    let argument = |text| {
        let (path, rest) = expression(text, paths, 0)?;
        (rest.is_empty() || rest.trim_start().starts_with([',', ')'])).then_some((path, rest))
    };
    let after = |start: &str| argument(statement.split_once(start)?.1);
    let method =
        |&(method, access): &(&str, Option<Access>)| {
            let (before, arguments) = statement.split_once(method)?;
            let path = receiver(before, paths)?;
            Some(access.map_or_else(
                || opened(path.clone(), arguments),
                |access| (path.clone(), access, None),
            ))
        };
    let destination = |start: &&str| {
        let (path, _) = argument(after(start)?.1.trim_start().strip_prefix(',')?)?;
        Some((path, Access::Write, None))
    };
    let mut uses: Vec<_> = METHODS.iter().filter_map(method).collect();
    if uses.is_empty() || !statement.contains(".open(") {
        uses.extend(after("open(").map(|(path, rest)| opened(path, rest)));
    }
    uses.extend(
        CALLS.iter().filter_map(|&(start, access, tag)| Some((after(start)?.0, access, tag))),
    );
    uses.extend(COPIES.iter().filter_map(destination));
    // `p.write_text(p.read_text())` reads first.
    uses.sort_by_key(|(_, access, _)| *access != Access::Read);
    uses
}

/// Returns the use of a file that is opened with the mode at the start of `arguments`.
fn opened(path: String, arguments: &str) -> FileUse {
    let mode = string(arguments.trim_start_matches([',', ' ']).trim_start_matches("mode="));
    let mode = mode.map_or("r", |(mode, _)| mode);
    let access = if mode.contains(['w', 'a', 'x', '+']) { Access::Write } else { Access::Read };
    (path, access, mode.contains(['a', '+']).then_some(FileTag::Exists))
}

/// Returns the value of the longest path expression that `text` ends with.
fn receiver(text: &str, paths: &Paths) -> Option<String> {
    let first = text.len().saturating_sub(MAX_RECEIVER_BYTES);
    let starts = text.char_indices().map(|(index, _)| index).skip_while(|&index| index < first);
    starts.filter_map(|start| text.split_at_checked(start)).find_map(|(before, rest)| {
        let is_start = before.is_empty() || before.ends_with([' ', '\t', '(', '=', ':']);
        let (path, left) =
            term(rest, paths, 0).filter(|_| is_start && !rest.starts_with(['\'', '"']))?;
        left.is_empty().then_some(path)
    })
}

/// Evaluates terms that are joined with `/` or `+`. Returns the path, and the text after it.
fn expression<'t>(text: &'t str, paths: &Paths, depth: u8) -> Option<(String, &'t str)> {
    let (mut path, mut rest) = term(text, paths, depth)?;
    while let Some(operand) = rest.trim_start().strip_prefix(['/', '+']) {
        let (part, following) =
            term(operand, paths, depth).filter(|_| path.len() < MAX_PATH_BYTES)?;
        path.extend([if rest.trim_start().starts_with('/') { "/" } else { "" }, &part]);
        rest = following;
    }
    Some((path, rest))
}

fn term<'t>(text: &'t str, paths: &Paths, depth: u8) -> Option<(String, &'t str)> {
    let text = text.trim_start().trim_start_matches("pathlib.");
    let (path, rest) = if let Some((path, rest)) = string(text) {
        (path.to_owned(), rest)
    } else if let Some(rest) = HOME.iter().find_map(|home| text.strip_prefix(home)) {
        ("~".to_owned(), rest)
    } else if let Some(arguments) = JOINS.iter().find_map(|call| text.strip_prefix(call)) {
        joined(arguments, paths, Some(depth + 1).filter(|&depth| depth <= MAX_NESTING)?)?
    } else {
        let is_in_name = |letter: char| letter.is_alphanumeric() || letter == '_' || letter == '$';
        let (name, rest) =
            text.split_at(text.find(|letter| !is_in_name(letter)).unwrap_or(text.len()));
        (paths.get(name)?.clone(), rest)
    };
    Some((path, rest.trim_start_matches(".expanduser()").trim_start_matches(".resolve()")))
}

fn joined<'t>(arguments: &'t str, paths: &Paths, depth: u8) -> Option<(String, &'t str)> {
    let (mut path, mut rest) = expression(arguments, paths, depth)?;
    while let Some(next) = rest.trim_start().strip_prefix(',') {
        let (part, following) =
            expression(next, paths, depth).filter(|_| path.len() < MAX_PATH_BYTES)?;
        path.extend(["/", &part]);
        rest = following;
    }
    Some((path, rest.trim_start().strip_prefix(')')?))
}

/// Returns the plain string literal at the start of `text`, and the text after it.
fn string(text: &str) -> Option<(&str, &str)> {
    let quote = text.chars().next().filter(|quote| "\"'".contains(*quote))?;
    let (string, rest) = text.get(1..)?.split_once(quote)?;
    (!string.is_empty() && !string.contains(['$', '{', '\\'])).then_some((string, rest))
}
