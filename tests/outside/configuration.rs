//! Tests for loading `fusebox.toml`.

use serde_json::json;

use crate::test_env::{TestEnv, summarize_findings, to_jsonl};

fn reply_costing(dollars: f64) -> String {
    to_jsonl(&[json!({"kind": "model-reply", "usage": {"cost_usd": dollars}})])
}

fn halts_after_spending(env: &TestEnv, dollars: f64) -> bool {
    env.replay(&reply_costing(dollars))["halted_at"] == 0
}

#[test]
fn invalid_setting_is_reported_with_its_location() {
    let mut snapshot = String::new();
    for text in [
        "preset = \"strict\"\n\n[policy.budget]\nmax_ussd = 5\n",
        "[policy.budget]\nmax_usd = \"5\"\n",
        "[policy.budget]\nper = \"sesion\"\n",
        "[policy.budget]\nmod = \"off\"\n",
        "[policy.budget]\nmode = \"shadw\"\n",
        "[policy.budget.limits]\nfeul = 5\n",
        "[policy.protect-tests]\nprotect = [\"a\", 5]\n",
        "[policy.protect_tests]\n",
        "[policy.mine]\nsource = \"https://example.com/mine.wasm\"\n",
        "preset = \"strikt\"\n",
        "[policies.budget]\n",
        "[prices.mine]\ninput = -1\noutput = 1\n",
        "# a comment\npreset = strict\n",
    ] {
        let env = TestEnv::new();
        env.write("my.toml", text);
        let output =
            env.run_with_stdin(&["replay", "--config", "my.toml", "-"], reply_costing(1.0));
        assert_eq!((output.code, output.stdout.as_str()), (1, ""), "{text}");
        snapshot.extend([output.stderr.as_str(), "\n"]);
    }
    insta::assert_snapshot!(snapshot);
}

#[test]
fn error_names_the_missing_file() {
    let env = TestEnv::new();
    env.run(&["replay", "--config", "gone.toml", "-"])
        .assert_error("cannot read gone.toml: No such file");
    env.write("fusebox.toml", "[policy.mine]\nsource = \"gone.wasm\"");
    env.run(&["replay", "-"]).assert_error("project/gone.wasm: No such file");
}

#[test]
fn settings_are_layered_over_the_preset() {
    let env = TestEnv::new();
    env.write("fusebox.toml", "preset = \"strict\"\n[policy.budget]\nmax_steps = 9");
    assert!(halts_after_spending(&env, 5.0));
    env.write("fusebox.toml", "preset = \"strict\"\n[policy.budget]\nmax_usd = \"off\"");
    assert!(!halts_after_spending(&env, 5000.0));
    env.write("fusebox.toml", "[policy.budget]\nmode = \"off\"");
    assert!(!halts_after_spending(&env, 5000.0));
}

#[test]
fn most_specific_configuration_takes_precedence() {
    let env = TestEnv::new();
    assert!(!halts_after_spending(&env, 2.0));
    env.write("../.config/fusebox/fusebox.toml", "policy.budget.max_usd = 2");
    assert!(halts_after_spending(&env, 2.0));
    env.write("../fusebox.toml", "policy.budget.max_usd = 9");
    assert!(!halts_after_spending(&env, 6.0));
    let session = env
        .run_with_stdin(&["replay", "--json", "--preset", "strict", "-"], reply_costing(6.0))
        .json();
    assert_eq!(summarize_findings(&session["findings"]), ["0 budget/max-usd halt"]);
}

#[test]
fn file_with_windows_encoding_is_accepted() {
    let env = TestEnv::new();
    env.write("fusebox.toml", "\u{feff}\r\n[policy.budget]\r\nmax_usd = 2\r\n");
    assert!(halts_after_spending(&env, 2.0));
}

#[test]
fn unknown_model_is_unpriced_until_the_user_sets_a_price() {
    let env = TestEnv::new();
    let reply = to_jsonl(&[
        json!({"kind": "model-reply", "usage": {"model": "mine", "tokens": {"input": 1000, "output": 100}}}),
    ]);
    let session = env.replay(&reply);
    assert_eq!(
        (&session["cost_usd"], &session["unpriced_models"]),
        (&json!(null), &json!(["mine"]))
    );
    assert!(env.run_with_stdin(&["replay", "-"], &reply).stdout.contains("unpriced: mine"));
    env.write("fusebox.toml", "[prices.mine]\ninput = 2\noutput = 10");
    assert_eq!(env.replay(&reply)["cost_usd"], 0.003);
}

#[test]
fn user_configuration_is_a_layer_under_the_projects() {
    let env = TestEnv::new();
    let user = "../.config/fusebox/fusebox.toml";
    env.write(user, "check = 'false'\n[policy.budget]\nmax_usd = 2\nper = 'session'");
    let budget = |project: &str, session| {
        env.write("fusebox.toml", project);
        env.run_ok(&["trust"]);
        let client = crate::live::Client::new(&env, "claude").in_session(session);
        client.run("./edit", || env.write(format!("{session}.py"), "x = 1"));
        assert!(client.finish().is_null());
        let budget = &client.status()["budget"];
        (budget["max_usd"].as_f64().unwrap(), budget["per"].as_str().unwrap().to_owned())
    };
    assert_eq!(budget("preset = 'standard'", "a"), (2.0, "session".to_owned()));
    assert_eq!(budget("policy.budget.max_usd = 7", "b"), (7.0, "session".to_owned()));

    assert!(env.run_ok(&["policy", "list"]).contains(".config/fusebox"));
    assert!(
        !env.run_ok(&["policy", "list", "--config", "fusebox.toml"]).contains(".config/fusebox")
    );
    env.write(user, "[policy.secrets]\nactoin = 'deny'");
    env.run(&["policy", "list"]).assert_error(".config/fusebox/fusebox.toml:2");
}
