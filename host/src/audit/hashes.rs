//! Follows a chain's hashes.

use fusebox_core::engine::sha256;
use serde::Deserialize;

use super::{Problem, Violation};
use crate::journal::{Chain, Head};

#[derive(Deserialize)]
struct Place {
    n: i64,
    previous: String,
}

pub(super) fn first_violation(chain: &Chain) -> Option<Violation> {
    let places: Vec<Option<Place>> =
        chain.records.iter().map(|body| serde_json::from_slice(body).ok()).collect();
    let violation =
        |number, problem, detail: &str| Some(Violation::at(chain, number, problem, detail));
    let mut so_far = Head::start(chain.session.as_ref());
    for (index, (body, place)) in chain.records.iter().zip(&places).enumerate() {
        let (number, hash) = (so_far.length + 1, sha256(body));
        let Some(place) = place else {
            return violation(number, Problem::Edited, "it can't be read");
        };
        let next_expects = places
            .get(index + 1)
            .map_or(Some(&chain.head.hash), |next| next.as_ref().map(|next| &next.previous));
        match (place.n == number, place.previous == so_far.hash) {
            _ if number > chain.head.length => {
                return violation(number, Problem::Added, "it comes after the chain's end");
            }
            (true, true) => {}
            // A record whose own link was changed breaks the next link too.
            (false, true) => return violation(number, Problem::Edited, "its number was changed"),
            (true, false) if number == 1 || next_expects != Some(&hash) => {
                return violation(
                    number,
                    Problem::Edited,
                    "it doesn't follow from what comes before it",
                );
            }
            (true, false) => {
                return violation(
                    number - 1,
                    Problem::Edited,
                    "it no longer has the hash that the next record holds",
                );
            }
            (false, false) if place.n < number => {
                return violation(
                    number,
                    Problem::Added,
                    &format!("record {} appears again", place.n),
                );
            }
            (false, false) if places.iter().flatten().any(|other| other.n == number) => {
                return violation(
                    number,
                    Problem::Reordered,
                    &format!("record {} is in its place", place.n),
                );
            }
            (false, false) => {
                return violation(
                    number,
                    Problem::Removed,
                    &format!("the next is record {}", place.n),
                );
            }
        }
        so_far = Head { length: number, hash };
    }
    if so_far.length < chain.head.length {
        return violation(
            so_far.length + 1,
            Problem::Removed,
            &format!("the chain should have {} records", chain.head.length),
        );
    }
    if so_far == chain.head {
        None
    } else {
        violation(
            so_far.length,
            Problem::Edited,
            "it no longer has the hash that the chain ends in",
        )
    }
}
