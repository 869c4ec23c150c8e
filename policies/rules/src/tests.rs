use fusebox_sdk::testing::{Harness, TestEvent};
use fusebox_sdk::{Access, ChangeKind, SettingsError};

use super::Rules;

fn rule(conditions: &str) -> Result<Harness<Rules>, SettingsError> {
    Harness::with_settings(&format!(
        r#"{{"mine": {{{conditions} "action": "deny", "message": "m", "remedy": "r"}}}}"#
    ))
}

fn matching_calls(conditions: &str, events: impl IntoIterator<Item = TestEvent>) -> Vec<usize> {
    rule(conditions).unwrap().send_all(events).into_iter().map(|(number, ..)| number).collect()
}

#[test]
fn command_matches_after_options_but_not_in_another_subcommand() {
    let lines = [
        "git commit -m x",
        "git -C app commit",
        "git log --grep commit",
        "git commit-tree",
        "echo git commit",
    ];
    assert_eq!(matching_calls(r#""command": "git commit","#, lines.map(TestEvent::shell)), [1, 2]);
    let lines = ["rm -rf a/b", "rm a -f", "rm a", "rm --file a"];
    assert_eq!(
        matching_calls(
            r#""program": ["rm"], "arguments": ["-f", "a*"],"#,
            lines.map(TestEvent::shell)
        ),
        [1, 2]
    );
}

#[test]
fn tools_effects_paths_and_output_match() {
    assert_eq!(
        matching_calls(
            r#""tool": "mcp__db__*","#,
            ["mcp__db__drop", "Read"].map(|name| TestEvent::tool(name, "{}"))
        ),
        [1]
    );
    let touches = || {
        [(Access::Read, "db/a"), (Access::Write, "db/a"), (Access::Delete, "src/a")]
            .map(|(access, file)| TestEvent::shell("x").touching(access, file, &[]))
    };
    assert_eq!(matching_calls(r#""paths": ["db/**"],"#, touches()), [2]);
    assert_eq!(matching_calls(r#""effect": "read", "paths": ["db/**"],"#, touches()), [1]);
    assert_eq!(matching_calls(r#""effect": "delete","#, touches()), [3]);
    let call = TestEvent::shell("curl x");
    assert_eq!(
        matching_calls(
            r#""output": "429","#,
            [call.clone(), call.clone().failed("HTTP 429"), call.succeeded("ok")]
        ),
        [2]
    );
}

#[test]
fn matches_are_counted_within_a_window_of_calls() {
    let lines = ["curl", "ls", "ls", "curl", "ls", "curl", "curl"];
    assert_eq!(
        matching_calls(
            r#""program": "curl", "times": 2, "within": 3,"#,
            lines.map(TestEvent::shell)
        ),
        [6, 7]
    );
}

#[test]
fn success_counts_until_an_edit_or_a_failed_check() {
    let (commit, tests) =
        (|| TestEvent::shell("git commit"), || TestEvent::shell("pytest -q").succeeded(""));
    let edit = TestEvent::changed("a.py", ChangeKind::Modified);
    let events = [
        commit(),
        tests(),
        commit(),
        edit,
        commit(),
        tests(),
        TestEvent::check(&["test_a"]),
        commit(),
    ];
    assert_eq!(
        matching_calls(r#""command": "git commit", "unless_succeeded": "pytest","#, events),
        [1, 5, 8]
    );
    assert_eq!(
        matching_calls(
            r#""command": "git commit", "unless_succeeded": "check","#,
            [commit(), TestEvent::check(&[]), commit()]
        ),
        [1]
    );
}

#[test]
fn invalid_rule_is_rejected() {
    for (conditions, key) in [
        ("", "mine:"),
        (r#""program": "git push","#, "mine.program"),
        (r#""tool": "*", "times": 3, "within": 2,"#, "mine.within"),
        (r#""comand": "x","#, "mine.comand"),
    ] {
        assert!(rule(conditions).err().unwrap().to_string().starts_with(key), "{conditions}");
    }
}

#[test]
fn options_do_not_affect_a_wildcard_pattern() {
    for (pattern, line, expected) in [
        ("git push * main", "git push origin main", true),
        ("git push * main", "git push -u origin main", true),
        ("git push * main", "git push origin --force main", true),
        ("git push * main", "git push --repo=x -f -u origin main --tags", true),
        ("git push * main", "git -C x push --force -o ci.skip origin main", true),
        ("git push * main", "git -C push push -- origin main", true),
        ("git push * main", "git push -u origin feature", false),
        ("git push * main", "git push -u origin main-2", false),
        ("git push * main", "git push -o main origin feature", false),
        ("git push * main", "git push -u origin -o main feature", false),
        ("git push * main", "git -C main push origin feature", false),
        ("git push * main", "git log --grep push origin main", false),
        ("git push -o ci.skip", "git push origin -o ci.skip", true),
        ("git push -f * main", "git push origin -f main", true),
        ("kubectl delete * db", "kubectl -n prod delete --grace-period 0 pod db", true),
        ("kubectl -n prod delete", "kubectl delete pod db -n prod", true),
        ("kubectl -n prod delete", "kubectl delete pod db -n dev", false),
        ("cargo publish", "cargo +nightly publish", true),
        ("rm * notes", "rm -rf notes", true),
    ] {
        let calls =
            matching_calls(&format!(r#""command": "{pattern}","#), [TestEvent::shell(line)]);
        assert_eq!(calls.len(), usize::from(expected), "{pattern} on {line}");
    }
}

#[test]
fn earlier_call_counts_once_it_has_run_and_outlasts_a_prompt() {
    let (fetch, push) =
        (TestEvent::tool("Fetch", r#"{"url": "https://a"}"#), TestEvent::shell("git push"));
    let conditions = r#""command": "git push", "after": {"input": {"url": "https://*"}},"#;
    let refused = fetch.clone().ended(fusebox_sdk::Outcome::Denied, "");
    assert_eq!(matching_calls(conditions, [fetch.clone(), refused, push.clone()]), [0_usize; 0]);
    let mut failed = fetch.clone().failed("");
    failed.input = None;
    assert_eq!(
        matching_calls(conditions, [fetch, push.clone(), failed, TestEvent::prompt("go"), push]),
        [5]
    );
}

#[test]
fn list_argument_matches_by_one_item_but_is_excepted_only_by_all() {
    let calls = || {
        [r#"["a@in"]"#, r#"["a@in", "b@out"]"#]
            .map(|to| TestEvent::tool("send", &format!(r#"{{"mail": {{"to": {to}}}}}"#)))
    };
    assert_eq!(matching_calls(r#""input": {"mail": {"to": "*@out"}},"#, calls()), [2]);
    assert_eq!(matching_calls(r#""except": {"input": {"mail": {"to": "*@in"}}},"#, calls()), [2]);
}

#[test]
fn unknown_fact_meets_neither_a_condition_nor_an_exception() {
    let calls = || {
        [None, Some("ci")].map(|user| {
            TestEvent::shell("ls").in_context(|context| context.user = user.map(Into::into))
        })
    };
    assert_eq!(matching_calls(r#""user": "*","#, calls()), [2]);
    assert_eq!(matching_calls(r#""except": {"user": "*"},"#, calls()), [1]);
}
