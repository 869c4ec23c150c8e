//! Only a prompt that the user typed ends a halt or starts a new turn.

use serde_json::{Value, json};

use super::Client;
use crate::test_env::TestEnv;

const JOB: &str = "Carry on with the list.";

/// Spends $30, which is more than the budget of one turn.
fn overspend(client: &Client, id: &str) {
    let usage = json!({"output_tokens": 2_000_000});
    let message = json!({"id": id, "model": "claude-sonnet-4-5", "content": [], "usage": usage});
    client.append_to_transcript(&json!({"type": "assistant", "message": message}));
}

/// Submits a prompt. As in the client, its row is written after the hook has run.
fn submit(client: &Client, id: &str, text: &str, is_scheduled: bool) -> Value {
    let reply = client.send("UserPromptSubmit", json!({"prompt": text, "prompt_id": id}));
    let mut row = json!({"type": "user", "promptId": id, "message": {"content": text}});
    if is_scheduled {
        (row["isMeta"], row["turnOrigin"]) = (json!(true), json!("scheduled"));
    }
    client.append_to_transcript(&row);
    reply
}

#[test]
fn scheduled_prompt_keeps_a_halt_and_a_typed_one_ends_it() {
    let env = TestEnv::new();
    let client = Client::new(&env, "claude");
    overspend(&client, "a");
    assert!(client.is_refused());
    submit(&client, "p1", JOB, true);
    assert!(client.is_refused());
    // Once the job is known, it no longer costs a request.
    assert_eq!(submit(&client, "p2", JOB, true)["continue"], false);
    submit(&client, "p3", "I looked. Go on.", false);
    assert!(!client.is_refused());
}

#[test]
fn scheduled_prompt_does_not_renew_the_turns_budget() {
    for is_scheduled in [true, false] {
        let env = TestEnv::new();
        env.write("fusebox.toml", "policy.budget.max_usd = 50");
        env.run_ok(&["trust"]);
        let client = Client::new(&env, "claude");
        let call = client.call("ScheduleWakeup", json!({"delaySeconds": 60, "prompt": JOB}));
        client.pre_tool_use(&call);
        client.post_tool_use(&call, 0, "Scheduled");
        overspend(&client, "a");
        client.finish();
        submit(&client, "p1", JOB, is_scheduled);
        overspend(&client, "b");
        assert_eq!(client.is_refused(), is_scheduled);
    }
}

#[test]
fn same_reply_turn_after_turn_is_a_loop_unless_the_user_prompts() {
    for is_prompted in [false, true] {
        let env = TestEnv::new();
        let client = Client::new(&env, "codex");
        for _ in 0..8 {
            is_prompted.then(|| client.prompt("Is it done?"));
            client.send("Stop", json!({"last_assistant_message": "Still waiting."}));
        }
        assert_eq!(client.status()["halted"], !is_prompted);
    }
}
