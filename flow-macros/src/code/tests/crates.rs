//! Path dependencies and locked versions.

use super::{assert_changed, assert_unchanged};

/// A package whose dependencies are `util`, which is local and depends on `base`, and `ext`, which is not.
/// Each of `overrides` replaces a file.
fn build_fixture(source: &str, overrides: &str) -> String {
    format!(
        "{source}\n--- arguments\n--extern util=libutil.rmeta --extern ext=libext.rmeta --extern flow_runtime=libflow.rmeta\
         \n--- Cargo.toml\n[package]\nname = 'app'\n[workspace.dependencies]\nutil = {{ package = 'tools', path = 'tools' }}\n\
         [dependencies]\nutil.workspace = true\next = '1'\nflow-runtime = '1'\
         \n--- tools/Cargo.toml\n[package]\nname = 'tools'\nedition = '2024'\n[dependencies]\nbase.path = '../base'\
         \n--- tools/src/lib.rs\npub use base::*;\
         \n--- base/Cargo.toml\n[package]\nname = 'base'\nedition = '2024'\
         \n--- base/src/lib.rs\npub fn f() {{}}\n--- libext.rmeta\n\n{overrides}"
    )
}

fn build_lock_file(inner_version: &str, other_version: &str) -> String {
    let packages = [
        ("app", "0", "\"ext\",\n \"flow-runtime\""),
        ("ext", "1", "\"inner\""),
        ("inner", inner_version, "\"flow-runtime\""),
        ("flow-runtime", other_version, "\"other\""),
        ("other", other_version, "\"other\""),
    ];
    let entries = packages.map(|(name, version, dependencies)| {
        let source = if name == "app" { "" } else { "source = \"registry\"\n" };
        format!("[[package]]\nname = \"{name}\"\nversion = \"{version}\"\n{source}dependencies = [\n {dependencies},\n]\n")
    });
    format!("--- Cargo.lock\n{}", entries.concat())
}

#[test]
fn items_of_path_dependencies_are_reached() {
    let edit = "--- base/src/lib.rs\npub fn f() { «1¦2» } pub fn g() {}";
    assert_changed(&[("f", &build_fixture("fn task() { util::f() }", edit))]);
    assert_unchanged(&[&build_fixture("fn task() { util::g() }", edit)]);
}

#[test]
fn a_local_procedural_macro_counts_as_a_whole() {
    let files = "--- tools/Cargo.toml\n[package]\nname = 'tools'\n[lib]\nproc-macro = true\
                 \n--- tools/src/lib.rs\nfn expand() { quote!(crate::f(";
    let source = "#[derive(util::Row)] struct A; fn task() { A }";
    assert_changed(&[
        ("expand", &build_fixture(source, &format!("{files}«1¦2»)) }}"))),
        ("f", &build_fixture(&format!("{source} fn f() {{ «1¦2» }}"), &format!("{files})) }}"))),
    ]);
}

#[test]
fn an_option_of_a_path_dependency_follows_its_artifact_name() {
    let files = "--- base/src/lib.rs\npub fn f() { cfg!(feature = \"x\") }\n--- arguments\n--extern util=libutil-«1¦2».rmeta";
    assert_changed(&[("cfg(feature = \"x\")", &build_fixture("fn task() { util::f() }", files))]);
}

#[test]
fn a_dependency_edited_after_its_compilation_is_opaque() {
    let fixture = build_fixture("fn task() { util::f() }", "")
        .replace("util=libutil.rmeta", concat!("util=", env!("CARGO")));
    assert_eq!(super::analyse_task(&fixture), None);
}

#[test]
fn locked_versions_change_the_tasks_that_name_the_crate() {
    let upgrade = build_lock_file("«1¦2»", "1");
    for source in [
        "fn task() { ext::f() }",
        "use ext::Extension; fn task() { 1.f() }",
        "use ext::prelude::*; fn task() { f() }",
        "#[macro_use] extern crate ext; mod a { fn task() { m!() } }",
    ] {
        assert_changed(&[("crate ext", &build_fixture(source, &upgrade))]);
    }
    assert_unchanged(&[
        &build_fixture(
            "use ext::{f, Version}; fn g(a: Version) {} fn task(ext: u8) { ext.pow(2) }",
            &upgrade,
        ),
        &build_fixture("fn task(a: &flow_runtime::Context) { ext::f() }", &build_lock_file("1", "«1¦2»")),
    ]);
}

#[test]
fn without_a_lock_file_the_compiled_dependency_counts() {
    assert_changed(&[("crate ext", &build_fixture("fn task() { ext::f() }", "--- libext.rmeta\n«1¦2»"))]);
}

#[test]
fn a_patched_dependency_is_read_from_its_directory() {
    let files = "--- Cargo.toml\n[package]\nname = 'app'\n[dependencies]\next = '1'\n[patch.crates-io]\next.path = 'base'\
                 \n--- Cargo.lock\n[[package]]\nname = \"app\"\ndependencies = [\n \"ext\",\n]\n[[package]]\nname = \"ext\"\
                 \n--- base/src/lib.rs\npub fn f() { «1¦2» }\n--- libext.rmeta\ncompiled";
    assert_changed(&[("f", &build_fixture("fn task() { ext::f() }", files))]);
}
