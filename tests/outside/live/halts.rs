//! Remedies and halts, in each client's words.

use std::fmt::Write;
use std::fs;
use std::os::unix::fs::symlink;

use serde_json::{Value, json};

use super::{AGENTS, Client, context, refusal};
use crate::world::{Ran, World, repository, start};

fn halt(client: &Client) {
    while !client.world.run(&["status", client.session]).stdout.contains(" halt ") {
        client.fail();
    }
}

#[test]
fn each_client_gets_the_replies_that_it_honours() {
    let mut shown = String::new();
    for agent in AGENTS {
        let world = World::new();
        let client = Client::strict(&world, agent);
        let steps = [
            ("a prompt", client.prompt("Fix it.")),
            ("a deny", client.before(&client.weakening())),
            ("a failure", client.fail()),
            ("a remedy", client.fail()),
            ("a halt", client.fail()),
            ("a call after it", client.before(&client.shell("ls"))),
            ("a finish after it", client.send("Stop", json!({}))),
            ("a person's prompt after it", client.prompt("Hello?")),
        ];
        for (what, reply) in steps {
            writeln!(shown, "# {agent}: {what}\n{reply:#}").unwrap();
        }
    }
    insta::assert_snapshot!(shown);
}

#[test]
fn the_captured_sessions_pass_in_silence_and_are_counted() {
    for (agent, calls) in [("claude", 13), ("codex", 6), ("gemini", 9)] {
        let world = World::new();
        world.write("../.config/fusebox/fusebox.toml", "policy.protect-tests.mode = \"shadow\"");
        let client = Client::new(&world, agent);
        for payload in
            fs::read_to_string(repository(&format!("tests/fixtures/payloads/{agent}.jsonl")))
                .unwrap()
                .lines()
        {
            let payload = payload.replace("/home/dev", world.home.to_str().unwrap());
            assert_eq!(client.send_raw(&payload), Value::Null, "{payload}");
        }
        let status = world.run(&["status", "--json"]).session();
        assert_eq!(status["sessions"][0]["tool_calls"], calls, "{agent}");
    }
}

#[test]
fn a_remedy_waits_for_an_event_that_can_carry_it() {
    let world = World::new();
    let client = Client::strict(&world, "gemini");
    let reply =
        json!({"candidates": [{"finishReason": "STOP"}], "usageMetadata": {"promptTokenCount": 9}});
    let spend = json!({"llm_request": {"model": "unheard-of"}, "llm_response": reply});
    assert_eq!(client.send("AfterModel", spend), Value::Null);
    let call = client.shell("ls");
    assert_eq!(client.before(&call), Value::Null);
    assert!(context(&client.after(&call, 0, "a")).contains("[budget/unpriced-model]"));
    assert_eq!(client.fail(), Value::Null);
}

#[test]
fn a_halt_holds_for_siblings_subagents_and_made_up_prompts_until_a_person_speaks() {
    let world = World::new();
    let client = Client::new(&world, "claude");
    halt(&client);
    let mut in_subagent = client.shell("ls");
    in_subagent["agent_id"] = "helper".into();
    assert!(refusal(&client.before(&in_subagent)).unwrap().contains("halted"));
    assert_eq!(client.prompt("<task-notification>done</task-notification>")["continue"], false);
    assert_eq!(client.send("PostToolBatch", json!({"tool_calls": []}))["continue"], false);
    assert!(client.is_refused());
    assert!(!Client { session: "s2", ..Client::new(&world, "claude") }.is_refused());

    assert_eq!(client.prompt("Try another way."), Value::Null);
    assert_eq!(client.fail(), Value::Null);
}

#[test]
fn under_strict_only_resume_lifts_a_halt() {
    for agent in AGENTS {
        let world = World::new();
        let client = Client::strict(&world, agent);
        halt(&client);
        client.prompt("Go on.");
        assert!(client.is_refused());
        assert_eq!(world.run(&["status"]).code, 3);
        assert_eq!(world.run(&["resume"]).stdout, format!("Resumed the {agent} session s1.\n"));
        assert_eq!((world.run(&["status"]).code, client.fail()), (0, Value::Null));
    }
}

#[test]
fn stop_halts_running_and_new_sessions_until_resume() {
    let world = World::new();
    let (running, new) =
        (Client::new(&world, "claude"), Client { session: "s2", ..Client::new(&world, "gemini") });
    assert!(!running.is_refused());
    assert_eq!(world.run(&["stop"]).code, 0);
    running.prompt("Go on.");
    world.run(&["off"]);
    assert!(running.is_refused() && new.is_refused());
    assert_eq!(world.run(&["status"]).code, 3);
    world.run(&["on"]);
    world.run(&["resume"]);
    assert!(!running.is_refused() && !new.is_refused());

    world.run(&["stop", "s2"]);
    new.prompt("Go on.");
    assert!(!running.is_refused() && new.is_refused());
    world.run(&["stop", "s"]).assert_error("2 sessions start with `s`");
}

#[test]
fn off_suspends_the_guard_for_a_while() {
    let world = World::new();
    let client = Client::strict(&world, "claude");
    world.run(&["off", "--for", "30m"]);
    assert_eq!(client.before(&client.weakening()), Value::Null);
    assert!(world.run(&["status"]).stdout.contains("unguarded for 30 minutes more"));
    world.run(&["on"]);
    assert!(refusal(&client.before(&client.weakening())).is_some());
    world.run(&["off", "--for", "0s"]);
    assert!(refusal(&client.before(&client.weakening())).is_some());
    assert_eq!(world.run(&["off", "--for", "soon"]).code, 2);
}

#[test]
fn on_halt_gets_the_decision_once_and_cannot_spoil_the_reply() {
    let world = World::new();
    world.write(
        "fusebox.toml",
        "preset = \"strict\"\non_halt = \"cat >> ../halts; echo stray; exit 9\"",
    );
    world.run(&["trust"]);
    let client = Client::new(&world, "claude");
    let reply = [client.fail(), client.fail(), client.fail()].into_iter().last().unwrap();
    assert!(
        reply["systemMessage"]
            .as_str()
            .unwrap()
            .ends_with("The `on_halt` command failed: exit status: 9"),
        "{reply}"
    );
    assert!(client.is_refused());
    let halt: Value = serde_json::from_slice(&fs::read(world.home.join("halts")).unwrap()).unwrap();
    assert_eq!(
        (&halt["session"], &halt["findings"][0]["rule"]),
        (&json!("s1"), &json!("blind-retry"))
    );
}

/// Runs a script in a shell that goes by a client's name and arguments.
fn as_client(world: &World, name: &str, subcommand: &str, script: &str, input: &Value) -> Ran {
    let program = world.home.join(name);
    symlink("/bin/bash", &program).ok();
    world.write(subcommand, script);
    let mut command = world.program(program.to_str().unwrap());
    Ran::of(start(
        command.arg(subcommand).env("FUSEBOX", env!("CARGO_BIN_EXE_fusebox")),
        input.to_string(),
    ))
}

#[test]
fn a_halt_interrupts_headless_codex_and_no_other_process() {
    let world = World::new();
    let client = Client::new(&world, "codex");
    let script = "trap 'echo interrupted' INT; sh -c '$FUSEBOX hook codex > /dev/null; true'; true";
    let call = client.payload("PreToolUse", client.shell("ls"));
    assert_eq!(as_client(&world, "codex", "exec", script, &call).stdout, "");
    world.run(&["stop"]);
    let interrupted = as_client(&world, "codex", "exec", script, &call);
    assert!(
        interrupted.stdout == "interrupted\n" && interrupted.stderr.contains("fusebox resume"),
        "{interrupted:#?}"
    );
    assert_eq!(as_client(&world, "codex", "resume", script, &call).stdout, "");
    assert_eq!(as_client(&world, "editor", "exec", script, &call).stdout, "");
}

#[test]
fn a_guarded_client_can_tighten_the_guard_but_not_loosen_it() {
    let world = World::new();
    let start = Client::new(&world, "claude").payload("SessionStart", json!({}));
    let script = "$FUSEBOX hook claude; for verb in resume 'approve 1' trust off prune init stop on; do sh -c \"$FUSEBOX $verb\" > /dev/null; echo -n $?; done";
    let ran = as_client(&world, "claude", "work", script, &start);
    assert_eq!(
        (
            ran.stdout.as_str(),
            ran.stderr.matches("was run from inside the claude session s1").count()
        ),
        ("11111100", 6)
    );
    assert_eq!(
        as_client(&world, "claude", "work", "$FUSEBOX resume > /dev/null; echo $?", &start).stdout,
        "0\n"
    );
}
