//! An organization limits `off`.

use super::helpers::{Machine, Organization, REQUIRED_RULES};
use crate::test_env::{CommandOutput, MACHINE_FILE};

#[test]
fn forbidden_off_suspends_only_the_policies_that_are_not_required() {
    let machine = Machine::new(&format!("{REQUIRED_RULES}[controls]\nallow_off = false"));
    machine.write(
        "fusebox.toml",
        "[policy.rules.own]\nprogram = 'ls'\naction = 'deny'\nmessage = 'no'\nremedy = 'Ask.'",
    );
    machine.run_ok(&["trust"]);
    assert!(machine.refusal("ls").is_some());
    assert!(machine.run_ok(&["off"]).contains("stay in force"));
    assert_eq!((machine.refusal("ls"), machine.refusal("nmap").is_some()), (None, true));
    assert!(machine.run_ok(&["status"]).contains("guarded only by the required policies"));
    machine.run_ok(&["audit"]);
}

#[test]
fn limited_off_needs_a_reason_and_is_reported() {
    let organization = Organization::start();
    let controls = "[controls]\nmax_off = '30m'\noff_needs_reason = true";
    let machine = organization.machine("a", &format!("{REQUIRED_RULES}{controls}"));
    machine.run(&["off", "--reason", " "]).assert_error("requires a reason");
    machine.run(&["off", "--for", "31m", "--reason", "outage"]).assert_error("at most 30m");
    assert!(machine.refusal("nmap").is_some());
    assert!(machine.run_ok(&["off", "--reason", "outage"]).contains("for 30m"));
    assert_eq!(machine.refusal("nmap"), None);

    machine.run_ok(&["on"]);
    machine.sync();
    let off = organization.status_of("a")["off"][0].take();
    let until: jiff::Timestamp = off["until"].as_str().unwrap().parse().unwrap();
    assert!(off["reason"] == "outage" && until < jiff::Timestamp::now(), "{off}");
}

#[test]
fn controls_apply_to_a_suspension_that_was_made_without_them() {
    for controls in ["max_off = '0s'", "off_needs_reason = true"] {
        let machine = Machine::new(&format!("{REQUIRED_RULES}[controls]\n{controls}"));
        let mut off = machine.command(&["off", "--for", "100d"]);
        assert_eq!(CommandOutput::capture(off.env_remove("FUSEBOX_MACHINE_CONFIG"), "").code, 0);
        assert!(machine.refusal("nmap").is_some(), "{controls}");
    }
}

#[test]
fn invalid_tables_are_refused_with_their_line() {
    let machine = Machine::new("");
    for (text, cause) in [
        ("[channel]\nreference = 'oci://a/b:stable'\ninterval = 15", "expected a duration"),
        ("[channel]\nreference = 'oci://a/b:1.0.0'", "a channel needs a tag"),
        ("[channel]\nreference = 'oci://a/b:stable'", "no key is trusted"),
        ("[collection]\nurl = 'http://localhost:1'", "send_content"),
        ("[controls]\nallow_of = false", "did you mean `allow_off`"),
        ("[controls]\nlocal_approvals = false", "no approver"),
        ("server.url = 'a'\n[collection]\nurl = 'b'\nsend_content = true", "its own decisions"),
        ("trust.revoked_digests = ['1234']", "not a SHA-256 digest"),
    ] {
        machine.write(MACHINE_FILE, text);
        machine.run(&["policy", "list"]).assert_error(cause);
    }
}

#[test]
fn required_verifier_keeps_the_projects_check_while_the_guard_is_off() {
    let machine =
        Machine::new("required = ['verifier']\n[policy.verifier]\n[controls]\nallow_off = false");
    machine.write("fusebox.toml", "check = 'echo ran > ../checked; exit 1'");
    machine.run_ok(&["trust"]);
    machine.run_ok(&["off"]);
    let client = machine.client();
    client.prompt("Fix it.");
    client.run("./generate", || machine.write("main.py", "print(1)"));
    client.finish();
    assert_eq!(machine.read("../checked"), b"ran\n");
}
