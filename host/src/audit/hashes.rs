//! Verifies the hashes of a chain, and determines how a broken chain was altered.

use fusebox_core::engine::sha256;

use super::report::{Problem, Violation};
use crate::journal::{Chain, ChainHead, LinkHeader, SessionKey};

/// Returns the first record that was edited, removed, reordered or added, if there is one.
pub(super) fn check_hashes(chain: &Chain, start: ChainHead) -> Option<Violation> {
    let links: Vec<Option<LinkHeader>> =
        chain.records.iter().map(|body| serde_json::from_slice(body).ok()).collect();
    let violation =
        |number, problem, detail: &str| Some(Violation::new(chain, number, problem, detail));

    let mut verified = start;
    let is_collected = chain.session.as_ref().is_some_and(SessionKey::is_collected);
    for (index, (body, link)) in chain.records.iter().zip(&links).enumerate() {
        let number = verified.length + 1;
        let Some(link) = link else {
            return violation(number, Problem::Edited, "it cannot be read");
        };
        let hash = if is_collected { link.original_hash(body) } else { sha256(body) };
        if number > chain.head.length && (link.number == number || !is_collected) {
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

/// Returns the first record whose hash is only reported, because its content was not uploaded.
pub(super) fn find_withheld(chain: &Chain) -> Option<Violation> {
    chain.session.as_ref().filter(|key| key.is_collected())?;
    let mut links =
        chain.records.iter().flat_map(|body| serde_json::from_slice::<LinkHeader>(body));
    let detail = "its content is missing, so it cannot be checked; \
                  if your organization sets `send_content = false`, pass `--allow-withheld`";
    let link = links.find(|link| link.withheld.is_some())?;
    Some(Violation::new(chain, link.number, Problem::Edited, detail))
}

/// Explains why the record with the number `found` is at the position `expected`.
fn classify_misplaced(
    expected: i64,
    found: i64,
    links: &[Option<LinkHeader>],
) -> (Problem, String) {
    if found < expected {
        (Problem::Added, format!("record {found} appears again"))
    } else if links.iter().flatten().any(|link| link.number == expected) {
        (Problem::Reordered, format!("record {found} is in its place"))
    } else {
        (Problem::Removed, format!("the next record has the number {found}"))
    }
}
