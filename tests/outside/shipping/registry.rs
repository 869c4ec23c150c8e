//! Against a real registry, with oras as the witness.

use std::fs;
use std::path::PathBuf;

use serde_json::{Value, json};

use super::{build_bundle, is_banned, write_key};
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
        Self::with(world, json!({}))
    }

    /// `config` is completed with an address and a folder.
    pub(super) fn with(world: &World, mut config: Value) -> Self {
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

    /// Publishes a signed bundle, and has the project name it.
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
        name_bundle(world, &reference);
    }
}

pub(super) fn name_bundle(world: &World, reference: &str) {
    world.write("fusebox.toml", format!("bundles = ['{reference}']\ntrust.keys = ['acme.pub']"));
}

/// Runs another program in the project, with arguments that hold no spaces.
#[track_caller]
pub(super) fn peer(world: &World, line: &str) -> String {
    let mut words = line.split(' ');
    let mut command = world.program(installed(words.next().unwrap()));
    let ran = Ran::of(start(command.args(words).env("COSIGN_PASSWORD", "sesame"), ""));
    assert_eq!(ran.code, 0, "{line}: {ran:#?}");
    ran.stdout
}

#[test]
#[ignore = "needs docker-registry; use tests/peers.sh"]
fn a_moved_tag_moves_no_pin_until_an_update_which_shows_the_diff() {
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

    let update = world.succeed(&["pull", "--update", "--save", "carried"]);
    assert!(
        update.contains("acme 1.0.0 → acme 1.1.0") && update.contains(r#""nmap" → "telnet""#),
        "{update}"
    );
    drop(registry);
    world.succeed(&["trust"]);
    assert!(
        is_banned(&world, "telnet") && !is_banned(&world, "nmap"),
        "deciding needs no registry"
    );

    teammate.write("fusebox.lock", world.read("fusebox.lock"));
    teammate.write("acme.tar", world.read("carried/acme-1.tar"));
    teammate.run(&["pull"]).assert_error("gave no answer");
    assert!(teammate.succeed(&["pull", "--from", "acme.tar"]).contains("acme 1.1.0"));
}

#[test]
#[ignore = "needs docker-registry and oras; use tests/peers.sh"]
fn what_is_signed_for_one_name_and_version_passes_for_no_other() {
    let world = World::new();
    let registry = Registry::start(&world);
    registry.publish(&world, "1.0.0", "1.0.0", "nmap");
    for (copy, cause) in
        [("acme:2.0.0", "under another version's tag"), ("other:1.0.0", "under another name")]
    {
        world.run(&["push", "acme-1.0.0.tar", &registry.oci(copy)]).assert_error(cause);
        peer(
            &world,
            &format!(
                "oras copy -r --from-plain-http --to-plain-http {0}/team/acme:1.0.0 {0}/team/{copy}",
                registry.host
            ),
        );
        name_bundle(&world, &registry.oci(copy));
        world.run(&["pull"]).assert_error(cause);
    }
}

#[test]
#[ignore = "needs docker-registry; use tests/peers.sh"]
fn a_tampered_blob_is_refused_and_nothing_is_kept() {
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
fn the_password_comes_from_dockers_credentials() {
    let world = World::new();
    peer(&world, "htpasswd -Bbc ../htpasswd dev sesame");
    let registry = Registry::with(
        &world,
        json!({"auth": {"htpasswd": {"realm": "test", "path": "../htpasswd"}}}),
    );
    let push = ["push", &build_bundle(&world, "1.0.0", "nmap"), &registry.oci("acme:1.0.0")];
    world.run(&push).assert_error("wants a password");
    world.write(
        "../.docker/config.json",
        json!({"auths": {&registry.host: {"auth": "ZGV2Om5v"}}}).to_string(),
    );
    world.run(&push).assert_error("refuses access");

    peer(&world, &format!("oras login --plain-http -u dev -p sesame {}", registry.host));
    registry.publish(&world, "1.0.0", "1.0.0", "nmap");
    world.succeed(&["pull"]);
}

#[test]
#[ignore = "needs docker-registry and oras; use tests/peers.sh"]
fn oras_reads_what_we_write_and_we_read_what_it_pushes() {
    let world = World::new();
    let (registry, wasm) = (Registry::start(&world), component("", DENY));
    let host = &registry.host;
    world.write("mine.wasm", &wasm);
    world.write("config.json", "{}");
    peer(
        &world,
        &format!(
            "oras push --plain-http {host}/team/mine:1 --config config.json:application/vnd.wasm.config.v0+json mine.wasm:application/wasm"
        ),
    );
    let source = format!("policy.mine.source = '{}'\n", registry.oci("mine:1"));
    world.write("fusebox.toml", &source);
    world.run(&["pull"]).assert_error("it is unsigned");
    world.write("fusebox.toml", format!("{source}trust.allow_unsigned = true"));
    world.succeed(&["pull"]);
    world.succeed(&["trust"]);
    assert!(crate::live::Client::new(&world, "claude").is_refused());

    let budget = crate::world::repository("policies/components/budget.wasm");
    world.succeed(&["push", budget.to_str().unwrap(), &registry.oci("budget:latest")]);
    let manifest: Value = serde_json::from_str(&peer(
        &world,
        &format!("oras manifest fetch --plain-http {host}/team/budget:latest"),
    ))
    .unwrap();
    assert_eq!(manifest["config"]["mediaType"], "application/vnd.wasm.config.v0+json");
    peer(&world, &format!("oras pull --plain-http {host}/team/budget:latest"));
    assert_eq!(world.read("budget.wasm"), fs::read(budget).unwrap());

    write_key(&world, "acme", 1);
    world.succeed(&["sign", &build_bundle(&world, "1.0.0", "nmap"), "--key", "acme.key"]);
    peer(
        &world,
        &format!(
            "oras copy -r --from-oci-layout acme-1.0.0.tar:1.0.0 --to-plain-http {host}/team/acme:1.0.0"
        ),
    );
    name_bundle(&world, &registry.oci("acme:1.0.0"));
    world.succeed(&["pull"]);
}
