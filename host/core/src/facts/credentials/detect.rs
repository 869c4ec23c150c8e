//! Finds credentials in text, by their prefixes or by the labels before them.

use std::ops::Range;

use super::private_key;
use crate::text::span;

pub(super) const PASSWORD: Kind = "password";
pub(super) const PRIVATE_KEY: Kind = "private-key";

/// Each row has a kind of token, its prefixes, and the minimum length after the prefix.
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
/// A value is treated as a secret if it is assigned to a name with one of these endings.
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
/// A variable with one of these words in its name holds a public value, an index or a file name.
const PUBLIC_WORDS: &[&str] = &[
    "ANON",
    "CACHE",
    "GPG",
    "IDEMPOTENCY",
    "ISSUE",
    "NEXT",
    "OBJECT",
    "PAGE",
    "PARTITION",
    "PROJECT",
    "PUB",
    "PUBLIC",
    "PUBLISHABLE",
    "SITE",
    "SORT",
    "SSH",
    "STARSHIP",
];
/// The length of the shortest token in [`TOKENS`], including its prefix.
const MIN_TOKEN: usize = 20;
pub(super) const MIN_SECRET: usize = 8;
/// A shorter word in a value is too short to be a key.
const MIN_RANDOM_WORD: usize = 12;
const MAX_NAME: usize = 100;

/// The name of a kind of credential, such as `github-token`.
pub(super) type Kind = &'static str;

/// A credential in a text.
pub(in crate::facts) struct Match {
    pub(super) kind: Kind,
    pub(super) range: Range<usize>,
}

/// Returns the credentials in `text`, in order.
pub(in crate::facts) fn find(text: &str) -> Vec<Match> {
    let (mut found, mut position, mut is_mysql_line) = (Vec::new(), 0, false);
    while let Some(rest) = text.as_bytes().get(position..).filter(|rest| !rest.is_empty()) {
        is_mysql_line = (is_mysql_line && !rest.starts_with(b"\n"))
            || rest.starts_with(b"mysql")
            || rest.starts_with(b"mariadb");
        position += match find_at(rest).or_else(|| mysql_password(rest).filter(|_| is_mysql_line)) {
            Some((kind, Range { start, end })) => {
                found.push(Match { kind, range: position + start..position + end });
                end
            }
            None => escape(rest).unwrap_or_else(|| span(rest, is_word).max(1)),
        };
    }
    found
}

/// Returns whether credentials of this kind start with a public prefix.
pub(in crate::facts) fn is_token(kind: &str) -> bool {
    kind != PASSWORD && kind != PRIVATE_KEY
}

/// Returns whether the name of an environment variable marks its value as a secret.
pub(in crate::facts) fn is_secret_variable(name: &str) -> bool {
    if name.bytes().any(|byte| byte.is_ascii_lowercase()) {
        return false;
    }
    let is_secret = is_secret_name(name.as_bytes())
        || ["_KEY", "_PAT", "_PASS", "_PWD", "_KEY_BASE"]
            .iter()
            .any(|ending| name.ends_with(ending));
    is_secret && !name.split('_').any(|word| PUBLIC_WORDS.contains(&word))
}

/// Returns whether a line such as `PORT=3000` clearly holds no secret.
pub(in crate::facts) fn is_plain_setting(line: &str) -> bool {
    let (name, value) = line.split_once('=').unwrap_or(("", line));
    let name = name.split_whitespace().last().unwrap_or_default().to_ascii_uppercase();
    let mut parts = value.split(|letter: char| !letter.is_ascii_alphanumeric());
    let is_public = name.split('_').any(|word| word == "PUBLIC");
    !is_secret_variable(&name)
        && find(line).is_empty()
        && (is_public || parts.all(|part| part.len() < MIN_RANDOM_WORD))
}

pub(super) fn is_password(name: &str, value: &str) -> bool {
    is_secret_name(name.as_bytes()) && secret_value(value.as_bytes()) == Some(value.len())
}

/// Returns the length of a color code or an escape such as `\n`. Its last letter is not part of
/// the next word.
fn escape(text: &[u8]) -> Option<usize> {
    match text {
        [0x1b, b'[', rest @ ..] => {
            Some(3 + span(rest, |byte| byte.is_ascii_digit() || byte == b';'))
        }
        [b'\\', b'n' | b'r' | b't', ..] => Some(2),
        _ => None,
    }
}

/// Finds a credential at the start of `text`, or after a label at the start of `text`.
fn find_at(text: &[u8]) -> Option<(Kind, Range<usize>)> {
    match text.first()? {
        b'-' => {
            private_key::length(text).map(|end| (PRIVATE_KEY, 0..end)).or_else(|| labeled(text))
        }
        b':' => url_password(text).map(|range| (PASSWORD, range)),
        first if is_word(*first) => token(text).or_else(|| labeled(text)),
        _ => None,
    }
}

fn token(text: &[u8]) -> Option<(Kind, Range<usize>)> {
    // This function runs for every word of every output, so it rejects short words first.
    if !text.get(..MIN_TOKEN)?.iter().all(|&byte| is_word(byte) || b"-.".contains(&byte)) {
        return None;
    }
    TOKENS.iter().find_map(|&(kind, prefixes, min_length)| {
        let body = prefixes.iter().find_map(|start| text.strip_prefix(start.as_bytes()))?;
        let has_dots = matches!(kind, "jwt" | "sendgrid-key" | "google-key");
        // The limit keeps the scan linear when a text has many strings that resemble tokens.
        let body = body.get(..4096).unwrap_or(body);
        let found = body.get(
            ..span(body, |byte| is_word(byte) || byte == b'-' || (has_dots && byte == b'.')),
        )?;
        let is_valid = match kind {
            "aws-key" => {
                found.len() == min_length
                    && found.iter().all(|byte| byte.is_ascii_uppercase() || byte.is_ascii_digit())
            }
            "jwt" => found.split(|&byte| byte == b'.').count() >= 3,
            // A long name in snake case or kebab case is not a token.
            _ => found.split(|byte| b"-_.".contains(byte)).any(|part| {
                part.len() >= 16 || (part.len() >= 10 && part.iter().any(u8::is_ascii_digit))
            }),
        };
        let prefix = prefixes.iter().find(|start| text.starts_with(start.as_bytes()))?.len();
        (is_valid && found.len() >= min_length).then_some((kind, 0..prefix + found.len()))
    })
}

/// Finds the value in `API_KEY=…`, `"password": "…"`, `--token …`, `Bearer …` or `Authorization:
/// token …`.
fn labeled(text: &[u8]) -> Option<(Kind, Range<usize>)> {
    // The limit keeps the scan linear on a long row of dashes.
    let start = text.get(..MAX_NAME).unwrap_or(text);
    let (name, rest) = text.split_at_checked(span(start, |byte| is_word(byte) || byte == b'-'))?;
    let gap = rest.get(..span(rest, |byte| b" \t\"'=:".contains(&byte)))?;
    let mut start = name.len() + gap.len();
    let is_introduced = match gap.iter().filter(|byte| b"=:".contains(byte)).count() {
        0 if name.starts_with(b"--") => !gap.is_empty() && is_secret_name(name),
        0 => gap == b" " && (name == b"Basic" || name.eq_ignore_ascii_case(b"bearer")),
        1 if name.eq_ignore_ascii_case(b"authorization") => {
            let scheme = span(text.get(start..)?, |byte| byte.is_ascii_alphabetic());
            start += if text.get(start + scheme) == Some(&b' ') { scheme + 1 } else { 0 };
            true
        }
        1 => is_secret_name(name),
        _ => false,
    };
    let value = text.get(start..).filter(|_| is_introduced)?;
    // `token` finds a known kind of token later, and gives it a more specific kind.
    token(value).is_none().then(|| Some((PASSWORD, start..start + secret_value(value)?)))?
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

/// Returns the length of the value, if it looks like a secret and not like code, a path or a word.
fn secret_value(text: &[u8]) -> Option<usize> {
    let text = text.get(..4096).unwrap_or(text);
    let (value, rest) = text.split_at_checked(span(text, |byte| {
        byte.is_ascii_alphanumeric() || b"_-+/=.!@#%^*~".contains(&byte)
    }))?;
    let is_code = matches!(rest.first(), Some(b'(' | b'['))
        || matches!(value.first(), Some(b'/' | b'.' | b'~'));
    let is_mixed =
        value.iter().any(u8::is_ascii_digit) && value.iter().any(u8::is_ascii_alphabetic);
    (value.len() >= MIN_SECRET && is_mixed && !is_code).then_some(value.len())
}

/// Finds the password in the option `-pPASSWORD`. For other programs, `-p` means something else.
fn mysql_password(text: &[u8]) -> Option<(Kind, Range<usize>)> {
    let value = text.strip_prefix(b" -p")?;
    let value = value.strip_prefix(b"'").or(value.strip_prefix(b"\"")).unwrap_or(value);
    let start = text.len() - value.len();
    Some((PASSWORD, start..start + secret_value(value)?))
}

/// Finds the password in `scheme://user:password@host`.
fn url_password(text: &[u8]) -> Option<Range<usize>> {
    let rest = text.strip_prefix(b"://")?;
    let authority =
        rest.get(..span(rest, |byte| byte.is_ascii_graphic() && !b"/\"'`\\".contains(&byte)))?;
    let (colon, at) = (memchr::memchr(b':', authority)?, memchr::memrchr(b'@', authority)?);
    let password = authority.get(colon + 1..at)?;
    (!matches!(password.first()?, b'$' | b'{' | b'<' | b'%')).then_some(3 + colon + 1..3 + at)
}

fn is_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_'
}
