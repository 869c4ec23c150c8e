//! The diagnostic log that `FUSEBOX_LOG` switches on.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use crate::live::Client;
use crate::world::{Ran, World, repository, start};

fn log_file(world: &World) -> PathBuf {
    world.home.join(".local/state/fusebox/hooks.log")
}

fn logging<'a>(world: &'a World, filter: &'static str) -> Client<'a> {
    let mut client = Client::new(world, "claude");
    client.env.push(("FUSEBOX_LOG", filter));
    client
}

#[test]
fn hook_writes_no_log_unless_asked() {
    let world = World::new();
    assert!(!Client::new(&world, "claude").is_refused());
    assert!(!log_file(&world).exists());
}

#[test]
fn hook_logs_each_event_and_policy_to_a_private_file_and_gives_the_same_reply() {
    let (world, quiet) = (World::new(), World::new());
    let reply = |client: Client| client.before(&client.shell("git push --force"));
    assert_eq!(reply(logging(&world, "debug")), reply(Client::new(&quiet, "claude")));

    let log = fs::read_to_string(log_file(&world)).unwrap();
    let has_line = |parts: &[&str]| log.lines().any(|line| parts.iter().all(|p| line.contains(p)));
    assert!(has_line(&["PreToolUse", "tool-call", "ask", "irreversible/push"]), "{log}");
    assert!(has_line(&["policy{", "irreversible", "fuel="]), "{log}");
    assert_eq!(log_file(&world).metadata().unwrap().permissions().mode() & 0o777, 0o600);
}

#[test]
fn log_masks_credentials_and_escapes_control_characters() {
    let world = World::new();
    let client = logging(&world, "trace");
    let token = format!("ghp_{}", "a1B2c3D4e5F6".repeat(3));
    let mut call = client.shell(&format!("curl -H 'Authorization: Bearer {token}' example.com"));
    call["session_id"] = format!("s1 {token}\n\u{1b}[2J").into();
    client.before(&call);
    let log = fs::read_to_string(log_file(&world)).unwrap();
    assert!(log.contains("tool-call") && !log.contains(&token) && !log.contains('\u{1b}'), "{log}");
}

#[test]
fn failure_of_a_hook_is_logged() {
    let world = World::new();
    logging(&world, "error").send_raw("not JSON");
    let log = fs::read_to_string(log_file(&world)).unwrap();
    assert!(log.contains("ERROR") && log.contains("not a JSON object"), "{log}");
}

#[test]
fn large_log_is_rotated() {
    let world = World::new();
    world.write(log_file(&world), vec![b'x'; 11 << 20]);
    assert!(!logging(&world, "info").is_refused());
    assert!(log_file(&world).metadata().unwrap().len() < 10_000);
    assert_eq!(log_file(&world).with_extension("log.old").metadata().unwrap().len(), 11 << 20);
}

#[test]
fn log_that_cannot_be_written_refuses_no_call() {
    let world = World::new();
    fs::create_dir_all(log_file(&world)).unwrap();
    assert!(!logging(&world, "debug").is_refused());
}

#[test]
fn other_commands_log_to_standard_error() {
    let world = World::new();
    let replay = |filter| {
        let mut command = world.command(&["replay", "--json"]);
        command.arg(repository("docs/examples/events.jsonl")).env("FUSEBOX_LOG", filter);
        Ran::of(start(&mut command, ""))
    };
    let (logged, quiet, invalid) = (replay("info"), replay(""), replay("fusebox=loud"));
    assert_eq!((logged.session(), quiet.stderr.as_str()), (quiet.session(), ""));
    assert!(logged.stderr.contains("evaluated"), "{logged:#?}");
    assert!(invalid.code == 0 && invalid.stderr.contains("FUSEBOX_LOG is ignored"), "{invalid:#?}");
}
