//! Hashes a task's tokens, so that a resume can tell whether its code has changed.
//!
//! Comments and `rustfmt` changes do not affect the hash. Stores contain these hashes, so the hash of
//! given tokens must never change.

use proc_macro2::{Delimiter, TokenStream, TokenTree};

/// FNV-1a.
pub fn hash_tokens(tokens: TokenStream) -> u64 {
    let mut words = Vec::new();
    flatten_tokens(tokens, &mut words);
    let bytes = words.iter().flat_map(|word| word.bytes().chain([0]));
    bytes.fold(0xcbf2_9ce4_8422_2325, |hash, byte| (hash ^ u64::from(byte)).wrapping_mul(0x0100_0000_01b3))
}

fn flatten_tokens(tokens: TokenStream, words: &mut Vec<String>) {
    let ends_with =
        |words: &[String], end: &[&str]| words.len() >= end.len() && words[words.len() - end.len()..] == *end;
    for token in tokens {
        let TokenTree::Group(group) = token else {
            let word = token.to_string();
            // A comma after a block is optional, and so is one before the end of generics.
            if word == ">" {
                words.pop_if(|last| last == ",");
            }
            if word != "," || !(ends_with(words, &[","]) || ends_with(words, &["}"])) {
                words.push(word);
            }
            continue;
        };
        let first = group.stream().into_iter().next().map(|first| first.to_string());
        let is_doc = group.delimiter() == Delimiter::Bracket && first.as_deref() == Some("doc");
        let is_expression = group.stream().into_iter().all(|token| token.to_string() != ";");
        let is_arm = ends_with(words, &["=", ">"]);
        let is_closure = ends_with(words, &["|"]);
        let [open, close] = match group.delimiter() {
            _ if is_doc && (ends_with(words, &["#"]) || ends_with(words, &["#", "!"])) => {
                while words.pop().is_some_and(|word| word != "#") {}
                continue;
            }
            // `rustfmt` adds or removes the braces of a single-expression match arm or closure.
            Delimiter::Brace if is_expression && is_arm => [None, Some(",")],
            Delimiter::Brace if is_expression && is_closure => [None, None],
            Delimiter::Brace => [Some("{"), Some("}")],
            Delimiter::Parenthesis => [Some("("), Some(")")],
            Delimiter::Bracket => [Some("["), Some("]")],
            Delimiter::None => [None, None],
        };
        words.extend(open.map(str::to_owned));
        flatten_tokens(group.stream(), words);
        words.pop_if(|last| last == ",");
        words.extend(close.filter(|close| *close != "," || !ends_with(words, &["}"])).map(str::to_owned));
    }
}

#[cfg(test)]
mod tests {
    fn hash(source: &str) -> u64 {
        super::hash_tokens(source.parse().unwrap())
    }

    #[test]
    fn comments_and_formatting_make_no_difference() {
        let plain = "fn a(x: &B<C, D>) { let y = f(x, |z| z + 1); match y { 0 => g(), _ => { h(); } } }";
        let formatted = "fn a(\n x: &B<\nC,\nD,\n>,\n) {\n //! Inner.\n /// Doc.\n let y = f(x, |z| { z + 1 },); // Note.\n\
                         match y { 0 => { g() } _ => { h(); }, } }";
        assert_eq!(hash(plain), hash(formatted));
    }

    #[test]
    fn any_code_change_changes_the_hash() {
        let sources = [
            "{ f(a, -b) }",
            "{ f(a - b) }",
            "{ f(a) - b }",
            "{ f(\"a - b\") }",
            "{ f(\"a -  b\") }",
            "{ f(ab) }",
        ];
        let hashes: std::collections::BTreeSet<u64> = sources.into_iter().map(hash).collect();
        assert_eq!(hashes.len(), sources.len());
    }
}
