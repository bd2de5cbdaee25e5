//! The parts of a `Cargo.toml` that decide which code is compiled.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use toml_edit::{DocumentMut, Item};

pub struct Manifest {
    pub directory: PathBuf,
    pub name: String,
    pub version: String,
    pub edition: String,
    pub library_name: String,
    pub library_file: PathBuf,
    pub is_proc_macro: bool,
    pub has_build_script: bool,
    pub dependencies: Vec<Dependency>,
    /// Each feature, with each entry of its list.
    pub feature_entries: Vec<(String, String)>,
}

pub struct Dependency {
    /// The key in the manifest.
    pub key: String,
    pub package: String,
    pub directory: Option<PathBuf>,
    pub is_development: bool,
    /// The features that the declaration enables, with `default`.
    pub features: Vec<String>,
}

/// Parses each file once.
#[derive(Default)]
pub struct ManifestReader(HashMap<PathBuf, Option<Arc<DocumentMut>>>);

impl ManifestReader {
    pub fn read_manifest(&mut self, directory: &Path) -> Option<Manifest> {
        let document = self.read_document(directory)?;
        let root = document.as_item();
        let name = get_string(root, &["package", "name"])?;
        let workspace = self.find_workspace(directory, root);
        let workspace =
            workspace.as_ref().map(|(directory, document)| (directory.as_path(), document.as_item()));
        let get_package_field = |key: &str| match get_item(root, &["package", key, "workspace"]) {
            Some(_) => get_string(workspace?.1, &["workspace", "package", key]),
            None => get_string(root, &["package", key]),
        };
        let mut dependencies = Vec::new();
        for section in iter_entries(root, &["target"]).map(|(_, section)| section).chain([root]) {
            for table in ["dependencies", "dev-dependencies"] {
                for (key, declaration) in iter_entries(section, &[table]) {
                    let mut dependency = parse_dependency(key, declaration, directory);
                    if declaration.get("workspace").is_some() {
                        let (directory, workspace) = workspace?;
                        dependency = parse_dependency(
                            key,
                            get_item(workspace, &["workspace", "dependencies", key])?,
                            directory,
                        );
                        dependency.features.extend(list_strings(declaration.get("features")));
                    }
                    dependencies.push(Dependency { is_development: table != "dependencies", ..dependency });
                }
            }
        }
        let feature_entries = iter_entries(root, &["features"]).flat_map(|(feature, list)| {
            list_strings(Some(list)).into_iter().map(|entry| (feature.to_owned(), entry))
        });
        let is_enabled = |key: &str| get_item(root, &["lib", key]).and_then(Item::as_bool) == Some(true);
        Some(Manifest {
            directory: directory.into(),
            name: name.into(),
            version: get_package_field("version").unwrap_or_default().into(),
            edition: get_package_field("edition").unwrap_or("2015").into(),
            library_name: get_string(root, &["lib", "name"]).unwrap_or(name).replace('-', "_"),
            library_file: directory.join(get_string(root, &["lib", "path"]).unwrap_or("src/lib.rs")),
            is_proc_macro: is_enabled("proc-macro") || is_enabled("proc_macro"),
            has_build_script: get_string(root, &["package", "build"]).is_some()
                || directory.join("build.rs").exists(),
            dependencies,
            feature_entries: feature_entries.collect(),
        })
    }

    /// The directory of `package`, if exactly one `[patch]` of the workspace gives it a path.
    pub fn find_patch(&mut self, workspace_directory: &Path, package: &str) -> Option<PathBuf> {
        let document = self.read_document(workspace_directory)?;
        let patches =
            iter_entries(document.as_item(), &["patch"]).flat_map(|(_, source)| iter_entries(source, &[]));
        let mut patches = patches
            .map(|(key, declaration)| parse_dependency(key, declaration, workspace_directory))
            .filter(|patch| patch.package == package);
        patches.next().filter(|_| patches.next().is_none())?.directory
    }

    fn find_workspace(&mut self, directory: &Path, root: &Item) -> Option<(PathBuf, Arc<DocumentMut>)> {
        let start =
            directory.join(get_string(root, &["package", "workspace"]).unwrap_or("")).canonicalize().ok()?;
        start.ancestors().find_map(|ancestor| {
            let document =
                self.read_document(ancestor).filter(|document| document.contains_key("workspace"))?;
            Some((ancestor.to_owned(), document))
        })
    }

    fn read_document(&mut self, directory: &Path) -> Option<Arc<DocumentMut>> {
        let read = || std::fs::read_to_string(directory.join("Cargo.toml")).ok()?.parse().ok().map(Arc::new);
        self.0.entry(directory.into()).or_insert_with(read).clone()
    }
}

fn parse_dependency(key: &str, declaration: &Item, base_directory: &Path) -> Dependency {
    let mut features = list_strings(declaration.get("features"));
    if declaration.get("default-features").and_then(Item::as_bool) != Some(false) {
        features.push("default".into());
    }
    Dependency {
        key: key.into(),
        package: get_string(declaration, &["package"]).unwrap_or(key).into(),
        directory: get_string(declaration, &["path"]).map(|path| base_directory.join(path)),
        is_development: false,
        features,
    }
}

fn get_item<'a>(item: &'a Item, keys: &[&str]) -> Option<&'a Item> {
    keys.iter().try_fold(item, |item, key| item.get(key))
}

fn get_string<'a>(item: &'a Item, keys: &[&str]) -> Option<&'a str> {
    get_item(item, keys)?.as_str()
}

fn iter_entries<'a>(item: &'a Item, keys: &[&str]) -> impl Iterator<Item = (&'a str, &'a Item)> + use<'a> {
    get_item(item, keys).and_then(Item::as_table_like).into_iter().flat_map(|table| table.iter())
}

fn list_strings(item: Option<&Item>) -> Vec<String> {
    item.and_then(Item::as_array)
        .into_iter()
        .flatten()
        .filter_map(|value| value.as_str().map(str::to_owned))
        .collect()
}
