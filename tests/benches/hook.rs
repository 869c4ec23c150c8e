//! Measures hook processes from start to exit.

use std::process::Command;

use serde_json::{Value, json};

use crate::measure::{Timings, peak_megabytes, print_table, shuffled};
use crate::rules::{self, HARMFUL, HARMLESS, shell};
use crate::services::find_program;
use crate::test_env::{CommandOutput, TestEnv};

const BINARY_NAME: &str = "fusebox";

/// Simulates a Claude Code session in a guarded project.
struct Agent {
    env: TestEnv,
    session: usize,
    calls: usize,
    words_in_reply: usize,
}

impl Agent {
    fn with_file_count(count: usize) -> Self {
        let env = TestEnv::new();
        (0..count).for_each(|file| {
            env.write(format!("src/{}/{}/{file}.rs", file / 1000, file / 20), file.to_string())
        });
        // An installed binary is a copy. The system is slower to map the file that the linker wrote.
        std::fs::copy(env!("CARGO_BIN_EXE_fusebox"), env.home.join(BINARY_NAME)).unwrap();
        env.run_ok(&["init", "claude"]);
        env.commit_all();
        Self { env, session: 0, calls: 0, words_in_reply: 200 }
    }

    fn payload(&self, event: &str, (tool, input): (&str, Value)) -> String {
        let (session, call) = (self.session.to_string(), self.calls);
        json!({
            "session_id": session, "transcript_path": self.env.home.join(format!("{session}.jsonl")),
            "cwd": self.env.project, "hook_event_name": event, "prompt": "Go on.", "tool_name": tool, "tool_input": input,
            "tool_use_id": call.to_string(), "tool_response": {"stdout": format!("test_{call} ... ok")},
        })
        .to_string()
    }

    fn hook(&self) -> Command {
        let mut hook = self.env.program(self.env.home.join(BINARY_NAME));
        hook.args(["hook", "claude"]);
        hook
    }

    /// Adds a model's reply to the transcript, and times the hooks before and after its call.
    fn call(&mut self, command: &str, [before, after]: &mut [Timings; 2]) {
        if self.calls.is_multiple_of(20) {
            Timings::default().run(&mut self.hook(), &self.payload("UserPromptSubmit", shell("")));
        }
        self.calls += 1;
        let content = [
            json!({"type": "text", "text": format!("{} {}", self.calls, "word ".repeat(self.words_in_reply))}),
        ];
        let usage = json!({"input_tokens": 10, "output_tokens": 10});
        let message = json!({"id": self.calls.to_string(), "model": "claude-sonnet-4-5", "content": content, "usage": usage});
        self.env.append(
            format!("../{}.jsonl", self.session),
            format!("{}\n", json!({"type": "assistant", "message": message})),
        );
        assert_eq!(before.run(&mut self.hook(), &self.payload("PreToolUse", shell(command))), "");
        assert_eq!(after.run(&mut self.hook(), &self.payload("PostToolUse", shell(command))), "");
    }
}

pub(crate) fn compare_with_peers() {
    let mut agent = Agent::with_file_count(100);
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
                && HARMFUL[..4].iter().all(|command| is_refused(guard, shell(command)))
        );
    }

    agent.session += 1;
    let (mut build, mut search) = Default::default();
    for round in 0..200 {
        for turn in shuffled(round, peers.len() + 2) {
            match peers.get_mut(turn) {
                Some((_, (command, times))) => {
                    drop(times.run(command, &agent.payload("PreToolUse", shell(HARMLESS))))
                }
                None if turn % 2 == 0 => agent.call(HARMLESS, &mut build),
                None => {
                    agent.call(&format!("grep -rn item{} src | head", agent.calls), &mut search)
                }
            }
        }
    }
    let fusebox_rows = [
        ("fusebox, before the call", &build[0]),
        ("fusebox, after it", &build[1]),
        ("fusebox, before a read-only call", &search[0]),
        ("fusebox, after it", &search[1]),
    ];
    print_table(
        fusebox_rows.into_iter().chain(peers.iter().map(|(name, (_, times))| (*name, times))),
    );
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

pub(crate) fn measure_large_tree() {
    let mut agent = Agent::with_file_count(50_000);
    // Git and Fusebox both distrust the timestamps of a file that was written a moment ago.
    std::thread::sleep(std::time::Duration::from_secs(3));
    let (mut git, mut build, mut search) = <(Timings, _, _)>::default();
    for _ in 0..30 {
        git.run(agent.env.program("git").args(["status", "--porcelain"]), "");
        agent.call(HARMLESS, &mut build);
        agent.call(&format!("grep -rn item{} src | head", agent.calls), &mut search);
    }
    print_table([
        ("git status", &git),
        ("a hook that scans", &build[1]),
        ("a hook after a read-only call", &search[1]),
    ]);
}
