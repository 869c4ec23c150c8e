//! What `fusebox replay` prints, and how it exits.

use std::fs;

use serde_json::json;

use crate::world::{Ran, World, lines, repository, start};

fn world() -> World {
    let world = World::new();
    for name in ["runaway.jsonl", "events.jsonl"] {
        world.write(name, fs::read(repository("docs/examples").join(name)).unwrap());
    }
    world
}

#[test]
fn for_people() {
    insta::assert_snapshot!(world().run(&["replay", "runaway.jsonl", "events.jsonl"]).stdout);
}

#[test]
fn for_people_in_colour() {
    let ran = Ran::of(start(
        world().command(&["replay", "runaway.jsonl"]).env("CLICOLOR_FORCE", "1"),
        "",
    ));
    insta::assert_snapshot!(ran.stdout.replace('\x1b', "␛"));
}

#[test]
fn for_programs() {
    let mut session = world().run(&["replay", "--json", "runaway.jsonl"]).session();
    // Fuel changes with every rebuild of a policy.
    let fuel = session.as_object_mut().unwrap().shift_remove("peak_fuel").unwrap();
    assert!(fuel["repetition"].as_u64().unwrap() > 0);
    insta::assert_snapshot!(format!("{session:#}"));
}

#[test]
fn the_readme_shows_what_it_prints() {
    let printed = world().run(&["replay", "runaway.jsonl"]).stdout;
    let readme = fs::read_to_string(repository("README.md")).unwrap();
    assert!(readme.contains(&printed), "the README should show:\n{printed}");
}

#[test]
fn findings_change_the_exit_code_only_with_fail_on() {
    let world = world();
    let code = |arguments: &[&str]| world.run(&[&["replay"], arguments].concat()).code;
    assert_eq!(code(&["runaway.jsonl"]), 0);
    assert_eq!(code(&["--fail-on", "ask", "runaway.jsonl"]), 3);
    assert_eq!(code(&["--fail-on", "steer", "events.jsonl"]), 0);
    assert_eq!(code(&["--fail-on", "ask", "runaway.jsonl", "gone.jsonl"]), 1);
    assert_eq!(code(&["--fail-on", "never"]), 2);
    assert_eq!(code(&["--preset", "strict", "--config", "a.toml"]), 2);
}

#[test]
fn text_from_a_transcript_cannot_drive_the_terminal() {
    let call = json!({"kind": "tool-call", "tool": "bash", "input": {"command": "./a \u{1b}]0;owned\u{7} \u{202e}"}});
    let result = json!({"kind": "tool-result", "outcome": "failed"});
    let events = lines(&[call, result]).repeat(3);
    let ran = Ran::of(start(world().command(&["replay", "-"]).env("CLICOLOR_FORCE", "1"), events));
    assert!(ran.stdout.contains(r"./a \u{1b}]0;owned\u{7} \u{202e}"), "{ran:#?}");
}

#[test]
fn savings_are_unknown_when_only_totals_were_recorded() {
    let step = json!({"source": "agent", "tool_calls": [{"function_name": "bash", "arguments": {"command": "./a"}}], "observation": {"results": [{"content": "same"}]}});
    let run = json!({"schema_version": "ATIF-v1.4", "steps": vec![step; 10], "final_metrics": {"total_prompt_tokens": 9000, "total_cost_usd": 1.0}});
    assert_eq!(
        world().replay(&run.to_string())["after_halt"],
        json!({"tool_calls": 3, "tokens": null, "cost_usd": null})
    );
}
