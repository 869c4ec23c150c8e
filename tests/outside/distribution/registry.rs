//! Tests against a real registry, with oras as an independent client.

use std::fs;
use std::path::PathBuf;

use serde_json::{Value, json};

use super::{build_bundle, is_denied_by_bundle, write_key};
use crate::guests::{DENY, component};
use crate::live::Client;
use crate::services::{Service, find_program, free_port};
use crate::test_env::{CommandOutput, TestEnv, repo_path};

pub(crate) struct Registry {
    pub(crate) host: String,
    storage: PathBuf,
    port: u16,
    service: Option<Service>,
}

impl Registry {
    pub(crate) fn start(env: &TestEnv) -> Self {
        Self::with_config(env, json!({}))
    }

    /// Starts a registry with `config`, to which an address and a storage directory are added.
    pub(super) fn with_config(env: &TestEnv, mut config: Value) -> Self {
        let (port, storage) = (free_port(), env.home.join("registry"));
        let host = format!("127.0.0.1:{port}");
        config["version"] = "0.1".into();
        config["storage"]["filesystem"]["rootdirectory"] = json!(storage);
        config["http"]["addr"] = json!(host);
        env.write("../registry.yml", config.to_string());
        let mut registry = Self { host, storage, port, service: None };
        registry.restart(env);
        registry
    }

    pub(crate) fn kill(&mut self) {
        self.service = None;
    }

    pub(crate) fn restart(&mut self, env: &TestEnv) {
        let mut command = env.program(find_program("docker-registry"));
        self.service = Some(Service::start(command.args(["serve", "../registry.yml"]), self.port));
    }

    pub(crate) fn oci(&self, name: &str) -> String {
        format!("oci://{}/team/{name}", self.host)
    }

    /// Publishes a signed bundle, and configures the project to use it.
    pub(super) fn publish(&self, env: &TestEnv, version: &str, tag: &str, program: &str) {
        let reference = self.oci(&format!("acme:{tag}"));
        write_key(env, "acme", 1);
        env.run_ok(&[
            "push",
            &build_bundle(env, version, program),
            &reference,
            "--key",
            "acme.key",
        ]);
        configure_bundle(env, &reference);
    }
}

pub(super) fn configure_bundle(env: &TestEnv, reference: &str) {
    env.write("fusebox.toml", format!("bundles = ['{reference}']\ntrust.keys = ['acme.pub']"));
}

/// Runs an installed program in the project. The arguments in `line` must not contain spaces.
#[track_caller]
pub(super) fn run_tool(env: &TestEnv, line: &str) -> String {
    let mut words = line.split(' ');
    let mut command = env.program(find_program(words.next().unwrap()));
    let output = CommandOutput::capture(command.args(words).env("COSIGN_PASSWORD", "sesame"), "");
    assert_eq!(output.code, 0, "{line}: {output:#?}");
    output.stdout
}

#[test]
#[ignore = "needs docker-registry; use tests/peers.sh"]
fn moved_tag_changes_the_pin_only_on_update() {
    let env = TestEnv::new();
    let registry = Registry::start(&env);
    registry.publish(&env, "1.0.0", "1", "nmap");
    env.run_ok(&["pull"]);
    let lock = env.read("fusebox.lock");
    registry.publish(&env, "1.1.0", "1", "telnet");

    let teammate = TestEnv::new();
    for file in ["fusebox.toml", "fusebox.lock", "acme.pub"] {
        teammate.write(file, env.read(file));
    }
    teammate.run(&["trust"]).assert_error("not in this machine's store");
    assert!(teammate.run_ok(&["pull"]).contains("acme 1.0.0"));
    assert_eq!(teammate.read("fusebox.lock"), lock);

    let update = env.run_ok(&["pull", "--update", "--save", "saved"]);
    assert!(
        update.contains("acme 1.0.0 → acme 1.1.0") && update.contains(r#""nmap" → "telnet""#),
        "{update}"
    );
    drop(registry);
    env.run_ok(&["trust"]);
    assert!(
        is_denied_by_bundle(&env, "telnet") && !is_denied_by_bundle(&env, "nmap"),
        "decisions must not need the registry"
    );

    teammate.write("fusebox.lock", env.read("fusebox.lock"));
    teammate.write("acme.tar", env.read("saved/acme-1.tar"));
    teammate.run(&["pull"]).assert_error("did not respond");
    assert!(teammate.run_ok(&["pull", "--from", "acme.tar"]).contains("acme 1.1.0"));
}

#[test]
#[ignore = "needs docker-registry and oras; use tests/peers.sh"]
fn signed_artifact_is_refused_under_another_name_or_version() {
    let env = TestEnv::new();
    let registry = Registry::start(&env);
    registry.publish(&env, "1.0.0", "1.0.0", "nmap");
    for (copy, cause) in [
        ("acme:2.0.0", "the tag is for a different version"),
        ("other:1.0.0", "the reference has a different name"),
    ] {
        env.run(&["push", "acme-1.0.0.tar", &registry.oci(copy)]).assert_error(cause);
        run_tool(
            &env,
            &format!(
                "oras copy -r --from-plain-http --to-plain-http {0}/team/acme:1.0.0 {0}/team/{copy}",
                registry.host
            ),
        );
        configure_bundle(&env, &registry.oci(copy));
        env.run(&["pull"]).assert_error(cause);
    }
}

#[test]
#[ignore = "needs docker-registry; use tests/peers.sh"]
fn pull_stores_nothing_when_a_blob_is_altered() {
    let env = TestEnv::new();
    let registry = Registry::start(&env);
    registry.publish(&env, "1.0.0", "1.0.0", "nmap");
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
    env.run(&["pull"]).assert_error("does not match its digest");
    assert!(
        !env.project.join("fusebox.lock").exists()
            && !env.home.join(".local/state/fusebox/store").exists()
    );
}

#[test]
#[ignore = "needs docker-registry and oras; use tests/peers.sh"]
fn basic_authentication_uses_docker_credentials() {
    let env = TestEnv::new();
    run_tool(&env, "htpasswd -Bbc ../htpasswd dev sesame");
    let registry = Registry::with_config(
        &env,
        json!({"auth": {"htpasswd": {"realm": "test", "path": "../htpasswd"}}}),
    );
    let push = ["push", &build_bundle(&env, "1.0.0", "nmap"), &registry.oci("acme:1.0.0")];
    env.run(&push).assert_error("requires a login");
    env.write(
        "../.docker/config.json",
        json!({"auths": {&registry.host: {"auth": "ZGV2Om5v"}}}).to_string(),
    );
    env.run(&push).assert_error("denied access");

    run_tool(&env, &format!("oras login --plain-http -u dev -p sesame {}", registry.host));
    registry.publish(&env, "1.0.0", "1.0.0", "nmap");
    env.run_ok(&["pull"]);
}

#[test]
#[ignore = "needs docker-registry and oras; use tests/peers.sh"]
fn artifacts_are_interoperable_with_oras() {
    let env = TestEnv::new();
    let (registry, wasm) = (Registry::start(&env), component("", DENY));
    let host = &registry.host;
    env.write("mine.wasm", &wasm);
    env.write("config.json", "{}");
    run_tool(
        &env,
        &format!(
            "oras push --plain-http {host}/team/mine:1 --config config.json:application/vnd.wasm.config.v0+json mine.wasm:application/wasm"
        ),
    );
    let source = format!("policy.mine.source = '{}'\n", registry.oci("mine:1"));
    env.write("fusebox.toml", &source);
    env.run(&["pull"]).assert_error("the artifact is not signed");
    env.write("fusebox.toml", format!("{source}trust.allow_unsigned = true"));
    env.run_ok(&["pull"]);
    env.run_ok(&["trust"]);
    assert!(Client::new(&env, "claude").is_refused());

    let budget = repo_path("policies/components/budget.wasm");
    env.run_ok(&["push", budget.to_str().unwrap(), &registry.oci("budget:latest")]);
    let manifest: Value = serde_json::from_str(&run_tool(
        &env,
        &format!("oras manifest fetch --plain-http {host}/team/budget:latest"),
    ))
    .unwrap();
    assert_eq!(manifest["config"]["mediaType"], "application/vnd.wasm.config.v0+json");
    run_tool(&env, &format!("oras pull --plain-http {host}/team/budget:latest"));
    assert_eq!(env.read("budget.wasm"), fs::read(budget).unwrap());

    write_key(&env, "acme", 1);
    env.run_ok(&["sign", &build_bundle(&env, "1.0.0", "nmap"), "--key", "acme.key"]);
    run_tool(
        &env,
        &format!(
            "oras copy -r --from-oci-layout acme-1.0.0.tar:1.0.0 --to-plain-http {host}/team/acme:1.0.0"
        ),
    );
    configure_bundle(&env, &registry.oci("acme:1.0.0"));
    env.run_ok(&["pull"]);
}
