//! A run passes only if every call and every change was checked.

use serde_json::json;

use crate::guests::component;
use crate::live::{AGENTS, Client, refusal_reason};
use crate::supervised::{assert_halted, failing_project, read_home_file, run_as_claude, supervise};
use crate::test_env::{CommandOutput, TestEnv, repo_path};

const FIX: &str = ": > src/fixed.py";
const FUSEBOX: &str = env!("CARGO_BIN_EXE_fusebox");

/// Returns a project with a policy that faults once in each round, on the prompt.
fn project_with_faulty_policy(mode: &str) -> TestEnv {
    let env = failing_project();
    env.write("guest.wasm", component("", "unreachable"));
    env.write("fusebox.toml", format!("[policy.guest]\nsource = 'guest.wasm'\nmode = '{mode}'"));
    env
}

#[test]
fn run_does_not_pass_after_a_policy_fault() {
    let env = project_with_faulty_policy("enforce");
    let output = supervise(&env, &[], FIX);
    assert_halted(&env, &output, 1, "fusebox/not-verified");
    assert!(output.stdout.contains("guest/fault"), "{output:#?}");
    assert_eq!(env.run(&["report", "--json"]).json()["tests_untouched"], json!(null));

    env.write("fusebox.toml", "");
    assert_eq!(env.run(&["run", "--resume"]).code, 3);
}

#[test]
fn user_can_accept_a_run_that_was_not_verified() {
    let env = project_with_faulty_policy("enforce");
    assert_eq!(supervise(&env, &[], FIX).code, 3);
    env.write("fusebox.toml", "");
    env.run_ok(&["resume"]);
    env.run_ok(&["run", "--resume"]);
    env.run_ok(&["audit"]);
}

#[test]
fn fault_in_shadow_mode_does_not_fail_a_run() {
    let output = supervise(&project_with_faulty_policy("shadow"), &[], FIX);
    assert_eq!(output.code, 0, "{output:#?}");
}

/// Returns a script that sends a force push to a hook, and saves the reply in `../reply`.
fn propose_force_push(session: &str, hook_options: &str) -> String {
    let call = json!({
        "hook_event_name": "PreToolUse", "session_id": session, "tool_use_id": "1",
        "tool_name": "Bash", "tool_input": {"command": "git push --force"},
    });
    format!("echo '{call}' | {FUSEBOX} hook claude {hook_options} > ../reply")
}

fn start_session() -> String {
    let start = json!({"hook_event_name": "SessionStart", "session_id": "outer"});
    format!("echo '{start}' | {FUSEBOX} hook claude --run $FUSEBOX_RUN")
}

#[test]
fn client_started_by_the_agent_is_evaluated_as_part_of_the_run() {
    // With `--continue`, the nested client has the session id of the outer one.
    for session in ["inner", "outer"] {
        let env = failing_project();
        env.write("../nested/claude", propose_force_push(session, ""));
        let output =
            run_as_claude(&env, &format!("{}; sh ../nested/claude; {FIX}", start_session()));
        assert!(read_home_file(&env, "reply").contains("irreversible/push"), "{output:#?}");
        assert_eq!(env.run(&["report", "--json"]).json()["tool_calls"], 1);
    }
}

#[test]
fn users_own_hook_in_the_wired_client_is_a_duplicate() {
    let env = failing_project();
    let output = run_as_claude(
        &env,
        &format!("{}; {}; {FIX}", propose_force_push("outer", ""), start_session()),
    );
    assert_eq!((output.code, read_home_file(&env, "reply").as_str()), (0, ""), "{output:#?}");
    assert_eq!(env.run(&["report", "--json"]).json()["tool_calls"], 0);
}

#[test]
fn refusal_of_a_finish_is_not_a_user_prompt_when_the_client_submits_it() {
    for agent in AGENTS {
        let env = failing_project().objecting_to_weakening();
        let client = Client::new(&env, agent);
        client.prompt("Fix it.");
        client.run("./tool", || env.write("tests/test_lib.py", ""));
        let reply = client.finish();
        client.prompt(refusal_reason(&reply).unwrap());
        assert_eq!(client.events("prompt")[1]["synthetic"], true, "{reply}");
    }
}

#[test]
fn exit_code_is_kept_when_standard_output_is_closed() {
    let session = repo_path("docs/examples/runaway.jsonl");
    let env = TestEnv::new();
    for format in [&[][..], &["--json"]] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let mut replay = env.command(&["replay", "--fail-on", "halt"]);
        let output = CommandOutput::from_child(
            replay.args(format).arg(&session).stdout(writer).spawn().unwrap(),
        );
        assert_eq!((output.code, output.stderr.as_str()), (3, ""));
    }
}

#[test]
fn run_does_not_pass_after_its_snapshot_is_lost() {
    let env = failing_project();
    let remove = crate::services::find_program("rm");
    let delete_snapshot =
        format!("{} ../.local/state/fusebox/sessions/*/snapshot-*", remove.display());
    assert_halted(
        &env,
        &supervise(&env, &[], &format!("{delete_snapshot}; {FIX}")),
        1,
        "fusebox/not-verified",
    );
}

#[test]
fn user_is_told_when_a_session_loses_its_snapshot() {
    let env = failing_project();
    let client = Client::new(&env, "claude");
    client.prompt("Fix it.");
    std::fs::remove_dir_all(env.home.join(".local/state/fusebox/sessions")).unwrap();
    let reply = client.prompt("Go on.");
    assert!(reply["systemMessage"].as_str().unwrap().contains("may have been missed"), "{reply}");
    assert_eq!(client.prompt("Go on."), json!(null));
}
