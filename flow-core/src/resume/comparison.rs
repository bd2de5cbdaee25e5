//! Compares the stored fingerprint of one task with its current one.

use super::definition::hash_parent_ids;
use super::fingerprint::{Fingerprint, list_causes};
use super::fingerprint_text::StoredFingerprint;
use crate::graph::Graph;
use crate::model::TaskIndex;
use crate::scheduler::TaskChange;

/// The change of `node`, and its causes. `param_causes` names the params that differ from the stored ones.
pub(super) fn compare_fingerprints(
    stored: &StoredFingerprint<'_>,
    current: &Fingerprint,
    (graph, node): (&Graph, TaskIndex),
    param_causes: &[String],
) -> (TaskChange, Vec<String>) {
    match stored {
        StoredFingerprint::Complete(stored) => {
            let causes = list_causes(stored, current);
            let change = if causes.is_empty() {
                TaskChange::Same
            } else if stored.dependencies != current.dependencies || stored.params != current.params {
                TaskChange::Inputs
            } else if stored.get_code_segments()[1] != current.get_code_segments()[1] {
                TaskChange::Version
            } else {
                TaskChange::Code
            };
            (change, causes)
        }
        StoredFingerprint::DefinitionOnly(stored) => {
            let get_segment = |index| current.definition.split('-').nth(index);
            match [0, 1, 2].map(|index| stored.split('-').nth(index) != get_segment(index)) {
                [_, true, _] => {
                    // Format 1 has one hash for both the parents and, if the task can read them, all params.
                    let reads_params =
                        get_segment(1) != Some(&format!("{:016x}", hash_parent_ids(graph, node)));
                    match reads_params && !param_causes.is_empty() {
                        true => (TaskChange::Inputs, param_causes.to_vec()),
                        false => (TaskChange::Inputs, vec!["dependencies".to_owned()]),
                    }
                }
                [false, ..] => (TaskChange::Same, Vec::new()),
                [.., true] => (TaskChange::Version, vec!["definition".to_owned()]),
                _ => (TaskChange::Code, vec!["definition".to_owned()]),
            }
        }
    }
}
