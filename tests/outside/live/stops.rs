//! The kill switch holds, whatever else is going on.

use serde_json::Value;

use super::Client;
use crate::world::{Ran, World, start};

fn running(world: &World) -> Client<'_> {
    let client = Client::new(world, "claude");
    assert!(!client.is_refused());
    client
}

#[test]
fn after_a_resume_that_the_session_has_yet_to_see_and_while_the_guard_is_off() {
    for before in [&[&["stop", "s1"][..], &["resume", "s1"]][..], &[&["off"]]] {
        let world = World::new();
        let client = running(&world);
        for arguments in before {
            assert_eq!(world.run(arguments).code, 0);
        }
        world.run(&["stop", "s1"]);
        assert!(client.is_refused(), "{before:?}");
    }
}

#[test]
fn from_a_submodule_and_with_a_broken_configuration() {
    let world = World::new();
    world.write("vendor/lib/.git", "gitdir: elsewhere");
    let client = running(&world);
    Ran::of(start(world.command(&["stop"]).current_dir(world.project.join("vendor/lib")), ""));
    let broken =
        Client { flags: vec!["--config", "missing.toml"], ..Client::new(&world, "claude") };
    assert_eq!(broken.before(&broken.shell("ls"))["continue"], false);
    world.run(&["resume"]);
    assert!(!client.is_refused());
    let status = Ran::of(start(
        world.command(&["status"]).current_dir(world.project.join("vendor/lib")),
        "",
    ));
    assert_eq!(status.code, 0);
}

#[test]
fn resuming_one_session_does_not_lift_a_stop_on_all() {
    let world = World::new();
    world.write("fusebox.toml", "on_halt = \"cat >> ../halts\"");
    world.run(&["trust"]);
    let client = running(&world);
    world.run(&["stop"]);
    world.run(&["resume", "s1"]).assert_error("is stopped; run `fusebox resume` there");
    assert!(client.is_refused() && client.is_refused());
    assert_eq!(std::fs::read_to_string(world.home.join("halts")).unwrap().lines().count(), 1);
}

#[test]
fn a_prompt_that_only_resembles_a_made_up_one_is_a_persons() {
    for (agent, prompt) in
        [("gemini", "Please continue. And add a test."), ("claude", "Fusebox: why did it halt?")]
    {
        let world = World::new();
        let client = Client::new(&world, agent);
        (0..6).for_each(|_| drop(client.fail()));
        assert!(client.is_refused());
        assert_eq!(client.prompt(prompt), Value::Null);
        assert!(!client.is_refused());
    }
}

#[test]
fn every_account_of_a_session_shows_its_projects_stop() {
    let world = World::new();
    running(&world);
    world.succeed(&["stop"]);
    let standing = &world.run(&["status", "--json"]).sessions()[0]["sessions"][0];
    let story = world.run(&["report", "--json"]).session();
    assert_eq!(standing["halted"], true);
    assert_eq!([&standing["outcome"], &story["outcome"]], ["halted"; 2]);
    assert_eq!(story["halt"][0]["rule"], "stopped");
}
