//! Splits a shell script into the words that may name a file.
//!
//! The result over-approximates, and needs no valid syntax: the script may be in another language.

use std::borrow::Cow;

/// How deep quoted text, such as the argument of `sh -c`, is split again.
const MAX_QUOTE_DEPTH: usize = 3;
/// A longer word is not a path.
const MAX_WORD_BYTES: usize = 4096;

const fn is_separator(byte: u8) -> bool {
    byte.is_ascii_whitespace() || matches!(byte, b';' | b'|' | b'&' | b'(' | b')' | b'<' | b'>' | b'`')
}

const fn is_quote(byte: u8) -> bool {
    matches!(byte, b'\'' | b'"' | b'\\')
}

/// Passes `visit` each word of `script`, without its quotes. Omits comments and the targets of `>`.
pub(super) fn visit_words(script: &str, visit: &mut dyn FnMut(&str)) {
    split_script(script, 0, visit);
}

/// Passes `visit` one argument, and the words in it if it is a script itself.
pub(super) fn visit_argument(argument: &str, visit: &mut dyn FnMut(&str)) {
    split_argument(argument, 0, visit);
}

fn split_argument(argument: &str, depth: usize, visit: &mut dyn FnMut(&str)) {
    visit(argument);
    if depth < MAX_QUOTE_DEPTH && argument.bytes().any(|byte| is_separator(byte) || is_quote(byte)) {
        split_script(argument, depth + 1, visit);
    }
}

fn split_script(mut rest: &str, depth: usize, visit: &mut dyn FnMut(&str)) {
    while let Some(start) = rest.bytes().position(|byte| !is_separator(byte)) {
        let is_output = rest[..start].trim_end().ends_with('>');
        rest = &rest[start..];
        if rest.starts_with('#') && !rest.starts_with("#!") {
            rest = rest.split_once('\n').unwrap_or_default().1;
            continue;
        }
        let (word, after) = read_word(rest.strip_prefix("#!").unwrap_or(rest));
        rest = after;
        match word {
            _ if is_output => {}
            Cow::Borrowed(word) => visit(word),
            Cow::Owned(word) => split_argument(&word, depth, visit),
        }
    }
}

/// Returns the word at the start of `text`, and the remainder. The word is owned if it had quotes.
fn read_word(text: &str) -> (Cow<'_, str>, &str) {
    let end = text.bytes().position(|byte| is_separator(byte) || is_quote(byte)).unwrap_or(text.len());
    if !text.as_bytes().get(end).is_some_and(|&byte| is_quote(byte)) {
        return (text[..end].into(), &text[end..]);
    }
    let mut word = String::new();
    let mut quote = None;
    let mut characters = text.char_indices();
    while let Some((index, character)) = characters.next() {
        match (quote, character) {
            (None, _) if u8::try_from(character).is_ok_and(is_separator) => {
                return (word.into(), &text[index..]);
            }
            (None, '\'' | '"') => quote = Some(character),
            (Some(open), _) if open == character => quote = None,
            (None | Some('"'), '\\') => {
                word.extend(characters.next().map(|(_, next)| next).filter(|&next| next != '\n'))
            }
            _ => word.push(character),
        }
    }
    (word.into(), "")
}

/// Replaces each `$NAME`, `${NAME}` and `${NAME:-default}`. `None` if a variable has no known value.
pub(super) fn expand_variables<'w>(
    word: &'w str,
    get_value: impl Fn(&str) -> Option<String>,
) -> Option<Cow<'w, str>> {
    let mut expanded = String::new();
    let mut rest = word;
    while let Some((before, after)) = rest.split_once('$') {
        let is_name = |character: char| character.is_ascii_alphanumeric() || character == '_';
        let (reference, after) = match after.strip_prefix('{') {
            Some(braced) => braced.split_once('}')?,
            None => after.split_at(after.find(|character| !is_name(character)).unwrap_or(after.len())),
        };
        let value = match reference.split_once(":-") {
            Some((name, default)) => get_value(name).unwrap_or_else(|| default.to_owned()),
            None => get_value(reference)?,
        };
        expanded.extend([before, &value]);
        rest = after;
        if expanded.len() > MAX_WORD_BYTES {
            return None;
        }
    }
    let word = if rest.len() == word.len() { word.into() } else { Cow::Owned(expanded + rest) };
    (word.len() <= MAX_WORD_BYTES).then_some(word)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn list_words(script: &str) -> Vec<String> {
        let mut words = Vec::new();
        visit_words(script, &mut |word| words.push(word.to_owned()));
        words
    }

    #[test]
    fn quotes_comments_and_redirections_are_removed() {
        assert_eq!(list_words("a<b|c\\ d >e # it's\n`f`"), ["a", "b", "c d", "c", "d", "f"]);
        assert_eq!(list_words(r#"sh -c 'x "y.sh"'"#), ["sh", "-c", r#"x "y.sh""#, "x", "y.sh"]);
    }

    #[test]
    fn random_text_is_split_without_a_panic() {
        let mut random = fastrand::Rng::with_seed(14);
        let alphabet = Vec::from_iter("a é'\"\\#!$>{}:-\n".chars());
        for _ in 0..5000 {
            let script: String = (0..random.usize(..16)).filter_map(|_| random.choice(&alphabet)).collect();
            for word in list_words(&script) {
                assert!(
                    expand_variables(&word, |_| Some(String::new()))
                        .is_none_or(|text| text.len() <= word.len())
                );
            }
        }
    }
}
