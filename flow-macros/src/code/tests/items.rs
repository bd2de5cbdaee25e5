//! Which items of its own crate a task reaches.

use super::{analyse_task, assert_changed, assert_unchanged};

#[test]
fn functions_and_values_are_reached() {
    assert_changed(&[
        (
            "LIMIT",
            "fn task() { a::f() } mod a;\n--- src/a.rs\nmod b; pub fn f() { b::LIMIT }\n--- src/a/b.rs\npub const LIMIT: u8 = «1¦2»;",
        ),
        (
            "f",
            "fn task() { a::f() } #[path = \"x/y.rs\"] mod a;\n--- src/x/y.rs\npub use b::f; mod b;\n--- src/x/b.rs\npub fn f() { «1¦2» }",
        ),
        ("LIMIT", "fn task() { format!(\"{LIMIT}\") } static LIMIT: u8 = «1¦2»;"),
        ("WIDTH", "fn task() { format!(\"{:>0WIDTH$}\", 1) } const WIDTH: usize = «1¦2»;"),
        ("f", "fn task() { let f = f(); } fn f() { «1¦2» }"),
        ("f", "fn task() { { let f = 1; } g(|f| f, f) } fn f() { «1¦2» }"),
        ("f", "fn task(f: u8) { self::f() } fn f() { «1¦2» }"),
        ("f", "fn task() { 0..f() } fn f() { «1¦2» }"),
        ("f", "fn task() { match a { | 0 => f, | 1 => g } } fn f() { «1¦2» }"),
        ("type", "fn task() { r#type() } fn r#type() { «1¦2» }"),
        (
            "f",
            "#[task(retries = 1, when = |a: &A, b: &B| f(a, b), priority = 1)] fn task() {} fn f() { «1¦2» }",
        ),
        ("N", "#[task(rule = at_least(N))] fn task() {} const N: u32 = «1¦2»;"),
        ("parent", "#[task(depends_on = [parent])] fn task() { parent() } #[task] fn parent() { «1¦2» }"),
    ]);
}

#[test]
fn imports_are_followed() {
    assert_changed(&[
        ("f", "use a::{f as g}; fn task() { g() } mod a { pub fn f() { «1¦2» } }"),
        ("use pick", "use std::cmp::«min¦max» as pick; fn task() { pick(1, 2) }"),
        (
            "use p",
            "use a::{«f as p, g as q¦f as q, g as p»}; fn task() { p() - q() } mod a { pub fn f() {} pub fn g() {} }",
        ),
        (
            "f",
            "mod a { use super::*; fn task() { f() } } pub use a::*; pub use b::*; mod b { pub fn f() { «1¦2» } }",
        ),
        ("f", "fn task() { use a as b; b::f() } mod a { pub fn f() { «1¦2» } }"),
        ("f", "fn task() { use a::*; f() } mod a { pub fn f() { «1¦2» } }"),
        ("Color", "use Color::*; fn task() { Red as u8 } enum Color { Red = «1¦2» }"),
        ("use consts::*", "use std::«f32¦f64»::consts::*; fn task() { PI }"),
    ]);
}

#[test]
fn types_come_with_their_impls() {
    assert_changed(&[
        ("Row", "fn task() -> Row {} struct Row { «a¦b»: Option<u8> }"),
        (
            "super::Row::total",
            "fn task(row: &Row) {} struct Row; mod a { impl super::Row { fn total() { «1¦2» } } }",
        ),
        (
            "<Row as Drop>::drop",
            "fn task() { Row } struct Row; impl Drop for Row { fn drop(&mut self) { «1¦2» } }",
        ),
        (
            "<u8 as Add<Row>>::add",
            "fn task() { 1 + Row } struct Row; impl Add<Row> for u8 { fn add() { «1¦2» } }",
        ),
        (
            "<Name as Drop>::drop",
            "fn task() { Row } struct Row; type Name = Row; impl Drop for Name { fn drop() { «1¦2» } }",
        ),
        ("_", "fn task() { Row } struct Row; const _: () = { impl Drop for Row { fn drop() { «1¦2» } } };"),
        ("g", "fn task() { Row } struct Row; fn g() { impl Row { const N: u8 = «1¦2»; } }"),
        (
            "f",
            "fn task() -> Row {} struct Row { #[serde(default = \"a::f\")] x: u8 } mod a { pub fn f() { «1¦2» } }",
        ),
        (
            "serialize",
            "fn task() -> Row {} struct Row(#[serde(with = \"a\")] u8); mod a { pub fn serialize() { «1¦2» } }",
        ),
        ("Row", "fn task() { RowBuilder::new() } #[derive(Builder)] struct Row { «a¦b»: u8 }"),
        (
            "Row<{1}>::f",
            "fn task() { Row::<1> } struct Row<const N: u8>; impl Row<{ 1 }> { fn f() { «1¦2» } }",
        ),
    ]);
}

#[test]
fn traits_are_reached_through_their_members() {
    assert_changed(&[
        (
            "<u8 as Ext>::double",
            "fn task() { 1.double() } trait Ext { fn double(); } impl Ext for u8 { fn double() { «1¦2» } }",
        ),
        (
            "<T as Ext>::N",
            "fn task() { <u8>::N } struct T; trait Ext { const N: u8; } impl<T> Ext for T { const N: u8 = «1¦2»; }",
        ),
        ("Ext", "use a::Ext as _; fn task() { u8::f() } mod a { pub trait Ext { fn f() { «1¦2» } } }"),
        (
            "<Disk as Base>::f",
            "fn task(a: &dyn Store) {} trait Store: Base {} trait Base {} struct Disk; impl Base for Disk { fn f() { «1¦2» } }",
        ),
        (
            "use Ext",
            "use «a¦b»::Ext; fn task() { 1.f(); a::Ext::f(); b::Ext::f() } mod a { pub trait Ext { fn f(); } } mod b { pub trait Ext { fn f(); } }",
        ),
    ]);
}

#[test]
fn macros_reach_what_they_may_expand_to() {
    assert_changed(&[
        ("m", "macro_rules! m { () => { «1¦2» } } fn task() { m!() }"),
        ("f", "macro_rules! m { () => { f() } } mod a { fn task() { m!() } fn f() { «1¦2» } }"),
        (
            "f",
            "macro_rules! m { ($f:ident) => { $crate::a::$f() } } fn task() { m!(f) } mod a { pub fn f() { «1¦2» } }",
        ),
        (
            "m!",
            "macro_rules! m { ($n:ident, $v:expr) => { fn $n() { $v } } } m!(f, «1¦2»); fn task() { f() }",
        ),
        (
            "m!",
            "macro_rules! m { ($v:expr) => { pub const N: u8 = $v; } } mod a { m!(«1¦2»); } fn task() { a::N }",
        ),
        (
            "m!",
            "macro_rules! m { ($t:ty) => { impl Ext for $t {} } } trait Ext { fn f() {} } m!(«u8¦u16»); fn task() { 1.f() }",
        ),
        (
            "m!",
            "macro_rules! m { ($t:ty, $v:expr) => { impl $t {} } } struct Row; mod a { m!(crate::Row, «1¦2»); } fn task() { Row }",
        ),
        ("thread_local!", "thread_local!(static N: u8 = «1¦2»); fn task() { N.get() }"),
        (
            "m",
            "macro_rules! m { () => { 1 } } «fn task() { m!() }¦» macro_rules! m { () => { 2 } } «¦fn task() { m!() }»",
        ),
        (
            "f",
            "cfg_select! { unix => { mod a; use a::*; } _ => {} } fn task() { f() }\n--- src/a.rs\npub fn f() { «1¦2» }",
        ),
        ("leaf", "flow! { inner { tasks: [leaf] } } #[task] fn leaf() { «1¦2» } fn task() { inner() }"),
    ]);
}

#[test]
fn included_files_and_options_count() {
    assert_changed(&[
        ("q.sql", "fn task() { include_str!(\"q.sql\") }\n--- src/q.sql\n«1¦2»"),
        (
            "q.bin",
            "fn task() { include_bytes!(concat!(env!(\"CARGO_MANIFEST_DIR\"), \"/q.bin\")) }\n--- q.bin\n«1¦2»",
        ),
        ("q.sql", "fn task() { query_file!(\"q.sql\") }\n--- q.sql\n«1¦2»"),
        ("f", "include!(\"x.rs\"); fn task() { f() }\n--- src/x.rs\nfn f() { «1¦2» }"),
        ("f", "fn task() { include!(\"x.rs\") } fn f() { «1¦2» }\n--- src/x.rs\nf()"),
        (
            "cfg(feature = \"x\")",
            "fn task() { cfg!(not(feature = \"x\")) }\n--- arguments\n«¦--cfg feature=\"x\"»",
        ),
        (
            "f",
            "fn task() { f() } #[cfg(x)] fn f() { 1 } #[cfg(not(x))] fn f() { 2 }\n--- arguments\n«¦--cfg x»",
        ),
        (
            "cfg(debug_assertions)",
            "fn task() { a::f() } #[cfg(debug_assertions)] mod a { pub fn f() {} }\n--- arguments\n«¦-C opt-level=3»",
        ),
    ]);
}

#[test]
fn unreachable_items_change_nothing() {
    assert_unchanged(&[
        "fn task() { f() } fn f() {} «¦use std::collections::HashMap; fn g() {} struct Row; impl Row { fn f() {} }»",
        "#[task(depends_on = [a, b], when = |a: &A| a.ok)] fn task(a: &A, #[from(b)] c: &B) { g(a) } fn a() { «1¦2» } fn b() { «1¦2» }",
        "#[task(«¦retries = N, timeout = \"1s\", priority = 3»)] fn task() {} const N: u32 = «1¦2»;",
        "fn task(row: Row) { let f = row.f; Row { f: f } } fn f() { «1¦2» }",
        "fn task() { a::f() } mod a { use super::*; pub fn f() { g() } fn g() {} } mod b { pub fn f() { «1¦2» } } fn g() { «1¦2» }",
        "fn task() { A.f() } trait T { fn f(); } struct A; struct B; impl T for A {} impl T for B { fn f() { «1¦2» } }",
        "fn task() { 1.f() } mod a { pub trait Ext { fn f() { «1¦2» } } }",
        "fn task() { Row } struct Row; #[cfg(test)] impl Row { fn f() { «1¦2» } } impl Row { «¦#[cfg(test)] fn g() {}» } #[cfg(test)] mod absent;",
        "fn task() -> u32 { f() } fn f() {} flow! { all { tasks: [task, f, «a¦b»] } } thread_local!(static N: u32 = «1¦2»);",
        "fn task() {} fn g() { cfg!(x) }\n--- arguments\n«¦--cfg x -C opt-level=3»",
        "fn task() { env!(\"CARGO_MANIFEST_DIR\") }",
    ]);
}

#[test]
fn code_that_cannot_be_seen_is_opaque() {
    let generated = "mod a { include!(concat!(env!(\"OUT_DIR\"), \"/a.rs\")); }";
    for fixture in [
        &format!("{generated} fn task() {{ a::f() }}"),
        &format!("{generated} use a::*; fn task() {{ f() }}"),
        "mod a { tonic::include_proto!(\"a\"); } fn task() { a::f() }",
        "fn task() { #[path = \"a.rs\"] mod a; }",
        "mod absent; fn task() {}",
        "mod a; fn task() {}\n--- src/a.rs\nfn f( {",
        "#[path = \"lib.rs\"] mod a; fn task() {}",
        "macro_rules! m { () => { #[task] fn task() {} } } m!();",
        "fn main() { #[task] fn task() {} }",
        "unsafe extern \"C\" { safe fn f(); } fn task() { f() }",
        "fn task() { paste! { [<a b>]() } }",
    ] {
        assert_eq!(analyse_task(fixture), None, "{fixture}");
    }
    assert!(analyse_task(&format!("{generated} fn task() {{}}")).is_some());
}
