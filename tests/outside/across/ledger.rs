//! Budgets and counters that sessions share.

use std::thread;

use serde_json::{Value, json};

use super::{configure, project, refusal, session, spend};
use crate::test_env::{TestEnv, to_jsonl};

fn daily(limit: u32) -> String {
    // The day must not end during a test, so it is about noon in this zone.
    let offset = 12 - jiff::Timestamp::now().as_second() / 3600 % 24;
    format!("[policy.budget]\nmax_usd_per_day = {limit}\nutc_offset_hours = {offset}\n")
}

#[test]
fn daily_halt_outlasts_a_prompt_and_a_resume_but_not_a_higher_limit() {
    let env = project(&daily(10));
    let (first, second) = (session(&env, 1, true), session(&env, 2, true));
    spend(&first, 8);
    assert!(first.finish()["systemMessage"].as_str().unwrap().contains("8 of 10 dollars"));
    spend(&second, 3);
    assert!(refusal(&second, "ls").unwrap().contains("11 of 10 dollars"));
    assert!(first.is_refused());

    second.prompt("Go on anyway.");
    assert!(second.is_refused());
    assert!(env.run(&["resume", second.session]).stdout.contains("It will halt again"));
    assert!(second.is_refused());
    assert_eq!(session(&env, 3, false).prompt("Nightly job.")["continue"], false);

    configure(&env, &format!("halt_ends = 'resume'\n{}", daily(20)));
    assert!(!first.is_refused() && !second.is_refused());
    env.run_ok(&["audit"]);
}

#[test]
fn limit_of_a_team_applies_to_the_user_on_a_machine_without_the_label() {
    let env = project(&format!("{}shared_by = 'label:team'", daily(10)));
    let first = session(&env, 1, true);
    spend(&first, 11);
    assert!(first.is_refused() && session(&env, 2, true).is_refused());
}

#[test]
fn spend_of_32_sessions_at_once_is_counted_exactly() {
    let env = project(&daily(1000));
    thread::scope(|threads| {
        for number in 0..32 {
            let env = &env;
            threads.spawn(move || {
                let client = session(env, number, true);
                for _ in 0..2 {
                    spend(&client, 1);
                    client.finish();
                }
            });
        }
    });
    configure(&env, &daily(1));
    let reason = refusal(&session(&env, 32, true), "ls").unwrap();
    assert!(reason.contains("used 64 of 1 dollars"), "{reason}");
    env.run_ok(&["audit"]);
}

#[test]
fn stuck_job_is_halted_until_the_user_resumes_it() {
    let env = project("");
    let is_halted = |&number: &usize| {
        let client = session(&env, number, false);
        client.prompt("Analyse item 7.");
        spend(&client, 3);
        let is_halted = client.is_refused();
        client.finish();
        is_halted
    };
    assert_eq!((0..10).find(is_halted), Some(5));
    env.run_ok(&["resume", "s5-"]);
    assert_eq!((6..20).find(is_halted), Some(11));
    env.run_ok(&["audit"]);
}

/// Returns a session that spends three dollars and makes a call at each of these hours of January.
fn events(name: &str, hours: &[u32]) -> Vec<Value> {
    let step = |hour: &u32| {
        let time = format!("2026-01-{:02}T{:02}:00:00Z", 1 + hour / 24, hour % 24);
        [
            json!({"kind": "model-reply", "session": name, "time": time, "tool_calls": 1, "usage": {"cost_usd": 3}}),
            json!({"kind": "tool-call", "session": name, "time": time, "tool": "bash", "input": {"command": "ls"}}),
        ]
    };
    hours.iter().flat_map(step).collect()
}

#[test]
fn replay_merges_overlapping_sessions_in_order_of_time() {
    let env = TestEnv::new();
    for (name, hours) in [("a", &[4, 25][..]), ("b", &[1, 3, 5]), ("c", &[2])] {
        env.write(format!("runs/{name}.jsonl"), to_jsonl(&events(name, hours)));
    }
    env.write("next.toml", "policy.budget.max_usd_per_day = 10");
    let halts = |arguments: &[&str], field: &str| {
        let sessions = env.run(&[&["replay", "--json", "runs"], arguments].concat()).json_lines();
        sessions.iter().map(|session| session[field].as_u64()).collect::<Vec<_>>()
    };
    assert_eq!(halts(&["--config", "next.toml"], "halted_at"), [Some(1), Some(3), None]);
    assert_eq!(halts(&["--against", "next.toml"], "other_halted_at"), [Some(1), Some(3), None]);
    assert_eq!(halts(&["--against", "next.toml"], "halted_at"), [None; 3]);
}

#[test]
fn sessions_of_a_test_case_share_a_ledger() {
    let (env, mut steps) = (TestEnv::new(), [events("a", &[1]), events("b", &[2, 25])].concat());
    steps[3]["expect"] = json!(["halt max-usd-per-day"]);
    steps.insert(0, json!({"kind": "case", "settings": {"max_usd_per_day": 5, "max_usd": 8}}));
    env.write("case.jsonl", to_jsonl(&steps));
    env.run_ok(&["policy", "test", "--policy", "budget", "case.jsonl", "case.jsonl"]);
}

#[test]
fn replay_links_only_the_sessions_that_use_counters_and_keeps_the_order_of_its_output() {
    let env = TestEnv::new();
    for (name, hour, unattended) in
        [("a", 3, true), ("b", 4, false), ("c", 1, true), ("d", 2, true)]
    {
        let time = format!("2026-01-01T{hour:02}:00:00Z");
        let prompt = json!({"kind": "prompt", "time": time, "text": "Fix it.", "context": {"unattended": unattended}});
        let end = json!({"kind": "session-end", "time": time});
        env.write(
            format!("runs/{name}.jsonl"),
            to_jsonl(&[&[prompt], &events(name, &[hour])[..], &[end]].concat()),
        );
    }
    env.write("fusebox.toml", "policy.runaway = {halt_after_sessions = 2, min_usd = 1}");
    let sessions = env.run(&["replay", "--json", "runs"]).json_lines();
    let halts: Vec<_> =
        sessions.iter().map(|own| json!([own["source"], own["halted_at"]])).collect();
    let expected = json!([
        ["runs/a.jsonl", 0],
        ["runs/b.jsonl", null],
        ["runs/c.jsonl", null],
        ["runs/d.jsonl", null]
    ]);
    assert_eq!(json!(halts), expected);
}
