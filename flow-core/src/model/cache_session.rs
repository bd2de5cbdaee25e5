//! The storage of cache entries, as one run sees it.

use super::digest::Digest;

/// One run's access to the cache. Every method may block. A storage failure must not fail the run, so it
/// counts as a miss, a granted claim or a lost entry.
pub trait CacheSession: Send + Sync {
    /// A random value that every key includes, so that a stored digest of a secret is salted.
    fn get_salt(&self) -> Digest;

    /// Returns the `NewEntry::body` stored under `key`, and counts the entry as used.
    fn load_body(&self, key: &Digest) -> Option<Vec<u8>>;

    /// Returns the `NewEntry::inputs` of the most recently stored entry of `series`.
    fn load_latest_inputs(&self, series: &Digest) -> Option<Vec<u8>>;

    /// Claims `key`, unless a live session has claimed it, which may be this one. After a claim,
    /// `load_body` sees everything that was committed before the previous claim was released.
    fn try_claim(&self, key: &Digest) -> bool;

    /// Stores `entries`, each of which replaces any entry with its key, and then releases `claims`.
    fn commit_entries(&self, entries: Vec<NewEntry>, claims: &[Digest]);

    /// Releases every claim, and records which entries were used. Afterwards the cache appears empty.
    fn end_session(&self);
}

/// An entry to store. Its bytes are opaque to the storage.
pub struct NewEntry {
    pub key: Digest,
    /// Identifies the task or item, whatever its inputs. `None` for an auxiliary entry, which is not listed.
    pub series: Option<Digest>,
    pub task_id: String,
    /// The item's index in the run that stores the entry.
    pub item: Option<u32>,
    /// What a hit needs.
    pub body: Vec<u8>,
    /// What the causes of a later miss need.
    pub inputs: Vec<u8>,
}
