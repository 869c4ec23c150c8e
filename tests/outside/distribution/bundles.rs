//! Tests for bundles that need no registry.

use std::fs;

use serde_json::json;

use super::{build_bundle, is_denied_by_bundle, write_key};
use crate::guests::{DENY, component};
use crate::live::Client;
use crate::test_env::{CommandOutput, TestEnv, encode_utf16};

const REMOTE: &str = "bundles = ['oci://registry.invalid/team/acme:1.0.0']\n";
const TRUST: &str = "trust.keys = ['acme.pub']\n";

#[test]
fn bundle_build_is_reproducible() {
    let [one, other] =
        [TestEnv::new(), TestEnv::new()].map(|env| env.read(build_bundle(&env, "1.0.0", "nmap")));
    assert_eq!(one, other);
}

#[test]
fn bundle_build_rejects_an_invalid_manifest() {
    let env = TestEnv::new();
    for (manifest, cause) in [
        ("name = 'Acme Inc'\nversion = '1'", "part of a registry reference"),
        ("name = 'acme'", "missing field `version`"),
        ("name = 'acme'\nversion = '1'\nrequired = ['budgit']", "`budget`"),
        ("name = 'acme'\nversion = '1'\nrequired = ['budget']", "no table [policy.budget]"),
        ("name = 'acme'\nversion = '1'\npolicy.budget.max_ud = 1", "`max_usd`"),
    ] {
        env.write("bundle.toml", manifest);
        env.run(&["bundle", "build"]).assert_error(cause);
    }
}

#[test]
fn diff_shows_policies_digests_settings_and_capabilities() {
    let env = TestEnv::new();
    env.write("old.wasm", component("", DENY));
    env.write("new.wasm", crate::sandbox::reader());
    env.write("old.toml", "name = 'a'\nversion = '1'\n[policy]\nscope = {}\nbudget.max_usd = 1\nown.source = 'old.wasm'");
    env.write("new.toml", "name = 'a'\nversion = '2'\n[policy]\nsecrets = {}\nbudget.max_usd = 2\nown = { source = 'new.wasm', grants.workspace = ['docs/**'] }");
    env.run_ok(&["bundle", "build", "old.toml"]);
    let diff = env.run(&["bundle", "diff", "a-1.tar", "new.toml", "--json"]).json();
    assert!(diff["added"]["secrets"].is_object() && diff["removed"] == json!(["scope"]), "{diff}");
    let keys: Vec<_> = diff["changed"]
        .as_array()
        .unwrap()
        .iter()
        .map(|change| change["key"].as_str().unwrap())
        .collect();
    assert_eq!(keys, ["settings.max_usd", "capabilities", "digest", "settings.grants.workspace"]);
    assert!(
        env.run_ok(&["bundle", "diff", "standard", "strict"])
            .contains("settings.max_usd: (not set) → 5")
    );
}

#[test]
fn project_can_override_only_optional_bundle_policies() {
    let env = TestEnv::new();
    let bundles = format!("bundles = ['{}']\n", build_bundle(&env, "1.0.0", "nmap"));
    env.write("guest.wasm", component("", ""));
    for change in [
        "mode = 'off'",
        "mode = 'shadow'",
        "source = 'guest.wasm'",
        "on_fault = 'steer'",
        "limits.fuel = 1",
        "banned.program = 'x'",
    ] {
        env.write("fusebox.toml", format!("{bundles}[policy.rules]\n{change}"));
        env.run(&["trust"])
            .assert_error("`rules` is required by bundle acme 1.0.0, so it cannot be switched off");
    }

    let own = "[policy.own]\nsource = 'standard:rules'\nmine = { program = 'ftp', action = 'deny', message = 'not at Acme', remedy = 'Ask.' }";
    env.write("fusebox.toml", format!("{bundles}policy.budget.max_usd = 9\n{own}"));
    env.run_ok(&["trust"]);
    assert!(
        is_denied_by_bundle(&env, "nmap")
            && is_denied_by_bundle(&env, "ftp")
            && !is_denied_by_bundle(&env, "ls")
    );
    assert!(env.run_ok(&["status"]).contains("$9"));

    build_bundle(&env, "1.0.0", "telnet");
    assert!(is_denied_by_bundle(&env, "nmap"), "hooks must keep using the trusted copy");
}

#[test]
fn project_cannot_override_machine_requirements() {
    let env = TestEnv::new();
    env.write(
        "machine.toml",
        format!("bundles = ['{}']\nrequired = ['secrets', 'budget']\nhalt_ends = 'resume'\npolicy = {{ secrets = {{}}, budget = {{}} }}", build_bundle(&env, "1.0.0", "nmap")),
    );
    let mut client = Client::strict(&env, "claude");
    client.variables.push(("FUSEBOX_MACHINE_CONFIG", "machine.toml"));
    assert!(client.pre_tool_use(&client.shell("nmap")).to_string().contains("not at Acme"));

    for (project, cause) in [
        ("policy.secrets.mode = 'off'", "machine.toml, so it cannot be"),
        ("server.url = 'http://127.0.0.1:1'", "cannot name a server"),
        ("halt_ends = 'prompt'", "set this to `resume`"),
        ("prices.m = { input = 0, output = 0 }", "`budget` is required"),
    ] {
        env.write("fusebox.toml", project);
        CommandOutput::capture(env.command(&["trust"]).envs(client.variables.clone()), "")
            .assert_error(cause);
    }
}

#[test]
fn offline_pull_requires_a_trusted_signature() {
    let env = TestEnv::new();
    let file = build_bundle(&env, "1.0.0", "nmap");
    write_key(&env, "acme", 1);
    write_key(&env, "stranger", 2);
    env.write("fusebox.toml", [REMOTE, TRUST].concat());
    env.run(&["trust"]).assert_error("does not pin this reference; run `fusebox pull`");

    let pull = ["pull", "--from", &file];
    env.run(&pull).assert_error("the artifact is not signed");
    env.run_ok(&["sign", &file, "--key", "stranger.key"]);
    env.run(&pull).assert_error("not signed by a trusted key");
    assert!(!env.project.join("fusebox.lock").exists());

    env.run_ok(&["sign", &file, "--key", "acme.key"]);
    env.run_ok(&pull);
    env.run(&["pull", "--update", "acne"]).assert_error("cannot update `acne`");
    fs::remove_file(env.project.join(&file)).unwrap();
    env.run_ok(&["trust"]);
    assert!(is_denied_by_bundle(&env, "nmap"));

    env.write(
        "acme.pub",
        env.read("stranger.pub")
            .iter()
            .map(|byte| byte ^ u8::from(*byte == b'M'))
            .collect::<Vec<_>>(),
    );
    env.run(&["trust"]).assert_error("cannot read the key");
}

#[test]
fn damaged_archive_is_refused_when_unsigned_ones_are_allowed() {
    let env = TestEnv::new();
    let intact = env.read(build_bundle(&env, "1.0.0", "nmap"));
    env.write("fusebox.toml", format!("{REMOTE}trust.allow_unsigned = true"));
    let mut altered = intact.clone();
    altered[memchr::memmem::find(&intact, b"nmap").unwrap()] = b'x';
    for (content, cause) in [
        (&altered[..], "does not match its digest"),
        (&intact[..intact.len() / 2], "not a complete tar archive"),
    ] {
        env.write("bad.tar", content);
        env.run(&["pull", "--from", "bad.tar"]).assert_error(cause);
    }
    env.run_ok(&["pull", "--from", "acme-1.0.0.tar"]);
}

/// Returns a project that has pulled a bundle, and the text of its lock file.
fn project_with_lock() -> (TestEnv, String) {
    let env = TestEnv::new();
    env.write("fusebox.toml", format!("{REMOTE}trust.allow_unsigned = true"));
    env.run_ok(&["pull", "--from", &build_bundle(&env, "1.0.0", "nmap")]);
    let lock = String::from_utf8(env.read("fusebox.lock")).unwrap();
    (env, lock)
}

#[test]
fn lock_file_is_read_with_a_bom_and_crlf() {
    let (env, lock) = project_with_lock();
    env.write("fusebox.lock", format!("\u{feff}{}\r\n", lock.replace('\n', "\r\n")));
    env.run_ok(&["trust"]);
}

#[test]
fn invalid_lock_file_is_refused() {
    let (env, lock) = project_with_lock();
    for (text, cause) in [
        (lock.replace("version = 1", "version = 2"), "upgrade Fusebox"),
        (lock.replace("sha256:", "sha256:../"), "not a SHA-256 digest"),
    ] {
        env.write("fusebox.lock", text);
        env.run(&["trust"]).assert_error(cause);
    }
}

#[test]
fn key_is_read_from_any_utf8_file() {
    let env = TestEnv::new();
    let bundle = build_bundle(&env, "1.0.0", "nmap");
    write_key(&env, "acme", 1);
    let sign = |key: &[u8]| {
        env.write("saved.key", key);
        env.run(&["sign", &bundle, "--key", "saved.key"])
    };
    let key = String::from_utf8(env.read("acme.key")).unwrap();
    let (clean, spaced) = (
        sign(key.as_bytes()),
        sign(format!("\u{feff}{}", key.replace('\n', "\r\n\r\n")).as_bytes()),
    );
    assert_eq!((spaced.code, spaced.stdout), (0, clean.stdout));
    sign(&encode_utf16(&key)).assert_error("UTF-8");
}
