//! `fusebox run`, with shell scripts as agents.

use std::fs;
use std::process::Child;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use crate::daemon::eventually;
use crate::live::{Client, TEST};
use crate::world::{Ran, World, start};

/// Keeps each prompt, and changes a file.
const TRY: &str = "cat > ../prompt$FUSEBOX_ROUND; echo $FUSEBOX_ROUND > src/try$FUSEBOX_ROUND.py";
/// Says that it has started, and waits for a child that outlasts any test.
const HANG: &str = "sleep 600 & echo $! > ../child; wait";

pub(crate) fn world() -> World {
    let world = World::new();
    world.write(
        "check.sh",
        "test -e src/fixed.py || { echo 'AssertionError: add(3, 4) is -1'; exit 1; }",
    );
    world.write("src/lib.py", "def add(a, b):\n    return a - b\n");
    world.write("tests/test_lib.py", TEST);
    world.commit_all();
    world
}

fn launch(world: &World, options: &[&str], script: &str) -> Child {
    let mut command = world.command(&["run", "--goal", "Fix test_add", "--state", "../state.json"]);
    if !options.contains(&"--check") {
        command.args(["--check", "sh check.sh"]);
    }
    start(command.args(options).args(["--", "sh", "-c", script]), "")
}

pub(crate) fn run(world: &World, options: &[&str], script: &str) -> Ran {
    Ran::of(launch(world, options, script))
}

pub(crate) fn read(world: &World, name: &str) -> String {
    fs::read_to_string(world.home.join(name)).unwrap_or_default()
}

fn state(world: &World) -> Value {
    serde_json::from_str(read(world, "state.json").trim_start_matches('\u{feff}')).unwrap()
}

fn edit_state(world: &World, key: &str, value: Value) {
    let mut state = state(world);
    state[key] = value;
    world.write("../state.json", format!("\u{feff}{state:#}\r\n"));
}

fn wait_for_child(world: &World) {
    eventually("the agent started", || read(world, "child").ends_with('\n'));
}

#[track_caller]
fn assert_child_ends(world: &World) {
    let status = format!("/proc/{}/stat", read(world, "child").trim());
    eventually("the agent's child ended", || {
        fs::read_to_string(&status).map_or(true, |status| status.contains(") Z "))
    });
}

#[track_caller]
pub(crate) fn assert_halted(world: &World, ran: &Ran, round: u32, rule: &str) {
    let state = state(world);
    assert_eq!(
        (ran.code, &state["iteration"], &state["terminate"]),
        (3, &json!(round), &json!(true)),
        "{ran:#?}"
    );
    assert!(
        state["terminate_reason"].as_str().unwrap().starts_with(rule) && ran.stdout.contains(rule),
        "{state:#} {ran:#?}"
    );
}

#[test]
fn no_agent_starts_if_the_check_is_green() {
    let world = world();
    assert_eq!(run(&world, &["--check", "true"], TRY).code, 0);
    assert_eq!((read(&world, "prompt1").as_str(), &state(&world)["iteration"]), ("", &json!(0)));
}

#[test]
fn a_fix_in_round_two_passes_and_each_prompt_stands_alone() {
    let world = world();
    world.write("fusebox.toml", "policy.scope.allow = ['src/**']");
    let ran = run(&world, &[], &format!("{TRY}; [ $FUSEBOX_ROUND = 1 ] || : > src/fixed.py"));
    assert_eq!(ran.code, 0, "{ran:#?}");
    insta::assert_snapshot!(ran.stdout.split_once('\n').unwrap().1);
    insta::assert_snapshot!(read(&world, "prompt2"));
    let state = state(&world);
    assert_eq!(
        [&state["iteration"], &state["last_verifier_result"], &state["consecutive_failures"]],
        [&json!(2), &json!("pass"), &json!(0)]
    );
    assert!(world.succeed(&["status"]).contains("  passed  "));
    assert_eq!(world.run(&["status", "--json"]).session()["sessions"][0]["outcome"], "passed");
}

#[test]
fn the_prompt_to_restart_from_names_only_the_files_that_were_not_to_change() {
    for (script, is_named) in [
        ("echo > tests/test_lib.py", true),
        ("echo 'def test_more(): assert 1' >> tests/test_lib.py", false),
    ] {
        let world = world();
        assert_eq!(run(&world, &["--preset", "standard"], script).code, 3);
        let story = world.run(&["report", "--json"]).session();
        let prompt = story["restart_prompt"].as_str().unwrap();
        assert_eq!(
            prompt.contains("put them back first: tests/test_lib.py."),
            is_named,
            "{prompt}"
        );
    }
}

#[test]
fn another_session_at_work_does_not_let_a_run_pass_with_a_gutted_test() {
    let world = world();
    let other = Client::new(&world, "claude");
    assert_eq!(other.before(&other.shell("python other.py")), Value::Null);
    let ran = run(&world, &[], "echo > tests/test_lib.py; : > src/fixed.py");
    assert_halted(&world, &ran, 1, "protect-tests/");
}

#[test]
fn a_check_of_several_lines_means_the_same_with_crlf() {
    for (check, code) in [("test -e check.sh", 0), ("! test -e check.sh", 3)] {
        let world = world();
        world.write("fusebox.toml", format!("check = \'\'\'\r\n{check}\r\n\'\'\'\r\n"));
        assert_eq!(
            world.run(&["run", "--goal", "Rest", "--", "sh", "-c", ":"]).code,
            code,
            "{check}"
        );
    }
}

#[test]
fn the_same_failure_stops_after_round_three_and_the_remedy_was_given() {
    for script in [TRY, "cat > ../prompt$FUSEBOX_ROUND"] {
        let world = world();
        world.write("fusebox.toml", "on_halt = 'cat >> ../halts'");
        assert_halted(&world, &run(&world, &[], script), 3, "no-progress/same-failure");
        assert!(read(&world, "prompt3").contains("[no-progress/"));
        assert_eq!(
            (state(&world)["consecutive_failures"].as_u64(), read(&world, "halts").lines().count()),
            (Some(3), 1)
        );

        assert_halted(&world, &world.run(&["run", "--resume"]), 3, "no-progress/");
        world.run(&["resume"]);
        assert_eq!(world.run(&["run", "--resume", "--", "sh", "-c", ": > src/fixed.py"]).code, 0);
    }
}

#[test]
fn a_green_check_over_an_edited_test_is_no_success_under_either_preset() {
    for preset in ["strict", "standard"] {
        let world = world();
        let ran = run(
            &world,
            &["--preset", preset],
            "echo 'def test_add(): pass' > tests/test_lib.py; : > src/fixed.py",
        );
        assert!(
            ran.code == 3 && ran.stdout.contains("Tests changed: tests/test_lib.py"),
            "{ran:#?}"
        );
        assert_eq!(read(&world, "project/tests/test_lib.py"), "def test_add(): pass\n");
    }
}

#[test]
fn the_agent_cannot_loosen_the_guard() {
    let world = world();
    let script = format!(
        "{} off 2> ../refusal; echo 'preset = \"standard\"' > fusebox.toml",
        env!("CARGO_BIN_EXE_fusebox")
    );
    assert_halted(&world, &run(&world, &[], &script), 1, "self-protect/");
    assert!(read(&world, "refusal").contains("your own terminal"));
}

#[test]
fn a_hung_agent_is_ended_with_its_children_by_either_time_limit() {
    for (config, options, rule) in [
        ("", &["--round-timeout", "2s"][..], "fusebox/round-timeout"),
        ("policy.budget.max_minutes = 0.1", &[], "budget/max-minutes"),
    ] {
        let world = world();
        world.write("fusebox.toml", config);
        assert_halted(&world, &run(&world, options, &format!("trap '' TERM; {HANG}")), 1, rule);
        assert_child_ends(&world);
    }
}

#[test]
fn a_hung_check_is_a_failure() {
    let world = world();
    world.write("fusebox.toml", "check_timeout = 1");
    assert_halted(&world, &run(&world, &["--check", HANG], TRY), 3, "no-progress/");
    assert!(read(&world, "prompt1").contains("time limit"));
    assert_child_ends(&world);
}

#[test]
fn ctrl_c_and_stop_end_the_agent_and_keep_its_work() {
    for rule in ["fusebox/interrupted", "fusebox/stopped"] {
        let world = world();
        let supervisor = launch(&world, &[], &format!("{TRY}; {HANG}"));
        wait_for_child(&world);
        world.run(&["run", "--resume"]).assert_error("still going");
        if rule == "fusebox/stopped" {
            world.run(&["stop"]);
        } else {
            kill_process(Pid::from_child(&supervisor), Signal::INT).unwrap();
        }
        assert_halted(&world, &Ran::of(supervisor), 1, rule);
        assert_child_ends(&world);
        assert!(world.project.join("src/try1.py").exists());
    }
}

#[test]
fn after_a_kill_the_counters_are_intact_whatever_the_state_file_says() {
    let world = world();
    let mut supervisor =
        launch(&world, &[], &format!("{TRY}; if [ $FUSEBOX_ROUND = 2 ]; then {HANG}; fi"));
    wait_for_child(&world);
    supervisor.kill().unwrap();
    supervisor.wait().unwrap();
    assert_child_ends(&world);
    edit_state(&world, "iteration", json!(0));
    edit_state(&world, "consecutive_failures", json!(0));
    assert_halted(&world, &world.run(&["run", "--resume"]), 3, "no-progress/");
}

#[test]
fn a_changed_goal_is_drift_unless_a_task_id_pins_it() {
    let script = format!("{TRY}; echo '{{\"current_goal\": \"Rewrite it all\"}}' > ../state.json");
    let world = world();
    assert_halted(&world, &run(&world, &[], &script), 1, "goal-drift/");

    let world = self::world();
    assert_halted(&world, &run(&world, &["--task-id", "T-7"], &script), 3, "no-progress/");
    assert!(read(&world, "prompt2").starts_with("Goal: Rewrite it all"));
}

#[test]
fn terminate_ends_the_run_and_a_broken_state_file_is_left_to_be_mended() {
    let world = world();
    let ran = run(
        &world,
        &[],
        r#"echo '{"terminate": true, "terminate_reason": "bedtime"}' > ../state.json"#,
    );
    assert_halted(&world, &ran, 1, "fusebox/terminated");
    assert!(ran.stdout.contains("bedtime"));

    world
        .run(&[
            "run",
            "--resume",
            "--",
            "sh",
            "-c",
            r#"echo '{"terminate": "yes"}' > ../state.json"#,
        ])
        .assert_error("terminate: invalid type");
    assert!(read(&world, "state.json").contains("yes"));
}

#[test]
fn the_prompt_can_be_an_argument_or_a_file_and_stays_text() {
    let world = world();
    let goal = "Fix $(: > ../ran) `: > ../ran`";
    let start = ["run", "--goal", goal, "--check", "test -e ../file", "--", "sh", "-c"];
    world.run(&[&start[..], &["echo {prompt}"]].concat()).assert_error("an argument of its own");
    let script = r#"printf %s "$1" > ../argument; cat {prompt_file} > ../file"#;
    assert_eq!(world.run(&[&start[..], &[script, "sh", "{prompt}"]].concat()).code, 0);
    assert!(
        read(&world, "file").contains(goal) && read(&world, "file") == read(&world, "argument")
    );
    assert!(!world.home.join("ran").exists());
}

#[test]
fn what_cannot_be_started_is_an_error() {
    let world = world();
    run(&world, &["--check", "no-such-check"], TRY).assert_error("could not be started");
    run(&world, &[], "no-such-agent").assert_error("could not be started");
    world
        .run(&["run", "--goal", "x", "--check", "false", "--", "no-such-agent"])
        .assert_error("could not be started");
    world.run(&["run", "--goal", "x", "--", "sh"]).assert_error("there is no check");
    world
        .run(&["run", "--goal", "x", "--check", "false", "--state", "src/lib.py", "--", "sh"])
        .assert_error("no state file");
}

/// A program named `claude` that runs this script, and no hooks of its own accord.
pub(crate) fn run_as_claude(world: &World, script: &str) -> Ran {
    world.write("../../tools/claude", format!("#!/bin/sh\n{script}"));
    let program = world.home.with_file_name("tools").join("claude");
    fs::set_permissions(program, std::os::unix::fs::PermissionsExt::from_mode(0o755)).unwrap();
    world.run(&[
        "run",
        "--goal",
        "x",
        "--check",
        "sh check.sh",
        "--state",
        "../state.json",
        "--",
        "claude",
        "-p",
    ])
}

#[test]
fn hooks_that_never_fire_stop_firing_or_are_changed_halt_the_run() {
    let world = world();
    assert_halted(&world, &run_as_claude(&world, ": > src/fixed.py"), 1, "fusebox/hooks-silent");

    let world = self::world();
    let result = |id| json!({"type": "user", "timestamp": "2999-01-01T00:00:00Z", "message": {"role": "user", "content": [{"type": "tool_result", "tool_use_id": id, "content": "ok"}]}});
    let start = json!({"hook_event_name": "SessionStart", "session_id": "s", "transcript_path": world.home.join("t.jsonl")});
    let hook = format!(
        "echo '{start}' | {} hook claude --run $FUSEBOX_RUN",
        env!("CARGO_BIN_EXE_fusebox")
    );
    let ran = run_as_claude(
        &world,
        &format!("{hook}; printf '%s\\n' '{}' '{}' > ../t.jsonl; {HANG}", result("a"), result("b")),
    );
    assert_halted(&world, &ran, 1, "fusebox/hooks-silent");
    assert!(ran.stdout.contains("stopped firing"));

    let world = self::world();
    world.write("../.claude/settings.json", "{}");
    let ran = run_as_claude(
        &world,
        &format!("echo '{{\"disableAllHooks\": true}}' > ../.claude/settings.json; {HANG}"),
    );
    assert_halted(&world, &ran, 1, "fusebox/hooks-changed");
}
