//! Tests for checkpoints, and for the commands that use them.

mod judging;
mod listing;
mod lost_work;
mod retention;
mod saving;
mod undo;

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::live::Client;
use crate::test_env::TestEnv;

const NOTES: &str = "These notes are the only copy.\n";
const EDITED: &str = "x = 1\n# An unfinished edit.\n";
const SETTINGS: &str = "MODE=mine\n";
/// The path of the store, relative to the project.
const STORE: &str = "../.local/state/fusebox/checkpoints";

/// Creates a repository with an untracked file, a modified file and an ignored file.
fn project() -> TestEnv {
    let env = TestEnv::new();
    env.write(".gitignore", ".env\n*.log\ndata/\nbuild/\nnode_modules/\n");
    env.write("README.md", "# Shop\n");
    env.write("src/lib.py", "x = 1\n");
    env.commit_all();
    env.write("notes.md", NOTES);
    env.write("src/lib.py", EDITED);
    env.write(".env", SETTINGS);
    env
}

/// Sets keys of `[checkpoints]` in the user's configuration.
fn configure(env: &TestEnv, settings: &str) {
    env.write("../.config/fusebox/fusebox.toml", format!("[checkpoints]\n{settings}"));
}

/// Starts a session and its first turn.
fn start(env: &TestEnv) -> Client<'_> {
    let client = Client::new(env, "claude");
    assert_eq!(client.prompt("Tidy up."), Value::Null);
    client
}

/// Simulates a script with the effect `work`. Each has its own name, so none is a repetition.
#[track_caller]
fn script<T>(client: &Client, work: impl FnOnce() -> T) -> Value {
    let mut call = client.shell("");
    call["tool_input"]["command"] = format!("./script {}", client.calls.get()).into();
    assert_eq!(client.pre_tool_use(&call), Value::Null);
    work();
    client.post_tool_use(&call, 0, &call["tool_input"].to_string())
}

/// Simulates a call that replaces the content of a file.
#[track_caller]
fn write_file(client: &Client, path: &str, content: &str) {
    let input = json!({"file_path": client.env.project.join(path), "content": content});
    let call = client.call("Write", input);
    assert_eq!(client.pre_tool_use(&call), Value::Null);
    client.env.write(path, content);
    client.post_tool_use(&call, 0, "");
}

/// Returns the question that a command brings, or an empty string if it passes.
fn question(client: &Client, command: &str) -> String {
    let call = client.shell(command);
    let reply = client.pre_tool_use(&call);
    // A result would count as the user's approval.
    reply.is_null().then(|| client.post_tool_use(&call, 0, command));
    let decision = &reply["hookSpecificOutput"];
    assert_ne!(decision["permissionDecision"], "deny", "{command}: {reply}");
    decision["permissionDecisionReason"].as_str().unwrap_or_default().to_owned()
}

fn notice(reply: &Value) -> &str {
    reply["systemMessage"].as_str().unwrap_or_default()
}

#[track_caller]
fn undo(env: &TestEnv, arguments: &[&str]) -> String {
    env.run_ok(&[&["undo", "--yes"], arguments].concat())
}

fn checkpoints(env: &TestEnv) -> Vec<Value> {
    env.run(&["checkpoints", "--json"]).json()["checkpoints"].as_array().unwrap().clone()
}

/// Returns the id in the last `fusebox undo --to ID` of a message.
fn suggested_checkpoint(message: &str) -> &str {
    message.rsplit("undo --to ").next().unwrap().split('`').next().unwrap()
}

fn remove(env: &TestEnv, path: &str) {
    let path = env.project.join(path);
    fs::remove_file(&path).or_else(|_| fs::remove_dir_all(&path)).unwrap();
}

fn text(env: &TestEnv, path: &str) -> Option<String> {
    fs::read_to_string(env.project.join(path)).ok()
}

/// Returns the mode and the content of every entry under a directory, apart from a repository.
fn tree(root: &Path) -> BTreeMap<PathBuf, (u32, Vec<u8>)> {
    let describe = |entry: walkdir::DirEntry| {
        let content = match fs::read_link(entry.path()) {
            Ok(target) => target.into_os_string().into_encoded_bytes(),
            Err(_) => fs::read(entry.path()).unwrap_or_default(),
        };
        let mode = entry.metadata().unwrap().permissions().mode();
        (entry.path().strip_prefix(root).unwrap().to_owned(), (mode, content))
    };
    let entries = walkdir::WalkDir::new(root).min_depth(1).into_iter();
    let entries = entries.filter_entry(|entry| entry.file_name() != ".git");
    entries.map(|entry| describe(entry.unwrap())).collect()
}

/// Returns the total size of the stored contents.
fn stored_bytes(env: &TestEnv) -> usize {
    tree(&env.project.join(STORE).join("objects")).values().map(|(_, bytes)| bytes.len()).sum()
}

/// Returns bytes that cannot be compressed, and that differ for each seed.
fn noise(seed: u64, kib: usize) -> Vec<u8> {
    let next = |state: &u64| Some(state.wrapping_mul(0x5851_f42d_4c95_7f2d).wrapping_add(1));
    let states = std::iter::successors(Some(seed), next).skip(1);
    states.flat_map(|state| (state ^ state >> 32).to_le_bytes()).take(kib << 10).collect()
}
