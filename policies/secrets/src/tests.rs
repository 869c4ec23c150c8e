//! Tests for the policy.

use fusebox_sdk::Connection;
use fusebox_sdk::testing::{Harness, TestEvent};

use super::*;

const TOKEN: &str = "‹credential:github-token:1a2b3c›";

fn rules(mut event: TestEvent, credential: Option<&str>) -> Vec<&'static str> {
    event.call.as_mut().unwrap().credentials.extend(credential.map(str::to_owned));
    Harness::new(Secrets::default()).send(&event).iter().map(|finding| finding.rule).collect()
}

#[test]
fn common_secret_files_are_recognised() {
    let secret = ".env api/.env.production prod.env .env* id_ed25519 tls/server.key privkey.pem localhost-key.pem \
        rootCA-key.pem application.pem /home/a/.ssh/work /home/a/.ssh \
        /home/a/.aws/credentials /home/a/.npmrc /home/a/.kube/config secrets.yaml service-account-1.json /proc/1/environ";
    let free = ".env.example .env.d.ts src/env.py id_ed25519.pub cert.pem rootCA.pem \
        public-key.pem ca.pem rootca.pem localhost.pem /home/a/.ssh/known_hosts /home/a/.aws/config .npmrc \
        src/secrets.py src/credentials.rs node_modules/x/test.key";
    for (files, expected) in [(secret, &["read-secret"][..]), (free, &[])] {
        for file in files.split_whitespace() {
            assert_eq!(rules(TestEvent::read(file), None), expected, "{file}");
        }
    }
    for tag in [FileTag::Own, FileTag::Missing, FileTag::Metadata] {
        assert_eq!(
            rules(TestEvent::shell("x").touching(Access::Read, ".env", &[tag]), None),
            [""; 0]
        );
    }
}

#[test]
fn token_may_be_written_only_to_a_secret_file() {
    let kind = Some("github-token");
    assert_eq!(rules(TestEvent::edit("app.py", "x", TOKEN), kind), ["write-credential"]);
    assert_eq!(rules(TestEvent::edit(".env", "x", TOKEN), kind), [""; 0]);
    assert_eq!(rules(TestEvent::edit("app.py", TOKEN, "os.environ['T']"), kind), [""; 0]);
    assert_eq!(
        rules(TestEvent::edit("test_login.py", "x", "‹credential:password:1a›"), Some("password")),
        [""; 0]
    );
}

#[test]
fn credential_may_be_sent_only_to_this_machine() {
    for (loopback, expected) in [(false, &["send-credential"][..]), (true, &[])] {
        let mut event = TestEvent::shell(&format!("curl -H {TOKEN}"));
        event.connections.push(Connection { host: None, loopback, sends: false });
        assert_eq!(rules(event, Some("github-token")), expected);
    }
}

fn targets(mut event: TestEvent, credentials: &[&str]) -> Vec<Option<String>> {
    event.call.as_mut().unwrap().credentials.extend(credentials.iter().map(|&kind| kind.into()));
    let findings = Harness::new(Secrets::default()).send(&event);
    findings.into_iter().map(|finding| finding.target).collect()
}

#[test]
fn every_secret_file_in_a_call_is_reported() {
    let call = (0..8).fold(TestEvent::shell("cat"), |call, number| {
        call.touching(Access::Read, &format!("app{number}/.env"), &[])
    });
    assert_eq!(rules(call, None), ["read-secret"; 8]);
}

#[test]
fn send_targets_name_the_credential_and_each_known_host() {
    let mut event = TestEvent::shell(&format!("curl -H {TOKEN}"));
    event.connections.extend([Some("a.example"), Some("b.example"), None].map(|host| Connection {
        host: host.map(str::to_owned),
        loopback: false,
        sends: false,
    }));
    assert_eq!(
        targets(event, &["github-token"]),
        [None, Some("github-token to a.example".into()), Some("github-token to b.example".into())]
    );
}

#[test]
fn write_target_names_every_added_credential() {
    let event = TestEvent::edit("app.py", "x", &format!("{TOKEN} ‹credential:aws-key:1a›"));
    assert_eq!(
        targets(event, &["aws-key", "github-token"]),
        [Some("aws-key, github-token in app.py".into())]
    );
}

#[test]
fn secret_in_an_output_gives_one_notice_at_the_end_of_the_turn() {
    let password = "‹credential:password:1a›";
    for (command, output, expected) in [
        ("grep -r TOKEN .", format!("./deploy.sh:TOKEN={TOKEN}"), 1),
        ("grep -r PASSWORD .", format!("./.env:PASSWORD={password}"), 1),
        ("grep -r PASSWORD .", format!("./src/app.py:password = {password}"), 0),
        ("cat tests/keys.txt", TOKEN.to_owned(), 0),
    ] {
        let mut harness = Harness::new(Secrets::default());
        let result = TestEvent::shell(command).succeeded(&output);
        harness.send(&result);
        assert_eq!(harness.take_notices(), []);
        harness.send_all([TestEvent::finish(), result, TestEvent::finish()]);
        assert_eq!(harness.take_notices().len(), expected, "{output}");
    }
}
