//! A task's fingerprint, and the causes by which two fingerprints differ.

use super::definition::STUB_PREFIX;
use super::part_set::PartSet;
use crate::model::{Part, PartKind};

/// The most causes that are listed for one task.
const MAX_CAUSE_COUNT: usize = 20;

/// The inputs of a task's result that are known before the run starts.
///
/// Files, scripts and the params that a context reads are known only per attempt. They are *observed*
/// parts, which `Detail::observed` records.
#[derive(Clone, Debug, Default)]
pub struct Fingerprint {
    /// The whole fingerprint of format 1. Its hash of all params is not compared: `params` replaces it.
    pub definition: String,
    /// The hash of the parents' ids, and of the order in which a closure takes them.
    pub dependencies: u64,
    pub settings: PartSet,
    pub code: PartSet,
    pub params: PartSet,
}

impl Fingerprint {
    /// Passes `write` bytes that are equal for two fingerprints only if `list_causes` is empty.
    pub fn write_key(&self, mut write: impl FnMut(&[u8])) {
        for segment in self.get_code_segments() {
            write(segment.as_bytes());
            write(b"-");
        }
        write(&self.dependencies.to_le_bytes());
        self.get_sets().into_iter().for_each(|set| write(&set.get_digest().to_le_bytes()));
    }

    pub(super) fn get_sets(&self) -> [&PartSet; 3] {
        [&self.settings, &self.code, &self.params]
    }

    /// The segments of `definition` that cover the code and the version.
    pub(super) fn get_code_segments(&self) -> [&str; 2] {
        let mut segments = self.definition.split('-');
        [segments.next().unwrap_or_default(), segments.nth(1).unwrap_or_default()]
    }

    pub(super) fn is_stub(&self) -> bool {
        self.definition.starts_with(STUB_PREFIX)
    }
}

/// Names each difference, such as ``code: `parse_amount` `` or `param: day`. Empty if there is none.
pub fn list_causes(stored: &Fingerprint, current: &Fingerprint) -> Vec<String> {
    let mut causes = Vec::new();
    if stored.is_stub() != current.is_stub() {
        return vec![Part::new(PartKind::Stub, "", 0).to_string()];
    }
    if stored.get_code_segments() != current.get_code_segments() {
        causes.push("definition".to_owned());
    }
    if stored.dependencies != current.dependencies {
        causes.push("dependencies".to_owned());
    }
    let pairs = stored.get_sets().into_iter().zip(current.get_sets());
    let mut changed: Vec<&Part> =
        pairs.flat_map(|(stored, current)| stored.iter_differences(current)).collect();
    // A journal that cannot hash files omits the executable, and a part that was never recorded is no change.
    if changed.iter().filter(|part| part.kind == PartKind::Executable).count() == 1 {
        changed.retain(|part| part.kind != PartKind::Executable);
    }
    causes.extend(format_causes(changed));
    causes
}

/// One cause for each distinct name in `changed_parts`, up to `MAX_CAUSE_COUNT`.
pub fn format_causes<'a>(changed_parts: impl IntoIterator<Item = &'a Part>) -> Vec<String> {
    let mut parts: Vec<&Part> = changed_parts.into_iter().collect();
    parts.sort_unstable();
    parts.dedup_by_key(|part| (part.kind, &part.name));
    // The part for all params together is a cause only if no single param is.
    if parts.iter().any(|part| part.kind == PartKind::Param && !part.name.is_empty()) {
        parts.retain(|part| part.kind != PartKind::Param || !part.name.is_empty());
    }
    let mut causes: Vec<String> = parts.iter().take(MAX_CAUSE_COUNT).map(ToString::to_string).collect();
    if parts.len() > MAX_CAUSE_COUNT {
        causes.push(format!("and {} more", parts.len() - MAX_CAUSE_COUNT));
    }
    causes
}
