//! Separates the literal text of a pattern in `reads` or `writes` from its wildcards.
//!
//! A metacharacter is escaped as a class of one character, `[*]`, because `\` separates paths on Windows.

use std::borrow::Cow;

const fn is_metacharacter(byte: u8) -> bool {
    matches!(byte, b'*' | b'?' | b'[' | b']' | b'{' | b'}' | b',')
}

/// Returns a pattern that matches only `text`, also inside `{a,b}`.
pub fn escape_glob(text: &str) -> Cow<'_, str> {
    if !text.bytes().any(is_metacharacter) {
        return text.into();
    }
    let mut escaped = String::with_capacity(text.len() + 8);
    for character in text.chars() {
        if u8::try_from(character).is_ok_and(is_metacharacter) {
            escaped.extend(['[', character, ']']);
        } else {
            escaped.push(character);
        }
    }
    escaped.into()
}

/// The path that `pattern` names, without escapes. `None` if `pattern` has a wildcard.
pub fn parse_literal(pattern: &str) -> Option<Cow<'_, str>> {
    let mut literal = String::new();
    let mut rest = pattern;
    while let Some(index) = rest.bytes().position(|byte| matches!(byte, b'*' | b'?' | b'[' | b'{')) {
        match rest.as_bytes()[index..] {
            [b'[', escaped, b']', ..] if is_metacharacter(escaped) => {
                literal.push_str(&rest[..index]);
                literal.push(escaped.into());
                rest = &rest[index + 3..];
            }
            _ => return None,
        }
    }
    Some(if literal.is_empty() { pattern.into() } else { (literal + rest).into() })
}

/// Splits `pattern` before its first component with a wildcard. The prefix has no escapes, and the
/// remainder is empty if there is no wildcard.
pub fn split_literal_prefix(pattern: &str) -> (Cow<'_, str>, &str) {
    if let Some(literal) = parse_literal(pattern) {
        return (literal, "");
    }
    let components = pattern.split_inclusive(std::path::is_separator);
    let length = components.take_while(|component| parse_literal(component).is_some()).map(str::len).sum();
    let (prefix, remainder) = pattern.split_at(length);
    (parse_literal(prefix).unwrap_or_default(), remainder)
}

/// The path that contains every match of `pattern`.
pub fn get_literal_prefix(pattern: &str) -> Cow<'_, str> {
    split_literal_prefix(pattern).0
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escaped_text_parses_as_the_same_literal() {
        let mut random = fastrand::Rng::with_seed(14);
        for _ in 0..2000 {
            let text: String = (0..random.usize(..8))
                .filter_map(|_| random.choice(Vec::from_iter("*?[]{},!/aé".chars())))
                .collect();
            assert_eq!(parse_literal(&escape_glob(&text)).as_deref(), Some(&*text));
        }
    }

    #[test]
    fn the_prefix_ends_before_the_first_wildcard_component() {
        assert_eq!(split_literal_prefix("raw/a[*]/b*/c.csv"), ("raw/a*/".into(), "b*/c.csv"));
        assert_eq!(split_literal_prefix("/{a,b}/c"), ("/".into(), "{a,b}/c"));
        assert_eq!(split_literal_prefix("*.csv"), ("".into(), "*.csv"));
        assert_eq!(split_literal_prefix("a,b/c.csv"), ("a,b/c.csv".into(), ""));
    }
}
