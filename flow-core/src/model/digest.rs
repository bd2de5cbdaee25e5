//! BLAKE3 digests, which identify file contents, fingerprints and cache keys.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

cfg_select! {
    feature = "journal" => {
        use blake3::{Hasher, hash};
    }
    // Only a run with a store computes a digest, and `flow-store` enables the feature.
    _ => {
        #[derive(Clone, Default)]
        struct Hasher {}

        impl Hasher {
            fn update(&mut self, _bytes: &[u8]) {}

            fn finalize(&self) -> Digest {
                hash(&[])
            }
        }

        fn hash(_bytes: &[u8]) -> Digest {
            unreachable!("a digest requires the feature `journal`")
        }

        impl From<Digest> for [u8; 32] {
            fn from(digest: Digest) -> Self {
                digest.0
            }
        }
    }
}

/// A 256-bit BLAKE3 hash. Its text is 64 hexadecimal digits.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Digest([u8; 32]);

impl Digest {
    /// Wraps a hash that was computed or stored earlier.
    pub const fn from_bytes(bytes: [u8; 32]) -> Self {
        Self(bytes)
    }

    /// The hash, for storage.
    pub const fn as_bytes(&self) -> &[u8; 32] {
        &self.0
    }

    /// Hashes `bytes`. The result equals the digest of a file with that content.
    pub fn hash_bytes(bytes: impl AsRef<[u8]>) -> Self {
        Self(hash(bytes.as_ref()).into())
    }
}

/// Hashes a sequence of fields. Each has a fixed size or a length prefix, so none can extend into the next.
#[derive(Clone, Default)]
pub struct DigestBuilder(Hasher);

impl DigestBuilder {
    /// Starts with no fields.
    pub fn new() -> Self {
        Self::default()
    }

    /// Appends the length of `bytes`, then `bytes`.
    pub fn add_bytes(&mut self, bytes: impl AsRef<[u8]>) -> &mut Self {
        let bytes = bytes.as_ref();
        self.add_u64(bytes.len() as u64).0.update(bytes);
        self
    }

    /// Appends `digest`.
    pub fn add_digest(&mut self, digest: &Digest) -> &mut Self {
        self.0.update(&digest.0);
        self
    }

    /// Appends `value` in little-endian order.
    pub fn add_u64(&mut self, value: u64) -> &mut Self {
        self.0.update(&value.to_le_bytes());
        self
    }

    /// The digest of the fields so far.
    pub fn finish(&self) -> Digest {
        Digest(self.0.finalize().into())
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const DIGITS: &[u8; 16] = b"0123456789abcdef";
        let text = self.0.map(|byte| [DIGITS[usize::from(byte >> 4)], DIGITS[usize::from(byte & 15)]]);
        f.pad(str::from_utf8(text.as_flattened()).map_err(|_| fmt::Error)?)
    }
}

impl fmt::Debug for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl FromStr for Digest {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        const ERROR: &str = "expected a digest of 64 hexadecimal digits";
        if text.len() != 64 {
            return Err(ERROR);
        }
        let mut bytes = [0; 32];
        for (index, digit) in text.chars().enumerate() {
            bytes[index / 2] = bytes[index / 2] << 4 | digit.to_digit(16).ok_or(ERROR)? as u8;
        }
        Ok(Self(bytes))
    }
}

impl Serialize for Digest {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Digest {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
    }
}

#[cfg(all(test, feature = "journal"))]
mod tests {
    use super::*;

    #[test]
    fn text_matches_the_blake3_test_vector_and_parses_back() {
        let expected = "af1349b9f5f9a1a6a0404dea36dcc9499bcb25c9adc112b7cc9a93cae41f3262";
        assert_eq!(Digest::hash_bytes("").to_string(), expected);
        assert_eq!(expected.parse(), Ok(Digest::hash_bytes("")));
        assert!(expected[1..].parse::<Digest>().is_err());
        assert!("é".repeat(32).parse::<Digest>().is_err());
    }

    #[test]
    fn field_boundaries_affect_the_digest() {
        let hash_pair = |first, second| DigestBuilder::new().add_bytes(first).add_bytes(second).finish();
        assert_ne!(hash_pair("ab", "c"), hash_pair("a", "bc"));
    }
}
