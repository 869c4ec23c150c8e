//! Finds where a private key in PEM format ends.
//!
//! Anyone can write a key's header in a comment, so the header alone proves nothing. A key ends
//! at the first word that is not key material, whether or not a footer follows.

use crate::text::span;

/// The limit keeps the scan linear when a text has many headers.
const MAX_KEY_BYTES: usize = 16 << 10;
/// Only the last line of a key is shorter than this.
const MIN_LINE: usize = 16;
/// A word of this length is unlikely to be an identifier.
const FULL_LINE: usize = 40;
/// The fields that can come between the header and the key material.
const FIELDS: &[&str] = &["Proc-Type: ", "DEK-Info: ", "Version: ", "Comment: "];
/// What can separate the lines of a key in source code, in a diff or in a numbered listing.
const SEPARATORS: &[u8] = " \t\r\n\\\"',:+-#→".as_bytes();

/// Returns the length of the key at the start of `text`, including its header and footer.
pub(super) fn length(text: &[u8]) -> Option<usize> {
    let text = text.get(..MAX_KEY_BYTES).unwrap_or(text);
    let mut position = boundary(text, b"-----BEGIN ")?;
    let (mut end, mut has_last_line) = (None, false);
    while let Some(rest @ [first, ..]) = text.get(position..) {
        if let Some(footer) = boundary(rest, b"-----END ") {
            return end.map(|_| position + footer);
        }
        let (word, after) = rest.split_at(span(rest, is_base64));
        position += match rest {
            [b'\\', b'n' | b'r' | b't', ..] => 2,
            _ if SEPARATORS.contains(first) => 1,
            _ if end.is_none() && field(rest) > 0 => field(rest),
            _ if word.is_empty() || continues_as_code(after) => break,
            _ if is_key_line(word) || (end.is_some() && is_padded(word)) => {
                end = Some(position + word.len());
                word.len()
            }
            // This is a line number, or a one-letter margin such as pytest's `E`.
            _ if word.iter().filter(|byte| byte.is_ascii_alphabetic()).count() <= 1 => word.len(),
            // A short word counts as the key's last line only if the footer follows it.
            _ if end.is_some() && !has_last_line && is_mixed(word) => {
                has_last_line = true;
                word.len()
            }
            _ => break,
        };
    }
    end
}

/// Returns the lines of key material in a key.
pub(super) fn lines(key: &str) -> impl Iterator<Item = &str> {
    key.split("\\n")
        .flat_map(|line| line.split(|character| !u8::try_from(character).is_ok_and(is_base64)))
        .filter(|word| is_key_line(word.as_bytes()))
}

/// Returns the length of the header or footer at the start of `text`.
fn boundary(text: &[u8], opening: &[u8]) -> Option<usize> {
    let rest = text.strip_prefix(opening)?;
    let (label, rest) = rest.split_at(span(rest, |byte| byte.is_ascii_uppercase() || byte == b' '));
    memchr::memmem::find(label, b"PRIVATE KEY")?;
    rest.strip_prefix(b"-----").map(|rest| text.len() - rest.len())
}

/// Returns the length of the field at the start of `text`, or 0 if there is none.
fn field(text: &[u8]) -> usize {
    if !FIELDS.iter().any(|name| text.starts_with(name.as_bytes())) {
        return 0;
    }
    span(text, |byte| byte.is_ascii_alphanumeric() || b" ,-.:/()".contains(&byte))
}

fn is_base64(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || b"+/=".contains(&byte)
}

/// Paths and identifiers use the same characters as base64, but have far fewer capital letters.
fn is_key_line(word: &[u8]) -> bool {
    let capitals = word.iter().filter(|byte| byte.is_ascii_uppercase()).count();
    let is_varied = if word.len() < FULL_LINE {
        capitals * 4 >= word.len()
    } else {
        capitals * 8 >= word.len() || !word.contains(&b'/')
    };
    let is_assignment = word.array_windows().any(|&[first, next]| first == b'=' && next != b'=');
    word.len() >= MIN_LINE && is_varied && !is_assignment
}

/// Padding ends the key material. In a PGP key, it also starts the checksum.
fn is_padded(word: &[u8]) -> bool {
    word.len() >= 3 && (word.ends_with(b"=") || word.starts_with(b"="))
}

/// Excludes ordinary words such as `return` and `FAILED`.
fn is_mixed(word: &[u8]) -> bool {
    !word.iter().all(u8::is_ascii_lowercase) && !word.iter().all(u8::is_ascii_uppercase)
}

/// Returns whether the word before `text` is part of a longer name or of a function call.
fn continues_as_code(text: &[u8]) -> bool {
    matches!(text, [b'(' | b'_', ..] | [b'.', b'a'..=b'z' | b'A'..=b'Z', ..])
}
