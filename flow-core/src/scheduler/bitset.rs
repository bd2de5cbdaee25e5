//! A hierarchical bitset, which finds the next member in logarithmic time.

/// A bit above level 0 is set if the corresponding word of the level below is nonzero.
pub(super) struct Bitset {
    words: Vec<u64>,
    /// The offset of each level in `words`. Six levels cover every `u32`.
    level_offsets: [u32; 7],
    depth: usize,
}

impl Bitset {
    /// Creates an empty set for the numbers below `len`.
    pub fn new(mut len: u32) -> Self {
        let mut level_offsets = [0; 7];
        let mut depth = 0;
        while depth == 0 || len > 1 {
            len = len.div_ceil(64);
            // The spare word lets `take_from` look one past the end.
            level_offsets[depth + 1] = level_offsets[depth] + len + 1;
            depth += 1;
        }
        Self { words: vec![0; level_offsets[depth] as usize], level_offsets, depth }
    }

    #[inline]
    fn get_word(&mut self, level: usize, bit: u32) -> &mut u64 {
        &mut self.words[(self.level_offsets[level] + bit / 64) as usize]
    }

    pub fn contains(&self, bit: u32) -> bool {
        self.words[bit as usize / 64] & 1 << (bit % 64) != 0
    }

    #[inline(always)]
    pub fn insert(&mut self, bit: u32) {
        let word = &mut self.words[bit as usize / 64];
        if std::mem::replace(word, *word | 1 << (bit % 64)) == 0 {
            self.set_summary_bits(bit / 64);
        }
    }

    /// Records in the upper levels that word number `bit` of level 0 became nonzero.
    fn set_summary_bits(&mut self, mut bit: u32) {
        for level in 1..self.depth {
            let word = self.get_word(level, bit);
            if std::mem::replace(word, *word | 1 << (bit % 64)) != 0 {
                return;
            }
            bit /= 64;
        }
    }

    /// Returns whether `bit` was a member.
    #[inline(always)]
    pub fn remove(&mut self, bit: u32) -> bool {
        let word = &mut self.words[bit as usize / 64];
        let before = std::mem::replace(word, *word & !(1 << (bit % 64)));
        if before == 1 << (bit % 64) {
            self.clear_summary_bits(bit / 64);
        }
        before & 1 << (bit % 64) != 0
    }

    fn clear_summary_bits(&mut self, mut bit: u32) {
        for level in 1..self.depth {
            let word = self.get_word(level, bit);
            *word &= !(1 << (bit % 64));
            if *word != 0 {
                return;
            }
            bit /= 64;
        }
    }

    /// Removes and returns the smallest member that is at least `bit`.
    #[inline(always)]
    pub fn take_from(&mut self, bit: u32) -> Option<u32> {
        let rest = self.words[bit as usize / 64] >> (bit % 64);
        let minimum =
            if rest != 0 { bit + rest.trailing_zeros() } else { self.find_from_word(bit / 64 + 1)? };
        self.remove(minimum);
        Some(minimum)
    }

    fn find_from_word(&mut self, mut bit: u32) -> Option<u32> {
        for level in 1..self.depth {
            let rest = *self.get_word(level, bit) >> (bit % 64);
            if rest != 0 {
                bit += rest.trailing_zeros();
                for below in (0..level).rev() {
                    bit = bit * 64 + self.get_word(below, bit * 64).trailing_zeros();
                }
                return Some(bit);
            }
            bit = bit / 64 + 1;
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::Bitset;

    #[test]
    fn agrees_with_a_btree_set() {
        let mut random = fastrand::Rng::with_seed(1);
        for len in [1, 63, 64, 65, 4096, 4097, 300_000] {
            let mut set = Bitset::new(len);
            let mut model = BTreeSet::new();
            for _ in 0..3000 {
                let bit = random.u32(..len);
                match random.u8(..4) {
                    0 => assert_eq!(set.remove(bit), model.remove(&bit)),
                    1 => {
                        let minimum = model.range(bit..).next().copied();
                        assert_eq!(set.take_from(bit), minimum.and_then(|minimum| model.take(&minimum)));
                    }
                    _ => {
                        set.insert(bit);
                        model.insert(bit);
                    }
                }
            }
        }
    }
}
