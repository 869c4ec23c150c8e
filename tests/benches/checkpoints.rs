//! Measures what it costs to scan the workspace and save checkpoints.

use std::fs;
use std::time::Duration;

use crate::agent::Agent;
use crate::measure::{Timings, peak_megabytes, print_table, shuffled};
use crate::rules::{HARMLESS, shell};

fn source_path(file: usize) -> String {
    format!("src/{}/{}/{file}.rs", file / 1000, file / 20)
}

/// Returns a project with `.env`, dependencies, and `modified` files that differ from the commit.
fn project_with_work(files: usize, modified: usize, settings: &str) -> Agent {
    let agent = Agent::with_file_count(files);
    agent.env.write(".git/info/exclude", ".env\nnode_modules/\n");
    agent.env.write(".env", "MODE=local\n");
    agent.env.write("node_modules/left-pad/index.js", "");
    agent.env.append("fusebox.toml", settings);
    agent.env.run_ok(&["trust"]);
    for file in (0..files).step_by(files / modified) {
        agent.env.append(source_path(file), format!("// Unfinished work on {file}.\n").repeat(200));
    }
    // Git and Fusebox both distrust the timestamps of a file that was written a moment ago.
    std::thread::sleep(Duration::from_secs(3));
    agent.env.git("status");
    agent
}

pub(crate) fn measure_overhead() {
    let mut agents = ["[checkpoints]\nenabled = false\n", ""]
        .map(|settings| project_with_work(100, 20, settings));
    let mut times = <[[Timings; 2]; 2]>::default();
    for round in 0..=u8::MAX {
        for index in shuffled(round, 2) {
            agents[index].call(HARMLESS, &mut times[index]);
        }
    }
    let [off, on] = &times;
    print_table([("before a call, without checkpoints", &off[0]), ("with checkpoints", &on[0])]);
    print_table([("after a call, without checkpoints", &off[1]), ("with checkpoints", &on[1])]);
}

pub(crate) fn measure_large_tree() {
    let mut agent = project_with_work(50_000, 200, "");
    let (mut git, mut first, mut unchanged, mut changed) =
        <(Timings, Timings, [_; 2], Timings)>::default();
    for round in 0..30 {
        git.run(agent.env.program("git").args(["status", "--porcelain"]), "");
        // Otherwise a new session would find the content that an earlier one has saved.
        fs::remove_dir_all(agent.env.home.join(".local/state/fusebox/checkpoints")).ok();
        agent.session += 1;
        first.run(&mut agent.hook(), &agent.payload("SessionStart", shell("")));
        agent.call(HARMLESS, &mut unchanged);

        agent.calls += 1;
        Timings::default()
            .run(&mut agent.hook(), &agent.payload("PreToolUse", shell("./generate")));
        agent.env.append(source_path(0), format!("// Round {round}.\n"));
        changed.run(&mut agent.hook(), &agent.payload("PostToolUse", shell("./generate")));
        std::thread::sleep(Duration::from_millis(50));
    }
    print_table([
        ("git status", &git),
        ("the first checkpoint", &first),
        ("a later one, with nothing new", &unchanged[0]),
        ("a later one, with one changed file", &changed),
    ]);
}

pub(crate) fn measure_memory() {
    for mebibytes in [4, 32, 96] {
        let agent = Agent::with_file_count(100);
        agent.env.write(".git/info/exclude", "*.db\n");
        // Multiplying by a large odd number gives bytes that do not compress.
        let words = (0..mebibytes << 17)
            .map(|index: u64| (index.wrapping_mul(0x9e37_79b9_7f4a_7c15)).to_le_bytes());
        agent.env.write("local.db", words.flatten().collect::<Vec<_>>());
        let peak =
            peak_megabytes(&agent.env, &agent.hook(), &agent.payload("SessionStart", shell("")));
        assert!(!agent.env.run_ok(&["checkpoints"]).contains("Not saved"));
        println!("peak MB while saving {mebibytes} MiB: {peak:.1}");
    }
}
