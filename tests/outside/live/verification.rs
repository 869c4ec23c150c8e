//! The host runs the check before it accepts a finish.

use std::fs;

use serde_json::Value;

use super::{AGENTS, Client, refusal};
use crate::world::World;

fn world(config: &str) -> World {
    let world = World::new();
    world.write("../guard.toml", config);
    world.write("src/lib.py", "broken\n");
    world
}

fn working<'a>(world: &'a World, agent: &'static str) -> Client<'a> {
    let mut client = Client::new(world, agent);
    client.flags = vec!["--config", "../guard.toml"];
    client.prompt("Mend it.");
    client.run("./mend", || world.append("src/lib.py", "more\n"));
    client
}

const RED: &str = "check = 'echo x >> ../runs; echo \"AssertionError: 3 != 4\"; exit 1'\n";

#[test]
fn standard_refuses_a_red_finish_once_and_shows_the_failure() {
    for agent in AGENTS {
        let world = world(RED);
        let client = working(&world, agent);
        assert!(refusal(&client.finish()).unwrap().contains("AssertionError: 3 != 4"));
        assert_eq!(refusal(&client.finish()), None);
    }
}

#[test]
fn strict_halts_at_the_third_red_finish_and_the_notice_has_the_round_and_the_error() {
    let world = world(&format!("preset = 'strict'\n{RED}"));
    let client = working(&world, "claude");
    assert!(refusal(&client.finish()).is_some() && refusal(&client.finish()).is_some());
    let reply = client.finish();
    assert_eq!(reply["continue"], false);
    let notice = reply["systemMessage"].as_str().unwrap();
    assert!(
        notice.contains("round 1") && notice.contains("Last error: AssertionError"),
        "{notice}"
    );
}

#[test]
fn no_check_runs_in_a_turn_that_changed_nothing() {
    let world = world(RED);
    let mut client = Client::new(&world, "claude");
    client.flags = vec!["--config", "../guard.toml"];
    client.prompt("What does this do?");
    client.run("cat src/lib.py", || ());
    assert_eq!(client.finish(), Value::Null);
    assert!(!world.home.join("runs").exists());
}

#[test]
fn a_green_check_has_to_be_stable_if_that_is_asked_for() {
    let world = world("check = 'echo x >> ../runs'\ncheck_runs = 3");
    assert_eq!(working(&world, "claude").finish(), Value::Null);
    assert_eq!(fs::read_to_string(world.home.join("runs")).unwrap(), "x\nx\nx\n");

    let world = self::world("check = 'test ! -e ../ran && : > ../ran'\ncheck_runs = 3");
    assert!(refusal(&working(&world, "claude").finish()).unwrap().contains("not stable"));
}

#[test]
fn a_check_may_outlast_the_hooks_deadline_but_not_its_own_limit() {
    let world = world("check = 'while :; do echo on and on; done'\ncheck_timeout = 5");
    let mut client = working(&world, "claude");
    client.flags.extend(["--deadline", "4"]);
    let reply = client.finish();
    let reason = refusal(&reply).unwrap();
    assert!(reason.contains("time limit") && reason.len() < 4000, "{reason}");
}

#[test]
fn a_check_that_cannot_start_is_red_and_a_person_is_told() {
    let world = world("check = 'no-such-runner'");
    let reply = working(&world, "claude").finish();
    assert!(refusal(&reply).unwrap().contains("not found"));
    assert!(reply["systemMessage"].as_str().unwrap().contains("could not be started"));
}
