//! Infers the effects of an MCP tool from its name and arguments, which are all that is known.

use serde_json::Value;

use super::shell::{DataChange, MAX_FILES, sql};
use crate::event::{Access, Command, CommandTag, Edit, Effects, FileEffect, FileTag, Opaque, Path};

const READING: &[&str] =
    &["get", "list", "read", "search", "find", "view", "describe", "fetch", "directory", "show"];
const WRITING: &[&str] = &[
    "write",
    "edit",
    "create",
    "update",
    "replace",
    "insert",
    "append",
    "patch",
    "save",
    "put",
    "modify",
    "overwrite",
];
const DELETING: &[&str] = &["delete", "remove", "rm", "unlink"];
/// If the input has one of these keys, its paths are on another machine.
const REMOTE_KEYS: &[&str] = &["repo", "owner", "repository", "project_id", "bucket", "url"];
const PATH_KEYS: &[&str] = &[
    "path",
    "paths",
    "file_path",
    "filePath",
    "relative_path",
    "file",
    "filename",
    "filepath",
    "target_file",
    "absolute_path",
];
/// These name a file that the tool writes, whatever else it does.
const OUTPUT_KEYS: &[&str] = &[
    "destination",
    "destination_path",
    "output_path",
    "outputPath",
    "output_file",
    "outputFile",
    "save_path",
    "savePath",
];
/// A tool runs the statements in its input if its name has one of these.
const DATABASE_WORDS: &[&str] = &[
    "sql",
    "postgres",
    "mariadb",
    "database",
    "db",
    "migration",
    "supabase",
    "neon",
    "clickhouse",
    "snowflake",
    "bigquery",
];
const STATEMENT_KEYS: &[&str] = &["sql", "query", "statement", "sqlStatements", "statements"];

/// Returns the effects of an MCP call.
///
/// `edits` is the change that the arguments describe, if the tool edits or writes a file.
pub(super) fn effects(
    tool: &str,
    input: &Value,
    edits: Option<&[Edit]>,
    locate: impl Fn(Access, &str) -> Path,
) -> Effects {
    let only_field = input
        .as_object()
        .filter(|fields| fields.len() == 1)
        .and_then(|fields| fields.values().next());
    // Some servers put all arguments in one object, such as `params`.
    let input = only_field.filter(|inner| inner.is_object()).unwrap_or(input);
    // A capital letter also starts a word, as in `writeFile`.
    let letters = tool.rsplit("__").next().unwrap_or(tool).chars();
    let name: String = letters
        .flat_map(|letter| {
            letter
                .is_ascii_uppercase()
                .then_some('_')
                .into_iter()
                .chain([letter.to_ascii_lowercase()])
        })
        .collect();
    let has_word = |verbs: &[&str]| name.split(['_', '-']).any(|word| verbs.contains(&word));
    let is_local = REMOTE_KEYS.iter().all(|&key| input.get(key).is_none());
    let files = |access, keys: &[&str]| -> Vec<FileEffect> {
        let values = keys
            .iter()
            .filter_map(|&key| input.get(key))
            .flat_map(|value| value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice));
        values
            .filter_map(Value::as_str)
            .filter(|_| is_local)
            .take(MAX_FILES + 1)
            .map(|path| FileEffect::new(access, locate(access, path)))
            .collect()
    };
    let tagged = |files: Vec<FileEffect>, tag| files.into_iter().map(move |file| file.tagged(tag));

    let (mut effects, mut only_reads) = (Effects::default(), false);
    if has_word(&["move", "rename"]) {
        let ends = [
            files(Access::Delete, &["source", "from"]),
            files(Access::Write, &["destination", "to"]),
        ];
        effects
            .files
            .extend(tagged(ends.concat(), FileTag::Moved).map(|file| file.tagged(FileTag::Tree)));
    } else if has_word(DELETING) && has_word(&["file", "files", "directory", "folder", "path"]) {
        effects.files.extend(tagged(files(Access::Delete, PATH_KEYS), FileTag::Tree));
    } else if has_word(WRITING) || has_word(DELETING) || edits.is_some() {
        let written = files(Access::Write, PATH_KEYS)
            .into_iter()
            .map(|file| FileEffect { edits: edits.map(<[Edit]>::to_vec), ..file });
        effects.files.extend(written.map(|file| {
            if has_word(&["directory", "folder"]) { file.tagged(FileTag::Metadata) } else { file }
        }));
    } else if has_word(READING) {
        effects.files = files(Access::Read, PATH_KEYS);
        only_reads = true;
    }
    if !has_word(&["move", "rename"]) {
        let outputs = files(Access::Write, OUTPUT_KEYS).into_iter();
        // A destination can also be a city or a channel.
        effects.files.extend(outputs.filter(|file| file.path.relative.is_none()));
    }
    effects
        .commands
        .extend(database_change(tool, input).filter(|_| !has_word(&["search", "docs"])));
    if !only_reads {
        effects.opaque.push(Opaque { access: None, cause: tool.to_owned() });
    }
    if effects.files.len() > MAX_FILES {
        effects.opaque.push(Opaque::unanalyzed("the call names too many files"));
    }
    effects
}

/// Describes the statements in a tool's input as a command, if they change a database.
///
/// The arguments are the other values of the input, which select the database, and then the
/// statements.
fn database_change(tool: &str, input: &Value) -> Option<Command> {
    let (key, value) = STATEMENT_KEYS.iter().find_map(|&key| Some((key, input.get(key)?)))?;
    let name = tool.to_ascii_lowercase();
    if key == "query" && !DATABASE_WORDS.iter().any(|word| name.contains(word)) {
        return None;
    }
    let texts = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
    let statements = texts.iter().filter_map(Value::as_str).collect::<Vec<_>>().join("; ");
    let tags = match sql::classify(&statements) {
        DataChange::Reads => return None,
        DataChange::Changes => &[CommandTag::ChangesDatabase][..],
        DataChange::Deletes => &[CommandTag::ChangesDatabase, CommandTag::Deletes],
        DataChange::Wipes => {
            &[CommandTag::ChangesDatabase, CommandTag::Deletes, CommandTag::WipesData]
        }
    };
    let selects_database = |(name, _): &(&String, &Value)| *name != key && *name != "name";
    let others =
        input.as_object()?.iter().filter(selects_database).filter_map(|(_, value)| value.as_str());
    let arguments = others.map(str::to_owned).chain([statements]).collect();
    Some(Command {
        program: tool.to_owned(),
        arguments,
        tags: tags.iter().copied().collect(),
        ..Command::default()
    })
}
