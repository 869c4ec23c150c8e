//! `fusebox audit`, on journals that are whole and on those that were tampered with.

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::guests::{DENY, component};
use crate::live::{Client, approval_code, refusal};
use crate::shipping::write_key;
use crate::world::{Ran, World};

/// Records 1 to 3 are the configuration, the start and the prompt. Record 4 is a refused call.
fn guarded_world() -> World {
    let world = World::new();
    let client = Client::new(&world, "codex");
    client.prompt("Tidy up.");
    let reply = client.before(&client.shell("git reset --hard"));
    world.succeed(&["approve", approval_code(refusal(&reply).unwrap())]);
    client.fail();
    world.succeed(&["stop", "s1"]);
    world.succeed(&["resume", "s1"]);
    client.fail();
    world
}

fn row(number: u32) -> String {
    format!("(SELECT id FROM records WHERE session = 1 AND body ->> 'n' = {number})")
}

#[track_caller]
fn first_breach(world: &World) -> String {
    let ran = world.run(&["audit", "--json"]);
    assert_eq!(ran.code, 3, "{ran:#?}");
    let breach = &ran.sessions()[0]["breaches"][0];
    format!("{} {}", breach["record"], breach["problem"].as_str().unwrap())
}

/// Changes record 4, and makes every hash fit again, as whoever owns the file can.
fn forge(world: &World, change: impl Fn(&mut Value)) {
    let (journal, mut previous) = (world.journal(), None);
    for mut record in Client::new(world, "codex").records() {
        if record["n"] == 4 {
            change(&mut record);
        }
        record["previous"] = previous.map_or(record["previous"].take(), Value::String);
        let (body, number) = (record.to_string(), record["n"].as_i64().unwrap());
        journal
            .execute(
                "UPDATE records SET body = ? WHERE session = 1 AND body ->> 'n' = ?",
                (&body, number),
            )
            .unwrap();
        previous = Some(hex::encode(Sha256::digest(body)));
    }
    journal.execute("UPDATE sessions SET head = ?", [previous]).unwrap();
}

#[test]
fn every_decision_is_made_again_and_what_people_did_is_on_record() {
    let world = guarded_world();
    let records = Client::new(&world, "codex").records();
    let count = |kind: &str| records.iter().filter(|record| record["record"] == kind).count();
    assert_eq!(["approval", "stop", "resume"].map(count), [1; 3]);
    assert_eq!(world.run(&["audit", "--json"]).session()["decisions"], count("decision"));
    assert!(world.succeed(&["audit", "s"]).starts_with("Intact: 1 session"));
}

#[test]
fn it_names_the_first_record_that_was_edited_removed_or_reordered() {
    let (fourth, fifth) = (row(4), row(5));
    for (sql, breach) in [
        (
            format!("UPDATE records SET body = replace(body, 'hard', 'soft') WHERE id = {fourth}"),
            "4 edited",
        ),
        (format!("UPDATE records SET body = 'junk' WHERE id = {fourth}"), "4 edited"),
        (format!("DELETE FROM records WHERE id = {fourth}"), "4 removed"),
        (format!("DELETE FROM records WHERE session = 1 AND id >= {fifth}"), "5 removed"),
        (format!("UPDATE records SET id = 1000 WHERE id = {fourth}"), "4 reordered"),
        ("DELETE FROM sessions".to_owned(), "1 removed"),
        ("UPDATE blobs SET content = x'00' WHERE length(content) > 100000".to_owned(), "1 edited"),
    ] {
        let world = guarded_world();
        world.journal().execute_batch(&sql).unwrap();
        assert_eq!(first_breach(&world), breach, "{sql}");
    }
}

#[test]
fn a_rewritten_chain_is_caught_where_the_policies_decide_otherwise() {
    let world = guarded_world();
    forge(&world, |record| drop(record.as_object_mut().unwrap().shift_remove("decision")));
    assert_eq!(first_breach(&world), "4 decided otherwise");
    let text = world.run(&["audit"]).stdout;
    assert!(
        text.contains("record 4 of the codex session s1") && text.contains("ask irreversible/"),
        "{text}"
    );
}

#[test]
fn old_decisions_are_confirmed_by_the_old_components_and_the_recorded_files() {
    let world = crate::workspace::world_with_reader();
    let client = Client::new(&world, "claude");
    world.write("docs/a.md", "as it was");
    client.prompt("docs/a.md");
    world.write("guest.wasm", component("", DENY));
    world.succeed(&["trust"]);
    assert!(client.is_refused());
    for gone in [world.project.join("docs"), world.home.join(".local/state/fusebox/store")] {
        std::fs::remove_dir_all(gone).unwrap();
    }
    assert!(world.succeed(&["audit"]).starts_with("Intact"));
}

#[test]
fn an_export_verifies_where_there_is_nothing_else_and_exposes_any_change() {
    let (world, auditor) = (guarded_world(), World::new());
    for (name, seed) in [("acme", 1), ("stranger", 2)] {
        write_key(&world, name, seed);
        write_key(&auditor, name, seed);
    }
    let export = |key| {
        world.succeed(&["audit", "--export", "audit.tar", "--key", key]);
        world.read("audit.tar")
    };
    let verify = |file: &[u8]| {
        auditor.write("audit.tar", file);
        auditor.run(&["audit", "--from", "audit.tar", "--key", "acme.pub"])
    };
    let assert_refused =
        |ran: Ran, cause: &str| assert!(ran.code == 3 && ran.stderr.contains(cause), "{ran:#?}");

    let mut file = export("acme.key");
    assert_eq!(verify(&file).stdout, world.succeed(&["audit"]));
    assert!(auditor.run(&["audit", "--from", "audit.tar"]).stderr.contains("anyone can make one"));
    let at = memchr::memmem::find(&file, b"reset --hard").unwrap();
    file[at] = b'x';
    assert_refused(verify(&file), "it has been altered");

    forge(&world, |record| record["time"] = json!("2001-01-01T00:00:00Z"));
    assert_refused(verify(&export("stranger.key")), "not signed by a trusted key");
}

#[test]
fn the_log_has_each_decision_and_no_prompt() {
    let ran = guarded_world().run(&["audit", "--jsonl"]);
    let asked = ran.sessions().into_iter().find(|line| line["action"] == "ask").unwrap();
    assert_eq!(
        (&asked["session"], &asked["summary"], &asked["n"]),
        (&json!("s1"), &json!("git reset --hard"), &json!(4))
    );
    assert!(ran.stdout.contains(r#""record":"approval""#) && !ran.stdout.contains("Tidy up"));
}

#[test]
fn what_remains_after_pruning_is_verifiable() {
    let world = guarded_world();
    Client::strict(&world, "claude").in_session("s2").fail();
    world.journal().execute("UPDATE sessions SET updated = 0 WHERE name = 's1'", []).unwrap();
    world.succeed(&["prune"]);
    let outcome = world.run(&["audit", "--json"]).session();
    assert_eq!((&outcome["sessions"], &outcome["pruned_sessions"]), (&json!(1), &json!(1)));
}

#[test]
fn a_halt_that_was_lifted_behind_the_journals_back_is_found() {
    let world = guarded_world();
    world.succeed(&["stop", "s1"]);
    let client = Client::new(&world, "codex");
    assert!(
        client.is_refused() && world.succeed(&["audit", "--jsonl"]).contains(r#""action":"halt""#)
    );
    world
        .journal()
        .execute_batch("UPDATE sessions SET state = json_remove(state, '$.core.control.halt')")
        .unwrap();
    assert!(!client.is_refused());
    assert!(first_breach(&world).ends_with("decided otherwise"));
}

#[test]
fn a_session_that_is_gone_is_a_finding_and_a_typo_is_an_error() {
    let world = guarded_world();
    world.journal().execute_batch("DELETE FROM sessions").unwrap();
    assert_eq!(["s1", "s2"].map(|name| world.run(&["audit", name]).code), [3, 1]);
}

#[test]
fn input_that_is_nested_as_deep_as_can_be_read_is_no_false_alarm() {
    let world = World::new();
    let client = Client::new(&world, "claude");
    assert_eq!(
        client.before(
            &client.call("mcp__a__b", (0..125).fold(json!(1), |inner, _| json!({"a": inner})))
        ),
        Value::Null
    );
    world.succeed(&["audit"]);
}
