//! Compares one decision through the library, including shell analysis, with `opa bench`.

use std::{env, fs};

use fusebox::{Config, Event, Guard};
use serde_json::{Value, json};

use crate::measure::{Timings, print_table};
use crate::rules::{self, HARMLESS, shell};
use crate::services::find_program;
use crate::test_env::TestEnv;

const WORKSPACE: &str = "/home/dev/project";

fn guard(env: &mut TestEnv) -> Guard {
    env.run_ok(&["policy", "new", "ten-rules"]);
    env.project.push("ten-rules");
    fs::copy(rules::file("policy.rs"), env.project.join("src/lib.rs")).unwrap();
    let path = format!("{}:{}", env::var("GUEST_TOOLS").unwrap(), env::var("PATH").unwrap());
    let toolchain =
        env::vars().filter(|(name, _)| ["CARGO_HOME", "SSL_CERT_FILE"].contains(&name.as_str()));
    Timings::default().run(
        env.command(&["policy", "build"])
            .envs(toolchain)
            .env("PATH", path)
            .env("CARGO_TARGET_DIR", concat!(env!("CARGO_TARGET_TMPDIR"), "/policies")),
        "",
    );

    let standard = env.run(&["policy", "list", "--json"]).json();
    let off = standard
        .as_array()
        .unwrap()
        .iter()
        .map(|policy| format!("policy.{}.mode = 'off'\n", policy["name"]));
    let text: String =
        off.chain(["policy.ten-rules.source = 'ten-rules.wasm'".to_owned()]).collect();
    Guard::with_cache(
        Config::parse(&text, env.project.join("fusebox.toml")).unwrap(),
        env.home.join("cache"),
    )
    .unwrap()
}

fn event((tool, input): (&str, Value)) -> Event {
    serde_json::from_value(json!({"kind": "tool-call", "id": "1", "tool": tool, "input": input}))
        .unwrap()
}

pub(crate) fn measure() {
    let mut env = TestEnv::new();
    let guard = guard(&mut env);
    let mut session = guard.session();
    session.observe(
        serde_json::from_value(json!({"kind": "session-start", "workspace": WORKSPACE})).unwrap(),
    );
    rules::assert_enforces_all(|call| session.observe(event(call)).action().is_some());

    let input = json!({"cwd": WORKSPACE, "tool_name": "Bash", "tool_input": {"command": HARMLESS}})
        .to_string();
    let (mut library, mut opa) = <(Timings, Timings)>::default();
    for _ in 0..5 {
        let mut bench = env.program(find_program("opa"));
        bench.args([
            "bench",
            "-I",
            "-f",
            "json",
            "--metrics=false",
            "-d",
            &rules::file("rules.rego"),
            "data.hook.decision",
        ]);
        let result: Value =
            serde_json::from_str(&Timings::default().run(&mut bench, &input)).unwrap();
        opa.0.push(result["T"].as_f64().unwrap() / result["N"].as_f64().unwrap() / 1e6);

        // OPA reports a mean, so this is one too.
        let (events, mut all) = (vec![event(shell(HARMLESS)); 20_000], Timings::default());
        let count = events.len() as f64;
        all.time(|| {
            for event in events {
                assert!(session.observe(event).action().is_none());
            }
        });
        library.0.push(all.0[0] / count);
    }
    print_table([("fusebox", &library), ("opa bench", &opa)]);
}
