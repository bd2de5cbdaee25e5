//! The text of a `for_each` item, from which its name is made.

use std::any::Any;
use std::borrow::Cow;
use std::ffi::OsString;
use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::exact_json::ExactJson;

/// The most characters of a name, before escaping. Longer text has no name, and a longer path is abridged.
const MAX_NAME_LEN: usize = 120;

/// An item that is short text, a path or a number. It may contain secrets and control characters.
#[derive(Debug, PartialEq)]
pub struct ItemText(pub String);

/// Returns `$convert` from the enclosing function if `$item` has one of the types.
macro_rules! return_if_type {
    ($item:ident, [$($type:ty),*], $convert:expr) => {$(
        if let Some($item) = $item.downcast_ref::<$type>() {
            return $convert;
        }
    )*};
}

impl ItemText {
    /// Converts a string, path or number type of the standard library, or such a `serde_json::Value`.
    pub fn from_any(item: &dyn Any) -> Option<Self> {
        return_if_type!(item, [String, &str, Box<str>, Arc<str>, Cow<str>], Self::from_text(item));
        return_if_type!(item, [u8, u16, u32, u64, u128, usize, char], Some(Self(item.to_string())));
        return_if_type!(item, [i8, i16, i32, i64, i128, isize], Some(Self(item.to_string())));
        return_if_type!(item, [NonZero<u32>, NonZero<u64>, NonZero<usize>], Some(Self(item.to_string())));
        return_if_type!(item, [f32, f64], Some(Self(format!("{item:?}"))));
        return_if_type!(
            item,
            [PathBuf, &Path, Box<Path>, Arc<Path>, OsString],
            Some(Self(item.display().to_string()))
        );
        return_if_type!(item, [Option<String>], Self::from_text(item.as_ref()?));
        return_if_type!(item, [Option<PathBuf>], Self::from_any(item.as_ref()?));
        return_if_type!(item, [Option<serde_json::Value>], Self::from_any(item.as_ref()?));
        match item.downcast_ref()? {
            serde_json::Value::String(text) => Self::from_text(text),
            serde_json::Value::Number(number) => Some(Self(number.to_string())),
            _ => None,
        }
    }

    /// Converts a JSON string or number.
    pub fn from_json(item: &ExactJson) -> Option<Self> {
        match item {
            ExactJson::String(text) | ExactJson::Number(text) => Self::from_text(text),
            _ => None,
        }
    }

    fn from_text(text: &str) -> Option<Self> {
        text.chars().nth(MAX_NAME_LEN).is_none().then(|| Self(text.to_owned()))
    }

    /// Keeps the end of a long path, and escapes what a terminal would interpret. Mask secrets first.
    pub fn into_name(self) -> String {
        let mut text = self.0;
        if let Some((start, _)) = text.char_indices().nth_back(MAX_NAME_LEN) {
            text.replace_range(..text.ceil_char_boundary(start + 1), "...");
        }
        if !text.contains(needs_escape) {
            return text;
        }
        let escape = |character: char| match needs_escape(character) {
            true => character.escape_default().to_string(),
            false => character.to_string(),
        };
        text.chars().map(escape).collect()
    }
}

/// Control characters, line separators and bidirectional overrides.
fn needs_escape(character: char) -> bool {
    character.is_control() || matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

#[cfg(test)]
mod tests {
    use super::*;

    fn get_name(item: impl Any) -> Option<String> {
        ItemText::from_any(&item).map(ItemText::into_name)
    }

    #[test]
    fn names_short_text_paths_and_numbers() {
        assert_eq!(get_name("eu").unwrap(), "eu");
        assert_eq!(get_name(PathBuf::from("raw/eu.csv")).unwrap(), "raw/eu.csv");
        assert_eq!(get_name(-7_i64).unwrap(), "-7");
        assert_eq!(get_name(1e300).unwrap(), "1e300");
        assert_eq!(get_name(serde_json::json!("eu")).unwrap(), "eu");
        assert_eq!(get_name(serde_json::json!({"region": "eu"})), None);
        assert_eq!(get_name("é".repeat(MAX_NAME_LEN)).unwrap(), "é".repeat(MAX_NAME_LEN));
        assert_eq!(get_name("é".repeat(MAX_NAME_LEN + 1)), None);
    }

    #[test]
    fn abridges_a_long_path_and_escapes_control_characters() {
        let path = PathBuf::from("é".repeat(500)).join("eu.csv");
        assert_eq!(get_name(path).unwrap(), format!("...{}/eu.csv", "é".repeat(MAX_NAME_LEN - 7)));
        assert_eq!(get_name("a\nb\x1b[2J\u{202e}").unwrap(), r"a\nb\u{1b}[2J\u{202e}");
    }
}
