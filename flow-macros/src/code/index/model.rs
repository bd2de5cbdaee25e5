//! The data of the index.

use std::collections::HashMap;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use crate::code::cargo::compilation::Compilation;
use crate::code::cargo::lock_file::LockFile;
use crate::code::cargo::manifest::Manifest;
use crate::code::hash::{IndexTable, hash_text, mix_hash};
use crate::code::syntax::lexer::SourceFile;

pub type CrateId = usize;
pub type ModuleId = usize;
pub type ItemId = usize;

/// The crate that is being compiled.
pub const COMPILED_CRATE: CrateId = 0;

#[derive(Default)]
pub struct Index {
    pub compilation: Compilation,
    pub lock_file: Option<LockFile>,
    pub crates: Vec<Crate>,
    pub modules: Vec<Module>,
    pub items: Vec<Item>,
    pub imports: Vec<Import>,
    /// The items that define each name, in any module.
    pub definitions: IndexTable,
    /// The same items by `make_scope_key`, because many modules may define one name.
    pub scoped_definitions: IndexTable,
    /// The items that define each macro.
    pub macros: IndexTable,
    /// The traits that have a member of each name.
    pub trait_members: IndexTable,
    /// Items that every task reaches, because the analysis cannot tell what uses them.
    pub unowned_items: Vec<ItemId>,
    /// Each item that contains an `impl` or `dyn` keyword, with the keyword's token index.
    pub impl_and_dyn_keywords: Vec<(ItemId, usize)>,
    /// The `Fact` items, by name and location hash.
    pub facts: HashMap<(String, u64), ItemId>,
}

pub struct Crate {
    pub manifest: Arc<Manifest>,
    pub root_module: ModuleId,
    pub edition: String,
    /// The compiled file of this crate, or of a direct dependency that depends on it. `None` for the
    /// compiled crate.
    pub artifact: Option<PathBuf>,
    /// Whether the crate is in the compiled package, so that the compiler's arguments list its features.
    pub has_known_features: bool,
    pub is_proc_macro: bool,
    pub has_macro_use_module: bool,
    /// The `External` items of its dependencies.
    pub external_items: Vec<ItemId>,
}

#[derive(Default)]
pub struct Module {
    pub crate_id: CrateId,
    pub parent: Option<ModuleId>,
    /// The `Module` item.
    pub item: ItemId,
    pub path_hash: u64,
    pub items: Vec<ItemId>,
    /// What every item in this module and its descendants depends on, such as the module's `#[cfg]`.
    pub guards: Vec<ItemId>,
    /// Items with a derive or another procedural macro, which may define names that no source spells.
    pub generators: Vec<ItemId>,
    /// Macro invocations that may define any name.
    pub open_invocations: Vec<ItemId>,
    /// Indices into `Index::imports`.
    pub imports: Vec<usize>,
    /// The modules whose names glob imports bring into this one.
    pub glob_sources: Vec<ModuleId>,
    /// For each of `glob_sources`, indexed by its id, the last glob import on the way to it.
    pub glob_routes: Vec<Option<ItemId>>,
    /// Memoises the items that a mention in this module reaches, by the mention's key.
    pub resolved_mentions: IndexTable,
}

#[derive(Clone, Copy, PartialEq)]
pub enum ItemKind {
    Function,
    /// A `const` or a `static`.
    Value,
    /// A struct, an enum or a union.
    Type,
    Alias,
    Trait,
    /// The header of an impl.
    Impl,
    /// An item in an impl.
    Member,
    Macro,
    /// A macro invocation in item position, or an `extern` block.
    Invocation,
    /// Holds an index into `Index::imports`.
    Import(usize),
    Module(ModuleId),
    /// A crate that is hashed as a whole.
    External,
    /// The standard library, or flow. It is not hashed.
    Standard,
    /// An attribute of a module or an import.
    Attribute,
    /// A value from outside the sources, such as a feature or an included file.
    Fact,
}

#[derive(Clone)]
pub enum Content {
    Tokens(Arc<SourceFile>, Range<usize>),
    Hash(u64),
    /// A dependency of the item's crate: its index in the manifest if it has one, and a compiled file
    /// that depends on it.
    Dependency(Option<usize>, PathBuf),
    /// The content of a compiled file.
    Artifact(PathBuf),
    Opaque,
}

pub struct Item {
    /// The name in causes. It has no line break.
    pub name: String,
    pub kind: ItemKind,
    pub module: ModuleId,
    pub content: Content,
    /// Tells the item from others of its name.
    pub location_hash: u64,
    pub is_public: bool,
    /// Whether it has a `#[cfg]` whose value is unknown.
    pub is_conditional: bool,
    /// Whether it names a crate in every module of its own crate.
    pub is_in_prelude: bool,
    /// Items that this one reaches without mentioning them, such as a type's impls.
    pub links: Vec<ItemId>,
    /// The last item whose edges included this one, which detects a duplicate edge.
    pub last_referrer: ItemId,
}

pub struct Import {
    pub item: ItemId,
    pub path: Vec<u64>,
    /// The text of the first and last segments.
    pub first_segment: String,
    pub last_segment: String,
    /// The code of the name that it binds, or `None` for a glob.
    pub binding: Option<u64>,
    pub targets: Vec<ItemId>,
}

impl Index {
    pub fn add_item(&mut self, module: ModuleId, kind: ItemKind, name: String, content: Content) -> ItemId {
        self.items.push(Item {
            name,
            kind,
            module,
            content,
            location_hash: self.modules[module].path_hash,
            is_public: false,
            is_conditional: false,
            is_in_prelude: false,
            links: Vec::new(),
            last_referrer: ItemId::MAX,
        });
        self.items.len() - 1
    }

    pub fn add_module(&mut self, crate_id: CrateId, parent: Option<ModuleId>, name: &str) -> ModuleId {
        let module = self.modules.len();
        let path_hash = mix_hash(parent.map_or(0, |parent| self.modules[parent].path_hash), hash_text(name));
        self.modules.push(Module {
            crate_id,
            parent,
            item: self.items.len(),
            path_hash,
            ..Module::default()
        });
        self.add_item(parent.unwrap_or(module), ItemKind::Module(module), name.into(), Content::Hash(0));
        module
    }

    /// Returns the fact with this `name` and `location_hash`, and creates it from `get_content` if needed.
    pub fn intern_fact(
        &mut self,
        name: &str,
        location_hash: u64,
        get_content: impl FnOnce(&Self) -> Content,
    ) -> ItemId {
        let key = (name.replace(['\n', '\r'], " "), location_hash);
        if let Some(fact) = self.facts.get(&key) {
            return *fact;
        }
        let fact = self.add_item(0, ItemKind::Fact, key.0.clone(), get_content(self));
        self.items[fact].location_hash = location_hash;
        self.facts.insert(key, fact);
        fact
    }

    /// The item that stands for code that the analysis cannot see.
    pub fn intern_opaque_fact(&mut self) -> ItemId {
        self.intern_fact("opaque", 0, |_| Content::Opaque)
    }

    /// Makes everything in `module` and its descendants opaque.
    pub fn mark_module_opaque(&mut self, module: ModuleId) {
        let fact = self.intern_opaque_fact();
        self.modules[module].guards.push(fact);
    }

    pub fn get_crate(&self, module: ModuleId) -> &Crate {
        &self.crates[self.modules[module].crate_id]
    }

    pub fn get_tokens(&self, item: ItemId) -> Option<(Arc<SourceFile>, Range<usize>)> {
        match &self.items[item].content {
            Content::Tokens(file, range) => Some((file.clone(), range.clone())),
            _ => None,
        }
    }

    /// Iterates over `module` and then its ancestors.
    pub fn iter_ancestors(&self, module: ModuleId) -> impl Iterator<Item = ModuleId> {
        std::iter::successors(Some(module), |module| self.modules[*module].parent)
    }
}
