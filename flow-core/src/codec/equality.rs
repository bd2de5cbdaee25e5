//! Compares a value with its decoded copy, for the differences that a serializer does not see: the
//! variant of an untagged enum, and skipped fields.

use std::any::{Any, type_name};
use std::fmt::{self, Debug, Write};
use std::mem::{discriminant, take};

use crate::graph::validate::hash;

pub(super) const MISMATCH_ADVICE: &str = "check the type's serde attributes, such as `untagged` and `skip`, \
     or implement `PartialEq` to define which values are equal";

/// Compares a value with its copy, and returns `None` if undecided. Absent if the type lacks the trait.
pub type Comparison = Option<fn(&dyn Any, &dyn Any) -> Option<bool>>;

/// The comparisons that a type's traits allow. Only a macro expansion, which names the type, can select them.
#[derive(Clone, Copy)]
pub struct Equality {
    pub partial_eq: Comparison,
    pub debug: Comparison,
}

/// The [`Equality`] of a type whose traits are unknown.
pub const NO_EQUALITY: Equality = Equality { partial_eq: None, debug: None };

/// Undecided if both values contain NaN, and so are unequal to themselves.
#[expect(clippy::eq_op, reason = "it detects NaN")]
pub fn compare_with_partial_eq<T: PartialEq + 'static>(original: &dyn Any, copy: &dyn Any) -> Option<bool> {
    let original: &T = original.downcast_ref()?;
    let copy: &T = copy.downcast_ref()?;
    let is_equal = original == copy;
    (is_equal || original == original || copy == copy).then_some(is_equal)
}

/// Compares the `Debug` texts as multisets of tokens, because a hash map or a heap decodes in another order.
pub fn compare_with_debug<T: Debug + 'static>(original: &dyn Any, copy: &dyn Any) -> Option<bool> {
    Some(hash_tokens(original.downcast_ref::<T>()?)? == hash_tokens(copy.downcast_ref::<T>()?)?)
}

/// Uses `==` if that decides. Otherwise the enum discriminants and the `Debug` texts must agree.
pub(super) fn is_same_value<T: 'static>(original: &T, copy: &T, equality: Equality) -> bool {
    let apply = |comparison: Comparison| comparison?(original, copy);
    // A borrowed `Cow` decodes as an owned one with the same value.
    let is_cow = || type_name::<T>().starts_with("alloc::borrow::Cow<");
    apply(equality.partial_eq).unwrap_or_else(|| {
        (discriminant(original) == discriminant(copy) || is_cow()) && apply(equality.debug) != Some(false)
    })
}

fn hash_tokens(value: &dyn Debug) -> Option<u64> {
    let mut hasher = TokenHasher { sum: 0, word_hash: 0 };
    writeln!(hasher, "{value:?}").ok()?;
    Some(hasher.sum)
}

/// Sums the hashes of the words and punctuation characters of a text.
struct TokenHasher {
    sum: u64,
    /// The hash of the unfinished word.
    word_hash: u64,
}

impl Write for TokenHasher {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        for byte in text.bytes() {
            if byte.is_ascii_alphanumeric() || !byte.is_ascii() {
                self.word_hash = hash(self.word_hash, &[byte]);
            } else {
                self.sum = self.sum.wrapping_add(take(&mut self.word_hash)).wrapping_add(hash(1, &[byte]));
            }
        }
        Ok(())
    }
}
