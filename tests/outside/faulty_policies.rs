//! A faulty or hostile policy loses its own result, and affects nothing else.

use serde_json::{Value, json};

use crate::guests::{DENY, component};
use crate::test_env::{TestEnv, summarize_findings, to_jsonl};

const TRAP: &str = "unreachable";
const INFINITE_LOOP: &str = "(loop (br 0))";

fn project_with_guest(guest: &[u8], settings: &str) -> TestEnv {
    let env = TestEnv::new();
    env.write("guest.wasm", guest);
    env.write("fusebox.toml", format!("[policy.guest]\nsource = \"guest.wasm\"\n{settings}"));
    env
}

fn harmless_call() -> Value {
    json!({"kind": "tool-call", "tool": "Read", "input": {"file_path": "a"}})
}

#[test]
fn policy_fault_does_not_affect_other_policies() {
    let huge_finding = format!(
        "{DENY} (i32.store (i32.const 1036) (i32.const 4096)) (i32.store (i32.const 1040) (i32.const 1000000))"
    );
    let many_findings = "(i32.store (i32.const 260) (i32.const 4096)) (i32.store (i32.const 264) (i32.const 40000))";
    let aliased_findings = "(loop $fill
        (i32.store offset=1040 (local.get $state_size) (i32.const 16))
        (i32.store offset=1036 (local.get $state_size) (i32.const 0x300000))
        (i32.store offset=1040 (local.get $state_size) (i32.const 0x100000))
        (br_if $fill (i32.lt_u (local.tee $state_size (i32.add (local.get $state_size) (i32.const 40))) (i32.const 40000))))
        (i32.store (i32.const 264) (i32.const 1000))";
    for (evaluate, fault, cause) in [
        (INFINITE_LOOP, "fuel", "ran out of fuel"),
        ("(loop (drop (memory.grow (i32.const 100))) (br 0))", "memory", "bytes of memory"),
        ("(drop (table.grow $table (ref.null func) (i32.const 5000000)))", "memory", "a table"),
        ("(call $recurse)", "stack", "overflowed its stack"),
        (TRAP, "trap", "unreachable"),
        ("(call $log (i32.const 25) (i32.const 6)) unreachable", "trap", "it trapped: prompt"),
        ("(i32.store (i32.const 256) (i32.const 1))", "trap", "returned an error"),
        (&huge_finding, "output", "1000064 bytes of findings"),
        (many_findings, "output", "bytes of findings"),
        (aliased_findings, "output", "returned an invalid result"),
        ("(i32.store (i32.const 256) (i32.const 7))", "output", "returned an invalid result"),
        (
            "(i32.store (i32.const 268) (i32.const 1)) (i32.store (i32.const 276) (i32.const 1000000))",
            "state",
            "1000000 bytes of state",
        ),
        (
            "(loop (call $kind (local.get $event) (i32.const 512)) (br 0))",
            "host-calls",
            "more than 10000 host calls",
        ),
        (
            "(loop (call $log (i32.const 0x300000) (i32.const 0x100000)) (br 0))",
            "host-calls",
            "host calls",
        ),
    ] {
        let edit = json!({"file_path": "tests/test_a.py", "old_string": "assert a == 1", "new_string": "assert a == 2"});
        let call = json!({"kind": "tool-call", "tool": "Edit", "input": edit});
        let session =
            project_with_guest(&component("", evaluate), "[policy.protect-tests]\naction = 'ask'")
                .replay(&to_jsonl(&[call]));
        assert_eq!(
            summarize_findings(&session["findings"]),
            ["1 guest/fault deny", "1 protect-tests/test-weakened ask"],
            "{evaluate}"
        );
        let finding = &session["findings"][0];
        assert!(
            finding["fault"] == fault && finding["message"].as_str().unwrap().contains(cause),
            "{evaluate}: {finding}"
        );
    }
}

#[test]
fn invalid_component_is_refused_at_load() {
    let importing = |name: &str| {
        wat::parse_str(format!(r#"(component (import "{name}" (instance (export "f" (func)))))"#))
            .unwrap()
    };
    let mut truncated = component("", "");
    truncated.truncate(200);
    for (guest, cause) in [
        (component(INFINITE_LOOP, ""), "it failed at start-up: it ran out of fuel"),
        (
            component("(drop (memory.grow (i32.const 60000)))", ""),
            "it failed at start-up: it asked for more than",
        ),
        (
            importing("acme:net/tcp@1.0.0"),
            "it imports `acme:net/tcp@1.0.0`, which policies may not use",
        ),
        (importing("fusebox:policy/events@2.0.0"), "it imports `fusebox:policy/events@2.0.0`"),
        (
            importing("fusebox:policy/events@1.9.0"),
            "it uses features of the interface fusebox:policy@1.9, which needs a newer version",
        ),
        (wat::parse_str("(component)").unwrap(), "it does not match the interface"),
        (wat::parse_str("(module)").unwrap(), "it is a core WebAssembly module, not a component"),
        (b"#!/bin/sh".to_vec(), "it is not a WebAssembly component"),
        (truncated, "it is not a valid component"),
    ] {
        let output = project_with_guest(&guest, "")
            .run_with_stdin(&["replay", "-"], to_jsonl(&[harmless_call()]));
        output.assert_error(&format!("cannot load the policy `guest`: {cause}"));
        output.assert_error("fusebox.toml:2");
    }
}

#[test]
fn third_party_policy_is_evaluated() {
    let session =
        project_with_guest(&component("", DENY), "").replay(&to_jsonl(&[harmless_call()]));
    assert_eq!(summarize_findings(&session["findings"]), ["1 guest/ deny"]);
}

#[test]
fn guest_memory_is_reset_between_events() {
    let deny_if_marked = format!(
        "(if (i32.load (i32.const 600)) (then {DENY})) (i32.store (i32.const 600) (i32.const 1))"
    );
    let session = project_with_guest(&component("", &deny_if_marked), "")
        .replay(&to_jsonl(&vec![harmless_call(); 5]));
    assert_eq!(session["findings"], json!([]));
}

#[test]
fn third_consecutive_fault_halts_with_the_state_unchanged() {
    let trap_once_there_is_state = "(if (local.get $state_size) (then unreachable))
        (i32.store (i32.const 268) (i32.const 1)) (i32.store (i32.const 276) (i32.const 1))";
    let mut events = vec![harmless_call(); 4];
    events.extend([json!({"kind": "resume"}), harmless_call()]);
    let session =
        project_with_guest(&component("", trap_once_there_is_state), "").replay(&to_jsonl(&events));
    assert_eq!(
        summarize_findings(&session["findings"]),
        ["2 guest/fault deny", "3 guest/fault deny", "4 guest/fault halt"]
    );
}

#[test]
fn successful_evaluation_resets_the_fault_count() {
    let trap_on_prompts = "(call $kind (local.get $event) (i32.const 512)) (if (i32.eq (i32.load (i32.const 516)) (i32.const 6)) (then unreachable))";
    let prompt = json!({"kind": "prompt"});
    let events = [prompt.clone(), prompt.clone(), harmless_call(), prompt];
    let session =
        project_with_guest(&component("", trap_on_prompts), "").replay(&to_jsonl(&events));
    assert_eq!(
        summarize_findings(&session["findings"]),
        ["0 guest/fault steer", "0 guest/fault steer", "1 guest/fault steer"]
    );
}

#[test]
fn on_fault_selects_the_action() {
    for (action, expected) in
        [("steer", ["steer"; 3]), ("ask", ["ask", "ask", "halt"]), ("halt", ["halt"; 3])]
    {
        let session = project_with_guest(&component("", TRAP), &format!("on_fault = \"{action}\""))
            .replay(&to_jsonl(&vec![harmless_call(); 3]));
        let actions: Vec<_> = session["findings"]
            .as_array()
            .unwrap()
            .iter()
            .map(|finding| &finding["action"])
            .collect();
        assert_eq!(actions, expected);
    }
}

#[test]
fn shadow_policy_is_recorded_without_being_enforced() {
    let env = project_with_guest(&component("", TRAP), "mode = \"shadow\"");
    let output = env.run_with_stdin(
        &["replay", "--json", "--fail-on", "steer", "-"],
        to_jsonl(&vec![harmless_call(); 3]),
    );
    let session = output.json();
    assert_eq!((&session["findings"], &session["halted_at"]), (&json!([]), &Value::Null));
    assert_eq!(
        summarize_findings(&session["shadow_findings"]).last().unwrap(),
        "3 guest/fault halt"
    );
}

#[test]
fn each_limit_can_be_configured() {
    let busy = format!(
        "(local.set $state_size (i32.const 5000)) (loop (br_if 0 (local.tee $state_size (i32.sub (local.get $state_size) (i32.const 1)))))
         (drop (memory.grow (i32.const 64))) (call $log (i32.const 0) (i32.const 0)) (call $log (i32.const 0) (i32.const 0))
         (i32.store (i32.const 268) (i32.const 1)) (i32.store (i32.const 276) (i32.const 100)) {DENY}"
    );
    let guest = component("", &busy);
    for (limit, fault) in [
        ("", Value::Null),
        ("fuel = 9000", json!("fuel")),
        ("memory_bytes = 5000000", json!("memory")),
        ("host_calls = 1", json!("host-calls")),
        ("output_bytes = 10", json!("output")),
        ("state_bytes = 99", json!("state")),
    ] {
        let session = project_with_guest(&guest, &format!("limits = {{ {limit} }}"))
            .replay(&to_jsonl(&[harmless_call()]));
        assert_eq!(session["findings"][0]["fault"], fault, "{limit}");
    }
}

#[test]
fn schema_whitespace_counts_toward_the_description_limit() {
    let padded_schema = "(memory.fill (i32.const 0x10000) (i32.const 32) (i32.const 1000000))
        (i32.store16 (i32.const 0x10000) (i32.const 0x7d7b))
        (i32.store (i32.const 96) (i32.const 0x10000)) (i32.store (i32.const 100) (i32.const 1000000))";
    project_with_guest(&component(padded_schema, ""), "")
        .run(&["trust"])
        .assert_error("bytes of description");
}
