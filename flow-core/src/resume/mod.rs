//! Resumes a stored run: replays its transitions into a scheduler, and detects which tasks have changed.

mod comparison;
mod definition;
mod fingerprint;
mod fingerprint_text;
mod observations;
mod params_change;
mod part_set;
mod replay;
mod replayed_run;
mod rerun;
mod restart_causes;
mod task_source;
mod written_paths;

pub use definition::{STUB_PREFIX, compute_definition, hash_params, hash_parent_ids, visit_policy_settings};
pub use fingerprint::{Fingerprint, format_causes, list_causes};
pub use fingerprint_text::{KeptObservations, encode_fingerprints};
pub use params_change::ParamsChange;
pub use part_set::PartSet;
pub use replay::{get_elapsed, replay_transitions};
pub use replayed_run::{CurrentFlow, ReplayedRun};
pub use rerun::{
    RerunTargets, check_item_index, format_item_rerun_cause, split_rerun_target, strip_instance_path,
};
pub use restart_causes::Causes;
pub use task_source::{SourceFile, TaskPaths, TaskSource};
pub use written_paths::WrittenPaths;
