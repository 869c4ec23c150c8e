//! Tests for `fusebox audit`, on intact journals and on journals that were tampered with.

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::distribution::write_key;
use crate::guests::{DENY, component};
use crate::live::{Client, approval_code, refusal_reason};
use crate::test_env::{CommandOutput, TestEnv};

/// Records 1 to 3 are the configuration, the start and the prompt. Record 4 is a refused call.
fn project_with_session() -> TestEnv {
    let env = TestEnv::new();
    let client = Client::new(&env, "codex");
    client.prompt("Tidy up.");
    let reply = client.pre_tool_use(&client.shell("git reset --hard"));
    env.run_ok(&["approve", approval_code(refusal_reason(&reply).unwrap())]);
    client.run_failing_command();
    env.run_ok(&["stop", "s1"]);
    env.run_ok(&["resume", "s1"]);
    client.run_failing_command();
    env
}

fn record_id_query(number: u32) -> String {
    format!("(SELECT id FROM records WHERE session = 1 AND body ->> 'n' = {number})")
}

#[track_caller]
fn first_violation(env: &TestEnv) -> String {
    let output = env.run(&["audit", "--json"]);
    assert_eq!(output.code, 3, "{output:#?}");
    let violation = &output.json_lines()[0]["breaches"][0];
    format!("{} {}", violation["record"], violation["problem"].as_str().unwrap())
}

/// Changes record 4 and recomputes every hash, as the owner of the file could.
fn forge_record(env: &TestEnv, change: impl Fn(&mut Value)) {
    let (journal, mut previous) = (env.journal(), None);
    for mut record in Client::new(env, "codex").records() {
        if record["n"] == 4 {
            change(&mut record);
        }
        record["previous"] = previous.map_or(record["previous"].take(), Value::String);
        let (body, number) = (record.to_string(), record["n"].as_i64().unwrap());
        journal
            .execute(
                "UPDATE records SET body = ? WHERE session = 1 AND body ->> 'n' = ?",
                (&body, number),
            )
            .unwrap();
        previous = Some(hex::encode(Sha256::digest(body)));
    }
    journal.execute("UPDATE sessions SET head = ?", [previous]).unwrap();
}

#[test]
fn untouched_journal_passes_the_audit() {
    let env = project_with_session();
    let records = Client::new(&env, "codex").records();
    let count = |kind: &str| records.iter().filter(|record| record["record"] == kind).count();
    assert_eq!(["approval", "stop", "resume"].map(count), [1; 3]);
    assert_eq!(env.run(&["audit", "--json"]).json()["decisions"], count("decision"));
    assert!(env.run_ok(&["audit", "s"]).starts_with("Intact: 1 session"));
}

#[test]
fn tampering_is_reported_at_the_first_affected_record() {
    let (fourth, fifth) = (record_id_query(4), record_id_query(5));
    for (sql, violation) in [
        (
            format!("UPDATE records SET body = replace(body, 'hard', 'soft') WHERE id = {fourth}"),
            "4 edited",
        ),
        (format!("UPDATE records SET body = 'junk' WHERE id = {fourth}"), "4 edited"),
        (format!("DELETE FROM records WHERE id = {fourth}"), "4 removed"),
        (format!("DELETE FROM records WHERE session = 1 AND id >= {fifth}"), "5 removed"),
        (format!("UPDATE records SET id = 1000 WHERE id = {fourth}"), "4 reordered"),
        ("DELETE FROM sessions".to_owned(), "1 removed"),
        ("UPDATE blobs SET content = x'00' WHERE length(content) > 100000".to_owned(), "1 edited"),
    ] {
        let env = project_with_session();
        env.journal().execute_batch(&sql).unwrap();
        assert_eq!(first_violation(&env), violation, "{sql}");
    }
}

#[test]
fn rewritten_hash_chain_is_detected_by_reevaluation() {
    let env = project_with_session();
    forge_record(&env, |record| drop(record.as_object_mut().unwrap().shift_remove("decision")));
    assert_eq!(first_violation(&env), "4 decided otherwise");
    let text = env.run(&["audit"]).stdout;
    assert!(
        text.contains("record 4 of the codex session s1") && text.contains("ask irreversible/"),
        "{text}"
    );
}

#[test]
fn audit_uses_recorded_inputs_after_the_originals_are_gone() {
    let env = crate::sandbox::project_with_reader();
    let client = Client::new(&env, "claude");
    env.write("docs/a.md", "as it was");
    client.prompt("docs/a.md");
    env.write("guest.wasm", component("", DENY));
    env.run_ok(&["trust"]);
    assert!(client.is_refused());
    for dir in [env.project.join("docs"), env.home.join(".local/state/fusebox/store")] {
        std::fs::remove_dir_all(dir).unwrap();
    }
    assert!(env.run_ok(&["audit"]).starts_with("Intact"));
}

#[test]
fn export_verifies_on_another_machine_only_if_it_is_authentic() {
    let (env, auditor) = (project_with_session(), TestEnv::new());
    for (name, seed) in [("acme", 1), ("stranger", 2)] {
        write_key(&env, name, seed);
        write_key(&auditor, name, seed);
    }
    let export = |key| {
        env.run_ok(&["audit", "--export", "audit.tar", "--key", key]);
        env.read("audit.tar")
    };
    let verify = |file: &[u8]| {
        auditor.write("audit.tar", file);
        auditor.run(&["audit", "--from", "audit.tar", "--key", "acme.pub"])
    };
    let assert_refused = |output: CommandOutput, cause: &str| {
        assert!(output.code == 3 && output.stderr.contains(cause), "{output:#?}")
    };

    let mut file = export("acme.key");
    assert_eq!(verify(&file).stdout, env.run_ok(&["audit"]));
    assert!(
        auditor.run(&["audit", "--from", "audit.tar"]).stderr.contains("anyone can create one")
    );
    let at = memchr::memmem::find(&file, b"reset --hard").unwrap();
    file[at] = b'x';
    assert_refused(verify(&file), "has been altered");

    forge_record(&env, |record| record["time"] = json!("2001-01-01T00:00:00Z"));
    assert_refused(verify(&export("stranger.key")), "not signed by a trusted key");
}

#[test]
fn jsonl_log_shows_decisions_without_prompts() {
    let output = project_with_session().run(&["audit", "--jsonl"]);
    let asked = output.json_lines().into_iter().find(|line| line["action"] == "ask").unwrap();
    assert_eq!(
        (&asked["session"], &asked["summary"], &asked["n"]),
        (&json!("s1"), &json!("git reset --hard"), &json!(4))
    );
    assert!(output.stdout.contains(r#""record":"approval""#) && !output.stdout.contains("Tidy up"));
}

#[test]
fn audit_passes_after_pruning() {
    let env = project_with_session();
    Client::strict(&env, "claude").in_session("s2").run_failing_command();
    env.journal().execute("UPDATE sessions SET updated = 0 WHERE name = 's1'", []).unwrap();
    env.run_ok(&["prune"]);
    let audit = env.run(&["audit", "--json"]).json();
    assert_eq!((&audit["sessions"], &audit["pruned_sessions"]), (&json!(1), &json!(1)));
}

#[test]
fn halt_removed_from_the_stored_state_is_detected() {
    let env = project_with_session();
    env.run_ok(&["stop", "s1"]);
    let client = Client::new(&env, "codex");
    assert!(
        client.is_refused() && env.run_ok(&["audit", "--jsonl"]).contains(r#""action":"halt""#)
    );
    env.journal()
        .execute_batch("UPDATE sessions SET state = json_remove(state, '$.core.control.halt')")
        .unwrap();
    assert!(!client.is_refused());
    assert!(first_violation(&env).ends_with("decided otherwise"));
}

#[test]
fn exit_code_distinguishes_a_deleted_session_from_an_unknown_one() {
    let env = project_with_session();
    env.journal().execute_batch("DELETE FROM sessions").unwrap();
    assert_eq!(["s1", "s2"].map(|name| env.run(&["audit", name]).code), [3, 1]);
}

#[test]
fn audit_passes_when_input_is_nested_to_the_depth_limit() {
    let env = TestEnv::new();
    let client = Client::new(&env, "claude");
    assert_eq!(
        client.pre_tool_use(
            &client.call("mcp__a__b", (0..125).fold(json!(1), |inner, _| json!({"a": inner})))
        ),
        Value::Null
    );
    env.run_ok(&["audit"]);
}
