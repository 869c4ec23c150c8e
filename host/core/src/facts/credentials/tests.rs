//! Tests for finding and masking credentials in text.

use proptest::prelude::*;

use super::detect::PRIVATE_KEY;
use super::markers::{marker, redact};

fn redacted(text: &str) -> String {
    let mut text = text.to_owned();
    redact(&mut text);
    text
}

/// Builds a credential from parts, so that secret scanners do not report this file.
fn fake(start: &str, length: usize) -> String {
    start.chars().chain("A1B2C3D4".chars().cycle().take(length)).collect()
}

#[test]
fn each_kind_is_replaced_by_its_marker() {
    let key = format!(
        "-----BEGIN RSA {0} KEY-----\n{1}\n-----END RSA {0} KEY-----",
        "PRIVATE",
        fake("", 64)
    );
    for (secret, kind) in [
        (fake("AKIA", 16), "aws-key"),
        (fake("ghp_", 36), "github-token"),
        (fake("sk-ant-api03-", 80), "anthropic-key"),
        (fake("sk-", 48), "openai-key"),
        (fake("xoxb-12-", 24), "slack-token"),
        (format!("{}.{}.{}", fake("eyJ", 20), fake("eyJ", 20), fake("", 20)), "jwt"),
        (key, "private-key"),
    ] {
        assert_eq!(
            redacted(&format!("é TOKEN='{secret}'; next")),
            format!("é TOKEN='{}'; next", marker(kind, &secret))
        );
    }
}

#[test]
fn a_marker_starts_with_the_prefix_that_the_wit_promises() {
    assert!(redacted(&fake("ghp_", 36)).starts_with("‹credential:github-token"));
    assert!(redacted("password=hunter2hunter2").starts_with("password=‹credential:password"));
}

#[test]
fn a_password_is_found_by_its_label() {
    let password = "hunter2hunter2";
    for template in [
        "postgres://app:{}@db/x",
        "DB_PASSWORD={} ./run",
        "{\"apiKey\": \"{}\"}",
        "-H 'X-Api-Key: {}'",
        "-H 'Authorization: Bearer {}'",
        "Authorization: token {}",
        "authorization: {}",
        "bearer {}",
        "login --password {}",
        "mysqldump -u app -p{} shop",
        "login --api-key={}",
        "\x1b[1;32mTOKEN={}\x1b[0m",
    ] {
        assert_eq!(
            redacted(&template.replace("{}", password)),
            template.replace("{}", &marker("password", password))
        );
    }
    assert_ne!(redacted("password = 'abcdefg1'"), redacted("password = 'abcdefg2'"));
}

#[test]
fn a_token_is_masked_after_a_color_code_or_an_escape() {
    let token = fake("ghp_", 36);
    for before in ["\x1b[32m", "\x1b[m", "a\\n"] {
        assert!(!redacted(&format!("{before}{token}")).contains(&token), "{before:?}");
    }
}

#[test]
fn code_and_prose_are_not_masked() {
    for text in [
        "token = next_token_v2(lexer)",
        "password = os.environ['PASSWORD']",
        "assert token == 'a1b2c3d4e5'",
        "TOKEN=$GITHUB_TOKEN",
        "secret: /run/secrets/db1",
        "sk-learn-is-a-library-with-a-very-long-name-here",
        "hf_hub_download_with_retries_and_a_long_tail",
        "task-0123456789abcdef0123456789abcdef01",
        "https://example.com:8080/a@b postgres://app:${PASSWORD}@db",
        "if line == \"-----BEGIN PRIVATE KEY-----\":",
    ] {
        assert_eq!(redacted(text), text);
    }
}

#[test]
fn a_key_is_masked_in_every_usual_layout() {
    let (header, footer) =
        ["BEGIN", "END"].map(|end| format!("-----{end} RSA PRIVATE KEY-----")).into();
    let line = fake("MIIE/+", 58);
    let fields = "Proc-Type: 4,ENCRYPTED\nDEK-Info: AES-128-CBC,0A1B2C3D\n";
    for separator in ["\n", "\r\n", "\\n", " ", "\n+", "\n-", "\n   12→", "\nE   ", "\\n\" +\n  \""]
    {
        for lines in [
            &[&header, &line, &line, "aB3dEf==", &footer][..],
            &[&header, fields, &line, "aB3d", &footer],
            &[&header, &line, &line],
        ] {
            let key = lines.join(separator);
            let expected = format!("{}\nexit 1", marker(PRIVATE_KEY, &key));
            assert_eq!(redacted(&format!("{key}\nexit 1")), expected, "{key}");
        }
    }
}

proptest! {
    #![proptest_config(crate::testing::seeded(256))]

    #[test]
    fn a_token_never_survives_and_redacting_twice_changes_nothing(before in "[ -~é]{0,20}[ =\"\n]", after in "[ \"\n][ -~é]{0,20}", body in "[A-Za-z0-9]{36}") {
        let once = redacted(&format!("{before}ghp_{body}{after}"));
        prop_assert!(!once.contains(&body));
        prop_assert_eq!(redacted(&once), once);
    }
}
