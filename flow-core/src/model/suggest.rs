//! Finds the name for a "did you mean" hint.
//!
//! `flow-macros` compiles this file through a symbolic link, so the file cannot import from `crate`.

/// Longer names are truncated, because each comparison takes quadratic time.
const MAX_COMPARED_CHARS: usize = 100;

/// Returns the candidate that `name` most likely misspells, ignoring case.
///
/// A candidate qualifies with at most one edit for every three characters of `name`, or with a high
/// Jaro-Winkler similarity, which favours a common prefix (`retry` for `retries`).
pub fn suggest_name<'a>(name: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let normalize = |text: &str| text.chars().take(MAX_COMPARED_CHARS).collect::<String>().to_lowercase();
    let name = normalize(name);
    let max_distance = name.chars().count().div_ceil(3);
    let matches = candidates.into_iter().filter_map(|candidate| {
        let normalized = normalize(candidate);
        let distance = strsim::osa_distance(&name, &normalized);
        let is_similar = distance <= max_distance || strsim::jaro_winkler(&name, &normalized) > 0.8;
        is_similar.then_some((distance, candidate))
    });
    matches.min().map(|(_, candidate)| candidate)
}

#[test]
fn suggests_only_similar_names() {
    let suggest = |name| suggest_name(name, ["day", "retries", "retry_delay", "timeout"]);
    assert_eq!(suggest("dya"), Some("day"));
    assert_eq!(suggest("retry"), Some("retries"));
    assert_eq!(suggest("TIMOUT"), Some("timeout"));
    assert_eq!(suggest("command"), None);
}
