//! A guard that fails says so and refuses calls, but never a prompt or a finish.

use std::fs;

use serde_json::{Value, json};

use super::{AGENTS, Client, refusal, reply_of};
use crate::world::{World, start};

#[track_caller]
fn assert_fails_closed(client: &Client, cause: &str) {
    let reply = client.before(&client.shell("ls"));
    let reason = refusal(&reply).unwrap_or_default();
    assert!(reason.contains(cause) && reason.contains("fusebox doctor"), "{reply:#}");
    for reply in [client.prompt("Hello?"), client.send("Stop", json!({}))] {
        assert_eq!(reply.as_object().unwrap().keys().collect::<Vec<_>>(), ["systemMessage"]);
    }
}

#[test]
fn a_broken_configuration() {
    for agent in AGENTS {
        let world = World::new();
        world.write("my.toml", "[policy.budget]\nmax_ussd = 1");
        let client = Client { flags: vec!["--config", "my.toml"], ..Client::new(&world, agent) };
        assert_fails_closed(&client, "did you mean `max_usd`?");
        world.run(&["off"]);
        assert!(!client.is_refused());
    }
}

#[test]
fn a_journal_that_cannot_be_opened() {
    let world = World::new();
    let client = Client::new(&world, "claude");
    assert!(!client.is_refused());
    world.journal().execute_batch("UPDATE journal SET version = 99").unwrap();
    assert_fails_closed(&client, "it has schema version 99");
    fs::remove_dir_all(world.home.join(".local")).unwrap();
    world.write("../.local/state/fusebox/journal.db", "not a database");
    assert_fails_closed(&client, "cannot open the journal");
}

#[test]
fn a_full_disk() {
    let world = World::new();
    let client = Client::new(&world, "claude");
    assert!(!client.is_refused());
    let mut limited = world.program("sh");
    limited.args([
        "-c",
        "trap '' XFSZ; ulimit -f 1; exec $0 hook claude",
        env!("CARGO_BIN_EXE_fusebox"),
    ]);
    let reply = reply_of(start(
        &mut limited,
        client.payload("PreToolUse", client.shell("pwd")).to_string(),
    ));
    assert!(refusal(&reply).unwrap().contains("the journal"), "{reply}");
    assert_eq!(client.status()["tool_calls"], 1);
}

#[test]
fn our_own_deadline() {
    let world = World::new();
    let mut hook = world.command(&["hook", "codex", "--deadline", "0"]).spawn().unwrap();
    let _input_that_never_ends = hook.stdin.take();
    assert!(refusal(&reply_of(hook)).unwrap().contains("no decision in 0 seconds"));
}

#[test]
fn bad_input_refuses_what_is_or_may_be_a_call() {
    let world = World::new();
    for agent in AGENTS {
        let client = Client::new(&world, agent);
        let call = |fields| client.payload("PreToolUse", fields).to_string();
        for (input, cause) in [
            (String::new(), "not a JSON object"),
            ("[]".to_owned(), "not a JSON object"),
            ("{}".to_owned(), "no `hook_event_name`"),
            ("{\"a\": tru".to_owned(), "not valid: EOF"),
            (call(json!({})), "names no tool"),
            (call(json!({"session_id": null})), "no `session_id`"),
            (call(json!({"tool_input": "x".repeat(33 << 20)})), "larger than 32 MiB"),
        ] {
            let reply = client.send_raw(input);
            assert!(refusal(&reply).unwrap().contains(cause), "{reply}");
        }
        let finish = client.payload("Stop", json!({"a": 1}));
        let name = if agent == "gemini" { "AfterAgent" } else { "Stop" };
        let flagged = Client { flags: vec!["--event", name], ..Client::new(&world, agent) };
        for reply in [
            client.send_raw(finish.to_string().trim_end_matches("1}")),
            flagged.send_raw("garbage"),
        ] {
            assert!(refusal(&reply).is_none() && reply["systemMessage"].is_string(), "{reply}");
        }
    }
}

#[test]
fn what_is_merely_unknown_is_no_failure() {
    let world = World::new();
    for agent in AGENTS {
        let client = Client::new(&world, agent);
        let mut call = client.call("Teleport", json!([1]));
        (call["permission_mode"], call["model"], call["novel"]) =
            (json!("novel"), json!({"id": 1}), json!({}));
        assert_eq!(client.before(&call), Value::Null);
        assert_eq!(client.send("Novel", json!({})), Value::Null);
        assert_eq!(
            client.send("SessionStart", json!({"source": "novel", "transcript_path": null})),
            Value::Null
        );
        let half_an_emoji = client
            .payload("PreToolUse", client.shell("echo HALF"))
            .to_string()
            .replace("HALF", r"\ud83d");
        assert_eq!(client.send_raw(format!("\u{feff}{half_an_emoji}\r\n")), Value::Null);
    }
}

#[test]
fn wrong_arguments_refuse_a_call_and_trap_nobody() {
    let world = World::new();
    let client = Client { flags: vec!["--no-such-flag"], ..Client::new(&world, "claude") };
    assert_fails_closed(&client, "--no-such-flag");
}

#[test]
fn a_damaged_journal_has_a_cure_and_a_way_out() {
    let world = World::new();
    world.run(&["init", "claude"]);
    for ending in ["", "-wal"] {
        world.write(format!("../.local/state/fusebox/journal.db{ending}"), "damaged ".repeat(1000));
    }
    assert_fails_closed(&Client::new(&world, "claude"), "move it and its `-wal` file away");
    assert!(world.run(&["init", "--undo"]).stdout.contains("remove hooks"));
}
