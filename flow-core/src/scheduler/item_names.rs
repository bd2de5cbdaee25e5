//! The names of items, which the driver supplies.

use std::collections::BTreeMap;

use crate::model::{ItemIndex, UnitIndex};

/// The names of the items of one list, in one buffer. An empty name is the absence of one.
#[derive(Default)]
pub struct ListNames {
    text: String,
    /// By item: the offset and the length of the name in `text`.
    spans: Vec<(usize, usize)>,
}

impl ListNames {
    /// Sets the name of `item`.
    pub fn insert(&mut self, item: ItemIndex, name: &str) {
        if self.get(item).unwrap_or_default() != name {
            self.spans.resize(self.spans.len().max(item.to_usize() + 1), (0, 0));
            self.spans[item] = (self.text.len(), name.len());
            self.text.push_str(name);
        }
    }

    /// Returns the name of `item`.
    pub fn get(&self, item: ItemIndex) -> Option<&str> {
        let &(offset, len) = self.spans.get(item.to_usize())?;
        (len > 0).then(|| &self.text[offset..][..len])
    }
}

/// By the unit that has the list.
pub type ItemNames = BTreeMap<UnitIndex, ListNames>;
