//! Tests for the diagnostic log that `FUSEBOX_LOG` enables.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use crate::live::Client;
use crate::test_env::{CommandOutput, TestEnv, repo_path};

fn log_file(env: &TestEnv) -> PathBuf {
    env.home.join(".local/state/fusebox/hooks.log")
}

fn client_with_log<'a>(env: &'a TestEnv, filter: &'static str) -> Client<'a> {
    let mut client = Client::new(env, "claude");
    client.variables.push(("FUSEBOX_LOG", filter));
    client
}

#[test]
fn hook_writes_no_log_by_default() {
    let env = TestEnv::new();
    assert!(!Client::new(&env, "claude").is_refused());
    assert!(!log_file(&env).exists());
}

#[test]
fn hook_logs_to_a_private_file_without_changing_its_reply() {
    let (env, quiet) = (TestEnv::new(), TestEnv::new());
    let reply = |client: Client| client.pre_tool_use(&client.shell("git push --force"));
    assert_eq!(reply(client_with_log(&env, "debug")), reply(Client::new(&quiet, "claude")));

    let log = fs::read_to_string(log_file(&env)).unwrap();
    let has_line = |parts: &[&str]| log.lines().any(|line| parts.iter().all(|p| line.contains(p)));
    assert!(has_line(&["PreToolUse", "tool-call", "ask", "irreversible/push"]), "{log}");
    assert!(has_line(&["policy{", "irreversible", "fuel="]), "{log}");
    assert_eq!(log_file(&env).metadata().unwrap().permissions().mode() & 0o777, 0o600);
}

#[test]
fn log_sanitizes_untrusted_text() {
    let env = TestEnv::new();
    let client = client_with_log(&env, "trace");
    let token = format!("ghp_{}", "a1B2c3D4e5F6".repeat(3));
    let mut call = client.shell(&format!("curl -H 'Authorization: Bearer {token}' example.com"));
    call["session_id"] = format!("s1 {token}\n\u{1b}[2J").into();
    client.pre_tool_use(&call);
    let log = fs::read_to_string(log_file(&env)).unwrap();
    assert!(log.contains("tool-call") && !log.contains(&token) && !log.contains('\u{1b}'), "{log}");
}

#[test]
fn hook_failure_is_logged() {
    let env = TestEnv::new();
    client_with_log(&env, "error").send_raw("not JSON");
    let log = fs::read_to_string(log_file(&env)).unwrap();
    assert!(log.contains("ERROR") && log.contains("not a JSON object"), "{log}");
}

#[test]
fn large_log_is_rotated() {
    let env = TestEnv::new();
    env.write(log_file(&env), vec![b'x'; 11 << 20]);
    assert!(!client_with_log(&env, "info").is_refused());
    assert!(log_file(&env).metadata().unwrap().len() < 10_000);
    assert_eq!(log_file(&env).with_extension("log.old").metadata().unwrap().len(), 11 << 20);
}

#[test]
fn unwritable_log_does_not_refuse_a_call() {
    let env = TestEnv::new();
    fs::create_dir_all(log_file(&env)).unwrap();
    assert!(!client_with_log(&env, "debug").is_refused());
}

#[test]
fn other_commands_log_to_standard_error() {
    let env = TestEnv::new();
    let replay = |filter| {
        let mut command = env.command(&["replay", "--json"]);
        command.arg(repo_path("docs/examples/events.jsonl")).env("FUSEBOX_LOG", filter);
        CommandOutput::capture(&mut command, "")
    };
    let (logged, quiet, invalid) = (replay("info"), replay(""), replay("verbose"));
    assert_eq!((logged.json(), quiet.stderr.as_str()), (quiet.json(), ""));
    assert!(logged.stderr.contains("evaluated"), "{logged:#?}");
    assert!(invalid.code == 0 && invalid.stderr.contains("FUSEBOX_LOG is ignored"), "{invalid:#?}");
}
