//! Times whole hook processes against `cat` on the same payloads, interleaved in one run.
#![allow(
    clippy::unwrap_used,
    clippy::indexing_slicing,
    clippy::panic,
    reason = "a benchmark fails by panicking"
)]

#[expect(dead_code, reason = "the tests use the rest")]
#[path = "../outside/world.rs"]
mod world;

use std::process::Command;
use std::time::{Duration, Instant};

use serde_json::json;
use world::{Ran, World, start};

const CALLS: usize = 500;

fn time(command: &mut Command, input: &str) -> (Duration, Ran) {
    let started = Instant::now();
    let ran = Ran::of(start(command, input));
    (started.elapsed(), ran)
}

fn percentile(times: &mut [Duration], share: usize) -> f64 {
    times.sort();
    times[times.len() * share / 100].as_secs_f64() * 1000.0
}

fn main() {
    let world = World::new();
    world.write("src/lib.rs", "");
    world.run(&["init", "claude"]);
    let cat = world.home.with_file_name("tools").join("cat");
    let mut rows = ["cat", "before a read-only command", "after it", "before a build", "after it"]
        .map(|name| (name, Vec::new()));

    for call in 0..CALLS {
        let usage = json!({"input_tokens": 10, "output_tokens": 10});
        let reply = json!({"type": "assistant", "message": {"id": call.to_string(), "model": "claude-sonnet-4-5", "usage": usage}});
        world.append("../session.jsonl", format!("{reply}\n"));
        let commands = [
            format!("grep -n item{call} src/lib.rs | head"),
            format!("cargo test item{call} 2>&1 | tail -20 && git status"),
        ];
        let hooks = commands
            .iter()
            .flat_map(|command| ["PreToolUse", "PostToolUse"].map(|event| (command, event)));
        for (row, (command, event)) in (1..).zip(hooks) {
            let payload = json!({
                "session_id": "bench", "transcript_path": world.home.join("session.jsonl"), "cwd": world.project,
                "hook_event_name": event, "tool_name": "Bash", "tool_input": {"command": command}, "tool_use_id": command,
                "tool_response": {"stdout": format!("item {call}")},
            });
            let payload = payload.to_string();
            rows[0].1.push(time(&mut world.program(cat.to_str().unwrap()), &payload).0);
            let (took, ran) = time(&mut world.command(&["hook", "claude"]), &payload);
            assert!(ran.code == 0 && ran.stdout.is_empty(), "{ran:#?}");
            rows[row].1.push(took);
        }
        if call % 100 == 0 {
            let prompt = json!({"session_id": "bench", "hook_event_name": "UserPromptSubmit", "prompt": "Go on."});
            world.run_with(&["hook", "claude"], prompt.to_string());
        }
    }

    let baseline = percentile(&mut rows[0].1, 50);
    println!("{:28} {:>10} {:>10} {:>10}", "", "median ms", "p95 ms", "times cat");
    for (name, times) in &mut rows {
        let median = percentile(times, 50);
        println!(
            "{name:28} {median:10.2} {:10.2} {:10.1}",
            percentile(times, 95),
            median / baseline
        );
    }
}
