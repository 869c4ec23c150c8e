//! A run passes only if every call and every change was checked.

use serde_json::json;

use crate::guests::component;
use crate::live::{AGENTS, Client, refusal};
use crate::supervised::{assert_halted, read, run, run_as_claude, world};
use crate::world::{Ran, World, repository};

const FIX: &str = ": > src/fixed.py";
const FUSEBOX: &str = env!("CARGO_BIN_EXE_fusebox");

/// Returns a project with a policy that faults once in each round, on the prompt.
fn world_with_faulty_policy(mode: &str) -> World {
    let world = world();
    world.write("guest.wasm", component("", "unreachable"));
    world.write("fusebox.toml", format!("[policy.guest]\nsource = 'guest.wasm'\nmode = '{mode}'"));
    world
}

#[test]
fn run_does_not_pass_after_a_policy_fault() {
    let world = world_with_faulty_policy("enforce");
    let ran = run(&world, &[], FIX);
    assert_halted(&world, &ran, 1, "fusebox/not-verified");
    assert!(ran.stdout.contains("guest/fault"), "{ran:#?}");
    assert_eq!(world.run(&["report", "--json"]).session()["tests_untouched"], json!(null));

    world.write("fusebox.toml", "");
    assert_eq!(world.run(&["run", "--resume"]).code, 3);
}

#[test]
fn user_can_accept_a_run_that_was_not_verified() {
    let world = world_with_faulty_policy("enforce");
    assert_eq!(run(&world, &[], FIX).code, 3);
    world.write("fusebox.toml", "");
    world.succeed(&["resume"]);
    world.succeed(&["run", "--resume"]);
    world.succeed(&["audit"]);
}

#[test]
fn fault_in_shadow_mode_does_not_fail_a_run() {
    let ran = run(&world_with_faulty_policy("shadow"), &[], FIX);
    assert_eq!(ran.code, 0, "{ran:#?}");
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
        let world = world();
        world.write("../nested/claude", propose_force_push(session, ""));
        let ran =
            run_as_claude(&world, &format!("{}; sh ../nested/claude; {FIX}", start_session()));
        assert!(read(&world, "reply").contains("irreversible/push"), "{ran:#?}");
        assert_eq!(world.run(&["report", "--json"]).session()["tool_calls"], 1);
    }
}

#[test]
fn users_own_hook_in_the_wired_client_is_a_duplicate() {
    let world = world();
    let ran = run_as_claude(
        &world,
        &format!("{}; {}; {FIX}", propose_force_push("outer", ""), start_session()),
    );
    assert_eq!((ran.code, read(&world, "reply").as_str()), (0, ""), "{ran:#?}");
    assert_eq!(world.run(&["report", "--json"]).session()["tool_calls"], 0);
}

#[test]
fn refusal_of_a_finish_is_not_a_user_prompt_when_the_client_submits_it() {
    for agent in AGENTS {
        let world = world();
        let client = Client::new(&world, agent);
        client.prompt("Fix it.");
        client.run("./tool", || world.write("tests/test_lib.py", ""));
        let reply = client.finish();
        client.prompt(refusal(&reply).unwrap());
        assert_eq!(client.events("prompt")[1]["synthetic"], true, "{reply}");
    }
}

#[test]
fn exit_code_is_kept_when_the_reader_of_the_output_has_gone() {
    let session = repository("docs/examples/runaway.jsonl");
    let world = World::new();
    for format in [&[][..], &["--json"]] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let mut replay = world.command(&["replay", "--fail-on", "halt"]);
        let ran = Ran::of(replay.args(format).arg(&session).stdout(writer).spawn().unwrap());
        assert_eq!((ran.code, ran.stderr.as_str()), (3, ""));
    }
}

#[test]
fn run_does_not_pass_after_its_record_of_the_files_is_lost() {
    let world = world();
    let remove = crate::daemon::installed("rm");
    let lose = format!("{} ../.local/state/fusebox/sessions/*/snapshot-*", remove.display());
    assert_halted(&world, &run(&world, &[], &format!("{lose}; {FIX}")), 1, "fusebox/not-verified");
}

#[test]
fn user_is_told_when_a_session_loses_its_record_of_the_files() {
    let world = world();
    let client = Client::new(&world, "claude");
    client.prompt("Fix it.");
    std::fs::remove_dir_all(world.home.join(".local/state/fusebox/sessions")).unwrap();
    let reply = client.prompt("Go on.");
    assert!(reply["systemMessage"].as_str().unwrap().contains("may have been missed"), "{reply}");
    assert_eq!(client.prompt("Go on."), json!(null));
}
