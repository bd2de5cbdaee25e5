//! Hash functions, and a table keyed by their results.
//!
//! Stores contain these hashes: a change to a function makes every stored Rust task count as changed.

pub const INITIAL_HASH: u64 = 0xcbf2_9ce4_8422_2325;

/// FNV-1a of `bytes[start..end]`.
pub const fn hash_range(bytes: &[u8], mut start: usize, end: usize) -> u64 {
    let mut hash = INITIAL_HASH;
    while start < end {
        hash = (hash ^ bytes[start] as u64).wrapping_mul(0x0100_0000_01b3);
        start += 1;
    }
    hash
}

pub const fn hash_text(text: &str) -> u64 {
    hash_range(text.as_bytes(), 0, text.len())
}

/// Appends `value` to `hash`. The result depends on the order of calls.
#[inline(always)]
pub const fn mix_hash(hash: u64, value: u64) -> u64 {
    let product = (hash ^ value).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    (product ^ (product >> 29)).wrapping_mul(0xbf58_476d_1ce4_e5b9) ^ (hash >> 7)
}

/// Hashes a file's content, eight bytes at a time.
pub fn hash_content(bytes: &[u8]) -> u64 {
    let (words, remainder) = bytes.as_chunks();
    let mut hash = mix_hash(hash_range(remainder, 0, remainder.len()), bytes.len() as u64);
    for word in words {
        hash = mix_hash(hash, u64::from_le_bytes(*word));
    }
    hash
}

/// Maps a hash to a list of indices, by open addressing. Unoptimised, a lookup in the standard `HashMap`
/// takes several times as long, and the analysis does one for each identifier.
#[derive(Default)]
pub struct IndexTable {
    slots: Box<[Slot]>,
    key_count: usize,
}

type Slot = Option<(u64, Vec<usize>)>;

impl IndexTable {
    pub fn find_list(&self, key: u64) -> Option<&[usize]> {
        if self.key_count == 0 {
            return None;
        }
        match &self.slots[self.find_slot(key)] {
            Some((_, list)) => Some(list),
            None => None,
        }
    }

    pub fn get_list(&self, key: u64) -> &[usize] {
        self.find_list(key).unwrap_or(&[])
    }

    /// Returns the list of `key`, and creates it if it is absent.
    pub fn get_list_mut(&mut self, key: u64) -> &mut Vec<usize> {
        if self.key_count * 2 >= self.slots.len() {
            let larger = vec![None; (self.slots.len() * 4).max(64)].into();
            for (key, list) in std::mem::replace(&mut self.slots, larger).into_iter().flatten() {
                self.slots[self.find_slot(key)] = Some((key, list));
            }
        }
        let slot = &mut self.slots[self.find_slot(key)];
        self.key_count += usize::from(slot.is_none());
        &mut slot.get_or_insert((key, Vec::new())).1
    }

    pub fn iter_lists(&self) -> impl Iterator<Item = &(u64, Vec<usize>)> {
        self.slots.iter().flatten()
    }

    fn find_slot(&self, key: u64) -> usize {
        let mask = self.slots.len() - 1;
        let mut index = (key ^ (key >> 32)) as usize & mask;
        while matches!(self.slots[index], Some((other, _)) if other != key) {
            index = (index + 1) & mask;
        }
        index
    }
}
