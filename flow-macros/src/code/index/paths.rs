//! Resolves a path to the items that it can mean.

use super::model::{Index, Item, ItemId, ItemKind, ModuleId};
use crate::code::hash::{hash_text, mix_hash};
use crate::code::syntax::items::parse_item;
use crate::code::syntax::mentions::Usage;
use crate::code::syntax::symbols::{CRATE, SELF, SUPER, is_builtin_name};

#[derive(Default)]
pub struct Resolution {
    pub targets: Vec<ItemId>,
    /// The imports and modules that the path goes through.
    pub route: Vec<ItemId>,
    /// The segments that follow something other than a module, and so may be members of a trait.
    pub member_names: Vec<u64>,
}

/// One segment of a path.
#[derive(Clone, Copy)]
pub struct Segment {
    pub name: u64,
    pub usage: Usage,
    pub is_first: bool,
    pub is_last: bool,
}

impl Segment {
    pub fn new(path: &[u64], position: usize, usage: Usage) -> Self {
        Self { name: path[position], usage, is_first: position == 0, is_last: position + 1 == path.len() }
    }

    fn accepts(self, kind: ItemKind) -> bool {
        match (self.usage, kind) {
            (Usage::MacroArgument, _) => true,
            _ if !self.is_last => !matches!(kind, ItemKind::Function | ItemKind::Value | ItemKind::Macro),
            (Usage::Import, _) => true,
            (Usage::MacroCall, _) => {
                matches!(kind, ItemKind::Macro | ItemKind::External | ItemKind::Standard)
            }
            (_, ItemKind::Macro) | (Usage::NonFunction, ItemKind::Function) => false,
            (usage, ItemKind::Module(_)) => matches!(usage, Usage::Attribute),
            _ => true,
        }
    }

    /// A lone identifier in an expression is never a crate.
    pub fn can_name_crate(self) -> bool {
        self.is_first && (!self.is_last || matches!(self.usage, Usage::Import | Usage::MacroArgument))
    }
}

/// `module` is `None` for a name that is visible outside its module without an import.
fn make_scope_key(module: Option<ModuleId>, name: u64) -> u64 {
    mix_hash(name, module.map_or(0, |module| module as u64 + 1))
}

impl Index {
    /// Fills `scoped_definitions`, once `definitions` is complete.
    pub fn group_definitions_by_scope(&mut self) {
        for (name, items) in self.definitions.iter_lists() {
            for &id in items {
                let item = &self.items[id];
                let module = (!item.is_in_prelude && item.kind != ItemKind::Macro).then_some(item.module);
                self.scoped_definitions.get_list_mut(make_scope_key(module, *name)).push(id);
            }
        }
    }

    /// Resolves `path` in `module`. With `first_text`, the text of its first segment, a segment that has no
    /// definition resolves to whatever could have generated one.
    pub fn resolve_path(
        &self,
        module: ModuleId,
        path: &[u64],
        usage: Usage,
        first_text: Option<&str>,
    ) -> Resolution {
        let mut resolution = Resolution::default();
        let segment = Segment::new(path, 0, usage);
        let source_crate = self.get_crate(module);
        if segment.name == CRATE {
            resolution.targets.push(self.modules[source_crate.root_module].item);
        } else {
            self.resolve_segment(module, segment, &mut resolution);
            if !(segment.is_last && usage != Usage::Import) && source_crate.edition == "2015" {
                self.resolve_segment(source_crate.root_module, segment, &mut resolution);
            }
        }
        if let Some(text) = first_text
            && resolution.targets.is_empty()
            && !is_builtin_name(segment.name)
        {
            self.append_generators(module, Some(text), &mut resolution.targets);
            // The manifest of a path dependency does not give the library names of its own dependencies.
            if segment.can_name_crate()
                && source_crate.artifact.is_some()
                && text.starts_with(char::is_lowercase)
            {
                resolution.targets.extend(&source_crate.external_items);
            }
        }
        for position in 1..path.len() {
            let segment = Segment::new(path, position, usage);
            let containers = std::mem::take(&mut resolution.targets);
            let mut may_be_member = containers.is_empty();
            for container in containers {
                let ItemKind::Module(inner) = self.items[container].kind else {
                    may_be_member = true;
                    resolution.targets.push(container);
                    continue;
                };
                resolution.route.push(container);
                let target_count = resolution.targets.len();
                self.resolve_segment(inner, segment, &mut resolution);
                if first_text.is_some() && resolution.targets.len() == target_count {
                    self.append_generators(inner, None, &mut resolution.targets);
                }
            }
            resolution.member_names.extend(may_be_member.then_some(segment.name));
        }
        resolution
    }

    /// Resolves each segment of `path` in every module, for tokens whose module is unknown.
    pub fn resolve_globally(&self, path: &[u64], usage: Usage) -> Resolution {
        let mut resolution = Resolution::default();
        for position in 0..path.len() {
            let segment = Segment::new(path, position, usage);
            for &item in self.definitions.get_list(segment.name) {
                if !self.items[item].is_in_prelude || segment.can_name_crate() {
                    self.accept_definition(item, segment, &mut resolution);
                }
            }
            resolution
                .member_names
                .extend((position > 0 || usage == Usage::MacroArgument).then_some(segment.name));
        }
        resolution
    }

    pub fn resolve_segment(&self, module: ModuleId, segment: Segment, resolution: &mut Resolution) {
        let scope = &self.modules[module];
        if let SELF | SUPER = segment.name {
            let target = if segment.name == SELF { Some(module) } else { scope.parent };
            let is_module = !segment.is_last || segment.usage == Usage::Import;
            return resolution
                .targets
                .extend(target.filter(|_| is_module).map(|target| self.modules[target].item));
        }
        let mut definitions = self.definitions.get_list(segment.name);
        let mut candidates = Vec::new();
        if definitions.len() > scope.glob_sources.len() + 2 {
            for source in scope.glob_sources.iter().copied().map(Some).chain([Some(module), None]) {
                candidates.extend_from_slice(
                    self.scoped_definitions.get_list(make_scope_key(source, segment.name)),
                );
            }
            definitions = &candidates;
        }
        for &id in definitions {
            let item = &self.items[id];
            let is_visible = match item.kind {
                ItemKind::Macro => true,
                _ if item.is_in_prelude => {
                    let is_reexport = item.module == module
                        && !segment.is_first
                        && matches!(item.kind, ItemKind::Import(_));
                    is_reexport
                        || (segment.can_name_crate() && self.modules[item.module].crate_id == scope.crate_id)
                }
                _ => item.module == module,
            };
            if is_visible {
                self.accept_definition(id, segment, resolution);
            } else if let Some(Some(_)) = scope.glob_routes.get(item.module)
                && self.is_accessible(item, module)
                && !definitions.iter().any(|other| shadows(&self.items[*other], module, item))
                && self.accept_definition(id, segment, resolution)
            {
                self.append_glob_route(module, item.module, &mut resolution.route);
            }
        }
    }

    /// Adds `item`, or the targets of the import that it is. Returns whether `segment` can mean it.
    fn accept_definition(&self, item: ItemId, segment: Segment, resolution: &mut Resolution) -> bool {
        let kind = self.items[item].kind;
        let ItemKind::Import(import) = kind else {
            resolution.targets.extend(segment.accepts(kind).then_some(item));
            return segment.accepts(kind);
        };
        let targets = &self.imports[import].targets;
        let target_count = resolution.targets.len();
        resolution.targets.extend(targets.iter().filter(|target| segment.accepts(self.items[**target].kind)));
        let is_accepted = targets.is_empty() || resolution.targets.len() > target_count;
        resolution.route.extend(is_accepted.then_some(item));
        is_accepted
    }

    /// Whether a glob import in `module` can see `item`.
    pub fn is_accessible(&self, item: &Item, module: ModuleId) -> bool {
        item.is_public || self.iter_ancestors(module).any(|ancestor| ancestor == item.module)
    }

    /// Appends the glob imports through which `module` sees the names of `source`.
    pub fn append_glob_route(&self, module: ModuleId, mut source: ModuleId, route: &mut Vec<ItemId>) {
        while let Some(&Some(glob)) = self.modules[module].glob_routes.get(source) {
            route.push(glob);
            source = self.items[glob].module;
        }
    }

    /// Appends the items whose macros may define a name in `module` that no source spells. With `name`, only
    /// those that it resembles, as `OrderBuilder` does `Order`.
    fn append_generators(&self, module: ModuleId, name: Option<&str>, targets: &mut Vec<ItemId>) {
        for source in self.modules[module].glob_sources.iter().chain([&module]) {
            let source = &self.modules[*source];
            targets.extend(
                source
                    .generators
                    .iter()
                    .filter(|item| name.is_none_or(|name| self.can_generate(**item, name))),
            );
            targets.extend(source.open_invocations.iter().filter(|_| name.is_none()));
        }
    }

    fn can_generate(&self, item: ItemId, name: &str) -> bool {
        let Some((file, range)) = self.get_tokens(item) else { return false };
        let attributes = range.start..parse_item(&file, range.start, range.end).attributes_end;
        let codes = [hash_text(name), hash_text(&format!("\"{name}\""))];
        name.contains(&self.items[item].name)
            || (name.starts_with(char::is_uppercase)
                && file.tokens[attributes].iter().any(|token| codes.contains(&token.code)))
    }
}

/// Whether `own`, if it is in `module`, hides the glob-imported item `imported` of the same name.
fn shadows(own: &Item, module: ModuleId, imported: &Item) -> bool {
    own.module == module
        && !own.is_conditional
        && own.kind == imported.kind
        && matches!(own.kind, ItemKind::Function | ItemKind::Value | ItemKind::Type | ItemKind::Trait)
}
