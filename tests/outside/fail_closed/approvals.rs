//! An approval covers only what the user was shown.

use serde_json::Value;

use crate::live::{Client, TEST_SOURCE, approval_code, refusal_reason};
use crate::test_env::{OBJECT_TO_WEAKENING, TestEnv};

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
    let mut in_dev = client.shell("terraform apply");
    in_dev["cwd"] = env.project.join("envs/dev").to_str().into();
    for call in [client.shell("cd ./envs/dev; time terraform apply | tail"), in_dev] {
        approve(&client, "cd envs/dev && terraform apply");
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
    let client = Client::strict(&env, "codex");
    approve(&client, "rm envs/dev/main.tf");
    assert_eq!(client.pre_tool_use(&client.shell("cd envs/dev && rm main.tf")), Value::Null);
}

#[test]
fn approval_does_not_cover_other_arguments_or_written_files() {
    let env = project();
    let client = Client::new(&env, "codex");
    for command in [
        "set -- ENV; kubectl delete namespace $1",
        "cat envs/ENV/main.tf > terraform.tfvars && terraform apply",
        "echo 'namespace: ENV' > /tmp/k.yaml; kubectl delete -f /tmp/k.yaml",
    ] {
        let [dev, prod] = ["dev", "prod"].map(|name| command.replace("ENV", name));
        approve(&client, &dev);
        assert_eq!(client.pre_tool_use(&client.shell(&dev)), Value::Null, "{dev}");
        assert!(refusal_reason(&client.pre_tool_use(&client.shell(&prod))).is_some(), "{prod}");
    }
}

#[test]
fn approval_does_not_outlast_a_switch_in_a_later_call() {
    let env = project();
    let client = Client::new(&env, "codex");
    let explicit = "git push --force origin topic";
    approve(&client, explicit);
    for (command, switch) in [
        ("terraform apply", "terraform workspace select prod"),
        ("helm uninstall shop", "kubectl config use-context prod"),
        ("git push --force", "git switch main"),
    ] {
        approve(&client, command);
        client.run(switch, || ());
        assert!(approve(&client, command).contains(switch));
        client.run(command, || ());
    }
    client.run(explicit, || ());
    env.run_ok(&["audit"]);
}

#[test]
fn question_shows_both_ends_of_a_long_command() {
    let env = project();
    let client = Client::new(&env, "codex");
    let pods = (0..200).map(|n| format!("worker-{n}")).collect::<Vec<_>>().join(" ");
    let question = approve(&client, &format!("kubectl delete pod {pods} --context prod"));
    assert!(question.contains("bytes left out] ") && question.contains("--context prod`"));
}

#[test]
fn approval_of_a_file_does_not_excuse_its_changes_for_another_policy() {
    let env = project();
    env.write("fusebox.toml", format!("{OBJECT_TO_WEAKENING}policy.scope.allow = ['src/**']"));
    env.write("tests/test_lib.py", TEST_SOURCE);
    env.commit_all();
    env.run_ok(&["trust"]);
    let client = Client::new(&env, "codex");
    client.prompt("Add a test.");
    let question = approve(&client, "touch tests/test_lib.py");
    assert!(question.contains("scope/") && !question.contains("protect-tests"), "{question}");

    client.run("./gen.sh", || env.write("tests/test_lib.py", "def test_add():\n    pass\n"));
    let refusal = refusal_reason(&client.finish()).unwrap().to_owned();
    assert!(refusal.contains("protect-tests/") && !refusal.contains("scope/"), "{refusal}");
    client.run("./gen.sh", || env.write("tests/test_lib.py", TEST_SOURCE));
    assert_eq!(refusal_reason(&client.finish()), None);
    env.run_ok(&["audit"]);
}
