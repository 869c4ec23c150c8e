//! Infers the effects of an MCP tool from its name and arguments, which are all that is known.

use serde_json::Value;

use super::shell::MAX_FILES;
use crate::event::{Access, Edit, Effects, FileEffect, FileTag, Opaque, Path};

const READING: &[&str] =
    &["get", "list", "read", "search", "find", "view", "describe", "fetch", "directory", "show"];
const WRITING: &[&str] =
    &["write", "edit", "create", "update", "replace", "insert", "append", "patch", "save", "put"];
const DELETING: &[&str] = &["delete", "remove", "rm", "unlink"];
/// If the input has one of these keys, its paths are on another machine.
const REMOTE_KEYS: &[&str] = &["repo", "owner", "repository", "project_id", "bucket", "url"];
const PATH_KEYS: &[&str] =
    &["path", "paths", "file_path", "filePath", "relative_path", "file", "filename"];

/// Returns the effects of an MCP call.
///
/// `edits` is the change that the arguments describe, if the tool edits or writes a file.
pub(super) fn effects(
    tool: &str,
    input: &Value,
    edits: Option<&[Edit]>,
    locate: impl Fn(Access, &str) -> Path,
) -> Effects {
    let name = tool.rsplit("__").next().unwrap_or(tool).to_ascii_lowercase();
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
    } else if has_word(WRITING) || has_word(DELETING) {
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
    if !only_reads {
        effects.opaque.push(Opaque { access: None, cause: tool.to_owned() });
    }
    if effects.files.len() > MAX_FILES {
        effects.opaque.push(Opaque::unanalyzed("the call names too many files"));
    }
    effects
}
