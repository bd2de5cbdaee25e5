//! The task ids of a graph, in one allocation.

use std::fmt::{Display, Write};

use super::hash::hash;
use crate::model::TaskIndex;

/// The task id of each node.
#[derive(Debug, Default)]
pub struct Ids {
    text: String,
    ends: Vec<u32>,
}

impl Ids {
    #[inline]
    pub fn push(&mut self, id: impl Display) {
        write!(self.text, "{id}").expect("the `Display` impl of a task id returned an error");
        self.ends.push(self.text.len().try_into().expect("the ids of a flow fit in 4 GB"));
    }

    /// Keeps only the first `len` ids.
    #[inline]
    pub fn truncate(&mut self, len: usize) {
        if len < self.ends.len() {
            self.ends.truncate(len);
            self.text.truncate(self.ends.last().map_or(0, |&end| end as usize));
        }
    }

    #[inline]
    pub const fn get(&self, node: TaskIndex) -> &str {
        let ends = self.ends.as_slice();
        let node = node.to_usize();
        let start = if node == 0 { 0 } else { ends[node - 1] };
        self.text.as_str().split_at(ends[node] as usize).0.split_at(start as usize).1
    }

    pub(super) fn compute_hashes(&self) -> Vec<u64> {
        let text = self.text.as_bytes();
        let mut start = 0;
        let hash_id = |&end: &u32| hash(0, &text[std::mem::replace(&mut start, end) as usize..end as usize]);
        self.ends.iter().map(hash_id).collect()
    }

    pub(super) fn shrink_to_fit(&mut self) {
        self.text.shrink_to_fit();
        self.ends.shrink_to_fit();
    }
}
