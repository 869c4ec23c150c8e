//! Tests that masking removes every credential and keeps every effect.

use proptest::prelude::*;
use serde_json::json;

use super::*;
use crate::event::{Check, Effects, Event, Kind, Runner, ToolCall, ToolResult};
use crate::facts::{Analyzer, Prices, Tracker, tools};

const HEADER: &str = concat!("-----BEGIN ", "PRIVATE KEY-----");
const FOOTER: &str = concat!("-----END ", "PRIVATE KEY-----");

fn analyzed_in(paths: &PathResolver, mut event: Event) -> Event {
    Analyzer { paths, prices: &Prices::new([].into()), check: None }.analyze(&mut event);
    event
}

fn analyzed(event: Event) -> Event {
    analyzed_in(&PathResolver::recorded(Some("/p")), event)
}

fn facts(command: &str) -> CallFacts {
    analyzed(Event::shell("", command)).call().unwrap().clone()
}

/// Lists each effect, without the text that masking may change.
fn outline(effects: &Effects) -> Vec<String> {
    let files = effects.files.iter().map(|file| format!("{} {}", file.access, file.path.zone));
    let commands = effects.commands.iter().map(|command| {
        format!("{} {} {:?}", command.program, command.arguments.len(), command.tags)
    });
    let connections = effects.connections.iter().map(|to| format!("{} {}", to.sends, to.loopback));
    let opaque = effects.opaque.iter().map(|opaque| format!("{:?}", opaque.access));
    files.chain(commands).chain(connections).chain(opaque).collect()
}

#[test]
fn a_key_header_hides_no_code_in_an_edit() {
    for code in [
        "@pytest.mark.skip",
        "ModuleNotFoundError",
        "AVeryLongClassName.skip()",
        "rm -rf src/components/widgets",
    ] {
        for content in [format!("# {HEADER}\n{code}\n"), format!("# {HEADER}\n{code}\n# {FOOTER}")]
        {
            let input = json!({"file_path": "a.py", "content": content});
            let event = analyzed(Event::tool_call("", "Write", input));
            let edits = event.call().unwrap().effects.files[0].edits.as_ref().unwrap();
            assert_eq!(edits[0].after, content);
        }
    }
}

#[test]
fn a_key_header_hides_no_failure_in_the_output_of_a_check() {
    let output = format!("{HEADER}\nMIIEvQIBADANBgkqhkiG9w0B\n2 failed, 1 passed in 1s\n{FOOTER}");
    let result = Kind::ToolResult(ToolResult::exited("", 0, &output)).into();
    let reported = Event::check_result(Runner::Host, "pytest | tail", true, &output);
    let mut tracker = Tracker::default();
    let checks: Vec<_> = [Event::shell("", "pytest | tail"), result, reported]
        .into_iter()
        .flat_map(|event| tracker.record(analyzed(event)))
        .filter_map(|event| match event.kind {
            Kind::CheckResult(Check { passed, failures, .. }) => Some((passed, failures)),
            _ => None,
        })
        .collect();
    assert_eq!(checks, [(false, Some(2)); 2]);
}

#[test]
fn calls_that_differ_only_in_a_password_have_different_identities() {
    // A password's marker has 256 values, so some of these calls have the same marker.
    let calls: Vec<_> = (0..300).map(|n| facts(&format!("deploy --token secret{n:04}"))).collect();
    for (index, call) in calls.iter().enumerate() {
        for other in &calls[..index] {
            assert_ne!(call.fingerprint, other.fingerprint);
            assert_ne!(call.effects.commands[0].context, other.effects.commands[0].context);
        }
    }
}

#[test]
fn a_label_does_not_hide_a_path_or_an_argument() {
    for (command, path) in [
        ("# password=id_ed25519\ncat ~/.ssh/id_ed25519", "~/.ssh/id_ed25519"),
        ("token=tests/test_a1.py; rm $token", "tests/test_a1.py"),
        ("cat token=abcdef12/.env", "token=*/.env"),
        ("rm token=abcdef12.test.ts", "token=*.test.ts"),
    ] {
        assert_eq!(facts(command).effects.files[0].path.short(), path, "{command}");
    }
    let push = facts("token=release2024 git push origin release2024");
    assert_eq!(push.effects.commands[0].arguments, ["push", "origin", "release2024"]);
}

#[test]
fn a_masked_path_still_matches_its_file_on_disk() {
    let directory = tempfile::tempdir().unwrap();
    let root = directory.path().canonicalize().unwrap().to_string_lossy().into_owned();
    let file = format!("{root}/token=abcdef12.csv");
    std::fs::write(&file, "").unwrap();
    let paths = PathResolver::live(&root, Vec::new(), Box::new(Vec::new));
    let event = analyzed_in(&paths, Event::shell("", "rm token=abcdef12.csv"));
    let deleted = &event.call().unwrap().effects.files[0];
    assert!(deleted.has(FileTag::Pattern) && !deleted.path.resolved.contains("abcdef12"));
    assert_eq!(paths.glob("", &deleted.path.resolved), Some(vec![file]));
}

/// In these, `§` is a password and `¶` is a token. `⊂`, `∆` and `⊃` are the header, a line and the
/// footer of a key.
const USES: &[&str] = &[
    "login --password §",
    "PASSWORD=§; mysql -h db.example.com -p$PASSWORD",
    "export API_KEY=§; echo $API_KEY > /tmp/$API_KEY.txt",
    "curl -H 'Authorization: Bearer §' -d x https://example.com",
    "psql postgres://app:§@db.example.com/shop -c 'DROP TABLE t'",
    "echo ¶ | docker login",
    "rm notes/¶.txt $DIR/¶",
    "cd ¶ && git push",
    "curl https://¶.example.com",
    "cat > key.pem <<E\n⊂\n∆\n∆\n⊃\nE",
    "echo ⊂ ∆ ⊃",
    "# ⊂",
    "# ⊃",
    "rm -rf src/components/widgets",
    "git push --force",
];

proptest! {
    #![proptest_config(crate::testing::seeded(300))]

    #[test]
    fn masking_keeps_every_effect_and_no_secret(
        uses in prop::collection::vec(prop::sample::select(USES), 1..5),
        padding in "x{0,110}",
        secret in "[A-Z]{12}[0-9]{4}[a-z]{20}",
    ) {
        let command = format!(": {padding}; {}", uses.join("\n"))
            .replace('⊂', HEADER)
            .replace('⊃', FOOTER)
            .replace('§', &format!("p{secret}"))
            .replace('¶', &format!("ghp_{secret}"))
            .replace('∆', &format!("MII{secret}"));
        let call = ToolCall::new("", "bash", json!({ "command": command }));
        let original = tools::analyze(&call, &PathResolver::recorded(Some("/p")));

        let event = analyzed(Event::shell("", &command));
        prop_assert_eq!(outline(&event.call().unwrap().effects), outline(&original.effects));
        let stored = serde_json::to_string(&event).unwrap();
        prop_assert!(!stored.to_uppercase().contains(secret.get(..8).unwrap()), "{stored}");
        prop_assert_eq!(analyzed(event.clone()), event);
    }
}
