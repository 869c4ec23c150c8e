//! Measures how `stats` and the dashboard scale with the journal, and with one session.

use std::path::PathBuf;
use std::{env, fs};

use crate::agent::Agent;
use crate::measure::{Timings, print_table, shuffled};
use crate::rules::shell;
use crate::server_process::Dashboard;
use crate::services::find_program;
use crate::test_env::{TestEnv, repo_path};

const EVENTS_IN_SESSION: i64 = 100;

/// Copies the journal's only session. One copy starts every 52 minutes, so 10,000 span a year.
/// The copies are not indexed, so Fusebox itself derives everything that it then reads.
const COPY_SESSION: &str = "
    WITH RECURSIVE numbers(n) AS (SELECT 2 UNION ALL SELECT n + 1 FROM numbers WHERE n < COUNT)
    INSERT INTO sessions (id, agent, name, workspace, started, updated, length, head, state)
    SELECT n, agent, 's' || n, '/projects/' || (n % 20), started - n * 3120000, updated - n * 3120000,
        length, head, json_remove(state, '$.index')
    FROM sessions, numbers;
    INSERT INTO records (session, body)
    SELECT sessions.id, json_set(json_remove(body, '$.event.time'), '$.time',
        strftime('%FT%TZ', updated / 1000, 'unixepoch'))
    FROM sessions CROSS JOIN records WHERE sessions.id > 1 AND records.session = 1";

fn journal_with(sessions: i64) -> TestEnv {
    let mut agent = Agent::with_file_count(10);
    let events = |agent: &Agent| -> i64 {
        let sql = "SELECT count(*) FROM records WHERE body ->> 'record' = 'decision'";
        agent.env.journal().query_row(sql, [], |row| row.get(0)).unwrap()
    };
    for number in 0.. {
        agent.call(&format!("cat src/0/0/{number}.rs"), &mut Default::default());
        if events(&agent) >= EVENTS_IN_SESSION {
            break;
        }
    }
    Timings::default().run(&mut agent.hook(), &agent.payload("PreToolUse", shell("npm publish")));
    agent
        .env
        .journal()
        .execute_batch(&COPY_SESSION.replace("COUNT", &sessions.to_string()))
        .unwrap();
    let mut indexing = Timings::default();
    assert_eq!(indexing.time(|| agent.env.run(&["stats", "--json"]).json())["sessions"], sessions);
    println!(
        "{sessions} sessions, {} events, indexed in {:.1} s",
        events(&agent),
        indexing.percentile(50) / 1000.0
    );
    agent.env
}

pub(crate) fn measure_scale() {
    let journals = [1000, 10_000].map(journal_with);
    let dashboards = journals.each_ref().map(Dashboard::local);
    let (mut stats, mut overview) = <([Timings; 2], [Timings; 2])>::default();
    for round in 0..100 {
        for index in shuffled(round, 2) {
            stats[index].run(&mut journals[index].command(&["stats"]), "");
            overview[index].time(|| dashboards[index].get("overview"));
        }
    }
    print_table([("stats, 1,000 sessions", &stats[0]), ("10,000 sessions", &stats[1])]);
    print_table([
        ("the overview, 1,000 sessions", &overview[0]),
        ("10,000 sessions", &overview[1]),
    ]);
}

pub(crate) fn measure_scrolling() {
    // Packages are resolved relative to the importing file.
    let web = PathBuf::from(env::var_os("FUSEBOX_TOOLS").unwrap()).join("web");
    for file in ["harness.js", "scroll.js"] {
        fs::copy(repo_path("tests/web").join(file), web.join(file)).unwrap();
    }
    let env = TestEnv::new();
    let mut node = env.program(find_program("node"));
    node.arg(web.join("scroll.js")).env("FUSEBOX", env!("CARGO_BIN_EXE_fusebox"));
    node.env("CHROMIUM", find_program("chromium")).env("PATH", "/usr/bin:/bin");
    let frames: [Vec<f64>; 2] =
        serde_json::from_str(&Timings::default().run(&mut node, "")).unwrap();
    let [short, long] = frames.map(Timings);
    print_table([("a frame, 1,000 calls", &short), ("10,000 calls", &long)]);
}
