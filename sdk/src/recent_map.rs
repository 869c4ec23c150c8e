use serde::{Deserialize, Serialize};

use crate::Fingerprint;

/// A map with a fixed capacity, for policy state. It keeps the `N` most recently used keys.
///
/// Use it for data that is safe to forget, such as loop counters.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(transparent)]
pub struct RecentMap<T, const N: usize>(Vec<(Fingerprint, T)>);

impl<T: Default, const N: usize> RecentMap<T, N> {
    /// Calls `work` with the value for `key`, and returns its result.
    ///
    /// A new key starts with the default value. If the map is full, it evicts the least recently
    /// used key.
    pub fn update<R>(&mut self, key: Fingerprint, work: impl FnOnce(&mut T) -> R) -> R {
        let known = self.0.iter().position(|&(other, _)| other == key);
        let mut value = known.map(|index| self.0.remove(index).1).unwrap_or_default();
        let result = work(&mut value);
        self.0.insert(0, (key, value));
        self.0.truncate(N);
        result
    }

    /// Removes every key.
    pub fn clear(&mut self) {
        self.0.clear();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn least_recently_used_key_is_evicted() {
        let mut counts = RecentMap::<u32, 2>::default();
        let seen = [1, 2, 1, 3, 1, 2].map(|key| {
            counts.update(key, |count| {
                *count += 1;
                *count
            })
        });
        assert_eq!(seen, [1, 1, 2, 1, 3, 1]);
    }
}
