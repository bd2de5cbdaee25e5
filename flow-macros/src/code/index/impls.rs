//! Links each impl to the items through which a task can reach it.
//!
//! An impl is used without being named. One for a local type belongs to that type. Any other belongs to its
//! trait, and so does every impl of a trait that is used with `dyn`, whose values may come from anywhere.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use super::invocations::Invocation;
use super::model::{Index, ItemId, ItemKind};
use crate::code::syntax::items::{parse_impl_header, parse_item};
use crate::code::syntax::lexer::SourceFile;
use crate::code::syntax::mentions::Usage;
use crate::code::syntax::scanner::scan_mentions;
use crate::code::syntax::symbols::*;

impl Index {
    pub fn link_impls(&mut self, invocations: &[Invocation]) {
        let keywords = std::mem::take(&mut self.impl_and_dyn_keywords);
        let dynamic_traits = self.list_dynamic_traits(&keywords);
        let mut macro_owners: HashMap<ItemId, Vec<ItemId>> = HashMap::new();
        for (item, keyword) in keywords {
            let Some((file, _)) = self.get_tokens(item) else { continue };
            if file.tokens[keyword].code != IMPL || is_in_type_position(&file, keyword) {
                continue;
            }
            let kind = self.items[item].kind;
            let owners = self.list_impl_owners(item, &file, keyword, &dynamic_traits);
            match (owners, kind) {
                (Some(owners), ItemKind::Impl) if owners.is_empty() => self.unowned_items.push(item),
                (Some(owners), _) => {
                    owners.iter().for_each(|owner| self.items[*owner].links.push(item));
                    if kind == ItemKind::Macro {
                        macro_owners.entry(item).or_default().extend(owners);
                    }
                }
                (None, _) => self.unowned_items.push(item),
            }
        }
        for Invocation { item, macros } in invocations {
            let Some((file, range)) = self.get_tokens(*item) else { continue };
            let mut owners = self.list_named_types(*item, &file, range, &[], &mut Vec::new()).concat();
            owners.extend(macros.iter().filter_map(|definition| macro_owners.get(definition)).flatten());
            owners.retain(|owner| self.can_own_impl(*owner));
            owners.into_iter().for_each(|owner| self.items[owner].links.push(*item));
        }
    }

    /// Lists the traits that follow a `dyn`, and their supertraits.
    fn list_dynamic_traits(&self, keywords: &[(ItemId, usize)]) -> HashSet<ItemId> {
        let mut pending = Vec::new();
        for &(item, keyword) in keywords {
            if let Some((file, _)) = self.get_tokens(item)
                && file.tokens[keyword].code == DYN
            {
                let is_delimiter = |code: u64| {
                    matches!(
                        code,
                        0 | COMMA
                            | SEMICOLON
                            | EQUALS
                            | OPEN_BRACE
                            | CLOSE_BRACE
                            | CLOSE_PAREN
                            | CLOSE_BRACKET
                    )
                };
                let end = file
                    .iter_siblings(keyword..usize::MAX)
                    .find(|index| is_delimiter(file.tokens[*index].code));
                pending.extend(
                    self.list_named_types(item, &file, keyword..end.unwrap_or(keyword), &[], &mut Vec::new())
                        .concat(),
                );
            }
        }
        let mut traits = HashSet::new();
        while let Some(item) = pending.pop() {
            if self.items[item].kind == ItemKind::Trait
                && traits.insert(item)
                && let Some((file, range)) = self.get_tokens(item)
            {
                let syntax = parse_item(&file, range.start, range.end);
                let header = syntax.keyword..syntax.body.unwrap_or(range.end);
                pending.extend(self.list_named_types(item, &file, header, &[], &mut Vec::new()).concat());
            }
        }
        traits
    }

    /// Lists the owners of the impl at `keyword` of `item`. Returns `None` if its type cannot be determined.
    fn list_impl_owners(
        &self,
        item: ItemId,
        file: &SourceFile,
        keyword: usize,
        dynamic_traits: &HashSet<ItemId>,
    ) -> Option<Vec<ItemId>> {
        let header = parse_impl_header(file, keyword);
        let tokens = &file.tokens;
        let is_computed = |index: usize| {
            tokens[index].code == AS || (tokens[index].code == BANG && tokens[index + 1].is_open())
        };
        if self.items[item].kind == ItemKind::Impl && header.self_type.clone().any(is_computed) {
            return None;
        }
        let parameters = header.generics.filter(|index| {
            matches!(tokens[index - 1].code, LESS | COMMA)
                && !matches!(tokens[index + 1].code, PATH_SEPARATOR | LESS)
        });
        let parameters: Vec<_> = parameters.map(|index| tokens[index].code).collect();
        let self_types = self.list_named_types(item, file, header.self_type, &parameters, &mut Vec::new());
        let is_for_local_type = self.items[item].kind == ItemKind::Impl
            && self_types.first().is_some_and(|targets| {
                !targets.is_empty() && targets.iter().all(|target| self.items[*target].kind == ItemKind::Type)
            });
        let mut owners = self_types.concat();
        owners.extend(
            self.list_named_types(item, file, header.trait_path, &parameters, &mut Vec::new()).concat(),
        );
        owners.retain(|owner| match self.items[*owner].kind {
            ItemKind::Trait => !is_for_local_type || dynamic_traits.contains(owner),
            _ => self.can_own_impl(*owner),
        });
        Some(owners)
    }

    fn can_own_impl(&self, item: ItemId) -> bool {
        matches!(self.items[item].kind, ItemKind::Type | ItemKind::Trait | ItemKind::Invocation)
    }

    /// Lists the targets of each path in `range` of `item`, followed by those in the aliases among them. A
    /// path that is one of the generic `parameters` has none.
    fn list_named_types(
        &self,
        item: ItemId,
        file: &SourceFile,
        range: Range<usize>,
        parameters: &[u64],
        visited_aliases: &mut Vec<ItemId>,
    ) -> Vec<Vec<ItemId>> {
        let mentions = scan_mentions(file, range, &self.macros, false);
        let kind = self.items[item].kind;
        let mut lists = Vec::new();
        for mention in &mentions.paths {
            let path = &mentions.segments[mention.segments.clone()];
            let first_text = Some(file.get_text(mention.token));
            lists.push(match kind {
                _ if parameters.contains(&path[0]) || mention.usage == Usage::Member => Vec::new(),
                ItemKind::Impl | ItemKind::Alias | ItemKind::Trait | ItemKind::Type => {
                    self.resolve_path(self.items[item].module, path, Usage::Path, first_text).targets
                }
                // The path may be in a nested scope with imports of its own, or in a macro.
                _ => self.resolve_globally(path, Usage::Path).targets,
            });
        }
        for alias in lists.concat() {
            if self.items[alias].kind == ItemKind::Alias
                && !visited_aliases.contains(&alias)
                && let Some((file, range)) = self.get_tokens(alias)
            {
                visited_aliases.push(alias);
                lists.extend(self.list_named_types(alias, &file, range, &[], visited_aliases));
            }
        }
        lists
    }
}

/// Whether the `impl` at `keyword` begins an `impl Trait` type.
fn is_in_type_position(file: &SourceFile, keyword: usize) -> bool {
    match file.tokens[keyword - 1].code {
        OPEN_PAREN => !matches!(file.tokens[keyword - 2].code, DOLLAR | BANG | FAT_ARROW),
        previous => matches!(previous, COLON | ARROW | AMPERSAND | MUT | LESS | EQUALS),
    }
}
