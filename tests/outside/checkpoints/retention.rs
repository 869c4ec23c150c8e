//! The store stays small, and old checkpoints are removed.

use std::fs::{self, File};
use std::time::{Duration, SystemTime};

use super::{
    NOTES, STORE, configure, noise, project, question, remove, script, start, stored_bytes, text,
    undo,
};
use crate::live::Client;
use crate::test_env::TestEnv;

/// Makes every session in the store, and the last cleanup, look older.
fn age_store(env: &TestEnv, days: u64) {
    let time = SystemTime::now() - Duration::from_hours(24 * days);
    for entry in walkdir::WalkDir::new(env.project.join(STORE)) {
        File::open(entry.unwrap().path()).unwrap().set_modified(time).unwrap();
    }
}

fn start_another<'a>(env: &'a TestEnv, session: &'static str) -> Client<'a> {
    let client = Client::new(env, "claude").in_session(session);
    assert!(client.prompt("Go on.").is_null());
    client
}

#[test]
fn file_that_changes_at_every_call_takes_limited_space() {
    let env = project();
    env.write("data/local.db", noise(0, 1024));
    let client = start(&env);
    for seed in 1..=30 {
        script(&client, || env.write("data/local.db", noise(seed, 1024)));
        assert!(stored_bytes(&env) < 13 << 20, "{} after {seed} calls", stored_bytes(&env));
    }
    undo(&env, &[]);
    assert!(env.read("data/local.db") == noise(0, 1024));
}

#[test]
fn session_is_removed_after_its_own_retention_time() {
    let env = project();
    configure(&env, "keep_days = 10");
    env.write("large", noise(1, 500));
    script(&start(&env), || remove(&env, "large"));
    configure(&env, "");
    for (days, session, is_kept) in [(9, "s2", true), (11, "s3", false)] {
        age_store(&env, days);
        start_another(&env, session);
        assert_eq!(stored_bytes(&env) > 500 << 10, is_kept, "{days}");
    }
    env.run(&["undo", "--yes", "--session", "s1"]).assert_error("there are no checkpoints");
}

#[test]
fn full_store_drops_idle_sessions_but_not_those_of_the_last_day() {
    let env = project();
    configure(&env, "max_store_mib = 1");
    env.write("first", noise(1, 700));
    script(&start(&env), || remove(&env, "first"));
    env.write("second", noise(2, 700));
    let client = Client::new(&env, "claude").in_session("s2");
    assert_ne!(question(&client, "rm second"), "");

    age_store(&env, 2);
    assert_eq!(question(&start_another(&env, "s3"), "rm second"), "");
}

#[test]
fn removing_one_session_keeps_the_content_that_another_needs() {
    let env = project();
    start(&env);
    script(&start_another(&env, "s2"), || remove(&env, "notes.md"));
    env.journal().execute("UPDATE sessions SET updated = 0 WHERE name = 's1'", []).unwrap();
    env.run_ok(&["prune"]);
    assert_eq!(fs::read_dir(env.project.join(STORE).join("sessions")).unwrap().count(), 1);
    undo(&env, &[]);
    assert_eq!(text(&env, "notes.md").unwrap(), NOTES);
}
