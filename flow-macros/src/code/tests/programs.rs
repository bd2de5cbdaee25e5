//! Edits generated programs: whenever a compiled task's result changes, its fingerprint has changed.
//!
//! Set `FLOW_FUZZ_CASES` for a longer run.

use std::fmt::Write;
use std::process::Command;

use fastrand::Rng;

use super::analyse_task;

const NODE_COUNT: usize = 6;
const EDIT_COUNT: usize = 12;

/// Ways to define `get`. `VALUE` calls the next node, and `«a¦b»` is a choice that affects the result.
const DEFINITIONS: &[&str] = &[
    "pub fn get() -> u64 { helper() } fn helper() -> u64 { VALUE + «1¦2» }",
    "pub fn get() -> u64 { HELPER() + N } static HELPER: fn() -> u64 = || VALUE; const N: u64 = «1¦2»;",
    "pub fn get() -> u64 { format!(\"{N}\").len() as u64 + VALUE } const N: u64 = «1¦10»;",
    "pub fn get() -> u64 { size_of::<Row>() as u64 + VALUE } struct Row(Field); type Field = «u8¦u16»;",
    "pub fn get() -> u64 { Row::default().0 } struct Row(u64); impl Default for Row { fn default() -> Self { Row(VALUE) } }",
    "pub fn get() -> u64 { let mut n = 0; Row(&mut n); n } struct Row<'a>(&'a mut u64); impl Drop for Row<'_> { fn drop(&mut self) { *self.0 = VALUE } }",
    "pub fn get() -> u64 { 1 + Row } struct Row; impl std::ops::Add<Row> for u64 { type Output = u64; fn add(self, _: Row) -> u64 { VALUE } }",
    "pub fn get() -> u64 { Row.into() } struct Row; const _: () = { impl From<Row> for u64 { fn from(_: Row) -> u64 { VALUE } } };",
    "pub fn get() -> u64 { ().compute() } trait Ext { fn compute(&self) -> u64; } impl<T> Ext for T { fn compute(&self) -> u64 { VALUE } }",
    "pub fn get() -> u64 { <u8>::N + <u16>::N * 3 + VALUE } trait Ext { const N: u64 = 1; } impl Ext for «u8¦u16» {} impl Ext for «u16¦u8» { const N: u64 = 2; }",
    "pub fn get() -> u64 { ().one() + VALUE } use «a¦b»::Ext as _; mod a { pub trait Ext { fn one(&self) -> u64 { 1 } } impl Ext for () {} } mod b { pub trait Ext { fn one(&self) -> u64 { 2 } } impl Ext for () {} }",
    "pub fn get() -> u64 { pick(1, 2) + VALUE } use std::cmp::«min¦max» as pick;",
    "pub fn get() -> u64 { N + a::N + b::N + VALUE } use «a¦b»::*; mod a { pub const N: u64 = 1; } mod b { pub const N: u64 = 2; }",
    "pub fn get() -> u64 { a::N * 3 + b::N + VALUE } mod «a¦b» { pub const N: u64 = 1; } mod «b¦a» { pub const N: u64 = 2; }",
    "macro_rules! call { () => { helper() + «1¦2» } } pub fn get() -> u64 { call!() } fn helper() -> u64 { VALUE }",
    "macro_rules! define { ($name:ident = $value:expr) => { pub fn $name() -> u64 { $value } } } define!(get = VALUE);",
    "macro_rules! extend { ($t:ty, $n:expr) => { impl Ext for $t { const N: u64 = $n; } } } trait Ext { const N: u64; } extend!(u8, «1¦2»); pub fn get() -> u64 { u8::N + VALUE }",
    "macro_rules! count { ($a:expr) => { 1 }; ($a:expr,) => { 2 } } pub fn get() -> u64 { count!(0«¦,») + VALUE }",
    "thread_local!(static N: u64 = VALUE); pub fn get() -> u64 { N.with(|n| *n) }",
    "pub fn get() -> u64 { let helper = helper(); helper } #[cfg(«unix¦not(unix)»)] fn helper() -> u64 { 1 } #[cfg(«not(unix)¦unix»)] fn helper() -> u64 { VALUE }",
    "pub fn get() -> u64 { Last as u64 + VALUE } use Kind::*; enum Kind { «First, Last¦Last, First» }",
];

/// Ways to call `get` in the module `NEXT`: an import, and an expression.
const CALLS: &[[&str; 2]] = &[
    ["", "crate::NEXT::get()"],
    ["", "super::NEXT::get()"],
    ["use crate::NEXT::get as next;", "next()"],
    ["use super::{NEXT::{self as next}};", "next::get()"],
    ["use super::*;", "NEXT::get()"],
    ["use inner::*; mod inner { pub use crate::NEXT::get as next; }", "next()"],
    ["", "{ use crate::NEXT as next; next::get() }"],
];

/// A module's choices, each taken modulo the number of alternatives.
type Node = [usize; 5];

fn generate_source(nodes: &[Node]) -> String {
    let mut source =
        format!("pub fn task() -> u64 {{ n0::get() }} mod n{NODE_COUNT} {{ pub fn get() -> u64 {{ 0 }} }}\n");
    for (index, [definition, variant, call, distance, constant]) in nodes.iter().enumerate() {
        let pieces = DEFINITIONS[definition % DEFINITIONS.len()].split(['«', '»']).enumerate();
        let items: String =
            pieces.map(|(index, piece)| piece.split('¦').nth(index % 2 * (variant % 2)).unwrap()).collect();
        let [import, call] = CALLS[call % CALLS.len()];
        let items = items.replace("VALUE", &format!("({call} * 7 + {constant})"));
        let next = format!("n{}", (index + 1 + distance % 2).min(NODE_COUNT));
        writeln!(source, "pub mod n{index} {{ {} }}", format!("{import} {items}").replace("NEXT", &next))
            .unwrap();
    }
    source
}

/// Compiles all `sources` as modules of one executable, and returns the result of each one's task.
fn run_tasks(sources: &[String]) -> Vec<String> {
    let mut program = String::from("#![allow(warnings)]\n");
    let mut calls = String::new();
    for (index, source) in sources.iter().enumerate() {
        writeln!(program, "mod v{index} {{ {} }}", source.replace("crate::", &format!("crate::v{index}::")))
            .unwrap();
        write!(calls, "v{index}::task(),").unwrap();
    }
    let directory = tempfile::tempdir().unwrap();
    let main = format!("{program} fn main() {{ for result in [{calls}] {{ println!(\"{{result}}\") }} }}");
    std::fs::write(directory.path().join("main.rs"), main).unwrap();
    let mut compiler = Command::new("rustc");
    let output = compiler
        .arg("--edition=2024")
        .arg(directory.path().join("main.rs"))
        .arg("--out-dir")
        .arg(directory.path())
        .output()
        .unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let output = Command::new(directory.path().join("main")).output().unwrap();
    String::from_utf8(output.stdout).unwrap().lines().map(str::to_owned).collect()
}

#[test]
fn a_changed_result_implies_a_changed_fingerprint() {
    let seed_count =
        std::env::var("FLOW_FUZZ_CASES").map_or(DEFINITIONS.len(), |count| count.parse().unwrap());
    let mut sources = Vec::new();
    for seed in 0..seed_count {
        let mut random = Rng::with_seed(seed as u64);
        let mut original: [Node; NODE_COUNT] =
            std::array::from_fn(|_| std::array::from_fn(|_| random.usize(..1_000)));
        // The first edits are to the variant and the constant of each definition in turn.
        original[0][0] = seed;
        sources.push(generate_source(&original));
        for edit_index in 0..EDIT_COUNT {
            let mut edited = original;
            let choice = match edit_index {
                0 => &mut edited[0][1],
                1 => &mut edited[0][4],
                _ => &mut edited[random.usize(..NODE_COUNT)][random.usize(..5)],
            };
            *choice += 1;
            sources.push(generate_source(&edited));
        }
    }
    let results = run_tasks(&sources);
    let fingerprints: Vec<_> = sources.iter().map(|source| analyse_task(source).expect(source)).collect();
    let mut changed_result_count = 0;
    let mut ignored_edit_count = 0;
    for edited in 0..sources.len() {
        let original = edited - edited % (EDIT_COUNT + 1);
        let is_ignored = fingerprints[edited] == fingerprints[original];
        assert!(
            !is_ignored || results[edited] == results[original],
            "{}\n{}",
            sources[original],
            sources[edited]
        );
        changed_result_count += usize::from(results[edited] != results[original]);
        ignored_edit_count += usize::from(is_ignored && sources[edited] != sources[original]);
    }
    assert!(
        changed_result_count > seed_count && ignored_edit_count > 0,
        "{changed_result_count}, {ignored_edit_count}"
    );
}
