//! The uncommitted state of a durable run, and the attempts that wait for a commit.
//!
//! The scheduler runs ahead, and its log is committed behind it in batches. An attempt is held, and
//! observers see nothing, until the log is committed up to that entry. The log is ordered, so the commit
//! also covers every result that the attempt depends on.

use std::collections::VecDeque;
use std::time::Duration;

use flow_core::graph::Graph;
use flow_core::model::journal::{Batch, Output, Recorder, RunHeader};
use flow_core::model::time::{NEVER, Nanos};
use flow_core::model::{RunStatus, TaskError, TaskIndex, UnitIndex};
use flow_core::scheduler::{Job, JobKind, Scheduler};
use flow_core::view::LogReader;

use crate::attempt::secrets::parse_verifiers;

/// The number of cache hits that share a commit while lookups continue. No attempt waits for a hit.
const MAX_DEFERRED_HITS: usize = 2_048;

#[derive(Default)]
pub struct JournalWriter {
    /// `None` while the writer thread has it, and after the last commit.
    pub recorder: Option<Box<dyn Recorder>>,
    /// Taken by the first batch.
    pub(super) header: Option<RunHeader>,
    /// The number of log entries that are committed.
    pub committed_len: usize,
    /// Attempts, each with the `committed_len` that releases it.
    pub held_jobs: VecDeque<(usize, Job)>,
    /// Uncommitted outputs, each with the index of its log entry.
    pub(super) outputs: Vec<(usize, Output)>,
    /// The number of cache hits since the last batch was taken. Each has two log entries.
    pub(super) hit_count: usize,
    /// The start time of each node's current attempt. `NEVER` once an item was a cache hit.
    pub(super) start_times: Vec<Nanos>,
    /// `None` in a run with stubs, whose durations are not representative.
    pub(super) durations: Option<Vec<(TaskIndex, Nanos)>>,
    /// The calls that have ended since the last batch was taken.
    pub ended_calls: Vec<UnitIndex>,
    /// The number of further commits after which the writer thread does not spin.
    pub spin_backoff: u32,
    /// Whether nothing more will be committed.
    pub is_closed: bool,
    pub failure: Option<TaskError>,
}

impl JournalWriter {
    /// Whether the writer thread has the recorder.
    pub fn is_writing(&self) -> bool {
        self.recorder.is_none() && !self.is_closed
    }

    /// While `is_looking_up`, a batch of only cache hits is not pending until it is full.
    pub fn has_pending_batch(&self, scheduler: &Scheduler, is_looking_up: bool) -> bool {
        let defers_hits = is_looking_up && self.hit_count < MAX_DEFERRED_HITS;
        let deferred_len = if defers_hits { 2 * self.hit_count } else { 0 };
        !self.is_closed
            && self.failure.is_none()
            && (self.committed_len + deferred_len < scheduler.log.entries.len()
                || scheduler.get_status() != RunStatus::Running)
    }

    pub fn record_start(&mut self, job: Job, now: Nanos) {
        if job.kind != JobKind::Collect && job.unit == job.node.into() {
            self.start_times[job.node] = now;
        }
    }

    /// `entry_index` is the index of the transition that completed the unit of `job`.
    pub fn record_completion(&mut self, job: Job, entry_index: usize, now: Nanos, output: Option<Output>) {
        self.outputs.extend(output.map(|output| (entry_index, output)));
        let is_measured = job.unit == job.node.into() && self.start_times[job.node] != NEVER;
        if let Some(durations) = self.durations.as_mut().filter(|_| is_measured) {
            durations.push((job.node, now - self.start_times[job.node]));
        }
    }

    /// As `record_completion`, for a cache hit, which says nothing about the duration of its task.
    pub fn record_hit(&mut self, job: Job, entry_index: usize, output: Output) {
        self.hit_count += 1;
        self.outputs.push((entry_index, output));
        self.start_times[job.node] = NEVER;
    }

    /// Takes everything that is uncommitted. `reader` must see the whole log.
    pub fn take_batch(&mut self, graph: &Graph, reader: &LogReader<'_>) -> Batch {
        self.hit_count = 0;
        let entries = self.committed_len as u32..reader.scheduler.log.len();
        let transitions = entries.map(|index| reader.export_transition(index)).collect();
        let mut batch = Batch { header: self.header.take(), transitions, ..Batch::default() };
        for (entry_index, output) in self.outputs.drain(..) {
            let index = entry_index - self.committed_len;
            let verifiers = parse_verifiers(&output.text);
            if !verifiers.is_empty() {
                batch.transitions[index].detail.get_or_insert_default().secrets = verifiers;
            }
            batch.outputs.push((index, output));
        }
        if reader.scheduler.get_status() != RunStatus::Running {
            let to_seconds =
                |(node, nanos)| (graph.get_id(node).to_owned(), Duration::from_nanos(nanos).as_secs_f64());
            batch.durations = self.durations.take().into_iter().flatten().map(to_seconds).collect();
            batch.outcome = Some(reader.export_outcome());
        }
        batch
    }
}
