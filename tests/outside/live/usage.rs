//! Spend and results that no single hook reports.

use serde_json::{Value, json};

use super::{Client, context};
use crate::world::World;

/// Claude Sonnet 4.5 writes 100,000 tokens for $1.50.
fn reply(id: &str, output_tokens: u64) -> Value {
    json!({"type": "assistant", "message": {"id": id, "model": "claude-sonnet-4-5", "content": [], "usage": {"output_tokens": output_tokens}}})
}

#[test]
fn the_transcript_is_read_on_from_where_it_was_left() {
    let world = World::new();
    let client = Client::new(&world, "claude");
    let output_after_a_hook = || {
        client.send("PostToolBatch", json!({}));
        client.status()["tokens"]["output"].clone()
    };
    client.append(&reply("a", 1));
    assert_eq!(output_after_a_hook(), 1);
    client.append(&reply("a", 10));
    let row = reply("b", 100).to_string();
    let (start, end) = row.split_at(40);
    world.append("../s1.jsonl", start);
    assert_eq!(output_after_a_hook(), 10);
    world.append("../s1.jsonl", format!("{end}\nnot JSON \"usage\"\n"));
    assert_eq!(output_after_a_hook(), 110);

    world.append("../s1/subagents/agent-x.jsonl", format!("{}\n", reply("c", 1000)));
    let compaction =
        json!({"type": "attachment", "attachment": {"came": {"usage": {"output_tokens": 10_000}}}});
    world.append("../s1/subagents/model-calls/calls.jsonl.record", format!("{compaction}\n"));
    assert_eq!([output_after_a_hook(), output_after_a_hook()], [11_110, 11_110]);
    assert_eq!(
        (&client.status()["steps"], &client.status()["cost_usd"].is_number()),
        (&json!(3), &true)
    );
}

#[test]
fn resuming_keeps_the_spend_and_raising_the_cap_frees_the_session() {
    let world = World::new();
    world.write("fusebox.toml", "preset = \"strict\"");
    world.run(&["trust"]);
    let client = Client::new(&world, "claude");
    client.append(&reply("a", 300_000));
    assert!(context(&client.before(&client.shell("pwd"))).contains("used 4.5 of 5 dollars"));
    client.append(&reply("b", 100_000));
    assert!(client.is_refused());
    assert!(world.run(&["status"]).stdout.contains("$6.00 of the $5.00 for this session"));
    world.run(&["resume"]);
    assert!(client.is_refused());

    world.write("fusebox.toml", "preset = \"strict\"\npolicy.budget.max_usd = 50");
    world.run(&["trust"]);
    world.run(&["resume"]);
    assert!(!client.is_refused());
}

#[test]
fn the_old_turns_of_a_session_that_began_unguarded_do_not_count_against_this_one() {
    let world = World::new();
    let client = Client::new(&world, "claude");
    for turn in 0..4 {
        client.append(&json!({"type": "user", "message": {"content": "Next."}}));
        client.append(&reply(&turn.to_string(), 1_000_000));
    }
    assert_eq!(client.before(&client.shell("ls")), Value::Null);
    assert_eq!(
        (&client.status()["cost_usd"], &client.status()["budget"]["spent_usd"]),
        (&json!(60.0), &json!(15.0))
    );
}

#[test]
fn only_the_last_chunk_of_a_gemini_reply_counts() {
    let world = World::new();
    let client = Client::new(&world, "gemini");
    let usage = json!({"promptTokenCount": 100, "cachedContentTokenCount": 40, "candidatesTokenCount": 5, "thoughtsTokenCount": 2});
    for candidate in [json!({}), json!({"finishReason": "STOP"})] {
        client.send(
            "AfterModel",
            json!({"llm_response": {"candidates": [candidate], "usageMetadata": usage}}),
        );
    }
    assert_eq!(
        client.status()["tokens"],
        json!({"input": 60, "cache_read": 40, "cache_write": 0, "output": 7})
    );
}

#[test]
fn failed_edits_and_denied_and_interrupted_calls_get_one_result_each() {
    let world = World::new();
    let client = Client::strict(&world, "claude");
    let (mut denied, mut ran, mut failed) =
        (client.weakening(), client.shell("ls"), client.edit("a.py", "gone", "new"));
    client.before(&denied);
    client.before(&ran);
    client.after(&ran, 0, "a.py");
    denied["tool_response"] = "PreToolUse:Edit hook error".into();
    ran["tool_response"] = "a.py".into();
    failed["tool_response"] =
        "<tool_use_error>String to replace not found in file.</tool_use_error>".into();
    client.send("PostToolBatch", json!({"tool_calls": [denied, ran, failed]}));
    client.before(&client.shell("sleep 900"));
    client.prompt("Never mind.");

    let outcomes: Vec<_> =
        client.events("tool-result").iter().map(|result| result["outcome"].clone()).collect();
    assert_eq!(outcomes, ["denied", "succeeded", "failed", "interrupted"]);
    assert_eq!(client.status()["tool_calls"], 4);
}

#[test]
fn a_cap_that_was_passed_in_shadow_mode_halts_once_it_is_enforced() {
    let world = World::new();
    let client = Client::new(&world, "claude");
    client.append(&reply("a", 10_000_000));
    for (mode, is_refused) in [("shadow", false), ("enforce", true)] {
        world.write("fusebox.toml", format!("policy.budget.mode = \"{mode}\""));
        world.run(&["trust"]);
        assert_eq!(client.is_refused(), is_refused);
    }
}
