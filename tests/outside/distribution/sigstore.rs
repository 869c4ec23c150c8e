//! Tests that cosign and Fusebox accept each other's keys and signatures.

use super::build_bundle;
use super::registry::{Registry, configure_bundle, run_tool};
use crate::test_env::{CommandOutput, TestEnv};

const OFFLINE: &str = "--yes --use-signing-config=false --tlog-upload=false";

fn with_password(env: &TestEnv, password: &str, arguments: &[&str]) -> CommandOutput {
    CommandOutput::capture(env.command(arguments).env("COSIGN_PASSWORD", password), "")
}

#[test]
#[ignore = "needs docker-registry and cosign; use tests/peers.sh"]
fn cosign_verifies_a_fusebox_signature() {
    let env = TestEnv::new();
    let registry = Registry::start(&env);
    run_tool(&env, "cosign generate-key-pair --output-key-prefix acme");
    let reference = registry.oci("acme:1.0.0");
    env.run_ok(&["push", &build_bundle(&env, "1.0.0", "nmap"), &reference]);
    let sign = ["sign", &reference, "--key", "acme.key"];
    with_password(&env, "wrong", &sign).assert_error("the password is incorrect");
    assert_eq!(with_password(&env, "sesame", &sign).code, 0);
    let verified = run_tool(
        &env,
        &format!(
            "cosign verify --key acme.pub --insecure-ignore-tlog {}/team/acme:1.0.0",
            registry.host
        ),
    );
    assert!(verified.contains("docker-manifest-digest"), "{verified}");
}

#[test]
#[ignore = "needs docker-registry and cosign; use tests/peers.sh"]
fn fusebox_verifies_a_cosign_signature() {
    let env = TestEnv::new();
    let registry = Registry::start(&env);
    assert_eq!(with_password(&env, "sesame", &["sign", "--new-key", "acme"]).code, 0);
    run_tool(&env, "cosign generate-key-pair --output-key-prefix stranger");
    let (reference, image) =
        (registry.oci("acme:1.0.0"), format!("{}/team/acme:1.0.0", registry.host));
    env.run_ok(&["push", &build_bundle(&env, "1.0.0", "nmap"), &reference]);
    configure_bundle(&env, &reference);

    run_tool(&env, &format!("cosign sign {OFFLINE} --key stranger.key {image}"));
    env.run(&["pull"]).assert_error("not signed by a trusted key");
    run_tool(&env, &format!("cosign sign {OFFLINE} --key acme.key {image}"));
    env.run_ok(&["pull"]);
}
