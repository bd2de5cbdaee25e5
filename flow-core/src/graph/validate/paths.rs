//! Normalises and measures the paths in `reads` and `writes`.

use super::outline::Outline;
use crate::graph::const_for::const_for;

/// Path components beyond this depth are ignored.
pub(super) const MAX_DEPTH: usize = 63;

/// A path with `.` and `..` resolved.
pub(super) struct Components<'a> {
    pub is_absolute: bool,
    /// The number of leading `..`.
    pub parent_count: usize,
    pub names: [&'a [u8]; MAX_DEPTH],
    pub depth: usize,
}

impl<'a> Components<'a> {
    pub const EMPTY: Self = Self { is_absolute: false, parent_count: 0, names: [&[]; _], depth: 0 };

    /// Replaces the contents with those of `path`.
    pub const fn parse_path(&mut self, path: &'a str) {
        let mut rest = path.as_bytes();
        self.is_absolute = matches!(rest, [b'/' | b'\\', ..]);
        self.parent_count = 0;
        self.depth = 0;
        while !rest.is_empty() {
            let mut len = 0;
            while len < rest.len() && rest[len] != b'/' && rest[len] != b'\\' {
                len += 1;
            }
            match rest.split_at(len).0 {
                b"" | b"." => {}
                b".." if self.depth > 0 => self.depth -= 1,
                b".." => self.parent_count += 1,
                name if self.depth < MAX_DEPTH => {
                    self.names[self.depth] = name;
                    self.depth += 1;
                }
                _ => {}
            }
            rest = rest.split_at(if len < rest.len() { len + 1 } else { len }).1;
        }
    }
}

/// The index of the first glob metacharacter in `text`.
pub(super) const fn find_wildcard(text: &[u8]) -> Option<usize> {
    const_for!(index in 0, text.len() => {
        if matches!(text[index], b'*' | b'?' | b'[' | b'{') {
            return Some(index);
        }
    });
    None
}

/// The totals over a list of paths that bound the memory of the conflict search.
#[derive(Clone, Copy)]
pub(crate) struct PathSize {
    /// Counts the root of each path too.
    component_count: usize,
    byte_count: usize,
    /// Bit `n` is set if the first wildcard of some path is `n` bytes into its component. Never bit 0.
    pub(super) stem_lengths: u64,
}

impl PathSize {
    pub const ZERO: Self = Self { component_count: 0, byte_count: 0, stem_lengths: 0 };

    pub(super) const fn add_paths(&mut self, paths: &[&str]) {
        const_for!(path in 0, paths.len() => {
            let bytes = paths[path].as_bytes();
            let mut start = 0;
            let mut has_wildcard = false;
            self.component_count += 2;
            self.byte_count += bytes.len();
            const_for!(index in 0, bytes.len() => {
                match bytes[index] {
                    b'/' | b'\\' => {
                        self.component_count += 1;
                        start = index + 1;
                    }
                    b'*' | b'?' | b'[' | b'{' if !has_wildcard => {
                        has_wildcard = true;
                        self.stem_lengths |= 1u64.unbounded_shl((index - start) as u32) & !1;
                    }
                    _ => {}
                }
            });
        });
    }

    /// An upper bound on the number of prefixes: one for each component, and for each stem of one.
    pub(crate) const fn count_prefixes(&self) -> usize {
        let stem_count = self.component_count * self.stem_lengths.count_ones() as usize;
        self.component_count + if stem_count < self.byte_count { stem_count } else { self.byte_count }
    }
}

impl Outline<'_> {
    pub(crate) const fn measure_paths(&self) -> PathSize {
        let mut has_paths = false;
        const_for!(index in 0, self.options.len() => {
            has_paths |= self.options[index].reads.len() + self.options[index].writes.len() > 0;
        });
        let mut size = PathSize::ZERO;
        const_for!(member in 0, if has_paths { self.members.len() } else { 0 } => {
            size.add_paths(self.get_options(member).reads);
            size.add_paths(self.get_options(member).writes);
        });
        size
    }
}
