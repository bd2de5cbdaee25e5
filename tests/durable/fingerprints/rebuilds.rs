//! The code fingerprint, across real rebuilds of a package outside this workspace.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use flow_runtime::task;

/// Each file follows a line `--- PATH`. `vendor` stands in for a registry.
const FILES: &str = r#"
--- Cargo.toml
[workspace.dependencies]
utilities = { package = "tools", path = "tools" }
[package]
name = "app"
edition = "2024"
[features]
fast = []
[dependencies]
flow-runtime = { version = "0.1", features = ["journal"] }
serde = { version = "1", features = ["derive"] }
utilities.workspace = true
versioned = { version = "1", registry = "vendor" }
published = { version = "1", registry = "vendor" }
[patch.crates-io]
flow-runtime.path = 'REPOSITORY/flow-runtime'
--- .cargo/config.toml
[registries.vendor]
index = "file:///vendor"
[source.vendor-index]
registry = "file:///vendor"
replace-with = "vendor-directory"
[source.vendor-directory]
directory = 'PARENT/vendor'
--- ../vendor/versioned/.cargo-checksum.json
{"files": {}}
--- ../vendor/versioned/Cargo.toml
package = { name = "versioned", version = "1.0.0", edition = "2024" }
--- ../vendor/versioned/src/lib.rs
pub const VERSION: &str = env!("CARGO_PKG_VERSION");
--- ../vendor/published/.cargo-checksum.json
{"files": {}}
--- ../vendor/published/Cargo.toml
package = { name = "published", version = "1.0.0", edition = "2024" }
[dependencies]
flow-runtime = "0.1"
versioned = { version = "1", registry-index = "file:///vendor" }
--- ../vendor/published/src/lib.rs
#[flow_runtime::task] pub fn published_version() -> usize { versioned::VERSION.len() }
#[flow_runtime::task] pub fn published_plain() {}
--- tools/Cargo.toml
package = { name = "tools", edition = "2024" }
[features]
wide = []
--- tools/src/lib.rs
pub fn scale() -> u64 { 10 }
pub fn get_width() -> u64 { if cfg!(feature = "wide") { 2 } else { 1 } }
pub fn unused() -> u64 { 20 }
--- src/query.sql
select 1
--- src/support.rs
pub fn parse_amount() -> u64 { 100 + read_limit() }
fn read_limit() -> u64 { LIMIT }
pub const LIMIT: u64 = 30;
#[derive(serde::Serialize, serde::Deserialize)]
pub struct Row { pub note: Option<u64> }
pub trait Shape { fn get_area(&self) -> u64; }
pub struct Square;
impl Shape for Square { fn get_area(&self) -> u64 { 40 } }
pub struct Circle;
impl Shape for Circle { fn get_area(&self) -> u64 { 41 } }
pub struct Guard;
impl Drop for Guard { fn drop(&mut self) { println!("50") } }
pub trait Scale { fn scale_up(self) -> u64; }
impl Scale for u64 { fn scale_up(self) -> u64 { self * 60 } }
--- src/lib.rs
use flow_runtime::task;
use std::cmp::min as pick;
use support::*;
pub mod support;
macro_rules! offset { ($value:expr) => { $value + 70 } }
#[task(retries = 1)] pub fn helper() -> u64 { parse_amount() }
#[task(depends_on = [helper])] pub fn child(helper: &u64) -> u64 { *helper }
#[task] pub fn constant() -> String { format!("{LIMIT}") }
#[task] pub fn field() -> Vec<Row> { Vec::new() }
#[task] pub fn square() -> u64 { Square.get_area() }
#[task] pub fn circle() -> u64 { Circle.get_area() }
#[task] pub fn guard() { let _guard = Guard; }
#[task] pub fn extension() -> u64 { 2.scale_up() }
#[task] pub fn declarative() -> u64 { offset!(1) }
#[task] pub fn included() -> String { include_str!("query.sql").into() }
#[task] pub fn renamed() -> u64 { pick(1, 2) }
#[task] pub fn feature() -> bool { cfg!(feature = "fast") }
#[task] pub fn variable() -> bool { option_env!("APP_REGION").is_some() }
#[task] pub fn path() -> u64 { utilities::scale() }
#[task] pub fn path_feature() -> u64 { utilities::get_width() }
#[task] pub fn version() -> usize { versioned::VERSION.len() }
--- src/main.rs
use app::*;
use published::{published_plain, published_version};
#[flow_runtime::task] fn binary() -> u64 { support::parse_amount() }
macro_rules! print_items {
    ($($task:ident)*) => {
        $(for (name, hash) in $task::__descriptor().code.list_items().expect(stringify!($task)) {
            println!("{}\t{name}\t{hash}", stringify!($task));
        })*
    };
}
fn main() {
    print_items!(helper child constant field square circle guard extension declarative included renamed feature);
    print_items!(variable path path_feature version binary published_version published_plain);
}
"#;

/// The hash of each item of each task.
type Fingerprints = BTreeMap<(String, String), String>;

struct Package {
    directory: PathBuf,
    features: Vec<&'static str>,
    variables: Vec<(&'static str, &'static str)>,
    fingerprints: Fingerprints,
}

impl Package {
    fn create(directory: PathBuf) -> Self {
        let repository = env!("CARGO_MANIFEST_DIR");
        let parent = directory.parent().unwrap().to_str().unwrap();
        for (name, content) in FILES.split("\n--- ").filter_map(|file| file.split_once('\n')) {
            let path = directory.join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, content.replace("REPOSITORY", repository).replace("PARENT", parent)).unwrap();
        }
        fs::copy(Path::new(repository).join("Cargo.lock"), directory.join("Cargo.lock")).unwrap();
        let mut package =
            Self { directory, features: Vec::new(), variables: Vec::new(), fingerprints: BTreeMap::new() };
        package.rebuild();
        package
    }

    fn run_cargo(&self, arguments: &[&str]) -> String {
        let mut cargo = Command::new(env!("CARGO"));
        cargo.args(arguments).arg("--offline").current_dir(&self.directory).envs(self.variables.clone());
        cargo.env("CARGO_TARGET_DIR", Path::new(env!("CARGO_TARGET_TMPDIR")).join("rebuilds"));
        let output = cargo.env("CARGO_PROFILE_DEV_DEBUG", "false").output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }

    fn edit_file(&self, name: &str, old: &str, new: &str) {
        let path = self.directory.join(name);
        let text = fs::read_to_string(&path).unwrap();
        assert!(text.contains(old), "{name} lacks {old}");
        fs::write(path, text.replace(old, new)).unwrap();
    }

    /// Returns `TASK: ITEM` for each item that has changed since the last build, joined with commas.
    fn rebuild(&mut self) -> String {
        let output = self.run_cargo(&["run", "--features", &self.features.join(",")]);
        let rows = output.lines().map(|line| line.split('\t').map(str::to_owned).collect::<Vec<_>>());
        let new: Fingerprints = rows.map(|row| ((row[0].clone(), row[1].clone()), row[2].clone())).collect();
        let old = std::mem::replace(&mut self.fingerprints, new.clone());
        let keys: std::collections::BTreeSet<_> = old.keys().chain(new.keys()).collect();
        let changes = keys.into_iter().filter(|key| old.get(key) != new.get(key));
        changes.map(|(task, item)| format!("{task}: {item}")).collect::<Vec<_>>().join(", ")
    }
}

#[test]
#[ignore = "builds flow-runtime again, in a target directory of its own"]
fn each_edit_changes_the_tasks_that_reach_it_and_no_others() {
    let root = tempfile::tempdir().unwrap();
    let original = Package::create(root.path().join("original"));
    let mut package = Package::create(root.path().join("copy"));
    package.fingerprints = original.fingerprints;
    assert_eq!(package.rebuild(), "", "the checkout's path");

    package.edit_file("src/support.rs", "pub ", "\n/// Documented.\n// Commented.\npub\n  ");
    package.edit_file("src/support.rs", "Option<u64>", "Option<u64>,");
    package.edit_file("src/lib.rs", "retries = 1", "retries = 2, timeout = \"1h\"");
    package.edit_file("src/lib.rs", "pub mod", "pub fn unrelated() {} #[cfg(test)] impl Row {} pub mod");
    package.edit_file("tools/src/lib.rs", "20", "21");
    assert_eq!(package.rebuild(), "");

    for (file, old, new, expected) in [
        ("src/support.rs", "100", "200", "binary: parse_amount, helper: parse_amount"),
        ("src/support.rs", "30", "31", "binary: LIMIT, constant: LIMIT, helper: LIMIT"),
        ("src/support.rs", "note", "remark", "field: Row"),
        ("src/support.rs", "40", "42", "square: <Square as Shape>::get_area"),
        ("src/support.rs", "50", "51", "guard: <Guard as Drop>::drop"),
        ("src/support.rs", "60", "61", "extension: <u64 as Scale>::scale_up"),
        ("src/lib.rs", "70", "71", "declarative: offset"),
        ("src/lib.rs", "min as", "max as", "renamed: use pick"),
        ("src/query.sql", "1", "2", "included: query.sql"),
        ("tools/src/lib.rs", "10", "11", "path: scale"),
    ] {
        package.edit_file(file, old, new);
        assert_eq!(package.rebuild(), expected);
    }

    package.features.push("fast");
    assert_eq!(package.rebuild(), r#"feature: cfg(feature = "fast")"#);
    package.features.push("utilities/wide");
    assert_eq!(package.rebuild(), r#"path_feature: cfg(feature = "wide")"#);
    package.variables.push(("APP_REGION", "eu"));
    assert_eq!(package.rebuild(), r#"variable: env!("APP_REGION")"#);
    package.edit_file("../vendor/versioned/Cargo.toml", "1.0.0", "1.10.0");
    package.run_cargo(&["update", "versioned"]);
    assert_eq!(package.rebuild(), "published_version: crate versioned, version: crate versioned");
}

fn parse_amount() -> u64 {
    1
}

#[task]
fn compute_total() -> u64 {
    parse_amount()
}

#[test]
fn a_task_in_a_test_target_lists_its_helper() {
    let items = compute_total::__descriptor().code.list_items().unwrap();
    let names: Vec<_> = items.into_iter().map(|(name, _)| name).collect();
    assert_eq!(names, ["compute_total", "edition", "parse_amount"]);
}
