//! Writes the reference graph in the format that `flow-runtime/src/define/code_graph.rs` reads.

use std::fmt::Write;
use std::path::Path;

use super::hash::hash_text;
use super::index::{Index, ItemId};

pub struct FragmentWriter {
    index: Index,
    /// The node index of each item that is in a fragment. Numbering in order of use keeps the fragments,
    /// and the compiler's cached work on them, the same after an edit to unreachable code.
    node_indices: Vec<Option<usize>>,
    node_count: usize,
}

impl FragmentWriter {
    pub fn new(index: Index) -> Self {
        Self { index, node_indices: Vec::new(), node_count: 0 }
    }

    /// Returns `None` if no module has a function `name` at `line` of `path`.
    pub fn write_fragment(&mut self, name: &str, is_call: bool, path: &Path, line: usize) -> Option<String> {
        let roots = match is_call {
            true => self.index.find_condition_roots(name, path, line)?,
            false => self.index.find_task_roots(name, path, line)?,
        };
        let compilation = &self.index.compilation;
        let mut text =
            format!("{:x} ", hash_text(&format!("{} {}", compilation.crate_name, compilation.metadata)));
        let mut pending = Vec::new();
        self.write_edges(&roots, &mut pending, &mut text);
        while let Some((item, node_index)) = pending.pop() {
            let edges = self.index.list_edges(item);
            let location_hash = self.index.items[item].location_hash as u32;
            _ = match self.index.hash_item(item) {
                Some(hash) => write!(text, "\n{node_index} {hash:x} {location_hash:x} "),
                None => write!(text, "\n{node_index} ? 0 "),
            };
            self.write_edges(&edges, &mut pending, &mut text);
            text.push(' ');
            text.push_str(&self.index.items[item].name);
        }
        Some(text)
    }

    /// Appends the node indices of `items` to `text`, and adds the items that had none to `pending`.
    fn write_edges(&mut self, items: &[ItemId], pending: &mut Vec<(ItemId, usize)>, text: &mut String) {
        if self.node_indices.len() < self.index.items.len() {
            self.node_indices.resize(self.index.items.len(), None);
        }
        for &item in items {
            let node_index = *self.node_indices[item].get_or_insert_with(|| {
                pending.push((item, self.node_count));
                self.node_count += 1;
                self.node_count - 1
            });
            _ = write!(text, "{node_index},");
        }
    }
}
