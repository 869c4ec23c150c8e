//! Tests that cosign and Fusebox accept each other's keys and signatures.

use super::build_bundle;
use super::registry::{Registry, configure_bundle, run_tool};
use crate::world::{Ran, World, start};

const OFFLINE: &str = "--yes --use-signing-config=false --tlog-upload=false";

fn with_password(world: &World, password: &str, arguments: &[&str]) -> Ran {
    Ran::of(start(world.command(arguments).env("COSIGN_PASSWORD", password), ""))
}

#[test]
#[ignore = "needs docker-registry and cosign; use tests/peers.sh"]
fn cosign_verifies_a_fusebox_signature() {
    let world = World::new();
    let registry = Registry::start(&world);
    run_tool(&world, "cosign generate-key-pair --output-key-prefix acme");
    let reference = registry.oci("acme:1.0.0");
    world.succeed(&["push", &build_bundle(&world, "1.0.0", "nmap"), &reference]);
    let sign = ["sign", &reference, "--key", "acme.key"];
    with_password(&world, "wrong", &sign).assert_error("the password is incorrect");
    assert_eq!(with_password(&world, "sesame", &sign).code, 0);
    let verified = run_tool(
        &world,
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
    let world = World::new();
    let registry = Registry::start(&world);
    assert_eq!(with_password(&world, "sesame", &["sign", "--new-key", "acme"]).code, 0);
    run_tool(&world, "cosign generate-key-pair --output-key-prefix stranger");
    let (reference, image) =
        (registry.oci("acme:1.0.0"), format!("{}/team/acme:1.0.0", registry.host));
    world.succeed(&["push", &build_bundle(&world, "1.0.0", "nmap"), &reference]);
    configure_bundle(&world, &reference);

    run_tool(&world, &format!("cosign sign {OFFLINE} --key stranger.key {image}"));
    world.run(&["pull"]).assert_error("not signed by a trusted key");
    run_tool(&world, &format!("cosign sign {OFFLINE} --key acme.key {image}"));
    world.succeed(&["pull"]);
}
