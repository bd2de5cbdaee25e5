//! Estimates the names that each macro invocation in item position defines, without expanding it.

use std::ops::Range;

use super::model::{Index, ItemId, ItemKind};
use crate::code::syntax::imports::flatten_use_tree;
use crate::code::syntax::items::parse_item;
use crate::code::syntax::lexer::SourceFile;
use crate::code::syntax::symbols::*;

/// An invocation that may generate impls.
pub struct Invocation {
    pub item: ItemId,
    /// The `macro_rules!` items that its expansion can use.
    pub macros: Vec<ItemId>,
}

/// What the tokens of an invocation and of its macros reveal about the expansion.
#[derive(Default)]
struct Expansion {
    names: Vec<u64>,
    macro_names: Vec<u64>,
    /// The names of functions, constants and types at any depth.
    member_names: Vec<u64>,
    has_trait: bool,
    /// Whether it may define or import names that are not in `names`.
    is_open: bool,
    has_glob_import: bool,
    has_module_file: bool,
}

impl Index {
    pub fn declare_generated_names(&mut self) -> Vec<Invocation> {
        let mut invocations = Vec::new();
        for item in 0..self.items.len() {
            match self.items[item].kind {
                ItemKind::Trait => self.declare_trait_members(item),
                ItemKind::Invocation => invocations.extend(self.declare_invocation(item)),
                _ => {}
            }
        }
        invocations
    }

    fn declare_trait_members(&mut self, item: ItemId) {
        let Some((file, range)) = self.get_tokens(item) else { return };
        let Some(body) = parse_item(&file, range.start, range.end).body else { return };
        for index in file.iter_siblings(file.get_contents(body)) {
            match file.tokens[index].code {
                FN | CONST | TYPE => self.trait_members.get_list_mut(file.tokens[index + 1].code).push(item),
                // A macro generates members of unknown names.
                BANG if file.tokens[index - 1].is_identifier() && file.tokens[index + 1].is_open() => {
                    self.unowned_items.push(item)
                }
                _ => {}
            }
        }
    }

    fn declare_invocation(&mut self, item: ItemId) -> Option<Invocation> {
        let (file, range) = self.get_tokens(item)?;
        let tokens = &file.tokens;
        let keyword = parse_item(&file, range.start, range.end).keyword;
        let group = (keyword..range.end).find(|index| tokens[*index].is_open())?;
        let arguments = file.get_contents(group);
        let macro_name = tokens[group - 2].code;
        let macros = self.list_used_macros(item);
        let is_flow = macro_name == FLOW && macros.is_empty();
        let mut expansion = Expansion::default();
        if is_flow {
            // Otherwise a parameter that is named after a flow or a call would reach every task in the `flow!`.
            self.items[item].kind = ItemKind::Function;
            let names = file.iter_siblings(arguments).filter(|index| tokens[index + 1].code == OPEN_BRACE);
            expansion.names.extend(names.map(|index| tokens[index].code));
        } else {
            expansion.scan_source(&file, keyword..range.end);
            for (file, range) in macros.iter().filter_map(|definition| self.get_tokens(*definition)) {
                expansion.scan_source(&file, range);
            }
            if tokens[keyword].code == EXTERN {
                // Foreign code is linked, not read.
                let fact = self.intern_opaque_fact();
                self.items[item].links.push(fact);
            } else if !is_static_macro(macro_name) {
                expansion.add_arguments(&file, arguments);
            }
        }
        let module = self.items[item].module;
        self.items[item].is_public = true;
        for (table, names) in [
            (&mut self.definitions, &expansion.names),
            (&mut self.macros, &expansion.macro_names),
            (&mut self.trait_members, &if expansion.has_trait { expansion.member_names } else { Vec::new() }),
        ] {
            for name in names {
                let items = table.get_list_mut(*name);
                items.extend((items.last() != Some(&item)).then_some(item));
            }
        }
        self.modules[module].generators.extend((!is_flow && macros.is_empty()).then_some(item));
        self.modules[module].open_invocations.extend(expansion.is_open.then_some(item));
        if expansion.has_module_file {
            self.mark_module_opaque(self.get_crate(module).root_module);
        } else if expansion.has_glob_import {
            self.mark_module_opaque(module);
        }
        (!is_flow && !is_static_macro(macro_name)).then_some(Invocation { item, macros })
    }

    /// Lists the macros that `invocation` calls, directly or through other macros and renaming imports.
    fn list_used_macros(&self, invocation: ItemId) -> Vec<ItemId> {
        let mut visited = vec![invocation];
        let mut position = 0;
        while let Some(&item) = visited.get(position) {
            position += 1;
            let names: Vec<_> = match (self.items[item].kind, self.get_tokens(item)) {
                (ItemKind::Import(import), _) => {
                    self.imports[import].path.last().copied().into_iter().collect()
                }
                (_, Some((file, range))) => file.tokens[range]
                    .array_windows()
                    .filter(|[_, bang]| bang.code == BANG)
                    .map(|[name, _]| name.code)
                    .collect(),
                _ => Vec::new(),
            };
            for &definition in names.into_iter().flat_map(|name| self.definitions.get_list(name)) {
                if matches!(self.items[definition].kind, ItemKind::Macro | ItemKind::Import(_))
                    && !visited.contains(&definition)
                {
                    visited.push(definition);
                }
            }
        }
        visited.retain(|item| self.items[*item].kind == ItemKind::Macro);
        visited
    }
}

impl Expansion {
    fn scan_source(&mut self, file: &SourceFile, range: Range<usize>) {
        let tokens = &file.tokens;
        for index in range.clone() {
            let name = index + 1 + usize::from(tokens[index + 1].code == DOLLAR);
            match tokens[index].code {
                TRAIT => self.has_trait = true,
                FN | CONST | TYPE => self.member_names.push(tokens[name].code),
                MOD => self.has_module_file |= tokens[name + 1].code == SEMICOLON,
                MACRO_RULES if index > range.start => self.macro_names.push(tokens[index + 2].code),
                BANG if tokens[index + 1].is_open() => {
                    let macro_name = file.get_text(index - 1);
                    let includes_code = macro_name.contains("include")
                        && !matches!(macro_name, "include_str" | "include_bytes");
                    self.is_open |= includes_code || is_pasting_macro(tokens[index - 1].code);
                }
                _ => {}
            }
        }
        self.scan_declarations(file, range);
    }

    /// Records the declarations that are not inside the body of another.
    fn scan_declarations(&mut self, file: &SourceFile, range: Range<usize>) {
        let tokens = &file.tokens;
        let mut index = range.start;
        while index < range.end {
            let token = &tokens[index];
            let mut next = token.next;
            match token.code {
                _ if token.is_open() => self.scan_declarations(file, file.get_contents(index)),
                USE => {
                    next = parse_item(file, index, range.end).range.end;
                    self.is_open = true;
                    for leaf in flatten_use_tree(file, index + 1..next) {
                        self.has_glob_import |= leaf.binding.is_none();
                        self.names.extend(leaf.binding.map(|binding| tokens[binding].code));
                    }
                }
                FN | STRUCT | ENUM | UNION | TRAIT | TYPE | CONST | STATIC | MOD | IMPL => {
                    let name = &tokens[next + usize::from(matches!(tokens[next].code, MUT | REF))];
                    self.names.extend((name.is_identifier() && token.code != IMPL).then_some(name.code));
                    // In a matcher or in a macro's own syntax, the keyword may begin no item.
                    let body = parse_item(file, index, range.end).body;
                    if let Some(body) = body.filter(|_| matches!(token.code, FN | MOD | IMPL))
                        && file
                            .iter_siblings(next..body)
                            .all(|other| !matches!(tokens[other].code, FN | FAT_ARROW))
                    {
                        next = tokens[body].next;
                    }
                }
                _ => {}
            }
            index = next;
        }
    }

    /// A macro may define any identifier that it is given.
    fn add_arguments(&mut self, file: &SourceFile, arguments: Range<usize>) {
        for [previous, token, following] in
            file.tokens[arguments.start - 1..arguments.end + 1].array_windows()
        {
            let is_qualified =
                matches!(previous.code, PATH_SEPARATOR | DOT) || following.code == PATH_SEPARATOR;
            if token.is_identifier() && !is_qualified && !is_builtin_name(token.code) {
                self.names.push(token.code);
                self.member_names.push(token.code);
            }
        }
    }
}
