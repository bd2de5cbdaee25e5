//! Finds the compiled crate's dependencies, and loads those that are in local directories.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::loader::load_crate_root;
use super::model::{COMPILED_CRATE, Content, Crate, CrateId, Index, ItemId, ItemKind};
use crate::code::cargo::compilation::Compilation;
use crate::code::cargo::is_flow_package;
use crate::code::cargo::lock_file::LockFile;
use crate::code::cargo::manifest::{Dependency, Manifest, ManifestReader};
use crate::code::hash::hash_text;
use crate::code::syntax::lexer::SourceFile;

struct CrateLoader {
    index: Index,
    manifests: ManifestReader,
    /// The loaded libraries, by canonical package directory.
    libraries: HashMap<PathBuf, CrateId>,
}

pub fn load_crates(compilation: Compilation) -> Option<Index> {
    let mut manifests = ManifestReader::default();
    let manifest = Arc::new(manifests.read_manifest(&compilation.manifest_directory)?);
    let root_file = SourceFile::read(compilation.root_file.clone())?;
    let lock_file = compilation.workspace_directory.as_deref().and_then(LockFile::read);
    let index = Index { compilation, lock_file, ..Index::default() };
    let mut loader = CrateLoader { index, manifests, libraries: HashMap::new() };
    loader.add_crate(manifest, root_file, None);
    loader.declare_direct_dependencies();
    // Breadth first, so that a direct dependency has its own artifact.
    let mut crate_id = COMPILED_CRATE + 1;
    while let Some(Crate { manifest, artifact: Some(artifact), .. }) = loader.index.crates.get(crate_id) {
        let manifest = manifest.clone();
        let artifact = artifact.clone();
        for (position, dependency) in manifest.dependencies.iter().enumerate() {
            if !dependency.is_development {
                loader.declare_dependency(crate_id, position, None, &artifact);
            }
        }
        crate_id += 1;
    }
    Some(loader.index)
}

impl CrateLoader {
    fn add_crate(
        &mut self,
        manifest: Arc<Manifest>,
        root_file: SourceFile,
        artifact: Option<&Path>,
    ) -> CrateId {
        let index = &mut self.index;
        let crate_id = index.crates.len();
        let (name, edition) = match artifact {
            Some(_) => (manifest.library_name.clone(), manifest.edition.clone()),
            None => ("crate".to_owned(), index.compilation.edition.clone()),
        };
        let root_module = index.add_module(crate_id, None, &name);
        let fact_name = artifact.map_or("edition".to_owned(), |_| format!("edition of {name}"));
        let edition_fact =
            index.intern_fact(&fact_name, hash_text(&name), |_| Content::Hash(hash_text(&edition)));
        index.modules[root_module].guards.push(edition_fact);
        index.crates.push(Crate {
            root_module,
            edition,
            artifact: artifact.map(Path::to_owned),
            has_known_features: manifest.directory == index.compilation.manifest_directory,
            is_proc_macro: manifest.is_proc_macro && artifact.is_some(),
            has_macro_use_module: false,
            external_items: Vec::new(),
            manifest,
        });
        for name in ["std", "core", "alloc", "proc_macro"] {
            self.declare_crate_name(crate_id, name, ItemKind::Standard, Content::Hash(0));
        }
        load_crate_root(&mut self.index, root_module, root_file);
        crate_id
    }

    /// The compiler's arguments list exactly the dependencies that this target and its features use.
    fn declare_direct_dependencies(&mut self) {
        let manifest = self.index.crates[COMPILED_CRATE].manifest.clone();
        for (name, artifact) in self.index.compilation.externs.clone() {
            // A library's name can differ from its package's. Cargo builds in `PACKAGE/HASH/out`.
            let package = artifact.ancestors().nth(3).and_then(Path::file_name).unwrap_or_default();
            let dependencies = manifest.dependencies.iter().enumerate();
            let mut positions: Vec<_> =
                dependencies.clone().filter(|(_, entry)| entry.key.replace('-', "_") == name).collect();
            if positions.is_empty() {
                positions.extend(dependencies.filter(|(_, entry)| *entry.key == *package));
            }
            for (position, _) in &positions {
                self.declare_dependency(COMPILED_CRATE, *position, Some(&name), &artifact);
            }
            if !positions.is_empty() {
                continue;
            }
            let is_own_library = name == manifest.library_name;
            match is_own_library.then(|| self.load_library(&manifest.directory, &artifact)).flatten() {
                Some(library) => self.declare_library(COMPILED_CRATE, &name, library),
                None => {
                    _ = self.declare_crate_name(
                        COMPILED_CRATE,
                        &name,
                        ItemKind::External,
                        Content::Dependency(None, artifact),
                    )
                }
            }
        }
    }

    fn declare_dependency(
        &mut self,
        crate_id: CrateId,
        position: usize,
        extern_name: Option<&str>,
        artifact: &Path,
    ) {
        let manifest = self.index.crates[crate_id].manifest.clone();
        let dependency = &manifest.dependencies[position];
        let key = dependency.key.replace('-', "_");
        let name = extern_name.unwrap_or(&key);
        if is_flow_dependency(dependency) {
            self.declare_crate_name(crate_id, name, ItemKind::Standard, Content::Hash(0));
            return;
        }
        let directory = dependency.directory.clone().or_else(|| self.find_patch(&manifest, dependency));
        if let Some(library) = directory.and_then(|directory| self.load_library(&directory, artifact)) {
            let library_name = self.index.crates[library].manifest.library_name.clone();
            let is_renamed = extern_name.is_some() || dependency.key != dependency.package;
            return self.declare_library(crate_id, if is_renamed { name } else { &library_name }, library);
        }
        let content = Content::Dependency(Some(position), artifact.into());
        let item = self.declare_crate_name(crate_id, name, ItemKind::External, content);
        self.index.crates[crate_id].external_items.push(item);
    }

    fn find_patch(&mut self, dependent: &Manifest, dependency: &Dependency) -> Option<PathBuf> {
        let directory = self
            .manifests
            .find_patch(self.index.compilation.workspace_directory.as_ref()?, &dependency.package)?;
        self.index.lock_file.as_ref()?.is_local(&dependent.name, &dependency.package).then_some(directory)
    }

    fn load_library(&mut self, directory: &Path, artifact: &Path) -> Option<CrateId> {
        let canonical_directory = directory.canonicalize().ok()?;
        if let Some(library) = self.libraries.get(&canonical_directory) {
            return Some(*library);
        }
        let manifest = self.manifests.read_manifest(directory)?;
        let root_file = SourceFile::read(manifest.library_file.clone())?;
        let library = self.add_crate(Arc::new(manifest), root_file, Some(artifact));
        self.libraries.insert(canonical_directory, library);
        Some(library)
    }

    fn declare_library(&mut self, crate_id: CrateId, name: &str, library: CrateId) {
        let Crate { root_module, is_proc_macro, .. } = self.index.crates[library];
        let kind = if is_proc_macro { ItemKind::External } else { ItemKind::Module(root_module) };
        let item = self.declare_crate_name(crate_id, name, kind, Content::Hash(1));
        // Any item of a procedural macro's crate may shape the code that it generates.
        if is_proc_macro {
            let modules = self.index.modules.iter().filter(|module| module.crate_id == library);
            self.index.items[item].links = modules.flat_map(|module| module.items.clone()).collect();
        }
    }

    fn declare_crate_name(
        &mut self,
        crate_id: CrateId,
        name: &str,
        kind: ItemKind,
        content: Content,
    ) -> ItemId {
        let index = &mut self.index;
        let item = index.add_item(index.crates[crate_id].root_module, kind, format!("crate {name}"), content);
        index.items[item].is_in_prelude = true;
        index.definitions.get_list_mut(hash_text(name)).push(item);
        item
    }
}

/// An author's own package may have a name such as `flow-core`, but it is not beside `flow-macros`.
fn is_flow_dependency(dependency: &Dependency) -> bool {
    is_flow_package(&dependency.package)
        && dependency.directory.as_ref().is_none_or(|directory| {
            dependency.package == "flow-runtime" || directory.join("../flow-macros/Cargo.toml").exists()
        })
}
