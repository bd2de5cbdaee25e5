//! Lists, clears and limits the cache of a store.

use flow_store::{CacheEntry, CacheFilter, DEFAULT_CACHE_LIMIT};

use crate::error::Result;
use crate::service::Service;

impl Service {
    /// The entries that match `filter`, most recently used first. Does not create the store.
    pub fn list_cache_entries(&self, filter: &CacheFilter) -> Result<Vec<CacheEntry>> {
        let Some(store) = self.open_existing_store()? else { return Ok(Vec::new()) };
        Ok(store.list_cache_entries(filter)?)
    }

    /// Removes the entries that match `filter`, and returns their count. Runs keep their results.
    pub fn clear_cache(&self, filter: &CacheFilter) -> Result<u64> {
        let Some(store) = self.open_existing_store()? else { return Ok(0) };
        Ok(store.clear_cache(filter)?)
    }

    /// The size in bytes above which entries are evicted.
    pub fn get_cache_limit(&self) -> Result<u64> {
        let Some(store) = self.open_existing_store()? else { return Ok(DEFAULT_CACHE_LIMIT) };
        Ok(store.get_cache_limit()?)
    }

    /// Stores the limit for every later run. Creates the store.
    pub fn set_cache_limit(&self, max_bytes: u64) -> Result<()> {
        Ok(self.open_or_create_store()?.set_cache_limit(max_bytes)?)
    }
}
