//! `fusebox report`, in each of its forms, and `replay --html`.

use serde_json::{Value, json};

use crate::live::Client;
use crate::supervised;
use crate::world::{World, repository};

const HOSTILE: &str =
    "Error: </script><img src=x onerror=alert(1)> \x1b]0;title\x07 ``` [a](b) @someone";

fn data_of(page: &str) -> Value {
    let data = page
        .split_once(r#"type="application/json">"#)
        .unwrap()
        .1
        .split_once("</script>")
        .unwrap()
        .0;
    serde_json::from_str(data).unwrap()
}

/// Three rounds with the same failure.
fn halted(world: &World, error: &str) {
    let client = Client::strict(world, "claude");
    client.prompt("Make test_add pass.");
    for round in 0..3 {
        let edit =
            client.edit("src/lib.py", &format!("return {round}"), &format!("return {}", round + 1));
        client.before(&edit);
        world.write("src/lib.py", format!("def add(a, b):\n    return {}\n", round + 1));
        client.after(&edit, 0, "");
        let check = client.shell("pytest -q");
        client.before(&check);
        client.after(&check, 1, error);
    }
    assert!(client.is_refused());
}

#[test]
fn it_says_why_in_which_round_and_on_what_error() {
    let world = supervised::world();
    world.run(&["report"]).assert_error("no guarded session");
    halted(&world, "FAILED tests/test_lib.py::test_add - assert 0 == 7\n1 failed in 0.1s");
    let project = world.project.to_str().unwrap();
    insta::assert_snapshot!(world.run(&["report"]).stdout.replace(project, "PROJECT"));
    insta::assert_snapshot!(world.run(&["report", "--markdown", "s1"]).stdout);
    let story = world.run(&["report", "--json"]).session();
    assert_eq!(
        [&story["outcome"], &story["round"], &story["tests_untouched"]],
        [&json!("halted"), &json!(3), &json!(true)]
    );
    assert_eq!(story["last_actions"][5]["exit_code"], 1);
}

#[test]
fn foreign_text_stays_text_in_every_form() {
    let world = supervised::world();
    halted(&world, HOSTILE);
    let terminal = world.run(&["report"]).stdout;
    assert!(terminal.contains("onerror") && !terminal.contains(['\x1b', '\x07']));

    let markdown = world.run(&["report", "--markdown"]).stdout;
    let (prose, prompt) = markdown.split_once("\n````text\n").unwrap();
    assert!(prompt.ends_with("\n````\n") && prose.contains("<img"));
    assert!(prose.split("````").step_by(2).all(|outside_code| !outside_code.contains(['<', '@'])));

    let page = world.run(&["report", "--html"]).stdout;
    assert!(
        !page.contains("<img")
            && data_of(&page)[0]["story"]["last_error"].as_str().unwrap().contains("<img")
    );
}

#[test]
fn a_replay_writes_one_page_for_all_sessions_and_never_over_a_transcript() {
    let (world, examples) = (World::new(), repository("docs/examples"));
    assert_eq!(world.run(&["replay", "--html", "page.html", examples.to_str().unwrap()]).code, 0);
    let sheets = data_of(&std::fs::read_to_string(world.project.join("page.html")).unwrap());
    assert!(
        sheets.as_array().unwrap().len() == 2
            && sheets[1]["after_halt"]["tool_calls"].as_u64() > Some(0)
    );

    world.write("mine.jsonl", "{}");
    world.run(&["replay", "--html", "mine.jsonl"]).assert_error("is no page");
}
