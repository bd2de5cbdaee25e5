//! A sorted set of parts that many tasks can share.

use std::sync::Arc;

use crate::graph::validate::hash;
use crate::model::Part;

/// An immutable set of parts. A clone shares the parts, and a comparison reads only the digest.
#[derive(Clone, Debug, Default)]
pub struct PartSet {
    /// `None` for the empty set, which needs no allocation.
    parts: Option<Arc<[Part]>>,
    digest: u64,
}

impl PartSet {
    /// The parts, in ascending order.
    pub fn get_parts(&self) -> &[Part] {
        self.parts.as_deref().unwrap_or_default()
    }

    /// The hash of all parts, or 0 for the empty set.
    pub fn get_digest(&self) -> u64 {
        self.digest
    }

    /// The parts that are in only one of `self` and `other`.
    pub fn iter_differences<'a>(&'a self, other: &'a Self) -> impl Iterator<Item = &'a Part> {
        let pairs = (self != other).then_some([(self, other), (other, self)]);
        pairs.into_iter().flatten().flat_map(|(first, second)| {
            first.get_parts().iter().filter(|part| second.get_parts().binary_search(part).is_err())
        })
    }
}

impl PartialEq for PartSet {
    fn eq(&self, other: &Self) -> bool {
        self.digest == other.digest
    }
}

impl FromIterator<Part> for PartSet {
    fn from_iter<I: IntoIterator<Item = Part>>(parts: I) -> Self {
        let mut parts: Vec<Part> = parts.into_iter().collect();
        parts.sort_unstable();
        parts.dedup();
        let digest = parts.iter().fold(0, |digest, part| {
            let digest = hash(hash(digest, &[part.kind as u8]), part.name.as_bytes());
            hash(digest, &part.digest.to_le_bytes())
        });
        Self { parts: (!parts.is_empty()).then(|| parts.into()), digest }
    }
}
