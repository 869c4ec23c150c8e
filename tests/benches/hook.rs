//! Measures hook processes from start to exit.

use std::process::Command;

use serde_json::Value;

use crate::agent::Agent;
use crate::measure::{Timings, peak_megabytes, print_table, shuffled};
use crate::rules::{self, HARMFUL, HARMLESS, shell};
use crate::services::find_program;
use crate::test_env::{CommandOutput, TestEnv};

/// Returns a session in a home of its own, in which OpenMoat has its default policy.
fn openmoat_agent() -> Agent {
    let env = TestEnv::with_empty_cache();
    env.write("README.md", "");
    env.write("../.claude/settings.json", "{}");
    env.commit_all();
    let mut init = env.program(find_program("openmoat"));
    Timings::default().run(init.args(["init", "--hosts", "claude-code", "--yes"]), "");
    Agent { env, session: 0, calls: 0, words_in_reply: 0 }
}

pub(crate) fn compare_with_peers() {
    let mut agent = Agent::with_file_count(100);
    let mut released = Agent::guarded_by(&find_program("fusebox-0.1.0"), 100);
    let mut openmoat = openmoat_agent();
    let peer = |program: &str, arguments: &[&str]| {
        let mut command = agent.env.program(find_program(program));
        command.args(arguments);
        (command, Timings::default())
    };
    let safety_net = find_program("cc-safety-net").display().to_string();
    let mut peers = [
        ("cat", peer("cat", &[])),
        ("Python hook", peer("python3", &["-S", &rules::file("hook.py")])),
        (
            "opa eval",
            peer(
                "opa",
                &[
                    "eval",
                    "-I",
                    "-f",
                    "raw",
                    "-d",
                    &rules::file("rules.rego"),
                    "data.hook.decision",
                ],
            ),
        ),
        ("cc-safety-net", peer("node", &[&safety_net, "hook", "--claude-code"])),
    ];

    let is_refused = |command: &mut Command, call: (&str, Value)| {
        CommandOutput::capture(command, agent.payload("PreToolUse", call))
            .stdout
            .contains("permissionDecision")
    };
    let [_, (_, (python, _)), (_, (opa, _)), (_, (safety_net, _))] = &mut peers;
    rules::assert_enforces_all(|call| is_refused(python, call.clone()));
    rules::assert_enforces_all(|call| is_refused(opa, call.clone()));
    for guard in [&mut agent.hook(), safety_net] {
        assert!(
            !is_refused(guard, shell(HARMLESS))
                && HARMFUL[..2].iter().all(|command| is_refused(guard, shell(command)))
        );
    }

    let mut openmoat_hook = openmoat.env.program(find_program("openmoat"));
    openmoat_hook.args(["guard", "--host", "claude-code"]);
    let harmful = openmoat.payload("PreToolUse", shell("cat ~/.ssh/id_rsa"));
    assert!(CommandOutput::capture(&mut openmoat_hook, harmful).stdout.contains("deny"));

    agent.session += 1;
    openmoat.session += 1;
    let (mut build, mut search, mut released_build) = Default::default();
    let mut openmoat_times = Timings::default();
    for round in 0..200 {
        for turn in shuffled(round, peers.len() + 4) {
            match turn {
                0 => agent.call(HARMLESS, &mut build),
                1 => agent.call(&format!("grep -rn item{} src | head", agent.calls), &mut search),
                2 => released.call(HARMLESS, &mut released_build),
                3 => {
                    openmoat.calls += 1;
                    let payload = openmoat.payload("PreToolUse", shell(HARMLESS));
                    openmoat_times.run(&mut openmoat_hook, &payload);
                }
                _ => {
                    let (_, (command, times)) = &mut peers[turn - 4];
                    times.run(command, &agent.payload("PreToolUse", shell(HARMLESS)));
                }
            }
        }
    }
    let rows = [
        ("fusebox, before the call", &build[0]),
        ("fusebox, after it", &build[1]),
        ("fusebox, before a read-only call", &search[0]),
        ("fusebox, after it", &search[1]),
        ("fusebox 0.1.0, before the call", &released_build[0]),
        ("fusebox 0.1.0, after it", &released_build[1]),
        ("openmoat guard", &openmoat_times),
    ];
    print_table(rows.into_iter().chain(peers.iter().map(|(name, (_, times))| (*name, times))));
    let payload = agent.payload("PreToolUse", shell(HARMLESS));
    println!("peak MB: fusebox {:.1}", peak_megabytes(&agent.env, &agent.hook(), &payload));
    for (name, (command, _)) in &peers {
        println!("peak MB: {name} {:.1}", peak_megabytes(&agent.env, command, &payload));
    }
}

pub(crate) fn measure_long_session() {
    let (mut short, mut long) = (Agent::with_file_count(100), Agent::with_file_count(100));
    (short.words_in_reply, long.words_in_reply) = (4000, 4000);
    (0..5000).for_each(|_| long.call(HARMLESS, &mut Default::default()));
    let (mut early, mut late) = Default::default();
    for session in 0..20 {
        (short.session, short.calls) = (session, 0);
        (0..5).for_each(|_| short.call(HARMLESS, &mut Default::default()));
        for _ in 0..10 {
            short.call(HARMLESS, &mut early);
            long.call(HARMLESS, &mut late);
        }
    }
    print_table([("before calls 6 to 15", &early[0]), ("before calls 5,001 to 5,200", &late[0])]);
    print_table([("after calls 6 to 15", &early[1]), ("after calls 5,001 to 5,200", &late[1])]);
    println!("transcript: {} MB", long.env.read("../0.jsonl").len() / 1_000_000);
}
