//! Tests against a real registry, with oras as an independent client.

use std::fs;
use std::path::PathBuf;

use serde_json::{Value, json};

use super::{build_bundle, is_denied_by_bundle, write_key};
use crate::daemon::{Daemon, free_port, installed};
use crate::guests::{DENY, component};
use crate::world::{Ran, World, start};

pub(crate) struct Registry {
    pub(crate) host: String,
    storage: PathBuf,
    _daemon: Daemon,
}

impl Registry {
    pub(crate) fn start(world: &World) -> Self {
        Self::with_config(world, json!({}))
    }

    /// Starts a registry with `config`, to which an address and a storage directory are added.
    pub(super) fn with_config(world: &World, mut config: Value) -> Self {
        let (port, storage) = (free_port(), world.home.join("registry"));
        let host = format!("127.0.0.1:{port}");
        config["version"] = "0.1".into();
        config["storage"]["filesystem"]["rootdirectory"] = json!(storage);
        config["http"]["addr"] = json!(host);
        world.write("../registry.yml", config.to_string());
        let daemon = Daemon::start(
            world.program(installed("docker-registry")).args(["serve", "../registry.yml"]),
            port,
        );
        Self { host, storage, _daemon: daemon }
    }

    pub(super) fn oci(&self, name: &str) -> String {
        format!("oci://{}/team/{name}", self.host)
    }

    /// Publishes a signed bundle, and configures the project to use it.
    pub(super) fn publish(&self, world: &World, version: &str, tag: &str, program: &str) {
        let reference = self.oci(&format!("acme:{tag}"));
        write_key(world, "acme", 1);
        world.succeed(&[
            "push",
            &build_bundle(world, version, program),
            &reference,
            "--key",
            "acme.key",
        ]);
        configure_bundle(world, &reference);
    }
}

pub(super) fn configure_bundle(world: &World, reference: &str) {
    world.write("fusebox.toml", format!("bundles = ['{reference}']\ntrust.keys = ['acme.pub']"));
}

/// Runs an installed program in the project. The arguments in `line` must not contain spaces.
#[track_caller]
pub(super) fn run_tool(world: &World, line: &str) -> String {
    let mut words = line.split(' ');
    let mut command = world.program(installed(words.next().unwrap()));
    let ran = Ran::of(start(command.args(words).env("COSIGN_PASSWORD", "sesame"), ""));
    assert_eq!(ran.code, 0, "{line}: {ran:#?}");
    ran.stdout
}

#[test]
#[ignore = "needs docker-registry; use tests/peers.sh"]
fn moved_tag_changes_the_pin_only_on_update() {
    let world = World::new();
    let registry = Registry::start(&world);
    registry.publish(&world, "1.0.0", "1", "nmap");
    world.succeed(&["pull"]);
    let lock = world.read("fusebox.lock");
    registry.publish(&world, "1.1.0", "1", "telnet");

    let teammate = World::new();
    for file in ["fusebox.toml", "fusebox.lock", "acme.pub"] {
        teammate.write(file, world.read(file));
    }
    teammate.run(&["trust"]).assert_error("not in this machine's store");
    assert!(teammate.succeed(&["pull"]).contains("acme 1.0.0"));
    assert_eq!(teammate.read("fusebox.lock"), lock);

    let update = world.succeed(&["pull", "--update", "--save", "saved"]);
    assert!(
        update.contains("acme 1.0.0 → acme 1.1.0") && update.contains(r#""nmap" → "telnet""#),
        "{update}"
    );
    drop(registry);
    world.succeed(&["trust"]);
    assert!(
        is_denied_by_bundle(&world, "telnet") && !is_denied_by_bundle(&world, "nmap"),
        "decisions must not need the registry"
    );

    teammate.write("fusebox.lock", world.read("fusebox.lock"));
    teammate.write("acme.tar", world.read("saved/acme-1.tar"));
    teammate.run(&["pull"]).assert_error("did not respond");
    assert!(teammate.succeed(&["pull", "--from", "acme.tar"]).contains("acme 1.1.0"));
}

#[test]
#[ignore = "needs docker-registry and oras; use tests/peers.sh"]
fn signed_artifact_is_refused_under_another_name_or_version() {
    let world = World::new();
    let registry = Registry::start(&world);
    registry.publish(&world, "1.0.0", "1.0.0", "nmap");
    for (copy, cause) in [
        ("acme:2.0.0", "the tag is for a different version"),
        ("other:1.0.0", "the reference has a different name"),
    ] {
        world.run(&["push", "acme-1.0.0.tar", &registry.oci(copy)]).assert_error(cause);
        run_tool(
            &world,
            &format!(
                "oras copy -r --from-plain-http --to-plain-http {0}/team/acme:1.0.0 {0}/team/{copy}",
                registry.host
            ),
        );
        configure_bundle(&world, &registry.oci(copy));
        world.run(&["pull"]).assert_error(cause);
    }
}

#[test]
#[ignore = "needs docker-registry; use tests/peers.sh"]
fn pull_stores_nothing_when_a_blob_is_altered() {
    let world = World::new();
    let registry = Registry::start(&world);
    registry.publish(&world, "1.0.0", "1.0.0", "nmap");
    let files = walkdir::WalkDir::new(&registry.storage)
        .into_iter()
        .map(|entry| entry.unwrap().into_path());
    let component = files
        .into_iter()
        .find(|path| fs::read(path).is_ok_and(|blob| blob.starts_with(b"\0asm")))
        .unwrap();
    let mut blob = fs::read(&component).unwrap();
    blob[100] ^= 1;
    fs::write(component, blob).unwrap();
    world.run(&["pull"]).assert_error("it has been altered");
    assert!(
        !world.project.join("fusebox.lock").exists()
            && !world.home.join(".local/state/fusebox/store").exists()
    );
}

#[test]
#[ignore = "needs docker-registry and oras; use tests/peers.sh"]
fn basic_authentication_uses_docker_credentials() {
    let world = World::new();
    run_tool(&world, "htpasswd -Bbc ../htpasswd dev sesame");
    let registry = Registry::with_config(
        &world,
        json!({"auth": {"htpasswd": {"realm": "test", "path": "../htpasswd"}}}),
    );
    let push = ["push", &build_bundle(&world, "1.0.0", "nmap"), &registry.oci("acme:1.0.0")];
    world.run(&push).assert_error("requires a login");
    world.write(
        "../.docker/config.json",
        json!({"auths": {&registry.host: {"auth": "ZGV2Om5v"}}}).to_string(),
    );
    world.run(&push).assert_error("denied access");

    run_tool(&world, &format!("oras login --plain-http -u dev -p sesame {}", registry.host));
    registry.publish(&world, "1.0.0", "1.0.0", "nmap");
    world.succeed(&["pull"]);
}

#[test]
#[ignore = "needs docker-registry and oras; use tests/peers.sh"]
fn artifacts_are_interoperable_with_oras() {
    let world = World::new();
    let (registry, wasm) = (Registry::start(&world), component("", DENY));
    let host = &registry.host;
    world.write("mine.wasm", &wasm);
    world.write("config.json", "{}");
    run_tool(
        &world,
        &format!(
            "oras push --plain-http {host}/team/mine:1 --config config.json:application/vnd.wasm.config.v0+json mine.wasm:application/wasm"
        ),
    );
    let source = format!("policy.mine.source = '{}'\n", registry.oci("mine:1"));
    world.write("fusebox.toml", &source);
    world.run(&["pull"]).assert_error("the artifact is not signed");
    world.write("fusebox.toml", format!("{source}trust.allow_unsigned = true"));
    world.succeed(&["pull"]);
    world.succeed(&["trust"]);
    assert!(crate::live::Client::new(&world, "claude").is_refused());

    let budget = crate::world::repository("policies/components/budget.wasm");
    world.succeed(&["push", budget.to_str().unwrap(), &registry.oci("budget:latest")]);
    let manifest: Value = serde_json::from_str(&run_tool(
        &world,
        &format!("oras manifest fetch --plain-http {host}/team/budget:latest"),
    ))
    .unwrap();
    assert_eq!(manifest["config"]["mediaType"], "application/vnd.wasm.config.v0+json");
    run_tool(&world, &format!("oras pull --plain-http {host}/team/budget:latest"));
    assert_eq!(world.read("budget.wasm"), fs::read(budget).unwrap());

    write_key(&world, "acme", 1);
    world.succeed(&["sign", &build_bundle(&world, "1.0.0", "nmap"), "--key", "acme.key"]);
    run_tool(
        &world,
        &format!(
            "oras copy -r --from-oci-layout acme-1.0.0.tar:1.0.0 --to-plain-http {host}/team/acme:1.0.0"
        ),
    );
    configure_bundle(&world, &registry.oci("acme:1.0.0"));
    world.succeed(&["pull"]);
}
