//! Splits a line of a transcript into rows, and identifies the rows that were copied.

use fusebox_core::event::Fingerprint;
use serde_json::Deserializer;
use serde_json::value::RawValue;

/// Identifies a row, so that a copy of it in another file is not counted again.
#[derive(Clone, Copy)]
pub(in crate::agents) struct RowKey {
    pub(in crate::agents) id: Fingerprint,
    /// If this is `false`, the session can also write an equal row that is not a copy.
    pub(in crate::agents) is_unique: bool,
}

/// Calls `decode` for each row of a line, and returns the first error.
///
/// A line normally has one row, but a client that is killed can leave out the line break or the end
/// of a row. `decode` must have no effect if its input is not valid JSON.
pub(in crate::agents) fn for_each_row(
    line: &[u8],
    mut decode: impl FnMut(&[u8]) -> serde_json::Result<()>,
) -> serde_json::Result<()> {
    match decode(line) {
        Err(error) if error.is_syntax() => {
            let mut outcome = Ok(());
            for row in Deserializer::from_slice(line).into_iter::<&RawValue>() {
                let decoded = row.map(|row| decode(row.get().as_bytes()));
                if decoded.as_ref().is_err_and(serde_json::Error::is_syntax) {
                    // The error about the damage is the one to report.
                    last_object(line).map(&mut decode);
                }
                outcome = outcome.and(decoded.flatten());
            }
            outcome
        }
        outcome => outcome,
    }
}

/// Returns the object that ends a line. Reading backwards makes the earlier text irrelevant.
fn last_object(line: &[u8]) -> Option<&[u8]> {
    let line = line.trim_ascii_end();
    let (mut depth, mut is_in_string) = (0_usize, false);
    for (index, byte) in line.iter().enumerate().rev() {
        let backslashes =
            || line.iter().take(index).rev().take_while(|&&byte| byte == b'\\').count();
        match byte {
            b'"' if backslashes() % 2 == 0 => is_in_string = !is_in_string,
            b'}' if !is_in_string => depth += 1,
            b'{' if !is_in_string && depth == 1 => return line.get(index..),
            b'{' if !is_in_string => depth = depth.checked_sub(1)?,
            _ => {}
        }
        if depth == 0 {
            break;
        }
    }
    None
}
