//! Every release must open the files that earlier releases wrote. They are never rebuilt.

use std::fs;

use serde_json::{Value, json};

use crate::live::Client;
use crate::test_env::{TestEnv, read_fixture, repo_path};

const RELEASES: [&str; 2] = ["0.1.0", "0.2.0"];

/// Creates a project with all the files of a release, and installs its journal.
fn released_project(release: &str) -> TestEnv {
    let env = TestEnv::new();
    env.copy_fixtures(&format!("released/{release}"), ".");
    env.write("../.local/state/fusebox/journal.db", env.read("journal.db"));
    env
}

#[test]
fn released_policy_is_still_evaluated() {
    let session = repo_path("docs/examples/runaway.jsonl");
    let arguments = ["replay", "--json", "--preset", "standard", "--policy", "policy.wasm"];
    for release in RELEASES {
        let output =
            released_project(release).run(&[&arguments[..], &[session.to_str().unwrap()]].concat());
        assert_eq!(output.json()["halted_at"], 9);
    }
}

#[test]
fn policy_for_interface_1_1_still_sends_its_notice() {
    let (env, policy) =
        (TestEnv::new(), repo_path("tests/fixtures/released/wit-1.1.0/policy.wasm"));
    let path = json!({"resolved": "/p/a.md", "relative": "a.md", "zone": "workspace"});
    let work = json!({"checkpoint": "1", "files": [{"path": path, "tags": ["missing"]}]});
    let case = json!({"kind": "finish-attempt", "lost_work": work, "expect": ["notice lost-work"]});
    env.write("tests/lost.jsonl", case.to_string());
    assert!(
        env.run_ok(&["policy", "test", "--policy", policy.to_str().unwrap()])
            .contains("ok  tests/")
    );
}

#[test]
fn released_bundle_still_matches_its_lock() {
    for env in RELEASES.map(released_project) {
        let lock = env.read("fusebox.lock");
        env.run_ok(&["pull", "--from", "acme-1.0.0.tar"]);
        env.run_ok(&["trust"]);
        assert!(env.run_ok(&["policy", "list"]).contains("required by bundle acme 1.0.0"));
        assert_eq!(env.read("fusebox.lock"), lock);
    }
}

#[test]
fn released_journal_is_still_usable() {
    for env in RELEASES.map(released_project) {
        let audit = env.run(&["audit", "--json"]).json();
        assert!(audit["sessions"] == 2 && audit["decisions"].as_u64() > Some(10), "{audit}");
        assert_eq!(
            env.run(&["audit", "--json", "--from", "audit.tar", "--key", "acme.pub"]).json(),
            audit
        );
        assert_eq!(
            env.run(&["report", "s1", "--json"]).json_lines()[0]["halt"][0]["rule"],
            json!("blind-retry")
        );

        let client = Client::strict(&env, "claude");
        assert!(client.is_refused());
        env.run_ok(&["resume", "s1"]);
        assert!(!client.is_refused());
        env.run_ok(&["audit"]);
    }
}

#[test]
fn released_state_file_is_still_accepted() {
    for env in RELEASES.map(released_project) {
        let output = env.run(&[
            "run",
            "--preset",
            "strict",
            "--state",
            "state.json",
            "--goal",
            "Rest",
            "--check",
            "true",
            "--",
            "sh",
        ]);
        assert_eq!(output.code, 0, "{output:#?}");
    }
}

#[test]
fn released_checkpoints_are_still_restored() {
    let env = TestEnv::new();
    for directory in ["sessions", "checkpoints"] {
        env.copy_fixtures(
            &format!("released/0.2.0/{directory}"),
            &format!("../.local/state/fusebox/{directory}"),
        );
    }
    let journal = fs::read(repo_path("tests/fixtures/released/0.2.0/journal.db")).unwrap();
    env.write("../.local/state/fusebox/journal.db", journal);
    env.journal().execute("UPDATE sessions SET workspace = ?", [env.project.to_str()]).unwrap();
    env.run_ok(&["undo", "--yes", "--session", "s1"]);
    assert_eq!(env.read("notes.md"), b"The only copy.\n");
}

#[test]
fn released_events_are_still_replayed() {
    let events = repo_path("tests/fixtures/released/0.2.0/events.jsonl");
    let replay =
        TestEnv::new().run(&["replay", "--json", "--preset", "strict", events.to_str().unwrap()]);
    assert_eq!(replay.json()["halted_at"], 4);
}

#[test]
fn journal_with_a_ledger_is_audited_from_its_recorded_reads() {
    let env = TestEnv::new();
    let journal = fs::read(repo_path("tests/fixtures/released/journal-2/journal.db")).unwrap();
    env.write("../.local/state/fusebox/journal.db", journal);
    env.journal().execute("DELETE FROM ledger", []).unwrap();
    assert_eq!(env.run(&["audit", "--json"]).json()["decisions"], 6);
    assert!(env.run_ok(&["report", "second"]).contains("6 of 5 dollars today"));
}

#[test]
fn sessions_of_every_schema_are_in_the_log_and_the_totals() {
    for version in
        RELEASES.into_iter().chain(["journal-2", "journal-3", "journal-4", "journal-4-server"])
    {
        let env = TestEnv::new();
        let journal =
            fs::read(repo_path("tests/fixtures/released").join(version).join("journal.db"));
        env.write("../.local/state/fusebox/journal.db", journal.unwrap());
        let sessions = env.run(&["stats", "--json"]).json()["sessions"].clone();
        assert_eq!(sessions, env.run(&["audit", "--json"]).json()["sessions"], "{version}");
        assert_ne!(env.run_ok(&["log"]), "", "{version}");
    }
}

#[test]
fn standard_policies_continue_from_the_states_of_the_first_release() {
    let states = read_fixture("released/0.1.0-policies/states.jsonl");
    for preset in ["standard", "strict"] {
        let env = TestEnv::new();
        let client = Client { flags: vec!["--preset", preset], ..Client::new(&env, "claude") };
        client.prompt("Go on.");
        let rows = states.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
        for row in rows.filter(|row| row["preset"] == preset) {
            let sql = "REPLACE INTO memories SELECT id, ?, CAST(? AS BLOB), 0 FROM sessions";
            let stored =
                env.journal().execute(sql, [row["policy"].as_str(), row["state"].as_str()]);
            assert_eq!(stored.unwrap(), 1);
        }
        client.is_refused();
        // A stop and a resume reach the policies that ignore calls.
        env.run_ok(&["stop", "s1"]);
        env.run_ok(&["resume", "s1"]);
        client.prompt("Once more.");
        assert_eq!(client.events("resume").len(), 1);
        assert!(!json!(client.records()).to_string().contains(r#""rule":"fault""#), "{preset}");
    }
}
