//! Queues that keep only their most recent items.

use std::collections::VecDeque;

/// Appends an item, and removes the oldest items beyond `limit`. Returns how many were removed.
pub fn push_bounded<T>(queue: &mut VecDeque<T>, item: T, limit: usize) -> usize {
    queue.push_back(item);
    queue.drain(..queue.len().saturating_sub(limit)).count()
}
