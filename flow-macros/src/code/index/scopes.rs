//! Resolves imports, and finds what they put in scope without being named.

use super::model::{Import, Index, ItemId, ItemKind, ModuleId};
use super::paths::{Resolution, Segment};
use crate::code::hash::hash_text;
use crate::code::syntax::mentions::Usage;
use crate::code::syntax::symbols::*;

impl Index {
    /// Imports can refer to each other in any order, so this iterates to a fixed point. Generated names are
    /// considered only after that, once a missing definition is known to be missing.
    pub fn resolve_imports(&mut self) {
        let mut is_settled = false;
        loop {
            let mut has_changed = false;
            let mut has_glob_changed = false;
            for position in 0..self.imports.len() {
                let Import { item, ref path, ref first_segment, .. } = self.imports[position];
                let first_text = is_settled.then_some(first_segment.as_str());
                let resolution = self.resolve_path(self.items[item].module, path, Usage::Import, first_text);
                let import = &mut self.imports[position];
                let links = &mut self.items[item].links;
                append_new(links, &resolution.route);
                append_new(links, &resolution.targets);
                if append_new(&mut import.targets, &resolution.targets) {
                    has_changed = true;
                    has_glob_changed |= import.binding.is_none();
                }
            }
            if has_glob_changed {
                self.trace_globs();
            }
            if is_settled && !has_changed {
                return;
            }
            is_settled |= !has_changed;
        }
    }

    fn trace_globs(&mut self) {
        let mut globs = vec![Vec::new(); self.modules.len()];
        for import in self.imports.iter().filter(|import| import.binding.is_none()) {
            for target in &import.targets {
                if let ItemKind::Module(source) = self.items[*target].kind {
                    globs[self.items[import.item].module].push((import.item, source));
                }
            }
        }
        for module in (0..globs.len()).filter(|module| !globs[*module].is_empty()) {
            let mut routes = vec![None; globs.len()];
            let mut sources = vec![module];
            let mut position = 0;
            while let Some(&importer) = sources.get(position) {
                position += 1;
                for &(glob, source) in &globs[importer] {
                    if source != module
                        && routes[source].is_none()
                        && self.is_accessible(&self.items[glob], module)
                    {
                        routes[source] = Some(glob);
                        sources.push(source);
                    }
                }
            }
            self.modules[module].glob_sources = sources.split_off(1);
            self.modules[module].glob_routes = routes;
        }
    }

    /// Iterates over the imports of `module`, and those that its glob imports can see.
    fn iter_visible_imports(&self, module: ModuleId) -> impl Iterator<Item = &Import> {
        let sources = self.modules[module].glob_sources.iter().copied().chain([module]);
        let imports =
            sources.flat_map(|source| &self.modules[source].imports).map(|import| &self.imports[*import]);
        imports.filter(move |import| self.is_accessible(&self.items[import.item], module))
    }

    /// Lists what an item of `module` can use without a mention that resolves to it. With
    /// `has_member_access`, that includes the imports that may be traits of other crates.
    pub fn list_ambient_items(&self, module: ModuleId, has_member_access: bool) -> Vec<ItemId> {
        let mut items = self.list_guards(module);
        for &source in self.modules[module].glob_sources.iter().chain([&module]) {
            items.extend(&self.modules[source].open_invocations);
            items.extend(
                self.modules[source].guards.iter().filter(|guard| self.items[**guard].kind == ItemKind::Fact),
            );
        }
        for import in self.iter_visible_imports(module) {
            let mut kinds = import.targets.iter().map(|target| self.items[*target].kind);
            let is_ambient = match import.binding {
                None => kinds.any(|kind| !matches!(kind, ItemKind::Module(_))),
                Some(_) => has_member_access && kinds.any(|kind| self.is_unindexed_trait(import, kind)),
            };
            if is_ambient {
                items.push(import.item);
                self.append_glob_route(module, self.items[import.item].module, &mut items);
            }
        }
        items
    }

    pub fn list_guards(&self, module: ModuleId) -> Vec<ItemId> {
        self.iter_ancestors(module).flat_map(|ancestor| &self.modules[ancestor].guards).copied().collect()
    }

    /// Whether `import`, with a target of this `kind`, may bring a trait with unknown members into scope.
    fn is_unindexed_trait(&self, import: &Import, kind: ItemKind) -> bool {
        let name = &import.last_segment;
        let has_unknown_members = match kind {
            ItemKind::External => true,
            ItemKind::Invocation => import
                .targets
                .iter()
                .any(|target| self.modules[self.items[*target].module].open_invocations.contains(target)),
            _ => false,
        };
        has_unknown_members
            && name.starts_with(char::is_uppercase)
            && !name.contains('_')
            && !self.is_used_as_type(import)
    }

    /// Whether the module of `import` uses its name where a trait would need `dyn` or `impl`.
    fn is_used_as_type(&self, import: &Import) -> bool {
        let module = self.items[import.item].module;
        let Some(binding) = import.binding.filter(|binding| *binding != UNDERSCORE) else { return false };
        let mut sources = self.modules[module].items.iter().filter_map(|item| self.get_tokens(*item));
        self.get_crate(module).edition.as_str() >= "2021"
            && sources.any(|(file, mut range)| {
                let tokens = &*file.tokens;
                while range.start < range.end {
                    let index = range.start;
                    range.start += 1;
                    if tokens[index].code == binding && tokens[index + 1].code != PATH_SEPARATOR {
                        let follows_variable = tokens[index - 1].code == COLON
                            && file.get_text(index - 2).starts_with(char::is_lowercase)
                            && !is_builtin_name(tokens[index - 2].code)
                            && tokens[index - 3].code != DOLLAR;
                        if follows_variable
                            || matches!(tokens[index - 1].code, ARROW | AMPERSAND | MUT | LESS)
                        {
                            return true;
                        }
                    }
                }
                false
            })
    }

    /// Appends the traits that have a member `name` and are in scope, with the imports that put them there.
    /// `None` stands for any module.
    pub fn append_member_traits(&self, module: Option<ModuleId>, name: u64, items: &mut Vec<ItemId>) {
        for &owner in self.trait_members.get_list(name) {
            let path = [hash_text(&self.items[owner].name)];
            let mut resolution = Resolution::default();
            match module {
                Some(module) => {
                    self.resolve_segment(module, Segment::new(&path, 0, Usage::Path), &mut resolution)
                }
                None => resolution = self.resolve_globally(&path, Usage::Path),
            }
            if resolution.targets.contains(&owner) || self.items[owner].kind != ItemKind::Trait {
                items.push(owner);
                items.extend(resolution.route);
            }
            let Some(module) = module else { continue };
            for import in self.iter_visible_imports(module).filter(|import| import.targets.contains(&owner)) {
                items.push(import.item);
                self.append_glob_route(module, self.items[import.item].module, items);
            }
        }
    }
}

/// Appends the `additions` that are not in `list`, and returns whether there were any.
fn append_new(list: &mut Vec<ItemId>, additions: &[ItemId]) -> bool {
    let length = list.len();
    for addition in additions {
        if !list.contains(addition) {
            list.push(*addition);
        }
    }
    list.len() > length
}
