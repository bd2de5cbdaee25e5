//! Adds the modules and items of a crate to the index, following `mod` and `include!`.

use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use super::declarations::{Location, add_attributes, add_item, has_macro_use, load_impl, load_imports};
use super::directives::evaluate_path;
use super::model::{Index, ItemKind, ModuleId};
use crate::code::hash::mix_hash;
use crate::code::syntax::attributes::{is_generating_attribute, list_path_attributes};
use crate::code::syntax::items::{ItemSyntax, format_tokens, split_items};
use crate::code::syntax::lexer::SourceFile;
use crate::code::syntax::symbols::*;
use crate::code::syntax::token_hash::hash_tokens;

pub fn load_crate_root(index: &mut Index, module: ModuleId, file: SourceFile) {
    load_file(index, module, file, None, None);
}

/// `subdirectory` is the name of a module whose children are not beside its file.
fn load_file(
    index: &mut Index,
    module: ModuleId,
    file: SourceFile,
    subdirectory: Option<&str>,
    parent: Option<&Location>,
) {
    let directory = file.path.parent().unwrap_or(Path::new("")).to_owned();
    let mut open_files = parent.map_or_else(Vec::new, |parent| parent.open_files.clone());
    let canonical_path = file.path.canonicalize().unwrap_or_default();
    if open_files.contains(&canonical_path) {
        return index.mark_module_opaque(index.get_crate(module).root_module);
    }
    open_files.push(canonical_path);
    let is_conditional = parent.is_some_and(|parent| parent.is_conditional);
    if !is_conditional && is_edited_since_compilation(index, module, &file.path) {
        index.mark_module_opaque(index.get_crate(module).root_module);
    }
    let range = file.get_range();
    let location = Location {
        module,
        file: Arc::new(file),
        child_directory: directory.join(subdirectory.unwrap_or("")),
        path_directory: directory,
        open_files,
        is_conditional,
        guards: parent.map_or_else(Vec::new, |parent| parent.guards.clone()),
    };
    load_items(index, &location, range);
}

/// An edit during the build would give the old code of a dependency the hash of its new code.
fn is_edited_since_compilation(index: &Index, module: ModuleId, path: &Path) -> bool {
    let get_modified_time = |path: &Path| path.metadata().ok()?.modified().ok();
    let compiled_time = index.get_crate(module).artifact.as_deref().and_then(get_modified_time);
    compiled_time.is_some() && get_modified_time(path) > compiled_time
}

fn load_items(index: &mut Index, location: &Location, range: Range<usize>) {
    let file = &*location.file;
    let crate_id = index.modules[location.module].crate_id;
    for syntax in split_items(file, range) {
        let keyword = file.tokens[syntax.keyword].code;
        let is_conditional = match index.evaluate_attributes(crate_id, file, &syntax.attributes) {
            Some(false) if keyword == POUND => return,
            Some(false) => continue,
            value => value.is_none(),
        };
        let following = &file.tokens[syntax.keyword + 1];
        let mut name = syntax.keyword + 1;
        let kind = match keyword {
            POUND => {
                let guards = add_attributes(index, location, &syntax);
                index.modules[location.module].guards.extend(guards);
                continue;
            }
            USE | EXTERN if keyword == USE || following.code == CRATE => {
                load_imports(index, location, &syntax);
                continue;
            }
            MOD => {
                load_module(index, location, &syntax, is_conditional);
                continue;
            }
            IMPL => {
                load_impl(index, location, &syntax);
                continue;
            }
            FN => ItemKind::Function,
            CONST | STATIC => {
                name += usize::from(following.code == MUT);
                ItemKind::Value
            }
            STRUCT | ENUM | UNION if following.is_identifier() => ItemKind::Type,
            TYPE => ItemKind::Alias,
            TRAIT => ItemKind::Trait,
            MACRO_RULES => {
                name += 1;
                ItemKind::Macro
            }
            _ => {
                load_invocation(index, location, &syntax, is_conditional);
                continue;
            }
        };
        let item = add_item(index, location, kind, file.get_text(name).into(), syntax.range.clone());
        let code = file.tokens[name].code;
        index.definitions.get_list_mut(code).push(item);
        if let ItemKind::Macro = kind {
            index.macros.get_list_mut(code).push(item);
        }
        if syntax.attributes.iter().any(|bracket| is_generating_attribute(file, *bracket)) {
            index.modules[location.module].generators.push(item);
        }
        let item = &mut index.items[item];
        item.is_public = syntax.is_public;
        item.is_conditional = is_conditional || !location.guards.is_empty();
    }
}

fn load_module(index: &mut Index, parent: &Location, syntax: &ItemSyntax, is_conditional: bool) {
    let file = &*parent.file;
    let name = file.get_text(syntax.keyword + 1);
    let crate_id = index.modules[parent.module].crate_id;
    let module = index.add_module(crate_id, Some(parent.module), name);
    let item = index.modules[module].item;
    index.items[item].is_public = syntax.is_public;
    index.definitions.get_list_mut(file.tokens[syntax.keyword + 1].code).push(item);
    index.crates[crate_id].has_macro_use_module |= has_macro_use(file, syntax);
    index.modules[module].guards = [add_attributes(index, parent, syntax), parent.guards.clone()].concat();
    let (paths, is_path_certain) = list_path_attributes(file, &syntax.attributes);
    let is_conditional = is_conditional || parent.is_conditional || (!paths.is_empty() && !is_path_certain);
    let mut location = Location { module, is_conditional, guards: Vec::new(), ..parent.clone() };
    if let Some(body) = syntax.body {
        location.child_directory = match paths.first() {
            Some(path) => parent.path_directory.join(path),
            None => parent.child_directory.join(name),
        };
        location.path_directory.clone_from(&location.child_directory);
        return load_items(index, &location, file.get_contents(body));
    }
    let mut candidates: Vec<_> = paths.iter().map(|path| (parent.path_directory.join(path), None)).collect();
    if !is_path_certain {
        candidates.push((parent.child_directory.join(format!("{name}.rs")), Some(name)));
        candidates.push((parent.child_directory.join(name).join("mod.rs"), None));
    }
    candidates.retain(|(path, _)| path.exists());
    let mut is_complete = is_conditional || !candidates.is_empty();
    for (path, subdirectory) in candidates {
        match SourceFile::read(path) {
            Some(file) => load_file(index, module, file, subdirectory, Some(&location)),
            None => is_complete = false,
        }
    }
    // The missing module could hold an impl for any type of the crate.
    if !is_complete {
        index.mark_module_opaque(index.crates[crate_id].root_module);
    }
}

fn load_invocation(index: &mut Index, location: &Location, syntax: &ItemSyntax, is_conditional: bool) {
    let file = &*location.file;
    let group = (syntax.keyword..syntax.range.end).find(|token| file.tokens[*token].is_open());
    let Some(group) = group else { return index.mark_module_opaque(location.module) };
    let arguments = file.get_contents(group);
    let macro_name = file.tokens[group - 2].code;
    let manifest_directory = &index.get_crate(location.module).manifest.directory;
    let included =
        (macro_name == INCLUDE).then(|| evaluate_path(file, arguments.clone(), manifest_directory));
    let included = included.flatten().and_then(SourceFile::read);
    if included.is_none() && !matches!(macro_name, CFG_IF | CFG_SELECT) {
        let name = format_tokens(file, syntax.keyword..group);
        add_item(index, location, ItemKind::Invocation, name, syntax.range.clone());
        return;
    }
    let mut inner = location.clone();
    inner.is_conditional |= is_conditional || included.is_none();
    inner.guards.extend(add_attributes(index, location, syntax));
    if let Some(included) = included {
        return load_file(index, location.module, included, None, Some(&inner));
    }
    // A branch depends on its own predicate and on all earlier ones.
    let crate_id = index.modules[location.module].crate_id;
    let mut start = arguments.start;
    for branch in file.iter_siblings(arguments).filter(|token| file.tokens[*token].code == OPEN_BRACE) {
        let name = format!("{}!", file.get_text(group - 2));
        let guard = add_item(index, location, ItemKind::Attribute, name, start..branch);
        let mut links = inner.guards;
        if macro_name == CFG_SELECT {
            index.append_option_facts(crate_id, file, start..branch, &mut links);
        }
        index.items[guard].links = links;
        inner.guards = vec![guard];
        let first_item = index.items.len();
        load_items(index, &inner, file.get_contents(branch));
        let branch_hash = hash_tokens(file, start..branch);
        for item in index.items[first_item..].iter_mut().filter(|item| item.kind != ItemKind::Fact) {
            item.location_hash = mix_hash(item.location_hash, branch_hash);
        }
        start = file.tokens[branch].next;
    }
}
