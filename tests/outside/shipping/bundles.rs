//! Tests for bundles that need no registry.

use std::fs;

use serde_json::json;

use super::{build_bundle, is_denied_by_bundle, write_key};
use crate::guests::{DENY, component};
use crate::live::Client;
use crate::world::{Ran, World, start, utf16};

const REMOTE: &str = "bundles = ['oci://registry.invalid/team/acme:1.0.0']\n";
const TRUST: &str = "trust.keys = ['acme.pub']\n";

#[test]
fn bundle_build_is_reproducible() {
    let [one, other] =
        [World::new(), World::new()].map(|world| world.read(build_bundle(&world, "1.0.0", "nmap")));
    assert_eq!(one, other);
}

#[test]
fn bundle_build_rejects_an_invalid_manifest() {
    let world = World::new();
    for (manifest, cause) in [
        ("name = 'Acme Inc'\nversion = '1'", "part of a registry reference"),
        ("name = 'acme'", "missing field `version`"),
        ("name = 'acme'\nversion = '1'\nrequired = ['budgit']", "`budget`"),
        ("name = 'acme'\nversion = '1'\nrequired = ['budget']", "no table [policy.budget]"),
        ("name = 'acme'\nversion = '1'\npolicy.budget.max_ud = 1", "`max_usd`"),
    ] {
        world.write("bundle.toml", manifest);
        world.run(&["bundle", "build"]).assert_error(cause);
    }
}

#[test]
fn diff_shows_policies_digests_settings_and_capabilities() {
    let world = World::new();
    world.write("old.wasm", component("", DENY));
    world.write("new.wasm", crate::workspace::reader());
    world.write("old.toml", "name = 'a'\nversion = '1'\n[policy]\nscope = {}\nbudget.max_usd = 1\nown.source = 'old.wasm'");
    world.write("new.toml", "name = 'a'\nversion = '2'\n[policy]\nsecrets = {}\nbudget.max_usd = 2\nown = { source = 'new.wasm', grants.workspace = ['docs/**'] }");
    world.succeed(&["bundle", "build", "old.toml"]);
    let diff = world.run(&["bundle", "diff", "a-1.tar", "new.toml", "--json"]).session();
    assert!(diff["added"]["secrets"].is_object() && diff["removed"] == json!(["scope"]), "{diff}");
    let keys: Vec<_> = diff["changed"]
        .as_array()
        .unwrap()
        .iter()
        .map(|change| change["key"].as_str().unwrap())
        .collect();
    assert_eq!(keys, ["settings.max_usd", "capabilities", "digest", "settings.grants.workspace"]);
    assert!(
        world
            .succeed(&["bundle", "diff", "standard", "strict"])
            .contains("settings.max_usd: (not set) → 5")
    );
}

#[test]
fn project_can_override_only_optional_bundle_policies() {
    let world = World::new();
    let bundles = format!("bundles = ['{}']\n", build_bundle(&world, "1.0.0", "nmap"));
    world.write("guest.wasm", component("", ""));
    for change in [
        "mode = 'off'",
        "mode = 'shadow'",
        "source = 'guest.wasm'",
        "on_fault = 'steer'",
        "limits.fuel = 1",
        "banned.program = 'x'",
    ] {
        world.write("fusebox.toml", format!("{bundles}[policy.rules]\n{change}"));
        world
            .run(&["trust"])
            .assert_error("`rules` is required by bundle acme 1.0.0, so it can't be switched off");
    }

    let own = "[policy.own]\nsource = 'standard:rules'\nmine = { program = 'ftp', action = 'deny', message = 'not at Acme', remedy = 'Ask.' }";
    world.write("fusebox.toml", format!("{bundles}policy.budget.max_usd = 9\n{own}"));
    world.succeed(&["trust"]);
    assert!(
        is_denied_by_bundle(&world, "nmap")
            && is_denied_by_bundle(&world, "ftp")
            && !is_denied_by_bundle(&world, "ls")
    );
    assert!(world.succeed(&["status"]).contains("$9"));

    build_bundle(&world, "1.0.0", "telnet");
    assert!(is_denied_by_bundle(&world, "nmap"), "hooks must keep using the trusted copy");
}

#[test]
fn project_cannot_override_machine_requirements() {
    let world = World::new();
    world.write(
        "machine.toml",
        format!("bundles = ['{}']\nrequired = ['secrets', 'budget']\nhalt_ends = 'resume'\npolicy = {{ secrets = {{}}, budget = {{}} }}", build_bundle(&world, "1.0.0", "nmap")),
    );
    let mut client = Client::strict(&world, "claude");
    client.env.push(("FUSEBOX_MACHINE_CONFIG", "machine.toml"));
    assert!(client.before(&client.shell("nmap")).to_string().contains("not at Acme"));

    for (project, cause) in [
        ("policy.secrets.mode = 'off'", "machine.toml, so it can't be"),
        ("server.url = 'http://127.0.0.1:1'", "cannot name a server"),
        ("halt_ends = 'prompt'", "come with `resume`"),
        ("prices.m = { input = 0, output = 0 }", "`budget` is required"),
    ] {
        world.write("fusebox.toml", project);
        Ran::of(start(world.command(&["trust"]).envs(client.env.clone()), "")).assert_error(cause);
    }
}

#[test]
fn offline_pull_requires_a_trusted_signature() {
    let world = World::new();
    let file = build_bundle(&world, "1.0.0", "nmap");
    write_key(&world, "acme", 1);
    write_key(&world, "stranger", 2);
    world.write("fusebox.toml", [REMOTE, TRUST].concat());
    world.run(&["trust"]).assert_error("doesn't pin it; run `fusebox pull`");

    let pull = ["pull", "--from", &file];
    world.run(&pull).assert_error("the artifact is not signed");
    world.succeed(&["sign", &file, "--key", "stranger.key"]);
    world.run(&pull).assert_error("not signed by a trusted key");
    assert!(!world.project.join("fusebox.lock").exists());

    world.succeed(&["sign", &file, "--key", "acme.key"]);
    world.succeed(&pull);
    world.run(&["pull", "--update", "acne"]).assert_error("cannot update `acne`");
    fs::remove_file(world.project.join(&file)).unwrap();
    world.succeed(&["trust"]);
    assert!(is_denied_by_bundle(&world, "nmap"));

    world.write(
        "acme.pub",
        world
            .read("stranger.pub")
            .iter()
            .map(|byte| byte ^ u8::from(*byte == b'M'))
            .collect::<Vec<_>>(),
    );
    world.run(&["trust"]).assert_error("cannot read the key");
}

#[test]
fn damaged_archive_is_refused_when_unsigned_ones_are_allowed() {
    let world = World::new();
    let whole = world.read(build_bundle(&world, "1.0.0", "nmap"));
    world.write("fusebox.toml", format!("{REMOTE}trust.allow_unsigned = true"));
    let mut altered = whole.clone();
    altered[memchr::memmem::find(&whole, b"nmap").unwrap()] = b'x';
    for (content, cause) in [
        (&altered[..], "it has been altered"),
        (&whole[..whole.len() / 2], "not a complete tar archive"),
    ] {
        world.write("bad.tar", content);
        world.run(&["pull", "--from", "bad.tar"]).assert_error(cause);
    }
    world.succeed(&["pull", "--from", "acme-1.0.0.tar"]);
}

/// Returns a project that has pulled a bundle, and the text of its lock file.
fn project_with_lock() -> (World, String) {
    let world = World::new();
    world.write("fusebox.toml", format!("{REMOTE}trust.allow_unsigned = true"));
    world.succeed(&["pull", "--from", &build_bundle(&world, "1.0.0", "nmap")]);
    let lock = String::from_utf8(world.read("fusebox.lock")).unwrap();
    (world, lock)
}

#[test]
fn lock_file_is_read_with_a_bom_and_crlf() {
    let (world, lock) = project_with_lock();
    world.write("fusebox.lock", format!("\u{feff}{}\r\n", lock.replace('\n', "\r\n")));
    world.succeed(&["trust"]);
}

#[test]
fn invalid_lock_file_is_refused() {
    let (world, lock) = project_with_lock();
    for (text, cause) in [
        (lock.replace("version = 1", "version = 2"), "upgrade Fusebox"),
        (lock.replace("sha256:", "sha256:../"), "not a SHA-256 digest"),
    ] {
        world.write("fusebox.lock", text);
        world.run(&["trust"]).assert_error(cause);
    }
}

#[test]
fn key_is_read_from_any_utf8_file() {
    let world = World::new();
    let bundle = build_bundle(&world, "1.0.0", "nmap");
    write_key(&world, "acme", 1);
    let sign = |key: &[u8]| {
        world.write("saved.key", key);
        world.run(&["sign", &bundle, "--key", "saved.key"])
    };
    let key = String::from_utf8(world.read("acme.key")).unwrap();
    let (clean, spaced) = (
        sign(key.as_bytes()),
        sign(format!("\u{feff}{}", key.replace('\n', "\r\n\r\n")).as_bytes()),
    );
    assert_eq!((spaced.code, spaced.stdout), (0, clean.stdout));
    sign(&utf16(&key)).assert_error("UTF-8");
}
