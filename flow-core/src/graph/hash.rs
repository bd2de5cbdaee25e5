//! A hash function and a hash table for `const fn`. Keys are compared only by their 64-bit hashes.

/// Continues the hash `seed` (initially 0) over `bytes`. Stored fingerprints depend on the result.
///
/// Reads a word at a time and avoids calls, because const evaluation is slow.
#[inline]
pub const fn hash(seed: u64, mut bytes: &[u8]) -> u64 {
    macro_rules! mix {
        ($hash:expr, $word:expr) => {{
            let wide = ($hash ^ 0x243f_6a88_85a3_08d3) as u128 * 0x9e37_79b9_7f4a_7c15;
            let wide = (wide as u64 ^ (wide >> 64) as u64 ^ $word) as u128 * 0xd134_2543_de82_ef95;
            wide as u64 ^ (wide >> 64) as u64
        }};
    }
    let mut hash = seed ^ bytes.len() as u64;
    let mut tail = 0;
    while let [a, b, c, d, e, f, g, h, rest @ ..] = bytes {
        hash = mix!(hash, u64::from_le_bytes([*a, *b, *c, *d, *e, *f, *g, *h]));
        bytes = rest;
    }
    while let [byte, rest @ ..] = bytes {
        tail = tail << 8 | *byte as u64;
        bytes = rest;
    }
    mix!(hash, tail)
}

/// Maps hashes to indices by open addressing in zeroed words. A slot is the key (two words) and the value plus one.
pub(super) struct HashTable<'a>(pub &'a mut [u32]);

impl HashTable<'_> {
    /// The word count needed for `entry_count` entries.
    pub const fn count_words(entry_count: usize) -> usize {
        3 * (2 * entry_count + 1)
    }

    /// Inserts `value` if `key` is absent. Returns the value under `key`.
    #[inline]
    pub const fn get_or_insert(&mut self, key: u64, value: u32) -> u32 {
        let slot = self.find_slot(key);
        if self.0[slot + 2] == 0 {
            self.0[slot] = key as u32;
            self.0[slot + 1] = (key >> 32) as u32;
            self.0[slot + 2] = value + 1;
        }
        self.0[slot + 2] - 1
    }

    pub const fn get(&self, key: u64) -> Option<u32> {
        self.0[self.find_slot(key) + 2].checked_sub(1)
    }

    #[inline]
    const fn find_slot(&self, key: u64) -> usize {
        let mut slot = 3 * (((key >> 32) * (self.0.len() / 3) as u64) >> 32) as usize;
        while self.0[slot + 2] != 0 && (self.0[slot] != key as u32 || self.0[slot + 1] != (key >> 32) as u32)
        {
            slot = if slot + 3 == self.0.len() { 0 } else { slot + 3 };
        }
        slot
    }
}
