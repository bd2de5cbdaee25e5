//! The macros return tokens and never panic, for any input.
//!
//! Set `FLOW_FUZZ_CASES` for a longer run.

use fastrand::Rng;
use proc_macro2::{Group, TokenStream, TokenTree};

const OPTIONS: &str = r#"id = "a", tag = "t", extra = { "k": [1] }, priority = 100, retries = N + 1, retry_delay = "5s",
    backoff = 2.0, max_retry_delay = "1m", jitter = 0.2, timeout = "1h 30m", deadline = "1.5s", estimate = "1ms",
    depends_on = [a, #[cfg(x)] b::c(data_size_mb = 5, latency_tolerance = "30s"), r#type], rule = at_least(80%),
    grace = until_done, when = |a: Option<&A>, #[from(b::c)] c: &[u8]| a.is_some(), for_each = a, min_success = 2,
    allow_failure, transient = true, cpu_cores = 2, pools = [db, gpu = 2], reads = ["a"], version = 2, marker = M"#;
const FUNCTION: &str =
    "/** Doc. */ pub async fn load(a: &A, #[from(b::c)] rows: Option<&[u8]>, ctx: &Context,
    (x, y): State<Db>) -> Result<Vec<u8>, E> { match a { A => { f(|x| { x }) } } }";
const FLOW: &str =
    "/** Doc. */ pub nightly { tasks: [a, #[cfg(x)] b::c, r#type], edges: [a(priority = 0.5) -> b::c -> d],
    pools: [db = 4], finally: [e], marker: Nightly, output: a } other { tasks: [] }
    all { calls: other, for_each: a, min_success: 80%, params: { n: [1, { m: null }] }, when: |a: &A, b: &B| true }
    one { calls: b::c, params_from: a, depends_on: [d, a], retries: 2, allow_failure: true }";
const UNUSUAL_TOKENS: &str = r#"0 -1 1e999 256 99999999999999999999999 0x_ff 1u8 2.5 % "" "0s" "1" "é/" "9999999999999y" "a b" "fn"
    "0.0000000001ns" "18446744073709551615s 1000000000ns" b"x" 'a' 'a self Self crate super fn impl unsafe mut _ r#fn
    () [] {} , = -> :: < > & | # ! ."#;

fn mutate(tokens: TokenStream, replacements: &[TokenTree], random: &mut Rng) -> TokenStream {
    let mut tokens: Vec<TokenTree> = tokens.into_iter().collect();
    let index = random.usize(..=tokens.len());
    let other = replacements[random.usize(..replacements.len())].clone();
    match (tokens.get(index).cloned(), random.u8(..8)) {
        (Some(TokenTree::Group(group)), 0..6) => {
            tokens[index] =
                Group::new(group.delimiter(), mutate(group.stream(), replacements, random)).into();
        }
        (Some(_), 0..4) => tokens[index] = other,
        (Some(_), 4..6) => drop(tokens.remove(index)),
        (Some(_), 6) => tokens.truncate(index),
        _ => tokens.insert(index, other),
    }
    tokens.into_iter().collect()
}

#[test]
fn mutated_input_gives_code_or_errors() {
    let parse = |source: &str| source.parse::<TokenStream>().unwrap();
    let replacements: Vec<TokenTree> =
        [UNUSUAL_TOKENS, UNUSUAL_TOKENS, OPTIONS].into_iter().flat_map(parse).collect();
    let cases = std::env::var("FLOW_FUZZ_CASES").map_or(300, |cases| cases.parse().unwrap());
    for seed in 0..cases {
        let random = &mut Rng::with_seed(seed);
        let [options, function, flow] = [OPTIONS, FUNCTION, FLOW].map(|source| {
            (0..random.u8(..4)).fold(parse(source), |tokens, _| mutate(tokens, &replacements, random))
        });
        let case = format!("#[task({options})] {function}\nflow! {{ {flow} }}");
        let expanded = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
            [crate::task::expand(options, function), crate::flow::expand(flow)]
        }));
        assert!(
            expanded.is_ok_and(|both| both.iter().all(|tokens| !tokens.is_empty())),
            "seed {seed}: {case}"
        );
    }
}
