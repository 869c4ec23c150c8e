//! Approvers answer questions and grant exceptions.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use hmac::{Hmac, KeyInit, Mac};
use serde_json::{Value, json};

use super::helpers::{Machine, Organization, REQUIRED_RULES, collection_table};
use super::receiver::Receiver;
use crate::server::process::{Server, send_ok};
use crate::server::{AGENT_TOKEN, APPROVER_TOKEN, AUDITOR_TOKEN};
use crate::services::{free_port, wait_until};
use crate::test_env::{MACHINE_FILE, TestEnv};

const OWNER_TOKEN: &str = "token-of-the-owner-of-a";

fn reserved_machine(organization: &Organization, name: &str) -> Machine {
    organization.machine(name, &format!("{REQUIRED_RULES}[controls]\nlocal_approvals = false"))
}

/// Proposes a command that needs an approver, uploads the question, and returns its code.
fn ask(machine: &Machine, command: &str) -> String {
    let reason = machine.refusal(command).unwrap();
    machine.sync();
    reason.split("with the code ").nth(1).unwrap().chars().take(8).collect()
}

#[test]
fn only_an_approver_can_answer_a_required_policy() {
    let owner = format!(
        "[administrators]\n'A@example.com' = '{OWNER_TOKEN}'\n[approvals]\nno_self_approval = ['acme']"
    );
    let organization = Organization::with(&owner, &[]);
    let machine = reserved_machine(&organization, "a");
    let code = ask(&machine, "deploy web");
    machine.run(&["approve", &code]).assert_error("only one of your organization's approvers");
    machine.run(&["approve", "--always", &code]).assert_error("cannot be approved permanently");
    assert!(
        machine
            .client()
            .prompt(&format!("approve {code}"))
            .to_string()
            .contains("approved nothing")
    );
    assert_eq!(ask(&machine, "deploy web"), code);

    let inbox = organization.json("fleet inbox")["approvals"].take();
    assert_eq!(inbox.as_array().unwrap().len(), 1);
    assert_eq!(
        (&inbox[0]["owner"], &inbox[0]["call"]),
        (&json!("a@example.com"), &json!("deploy web"))
    );
    let approve = format!("fleet approve {code}");
    organization.run_as(AUDITOR_TOKEN, &approve).assert_error("an approver's");
    organization.run_as(OWNER_TOKEN, &approve).assert_error("for themselves");
    assert_eq!(organization.run_as(APPROVER_TOKEN, &approve).code, 0);
    organization.run_as(APPROVER_TOKEN, &approve).assert_error("nothing is waiting");

    machine.sync();
    assert!(machine.client().prompt("Go on.").to_string().contains("lead has approved"));
    assert_eq!(
        (machine.refusal("deploy web"), machine.refusal("deploy db").is_some()),
        (None, true)
    );
    let client = machine.client();
    assert!(client.pre_tool_use(&client.shell("npm publish")).to_string().contains("Answer here"));
    machine.sync();
    assert_eq!(organization.json("fleet inbox")["approvals"][0]["call"], "deploy db");
    assert_eq!(organization.json("audit")["breaches"], json!([]));
}

#[test]
fn refusal_reaches_the_machine_without_another_hook() {
    let organization = Organization::start();
    let mut machine = reserved_machine(&organization, "a");
    machine.allow_background();
    machine.refusal("deploy web");
    let code = || organization.json("fleet inbox")["approvals"][0]["code"].clone();
    wait_until("the question has arrived", || code().is_string());
    organization.json(&format!("fleet refuse {}", code().as_str().unwrap()));
    wait_until("the answer has arrived", || {
        machine.client().status()["pending_approvals"][0]["waiting"] == false
    });
    assert!(machine.refusal("deploy web").unwrap().contains("has refused this"));
}

#[test]
fn audit_finds_an_approval_that_no_approver_gave() {
    let organization = Organization::start();
    let machine = reserved_machine(&organization, "a");
    let code = ask(&machine, "deploy web");
    machine
        .journal()
        .execute("UPDATE sessions SET state = json_remove(state, '$.approver_policies')", [])
        .unwrap();
    machine.run_ok(&["approve", &code]);
    machine.sync();
    assert!(
        organization
            .run_as(AUDITOR_TOKEN, "audit s1")
            .stdout
            .contains("no approver gave its approval")
    );
}

#[test]
fn webhook_is_signed_and_repeated_until_it_is_accepted() {
    let (receiver, secret) = (Receiver::start(), [7; 32]);
    receiver.exchanges().failures = 2;
    let webhook = format!(
        "[webhook]\nurl = '{}'\nsecret = 'whsec_{}'",
        receiver.url,
        STANDARD.encode(secret)
    );
    let organization = Organization::with(&webhook, &[]);
    let code = ask(&reserved_machine(&organization, "a"), "deploy '<!channel> ``` &'");
    let call = json!({"kind": "tool-call", "tool": "bash", "input": {"command": "npm publish"}});
    wait_until("the first message has arrived", || receiver.exchanges().received.len() == 1);
    for id in 1..=2 {
        send_ok(organization.server.event_request("job", id, &call).bearer_auth(AGENT_TOKEN));
    }
    let queued = || {
        organization
            .env
            .journal()
            .query_row("SELECT count(*) FROM deliveries", [], |row| row.get(0))
    };
    wait_until("every message is accepted", || queued() == Ok(0));

    let requests = &receiver.exchanges().received;
    assert_eq!(requests.len(), 2);
    let (headers, body) = &requests[0];
    let header = |name| headers[name].to_str().unwrap();
    let mut mac = Hmac::<sha2::Sha256>::new_from_slice(&secret).unwrap();
    mac.update(format!("{}.{}.", header("webhook-id"), header("webhook-timestamp")).as_bytes());
    mac.update(body);
    assert_eq!(
        header("webhook-signature"),
        format!("v1,{}", STANDARD.encode(mac.finalize().into_bytes()))
    );
    let message: Value = serde_json::from_slice(body).unwrap();
    let text = message["text"].as_str().unwrap();
    assert!(text.contains("&lt;!channel&gt;") && text.matches("```").count() == 2, "{text}");
    assert_eq!(message["data"]["code"], code);
    assert_eq!(organization.json("fleet inbox")["approvals"].as_array().unwrap().len(), 2);
}

#[test]
fn exception_applies_to_its_user_or_repository_until_it_is_revoked() {
    let organization = Organization::start();
    let [a, b, c] = ["a", "b", "c"].map(|name| organization.machine(name, REQUIRED_RULES));
    b.git("init -q");
    b.git("remote add origin git@example.com:acme/shop.git");
    let grant = |scope| {
        organization.json(&format!("fleet except acme/scan {scope} --reason audit --for 1h"))
    };
    let for_user = grant("--user a@example.com");
    grant("--repository https://example.com/acme/shop.git");
    assert_eq!((&for_user["approver"], &for_user["reason"]), (&json!("ops"), &json!("audit")));
    let denied = || {
        [&a, &b, &c].map(|machine| {
            machine.sync();
            machine.refusal("nmap").is_some()
        })
    };
    assert_eq!(denied(), [false, false, true]);
    assert!(!a.run_ok(&["log"]).contains("not at Acme"));
    organization.json(&format!("fleet exceptions --revoke {}", for_user["id"].as_str().unwrap()));
    assert_eq!(denied(), [true, false, true]);
    let audit = organization.json("audit");
    assert_eq!((&audit["exceptions"], &audit["breaches"]), (&json!(2), &json!([])));

    // The machine applies the expiry itself, so it holds without the server.
    let expire = "UPDATE uploads SET state = json_set(state, '$.exceptions[0].expires', ?)";
    b.journal().execute(expire, ["2020-01-01T00:00:00Z"]).unwrap();
    assert!(b.refusal("nmap").is_some());
    b.journal().execute(expire, ["2999-01-01T00:00:00Z"]).unwrap();
    assert_eq!(b.refusal("nmap"), None);
    b.sync();
    assert!(
        organization
            .run_as(AUDITOR_TOKEN, "audit")
            .stdout
            .contains("no approver granted its exception")
    );
}

#[test]
fn exception_applies_to_a_session_that_the_server_decides() {
    let organization = Organization::with("[approvals]\nno_self_approval = ['*']", &[]);
    let machine = organization.machine("a", "");
    machine.write(
        MACHINE_FILE,
        format!("server = {{url = '{}', token_file = 'token'}}", organization.server.url),
    );
    let rule = machine
        .refusal("npm publish")
        .unwrap()
        .split(['[', ']', ' ', ':', '\n'])
        .find(|word| word.starts_with("irreversible/"))
        .unwrap()
        .to_owned();
    let grant = |user| {
        organization.run_as(
            APPROVER_TOKEN,
            &format!("fleet except {rule} --user {user} --reason release --for 1h"),
        )
    };
    grant("lead").assert_error("for themselves");
    assert_eq!(grant("a@example.com").code, 0);
    assert_eq!(machine.refusal("npm publish"), None);
    assert_eq!(organization.json("audit")["breaches"], json!([]));
}

#[test]
fn approver_does_not_get_their_own_exception_for_a_repository() {
    let tokens = format!(
        "[administrators]\n'a@example.com' = '{OWNER_TOKEN}'\n[approvals]\nno_self_approval = ['acme/*']"
    );
    let organization = Organization::with(&tokens, &[]);
    let grant = "fleet except acme/scan --repository example.com/acme/shop --reason mine --for 1h";
    assert_eq!(organization.run_as(OWNER_TOKEN, grant).code, 0);
    let is_denied = ["a", "b"].map(|name| {
        let machine = organization.machine(name, REQUIRED_RULES);
        machine.git("init -q");
        machine.git("remote add origin git@example.com:acme/shop.git");
        machine.refusal("nmap").is_some()
    });
    assert_eq!(is_denied, [true, false]);
}

#[test]
fn question_during_an_outage_arrives_without_another_hook() {
    let (env, address) = (TestEnv::new(), format!("127.0.0.1:{}", free_port()));
    let collection = collection_table(&format!("http://{address}"));
    let mut machine =
        Machine::new(&format!("{REQUIRED_RULES}[controls]\nlocal_approvals = false\n{collection}"));
    machine.write("../etc/token", "token-of-the-machine");
    machine.allow_background();
    let reason = machine.refusal("deploy web").unwrap();
    wait_until("the upload has failed", || {
        let sql = "SELECT 1 FROM uploads WHERE state ->> '$.problem' NOT NULL";
        machine.journal().query_row(sql, [], |_| Ok(())).is_ok()
    });
    let server = Server::from_command(&mut env.command(&["serve", "--listen", &address]));
    let code = || server.get("/v1/approvals")["approvals"][0]["code"].clone();
    wait_until("the question has arrived", || {
        code().as_str().is_some_and(|code| reason.contains(code))
    });
    // An answer ends the polling, so that no process outlives the test.
    env.run_ok(&["fleet", "approve", code().as_str().unwrap(), "--server", &server.url]);
    wait_until("the answer has arrived", || {
        machine.records().concat().contains(r#""record":"approval""#)
    });
}
