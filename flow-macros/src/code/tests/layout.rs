//! Which differences between two texts are differences in code.

use fastrand::Rng;

use super::{analyse_task, assert_changed, assert_unchanged};

#[test]
fn comments_formatting_and_order_change_nothing() {
    assert_unchanged(&[
        "«¦//! Crate.\n\n/// Doc.\n#[inline] #[doc = \"a\"]» fn task() { «¦/* a /* \" */ ' */ // b\n» 1 }",
        "fn task(a: B<C, D«¦,»>«¦,») where A: B«¦,» { f(a«¦,»); [1«¦,»]; (1, 2«¦,»); S { a«¦,» }; format!(\"\"«¦,») }",
        "fn task() { match a { 0 => «f(),¦{ f() }» 1 => «return 1,¦{ return 1; }» _ => «S {},¦{ S {} }» } }",
        "fn task() { f(|a, b| «a + b¦{ a + b }», || «1¦{ 1 }»); if a { return«¦;» } }",
        "«use a::f; use a::g;¦use a::{g, f};» fn task() { f(g) } mod a { «pub fn f() {} pub fn g() {}¦pub fn g() {} pub fn f() {}» }",
        "fn task() { A } struct A; impl A { «fn f() {} fn g() {}¦fn g() {} fn f() {}» }",
        "«\n¦\r\n»fn task() { \"a«\n¦\r\n»b\" }",
    ]);
}

#[test]
fn similar_tokens_with_another_meaning_are_a_change() {
    let bodies = [
        "(1«¦,»)",
        "(f::<A, B>()«¦,»)",
        "[{ 1 }«¦,» -1]",
        "a | «{ b && c }¦b && c»",
        "a «&&¦& &»b",
        "f(|| «{ 1; }¦1»)",
        "m!(1«¦,»)",
        "\"// «a¦b»\"",
        "r#\"\" /* «a¦b» */\"#",
        "f('\"', '\\'', \"«a¦a »\")",
        "'a: loop { f::<'a>('«é¦è»') }",
    ];
    for body in bodies {
        assert_changed(&[("task", &format!("fn task() {{ {body} }}"))]);
    }
}

/// A panic would be caught, but would make every task of the crate opaque.
#[test]
fn arbitrary_tokens_cause_no_panic() {
    let words: Vec<_> = "fn impl dyn use mod a A crate self super trait struct type const static extern pub for as let \
         macro_rules! cfg_select! include! env! m! #[cfg(a)] #[task(when=a)] #[path] #![a] () {} [] ; , :: : < > = => | $ * # ! \"{a}\" 'a"
        .split_whitespace()
        .collect();
    fn generate_tokens(words: &[&str], random: &mut Rng, depth: u32) -> String {
        let generate_word = |_| match words[random.usize(..words.len())] {
            group @ ("()" | "{}" | "[]") if depth < 3 => {
                format!("{}{}{} ", &group[..1], generate_tokens(words, random, depth + 1), &group[1..])
            }
            word => format!("{word} "),
        };
        (0..40 >> depth).map(generate_word).collect()
    }
    let case_count = std::env::var("FLOW_FUZZ_CASES").map_or(300, |count| count.parse().unwrap());
    for seed in 0..case_count {
        let [body, items] =
            [0, 1].map(|part| generate_tokens(&words, &mut Rng::with_seed(seed * 2 + part), 0));
        let fixture = format!("fn task() {{ a; A; m!(); {body} }} {items}");
        assert!(std::panic::catch_unwind(|| analyse_task(&fixture)).is_ok(), "seed {seed}: {fixture}");
    }
}
