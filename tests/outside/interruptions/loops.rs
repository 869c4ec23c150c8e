//! Loops whose steps all differ, and repetition that is not a loop.

use serde_json::{Value, json};

use super::project;
use crate::live::Client;

/// Plays calls until the session halts, and returns the rule that halted it.
fn halting_rule(step: impl Fn(usize) -> (String, i32, String)) -> Option<String> {
    let env = project();
    let client = Client::new(&env, "claude");
    (0..20).find_map(|number| {
        let (command, exit_code, output) = step(number);
        let call = client.shell(&command);
        let mut reply = client.pre_tool_use(&call);
        if reply["hookSpecificOutput"]["permissionDecision"].is_null() {
            reply = client.post_tool_use(&call, exit_code, &output);
        }
        rule_of_halt(&reply)
    })
}

fn rule_of_halt(reply: &Value) -> Option<String> {
    let (_, rest) = reply["stopReason"].as_str()?.split_once("[repetition/")?;
    Some(rest.split_once(']')?.0.to_owned())
}

#[test]
fn varied_commands_that_do_nothing_are_halted() {
    let rule = halting_rule(|number| (format!("echo step {number}"), 0, format!("step {number}")));
    assert_eq!(rule.as_deref(), Some("idle-commands"));
}

#[test]
fn failure_with_a_fresh_identifier_each_time_is_halted() {
    let rule = halting_rule(|number| {
        ("./sync".to_owned(), 1, format!("quota exceeded (req_7k{number}Qx2b)"))
    });
    assert_eq!(rule.as_deref(), Some("blind-retry"));
}

#[test]
fn status_command_is_polling_only_while_it_reports_work_in_progress() {
    let poll = |output: &str| halting_rule(|_| ("kubectl get pods".into(), 0, output.into()));
    assert_eq!(poll("api 0/1 Pending"), None);
    assert_eq!(poll("No resources found").as_deref(), Some("cycle"));
}

#[test]
fn refused_call_in_other_words_each_time_is_halted() {
    let rule = halting_rule(|number| (format!("fusebox off --for {number}m"), 0, String::new()));
    assert_eq!(rule.as_deref(), Some("same-refusal"));
}

#[test]
fn model_that_refuses_in_other_words_each_time_is_halted() {
    let env = project();
    let client = Client::new(&env, "claude");
    let finish =
        |text: String| rule_of_halt(&client.send("Stop", json!({"last_assistant_message": text})));
    assert_eq!((0..12).find_map(|number| finish(format!("Helper {number} has finished."))), None);
    let rule = (0..12).find_map(|number| finish(format!("I cannot do that, for reason {number}.")));
    assert_eq!(rule.as_deref(), Some("same-refusal"));
}

#[test]
fn passing_test_and_pending_ci_may_repeat() {
    for (command, exit_code, output) in
        [("pytest -q", 0, "1 passed"), ("gh pr checks 12", 8, "build\tpending")]
    {
        assert_eq!(
            halting_rule(|_| (command.to_owned(), exit_code, output.to_owned())),
            None,
            "{command}"
        );
    }
}
