//! The hash and the outgoing edges of an item, which are computed only if a task reaches it.

use std::path::Path;

use super::dependencies::hash_artifact;
use super::model::{COMPILED_CRATE, Content, Index, ItemId, ItemKind, ModuleId};
use crate::code::hash::{hash_text, mix_hash};
use crate::code::syntax::lexer::SourceFile;
use crate::code::syntax::mentions::{Mention, Mentions, Usage};
use crate::code::syntax::scanner::scan_mentions;
use crate::code::syntax::symbols::is_keyword;
use crate::code::syntax::token_hash::hash_tokens;

/// Distinguishes the memo key of a mention that is resolved in every module.
const GLOBAL_KEY: u64 = hash_text("<global>");
/// The memo keys of a module's ambient items, without and with member access.
const AMBIENT_KEYS: [u64; 2] = [hash_text("<ambient>"), hash_text("<ambient with traits>")];

impl Index {
    /// Lists the items from which the task `name` at `line` of `path` reaches all others. Returns `None` if
    /// it is not an item of a module, because a macro generates it or a function contains it.
    pub fn find_task_roots(&self, name: &str, path: &Path, line: usize) -> Option<Vec<ItemId>> {
        let bare_code = hash_text(name.trim_start_matches("r#"));
        let code = if is_keyword(bare_code) { hash_text(name) } else { bare_code };
        let path = path.canonicalize().ok()?;
        let is_task = |id: &ItemId| {
            let item = &self.items[*id];
            let Content::Tokens(file, range) = &item.content else { return false };
            item.kind == ItemKind::Function
                && self.modules[item.module].crate_id == COMPILED_CRATE
                && (file.find_line(range.start)..=file.find_line(range.end - 1)).contains(&line)
                && file.path.canonicalize().is_ok_and(|other| other == path)
        };
        let functions: Vec<_> = self.definitions.get_list(code).iter().copied().filter(is_task).collect();
        (!functions.is_empty()).then(|| [functions, self.unowned_items.clone()].concat())
    }

    /// Returns `None` for an opaque item.
    pub fn hash_item(&self, id: ItemId) -> Option<u64> {
        let item = &self.items[id];
        match &item.content {
            Content::Tokens(file, range) if matches!(item.kind, ItemKind::Macro) => {
                Some(mix_hash(hash_tokens(file, range.clone()), self.hash_macro_order(id)))
            }
            Content::Tokens(file, range) => Some(hash_tokens(file, range.clone())),
            Content::Hash(hash) => Some(*hash),
            Content::Dependency(position, artifact) => position
                .and_then(|position| self.hash_locked_dependency(self.get_crate(item.module), position))
                .or_else(|| hash_artifact(artifact)),
            Content::Artifact(artifact) => hash_artifact(artifact),
            Content::Opaque => None,
        }
    }

    /// Where one `macro_rules!` can shadow another, the order of the crate's items decides which is called.
    fn hash_macro_order(&self, id: ItemId) -> u64 {
        let module = self.items[id].module;
        let crate_id = self.modules[module].crate_id;
        let is_nested = |inner, outer| self.iter_ancestors(inner).any(|ancestor| ancestor == outer);
        let can_shadow = |other: &ItemId| {
            let other_module = self.items[*other].module;
            *other != id
                && self.modules[other_module].crate_id == crate_id
                && (self.crates[crate_id].has_macro_use_module
                    || is_nested(module, other_module)
                    || is_nested(other_module, module))
        };
        if !self.macros.get_list(hash_text(&self.items[id].name)).iter().any(can_shadow) {
            return 0;
        }
        let items = self.items.iter().enumerate();
        let items = items.filter(|(_, item)| {
            item.kind != ItemKind::Fact && self.modules[item.module].crate_id == crate_id
        });
        items.fold(0, |hash, (other, item)| mix_hash(hash, hash_text(&item.name) ^ u64::from(other == id)))
    }

    /// Lists the items that `item` refers to, each once.
    pub fn list_edges(&mut self, item: ItemId) -> Vec<ItemId> {
        let mut edges = self.items[item].links.clone();
        if let Some((file, range)) = self.get_tokens(item) {
            let module = self.items[item].module;
            let is_proc_macro = self.get_crate(module).is_proc_macro;
            let mentions = scan_mentions(&file, range, &self.macros, is_proc_macro);
            let is_global = matches!(self.items[item].kind, ItemKind::Macro | ItemKind::Fact)
                || mentions.has_nested_module
                || (mentions.has_import && self.imports_module(module, &mentions));
            self.append_mentioned_items(module, &file, &mentions, is_global, &mut edges);
            self.append_facts(item, &file, &mentions, &mut edges);
            let key = AMBIENT_KEYS[usize::from(mentions.has_member_access)];
            self.append_memoised(module, key, &mut edges, |index| {
                index.list_ambient_items(module, mentions.has_member_access)
            });
        }
        self.filter_edges(item, edges)
    }

    /// Replaces each module with its guards, and removes duplicates and what is not hashed.
    fn filter_edges(&mut self, item: ItemId, mut pending: Vec<ItemId>) -> Vec<ItemId> {
        let mut edges = Vec::new();
        self.items[item].last_referrer = item;
        while let Some(id) = pending.pop() {
            let target = &mut self.items[id];
            if target.last_referrer != item {
                target.last_referrer = item;
                match target.kind {
                    ItemKind::Standard => {}
                    ItemKind::Module(module) => pending.extend(self.list_guards(module)),
                    _ => edges.push(id),
                }
            }
        }
        edges
    }

    /// Whether a `use` inside the item changes the meaning of other paths in it.
    fn imports_module(&self, module: ModuleId, mentions: &Mentions) -> bool {
        mentions.paths.iter().filter(|mention| mention.usage == Usage::Import).any(|mention| {
            let targets = self
                .resolve_path(module, &mentions.segments[mention.segments.clone()], Usage::Import, None)
                .targets;
            targets.iter().any(|target| matches!(self.items[*target].kind, ItemKind::Module(_)))
        })
    }

    fn append_mentioned_items(
        &mut self,
        module: ModuleId,
        file: &SourceFile,
        mentions: &Mentions,
        is_global: bool,
        edges: &mut Vec<ItemId>,
    ) {
        let mut remaining = mentions.paths.as_slice();
        while let [mention, rest @ ..] = remaining {
            remaining = rest;
            let key = if is_global { mention.key ^ GLOBAL_KEY } else { mention.key };
            self.append_memoised(module, key, edges, |index| {
                let path = &mentions.segments[mention.segments.clone()];
                index.resolve_mention(module, file, mention, path, is_global)
            });
        }
    }

    fn append_memoised(
        &mut self,
        module: ModuleId,
        key: u64,
        edges: &mut Vec<ItemId>,
        resolve: impl FnOnce(&Self) -> Vec<ItemId>,
    ) {
        match self.modules[module].resolved_mentions.find_list(key) {
            Some([]) => {}
            Some(items) => edges.extend_from_slice(items),
            None => {
                let items = resolve(self);
                edges.extend_from_slice(&items);
                *self.modules[module].resolved_mentions.get_list_mut(key) = items;
            }
        }
    }

    fn resolve_mention(
        &self,
        module: ModuleId,
        file: &SourceFile,
        mention: &Mention,
        path: &[u64],
        is_global: bool,
    ) -> Vec<ItemId> {
        let usage = mention.usage;
        let mut items = Vec::new();
        let mut resolutions = Vec::new();
        if usage != Usage::Member {
            let first_text = (usage != Usage::NonFunction).then(|| file.get_text(mention.token));
            resolutions.push(self.resolve_path(module, path, usage, first_text));
            resolutions.extend(
                (is_global || usage == Usage::MacroArgument).then(|| self.resolve_globally(path, usage)),
            );
        }
        if usage == Usage::MacroCall {
            items.extend(self.macros.get_list(path[path.len() - 1]));
        }
        let member_names = resolutions.iter().flat_map(|resolution| &resolution.member_names);
        for name in member_names.chain(path.iter().filter(|_| usage == Usage::Member)) {
            self.append_member_traits(Some(module), *name, &mut items);
            if is_global {
                self.append_member_traits(None, *name, &mut items);
            }
        }
        for resolution in resolutions {
            for target in &resolution.targets {
                if let (Usage::Attribute, ItemKind::Module(inner)) = (usage, self.items[*target].kind) {
                    let sources = self.modules[inner].glob_sources.iter().chain([&inner]);
                    let candidates = sources.flat_map(|source| &self.modules[*source].items);
                    items.extend(candidates.filter(|item| {
                        self.items[**item].module == inner || self.items[**item].name.ends_with("serialize")
                    }));
                }
            }
            items.extend(resolution.targets);
            items.extend(resolution.route);
        }
        items
    }
}
