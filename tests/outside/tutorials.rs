//! The manual's commands and examples, run as a reader would, with real toolchains.

use std::path::Path;
use std::{env, fs};

use serde_json::Value;

use crate::fleet::server::Server;
use crate::fleet::{AGENT, TOKENS};
use crate::shipping::registry::Registry;
use crate::world::{Ran, World, repository, start};

/// What toolchains need to find their packages.
const PASSED_ON: [&str; 3] = ["CARGO_HOME", "RUSTUP_HOME", "SSL_CERT_FILE"];

/// Runs a script with the binary and the toolchains on its path, and `$REPOSITORY` set.
#[track_caller]
fn shell(world: &World, script: &str) -> String {
    let binary = Path::new(env!("CARGO_BIN_EXE_fusebox")).parent().unwrap().display();
    let path = format!(
        "{binary}:{}:{}",
        env::var("GUEST_TOOLS").unwrap_or("/nonexistent".into()),
        env::var("PATH").unwrap()
    );
    let mut command = world.program("sh");
    command.args(["-ec", script]).env("PATH", path).env("REPOSITORY", repository(""));
    command.env("CARGO_TARGET_DIR", Path::new(env!("CARGO_TARGET_TMPDIR")).join("policies"));
    let ran = Ran::of(start(
        command.envs(env::vars().filter(|(name, _)| PASSED_ON.contains(&name.as_str()))),
        "",
    ));
    assert_eq!(ran.code, 0, "{script}\n{}\n{}", ran.stdout, ran.stderr);
    ran.stdout
}

fn blocks(page: &str, language: &str) -> String {
    let text = fs::read_to_string(repository("docs").join(page)).unwrap();
    text.split(&format!("```{language}\n"))
        .skip(1)
        .map(|rest| rest.split("```").next().unwrap())
        .collect()
}

#[track_caller]
fn assert_shows(output: &str, parts: &[&str]) {
    assert!(parts.iter().all(|part| output.contains(part)), "expected {parts:?} in {output}");
}

#[test]
#[ignore = "needs Rust's WebAssembly target; use tests/peers.sh"]
fn writing_a_policy() {
    let output = shell(&World::new(), &blocks("writing-a-policy.md", "sh"));
    assert_shows(&output, &["LicenseRef-Proprietary", "no-friday-deploys/friday-deploy"]);
}

#[test]
#[ignore = "needs docker-registry; use tests/peers.sh"]
fn from_build_to_audit() {
    let world = World::new();
    let registry = Registry::start(&world);
    world.write("bundle.toml", fs::read(repository("docs/examples/acme/bundle.toml")).unwrap());
    let output =
        shell(&world, &blocks("bundles.md", "sh").replace("localhost:5000", &registry.host));
    assert_shows(
        &output,
        &["required by bundle acme 1.0.0", "this skips the commit hooks", "Intact: 1 session"],
    );
}

#[test]
#[ignore = "needs Python; use tests/peers.sh"]
fn your_own_loop() {
    let (world, program) = (World::new(), blocks("server.md", "python"));
    assert_eq!(program, fs::read_to_string(repository("docs/examples/agent_loop.py")).unwrap());
    world.write("tokens.toml", TOKENS);
    world.write("loop.py", program);
    let server = Server::start(&world, &["--preset", "strict", "--tokens", "tokens.toml"]);
    let output =
        shell(&world, &format!("FUSEBOX_URL={} FUSEBOX_TOKEN={AGENT} python3 loop.py", server.url));
    assert!(
        output.matches("tool-result").count() == 3 && output.ends_with("stopped\n"),
        "{output}"
    );
}

#[test]
#[ignore = "needs the three toolchains; use tests/peers.sh"]
fn the_same_detector_decides_the_same_in_each_language() {
    let decisions = [("rust", "true"), ("python", "mypy"), ("js", "tsc")].map(|(language, type_check)| {
        let mut world = World::new();
        world.succeed(&["policy", "new", "friday", "--lang", language]);
        world.project.push("friday");
        shell(&world, &format!("fusebox policy build; fusebox policy test; {type_check}"));
        let sessions = shell(&world, "fusebox replay --json --policy friday.wasm tests $REPOSITORY/docs/examples $REPOSITORY/tests/fixtures/transcripts");
        let findings = |line: &str| serde_json::from_str::<Value>(line).unwrap()["findings"].to_string();
        sessions.lines().map(findings).collect::<String>()
    });
    assert_shows(&decisions[0], &["attempt 2 to deploy"]);
    assert!(decisions.iter().all(|other| *other == decisions[0]), "{decisions:#?}");
}

#[test]
#[ignore = "needs the three toolchains; use tests/peers.sh"]
fn the_examples_pass_their_cases() {
    for (example, type_check) in
        [("code-owners", "true"), ("frozen-migrations", "mypy"), ("dependency-budget", "tsc")]
    {
        let script = format!(
            "cp -r $REPOSITORY/sdk/examples/{example}/. .; fusebox policy build; fusebox policy test; {type_check}"
        );
        assert_shows(&shell(&World::new(), &script), &["ok  tests/"]);
    }
}

#[test]
fn getting_started() {
    let output = shell(
        &World::new(),
        &format!("fusebox init claude\n{}", blocks("getting-started.md", "sh")),
    );
    assert_shows(&output, &["permissionDecision", "exit 3", "Halted in round 3", "Intact"]);
}
