//! cosign and Fusebox take each other's keys and signatures.

use super::build_bundle;
use super::registry::{Registry, name_bundle, peer};
use crate::world::{Ran, World, start};

const OFFLINE: &str = "--yes --use-signing-config=false --tlog-upload=false";

fn with_password(world: &World, password: &str, arguments: &[&str]) -> Ran {
    Ran::of(start(world.command(arguments).env("COSIGN_PASSWORD", password), ""))
}

#[test]
#[ignore = "needs docker-registry and cosign; use tests/peers.sh"]
fn cosign_verifies_what_we_sign_with_its_key() {
    let world = World::new();
    let registry = Registry::start(&world);
    peer(&world, "cosign generate-key-pair --output-key-prefix acme");
    let reference = registry.oci("acme:1.0.0");
    world.succeed(&["push", &build_bundle(&world, "1.0.0", "nmap"), &reference]);
    let sign = ["sign", &reference, "--key", "acme.key"];
    with_password(&world, "wrong", &sign).assert_error("is not the key's");
    assert_eq!(with_password(&world, "sesame", &sign).code, 0);
    let verified = peer(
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
fn we_verify_what_cosign_signs_with_our_key() {
    let world = World::new();
    let registry = Registry::start(&world);
    assert_eq!(with_password(&world, "sesame", &["sign", "--new-key", "acme"]).code, 0);
    peer(&world, "cosign generate-key-pair --output-key-prefix stranger");
    let (reference, image) =
        (registry.oci("acme:1.0.0"), format!("{}/team/acme:1.0.0", registry.host));
    world.succeed(&["push", &build_bundle(&world, "1.0.0", "nmap"), &reference]);
    name_bundle(&world, &reference);

    peer(&world, &format!("cosign sign {OFFLINE} --key stranger.key {image}"));
    world.run(&["pull"]).assert_error("signed, but by no key that you trust");
    peer(&world, &format!("cosign sign {OFFLINE} --key acme.key {image}"));
    world.succeed(&["pull"]);
}
