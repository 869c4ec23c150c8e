//! Tests for `fusebox undo`.

use std::fs;
use std::os::unix::fs::symlink;
use std::process::Stdio;

use serde_json::json;

use super::{
    EDITED, NOTES, SETTINGS, STORE, checkpoints, configure, noise, project, remove, script, start,
    suggested_checkpoint, text, tree, undo, write_file,
};
use crate::live::{AGENTS, Client, additional_context, refusal_reason};
use crate::test_env::{CommandOutput, TestEnv};

/// Returns a project in which a finished turn has deleted, replaced and created a file.
fn project_after_a_turn() -> TestEnv {
    let env = project();
    let client = start(&env);
    script(&client, || {
        remove(&env, "notes.md");
        env.write(".env", "MODE=\n");
        env.write("src/new/feature.py", "y = 2\n");
    });
    client.finish();
    env
}

#[test]
fn undo_shows_its_plan_and_waits_for_an_answer() {
    let env = project_after_a_turn();
    let before = tree(&env.project);
    let declined = env.run_with_stdin(&["undo"], "n\n");
    let plan = "  restore  .env\n  recreate notes.md\n  remove   src/new/feature.py\nContinue?";
    assert!(declined.code == 0 && declined.stdout.contains(plan), "{declined:#?}");
    env.run(&["undo"]).assert_error("pass --yes");
    assert_eq!(tree(&env.project), before);

    assert!(env.run_with_stdin(&["undo"], "Y\r\n").stdout.contains("Reverted 3 files."));
    assert_eq!(text(&env, ".env").unwrap(), SETTINGS);
    assert!(!env.project.join("src/new").exists());
}

#[test]
fn undo_can_be_undone() {
    let env = project_after_a_turn();
    let (agents, printed) = (tree(&env.project), undo(&env, &[]));
    let users = tree(&env.project);
    assert!(undo(&env, &[]).contains("There is nothing to revert."));

    let printed = undo(&env, &["--to", suggested_checkpoint(&printed)]);
    assert_eq!(tree(&env.project), agents);
    undo(&env, &["--to", suggested_checkpoint(&printed)]);
    assert_eq!(tree(&env.project), users);
    env.run_ok(&["audit"]);
}

#[test]
fn paths_are_relative_to_the_current_directory() {
    let mut env = project_after_a_turn();
    env.project.push("src");
    undo(&env, &["../notes.md", "new/"]);
    let files = ["../notes.md", "new/feature.py", "../.env"].map(|path| text(&env, path));
    assert_eq!(files, [Some(NOTES.to_owned()), None, Some("MODE=\n".to_owned())]);
    env.run(&["undo", "--yes", "notes.md"]).assert_error("notes.md does not exist");
    env.run(&["undo", "--yes", "../.."]).assert_error("is outside the workspace");
    env.run(&["undo", "--to", "nothing"]).assert_error("there is no checkpoint `nothing`");
}

#[test]
fn undo_returns_to_an_earlier_call_or_turn() {
    let env = project();
    let client = start(&env);
    for (turn, version) in [("", "1"), ("", "2"), ("Go on.", "3")] {
        if !turn.is_empty() {
            client.finish();
            client.prompt(turn);
        }
        write_file(&client, "src/lib.py", version);
    }
    client.finish();
    let listed = checkpoints(&env);
    for (index, expected) in [(3, "2"), (2, "1"), (0, EDITED), (4, "2")] {
        undo(&env, &["--to", listed[index]["id"].as_str().unwrap()]);
        assert_eq!(text(&env, "src/lib.py").unwrap(), expected, "{:#}", listed[index]);
    }
}

#[test]
fn green_is_the_last_passing_check() {
    let env = project();
    let client = start(&env);
    env.run(&["undo", "--to", "green"]).assert_error("no check has passed");
    for (version, code, output) in
        [("1", 0, "1 passed"), ("2", 0, "2 passed"), ("3", 1, "1 failed")]
    {
        write_file(&client, "src/lib.py", version);
        let call = client.shell("pytest");
        client.pre_tool_use(&call);
        client.post_tool_use(&call, code, &format!("==== {output} in 0.01s ===="));
    }
    undo(&env, &["--to", "green"]);
    assert_eq!(text(&env, "src/lib.py").unwrap(), "2");
}

#[test]
fn users_changes_are_kept_and_a_shared_file_needs_force() {
    let env = project();
    let client = start(&env);
    write_file(&client, "src/lib.py", "by the agent\n");
    write_file(&client, "docs/new.md", "by the agent\n");
    env.write("README.md", "during the turn\n");
    write_file(&client, "notes.md", "by the agent\n");
    client.finish();
    env.append("src/lib.py", "after the turn\n");
    env.write("docs/mine.md", "after the turn\n");

    let printed = undo(&env, &[]);
    assert!(
        printed.contains("src/lib.py: both the agent and someone else changed it"),
        "{printed}"
    );
    let shared = text(&env, "src/lib.py").unwrap();
    assert_eq!((shared.lines().count(), text(&env, "docs/new.md")), (2, None));

    let printed = undo(&env, &["--force"]);
    let files = ["src/lib.py", "notes.md", "README.md", "docs/mine.md"];
    let expected = [EDITED, NOTES, "during the turn\n", "after the turn\n"];
    assert_eq!(files.map(|path| text(&env, path).unwrap()), expected);
    undo(&env, &["--to", suggested_checkpoint(&printed)]);
    assert_eq!(text(&env, "src/lib.py").unwrap(), shared);
}

#[test]
fn another_sessions_changes_are_kept() {
    let env = project();
    let (first, second) = (start(&env), Client::new(&env, "claude").in_session("s2"));
    second.prompt("Write the docs.");
    write_file(&first, "src/lib.py", "first\n");
    script(&first, || write_file(&second, "README.md", "second\n"));
    for client in [&first, &second] {
        client.finish();
    }
    undo(&env, &["--session", "s1"]);
    assert_eq!(
        ["src/lib.py", "README.md"].map(|path| text(&env, path).unwrap()),
        [EDITED, "second\n"]
    );
    undo(&env, &["--session", "s2"]);
    assert_eq!(text(&env, "README.md").unwrap(), "# Shop\n");
}

#[test]
fn undo_in_a_new_session_points_to_the_last_turn_that_changed_files() {
    let env = project_after_a_turn();
    Client::new(&env, "claude").in_session("s2").prompt("Hello.");
    undo(&env, &["--to", suggested_checkpoint(&undo(&env, &[]))]);
    assert_eq!(text(&env, "notes.md").unwrap(), NOTES);
}

#[test]
fn call_that_was_interrupted_is_undone() {
    let env = project();
    let client = start(&env);
    client.pre_tool_use(&client.shell("./clean"));
    remove(&env, "notes.md");
    undo(&env, &[]);
    assert_eq!(text(&env, "notes.md").unwrap(), NOTES);
}

#[test]
fn undo_works_in_a_worktree_that_the_session_entered() {
    let mut env = project();
    env.git("worktree add -q ../second");
    env.write("../second/draft.md", NOTES);
    start(&env);
    env.project = env.home.join("second");
    script(&Client::new(&env, "claude"), || remove(&env, "draft.md"));
    undo(&env, &[]);
    assert_eq!(text(&env, "draft.md").unwrap(), NOTES);
}

#[test]
fn undo_never_writes_through_a_symlink() {
    for is_agents_link in [true, false] {
        let env = project();
        env.write("../outside/lib.py", "outside\n");
        let (outside, client) = (tree(&env.home.join("outside")), start(&env));
        let link = || {
            symlink("../outside", env.project.join("src")).unwrap();
            symlink("../outside/lib.py", env.project.join("notes.md")).unwrap();
        };
        script(&client, || {
            remove(&env, "src");
            remove(&env, "notes.md");
            is_agents_link.then(link)
        });
        client.finish();
        (!is_agents_link).then(link);
        env.run(&["undo", "--yes"]);
        assert_eq!(env.project.join("src").is_symlink(), !is_agents_link);
        undo(&env, &["--force"]);
        assert_eq!(tree(&env.home.join("outside")), outside);
        assert_eq!(
            ["src/lib.py", "notes.md"].map(|path| text(&env, path).unwrap()),
            [EDITED, NOTES]
        );
    }
}

#[test]
fn killed_undo_leaves_whole_files_and_can_be_repeated() {
    let env = TestEnv::new();
    let names: Vec<_> = (0..300).map(|number| format!("{number:03}")).collect();
    let write_all = |version| names.iter().for_each(|name| env.write(name, name.repeat(version)));
    write_all(5000);
    let (before, client) = (tree(&env.project), start(&env));
    script(&client, || write_all(1));
    client.finish();

    let mut process = env.command(&["undo", "--yes"]).stdout(Stdio::null()).spawn().unwrap();
    while env.read("000").len() == 3 {
        assert!(process.try_wait().unwrap().is_none_or(|status| status.success()));
    }
    process.kill().unwrap();
    process.wait().unwrap();
    assert!(names.iter().all(|name| [3, 15_000].contains(&env.read(name).len())));
    client.pre_tool_use(&client.shell("./next"));
    undo(&env, &[]);
    assert!(tree(&env.project) == before);
}

#[test]
fn file_is_left_alone_if_either_version_is_not_saved() {
    let env = project();
    configure(&env, "max_file_mib = 1");
    env.write("shrinks", noise(1, 2000));
    script(&start(&env), || {
        env.write("shrinks", "small");
        env.write("notes.md", noise(2, 2000));
        remove(&env, ".env");
    });
    let output = env.run(&["undo", "--yes", "--force"]);
    output.assert_error("some files could not be restored");
    for part in ["shrinks: its earlier version is not", "notes.md: its current version cannot"] {
        assert!(output.stdout.contains(part), "{output:#?}");
    }
    assert_eq!(
        ["shrinks", "notes.md", ".env"].map(|path| env.read(path).len()),
        [5, 2000 << 10, 10]
    );
}

#[test]
fn damaged_copy_is_reported_and_not_restored() {
    let env = project_after_a_turn();
    let objects = env.project.join(STORE).join("objects");
    let all = tree(&objects);
    let find = |text: &str| all.iter().find(|(_, (_, bytes))| bytes.ends_with(text.as_bytes()));
    fs::write(objects.join(find(SETTINGS).unwrap().0), &find(NOTES).unwrap().1.1).unwrap();
    env.run(&["undo", "--yes"]).assert_error("cannot restore .env: the saved copy is damaged");
    assert_eq!([".env", "notes.md"].map(|path| text(&env, path).unwrap()), ["MODE=\n", NOTES]);
}

#[test]
fn commits_stay_and_the_command_to_drop_them_is_printed() {
    let env = project();
    let head = || CommandOutput::capture(env.program("git").args(["rev-parse", "HEAD"]), "").stdout;
    let (first, client) = (head(), start(&env));
    client.run("./release", || {
        env.write("README.md", "# Released\n");
        env.git("commit -qam release");
    });
    let (second, printed) = (head(), undo(&env, &[]));
    assert!(printed.contains("The agent added 1 commit"), "{printed}");
    assert_eq!((head(), text(&env, "README.md").unwrap()), (second, "# Shop\n".to_owned()));
    env.git(printed.lines().last().unwrap().trim().strip_prefix("git ").unwrap());
    assert_eq!((head(), text(&env, "src/lib.py").unwrap()), (first, EDITED.to_owned()));
}

#[test]
fn agent_may_look_at_checkpoints_but_cannot_undo() {
    let env = project_after_a_turn();
    let client = Client::new(&env, "claude").in_session("s2");
    let is_refused = |line| refusal_reason(&client.pre_tool_use(&client.shell(line))).is_some();
    assert_eq!(
        ["fusebox undo -y", "fusebox diff", "fusebox checkpoints"].map(is_refused),
        [true, false, false]
    );

    // A script hides the command from the policies, but it is still a child of the client.
    let payload = Client::new(&env, "claude").payload("UserPromptSubmit", json!({"prompt": "Go."}));
    let session = r#""$0" hook claude; id=$1; "$0" diff $id; "$0" undo --yes --to $id; exit $?"#;
    symlink(crate::services::find_program("sh"), env.home.join("claude")).unwrap();
    let mut agent = env.program(env.home.join("claude"));
    agent.args(["-c", session, env!("CARGO_BIN_EXE_fusebox")]);
    agent.arg(checkpoints(&env)[0]["id"].as_str().unwrap());
    let output = CommandOutput::capture(&mut agent, payload.to_string());
    output.assert_error("run it in your own terminal");
    assert!(
        output.stdout.contains("modified .env") && !output.stdout.contains("MODE"),
        "{output:#?}"
    );
}

#[test]
fn model_is_told_once_which_files_went_back() {
    for agent in AGENTS {
        let env = project();
        let client = Client::new(&env, agent);
        client.prompt("Tidy up.");
        script(&client, || remove(&env, "notes.md"));
        client.finish();
        undo(&env, &[]);
        let reply = client.prompt("Try again.");
        assert!(additional_context(&reply).contains("earlier state: notes.md"), "{reply}");
        assert_eq!(additional_context(&client.run("ls", || ())), "");
    }
}

#[test]
fn program_of_the_project_that_is_named_like_a_read_only_one_can_be_undone() {
    let env = project();
    start(&env).run("bin/w", || remove(&env, "notes.md"));
    env.run_ok(&["undo", "--yes"]);
    assert_eq!(env.read("notes.md"), NOTES.as_bytes());
}
