//! What a task waited for.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::time::{deserialize_seconds, serialize_seconds};

/// Time that a task spent waiting for one thing.
///
/// ```
/// use std::time::Duration;
/// use flow_runtime::{Context, WaitedFor, flow, task};
///
/// #[task(retries = 1, retry_delay = "5s")]
/// async fn fetch(ctx: &Context) -> Result<(), String> {
///     if ctx.attempt() == 1 { Err("busy".into()) } else { Ok(()) }
/// }
/// flow! { nightly { tasks: [fetch] } }
///
/// # #[tokio::main(flavor = "current_thread", start_paused = true)]
/// # async fn main() -> Result<(), flow_runtime::RunError> {
/// let waits = nightly().run().await?.task::<fetch>().unwrap().waits;
/// assert_eq!((&waits[0].on, waits[0].duration), (&WaitedFor::RetryDelay, Duration::from_secs(5)));
/// # Ok(()) }
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Wait {
    /// The cause of the wait.
    pub on: WaitedFor,
    /// The total over all attempts.
    #[serde(
        rename = "duration_s",
        serialize_with = "serialize_seconds",
        deserialize_with = "deserialize_seconds"
    )]
    pub duration: Duration,
}

/// What a task can wait for.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum WaitedFor {
    /// The task's dependencies or, for a `finally` task, the other tasks.
    Dependencies,
    /// The delay before a retry.
    RetryDelay,
    /// Capacity under `max_concurrency`.
    Slot,
    /// Cores.
    CpuCores,
    /// Memory.
    Memory,
    /// The pool with this name.
    Pool(String),
    /// A free worker thread.
    Worker,
    /// The decision on a task with `approval`.
    Approval,
}
