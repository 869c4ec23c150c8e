use serde::{Deserialize, Serialize};

use crate::Fingerprint;

/// State that can't grow: a value for each of the `N` keys that were used last.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(transparent)]
pub struct RecentMap<T, const N: usize>(Vec<(Fingerprint, T)>);

impl<T: Default, const N: usize> RecentMap<T, N> {
    /// Works on the value of a key, which starts as the default. The key that has gone unused for
    /// longest makes room for it.
    pub fn update<R>(&mut self, key: Fingerprint, work: impl FnOnce(&mut T) -> R) -> R {
        let known = self.0.iter().position(|&(other, _)| other == key);
        let mut value = known.map(|index| self.0.remove(index).1).unwrap_or_default();
        let result = work(&mut value);
        self.0.insert(0, (key, value));
        self.0.truncate(N);
        result
    }

    /// Forgets every key.
    pub fn clear(&mut self) {
        self.0.clear();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_key_unused_for_longest_is_forgotten() {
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
