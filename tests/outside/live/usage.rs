//! Tests for usage and call results that no single hook reports.

use serde_json::{Value, json};

use super::{Client, additional_context};
use crate::test_env::TestEnv;

/// Returns a transcript row for Claude Sonnet 4.5, whose 100,000 output tokens cost $1.50.
fn reply(id: &str, output_tokens: u64) -> Value {
    json!({"type": "assistant", "message": {"id": id, "model": "claude-sonnet-4-5", "content": [], "usage": {"output_tokens": output_tokens}}})
}

#[test]
fn transcript_is_read_incrementally() {
    let env = TestEnv::new();
    let client = Client::new(&env, "claude");
    let output_after_a_hook = || {
        client.send("PostToolBatch", json!({}));
        client.status()["tokens"]["output"].clone()
    };
    client.append_to_transcript(&reply("a", 1));
    assert_eq!(output_after_a_hook(), 1);
    client.append_to_transcript(&reply("a", 10));
    let row = reply("b", 100).to_string();
    let (start, end) = row.split_at(40);
    env.append("../s1.jsonl", start);
    assert_eq!(output_after_a_hook(), 10);
    env.append("../s1.jsonl", format!("{end}\nnot JSON \"usage\"\n"));
    assert_eq!(output_after_a_hook(), 110);

    env.append("../s1/subagents/agent-x.jsonl", format!("{}\n", reply("c", 1000)));
    let compaction =
        json!({"type": "attachment", "attachment": {"came": {"usage": {"output_tokens": 10_000}}}});
    env.append("../s1/subagents/model-calls/calls.jsonl.record", format!("{compaction}\n"));
    assert_eq!([output_after_a_hook(), output_after_a_hook()], [11_110, 11_110]);
    assert_eq!(
        (&client.status()["steps"], &client.status()["cost_usd"].is_number()),
        (&json!(3), &true)
    );
}

#[test]
fn resume_ends_a_budget_halt_only_after_the_cap_is_raised() {
    let env = TestEnv::new();
    env.write("fusebox.toml", "preset = \"strict\"");
    env.run(&["trust"]);
    let client = Client::new(&env, "claude");
    client.append_to_transcript(&reply("a", 300_000));
    assert!(
        additional_context(&client.pre_tool_use(&client.shell("pwd")))
            .contains("used 4.5 of 5 dollars")
    );
    client.append_to_transcript(&reply("b", 100_000));
    assert!(client.is_refused());
    assert!(env.run(&["status"]).stdout.contains("$6.00 of the $5.00 for this session"));
    env.run(&["resume"]);
    assert!(client.is_refused());

    env.write("fusebox.toml", "preset = \"strict\"\npolicy.budget.max_usd = 50");
    env.run(&["trust"]);
    env.run(&["resume"]);
    assert!(!client.is_refused());
}

#[test]
fn earlier_unguarded_turns_do_not_count_toward_the_current_turn() {
    let env = TestEnv::new();
    let client = Client::new(&env, "claude");
    for turn in 0..4 {
        client.append_to_transcript(&json!({"type": "user", "message": {"content": "Next."}}));
        client.append_to_transcript(&reply(&turn.to_string(), 1_000_000));
    }
    assert_eq!(client.pre_tool_use(&client.shell("ls")), Value::Null);
    assert_eq!(
        (&client.status()["cost_usd"], &client.status()["budget"]["spent_usd"]),
        (&json!(60.0), &json!(15.0))
    );
}

#[test]
fn only_the_last_chunk_of_a_gemini_reply_counts() {
    let env = TestEnv::new();
    let client = Client::new(&env, "gemini");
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
fn every_call_gets_exactly_one_result() {
    let env = TestEnv::new();
    let client = Client::strict(&env, "claude");
    let (mut denied, mut succeeded, mut failed) =
        (client.weakening_edit(), client.shell("ls"), client.edit("a.py", "gone", "new"));
    client.pre_tool_use(&denied);
    client.pre_tool_use(&succeeded);
    client.post_tool_use(&succeeded, 0, "a.py");
    denied["tool_response"] = "PreToolUse:Edit hook error".into();
    succeeded["tool_response"] = "a.py".into();
    failed["tool_response"] =
        "<tool_use_error>String to replace not found in file.</tool_use_error>".into();
    client.send("PostToolBatch", json!({"tool_calls": [denied, succeeded, failed]}));
    client.pre_tool_use(&client.shell("sleep 900"));
    client.prompt("Never mind.");

    let outcomes: Vec<_> =
        client.events("tool-result").iter().map(|result| result["outcome"].clone()).collect();
    assert_eq!(outcomes, ["denied", "succeeded", "failed", "interrupted"]);
    assert_eq!(client.status()["tool_calls"], 4);
}

#[test]
fn cap_exceeded_in_shadow_mode_halts_once_it_is_enforced() {
    let env = TestEnv::new();
    let client = Client::new(&env, "claude");
    client.append_to_transcript(&reply("a", 10_000_000));
    for (mode, is_refused) in [("shadow", false), ("enforce", true)] {
        env.write("fusebox.toml", format!("policy.budget.mode = \"{mode}\""));
        env.run(&["trust"]);
        assert_eq!(client.is_refused(), is_refused);
    }
}

#[test]
fn workflow_agents_count_and_a_moved_transcript_does_not_count_again() {
    let env = TestEnv::new();
    let client = Client::new(&env, "claude");
    client.append_to_transcript(&reply("a", 1));
    env.append("../s1/subagents/workflows/wf_1/agent-x.jsonl", format!("{}\n", reply("b", 10)));
    env.append("../s1/subagents/workflows/wf_1/journal.jsonl", format!("{}\n", reply("c", 100)));
    env.append("../s1/subagents/agent-acompact-1.jsonl", format!("{}\n", reply("a", 1)));
    client.send("PostToolBatch", json!({}));
    assert_eq!(client.status()["tokens"]["output"], 11);

    std::fs::create_dir(env.home.join("moved")).unwrap();
    for name in ["s1", "s1.jsonl"] {
        std::fs::rename(env.home.join(name), env.home.join("moved").join(name)).unwrap();
    }
    env.append("../moved/s1.jsonl", format!("{}\n", reply("d", 1000)));
    client.send("PostToolBatch", json!({"transcript_path": env.home.join("moved/s1.jsonl")}));
    assert_eq!(client.status()["tokens"]["output"], 1011);
}

#[test]
fn newer_model_is_capped_at_its_familys_price_and_marked_as_an_estimate() {
    let env = TestEnv::new();
    let client = Client::new(&env, "claude");
    let mut row = reply("a", 2_000_000);
    row["message"]["model"] = "claude-opus-9".into();
    client.append_to_transcript(&row);
    assert!(client.is_refused());
    assert_eq!(client.status()["cost_is_estimate"], true);
    for command in [&["status"][..], &["report"], &["replay", "../s1.jsonl"]] {
        assert!(env.run(command).stdout.contains("$40.00 (estimated)"), "{command:?}");
    }
}
