//! Tests for the context of a command.

use serde_json::{Value, json};

use crate::event::Event;
use crate::facts::{Analyzer, PathResolver, Prices, shell};

/// Returns the context of each `apply` command in a call.
fn contexts(input: Value) -> Vec<Option<String>> {
    let (paths, prices) = (PathResolver::recorded(Some("/p")), Prices::new([].into()));
    let mut event = Event::tool_call("", "bash", input);
    Analyzer { paths: &paths, prices: &prices, check: None }.analyze(&mut event);
    let commands = event.call().unwrap().effects.commands.iter();
    commands
        .filter(|command| command.program == "apply")
        .map(|apply| apply.context.clone())
        .collect()
}

fn context(command: &str) -> Option<String> {
    let [context] = contexts(json!({ "command": command })).try_into().expect(command);
    context
}

#[test]
fn a_plain_command_has_no_context() {
    for command in [
        "apply",
        "NO_COLOR=1 timeout 5 nice bash -c 'apply' | tail",
        "(cd a; export A=1); B=2 true; name=x; apply < /dev/null",
        "pushd a; popd; git status && apply",
    ] {
        assert_eq!(context(command), None, "{command}");
    }
}

#[test]
fn the_same_directory_and_variables_give_the_same_context() {
    let expected = Some("in envs/prod, with AWS_PROFILE=prod".to_owned());
    for command in [
        "cd envs/prod && AWS_PROFILE=prod apply",
        "export AWS_PROFILE=prod; cd ./envs/dev/../prod/; apply 2>&1 | tail",
        "env -C /p/envs/prod AWS_PROFILE=prod apply",
        "stage=prod; pushd envs/$stage; AWS_PROFILE=$stage time apply",
    ] {
        assert_eq!(context(command), expected, "{command}");
    }
    let input = json!({"cmd": "AWS_PROFILE=prod apply", "workdir": "envs/prod"});
    assert_eq!(contexts(input), [expected]);
}

#[test]
fn whatever_selects_the_target_changes_the_context() {
    let long = format!("A='{}@' apply", "word ".repeat(500));
    for template in [
        "cd $@; apply",
        "cd envs/$@; apply",
        "cd @; cd $X; apply",
        "if t; then cd @; fi; apply",
        "d=$(cat @); cd ${d%/}; apply",
        "profile=@ apply",
        "profile=@; export profile; apply",
        "export $(cat @); apply",
        "unset X@; apply",
        "env -u @ apply",
        "X=a; X+=@; apply",
        "if t; then x=@; fi; apply $x",
        "read x < @; apply $x",
        "a=$(cat @); b=$(f $a); apply $b",
        ". @.env; apply",
        "(cd @; terraform workspace select a); apply",
        "eval \"$(login @)\"; apply",
        "kubectl config use-context @ && apply",
        "gcloud config set project @; apply",
        "git switch @; apply",
        "sudo -u @ sh -c apply",
        "su @ -c apply",
        "aws-vault exec @ -- apply",
        "conda run -n @ apply",
        "@/apply",
        "apply < @",
        "exec < @; apply",
        "apply <<< @",
        "apply <<E\nfirst\n@\nE",
        "cat @ | sort | apply",
        "(cd @; cat a) | apply",
        "base64 -d <<E | apply\n@\nE",
        "apply <(cat @)",
        "TOKEN=secret123@ apply",
        &long,
    ] {
        let [dev, prod] = ["dev", "prod"].map(|target| context(&template.replace('@', target)));
        assert_ne!(dev, prod, "{template}");
        assert!(dev.is_some_and(|dev| dev.len() < 400 && !dev.contains("secret123")), "{template}");
    }
}

#[test]
fn a_change_of_directory_that_may_be_skipped_changes_the_context() {
    for (certain, uncertain) in [
        ("cd a; apply", "t && cd a; apply"),
        ("cd a; apply", "t && cd a && t || apply"),
        ("cd a; apply", "{ t && cd a; } && apply"),
        ("cd a; cd ..; apply", "cd a && t && cd ..; apply"),
        ("cd a; t && cd b; apply", "t && cd a; cd b; apply"),
        ("cd dev; t && cd /p/a; apply", "cd prod; t && cd /p/a; apply"),
    ] {
        assert_ne!(context(certain), context(uncertain), "{uncertain}");
    }
    let effects =
        shell::analyze("t && cd a; rm x", "/p", &PathResolver::recorded(Some("/p"))).effects;
    assert_eq!(effects.files[0].path.short(), "a/x");
}

#[test]
fn the_directory_is_certain_if_every_earlier_change_must_have_run() {
    for command in [
        "t && cd a && t && apply",
        "t && cd a && { t; apply; }",
        "cd a && t; apply",
        "(t && cd b); cd a; apply",
    ] {
        assert_eq!(context(command).as_deref(), Some("in a"), "{command}");
    }
}

#[test]
fn a_change_to_a_missing_directory_is_part_of_the_context() {
    let directory = tempfile::tempdir().unwrap();
    let root = directory.path().to_string_lossy();
    let paths = PathResolver::live(&root, Vec::new(), Box::new(Vec::new));
    let [dev, prod] = ["cd dev; apply", "cd prod; apply"].map(|command| {
        shell::analyze(command, &root, &paths).effects.commands.pop().unwrap().context
    });
    assert_ne!(dev, prod);
}

#[test]
fn commands_that_differ_only_in_context_are_both_listed() {
    let command = "for stage in dev prod dev; do (cd $stage; apply); done";
    let expected = ["in dev", "in prod"].map(|context| Some(context.to_owned()));
    assert_eq!(contexts(json!({ "command": command })), expected);
}
