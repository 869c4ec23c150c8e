//! Represents any file name as a string, so that names that are not UTF-8 are watched too.
//!
//! Each invalid byte becomes one of the last 256 code points, which are for private use. If a name
//! already contains such a code point, its bytes are escaped in the same way.

use std::borrow::Cow;
use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::Path;

const FIRST_ESCAPE: u32 = 0x10_FF00;

/// Converts a path from the system or from git to a string.
pub fn encode(bytes: &[u8]) -> String {
    let escape = |&byte: &u8| char::from_u32(FIRST_ESCAPE + u32::from(byte));
    let mut name = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        for character in chunk.valid().chars() {
            if escaped_byte(character).is_some() {
                name.extend(character.to_string().as_bytes().iter().filter_map(escape));
            } else {
                name.push(character);
            }
        }
        name.extend(chunk.invalid().iter().filter_map(escape));
    }
    name
}

/// Reverses [`encode`]. The empty string, which represents the workspace itself, becomes `.`.
pub(super) fn decode(name: &str) -> Cow<'_, Path> {
    if name.is_ascii() {
        return Path::new(if name.is_empty() { "." } else { name }).into();
    }
    let mut bytes = Vec::with_capacity(name.len());
    for character in name.chars() {
        match escaped_byte(character) {
            Some(byte) => bytes.push(byte),
            None => bytes.extend(character.encode_utf8(&mut [0; 4]).bytes()),
        }
    }
    Cow::Owned(OsString::from_vec(bytes).into())
}

fn escaped_byte(character: char) -> Option<u8> {
    u32::from(character).checked_sub(FIRST_ESCAPE)?.try_into().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn decoding_reverses_encoding_for_any_name() {
        for name in [b"a.py", "é.py".as_bytes(), b"\xe9\xff.py", "\u{10ffe9}".as_bytes()] {
            assert_eq!(decode(&encode(name)).as_os_str().as_encoded_bytes(), name);
        }
        assert_eq!(encode("é.py".as_bytes()), "é.py");
    }
}
