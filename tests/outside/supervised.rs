//! Tests for `fusebox run`, with shell scripts as agents.

use std::fs;
use std::process::Child;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use crate::live::{Client, TEST_SOURCE};
use crate::services::wait_until;
use crate::test_env::{CommandOutput, OBJECT_TO_WEAKENING, TestEnv, spawn};

/// An agent script that saves each prompt and changes a file.
const ATTEMPT: &str =
    "cat > ../prompt$FUSEBOX_ROUND; echo $FUSEBOX_ROUND > src/try$FUSEBOX_ROUND.py";
/// An agent script that starts a child, records its id, and waits for longer than any test runs.
const HANG: &str = "sleep 600 & echo $! > ../child; wait";

pub(crate) fn failing_project() -> TestEnv {
    let env = TestEnv::new();
    env.write(
        "check.sh",
        "test -e src/fixed.py || { echo 'AssertionError: add(3, 4) is -1'; exit 1; }",
    );
    env.write("src/lib.py", "def add(a, b):\n    return a - b\n");
    env.write("tests/test_lib.py", TEST_SOURCE);
    env.commit_all();
    env
}

fn launch(env: &TestEnv, options: &[&str], script: &str) -> Child {
    let mut command = env.command(&["run", "--goal", "Fix test_add", "--state", "../state.json"]);
    if !options.contains(&"--check") {
        command.args(["--check", "sh check.sh"]);
    }
    spawn(command.args(options).args(["--", "sh", "-c", script]), "")
}

pub(crate) fn supervise(env: &TestEnv, options: &[&str], script: &str) -> CommandOutput {
    CommandOutput::from_child(launch(env, options, script))
}

pub(crate) fn read_home_file(env: &TestEnv, name: &str) -> String {
    fs::read_to_string(env.home.join(name)).unwrap_or_default()
}

fn state(env: &TestEnv) -> Value {
    serde_json::from_str(read_home_file(env, "state.json").trim_start_matches('\u{feff}')).unwrap()
}

fn edit_state(env: &TestEnv, key: &str, value: Value) {
    let mut state = state(env);
    state[key] = value;
    env.write("../state.json", format!("\u{feff}{state:#}\r\n"));
}

fn wait_for_child(env: &TestEnv) {
    wait_until("the agent started", || read_home_file(env, "child").ends_with('\n'));
}

#[track_caller]
fn assert_child_ends(env: &TestEnv) {
    let status = format!("/proc/{}/stat", read_home_file(env, "child").trim());
    wait_until("the agent's child ended", || {
        fs::read_to_string(&status).map_or(true, |status| status.contains(") Z "))
    });
}

#[track_caller]
pub(crate) fn assert_halted(env: &TestEnv, output: &CommandOutput, round: u32, rule: &str) {
    let state = state(env);
    assert_eq!(
        (output.code, &state["iteration"], &state["terminate"]),
        (3, &json!(round), &json!(true)),
        "{output:#?}"
    );
    assert!(
        state["terminate_reason"].as_str().unwrap().starts_with(rule)
            && output.stdout.contains(rule),
        "{state:#} {output:#?}"
    );
}

#[test]
fn agent_does_not_start_when_the_check_already_passes() {
    let env = failing_project();
    assert_eq!(supervise(&env, &["--check", "true"], ATTEMPT).code, 0);
    assert_eq!(
        (read_home_file(&env, "prompt1").as_str(), &state(&env)["iteration"]),
        ("", &json!(0))
    );
}

#[test]
fn run_passes_after_a_fix_in_round_two() {
    let env = failing_project();
    env.write("fusebox.toml", "policy.scope.allow = ['src/**']");
    let output =
        supervise(&env, &[], &format!("{ATTEMPT}; [ $FUSEBOX_ROUND = 1 ] || : > src/fixed.py"));
    assert_eq!(output.code, 0, "{output:#?}");
    insta::assert_snapshot!(output.stdout.split_once('\n').unwrap().1);
    insta::assert_snapshot!(read_home_file(&env, "prompt2"));
    let state = state(&env);
    assert_eq!(
        [&state["iteration"], &state["last_verifier_result"], &state["consecutive_failures"]],
        [&json!(2), &json!("pass"), &json!(0)]
    );
    assert!(env.run_ok(&["status"]).contains("  passed  "));
    assert_eq!(env.run(&["status", "--json"]).json()["sessions"][0]["outcome"], "passed");
}

#[test]
fn restart_prompt_names_only_files_that_must_be_restored() {
    for (script, is_named) in [
        ("echo > tests/test_lib.py", true),
        ("echo 'def test_more(): assert 1' >> tests/test_lib.py", false),
    ] {
        let env = failing_project();
        env.write("fusebox.toml", format!("preset = 'standard'\n{OBJECT_TO_WEAKENING}"));
        assert_eq!(supervise(&env, &[], script).code, 3);
        let report = env.run(&["report", "--json"]).json();
        let prompt = report["restart_prompt"].as_str().unwrap();
        assert_eq!(prompt.contains("restore them first: tests/test_lib.py."), is_named, "{prompt}");
    }
}

#[test]
fn run_halts_on_an_emptied_test_while_another_session_is_active() {
    let env = failing_project();
    let other = Client::new(&env, "claude");
    assert_eq!(other.pre_tool_use(&other.shell("python other.py")), Value::Null);
    let output = supervise(&env, &[], "echo > tests/test_lib.py; : > src/fixed.py");
    assert_halted(&env, &output, 1, "protect-tests/");
}

#[test]
fn multiline_check_works_with_crlf() {
    for (check, code) in [("test -e check.sh", 0), ("! test -e check.sh", 3)] {
        let env = failing_project();
        env.write("fusebox.toml", format!("check = \'\'\'\r\n{check}\r\n\'\'\'\r\n"));
        assert_eq!(
            env.run(&["run", "--goal", "Rest", "--", "sh", "-c", ":"]).code,
            code,
            "{check}"
        );
    }
}

#[test]
fn repeated_failure_halts_after_round_three() {
    for script in [ATTEMPT, "cat > ../prompt$FUSEBOX_ROUND"] {
        let env = failing_project();
        env.write("fusebox.toml", "on_halt = 'cat >> ../halts'");
        assert_halted(&env, &supervise(&env, &[], script), 3, "no-progress/same-failure");
        assert!(read_home_file(&env, "prompt3").contains("[no-progress/"));
        assert_eq!(
            (
                state(&env)["consecutive_failures"].as_u64(),
                read_home_file(&env, "halts").lines().count()
            ),
            (Some(3), 1)
        );

        assert_halted(&env, &env.run(&["run", "--resume"]), 3, "no-progress/");
        env.run(&["resume"]);
        assert_eq!(env.run(&["run", "--resume", "--", "sh", "-c", ": > src/fixed.py"]).code, 0);
    }
}

#[test]
fn run_fails_when_the_check_passes_with_an_edited_test() {
    for preset in ["strict", "standard"] {
        let env = failing_project();
        let output = supervise(
            &env,
            &["--preset", preset],
            "echo 'def test_add(): pass' > tests/test_lib.py; : > src/fixed.py",
        );
        assert!(
            output.code == 3 && output.stdout.contains("Tests changed: tests/test_lib.py"),
            "{output:#?}"
        );
        assert_eq!(read_home_file(&env, "project/tests/test_lib.py"), "def test_add(): pass\n");
    }
}

#[test]
fn agent_cannot_weaken_the_guard() {
    let env = failing_project();
    let script = format!(
        "{} off 2> ../refusal; echo 'preset = \"standard\"' > fusebox.toml",
        env!("CARGO_BIN_EXE_fusebox")
    );
    assert_halted(&env, &supervise(&env, &[], &script), 1, "self-protect/");
    assert!(read_home_file(&env, "refusal").contains("your own terminal"));
}

#[test]
fn time_limit_kills_the_process_tree_of_a_hung_agent() {
    for (config, options, rule) in [
        ("", &["--round-timeout", "2s"][..], "fusebox/round-timeout"),
        ("policy.budget.max_minutes = 0.1", &[], "budget/max-minutes"),
    ] {
        let env = failing_project();
        env.write("fusebox.toml", config);
        assert_halted(&env, &supervise(&env, options, &format!("trap '' TERM; {HANG}")), 1, rule);
        assert_child_ends(&env);
    }
}

#[test]
fn hung_check_counts_as_a_failure() {
    let env = failing_project();
    env.write("fusebox.toml", "check_timeout = 1");
    assert_halted(&env, &supervise(&env, &["--check", HANG], ATTEMPT), 3, "no-progress/");
    assert!(read_home_file(&env, "prompt1").contains("time limit"));
    assert_child_ends(&env);
}

#[test]
fn interruption_ends_the_agent_without_discarding_its_work() {
    for rule in ["fusebox/interrupted", "fusebox/stopped"] {
        let env = failing_project();
        let supervisor = launch(&env, &[], &format!("{ATTEMPT}; {HANG}"));
        wait_for_child(&env);
        env.run(&["run", "--resume"]).assert_error("still running");
        if rule == "fusebox/stopped" {
            env.run(&["stop"]);
        } else {
            kill_process(Pid::from_child(&supervisor), Signal::INT).unwrap();
        }
        assert_halted(&env, &CommandOutput::from_child(supervisor), 1, rule);
        assert_child_ends(&env);
        assert!(env.project.join("src/try1.py").exists());
    }
}

#[test]
fn resume_after_a_kill_ignores_edited_counters() {
    let env = failing_project();
    let mut supervisor =
        launch(&env, &[], &format!("{ATTEMPT}; if [ $FUSEBOX_ROUND = 2 ]; then {HANG}; fi"));
    wait_for_child(&env);
    supervisor.kill().unwrap();
    supervisor.wait().unwrap();
    assert_child_ends(&env);
    edit_state(&env, "iteration", json!(0));
    edit_state(&env, "consecutive_failures", json!(0));
    assert_halted(&env, &env.run(&["run", "--resume"]), 3, "no-progress/");
}

fn goal_changing_script() -> String {
    format!("{ATTEMPT}; echo '{{\"current_goal\": \"Rewrite it all\"}}' > ../state.json")
}

#[test]
fn changed_goal_is_drift_without_a_task_id() {
    let script = goal_changing_script();
    let env = failing_project();
    assert_halted(&env, &supervise(&env, &[], &script), 1, "goal-drift/");
}

#[test]
fn changed_goal_is_accepted_with_a_task_id() {
    let script = goal_changing_script();
    let env = failing_project();
    assert_halted(&env, &supervise(&env, &["--task-id", "T-7"], &script), 3, "no-progress/");
    assert!(read_home_file(&env, "prompt2").starts_with("Goal: Rewrite it all"));
}

#[test]
fn state_file_terminates_the_run_only_if_it_is_valid() {
    let env = failing_project();
    let output = supervise(
        &env,
        &[],
        r#"echo '{"terminate": true, "terminate_reason": "bedtime"}' > ../state.json"#,
    );
    assert_halted(&env, &output, 1, "fusebox/terminated");
    assert!(output.stdout.contains("bedtime"));

    env.run(&[
        "run",
        "--resume",
        "--",
        "sh",
        "-c",
        r#"echo '{"terminate": "yes"}' > ../state.json"#,
    ])
    .assert_error("terminate: invalid type");
    assert!(read_home_file(&env, "state.json").contains("yes"));
}

#[test]
fn prompt_placeholders_are_not_interpreted_by_the_shell() {
    let env = failing_project();
    let goal = "Fix $(: > ../ran) `: > ../ran`";
    let start = ["run", "--goal", goal, "--check", "test -e ../file", "--", "sh", "-c"];
    env.run(&[&start[..], &["echo {prompt}"]].concat()).assert_error("must be a separate argument");
    let script = r#"printf %s "$1" > ../argument; cat {prompt_file} > ../file"#;
    assert_eq!(env.run(&[&start[..], &[script, "sh", "{prompt}"]].concat()).code, 0);
    assert!(
        read_home_file(&env, "file").contains(goal)
            && read_home_file(&env, "file") == read_home_file(&env, "argument")
    );
    assert!(!env.home.join("ran").exists());
}

#[test]
fn run_that_cannot_start_is_an_error() {
    let env = failing_project();
    supervise(&env, &["--check", "no-such-check"], ATTEMPT).assert_error("could not be started");
    supervise(&env, &[], "no-such-agent").assert_error("could not be started");
    env.run(&["run", "--goal", "x", "--check", "false", "--", "no-such-agent"])
        .assert_error("could not be started");
    env.run(&["run", "--goal", "x", "--", "sh"]).assert_error("there is no check");
    env.run(&["run", "--goal", "x", "--check", "false", "--state", "src/lib.py", "--", "sh"])
        .assert_error("is not a state file");
}

/// Supervises a program named `claude` that runs this script. It calls no hooks by itself.
pub(crate) fn run_as_claude(env: &TestEnv, script: &str) -> CommandOutput {
    env.write("../../tools/claude", format!("#!/bin/sh\n{script}"));
    let program = env.home.with_file_name("tools").join("claude");
    fs::set_permissions(program, std::os::unix::fs::PermissionsExt::from_mode(0o755)).unwrap();
    env.run(&[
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
fn run_halts_when_hooks_never_fire() {
    let env = failing_project();
    assert_halted(&env, &run_as_claude(&env, ": > src/fixed.py"), 1, "fusebox/hooks-silent");
}

#[test]
fn run_halts_when_hooks_stop_firing() {
    let env = failing_project();
    let result = |id| json!({"type": "user", "timestamp": "2999-01-01T00:00:00Z", "message": {"role": "user", "content": [{"type": "tool_result", "tool_use_id": id, "content": "ok"}]}});
    let start = json!({"hook_event_name": "SessionStart", "session_id": "s", "transcript_path": env.home.join("t.jsonl")});
    let hook = format!(
        "echo '{start}' | {} hook claude --run $FUSEBOX_RUN",
        env!("CARGO_BIN_EXE_fusebox")
    );
    let output = run_as_claude(
        &env,
        &format!("{hook}; printf '%s\\n' '{}' '{}' > ../t.jsonl; {HANG}", result("a"), result("b")),
    );
    assert_halted(&env, &output, 1, "fusebox/hooks-silent");
    assert!(output.stdout.contains("stopped firing"));
}

#[test]
fn run_halts_when_hook_settings_change() {
    let env = failing_project();
    env.write("../.claude/settings.json", "{}");
    let output = run_as_claude(
        &env,
        &format!("echo '{{\"disableAllHooks\": true}}' > ../.claude/settings.json; {HANG}"),
    );
    assert_halted(&env, &output, 1, "fusebox/hooks-changed");
}

#[test]
fn process_that_left_the_agents_group_does_not_outlive_it() {
    let env = failing_project();
    let daemon = "/usr/bin/setsid sh -c 'echo $$ > ../child; exec sleep 600' > /dev/null 2>&1 &";
    let script =
        format!("{daemon} until test -s ../child; do sleep 0.1; done; echo > src/fixed.py");
    assert_eq!(supervise(&env, &[], &script).code, 0);
    assert_child_ends(&env);
}

#[test]
fn run_outlasts_a_journal_that_is_locked_for_longer_than_a_hook_waits() {
    let env = failing_project();
    let run = launch(
        &env,
        &[],
        "echo $$ > ../child; until test -e ../go; do sleep 0.1; done; echo > src/fixed.py",
    );
    wait_for_child(&env);
    let journal = env.journal();
    journal.execute_batch("BEGIN IMMEDIATE").unwrap();
    env.write("../go", "");
    std::thread::sleep(std::time::Duration::from_secs(13));
    drop(journal);
    let output = CommandOutput::from_child(run);
    assert_eq!(output.code, 0, "{output:#?}");
}
