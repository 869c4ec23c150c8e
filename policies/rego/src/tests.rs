use fusebox_sdk::Action::{self, Ask, Deny, Steer};
use fusebox_sdk::SettingsError;
use fusebox_sdk::testing::{Harness, TestEvent};
use serde_json::{Value, json};

use super::Rego;

fn load(text: &str, mut settings: Value) -> Result<Harness<Rego>, SettingsError> {
    settings.as_object_mut().unwrap().entry("files").or_insert(json!({"a.rego": text}));
    Harness::with_settings(&settings.to_string())
}

fn findings(text: &str, settings: Value) -> Vec<(Action, String)> {
    let findings =
        load(text, settings).unwrap().send(&TestEvent::shell("npm install").at(1_770_033_600));
    findings.into_iter().map(|finding| (finding.action, finding.message)).collect()
}

#[test]
fn state_carries_over_between_the_events_that_are_evaluated() {
    let text = r#"package fusebox
state := object.get(input, "state", 0) + 1
ask contains {"msg": "third", "rule": "count", "target": "a"} if state == 3"#;
    let (mut policy, call) = (load(text, json!({})).unwrap(), TestEvent::shell("ls"));
    assert_eq!(policy.send_all([call.clone(), TestEvent::prompt("go"), call.clone()]), []);
    let finding = policy.send(&call).remove(0);
    assert_eq!((finding.label.as_deref(), finding.target.as_deref()), (Some("count"), Some("a")));
}

#[test]
fn mapping_reads_the_results_of_other_tools() {
    let text = r#"package main
violation[{"msg": "old"}] { true }
warn["careful"] { true }
allow { false }
decision := {"reason": "because"}"#;
    let settings = json!({"query": "data.main", "v0_compatible": true, "mapping": {"deny": ["violation", "decision.reason"], "steer": "warn", "ask": "not allow"}});
    let mut found = findings(text, settings);
    found.sort();
    let expected = [
        (Steer, "careful"),
        (Ask, "the Rego condition `not allow` holds"),
        (Deny, "because"),
        (Deny, "old"),
    ];
    assert_eq!(found, expected.map(|(action, message)| (action, message.to_owned())));
}

#[test]
fn query_can_reshape_the_input() {
    let text = "package main\ndeny contains input.request.kind";
    let settings = json!({"query": r#"data.main with input as {"request": input}"#});
    assert_eq!(findings(text, settings), [(Deny, "tool-call".to_owned())]);
}

#[test]
fn time_is_that_of_the_event() {
    let text = r#"package fusebox
deny contains sprintf("%s %d", [time.weekday(time.now_ns()), time.clock([time.now_ns(), "Asia/Tokyo"])[0]])"#;
    assert_eq!(findings(text, json!({})), [(Deny, "Monday 21".to_owned())]);
}

#[test]
fn policy_that_could_never_work_is_refused_at_load() {
    let rule = |body: &str| {
        format!("package fusebox\nsend(x) := x\ndeny contains \"a\" if {{\ninput.never\n{body}\n}}")
    };
    for (text, settings, cause) in [
        (rule("http.send({})"), json!({}), "a.rego:5 calls `http.send`"),
        (rule("rand.intn(\"a\", 2)"), json!({}), "`rand.intn`"),
        (rule("startwith(\"a\", \"b\")"), json!({}), "`startwith`"),
        (rule("regex.match(`(`, \"b\")"), json!({}), "regular expression"),
        (rule("x > 1"), json!({}), "unsafe"),
        (rule("1 +"), json!({}), "a.rego:6"),
        (rule("true"), json!({"query": "data.fuse"}), "data.fusebox"),
        (rule("true"), json!({"query": "data.fusebox.deny"}), "mapping.deny"),
        (rule("true"), json!({"mapping": {"deny": "denny"}}), "`denny`"),
        (rule("true"), json!({"events": ["call"]}), "`tool-call`"),
        (rule("true"), json!({"files": {}}), "at least one"),
        ("package fusebox\nviolation contains 1".to_owned(), json!({}), "no rule named"),
        ("package fusebox\ndeny[x] { x := 1 }".to_owned(), json!({}), "v0_compatible"),
    ] {
        let error = load(&text, settings).err().unwrap().to_string();
        assert!(error.contains(cause), "{cause}: {error}");
    }
}
