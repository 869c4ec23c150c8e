//! Machines upload their journals, and the server verifies what arrives.

use std::fs;

use serde_json::{Value, json};

use super::helpers::{Machine, Organization, REQUIRED_RULES, collection_table, spend};
use crate::distribution::write_key;
use crate::server::{AGENT_TOKEN, AUDITOR_TOKEN};
use crate::services::{free_port, wait_until};
use crate::test_env::{MACHINE_FILE, TestEnv};

fn work(machine: &Machine, calls: usize) {
    for _ in 0..calls {
        machine.refusal(&format!("echo {}", jiff::Timestamp::now()));
    }
}

fn local_decisions(machine: &Machine) -> Value {
    machine.run(&["audit", "--json"]).json()["decisions"].take()
}

fn flags(organization: &Organization) -> Vec<Value> {
    let flags = organization.status_of("a")["flags"].take();
    flags.as_array().unwrap().iter().map(|flag| flag["kind"].clone()).collect()
}

#[test]
fn hooks_upload_in_the_background_and_an_auditor_reproduces_the_decisions() {
    let organization = Organization::start();
    let mut machine = organization.machine("a", REQUIRED_RULES);
    machine.allow_background();
    machine.client().prompt("Scan the network.");
    assert!(machine.refusal("nmap").is_some());
    machine.client().finish();
    let audit = || organization.run_as(AUDITOR_TOKEN, "audit --json").json_lines().remove(0);
    let expected = local_decisions(&machine);
    wait_until("every decision has arrived", || audit()["decisions"] == expected);
    assert_eq!((&audit()["sessions"], &audit()["breaches"]), (&json!(1), &json!([])));
    assert!(organization.env.run_ok(&["log"]).contains("not at Acme"));
    assert!(organization.env.run_ok(&["report", "s1"]).contains("Scan the network."));
}

#[test]
fn offline_machine_is_not_blocked_and_loses_nothing() {
    let organization = Organization::start();
    let machine = organization.machine("a", "");
    let online = machine.read(MACHINE_FILE);
    machine.write(MACHINE_FILE, collection_table(&format!("http://127.0.0.1:{}", free_port())));
    work(&machine, 3);
    machine.run(&["sync"]).assert_error("cannot upload");
    assert_eq!(machine.refusal("ls"), None);
    assert!(machine.run(&["doctor"]).stdout.contains("the last attempt failed"));
    assert!(machine.run_ok(&["prune", "--older-than", "0s"]).contains("Kept 1 session"));
    machine.append(MACHINE_FILE, "intervall = '1m'");
    machine.run(&["prune", "--older-than", "0s"]).assert_error("intervall");

    machine.write(MACHINE_FILE, online);
    machine.sync();
    assert_eq!(organization.json("audit")["decisions"], local_decisions(&machine));
}

#[test]
fn records_that_are_sent_again_are_stored_once() {
    let organization = Organization::start();
    let machine = organization.machine("a", "");
    spend(&machine.client(), 2);
    for _ in 0..2 {
        work(&machine, 2);
        machine.journal().execute("UPDATE uploads SET position = 0", []).unwrap();
        assert_eq!(machine.sync()["uploaded_records"], machine.records().len());
    }
    assert_eq!(organization.json("audit")["decisions"], local_decisions(&machine));
    assert_eq!(organization.env.run(&["stats", "--json"]).json()["cost_usd"], 2.0);
    assert!(flags(&organization).is_empty());
}

#[test]
fn server_asks_again_for_records_that_it_lacks() {
    let organization = Organization::start();
    let machine = organization.machine("a", "");
    work(&machine, 2);
    machine.journal().execute("UPDATE uploads SET position = 4", []).unwrap();
    machine.sync();
    assert_eq!(organization.json("audit")["decisions"], local_decisions(&machine));
}

#[test]
fn gap_or_rewritten_history_is_flagged_and_fails_the_audit() {
    let last = "id = (SELECT max(id) - 1 FROM records)";
    for (is_uploaded_first, tamper, kind) in [
        (false, format!("DELETE FROM records WHERE {last}"), "gap"),
        (false, "DELETE FROM records WHERE session != 0".to_owned(), "gap"),
        (
            false,
            format!("UPDATE records SET body = replace(body, 'echo', 'true') WHERE {last}"),
            "rewritten",
        ),
        (
            true,
            format!(
                "UPDATE records SET body = replace(body, 'echo', 'true') WHERE {last}; UPDATE uploads SET position = 0"
            ),
            "rewritten",
        ),
    ] {
        let organization = Organization::start();
        let machine = organization.machine("a", "");
        work(&machine, 3);
        if is_uploaded_first {
            machine.sync();
        }
        machine.journal().execute_batch(&tamper).unwrap();
        machine.sync();
        assert_eq!(flags(&organization), [kind], "{tamper}");
        let audit = organization.run_as(AUDITOR_TOKEN, "audit");
        assert!(audit.code == 3 && audit.stdout.contains("flag  a/"), "{tamper}: {audit:#?}");
    }
}

#[test]
fn deleted_journal_is_flagged_but_doctor_and_prune_are_not() {
    let organization = Organization::start();
    let machine = organization.machine("a", "");
    machine.run_ok(&["init", "claude"]);
    for _ in 0..2 {
        work(&machine, 1);
        machine.run(&["doctor"]);
        machine.sync();
        assert!(machine.run_ok(&["prune", "--older-than", "0s"]).contains("Removed 1 session"));
    }
    machine.sync();
    assert!(flags(&organization).is_empty());
    assert_eq!(organization.json("audit")["sessions"], 2);

    for suffix in ["", "-wal", "-shm"] {
        fs::remove_file(machine.home.join(format!(".local/state/fusebox/journal.db{suffix}"))).ok();
    }
    machine.sync();
    assert_eq!(flags(&organization), ["new-journal"]);
    assert_eq!(organization.json("fleet machines")["machines"].as_array().unwrap().len(), 1);
}

#[test]
fn content_stays_on_the_machine_if_the_organization_says_so() {
    let organization = Organization::start();
    let machine = organization.machine("a", REQUIRED_RULES);
    let configuration = String::from_utf8(machine.read(MACHINE_FILE)).unwrap();
    machine
        .write(MACHINE_FILE, configuration.replace("send_content = true", "send_content = false"));
    machine.write("fusebox.toml", "# private-comment");
    machine.run_ok(&["trust"]);
    let client = machine.client();
    client.prompt("private-prompt");
    spend(&client, 1);
    let call = client.shell("./private-command");
    client.pre_tool_use(&call);
    machine.write("private-file", "private-edit");
    client.post_tool_use(&call, 1, "private-output");
    assert!(machine.refusal("nmap private-host").is_some());
    client.send("Stop", json!({"last_assistant_message": "private-answer"}));
    machine.sync();

    let stored = ["", "-wal"]
        .map(|suffix| organization.env.read(format!("../.local/state/fusebox/journal.db{suffix}")));
    let stored = String::from_utf8_lossy(&stored.concat()).into_owned();
    for secret in ["comment", "prompt", "command", "file", "edit", "output", "host", "answer"] {
        assert!(machine.records().concat().contains(&format!("private-{secret}")), "{secret}");
        assert!(!stored.contains(&format!("private-{secret}")), "{secret}");
    }
    let stats = organization.env.run(&["stats", "--json"]).json();
    assert_eq!((&stats["cost_usd"], &stats["rules"][0]["rule"]), (&json!(1.0), &json!("scan")));
    let refused = organization.run_as(AUDITOR_TOKEN, "audit");
    assert!(refused.code == 3 && refused.stdout.contains("--allow-withheld"), "{refused:#?}");
    let audit = organization.json("audit --allow-withheld");
    assert_eq!((&audit["withheld"], &audit["decisions"]), (&local_decisions(&machine), &json!(0)));
}

#[test]
fn team_budget_counts_each_machine_once() {
    let organization = Organization::start();
    // The day must not end during the test, so it is about noon in this zone.
    let offset = 12 - jiff::Timestamp::now().as_second() / 3600 % 24;
    let [first, second, other] = [("a", "web"), ("b", "web"), ("c", "data")].map(|(name, team)| {
        let budget =
            format!("max_usd_per_day = 10\nutc_offset_hours = {offset}\nshared_by = 'label:team'");
        organization.machine(name, &format!("labels.team = '{team}'\n[policy.budget]\n{budget}"))
    });
    for (machine, usd) in [(&first, 4), (&second, 4), (&other, 4), (&first, 0), (&second, 1)] {
        spend(&machine.client(), usd);
        assert_eq!(machine.refusal(&format!("echo {usd}")), None);
        machine.sync();
    }
    spend(&first.client(), 2);
    assert!(
        first.refusal("ls").unwrap().contains("10 of 10 dollars"),
        "it has not yet heard of the last dollar"
    );
    first.sync();
    second.sync();
    assert!(second.refusal("ls").unwrap().contains("11 of 10 dollars"));
    second.sync();
    other.sync();
    assert_eq!(other.refusal("ls"), None);
    assert_eq!(organization.json("audit")["breaches"], json!([]));
}

#[test]
fn period_is_exported_and_checked_without_the_server() {
    let organization = Organization::start();
    let machine = organization.machine("a", "");
    work(&machine, 1);
    std::thread::sleep(std::time::Duration::from_millis(5));
    let since = jiff::Timestamp::now();
    machine.client().in_session("later").prompt("Hello.");
    machine.sync();
    write_key(&organization.env, "auditor", 3);
    let export = format!("audit --since {since} --export period.tar --key auditor.key");
    assert_eq!(organization.run_as(AUDITOR_TOKEN, &export).code, 0);
    let Organization { env, server } = organization;
    drop(server);
    let audit =
        env.run(&["audit", "--json", "--from", "period.tar", "--key", "auditor.pub"]).json();
    assert_eq!((&audit["sessions"], &audit["decisions"]), (&json!(1), &json!(2)));
}

#[test]
fn revoked_machine_cannot_upload_until_it_is_enrolled_again() {
    let organization = Organization::start();
    let machine = organization.machine("a", "");
    organization.json("fleet revoke a");
    work(&machine, 1);
    machine.run(&["sync"]).assert_error("has been revoked");
    assert_eq!(organization.status_of("a")["revoked"], true);
    machine.write("../etc/token", organization.json("fleet enroll a")["token"].as_str().unwrap());
    machine.sync();
    assert_eq!(organization.json("audit")["decisions"], local_decisions(&machine));
    organization.run_as(AUDITOR_TOKEN, "fleet enroll b").assert_error("administrator's token");
}

#[test]
fn supervised_run_uploads_before_it_exits() {
    let organization = Organization::start();
    let machine = Machine::new(&collection_table(&organization.server.url));
    machine.write("../etc/token", AGENT_TOKEN);
    machine.run_ok(&[
        "run",
        "--goal",
        "Make it",
        "--check",
        "test -e made",
        "--",
        "sh",
        "-c",
        ": > made",
    ]);
    assert_eq!(organization.json("audit")["decisions"], local_decisions(&machine));
}

#[test]
fn journal_continues_under_another_credential() {
    let organization = Organization::start();
    let machine = organization.machine("old", REQUIRED_RULES);
    work(&machine, 2);
    machine.sync();
    organization.json("fleet enroll a --owner a@example.com");
    let mut enrolled = organization.json("fleet enroll a");
    assert_eq!(enrolled["owner"], "a@example.com");
    let token = enrolled["token"].take();
    machine.write("../etc/token", token.as_str().unwrap());
    work(&machine, 2);
    machine.run(&["sync"]).assert_error("fusebox fleet revoke old");
    organization.json("fleet revoke old");
    machine.sync();
    let audit = organization.json("audit");
    assert_eq!((&audit["sessions"], &audit["decisions"]), (&json!(1), &local_decisions(&machine)));
    assert_eq!(organization.json("fleet machines")["machines"].as_array().unwrap().len(), 1);
    assert!(flags(&organization).is_empty());
}

#[test]
fn session_continues_after_the_server_has_pruned_it() {
    let organization = Organization::start();
    let machine = organization.machine("a", REQUIRED_RULES);
    let continued = |prunes: &[&TestEnv]| {
        for env in prunes {
            env.run_ok(&["prune", "--older-than", "0s"]);
        }
        work(&machine, 2);
        machine.sync();
        assert!(flags(&organization).is_empty());
        organization.json("audit")["continued_sessions"].take()
    };
    assert_eq!(continued(&[]), Value::Null);
    assert_eq!(continued(&[&organization.env]), 1);
    assert_eq!(continued(&[&organization.env]), 1);
    // A session that both have pruned starts again from its first record.
    assert_eq!(continued(&[&organization.env, &machine]), Value::Null);
    assert_eq!(continued(&[&machine]), Value::Null);
    assert_eq!(continued(&[&organization.env]), 1);
}

#[test]
fn audit_passes_while_a_machine_uploads() {
    let organization = Organization::start();
    let machine = organization.machine("a", REQUIRED_RULES);
    std::thread::scope(|scope| {
        let uploads = scope.spawn(|| {
            for _ in 0..15 {
                work(&machine, 1);
                machine.sync();
            }
        });
        while !uploads.is_finished() {
            assert_eq!(organization.json("audit")["breaches"], json!([]));
        }
    });
}

#[test]
fn project_cannot_name_a_server_of_its_own() {
    let machine = Machine::new(&collection_table("http://127.0.0.1:1"));
    machine.write("fusebox.toml", "server.url = 'http://127.0.0.1:2'");
    machine.run(&["trust"]).assert_error("a project cannot name a server");
}
