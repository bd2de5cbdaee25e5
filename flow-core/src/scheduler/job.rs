//! The messages between the scheduler and its driver.

use serde::{Deserialize, Serialize};

use crate::graph::Node;
use crate::model::{ItemIndex, Reason, TaskError, TaskIndex, UnitIndex};

/// Task code that the driver must run, and then report with `handle_outcome`.
#[derive(Clone, Copy, Debug)]
pub struct Job {
    /// The kind of job.
    pub kind: JobKind,
    /// The index of the task or item.
    pub unit: UnitIndex,
    /// The index of the node in the graph.
    pub node: TaskIndex,
    /// The list index of an item, or else 0.
    pub item: ItemIndex,
    /// The attempt number, from 1.
    pub attempt: u32,
    /// A copy of `Node::flags`, which saves a lookup on the hot path, then `IS_ITEM`, `USES_CALL` and, in the high
    /// half, the restart count of the unit.
    flags: u32,
}

impl Job {
    const IS_ITEM: u32 = 1 << 8;
    const USES_CALL: u32 = 1 << 9;

    /// Creates a job outside every instance. The node is given as its index and its `Node`.
    #[inline]
    pub fn new(
        kind: JobKind,
        unit: UnitIndex,
        (node, data): (TaskIndex, Node),
        item: ItemIndex,
        attempt: u32,
    ) -> Self {
        Self { kind, unit, node, item, attempt, flags: data.flags.into() }
            .with_origin(unit != node.into(), false)
    }

    #[inline(always)]
    pub(super) fn with_origin(self, is_item: bool, uses_call: bool) -> Self {
        let origin = (u32::from(is_item) * Self::IS_ITEM) | (u32::from(uses_call) * Self::USES_CALL);
        Self { flags: self.flags & !Self::IS_ITEM | origin, ..self }
    }

    pub(super) fn with_restart_count(self, restart_count: u16) -> Self {
        Self { flags: self.flags | u32::from(restart_count) << 16, ..self }
    }

    pub(super) fn get_restart_count(&self) -> u16 {
        (self.flags >> 16) as u16
    }

    /// Returns whether the job's unit is an item.
    #[inline]
    pub fn is_item(&self) -> bool {
        self.flags & Self::IS_ITEM != 0
    }

    /// Returns whether the job's node has `Role::USES_CALL`.
    #[inline]
    pub fn uses_call(&self) -> bool {
        self.flags & Self::USES_CALL != 0
    }

    /// Returns whether the job's node has any of `flags`.
    #[inline]
    pub fn has_any_flag(&self, flags: u8) -> bool {
        self.flags & u32::from(flags) != 0
    }
}

/// The kind of a job. As wide as the other fields of `Job`, to avoid a store-forwarding stall on copies.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[repr(u32)]
pub enum JobKind {
    /// Evaluate the node's condition, and count its items.
    #[serde(rename = "Ask")]
    Evaluate,
    /// Run one attempt of the unit.
    Attempt,
    /// Collect the outputs of the node's items into the node's output.
    #[serde(rename = "Gather")]
    Collect,
    /// Look the unit up in the cache. It comes from `poll_lookup`, and ends with `handle_lookup`.
    Lookup,
    /// Compute the params of a call, or of one of its items.
    Bind,
}

/// The result of a job. Clusters store the serialized form, so it must not change.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Outcome {
    /// An `Attempt` or `Collect` job produced a value, or an `Evaluate` job found the condition true.
    Done,
    /// An `Evaluate` job found the condition false.
    Skip,
    /// An `Evaluate` job counted this many items.
    Items(u32),
    /// The job returned an error or panicked.
    #[serde(with = "failure")]
    Failed(Reason, TaskError),
    /// The job was aborted after a stop request, or never began.
    Dropped,
}

/// Serializes `Outcome::Failed` as one map, and keeps the error's causes and retry hint.
mod failure {
    use std::time::Duration;

    use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

    use crate::model::{Reason, TaskError, TaskErrorExt};

    #[derive(Serialize, Deserialize)]
    struct Fields {
        reason: Reason,
        chain: Vec<String>,
        fatal: bool,
        least_delay: Duration,
    }

    pub fn serialize<S: Serializer>(
        reason: &Reason,
        error: &TaskError,
        serializer: S,
    ) -> Result<S::Ok, S::Error> {
        let chain = error.chain().map(str::to_owned).collect();
        Fields { reason: *reason, chain, fatal: error.is_fatal(), least_delay: error.get_min_retry_delay() }
            .serialize(serializer)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<(Reason, TaskError), D::Error> {
        let Fields { reason, chain, fatal, least_delay } = Fields::deserialize(deserializer)?;
        let error = TaskError::from_chain(&chain).ok_or_else(|| de::Error::custom("`chain` is empty"))?;
        let error = match fatal {
            true => TaskError::fatal(error),
            false if least_delay.is_zero() => error,
            false => TaskError::retry_after(least_delay, error),
        };
        Ok((reason, error))
    }
}

/// An action other than a job that the driver must perform.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Effect {
    /// Signal cancellation to this unit's attempt.
    Signal(UnitIndex),
    /// Drop this unit's attempt, if it can be dropped.
    Abort(UnitIndex),
    /// Free the output of this task and of its items, which have no readers left.
    Free(UnitIndex),
    /// Release what the `Bind` job of this unit made.
    Unbind(UnitIndex),
    /// Store `()` as the output of this completed call, which has no output task and lacks `Role::SHARES_OUTPUT`.
    Complete(TaskIndex),
}
