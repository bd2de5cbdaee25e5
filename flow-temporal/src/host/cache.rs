//! A least-recently-used cache that is bounded by the total weight of its entries.

use std::sync::{Mutex, PoisonError};

use lru::LruCache;

/// Each value with its weight.
type Entries<T> = LruCache<String, (T, u64)>;

pub struct WeightedCache<T> {
    capacity: u64,
    /// The total weight, and the entries.
    state: Mutex<(u64, Entries<T>)>,
}

impl<T: Clone> WeightedCache<T> {
    pub fn new(capacity: u64) -> Self {
        Self { capacity, state: Mutex::new((0, LruCache::unbounded())) }
    }

    /// A value whose `weight` exceeds the capacity is not cached, and evicts nothing.
    pub fn get_or_insert(&self, key: &str, weight: u64, create_value: impl FnOnce() -> T) -> T {
        if weight > self.capacity {
            return create_value();
        }
        let (total_weight, entries) = &mut *self.state.lock().unwrap_or_else(PoisonError::into_inner);
        let create_entry = || {
            *total_weight += weight;
            (create_value(), weight)
        };
        let value = entries.get_or_insert_ref(key, create_entry).0.clone();
        while *total_weight > self.capacity
            && let Some((_, (_, evicted_weight))) = entries.pop_lru()
        {
            *total_weight -= evicted_weight;
        }
        value
    }
}

#[test]
fn evicts_the_least_recently_used_entry() {
    let cache = WeightedCache::new(10);
    for key in ["a", "b", "a", "c"] {
        cache.get_or_insert(key, 4, || "first");
    }
    cache.get_or_insert("too large", 11, || "first");
    let values = ["a", "c", "too large", "b"].map(|key| cache.get_or_insert(key, 0, || "second"));
    assert_eq!(values, ["first", "first", "second", "second"]);
}
