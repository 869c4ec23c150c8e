//! Tests for `fusebox checkpoints` and `fusebox diff`, and for checkpoints in reports.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};

use super::{
    EDITED, checkpoints, notice, project, remove, script, start, suggested_checkpoint, text, undo,
    write_file,
};
use crate::live::Client;

#[test]
fn checkpoints_are_listed_with_their_prompt_or_command_and_files() {
    let env = project();
    assert!(env.run_ok(&["checkpoints"]).contains("There are no checkpoints"));
    let client = start(&env);
    client.run("ls", || ());
    client.run("rm notes.md", || remove(&env, "notes.md"));
    client.run("./generate", || env.write("\u{1b}[2J.txt", ""));

    let listed = checkpoints(&env);
    assert!(listed[0]["time"].as_str().unwrap().parse::<jiff::Timestamp>().is_ok());
    let deleted = json!({"path": "notes.md", "kind": "deleted"});
    let added = json!({"path": "\u{1b}[2J.txt", "kind": "added"});
    let summary = |entry: &Value| json!([entry["kind"], entry["label"], entry["files"]]);
    let expected = [
        json!(["turn", "Tidy up.", [added, deleted]]),
        json!(["call", "rm notes.md", [deleted]]),
        json!(["call", "./generate", [added]]),
    ];
    assert_eq!(listed.iter().map(summary).collect::<Vec<_>>(), expected);
    let printed = env.run_ok(&["checkpoints"]);
    assert!(printed.contains(listed[1]["id"].as_str().unwrap()) && !printed.contains('\u{1b}'));
}

#[test]
fn diff_shows_only_what_the_agent_changed() {
    let env = project();
    let client = start(&env);
    write_file(&client, "README.md", "# An earlier turn\n");
    client.finish();
    client.prompt("Go on.");
    script(&client, || {
        remove(&env, "notes.md");
        env.write(".env", "MODE=\u{1b}[2J\n");
        env.write("logo.png", b"\0\x01");
        env.write("src/lib.py", EDITED.replace('1', "2"));
        for (path, mode) in [("logo.png", 0o644), ("src/lib.py", 0o755)] {
            fs::set_permissions(env.project.join(path), Permissions::from_mode(mode)).unwrap();
        }
    });
    client.finish();
    env.append("src/lib.py", "by the user\n");
    // The default mode of a file depends on the umask.
    insta::assert_snapshot!(env.run_ok(&["diff"]).replace("100664", "100644"));
    let first = checkpoints(&env).remove(0);
    assert!(env.run_ok(&["diff", first["id"].as_str().unwrap()]).contains("+# An earlier turn"));
}

#[test]
fn halt_and_reports_name_the_checkpoint_to_return_to() {
    let env = project();
    let client = Client::strict(&env, "claude");
    client.prompt("Fix it.");
    write_file(&client, "src/lib.py", "good\n");
    let check = client.shell("pytest");
    client.pre_tool_use(&check);
    client.post_tool_use(&check, 0, "==== 1 passed in 0.01s ====");
    write_file(&client, "src/lib.py", "bad\n");
    let reply = [(); 3].map(|()| client.run_failing_command());
    let message = notice(&reply[2]);
    assert!(message.contains("To return to the last passing check"), "{message}");

    let id = suggested_checkpoint(message);
    for format in [&[][..], &["--json"], &["--markdown"], &["--html"]] {
        assert!(env.run_ok(&[&["report"], format].concat()).contains(id), "{format:?}");
    }
    undo(&env, &["--to", id]);
    assert_eq!(text(&env, "src/lib.py").unwrap(), "good\n");
}
