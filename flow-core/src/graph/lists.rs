//! Adjacency lists in compressed sparse row form.

use std::ops::Range;

use crate::model::TaskIndex;

/// One list of node indices for each node.
#[derive(Clone, Debug, Default)]
pub struct Lists<T = TaskIndex> {
    /// The offset in `items` of each list, followed by the total length.
    pub(super) starts: Vec<u32>,
    /// The concatenation of all lists.
    pub items: Vec<T>,
}

impl<T: Copy + Default> Lists<T> {
    /// Groups `(list, item)` pairs, preserving their order.
    pub fn group(list_count: usize, pairs: impl Iterator<Item = (u32, T)> + Clone) -> Self {
        Self::sort_by_list(list_count, pairs.clone().map(|(list, _)| list), pairs)
    }

    /// A counting sort. `keys` yields the list index of each element of `pairs`, in any order.
    #[inline]
    fn sort_by_list(
        list_count: usize,
        keys: impl Iterator<Item = u32>,
        pairs: impl Iterator<Item = (u32, T)>,
    ) -> Self {
        let mut starts = vec![0u32; list_count + 2];
        let sizes = &mut starts[2..];
        keys.for_each(|list| sizes[list as usize] += 1);
        let item_count = sizes.iter_mut().fold(0, |sum, size| {
            *size += sum;
            *size
        });
        let mut items = vec![T::default(); item_count as usize];
        let cursors = &mut starts[1..];
        let slots = &mut items[..];
        pairs.for_each(move |(list, item)| {
            slots[cursors[list as usize] as usize] = item;
            cursors[list as usize] += 1;
        });
        starts.pop();
        Self { starts, items }
    }
}

impl Lists {
    /// For each node, the lists that contain the node.
    pub(super) fn transpose(&self) -> Self {
        let pairs = self.iter_pairs().map(|(list, item)| (item.0, list));
        Self::sort_by_list(self.starts.len() - 1, self.items.iter().map(|item| item.0), pairs)
    }

    /// Every `(list, item)` pair.
    pub fn iter_pairs(&self) -> impl Iterator<Item = (TaskIndex, TaskIndex)> + Clone {
        let lists =
            self.starts.array_windows().map(|&[start, end]| &self.items[start as usize..end as usize]);
        lists
            .enumerate()
            .flat_map(|(list, items)| items.iter().map(move |&item| (TaskIndex(list as u32), item)))
    }

    /// The length of each list.
    #[inline]
    pub fn iter_lengths(&self) -> impl Iterator<Item = u32> {
        self.starts.array_windows().map(|[start, end]| end - start)
    }

    /// The range of `list` in `items`.
    #[inline]
    pub fn get_range(&self, list: TaskIndex) -> Range<usize> {
        self.starts[list] as usize..self.starts[list.to_usize() + 1] as usize
    }

    /// The elements of `list`.
    #[inline]
    pub fn get(&self, list: TaskIndex) -> &[TaskIndex] {
        &self.items[self.get_range(list)]
    }
}
