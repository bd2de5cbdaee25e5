//! Flattens a `use` tree.

use std::ops::Range;

use super::lexer::SourceFile;
use super::symbols::{AS, OPEN_BRACE, SELF, STAR};

/// One imported name or glob.
pub struct UseLeaf {
    /// The token index of each segment, without a final `self` or `*`.
    pub segments: Vec<usize>,
    /// The token index of the name that it binds, or `None` for a glob.
    pub binding: Option<usize>,
}

/// `range` holds the tokens between `use` and `;`.
pub fn flatten_use_tree(file: &SourceFile, range: Range<usize>) -> Vec<UseLeaf> {
    let mut leaves = Vec::new();
    append_leaves(file, range, Vec::new(), &mut leaves);
    leaves
}

fn append_leaves(
    file: &SourceFile,
    range: Range<usize>,
    mut segments: Vec<usize>,
    leaves: &mut Vec<UseLeaf>,
) {
    for index in range {
        let token = &file.tokens[index];
        match token.code {
            OPEN_BRACE => {
                for entry in file.split_entries(file.get_contents(index)) {
                    append_leaves(file, entry, segments.clone(), leaves);
                }
                return;
            }
            STAR => return leaves.push(UseLeaf { segments, binding: None }),
            AS => return leaves.push(UseLeaf { segments, binding: Some(index + 1) }),
            SELF if !segments.is_empty() => {}
            _ if token.is_identifier() => segments.push(index),
            _ => {}
        }
    }
    if let Some(&last) = segments.last() {
        leaves.push(UseLeaf { segments, binding: Some(last) });
    }
}
