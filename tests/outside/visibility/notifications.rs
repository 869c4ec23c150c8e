use std::fs;
use std::os::unix::fs::PermissionsExt;

use super::configure;
use crate::live::Client;
use crate::supervised::read_home_file;
use crate::test_env::TestEnv;

#[test]
fn desktop_is_notified_once_of_each_question_and_halt() {
    let env = TestEnv::new();
    let program = env.home.join("bin/notify-send");
    env.write(
        &program,
        "#!/bin/sh\nprintf '%s|' \"$@\" >> \"$HOME/shown\"; echo >> \"$HOME/shown\"",
    );
    fs::set_permissions(&program, fs::Permissions::from_mode(0o755)).unwrap();
    let variables = vec![("PATH", &*env.home.join("bin").display().to_string().leak())];
    let client = Client { variables, ..Client::new(&env, "codex") };

    client.pre_tool_use(&client.shell("terraform destroy"));
    assert_eq!(read_home_file(&env, "shown"), "");

    env.write("../.config/fusebox/fusebox.toml", "desktop_notifications = true");
    configure(&env, "");
    for _ in 0..2 {
        client.pre_tool_use(&client.shell("npm publish --tag '<b>&'"));
    }
    env.run_ok(&["stop"]);
    assert!(client.is_refused());
    env.run_ok(&["resume"]);
    for _ in 0..6 {
        client.run_failing_command();
    }
    assert!(client.is_refused());
    let shown = read_home_file(&env, "shown");
    let [waiting, halted] = shown.lines().collect::<Vec<_>>()[..] else { panic!("{shown}") };
    assert!(
        waiting.contains("|--|Fusebox: the agent in project is waiting for you|")
            && waiting.contains("&lt;b&gt;&amp;"),
        "{waiting}"
    );
    assert!(halted.contains("has halted|`./migrate` failed the same way"), "{halted}");
}

#[test]
fn missing_program_is_reported_and_changes_no_verdict() {
    let env = TestEnv::new();
    configure(&env, "desktop_notifications = true");
    let client = Client::new(&env, "claude");
    let reply = client.pre_tool_use(&client.shell("npm publish"));
    assert_eq!(reply["hookSpecificOutput"]["permissionDecision"], "ask");
    assert!(reply["systemMessage"].as_str().unwrap().contains("with `notify-send`"));
}
