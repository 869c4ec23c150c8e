//! Verifies the hashes of a chain, and determines how a broken chain was altered.

use fusebox_core::engine::sha256;
use serde::Deserialize;

use super::report::{Problem, Violation};
use crate::journal::{Chain, ChainHead};

/// The fields that link a record into its chain.
#[derive(Deserialize)]
struct LinkFields {
    #[serde(rename = "n")]
    number: i64,
    previous: String,
}

/// Returns the first record that was edited, removed, reordered or added, if there is one.
pub(super) fn check_hashes(chain: &Chain) -> Option<Violation> {
    let links: Vec<Option<LinkFields>> =
        chain.records.iter().map(|body| serde_json::from_slice(body).ok()).collect();
    let violation =
        |number, problem, detail: &str| Some(Violation::new(chain, number, problem, detail));

    let mut verified = ChainHead::start(chain.session.as_ref());
    for (index, (body, link)) in chain.records.iter().zip(&links).enumerate() {
        let (number, hash) = (verified.length + 1, sha256(body));
        let Some(link) = link else {
            return violation(number, Problem::Edited, "it cannot be read");
        };
        if number > chain.head.length {
            return violation(number, Problem::Added, "it comes after the end of the chain");
        }
        let expected_hash = links
            .get(index + 1)
            .map_or(Some(&chain.head.hash), |next| next.as_ref().map(|next| &next.previous));
        match (link.number == number, link.previous == verified.hash) {
            (true, true) => verified = ChainHead { length: number, hash },
            (false, true) => return violation(number, Problem::Edited, "its number was changed"),
            // If this record's `previous` was edited, the next link is broken too. Otherwise the
            // edit is in the record before this one.
            (true, false) if number == 1 || expected_hash != Some(&hash) => {
                let detail = "its `previous` hash does not match what comes before it";
                return violation(number, Problem::Edited, detail);
            }
            (true, false) => {
                let detail = "its hash differs from the one that the next record contains";
                return violation(number - 1, Problem::Edited, detail);
            }
            (false, false) => {
                let (problem, detail) = classify_misplaced(number, link.number, &links);
                return violation(number, problem, &detail);
            }
        }
    }

    if verified.length < chain.head.length {
        let detail = format!("the chain should have {} records", chain.head.length);
        return violation(verified.length + 1, Problem::Removed, &detail);
    }
    if verified != chain.head {
        let detail = "its hash differs from the one that is stored for the end of the chain";
        return violation(verified.length, Problem::Edited, detail);
    }
    None
}

/// Explains why the record with the number `found` is at the position `expected`.
fn classify_misplaced(
    expected: i64,
    found: i64,
    links: &[Option<LinkFields>],
) -> (Problem, String) {
    if found < expected {
        (Problem::Added, format!("record {found} appears again"))
    } else if links.iter().flatten().any(|link| link.number == expected) {
        (Problem::Reordered, format!("record {found} is in its place"))
    } else {
        (Problem::Removed, format!("the next record has the number {found}"))
    }
}
