//! Serializable task metadata.

use std::time::SystemTime;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::policy::Policy;
use super::status::{Reason, TaskStatus};
use super::time::rfc3339;

/// A task's description. It serializes to JSON and YAML; only `task_id` is required.
///
/// ```
/// use flow_runtime::TaskMeta;
///
/// let meta = TaskMeta { priority: 100, max_retries: 3, ..TaskMeta::new("clean") };
/// let json = serde_json::to_string(&meta)?;
/// assert_eq!(serde_json::from_str::<TaskMeta>(&json)?, meta);
/// # Ok::<(), serde_json::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TaskMeta {
    /// Unique within a flow.
    pub task_id: String,
    /// A display name.
    #[serde(default)]
    pub name: String,
    /// What the task is for; empty if that is not stated.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub description: String,
    /// When the task was created. For a task in a run, that is when the run began.
    #[serde(default = "SystemTime::now", with = "rfc3339")]
    pub create_time: SystemTime,
    /// Larger starts first.
    #[serde(default)]
    pub priority: u8,
    /// Attempts after the first.
    #[serde(default)]
    pub max_retries: u32,
    /// The delay before the first retry.
    #[serde(default = "get_default_retry_delay_ms")]
    pub retry_delay_ms: u64,
    /// The ids of the task's dependencies.
    #[serde(default)]
    pub dependencies: Vec<String>,
    /// A label to filter or group by; empty if there is none.
    #[serde(default)]
    pub tag: String,
    /// The author's own data.
    #[serde(default)]
    pub extra: Value,
    /// Every status change so far. Empty outside a run.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub status_history: Vec<StatusChange>,
    /// The run's trace id. `None` outside a run.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub trace_id: Option<String>,
}

impl TaskMeta {
    /// A task with this id and name, and the default options.
    pub fn new(task_id: impl Into<String>) -> Self {
        let task_id = task_id.into();
        Self {
            name: task_id.clone(),
            task_id,
            description: String::new(),
            create_time: SystemTime::now(),
            priority: 0,
            max_retries: 0,
            retry_delay_ms: get_default_retry_delay_ms(),
            dependencies: Vec::new(),
            tag: String::new(),
            extra: Value::Null,
            status_history: Vec::new(),
            trace_id: None,
        }
    }
}

fn get_default_retry_delay_ms() -> u64 {
    Policy::DEFAULT.get_retry_delay_ms()
}

/// One entry of a task's status history.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct StatusChange {
    /// The new status.
    pub status: TaskStatus,
    /// The time of the change.
    #[serde(with = "rfc3339")]
    pub at: SystemTime,
    /// The reason, for `Failed`, `Cancelling` and `Cancelled`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<Reason>,
}
