//! Journals of earlier versions are upgraded, and journals of later versions are refused.
//!
//! The unit tests in `host/src/journal/migrations` cover failed and concurrent migration steps.

use std::fs;

use serde_json::{Value, json};

use crate::live::{Client, refusal_reason, wait_for_reply};
use crate::test_env::{TestEnv, repo_path};

/// The path of the journal, relative to the project.
const JOURNAL: &str = "../.local/state/fusebox/journal.db";
const HOOKS: usize = 16;

fn with_released_journal() -> TestEnv {
    let env = TestEnv::new();
    let released = repo_path("tests/fixtures/released/0.1.0/journal.db");
    env.write(JOURNAL, fs::read(released).unwrap());
    env
}

fn schema_version(env: &TestEnv) -> i64 {
    env.journal().query_row("SELECT version FROM journal", [], |row| row.get(0)).unwrap()
}

/// Returns the schema version of a journal that this build creates.
fn latest_version() -> i64 {
    let env = TestEnv::new();
    assert!(!Client::new(&env, "claude").is_refused());
    schema_version(&env)
}

fn records(env: &TestEnv) -> Vec<String> {
    let journal = env.journal();
    let mut query = journal.prepare("SELECT body FROM records ORDER BY id").unwrap();
    query.query_map([], |row| row.get(0)).unwrap().map(Result::unwrap).collect()
}

/// Runs one hook in each of [`HOOKS`] new sessions at the same time. Every call must be allowed.
fn run_concurrent_hooks(env: &TestEnv) {
    let client = Client::new(env, "claude");
    let start = |number| {
        let mut payload = client.payload("PreToolUse", client.shell("ls"));
        payload["session_id"] = format!("concurrent-{number}").into();
        client.start(payload.to_string())
    };
    let hooks: Vec<_> = (0..HOOKS).map(start).collect();
    for hook in hooks {
        assert_eq!(wait_for_reply(hook), Value::Null);
    }
}

/// Returns an environment whose journal is one version ahead of this build, and the expected error.
fn with_newer_journal() -> (TestEnv, String) {
    let (env, supported) = (with_released_journal(), latest_version());
    env.journal().execute("UPDATE journal SET version = ?", [supported + 1]).unwrap();
    (env, newer_version_error(supported))
}

fn newer_version_error(supported: i64) -> String {
    format!(
        "it has schema version {}, but this Fusebox supports only up to version {supported}; \
         upgrade Fusebox",
        supported + 1
    )
}

#[test]
fn concurrent_hooks_create_one_journal() {
    let env = TestEnv::new();
    run_concurrent_hooks(&env);
    let audit = env.run(&["audit", "--json"]).json();
    assert_eq!((&audit["sessions"], &audit["breaches"]), (&json!(HOOKS), &json!([])));
}

#[test]
fn concurrent_hooks_continue_the_released_journal() {
    let env = with_released_journal();
    let released_records = records(&env);

    run_concurrent_hooks(&env);

    assert_eq!(schema_version(&env), latest_version());
    assert!(records(&env).starts_with(&released_records));
    let audit = env.run(&["audit", "--json"]).json();
    assert_eq!((&audit["sessions"], &audit["breaches"]), (&json!(HOOKS + 2), &json!([])));
}

#[test]
fn hook_refuses_a_call_when_the_journal_is_newer() {
    let (env, expected) = with_newer_journal();
    let client = Client::new(&env, "claude");
    let reply = client.pre_tool_use(&client.shell("ls"));
    let reason = refusal_reason(&reply).unwrap();
    assert!(reason.contains(&expected) && reason.contains("start an empty journal"), "{reason}");
}

#[test]
fn commands_fail_when_the_journal_is_newer() {
    let (env, expected) = with_newer_journal();
    for command in [&["status"][..], &["audit"], &["prune"], &["report", "s1"], &["replay", "s1"]] {
        env.run(command).assert_error(&expected);
    }
}

#[test]
fn newer_journal_is_not_modified() {
    let (env, expected) = with_newer_journal();
    let before = env.read(JOURNAL);

    assert!(Client::new(&env, "claude").is_refused());
    env.run(&["prune", "--older-than", "0s"]).assert_error(&expected);

    assert!(env.read(JOURNAL) == before, "the database file changed");
    assert!(env.read(format!("{JOURNAL}-wal")).is_empty(), "a transaction was written");
}

#[cfg(feature = "server")]
mod on_postgres {
    use serde_json::{Value, json};

    use super::{latest_version, newer_version_error};
    use crate::server::postgres::Postgres;
    use crate::server::process::Server;
    use crate::test_env::{TestEnv, read_fixture, repo_path};

    /// The journal of each release, and the configuration of the server that wrote it.
    const RELEASES: [(&str, &str); 2] = [
        ("0.1.0-postgres/journal.sql", "0.1.0-postgres/fusebox.toml"),
        ("0.2.0/journal.sql", "0.2.0/server.toml"),
    ];

    /// Returns a server with a released journal, and the flag that selects it.
    fn released_database(dump: &str) -> (Postgres, String) {
        let postgres = Postgres::start();
        postgres.restore(&repo_path("tests/fixtures/released").join(dump));
        let flag = format!("--database={}", postgres.url());
        (postgres, flag)
    }

    #[test]
    #[ignore = "needs PostgreSQL; use tests/peers.sh"]
    fn released_journal_passes_an_audit() {
        for (dump, _) in RELEASES {
            let (_postgres, database) = released_database(dump);
            let audit = TestEnv::new().run(&["audit", "--json", &database]).json();
            assert_eq!((&audit["sessions"], &audit["breaches"]), (&json!(1), &json!([])));
            assert!(audit["decisions"].as_u64() >= Some(6), "{audit}");
        }
    }

    #[test]
    #[ignore = "needs PostgreSQL; use tests/peers.sh"]
    fn halted_session_in_the_released_journal_can_be_resumed() {
        for (dump, configuration) in RELEASES {
            let (env, (_postgres, database)) = (TestEnv::new(), released_database(dump));
            env.write("server.toml", read_fixture(&format!("released/{configuration}")));
            let server = Server::start(&env, &["--config", "server.toml", &database]);
            let call = json!({"kind": "tool-call", "tool": "bash", "input": {"command": "ls"}});

            assert_eq!(server.post("s1", "while-halted", &call)["action"], "halt");
            server.post_admin("/v1/sessions/s1/resume");
            assert_eq!(server.post("s1", "after-resume", &call)["action"], Value::Null);
            assert_eq!(server.post("s2", "new-session", &call)["action"], Value::Null);

            let audit = env.run(&["audit", "--json", &database]).json();
            assert_eq!((&audit["sessions"], &audit["breaches"]), (&json!(2), &json!([])));
        }
    }

    #[test]
    #[ignore = "needs PostgreSQL; use tests/peers.sh"]
    fn commands_fail_when_the_journal_is_newer() {
        let (env, (postgres, database)) = (TestEnv::new(), released_database(RELEASES[0].0));
        let supported = latest_version();
        postgres.client().execute("UPDATE journal SET version = $1", &[&(supported + 1)]).unwrap();

        let expected = newer_version_error(supported);
        env.run(&["audit", &database]).assert_error(&expected);
        env.run(&["serve", "--listen", "127.0.0.1:0", &database]).assert_error(&expected);
    }
}
