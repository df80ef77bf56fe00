//! A size-bounded cache that evicts idle entries.

use std::{
    hash::Hash,
    sync::Mutex,
    time::{Duration, Instant},
};

use foldhash::HashMap;

use super::lock_ignoring_poison;

const IDLE_TIMEOUT: Duration = Duration::from_secs(300);

/// An LRU cache with a total weight of at most `capacity`. The newest entry may exceed it.
pub struct WeightedLruCache<K, V> {
    capacity: usize,
    entries: Mutex<HashMap<K, LruEntry<V>>>,
}

struct LruEntry<V> {
    value: V,
    weight: usize,
    last_used_at: Instant,
}

impl<K: Hash + Eq + Clone, V> WeightedLruCache<K, V> {
    pub fn new(capacity: usize) -> Self {
        Self { capacity, entries: Mutex::default() }
    }

    pub fn get(&self, key: &K) -> Option<V>
    where
        V: Clone,
    {
        let mut entries = lock_ignoring_poison(&self.entries);
        let entry = entries.get_mut(key)?;
        entry.last_used_at = Instant::now();
        Some(entry.value.clone())
    }

    pub fn remove(&self, key: &K) -> Option<V> {
        lock_ignoring_poison(&self.entries).remove(key).map(|entry| entry.value)
    }

    pub fn insert(&self, key: K, value: V, weight: usize) {
        self.remove(&key);
        self.evict_to_fit(weight);
        lock_ignoring_poison(&self.entries)
            .insert(key, LruEntry { value, weight, last_used_at: Instant::now() });
    }

    pub fn evict_idle(&self) {
        lock_ignoring_poison(&self.entries)
            .retain(|_, entry| entry.last_used_at.elapsed() < IDLE_TIMEOUT);
    }

    /// Evicts idle entries, then the least recently used, until an entry of `weight` fits.
    pub fn evict_to_fit(&self, weight: usize) {
        self.evict_idle();
        let mut entries = lock_ignoring_poison(&self.entries);
        let mut total_weight = weight + entries.values().map(|entry| entry.weight).sum::<usize>();
        while total_weight > self.capacity {
            let oldest_key = entries
                .iter()
                .min_by_key(|(_, entry)| entry.last_used_at)
                .map(|(key, _)| key.clone());
            let Some(evicted) = oldest_key.and_then(|key| entries.remove(&key)) else { break };
            total_weight -= evicted.weight;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::WeightedLruCache;

    #[test]
    fn evicts_least_recently_used_and_retains_newest() {
        let cache = WeightedLruCache::new(10);
        cache.insert('a', 1, 4);
        cache.insert('b', 2, 4);
        cache.get(&'a');
        cache.insert('c', 3, 4);
        assert_eq!(['a', 'b', 'c'].map(|key| cache.get(&key)), [Some(1), None, Some(3)]);
        cache.insert('d', 4, 99);
        cache.evict_idle();
        assert_eq!(['a', 'c', 'd'].map(|key| cache.get(&key)), [None, None, Some(4)]);
    }
}
