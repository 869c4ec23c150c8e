//! A failing hook reports the failure and refuses calls, but never refuses a prompt or a finish.

use std::fs;

use serde_json::{Value, json};

use super::{AGENTS, Client, refusal_reason, wait_for_reply};
use crate::test_env::{TestEnv, spawn};

#[track_caller]
fn assert_fails_closed(client: &Client, cause: &str) {
    let reply = client.pre_tool_use(&client.shell("ls"));
    let reason = refusal_reason(&reply).unwrap_or_default();
    assert!(reason.contains(cause) && reason.contains("fusebox doctor"), "{reply:#}");
    for reply in [client.prompt("Hello?"), client.send("Stop", json!({}))] {
        assert_eq!(reply.as_object().unwrap().keys().collect::<Vec<_>>(), ["systemMessage"]);
    }
}

#[test]
fn hook_fails_closed_when_the_configuration_is_invalid() {
    for agent in AGENTS {
        let env = TestEnv::new();
        env.write("my.toml", "[policy.budget]\nmax_ussd = 1");
        let client = Client { flags: vec!["--config", "my.toml"], ..Client::new(&env, agent) };
        assert_fails_closed(&client, "did you mean `max_usd`?");
        env.run(&["off"]);
        assert!(!client.is_refused());
    }
}

#[test]
fn hook_fails_closed_when_the_journal_cannot_be_opened() {
    let env = TestEnv::new();
    let client = Client::new(&env, "claude");
    assert!(!client.is_refused());
    env.journal().execute_batch("UPDATE journal SET version = 99").unwrap();
    assert_fails_closed(&client, "it has schema version 99");
    fs::remove_dir_all(env.home.join(".local")).unwrap();
    env.write("../.local/state/fusebox/journal.db", "not a database");
    assert_fails_closed(&client, "cannot open the journal");
}

#[test]
fn hook_fails_closed_when_the_disk_is_full() {
    let env = TestEnv::new();
    let client = Client::new(&env, "claude");
    assert!(!client.is_refused());
    let mut limited = env.program("sh");
    limited.args([
        "-c",
        "trap '' XFSZ; ulimit -f 1; exec $0 hook claude",
        env!("CARGO_BIN_EXE_fusebox"),
    ]);
    let reply = wait_for_reply(spawn(
        &mut limited,
        client.payload("PreToolUse", client.shell("pwd")).to_string(),
    ));
    assert!(refusal_reason(&reply).unwrap().contains("the journal"), "{reply}");
    assert_eq!(client.status()["tool_calls"], 1);
}

#[test]
fn hook_fails_closed_when_its_deadline_passes() {
    let env = TestEnv::new();
    let mut hook = env.command(&["hook", "codex", "--deadline", "0"]).spawn().unwrap();
    let _input_that_never_ends = hook.stdin.take();
    assert!(refusal_reason(&wait_for_reply(hook)).unwrap().contains("no decision in 0 seconds"));
}

#[test]
fn invalid_payload_is_refused_only_if_it_may_be_a_call() {
    let env = TestEnv::new();
    for agent in AGENTS {
        let client = Client::new(&env, agent);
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
            assert!(refusal_reason(&reply).unwrap().contains(cause), "{reply}");
        }
        let finish = client.payload("Stop", json!({"a": 1}));
        let name = if agent == "gemini" { "AfterAgent" } else { "Stop" };
        let flagged = Client { flags: vec!["--event", name], ..Client::new(&env, agent) };
        for reply in [
            client.send_raw(finish.to_string().trim_end_matches("1}")),
            flagged.send_raw("garbage"),
        ] {
            assert!(
                refusal_reason(&reply).is_none() && reply["systemMessage"].is_string(),
                "{reply}"
            );
        }
    }
}

#[test]
fn unrecognized_payload_content_is_tolerated() {
    let env = TestEnv::new();
    for agent in AGENTS {
        let client = Client::new(&env, agent);
        let mut call = client.call("Teleport", json!([1]));
        (call["permission_mode"], call["model"], call["novel"]) =
            (json!("novel"), json!({"id": 1}), json!({}));
        assert_eq!(client.pre_tool_use(&call), Value::Null);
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
fn hook_fails_closed_when_its_arguments_are_invalid() {
    let env = TestEnv::new();
    let client = Client { flags: vec!["--no-such-flag"], ..Client::new(&env, "claude") };
    assert_fails_closed(&client, "--no-such-flag");
}

#[test]
fn user_can_recover_from_a_damaged_journal() {
    let env = TestEnv::new();
    env.run(&["init", "claude"]);
    for ending in ["", "-wal"] {
        env.write(format!("../.local/state/fusebox/journal.db{ending}"), "damaged ".repeat(1000));
    }
    assert_fails_closed(&Client::new(&env, "claude"), "move it and its `-wal` file away");
    assert!(env.run(&["init", "--undo"]).stdout.contains("remove hooks"));
}
