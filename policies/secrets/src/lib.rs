//! Prevents an agent from reading, storing or sending credentials.

mod known_files;

use std::collections::BTreeSet;

use fusebox_sdk::{
    Access, Action, Call, CallTag, Event, FileEffect, FileTag, Finding, Globs, Kind, Path, Policy,
    Rule, SettingsError, Zone,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

const READ: Rule =
    Rule::new("read-secret", "A call would read a file that contains keys or credentials.")
        .governed_by(&["action", "files", "exempt"]);
const WRITE: Rule = Rule::new(
    "write-credential",
    "A call would write a key or a token into a file that is not meant for secrets.",
)
.governed_by(&["action", "exempt"]);
const SEND: Rule =
    Rule::new("send-credential", "A call would send a credential to another machine.")
        .governed_by(&["action"]);

/// The start of the marker that the host substitutes for a credential, as the WIT interface defines
/// it.
const MARKER: &str = "‹credential:";

/// The policy recognises common secret files by name, such as `.env`, private keys, and the
/// credentials of cloud providers and package registries. It ignores templates such as
/// `.env.example`.
///
/// The policy never receives a credential. The host replaces each one with a marker.
#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(default)]
struct Secrets {
    /// The action for a call that would read, write or send a secret.
    action: Action,
    /// Additional files that hold secrets.
    files: Globs,
    /// Files that the agent may read and write without approval, such as test fixtures.
    exempt: Globs,
}

impl Default for Secrets {
    fn default() -> Self {
        Self { action: Action::Ask, files: Globs::default(), exempt: Globs::default() }
    }
}

impl Policy for Secrets {
    type State = ();
    const RULES: &[Rule] = &[READ, WRITE, SEND];
    const EVENTS: &[Kind] = &[Kind::ToolCall];

    fn evaluate(&self, (): &mut (), event: &Event) -> Vec<Finding> {
        let mut files = event.files();
        files.retain(|file| !file.has(FileTag::Metadata) && !self.exempt.matches(&file.path));
        let mut findings: Vec<_> = files.iter().filter_map(|file| self.check_read(file)).collect();
        if let Some(call) = event.call().filter(|call| !call.credentials.is_empty()) {
            findings.extend(files.iter().filter_map(|file| self.check_write(event, &call, file)));
            findings.extend(self.check_sending(event, &call, &files));
        }
        findings
    }

    fn validate(&self) -> Result<(), SettingsError> {
        self.files.validate("files")?;
        self.exempt.validate("exempt")
    }
}

impl Secrets {
    fn holds_secrets(&self, path: &Path) -> bool {
        known_files::holds_secrets(path) || self.files.matches(path)
    }

    fn check_read(&self, file: &FileEffect) -> Option<Finding> {
        // Moving a file counts as reading it, because its new name may not be recognised as a
        // secret.
        let is_exposed = file.access == Access::Read
            || (file.access == Access::Delete
                && file.has(FileTag::Moved)
                && !file.has(FileTag::Tree));
        let name = file.path.short();
        let remedy = "Do not read this file. Use an example file, or ask the user for the information that you need.";
        (is_exposed
            && !file.has(FileTag::Own)
            && !file.has(FileTag::Missing)
            && self.holds_secrets(&file.path))
        .then(|| {
            READ.finding(
                self.action,
                format!("this call reads {name}, which holds secrets"),
                remedy,
            )
            .about(name)
        })
    }

    fn check_write(&self, event: &Event, call: &Call, file: &FileEffect) -> Option<Finding> {
        if file.access != Access::Write
            || file.path.zone() == Zone::Temporary
            || self.holds_secrets(&file.path)
        {
            return None;
        }
        let edits = event.edits(&file.path);
        let is_added = |kind: &&String| {
            let marker = format!("{MARKER}{kind}");
            let count =
                |text: Option<&String>| text.map_or(0, |text| text.matches(&marker).count());
            edits.as_ref().is_none_or(|edits| {
                edits.iter().any(|edit| count(Some(&edit.after)) > count(edit.before.as_ref()))
            })
        };
        // Passwords are ignored, because dummy passwords are common in tests and local settings.
        let kinds = call.credentials.iter().filter(|kind| *kind != "password").filter(is_added);
        let kinds = kinds.map(String::as_str).collect::<Vec<_>>().join(", ");
        let name = file.path.short();
        let remedy =
            "Read the credential from the environment, and keep its value out of the project.";
        (!kinds.is_empty()).then(|| {
            let message = format!("this call writes a credential ({kinds}) into {name}");
            WRITE.finding(self.action, message, remedy).about(format!("{kinds} in {name}"))
        })
    }

    fn check_sending(&self, event: &Event, call: &Call, files: &[FileEffect]) -> Vec<Finding> {
        // A credential that is only written to a file is not sent by the call's other commands.
        let is_only_written = files.iter().any(|file| file.access == Access::Write)
            && !event
                .commands()
                .iter()
                .any(|command| command.program != "echo" && command.line().contains(MARKER));
        let mut recipients: BTreeSet<_> = event
            .connections()
            .into_iter()
            .filter(|connection| !connection.loopback && !is_only_written)
            .map(|connection| connection.host)
            .collect();
        if recipients.is_empty() && call.has(CallTag::Mcp) && files.is_empty() {
            recipients.insert(Some(call.tool.clone()));
        }
        let kinds = call.credentials.join(", ");
        let finding = |recipient: &str| {
            let message = format!("this call sends a credential ({kinds}) to {recipient}");
            SEND.finding(
                self.action,
                message,
                "Remove the credential from the call, or let the user decide.",
            )
        };
        recipients
            .into_iter()
            .map(|recipient| match recipient {
                Some(recipient) => finding(&recipient).about(format!("{kinds} to {recipient}")),
                // An unknown host has no target, so an approval applies to this call only.
                None => finding("another machine"),
            })
            .collect()
    }
}

fusebox_sdk::export_policy!(Secrets);

#[cfg(test)]
mod tests {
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
            rules(
                TestEvent::edit("test_login.py", "x", "‹credential:password:1a›"),
                Some("password")
            ),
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
        event
            .call
            .as_mut()
            .unwrap()
            .credentials
            .extend(credentials.iter().map(|&kind| kind.into()));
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
        event.connections.extend([Some("a.example"), Some("b.example"), None].map(|host| {
            Connection { host: host.map(str::to_owned), loopback: false, sends: false }
        }));
        assert_eq!(
            targets(event, &["github-token"]),
            [
                None,
                Some("github-token to a.example".into()),
                Some("github-token to b.example".into())
            ]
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
}
