//! Finds the `when` closure of a call entry in a `flow!`.

use std::ops::Range;
use std::path::Path;

use super::model::{Content, Index, ItemId, ItemKind};
use crate::code::hash::hash_text;
use crate::code::syntax::items::parse_item;
use crate::code::syntax::lexer::SourceFile;
use crate::code::syntax::symbols::*;

impl Index {
    /// As `find_task_roots`, for the condition of the call `name`. The closure becomes an item of its own,
    /// since the whole `flow!` reaches every task that it lists.
    pub fn find_condition_roots(&mut self, name: &str, path: &Path, line: usize) -> Option<Vec<ItemId>> {
        let invocation = *self.find_task_roots(name, path, line)?.first()?;
        let (file, range) = self.get_tokens(invocation)?;
        let keyword = parse_item(&file, range.start, range.end).keyword;
        let arguments = (keyword..range.end).find(|&index| file.tokens[index].is_open())?;
        let is_entry = |&index: &usize| file.get_text(index) == name && file.find_line(index) == line;
        let entry = file.iter_siblings(file.get_contents(arguments)).find(is_entry)?;
        let closure = find_closure(&file, file.get_contents(entry + 1))?;
        let module = self.items[invocation].module;
        let item = self.add_item(
            module,
            ItemKind::Function,
            format!("when of {name}"),
            Content::Tokens(file, closure),
        );
        Some([vec![item], self.unowned_items.clone()].concat())
    }
}

/// The tokens of the value of `when` in `body`.
fn find_closure(file: &SourceFile, body: Range<usize>) -> Option<Range<usize>> {
    let tokens = &file.tokens;
    let is_key = |index: usize| {
        matches!(tokens[index - 1].code, COMMA | OPEN_BRACE)
            && tokens[index].is_identifier()
            && tokens[index + 1].code == COLON
    };
    let mut siblings = file.iter_siblings(body.clone());
    let start = siblings.find(|&index| is_key(index) && tokens[index].code == hash_text("when"))? + 2;
    // The parameters look like keys, so the search for the next key begins after them.
    let is_pipe = |index: &usize| matches!(tokens[*index].code, PIPE | DOUBLE_PIPE);
    if tokens[siblings.find(is_pipe)?].code == PIPE {
        siblings.find(is_pipe)?;
    }
    Some(start..siblings.find(|&index| is_key(index)).unwrap_or(body.end))
}
