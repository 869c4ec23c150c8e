//! Journals of earlier versions are upgraded, and journals of later versions are refused.
//!
//! The unit tests in `host/src/journal/migrations` cover failed and concurrent migration steps.

use std::fs;

use serde_json::{Value, json};

use crate::live::{Client, refusal, reply_of};
use crate::world::{World, repository};

/// The path of the journal, relative to the project.
const JOURNAL: &str = "../.local/state/fusebox/journal.db";
const HOOKS: usize = 16;

fn with_released_journal() -> World {
    let world = World::new();
    let released = repository("tests/fixtures/released/0.1.0/journal.db");
    world.write(JOURNAL, fs::read(released).unwrap());
    world
}

fn schema_version(world: &World) -> i64 {
    world.journal().query_row("SELECT version FROM journal", [], |row| row.get(0)).unwrap()
}

/// Returns the schema version of a journal that this build creates.
fn latest_version() -> i64 {
    let world = World::new();
    assert!(!Client::new(&world, "claude").is_refused());
    schema_version(&world)
}

fn records(world: &World) -> Vec<String> {
    let journal = world.journal();
    let mut query = journal.prepare("SELECT body FROM records ORDER BY id").unwrap();
    query.query_map([], |row| row.get(0)).unwrap().map(Result::unwrap).collect()
}

/// Runs one hook in each of [`HOOKS`] new sessions at the same time. Every call must be allowed.
fn run_concurrent_hooks(world: &World) {
    let client = Client::new(world, "claude");
    let start = |number| {
        let mut payload = client.payload("PreToolUse", client.shell("ls"));
        payload["session_id"] = format!("concurrent-{number}").into();
        client.start(payload.to_string())
    };
    let hooks: Vec<_> = (0..HOOKS).map(start).collect();
    for hook in hooks {
        assert_eq!(reply_of(hook), Value::Null);
    }
}

/// Returns a world whose journal is one version ahead of this build, and the expected error.
fn with_newer_journal() -> (World, String) {
    let (world, supported) = (with_released_journal(), latest_version());
    world.journal().execute("UPDATE journal SET version = ?", [supported + 1]).unwrap();
    (world, newer_version_error(supported))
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
    let world = World::new();
    run_concurrent_hooks(&world);
    let audit = world.run(&["audit", "--json"]).session();
    assert_eq!((&audit["sessions"], &audit["breaches"]), (&json!(HOOKS), &json!([])));
}

#[test]
fn concurrent_hooks_continue_the_released_journal() {
    let world = with_released_journal();
    let released_records = records(&world);

    run_concurrent_hooks(&world);

    assert_eq!(schema_version(&world), latest_version());
    assert!(records(&world).starts_with(&released_records));
    let audit = world.run(&["audit", "--json"]).session();
    assert_eq!((&audit["sessions"], &audit["breaches"]), (&json!(HOOKS + 2), &json!([])));
}

#[test]
fn hook_refuses_a_call_when_the_journal_is_newer() {
    let (world, expected) = with_newer_journal();
    let client = Client::new(&world, "claude");
    let reply = client.before(&client.shell("ls"));
    let reason = refusal(&reply).unwrap();
    assert!(reason.contains(&expected) && reason.contains("start an empty journal"), "{reason}");
}

#[test]
fn commands_fail_when_the_journal_is_newer() {
    let (world, expected) = with_newer_journal();
    for command in [&["status"][..], &["audit"], &["prune"], &["report", "s1"], &["replay", "s1"]] {
        world.run(command).assert_error(&expected);
    }
}

#[test]
fn newer_journal_is_not_modified() {
    let (world, expected) = with_newer_journal();
    let before = world.read(JOURNAL);

    assert!(Client::new(&world, "claude").is_refused());
    world.run(&["prune", "--older-than", "0s"]).assert_error(&expected);

    assert!(world.read(JOURNAL) == before, "the database file changed");
    assert!(world.read(format!("{JOURNAL}-wal")).is_empty(), "a transaction was written");
}

#[cfg(feature = "server")]
mod on_postgres {
    use serde_json::{Value, json};

    use super::{latest_version, newer_version_error};
    use crate::fleet::postgres::Postgres;
    use crate::fleet::server::Server;
    use crate::world::{World, fixture, repository};

    /// Returns a server with the released journal, and the flag that selects it.
    fn released_database() -> (Postgres, String) {
        let postgres = Postgres::start();
        postgres.restore(&repository("tests/fixtures/released/0.1.0-postgres/journal.sql"));
        let flag = format!("--database={}", postgres.url());
        (postgres, flag)
    }

    #[test]
    #[ignore = "needs PostgreSQL; use tests/peers.sh"]
    fn released_journal_passes_an_audit() {
        let (_postgres, database) = released_database();
        let audit = World::new().run(&["audit", "--json", &database]).session();
        assert_eq!((&audit["sessions"], &audit["breaches"]), (&json!(1), &json!([])));
        assert!(audit["decisions"].as_u64() >= Some(6), "{audit}");
    }

    #[test]
    #[ignore = "needs PostgreSQL; use tests/peers.sh"]
    fn halted_session_in_the_released_journal_can_be_resumed() {
        let (world, (_postgres, database)) = (World::new(), released_database());
        world.write("server.toml", fixture("released/0.1.0-postgres/fusebox.toml"));
        let server = Server::start(&world, &["--config", "server.toml", &database]);
        let call = json!({"kind": "tool-call", "tool": "bash", "input": {"command": "ls"}});

        assert_eq!(server.post("s1", "while-halted", &call)["action"], "halt");
        server.order("/v1/sessions/s1/resume");
        assert_eq!(server.post("s1", "after-resume", &call)["action"], Value::Null);
        assert_eq!(server.post("s2", "new-session", &call)["action"], Value::Null);

        let audit = world.run(&["audit", "--json", &database]).session();
        assert_eq!((&audit["sessions"], &audit["breaches"]), (&json!(2), &json!([])));
    }

    #[test]
    #[ignore = "needs PostgreSQL; use tests/peers.sh"]
    fn commands_fail_when_the_journal_is_newer() {
        let (world, (postgres, database)) = (World::new(), released_database());
        let supported = latest_version();
        postgres.client().execute("UPDATE journal SET version = $1", &[&(supported + 1)]).unwrap();

        let expected = newer_version_error(supported);
        world.run(&["audit", &database]).assert_error(&expected);
        world.run(&["serve", "--listen", "127.0.0.1:0", &database]).assert_error(&expected);
    }
}
