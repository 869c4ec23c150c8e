//! A machine follows a channel, and keeps its last good version when anything goes wrong.

use serde_json::{Value, json};

use super::helpers::Machine;
use crate::distribution::hosted::{BUSY, MockRegistry};
use crate::distribution::{build_bundle, write_key};
use crate::services::wait_until;
use crate::test_env::{CommandOutput, MACHINE_FILE, TestEnv};

const TAG: &str = "manifests/stable";

/// A registry in which version 1.0.0 denies `nmap`, and 2.0.0 denies `telnet`.
struct Publisher {
    env: TestEnv,
    registry: MockRegistry,
}

impl Publisher {
    fn new() -> Self {
        let (env, registry) = (TestEnv::new(), MockRegistry::start());
        registry.publish(&env, "1.0.0", "nmap");
        registry.publish(&env, "2.0.0", "telnet");
        write_key(&env, "next", 2);
        let publisher = Self { env, registry };
        publisher.publish("version = '1.0.0'");
        publisher
    }

    fn try_publish(&self, text: &str, keys: &[&str]) -> CommandOutput {
        self.env
            .write("channel.toml", format!("channel = '{}'\n{text}", self.registry.oci("stable")));
        let keys: Vec<_> = keys.iter().map(|key| format!("--key={key}.key")).collect();
        CommandOutput::capture(self.env.command(&["channel", "publish"]).args(keys), "")
    }

    #[track_caller]
    fn publish(&self, text: &str) {
        let output = self.try_publish(text, &["acme"]);
        assert_eq!(output.code, 0, "{output:#?}");
    }

    fn configuration(&self, more: &str) -> String {
        format!(
            "trust.keys = ['acme.pub']\n[channel]\nreference = '{}'\n{more}",
            self.registry.oci("stable")
        )
    }

    fn new_machine(&self, more: &str) -> Machine {
        let machine = Machine::new(&self.configuration(more));
        for key in ["acme.pub", "next.pub"] {
            machine.write(format!("../etc/{key}"), self.env.read(key));
        }
        machine
    }

    fn machine(&self) -> Machine {
        let machine = self.new_machine("");
        machine.sync();
        machine
    }

    fn digest(&self, version: &str) -> String {
        let inspected = self.env.run(&["policy", "inspect", "--json", &self.registry.oci(version)]);
        inspected.json()["digest"].as_str().unwrap().to_owned()
    }
}

/// Returns the version whose rule is enforced.
fn enforced(machine: &Machine) -> &'static str {
    match ["nmap", "telnet"]
        .map(|program| machine.refusal(program).map(|own| own.contains("not at Acme")))
    {
        [Some(true), None] => "1.0.0",
        [None, Some(true)] => "2.0.0",
        [Some(false), Some(false)] => "none",
        other => panic!("{other:?}"),
    }
}

fn notice(machine: &Machine) -> String {
    machine.client().prompt("Go on.")["systemMessage"].as_str().unwrap_or_default().to_owned()
}

#[test]
fn hooks_start_the_first_download_and_each_refresh() {
    let publisher = Publisher::new();
    let mut machine = publisher.new_machine("interval = '1s'");
    assert!(machine.refusal("ls").unwrap().contains("none has been downloaded yet"));
    machine.allow_background();
    wait_until("the first version is in force", || machine.refusal("ls").is_none());
    publisher.publish("version = '2.0.0'");
    wait_until("the next version is in force", || machine.refusal("telnet").is_some());
    let configuration = format!(r#""bundle":"acme 2.0.0 {}""#, publisher.digest("2.0.0"));
    let query = "SELECT count(*) FROM blobs WHERE instr(content, CAST(? AS BLOB))";
    assert_eq!(machine.journal().query_row(query, [configuration], |row| row.get(0)), Ok(1));
    machine.run_ok(&["audit"]);
}

#[test]
fn last_good_version_stays_in_force_and_the_failure_is_reported() {
    let publisher = Publisher::new();
    let machine = publisher.machine();
    let expect = |cause| {
        machine.run(&["sync"]).assert_error(cause);
        assert!(
            notice(&machine).contains(cause) && machine.run(&["doctor"]).stdout.contains(cause),
            "{cause}"
        );
        assert_eq!(enforced(&machine), "1.0.0");
    };
    publisher
        .try_publish("version = '2.0.0'\nkeys = ['acme.pub']", &["next"])
        .assert_error("--force");
    publisher.env.run_ok(&["channel", "publish", "--key=next.key", "--force"]);
    expect("not signed by a trusted key");

    publisher.publish("version = '2.0.0'\nkeys = ['acme.pub']");
    let manifest = format!("manifests/{}", publisher.digest("2.0.0"));
    let removed = publisher.registry.files.lock().unwrap().remove(&manifest).unwrap();
    expect("has no tag or digest");

    publisher
        .registry
        .files
        .lock()
        .unwrap()
        .extend([(manifest, removed), (BUSY.into(), "900".into())]);
    expect("a pause of 900 seconds");
    publisher.registry.files.lock().unwrap().remove(BUSY);
    machine.run_ok(&["sync", "--background"]);
    assert_eq!(enforced(&machine), "1.0.0", "the pause must be honored");
    machine.sync();
    assert_eq!((enforced(&machine), notice(&machine).as_str()), ("2.0.0", ""));
}

#[test]
fn version_that_does_not_load_with_the_machines_file_is_not_taken_up() {
    let publisher = Publisher::new();
    let machine = publisher.new_machine("[policy.budget]\nmax_usd = 9");
    machine.sync();
    publisher.env.write(
        "bundle.toml",
        "name = 'acme'\nversion = '3.0.0'\nrequired = ['budget']\n[policy.budget]",
    );
    publisher.env.run_ok(&[
        "push",
        "bundle.toml",
        &publisher.registry.oci("3.0.0"),
        "--key",
        "acme.key",
    ]);
    publisher.publish("version = '3.0.0'");
    machine.run(&["sync"]).assert_error("version 3.0.0 does not load");
    assert_eq!(enforced(&machine), "1.0.0");
}

#[test]
fn calls_are_refused_after_the_maximum_age() {
    let publisher = Publisher::new();
    for (limit, expected) in
        [("", "1.0.0"), ("max_age = '30d'", "1.0.0"), ("max_age = '3d'", "none")]
    {
        let machine = publisher.new_machine(limit);
        machine.sync();
        let week_ago = jiff::Timestamp::now() - jiff::SignedDuration::from_hours(7 * 24);
        machine.edit_channel_state(|state| state["refreshed"] = json!(week_ago));
        assert_eq!(enforced(&machine), expected, "{limit}");
        machine.sync();
        assert_eq!(enforced(&machine), "1.0.0");
    }
}

#[test]
fn older_version_needs_a_signed_rollback() {
    let publisher = Publisher::new();
    let files = || publisher.registry.files.lock().unwrap();
    let first = files()[TAG].clone();
    publisher.publish("version = '2.0.0'");
    let machine = publisher.machine();
    publisher
        .try_publish("version = '1.0.0'", &["acme"])
        .assert_error(r#"rollback_from = "2.0.0""#);
    let bundle = build_bundle(&publisher.env, "1.0.0", "nmap");
    publisher
        .env
        .run(&["push", &bundle, &publisher.registry.oci("stable")])
        .assert_error("the tag is a channel");

    files().insert(TAG.into(), first);
    machine.run(&["sync"]).assert_error("is older than");
    // The publisher is misled too, and signs a release that has no rollback.
    publisher.publish("version = '1.0.0'");
    machine.run(&["sync"]).assert_error("does not allow a rollback from 2.0.0");
    assert_eq!(enforced(&machine), "2.0.0");

    publisher.publish("version = '1.0.0'\nrollback_from = '2.0.0'");
    machine.sync();
    assert!(notice(&machine).contains("back from 2.0.0 to 1.0.0"));
    assert_eq!(enforced(&machine), "1.0.0");
    assert!(machine.records().iter().any(|record| record.contains(r#""rollback":true"#)));
}

#[test]
fn release_of_another_channel_is_refused() {
    let publisher = Publisher::new();
    let machine = publisher.machine();
    publisher.env.write(
        "beta.toml",
        format!("channel = '{}'\nversion = '2.0.0'", publisher.registry.oci("beta")),
    );
    publisher.env.run_ok(&["channel", "publish", "beta.toml", "--key", "acme.key"]);
    let mut files = publisher.registry.files.lock().unwrap();
    let beta = files["manifests/beta"].clone();
    files.insert(TAG.into(), beta);
    drop(files);
    machine.run(&["sync"]).assert_error("was signed for team/acme:beta");
}

#[test]
fn trial_in_shadow_mode_only_records() {
    let publisher = Publisher::new();
    publisher.publish("version = '1.0.0'\ntrial = {version = '2.0.0', shadow = true}");
    let machine = publisher.machine();
    assert_eq!(enforced(&machine), "1.0.0");
    assert_eq!(machine.client().status()["shadow_counts"], json!({"rules-trial/banned": 1}));

    publisher.publish("version = '1.0.0'\ntrial = {version = '2.0.0', percent = 100}");
    assert_eq!(machine.sync()["machine"]["shadow"], Value::Null);
    assert_eq!(enforced(&machine), "2.0.0");
    let smaller = "version = '1.0.0'\ntrial = {version = '2.0.0', percent = 5}";
    publisher.try_publish(smaller, &["acme"]).assert_error("rollback_from");
    machine.run_ok(&["audit"]);
}

#[test]
fn key_is_rotated_and_then_revoked() {
    let publisher = Publisher::new();
    let [current, offline] = [(); 2].map(|()| publisher.machine());
    let rotated = "version = '2.0.0'\nkeys = ['next.pub']\nrevoked_keys = ['acme.pub']";
    publisher
        .try_publish(rotated, &["acme", "next"])
        .assert_error("none of the channel's current keys");
    publisher.env.run_ok(&["sign", &publisher.registry.oci("2.0.0"), "--key", "next.key"]);
    assert_eq!(publisher.try_publish(rotated, &["acme", "next"]).code, 0);
    current.sync();
    assert_eq!(publisher.try_publish(rotated, &["next"]).code, 0);
    assert_eq!(current.sync()["machine"]["version"], "2.0.0");
    offline.run(&["sync"]).assert_error("not signed by a trusted key");

    publisher.try_publish("version = '2.0.0'", &["next"]).assert_error("which is permanent");
    publisher
        .try_publish(&rotated.replace("keys = ['next.pub']\n", ""), &["next"])
        .assert_error("keep it in `keys`");
    publisher.registry.files.lock().unwrap().remove(TAG);
    publisher.publish("version = '1.0.0'\nrollback_from = '2.0.0'");
    current.run(&["sync"]).assert_error("has been revoked");
    // The administrator can now remove the old key from the machines without a new download.
    current.write(MACHINE_FILE, publisher.configuration("").replace("acme.pub", "next.pub"));
    assert_eq!(enforced(&current), "2.0.0");
}

#[test]
fn removing_a_stolen_key_from_the_machine_undoes_what_it_signed() {
    let publisher = Publisher::new();
    publisher.publish("version = '2.0.0'\nrevoked_keys = ['next.pub']");
    let machine = publisher.machine();
    machine.write(MACHINE_FILE, publisher.configuration("").replace("acme.pub", "next.pub"));
    assert_eq!(enforced(&machine), "none");
    let pinned = format!("version = '1.0.0@{}'", publisher.digest("1.0.0"));
    publisher.try_publish(&pinned, &["next"]).assert_error("would refuse");
    publisher.env.run_ok(&["channel", "publish", "--key=next.key", "--force"]);
    machine.sync();
    assert_eq!(enforced(&machine), "1.0.0");
}

#[test]
fn revoked_digest_is_not_kept_as_the_last_good_version() {
    let publisher = Publisher::new();
    let machine = publisher.machine();
    let revoked = format!("revoked_digests = ['{}']", publisher.digest("1.0.0"));
    publisher
        .try_publish(&format!("version = '1.0.0'\n{revoked}"), &["acme"])
        .assert_error("revoked");
    publisher.publish(&format!("version = '2.0.0'\n{revoked}"));
    let manifest = format!("manifests/{}", publisher.digest("2.0.0"));
    publisher.registry.files.lock().unwrap().remove(&manifest);
    assert_eq!(machine.run(&["sync"]).code, 1);
    assert!(machine.refusal("ls").unwrap().contains("has been revoked"));
}

#[test]
fn machines_revocations_reach_what_a_project_has_pinned() {
    let (publisher, machine) = (Publisher::new(), Machine::new(""));
    machine.write("acme.pub", publisher.env.read("acme.pub"));
    machine.write(
        "fusebox.toml",
        format!("bundles = ['{}']\ntrust.keys = ['acme.pub']", publisher.registry.oci("1.0.0")),
    );
    machine.run_ok(&["pull"]);
    machine.run_ok(&["trust"]);
    for (revocation, expected) in [
        (format!("revoked_digests = ['{}']", publisher.digest("2.0.0")), "1.0.0"),
        (format!("revoked_digests = ['{}']", publisher.digest("1.0.0")), "none"),
        ("revoked_keys = ['../project/acme.pub']".to_owned(), "none"),
    ] {
        machine.write(MACHINE_FILE, format!("[trust]\n{revocation}"));
        assert_eq!(enforced(&machine), expected, "{revocation}");
    }
    machine.run(&["pull"]).assert_error("has been revoked");
}

#[test]
fn newly_required_policy_does_not_break_a_project_that_configures_it() {
    let machine = Publisher::new().machine();
    machine.write("fusebox.toml", "policy.rules.mode = 'off'");
    machine.run_ok(&["trust"]);
    assert!(notice(&machine).contains("requires `rules`, so its table"));
    assert_eq!(enforced(&machine), "1.0.0");
}

#[test]
fn stored_release_and_state_of_the_first_format_are_read() {
    let installed = |fixture: &str| {
        let machine = Machine::new("");
        machine.copy_fixtures(&format!("{fixture}/etc"), "../etc");
        machine.copy_fixtures(&format!("{fixture}/state"), "../.local/state/fusebox");
        machine.run_ok(&["policy", "compile"]);
        machine
    };
    assert_eq!(enforced(&installed("released/channel-1")), "1.0.0");
    let policies = installed("released/0.2.0/channel").run_ok(&["policy", "list"]);
    assert!(policies.contains("retries") && policies.contains("acme 1.0.0"), "{policies}");
}

#[test]
fn release_with_unknown_keys_or_replaced_content_is_not_published() {
    let publisher = Publisher::new();
    let pinned = format!("version = '1.0.0@{}'", publisher.digest("1.0.0"));
    publisher.try_publish(&pinned, &["next"]).assert_error("sign with the current key too");
    publisher.registry.publish(&publisher.env, "1.0.0", "ftp");
    publisher.try_publish("version = '1.0.0'", &["acme"]).assert_error("has been replaced");
}
