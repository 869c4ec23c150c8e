//! An approval covers only what the user was shown.

use serde_json::Value;

use crate::live::{Client, approval_code, refusal_reason};
use crate::test_env::TestEnv;

fn project() -> TestEnv {
    let env = TestEnv::new();
    env.write("envs/dev/main.tf", "");
    env.write("envs/prod/main.tf", "");
    env
}

/// Approves the question about a command, and returns the question.
#[track_caller]
fn approve(client: &Client, command: &str) -> String {
    let reply = client.pre_tool_use(&client.shell(command));
    let question = refusal_reason(&reply).unwrap();
    client.env.run_ok(&["approve", approval_code(question)]);
    question.to_owned()
}

#[test]
fn approval_does_not_cover_the_same_command_with_another_target() {
    let env = project();
    let client = Client::new(&env, "codex");
    let question = approve(&client, "cd envs/dev && terraform apply");
    assert!(question.contains("(in envs/dev)"), "{question}");
    for command in [
        "terraform apply",
        "cd envs/prod && terraform apply",
        "cd envs/dev && AWS_PROFILE=prod terraform apply",
        "cd envs/dev && export TF_WORKSPACE=prod && terraform apply",
        "cd envs/dev && terraform workspace select prod && terraform apply",
        "cd envs/dev && terraform apply && cd ../prod && terraform apply",
        "cd \"$DIR\" && terraform apply",
    ] {
        assert!(
            refusal_reason(&client.pre_tool_use(&client.shell(command))).is_some(),
            "{command}"
        );
    }
    let mut in_prod = client.shell("terraform apply");
    in_prod["cwd"] = env.project.join("envs/prod").to_str().into();
    assert!(refusal_reason(&client.pre_tool_use(&in_prod)).is_some());
    env.run_ok(&["audit"]);
}

#[test]
fn approval_covers_the_same_command_written_differently() {
    let env = project();
    let client = Client::new(&env, "codex");
    approve(&client, "cd envs/dev && terraform apply");
    let mut in_dev = client.shell("terraform apply");
    in_dev["cwd"] = env.project.join("envs/dev").to_str().into();
    for call in [client.shell("cd ./envs/dev; time terraform apply | tail"), in_dev] {
        assert_eq!(client.pre_tool_use(&call), Value::Null, "{call}");
    }
}

#[test]
fn approval_of_a_finding_without_a_target_is_limited_to_its_directory() {
    let env = project();
    let client = Client::new(&env, "codex");
    approve(&client, "rm -r $(./list)");
    assert_eq!(client.pre_tool_use(&client.shell("rm -r $(./list)")), Value::Null);
    let mut in_prod = client.shell("rm -r $(./list)");
    in_prod["cwd"] = env.project.join("envs/prod").to_str().into();
    assert!(refusal_reason(&client.pre_tool_use(&in_prod)).is_some());
}

#[test]
fn approval_of_a_file_applies_from_any_directory() {
    let env = project();
    let client = Client::new(&env, "codex");
    approve(&client, "rm envs/dev/main.tf");
    assert_eq!(client.pre_tool_use(&client.shell("cd envs/dev && rm main.tf")), Value::Null);
}
