//! The values that an item takes from outside its source file: `cfg` options, variables and included files.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::model::{COMPILED_CRATE, Content, Crate, CrateId, Index, ItemId, ItemKind};
use crate::code::hash::{hash_content, hash_text, mix_hash};
use crate::code::syntax::lexer::SourceFile;
use crate::code::syntax::mentions::Mentions;
use crate::code::syntax::symbols::*;

impl Index {
    /// Appends the facts that `item`, with these `mentions` in `file`, depends on.
    pub fn append_facts(
        &mut self,
        item: ItemId,
        file: &SourceFile,
        mentions: &Mentions,
        facts: &mut Vec<ItemId>,
    ) {
        let module = self.items[item].module;
        let own_crate = self.modules[module].crate_id;
        // A macro is expanded with the options and the variables of its caller's crate.
        let is_exported = own_crate != COMPILED_CRATE
            && (matches!(self.items[item].kind, ItemKind::Macro) || self.crates[own_crate].is_proc_macro);
        let crate_ids: &[CrateId] = if is_exported { &[own_crate, COMPILED_CRATE] } else { &[own_crate] };
        if mentions.has_module_file {
            facts.push(self.intern_opaque_fact());
        }
        for &name in &mentions.directives {
            let group = if file.tokens[name + 1].code == BANG { name + 2 } else { name + 1 };
            let arguments = file.get_contents(group);
            match file.tokens[name].code {
                code @ (CFG | CFG_ATTR | CFG_SELECT) => {
                    let first_entry = file.split_entries(arguments.clone()).into_iter().next();
                    let range = first_entry.filter(|_| code != CFG_SELECT).unwrap_or(arguments);
                    if file.tokens[range.clone()].iter().any(|token| token.code == DOLLAR) {
                        facts.push(self.intern_opaque_fact());
                    }
                    crate_ids
                        .iter()
                        .for_each(|crate_id| self.append_option_facts(*crate_id, file, range.clone(), facts));
                }
                ENV | OPTION_ENV => match file.parse_string(arguments.start) {
                    Some(variable) => facts
                        .extend(crate_ids.iter().map(|crate_id| self.intern_variable(*crate_id, &variable))),
                    None => facts.push(self.intern_opaque_fact()),
                },
                code @ (INCLUDE | INCLUDE_STR | INCLUDE_BYTES) => {
                    let path = evaluate_path(file, arguments, &self.crates[own_crate].manifest.directory);
                    // In a macro, the path is relative to the caller's file.
                    let path = path.filter(|_| !matches!(self.items[item].kind, ItemKind::Macro));
                    facts.push(match path {
                        Some(path) => self.intern_file(item, &path, code == INCLUDE),
                        None => self.intern_opaque_fact(),
                    });
                }
                code if is_expression_macro(code) || self.macros.find_list(code).is_some() => {}
                code if is_location_name(code) => {
                    let hash =
                        mix_hash(self.modules[module].path_hash, hash_text(&self.compilation.crate_name));
                    facts.push(self.intern_fact("module_path!", hash, |_| Content::Hash(hash)));
                }
                code if is_pasting_macro(code) || file.get_text(name).contains("include") => {
                    facts.push(self.intern_opaque_fact());
                }
                _ => {}
            }
        }
        for &string in &mentions.file_names {
            let name = file.get_text(string).trim_matches('"');
            if name.contains('.') && !name.contains([' ', '\n', '{']) && !name.starts_with('/') {
                let package = &self.crates[own_crate].manifest.directory;
                let paths = [
                    package.join(name),
                    package.join("templates").join(name),
                    file.path.with_file_name(name),
                ];
                facts.extend(
                    paths
                        .iter()
                        .filter(|path| path.is_file())
                        .map(|path| self.intern_file(item, path, false)),
                );
            }
        }
    }

    fn intern_variable(&mut self, crate_id: CrateId, variable: &str) -> ItemId {
        let location_hash = self.modules[self.crates[crate_id].root_module].path_hash;
        self.intern_fact(&format!("env!({variable:?})"), location_hash, |index| {
            let Crate { manifest, artifact, .. } = &index.crates[crate_id];
            match (variable, artifact) {
                ("OUT_DIR", _) => Content::Opaque,
                // These hold the checkout's path.
                ("CARGO_MANIFEST_DIR" | "CARGO_MANIFEST_PATH" | "CARGO_TARGET_TMPDIR", _) => Content::Hash(1),
                ("CARGO_PKG_VERSION", Some(_)) => Content::Hash(hash_text(&manifest.version)),
                ("CARGO_PKG_NAME", Some(_)) => Content::Hash(hash_text(&manifest.name)),
                // Cargo or a build script may have given that compilation another value than this one.
                (_, Some(artifact)) if variable.starts_with("CARGO_") || manifest.has_build_script => {
                    Content::Artifact(artifact.clone())
                }
                _ => Content::Hash(
                    std::env::var_os(variable).map_or(1, |value| hash_content(value.as_encoded_bytes())),
                ),
            }
        })
    }

    /// The item for a file that `user` includes, as Rust source if `is_code`.
    fn intern_file(&mut self, user: ItemId, path: &Path, is_code: bool) -> ItemId {
        let module = self.items[user].module;
        let relative_path = path.strip_prefix(&self.get_crate(module).manifest.directory).unwrap_or(path);
        let location_hash =
            mix_hash(self.modules[module].path_hash, hash_text(&relative_path.to_string_lossy()));
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let fact = self.intern_fact(&name, mix_hash(location_hash, u64::from(is_code)), |_| {
            let content = match is_code {
                true => SourceFile::read(path.into())
                    .map(|file| (file.get_range(), file))
                    .map(|(range, file)| Content::Tokens(Arc::new(file), range)),
                false => std::fs::read(path).ok().map(|bytes| Content::Hash(hash_content(&bytes))),
            };
            content.unwrap_or(Content::Opaque)
        });
        self.items[fact].module = module;
        fact
    }
}

/// Evaluates the `arguments` of an `include!` in `file`. Returns `None` unless they consist of literals,
/// `concat!` and `env!("CARGO_MANIFEST_DIR")`.
pub fn evaluate_path(
    file: &SourceFile,
    arguments: Range<usize>,
    manifest_directory: &Path,
) -> Option<PathBuf> {
    Some(file.path.parent()?.join(evaluate_string(file, arguments, manifest_directory)?))
}

fn evaluate_string(file: &SourceFile, range: Range<usize>, manifest_directory: &Path) -> Option<String> {
    let evaluate_entry = |entry: Range<usize>| {
        let Some(bang) = entry.clone().find(|index| file.tokens[*index].code == BANG) else {
            return file.parse_string(entry.start);
        };
        match file.tokens[bang - 1].code {
            CONCAT => evaluate_string(file, file.get_contents(bang + 1), manifest_directory),
            ENV if file.parse_string(bang + 2)? == "CARGO_MANIFEST_DIR" => {
                Some(manifest_directory.to_str()?.into())
            }
            _ => None,
        }
    };
    file.split_entries(range).into_iter().map(evaluate_entry).collect()
}
