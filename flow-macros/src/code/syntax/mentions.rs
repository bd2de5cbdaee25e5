//! What the tokens of an item can refer to.

use std::ops::Range;

#[derive(Clone, Copy, PartialEq)]
pub enum Usage {
    Path,
    /// A field's name or a local variable, which cannot be a function.
    NonFunction,
    /// A method, a field or an associated item.
    Member,
    MacroCall,
    /// The path of a `use`, which can be in any namespace.
    Import,
    /// A path in an attribute. A module stands for its items, as in `#[serde(with = "module")]`.
    Attribute,
    /// An argument of a macro, which may use it as any segment of any path.
    MacroArgument,
}

pub struct Mention {
    /// The hash of the path and the usage.
    pub key: u64,
    pub usage: Usage,
    /// The index of the first token.
    pub token: usize,
    /// A range of `Mentions::segments`.
    pub segments: Range<usize>,
}

#[derive(Default)]
pub struct Mentions {
    pub paths: Vec<Mention>,
    pub segments: Vec<u64>,
    /// The indices of `cfg`, `env!`, `include!` and other names whose value is outside the source file.
    pub directives: Vec<usize>,
    /// The indices of the strings that a macro or an attribute may read as the name of a file.
    pub file_names: Vec<usize>,
    /// Whether the item can call a trait's method without naming the trait.
    pub has_member_access: bool,
    /// Whether the item contains a `mod`, in which paths have another meaning.
    pub has_nested_module: bool,
    /// Whether such a `mod` is in a file of its own, which is not indexed.
    pub has_module_file: bool,
    pub has_import: bool,
}
