//! Truncated SHA-256 digests. Fingerprints and log names contain them, so the format must not change.

use sha2::{Digest, Sha256};

/// Returns the first 128 bits of the digest as hexadecimal digits.
pub(crate) fn format_digest(hasher: Sha256) -> String {
    let hash = hasher.finalize();
    format!("{:032x}", u128::from_be_bytes(std::array::from_fn(|index| hash[index])))
}
