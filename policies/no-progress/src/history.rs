//! Tracks the failed rounds of one set of tests since it last passed.

use fusebox_sdk::{Check, Fingerprint};
use serde::{Deserialize, Serialize};

const MAX_HISTORY: usize = 8;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct History {
    pub(crate) rounds: u32,
    /// The number of consecutive rounds that ended with the latest failure.
    pub(crate) same: u32,
    /// The number of consecutive rounds that changed the failure to an earlier one.
    pub(crate) returns: u32,
    pub(crate) without_gain: u32,
    /// The recent failures, newest first.
    failures: Vec<Fingerprint>,
    distances: Vec<f64>,
}

impl History {
    pub(crate) fn record(&mut self, check: &Check, distance: Option<f64>) {
        if check.passed {
            *self = Self::default();
            return;
        }
        let age = self.failures.iter().position(|&earlier| earlier == check.fingerprint);
        let gained = distance.zip(self.distances.first()).map(|(now, &last)| {
            // Compare with the last round instead of the best one, because one compiler error can
            // hide many failures.
            now < last && !self.distances.contains(&now)
        });
        // A run without a preceding change only records the current result.
        if check.is_new_try() {
            self.rounds += 1;
            (self.same, self.returns) = match age.filter(|_| gained != Some(true)) {
                Some(0) => (self.same + 1, self.returns),
                Some(_) => (1, self.returns + 1),
                None => (1, 0),
            };
            self.without_gain = if gained == Some(false) { self.without_gain + 1 } else { 0 };
        }
        remember(&mut self.failures, check.fingerprint);
        if let Some(distance) = distance {
            remember(&mut self.distances, distance);
        }
    }
}

fn remember<T: PartialEq>(latest_first: &mut Vec<T>, value: T) {
    latest_first.retain(|other| *other != value);
    latest_first.insert(0, value);
    latest_first.truncate(MAX_HISTORY);
}
