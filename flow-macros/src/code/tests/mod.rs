//! Tests of the analysis, on packages in temporary directories.
//!
//! A fixture is the text of `src/lib.rs`, followed by other files, each after a line `--- PATH`. In it,
//! `«old¦new»` marks an edit.

mod calls;
mod crates;
mod items;
mod layout;
mod programs;

use std::collections::BTreeSet;
use std::fs;

use super::cargo::compilation::Compilation;
use super::fragment::FragmentWriter;
use super::index::build_index;

/// Begins a call entry of `flow!`, which a fixture can have in place of the function `task`.
const CALL: &str = "task { calls:";

/// The name, hash and location hash of each item that the function `task` reaches. `None` if it is opaque.
fn analyse_task(fixture: &str) -> Option<BTreeSet<[String; 3]>> {
    let directory = tempfile::tempdir().unwrap();
    let root = directory.path();
    let text = format!("Cargo.toml\n[package]\nname = 'app'\n--- arguments\n\n--- src/lib.rs\n{fixture}");
    let mut task_location = None;
    for (name, content) in text.split("\n--- ").map(|file| file.split_once('\n').unwrap()) {
        let path = root.join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        if let Some(line) = content.lines().position(|line| line.contains("fn task(") || line.contains(CALL))
        {
            task_location = Some((path, line + 1));
        }
    }
    let arguments = fs::read_to_string(root.join("arguments")).unwrap();
    let arguments = format!("rustc --crate-name app --edition=2024 src/lib.rs {arguments}");
    let arguments = arguments.split_whitespace().map(str::to_owned).collect();
    let index = build_index(Compilation::parse(arguments, root.into(), root.into())?)?;
    let (path, line) = task_location.expect("the fixture has a function `task`");
    let fragment = FragmentWriter::new(index).write_fragment("task", fixture.contains(CALL), &path, line)?;
    let parse_node = |line: &str| {
        let fields: Vec<_> = line.splitn(5, ' ').collect();
        (fields[1] != "?").then(|| [fields[4], fields[1], fields[2]].map(str::to_owned))
    };
    fragment.lines().skip(1).map(parse_node).collect()
}

/// Lists the names of the items that differ after the fixture's edits.
fn list_causes(fixture: &str) -> Vec<String> {
    let [old, new] = [0, 1].map(|version| {
        let pieces = fixture.split(['«', '»']).enumerate();
        let pieces = pieces.map(|(index, piece)| piece.split('¦').nth(index % 2 * version).unwrap());
        analyse_task(&pieces.collect::<String>()).unwrap_or_else(|| panic!("opaque: {fixture}"))
    });
    let names: BTreeSet<_> = old.symmetric_difference(&new).map(|[name, ..]| name.clone()).collect();
    names.into_iter().collect()
}

/// Each case is an expected cause and a fixture.
fn assert_changed(cases: &[(&str, &str)]) {
    let is_missed = |(cause, fixture): &&(&str, &str)| !list_causes(fixture).iter().any(|name| name == cause);
    let failures: Vec<_> = cases.iter().filter(is_missed).map(|case| (case, list_causes(case.1))).collect();
    assert!(failures.is_empty(), "{failures:#?}");
}

fn assert_unchanged(fixtures: &[&str]) {
    let results = fixtures.iter().map(|fixture| (fixture, list_causes(fixture)));
    let failures: Vec<_> = results.filter(|(_, causes)| !causes.is_empty()).collect();
    assert!(failures.is_empty(), "{failures:#?}");
}
