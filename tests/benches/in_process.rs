//! One decision through the library, shell analysis included, beside `opa bench`.

use std::{env, fs};

use fusebox::{Config, Event, Guard};
use serde_json::{Value, json};

use crate::daemon::installed;
use crate::measure::{Times, print_table};
use crate::rules::{self, HARMLESS, shell};
use crate::world::World;

const WORKSPACE: &str = "/home/dev/project";

fn guard(world: &mut World) -> Guard {
    world.succeed(&["policy", "new", "ten-rules"]);
    world.project.push("ten-rules");
    fs::copy(rules::file("policy.rs"), world.project.join("src/lib.rs")).unwrap();
    let path = format!("{}:{}", env::var("GUEST_TOOLS").unwrap(), env::var("PATH").unwrap());
    let toolchain =
        env::vars().filter(|(name, _)| ["CARGO_HOME", "SSL_CERT_FILE"].contains(&name.as_str()));
    Times::default().run(
        world
            .command(&["policy", "build"])
            .envs(toolchain)
            .env("PATH", path)
            .env("CARGO_TARGET_DIR", concat!(env!("CARGO_TARGET_TMPDIR"), "/policies")),
        "",
    );

    let standard = world.run(&["policy", "list", "--json"]).session();
    let off = standard
        .as_array()
        .unwrap()
        .iter()
        .map(|policy| format!("policy.{}.mode = 'off'\n", policy["name"]));
    let text: String =
        off.chain(["policy.ten-rules.source = 'ten-rules.wasm'".to_owned()]).collect();
    Guard::with_cache(
        Config::parse(&text, world.project.join("fusebox.toml")).unwrap(),
        world.home.join("cache"),
    )
    .unwrap()
}

fn event((tool, input): (&str, Value)) -> Event {
    serde_json::from_value(json!({"kind": "tool-call", "id": "1", "tool": tool, "input": input}))
        .unwrap()
}

pub(crate) fn measure() {
    let mut world = World::new();
    let guard = guard(&mut world);
    let mut session = guard.session();
    session.observe(
        serde_json::from_value(json!({"kind": "session-start", "workspace": WORKSPACE})).unwrap(),
    );
    rules::assert_follows_all(|call| session.observe(event(call)).action().is_some());

    let input = json!({"cwd": WORKSPACE, "tool_name": "Bash", "tool_input": {"command": HARMLESS}})
        .to_string();
    let (mut ours, mut opa) = <(Times, Times)>::default();
    for _ in 0..5 {
        let mut bench = world.program(installed("opa"));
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
            serde_json::from_str(&Times::default().run(&mut bench, &input)).unwrap();
        opa.0.push(result["T"].as_f64().unwrap() / result["N"].as_f64().unwrap() / 1e6);

        // OPA reports a mean, so this is one too.
        let (events, mut all) = (vec![event(shell(HARMLESS)); 20_000], Times::default());
        let count = events.len() as f64;
        all.time(|| {
            for event in events {
                assert!(session.observe(event).action().is_none());
            }
        });
        ours.0.push(all.0[0] / count);
    }
    print_table([("fusebox", &ours), ("opa bench", &opa)]);
}
