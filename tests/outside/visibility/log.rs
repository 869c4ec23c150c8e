use std::io::{BufRead, BufReader};

use super::{answer, log};
use crate::live::{Client, approval_code, refusal_reason};
use crate::services::Service;
use crate::test_env::{TestEnv, spawn};

#[test]
fn entries_are_in_order_and_can_be_filtered() {
    let env = TestEnv::new();
    assert!(env.run(&["log"]).stderr.contains("no such findings"));
    let (first, second) =
        (Client::new(&env, "claude"), Client::new(&env, "claude").in_session("other"));
    answer(&first, &first.shell("npm publish"), true);
    answer(&second, &second.shell("terraform destroy"), false);
    first.pre_tool_use(&first.shell("fusebox off"));

    let all = [
        "s1 ask publish",
        "s1 approve publish",
        "other ask change-infrastructure",
        "other refuse change-infrastructure",
        "s1 deny loosen-guard",
    ];
    assert_eq!(log(&env, &[]), all);
    assert_eq!(log(&env, &["--session", "oth"]), all[2..4]);
    assert_eq!(log(&env, &["--policy", "irreversible"]), all[..4]);
    assert_eq!(log(&env, &["--policy", "irreversible/publish"]), all[..2]);
    assert_eq!(log(&env, &["--action", "refuse,deny"]), all[3..]);
    assert_eq!(log(&env, &["--action", "ask", "--last", "1"]), all[2..3]);
    assert_eq!(log(&env, &["--since", "1h"]), all);
    assert_eq!(log(&env, &["--until", "2020-01-01 10:00"]), [""; 0]);
    let third = env.run(&["log", "--json"]).json_lines()[2]["time"].as_str().unwrap().to_owned();
    assert_eq!(log(&env, &["--since", &third]), all[2..]);
    assert_eq!(log(&env, &["--until", &third]), all[..2]);
    assert!(env.run(&["log", "--since", "lately"]).stderr.contains("expected a duration"));
    env.run(&["log", "--session", "none"]).assert_error("no session `none`");

    env.run_ok(&["prune", "--older-than", "0s"]);
    assert_eq!(log(&env, &[]), [""; 0]);
}

#[test]
fn repeated_question_and_lasting_halt_are_listed_once() {
    let env = TestEnv::new();
    let client = Client::strict(&env, "codex");
    let propose = || client.pre_tool_use(&client.shell("npm publish"));
    let [_, refusal] = [propose(), propose()];
    env.run_ok(&["approve", approval_code(refusal_reason(&refusal).unwrap())]);
    client.run("npm publish", || ());
    assert_eq!(log(&env, &["--policy", "irreversible"]), ["s1 ask publish", "s1 approve publish"]);

    for _ in 0..3 {
        client.run_failing_command();
    }
    assert!(client.is_refused() && client.is_refused());
    env.run_ok(&["resume"]);
    assert_eq!(log(&env, &["--action", "halt,resume"]), ["s1 halt blind-retry", "s1 resume -"]);
}

#[test]
fn text_from_a_session_cannot_control_the_terminal() {
    let env = TestEnv::new();
    let client = Client::new(&env, "claude").in_session("s\x1b[2J");
    client.pre_tool_use(&client.shell("npm publish --tag '\x1b]0;title\x07'"));
    let output = env.command(&["log"]).env("CLICOLOR_FORCE", "1").output().unwrap();
    let text = String::from_utf8(output.stdout).unwrap();
    assert!(
        text.contains("npm publish") && !text.contains("\x1b]") && !text.contains("\x1b[2J"),
        "{text:?}"
    );
}

#[test]
fn follower_prints_new_entries_and_ends_with_its_reader() {
    let env = TestEnv::new();
    let client = Client::new(&env, "claude");
    client.pre_tool_use(&client.shell("npm publish"));
    let mut follower = Service(spawn(&mut env.command(&["log", "--follow"]), ""));
    let mut lines = BufReader::new(follower.0.stdout.take().unwrap()).lines().map(Result::unwrap);
    assert!(lines.nth(1).unwrap().contains("npm publish"));
    client.pre_tool_use(&client.shell("terraform destroy"));
    assert!(lines.next().unwrap().contains("terraform destroy"));
    drop(lines);
    assert!(follower.0.wait().unwrap().success());
}
