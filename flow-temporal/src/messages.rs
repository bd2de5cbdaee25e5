//! The inputs and results of the workflow and its activities. Temporal stores them, so their
//! serialized names must not change.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::driver::EventLog;
use crate::job::{Assignment, JobReport};
use crate::objects::{Blob, StoredOutput};
use crate::record::Record;
use crate::spec::RunSpec;
use flow_core::model::UnitIndex;

/// Temporal reports a cancellation only in its reply to a heartbeat, so this bounds the latency of one.
pub const HEARTBEAT_INTERVAL: Duration = Duration::from_millis(500);

#[derive(Clone, Serialize, Deserialize)]
pub struct WorkflowInput {
    pub spec: RunSpec,
    /// The argument of the worker's loader. If `None`, the flow is found by its fingerprint.
    pub source: Option<String>,
    pub tuning: Tuning,
    /// `None` unless the workflow has been continued as new.
    pub progress: Option<Progress>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Tuning {
    pub heartbeat_timeout: Duration,
    pub history_limit: u32,
}

/// The mutable state of a run.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Progress {
    #[serde(rename = "trail")]
    pub event_log: EventLog,
    /// By unit.
    pub outputs: BTreeMap<UnitIndex, StoredOutput>,
    pub bytes_moved: u64,
}

/// The result of the workflow, and of its query.
#[derive(Serialize, Deserialize)]
pub struct Snapshot {
    pub spec: RunSpec,
    pub progress: Progress,
    pub record: Record,
}

#[derive(Serialize, Deserialize)]
pub struct ActivityInput {
    pub source: Option<String>,
    pub job: Assignment,
    /// By parent node or item index. A nested flow and a transient task have no blob.
    pub inputs: Vec<(u32, Option<Blob>)>,
    /// How long the worker may wait for capacity before it declines the job.
    #[serde(rename = "patience")]
    pub admission_timeout: Duration,
}

#[derive(Serialize, Deserialize)]
pub enum ActivityResult {
    /// The worker had no capacity, and did not start the job.
    Declined,
    Ran {
        #[serde(rename = "answer")]
        report: JobReport,
        output: Option<StoredOutput>,
        bytes_moved: u64,
    },
}

impl From<JobReport> for ActivityResult {
    fn from(report: JobReport) -> Self {
        Self::Ran { report, output: None, bytes_moved: 0 }
    }
}

/// The task queue for attempts that reserve cores. A worker polls it only while a core may be free.
pub fn format_cores_queue(build_queue: &str) -> String {
    format!("{build_queue}/cores")
}

#[test]
fn a_stored_snapshot_decodes_and_encodes_unchanged() {
    let text = include_str!("../tests/cluster/snapshot.json");
    let stored: serde_json::Value = serde_json::from_str(text).unwrap();
    let snapshot: Snapshot = serde_json::from_str(text).unwrap();
    assert_eq!(serde_json::to_value(snapshot.progress).unwrap(), stored["progress"]);
    let batch = snapshot.record.into_batch(&snapshot.spec, Vec::new());
    assert_eq!(batch.header.unwrap().run.params.unwrap().view["day"], 7);
    assert_eq!(batch.transitions[1].detail.as_ref().unwrap().error, ["no rows", "timeout"]);
}
