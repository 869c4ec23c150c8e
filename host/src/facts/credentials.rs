//! Replaces credentials with markers, before any policy or the journal can see them.
//!
//! A marker names the kind, and has a few digits of the credential's hash, so that a changed one
//! shows as a change. That of a password has only two, which are too few to guess it by.

use std::collections::BTreeSet;
use std::ops::Range;

use serde_json::Value;
use sha2::{Digest, Sha256};

const MARKER: &str = "‹credential:";

/// Each token's kind, how it starts, and the fewest characters that follow.
const TOKENS: &[(&str, &[&str], usize)] = &[
    ("anthropic-key", &["sk-ant-"], 20),
    ("openai-key", &["sk-proj-", "sk-svcacct-", "sk-"], 32),
    ("stripe-key", &["sk_live_", "rk_live_", "sk_test_", "whsec_"], 16),
    ("aws-key", &["AKIA", "ASIA"], 16),
    ("github-token", &["ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_"], 30),
    ("gitlab-token", &["glpat-"], 20),
    ("google-key", &["AIza", "ya29.", "GOCSPX-"], 28),
    ("slack-token", &["xoxb-", "xoxp-", "xoxa-", "xoxs-", "xapp-"], 16),
    ("npm-token", &["npm_"], 36),
    ("pypi-token", &["pypi-AgE"], 40),
    ("huggingface-token", &["hf_"], 34),
    ("sendgrid-key", &["SG."], 60),
    ("digitalocean-token", &["dop_v1_"], 40),
    ("jwt", &["eyJ"], 40),
];
/// A value that is given to a name with one of these endings is taken for a secret.
const SECRET_NAMES: &[&str] = &[
    "password",
    "passwd",
    "secret",
    "token",
    "api_key",
    "api-key",
    "apikey",
    "access_key",
    "secret_key",
    "private_key",
];
/// The shortest in [`TOKENS`], with its start.
const MIN_TOKEN: usize = 20;
const MIN_SECRET: usize = 8;
const MAX_NAME: usize = 100;

/// Returns the kinds that were found.
pub(crate) fn redact(text: &mut String) -> BTreeSet<&'static str> {
    let (mut kinds, mut redacted, mut copied) = (BTreeSet::new(), String::new(), 0);
    let mut position = 0;
    while let Some(rest) = text.as_bytes().get(position..).filter(|rest| !rest.is_empty()) {
        let Some((kind, Range { start, end })) = find_at(rest) else {
            position += escape(rest).unwrap_or_else(|| run(rest, is_word).max(1));
            continue;
        };
        let (kept, secret) =
            (text.get(copied..position + start), text.get(position + start..position + end));
        redacted.extend([kept.unwrap_or_default(), &marker(kind, secret.unwrap_or_default())]);
        kinds.insert(kind);
        position += end;
        copied = position;
    }
    if !kinds.is_empty() {
        text.replace_range(..copied, &redacted);
    }
    kinds
}

/// Redacts every string in a tool's arguments.
pub(super) fn redact_json(value: &mut Value, kinds: &mut BTreeSet<&'static str>) {
    match value {
        Value::String(text) => kinds.extend(redact(text)),
        Value::Array(items) => items.iter_mut().for_each(|item| redact_json(item, kinds)),
        Value::Object(fields) => {
            for (name, field) in fields {
                redact_json(field, kinds);
                if let Value::String(text) = field
                    && is_secret_name(name.as_bytes())
                    && secret_value(text.as_bytes()) == Some(text.len())
                {
                    *text = marker("password", text);
                    kinds.insert("password");
                }
            }
        }
        _ => {}
    }
}

fn marker(kind: &str, secret: &str) -> String {
    let digest = Sha256::digest(secret);
    let shown = digest.get(..if kind == "password" { 1 } else { 3 }).unwrap_or_default();
    format!("{MARKER}{kind}:{}›", hex::encode(shown))
}

/// The length of a colour code or an escaped line end, whose last letter is no part of the next word.
fn escape(text: &[u8]) -> Option<usize> {
    match text {
        [0x1b, b'[', rest @ ..] => {
            Some(3 + run(rest, |byte| byte.is_ascii_digit() || byte == b';'))
        }
        [b'\\', b'n' | b'r' | b't', ..] => Some(2),
        _ => None,
    }
}

/// A credential that the text starts with, or introduces.
fn find_at(text: &[u8]) -> Option<(&'static str, Range<usize>)> {
    match text.first()? {
        b'-' => private_key(text).map(|end| ("private-key", 0..end)).or_else(|| labelled(text)),
        b':' => url_password(text).map(|range| ("password", range)),
        first if is_word(*first) => token(text).or_else(|| labelled(text)),
        _ => None,
    }
}

fn token(text: &[u8]) -> Option<(&'static str, Range<usize>)> {
    // This runs for every word of every output.
    if !text.get(..MIN_TOKEN)?.iter().all(|&byte| is_word(byte) || b"-.".contains(&byte)) {
        return None;
    }
    TOKENS.iter().find_map(|&(kind, starts, shortest)| {
        let body = starts.iter().find_map(|start| text.strip_prefix(start.as_bytes()))?;
        let has_dots = matches!(kind, "jwt" | "sendgrid-key" | "google-key");
        // A bound on the scan keeps a long run of look-alikes linear.
        let body = body.get(..4096).unwrap_or(body);
        let found = body
            .get(..run(body, |byte| is_word(byte) || byte == b'-' || (has_dots && byte == b'.')))?;
        let fits = match kind {
            "aws-key" => {
                found.len() == shortest
                    && found.iter().all(|byte| byte.is_ascii_uppercase() || byte.is_ascii_digit())
            }
            "jwt" => found.split(|&byte| byte == b'.').count() >= 3,
            // A long name in snake or kebab case is no token.
            _ => found.split(|byte| b"-_.".contains(byte)).any(|part| {
                part.len() >= 16 || (part.len() >= 10 && part.iter().any(u8::is_ascii_digit))
            }),
        };
        let prefix = starts.iter().find(|start| text.starts_with(start.as_bytes()))?.len();
        (fits && found.len() >= shortest).then_some((kind, 0..prefix + found.len()))
    })
}

/// The value in `API_KEY=…`, `"password": "…"`, `--token …`, `Bearer …` or `Authorization: token …`.
fn labelled(text: &[u8]) -> Option<(&'static str, Range<usize>)> {
    // A bound on the scan keeps a long row of dashes linear.
    let start = text.get(..MAX_NAME).unwrap_or(text);
    let (name, rest) = text.split_at_checked(run(start, |byte| is_word(byte) || byte == b'-'))?;
    let gap = rest.get(..run(rest, |byte| b" \t\"'=:".contains(&byte)))?;
    let mut start = name.len() + gap.len();
    let is_introduced = match gap.iter().filter(|byte| b"=:".contains(byte)).count() {
        0 if name.starts_with(b"--") => !gap.is_empty() && is_secret_name(name),
        0 => gap == b" " && (name == b"Basic" || name.eq_ignore_ascii_case(b"bearer")),
        1 if name.eq_ignore_ascii_case(b"authorization") => {
            let scheme = run(text.get(start..)?, |byte| byte.is_ascii_alphabetic());
            start += if text.get(start + scheme) == Some(&b' ') { scheme + 1 } else { 0 };
            true
        }
        1 => is_secret_name(name),
        _ => false,
    };
    let value = text.get(start..).filter(|_| is_introduced)?;
    // A known kind of token is found by itself, with its better name.
    token(value).is_none().then(|| Some(("password", start..start + secret_value(value)?)))?
}

fn is_secret_name(name: &[u8]) -> bool {
    let ends_with = |end: &&str| {
        name.len()
            .checked_sub(end.len())
            .and_then(|start| name.get(start..))
            .is_some_and(|tail| tail.eq_ignore_ascii_case(end.as_bytes()))
    };
    SECRET_NAMES.iter().any(ends_with)
}

/// The length of a value that looks like a secret rather than like code, a path or a word.
fn secret_value(text: &[u8]) -> Option<usize> {
    let text = text.get(..4096).unwrap_or(text);
    let (value, rest) = text.split_at_checked(run(text, |byte| {
        byte.is_ascii_alphanumeric() || b"_-+/=.!@#%^*~".contains(&byte)
    }))?;
    let is_code = matches!(rest.first(), Some(b'(' | b'['))
        || matches!(value.first(), Some(b'/' | b'.' | b'~'));
    let is_mixed =
        value.iter().any(u8::is_ascii_digit) && value.iter().any(u8::is_ascii_alphabetic);
    (value.len() >= MIN_SECRET && is_mixed && !is_code).then_some(value.len())
}

/// In `scheme://user:password@host`.
fn url_password(text: &[u8]) -> Option<Range<usize>> {
    let rest = text.strip_prefix(b"://")?;
    let authority =
        rest.get(..run(rest, |byte| byte.is_ascii_graphic() && !b"/\"'".contains(&byte)))?;
    let (colon, at) = (memchr::memchr(b':', authority)?, memchr::memrchr(b'@', authority)?);
    let password = authority.get(colon + 1..at)?;
    (!matches!(password.first()?, b'$' | b'{' | b'<' | b'%')).then_some(3 + colon + 1..3 + at)
}

/// To the end of its last line, or as far as it goes if that is cut off.
fn private_key(text: &[u8]) -> Option<usize> {
    let header = text.strip_prefix(b"-----BEGIN ")?;
    let label = header.get(..run(header, |byte| byte.is_ascii_uppercase() || byte == b' '))?;
    memchr::memmem::find(label, b"PRIVATE KEY")?;
    let body = header.get(label.len()..)?.strip_prefix(b"-----")?;
    let is_key_text = |byte: u8| {
        byte.is_ascii_alphanumeric() || byte.is_ascii_whitespace() || b"+/=\\:,-".contains(&byte)
    };
    let window = body.get(..16 << 10).unwrap_or(body);
    let key = window.get(..run(window, is_key_text))?;
    let length = memchr::memmem::find(key, b"-----END ").map_or(key.len(), |end| {
        end + key.get(end..).map_or(0, |footer| {
            run(footer, |byte| byte.is_ascii_uppercase() || b"- ".contains(&byte))
        })
    });
    // Code that only mentions the header has no key after it.
    let has_key = key
        .get(..length)?
        .split(|byte| !byte.is_ascii_alphanumeric() && !b"+/".contains(byte))
        .any(|line| line.len() >= 16);
    has_key.then_some(text.len() - body.len() + length)
}

fn is_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_'
}

fn run(text: &[u8], belongs: impl Fn(u8) -> bool) -> usize {
    text.iter().position(|&byte| !belongs(byte)).unwrap_or(text.len())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn redacted(text: &str) -> String {
        let mut text = text.to_owned();
        redact(&mut text);
        text
    }

    /// Built from parts, so that no scanner takes this file for a leak.
    fn fake(start: &str, length: usize) -> String {
        start.chars().chain("A1B2C3D4".chars().cycle().take(length)).collect()
    }

    #[test]
    fn each_kind_becomes_its_marker() {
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
    fn passwords_are_found_by_what_introduces_them() {
        let password = "hunter2hunter2";
        for place in [
            "postgres://app:{}@db/x",
            "DB_PASSWORD={} ./run",
            "{\"apiKey\": \"{}\"}",
            "-H 'X-Api-Key: {}'",
            "-H 'Authorization: Bearer {}'",
            "Authorization: token {}",
            "authorization: {}",
            "bearer {}",
            "login --password {}",
            "login --api-key={}",
            "\x1b[1;32mTOKEN={}\x1b[0m",
        ] {
            assert_eq!(
                redacted(&place.replace("{}", password)),
                place.replace("{}", &marker("password", password))
            );
        }
        assert_ne!(redacted("password = 'abcdefg1'"), redacted("password = 'abcdefg2'"));
    }

    #[test]
    fn a_colour_or_an_escape_hides_no_token() {
        let token = fake("ghp_", 36);
        for before in ["\x1b[32m", "\x1b[m", "a\\n"] {
            assert!(!redacted(&format!("{before}{token}")).contains(&token), "{before:?}");
        }
    }

    #[test]
    fn code_and_prose_are_left_alone() {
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

    proptest! {
        #![proptest_config(crate::testing::seeded(256))]

        #[test]
        fn a_token_never_survives_and_redacting_twice_changes_nothing(before in "[ -~é]{0,20}[ =\"\n]", after in "[ \"\n][ -~é]{0,20}", body in "[A-Za-z0-9]{36}") {
            let once = redacted(&format!("{before}ghp_{body}{after}"));
            prop_assert!(!once.contains(&body));
            prop_assert_eq!(redacted(&once), once);
        }
    }
}
