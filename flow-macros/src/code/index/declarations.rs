//! Adds single items, attributes, imports and impls to the index.

use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use super::model::{Content, Import, Index, ItemId, ItemKind, ModuleId};
use crate::code::hash::{INITIAL_HASH, mix_hash};
use crate::code::syntax::imports::{UseLeaf, flatten_use_tree};
use crate::code::syntax::items::{ItemSyntax, format_tokens, parse_impl_header, split_items};
use crate::code::syntax::lexer::SourceFile;
use crate::code::syntax::symbols::*;
use crate::code::syntax::token_hash::hash_tokens;

/// Where items are being loaded.
#[derive(Clone)]
pub struct Location {
    pub module: ModuleId,
    pub file: Arc<SourceFile>,
    /// The directory of the files of child modules.
    pub child_directory: PathBuf,
    /// The directory that `#[path]` is relative to.
    pub path_directory: PathBuf,
    /// The canonical paths of the files that are being loaded, which detect a circular `mod`.
    pub open_files: Vec<PathBuf>,
    /// Whether the compiler may have skipped these items.
    pub is_conditional: bool,
    /// The predicates of the enclosing `cfg_select!` or `cfg_if!`.
    pub guards: Vec<ItemId>,
}

pub fn add_item(
    index: &mut Index,
    location: &Location,
    kind: ItemKind,
    name: String,
    range: Range<usize>,
) -> ItemId {
    let item =
        index.add_item(location.module, kind, name, Content::Tokens(location.file.clone(), range.clone()));
    index.modules[location.module].items.push(item);
    if !location.guards.is_empty() {
        index.items[item].links.clone_from(&location.guards);
    }
    let keywords = &location.file.impl_and_dyn_indices;
    let keywords = keywords[keywords.partition_point(|keyword| *keyword < range.start)..].iter();
    index
        .impl_and_dyn_keywords
        .extend(keywords.take_while(|keyword| **keyword < range.end).map(|keyword| (item, *keyword)));
    item
}

/// Adds an item for each attribute that can affect a result, of a module, an import or an invocation.
pub fn add_attributes(index: &mut Index, location: &Location, syntax: &ItemSyntax) -> Vec<ItemId> {
    let file = &location.file;
    let is_significant = |code: u64| !is_inert_attribute(code) && !matches!(code, PATH | MACRO_USE);
    let brackets = syntax.attributes.iter().filter(|bracket| is_significant(file.tokens[*bracket + 1].code));
    let add = |&bracket: &usize| {
        let start = bracket - if file.tokens[bracket - 1].code == BANG { 2 } else { 1 };
        let name = format!("#[{}]", file.get_text(bracket + 1));
        add_item(index, location, ItemKind::Attribute, name, start..file.tokens[bracket].next)
    };
    brackets.map(add).collect()
}

pub fn has_macro_use(file: &SourceFile, syntax: &ItemSyntax) -> bool {
    file.tokens[syntax.range.start..syntax.attributes_end].iter().any(|token| token.code == MACRO_USE)
}

pub fn load_imports(index: &mut Index, location: &Location, syntax: &ItemSyntax) {
    let file = &*location.file;
    let module = location.module;
    let is_extern_crate = file.tokens[syntax.keyword].code == EXTERN;
    let links = [add_attributes(index, location, syntax), location.guards.clone()].concat();
    let tree = syntax.keyword + 1 + usize::from(is_extern_crate)..syntax.range.end;
    for UseLeaf { segments, binding } in flatten_use_tree(file, tree) {
        let (Some(&first), Some(&last)) = (segments.first(), segments.last()) else { continue };
        let path: Vec<_> = segments.iter().map(|segment| file.tokens[*segment].code).collect();
        let name = match binding.map(|binding| file.get_text(binding)) {
            Some("_") => format!("use {} as _", file.get_text(last)),
            Some(name) => format!("use {name}"),
            None => format!("use {}::*", file.get_text(last)),
        };
        let content = Content::Hash(path.iter().copied().fold(INITIAL_HASH, mix_hash));
        let item = index.add_item(module, ItemKind::Import(index.imports.len()), name, content);
        index.items[item].links.clone_from(&links);
        index.items[item].is_public = syntax.is_public;
        index.items[item].is_in_prelude = is_extern_crate && index.modules[module].parent.is_none();
        let binding = binding.map(|binding| file.tokens[binding].code);
        if let Some(binding) = binding {
            index.definitions.get_list_mut(binding).push(item);
        }
        if has_macro_use(file, syntax) {
            index.modules[module].guards.push(item);
        }
        index.modules[module].items.push(item);
        index.modules[module].imports.push(index.imports.len());
        let first_segment = file.get_text(first).into();
        let last_segment = file.get_text(last).into();
        index.imports.push(Import { item, path, first_segment, last_segment, binding, targets: Vec::new() });
    }
}

/// Each member is an item, so that a cause can name it and the order of members does not count.
pub fn load_impl(index: &mut Index, location: &Location, syntax: &ItemSyntax) {
    let file = &*location.file;
    let Some(body) = syntax.body else { return };
    let header = parse_impl_header(file, syntax.keyword);
    let self_type = format_tokens(file, header.self_type);
    let (name, prefix) = match format_tokens(file, header.trait_path) {
        trait_path if trait_path.is_empty() => (format!("impl {self_type}"), self_type),
        trait_path => {
            (format!("impl {trait_path} for {self_type}"), format!("<{self_type} as {trait_path}>"))
        }
    };
    let item = add_item(index, location, ItemKind::Impl, name, syntax.range.start..body);
    let location_hash =
        mix_hash(index.items[item].location_hash, hash_tokens(file, syntax.range.start..body));
    let crate_id = index.modules[location.module].crate_id;
    for member in split_items(file, file.get_contents(body)) {
        if !matches!(index.evaluate_attributes(crate_id, file, &member.attributes), Some(false)) {
            let has_name = matches!(file.tokens[member.keyword].code, FN | CONST | TYPE);
            let name = format!("{prefix}::{}", file.get_text(member.keyword + usize::from(has_name)));
            let member = add_item(index, location, ItemKind::Member, name, member.range);
            index.items[member].location_hash = location_hash;
            index.items[item].links.push(member);
        }
    }
}
