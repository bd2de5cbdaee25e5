//! Cache lookups: one job for each cached task or item, before its first attempt.
//!
//! A lookup holds no resource, and its unit stays `Pending` until the result arrives. A driver that does
//! not call `enable_lookups` gets no lookups, and runs every task.

use std::collections::BTreeSet;
use std::time::Duration;

use super::job::{Job, JobKind};
use super::lookup_queue::Lookups;
use super::state::Scheduler;
use super::unit::Flags;
use crate::graph::Node;
use crate::model::{Reason, TaskError, TaskIndex, TaskStatus, UnitIndex};

/// The interval between the lookups of a claimed key doubles from the first of these to the second.
const MIN_POLL_INTERVAL: Duration = Duration::from_millis(2);
const MAX_POLL_INTERVAL: Duration = Duration::from_millis(250);
/// Added to the interval for each waiting unit, which bounds the rate of lookups.
const POLL_INTERVAL_PER_UNIT: Duration = Duration::from_micros(500);

/// The result of a `JobKind::Lookup` job.
#[derive(Debug)]
pub enum LookupOutcome {
    /// The cache has the unit's output.
    Hit,
    /// The unit must run, for these causes.
    Miss(Vec<String>),
    /// Another unit is computing the same key. The lookup is repeated later.
    Claimed,
    /// The key cannot be computed, which fails the unit.
    Failed(Reason, TaskError),
}

impl Scheduler {
    /// Makes the units of each of `nodes` wait for a lookup. Call it before `start`.
    pub fn enable_lookups(&mut self, nodes: &[TaskIndex]) {
        let mut is_cached = vec![false; self.graph.nodes.len()];
        nodes.iter().for_each(|&node| is_cached[node] = true);
        for task in self.list_tasks() {
            if is_cached[self.get_node_index(task)] {
                self.units[task].flags |= Flags::COMPOUND;
            }
        }
        self.lookups = Some(Box::new(Lookups { is_cached, ..Lookups::default() }));
    }

    /// Returns whether the units of `node` get lookups.
    #[inline]
    pub fn is_cached(&self, node: TaskIndex) -> bool {
        self.lookups.as_ref().is_some_and(|lookups| lookups.is_cached[node])
    }

    /// Returns whether `poll_lookup` would return a job.
    pub fn has_queued_lookup(&self) -> bool {
        self.lookups.as_ref().is_some_and(|lookups| !lookups.queued.is_empty())
    }

    /// Returns the paths that `unit` and its items wrote and that it does not declare.
    pub fn list_recorded_writes(&self, unit: UnitIndex) -> Vec<String> {
        if self.log.writes.is_empty() {
            return Vec::new();
        }
        let units = self.get_item_units(unit).chain([unit]);
        let completed = units.filter(|&unit| self.get_unit(unit).status == TaskStatus::Completed);
        let paths: BTreeSet<_> = completed.filter_map(|unit| self.log.writes.get(&unit)).flatten().collect();
        paths.into_iter().cloned().collect()
    }

    /// Returns the next lookup, which the driver must report with `handle_lookup`.
    pub fn poll_lookup(&mut self) -> Option<Job> {
        let lookups = self.lookups.as_mut()?;
        let (position, unit) = lookups.queued.pop_first()?;
        lookups.running.insert((position, unit));
        if self.get_node(unit).has_flag(Node::HAS_RULE) {
            self.freeze_inputs(self.get_task_unit(unit));
        }
        Some(self.create_job(JobKind::Lookup, unit))
    }

    /// Returns a cached unit that has ended without completing, so that the driver can release its key.
    pub fn poll_abandoned_unit(&mut self) -> Option<UnitIndex> {
        self.lookups.as_mut()?.abandoned.pop()
    }

    /// Ends the lookup `job`. Returns `false`, and ignores `outcome`, if the unit was cancelled meanwhile.
    pub fn handle_lookup(&mut self, job: Job, outcome: LookupOutcome) -> bool {
        let unit = job.unit;
        let key = self.get_lookup_key(unit);
        let lookups = self.get_lookups();
        if !lookups.running.remove(&key) {
            return false;
        }
        let last_interval = lookups.waiting.remove(&unit);
        match outcome {
            LookupOutcome::Hit => {
                self.log.run_causes.remove(&unit);
                self.set_status(unit, TaskStatus::Running, None, 0);
                self.set_status(unit, TaskStatus::Completed, None, 1);
                self.settle_queue.push_back(unit);
            }
            LookupOutcome::Miss(causes) => {
                self.log.run_causes.insert(unit, causes);
                match self.get_resume_state(unit).retry_at {
                    Some(due) => self.set_timer(unit, due),
                    None => self.requeue_unit(unit),
                }
            }
            LookupOutcome::Claimed => {
                let interval =
                    last_interval.map_or(MIN_POLL_INTERVAL, |last| MAX_POLL_INTERVAL.min(2 * last));
                let delay = interval + POLL_INTERVAL_PER_UNIT * lookups.waiting.len() as u32;
                lookups.waiting.insert(unit, interval);
                self.set_timer(unit, self.get_due_time(delay));
            }
            LookupOutcome::Failed(reason, error) => {
                self.set_status(unit, TaskStatus::Running, None, 0);
                self.fail_unit(unit, reason, error);
            }
        }
        self.propagate_changes();
        true
    }

    /// Stops the time limits of `job`, whose code has returned, while the driver hashes its files.
    pub fn handle_return(&mut self, job: Job) {
        if self.get_unit(job.unit).status == TaskStatus::Running {
            self.clear_timer(job.unit);
        }
    }

    pub(super) fn queue_lookup(&mut self, unit: UnitIndex) {
        self.clear_timer(unit);
        let key = self.get_lookup_key(unit);
        self.get_lookups().queued.insert(key);
    }

    /// Returns whether the timer of `unit` is that of a repeated lookup.
    pub(super) fn is_awaiting_key(&self, unit: UnitIndex) -> bool {
        self.lookups.as_ref().is_some_and(|lookups| lookups.waiting.contains_key(&unit))
    }

    /// Discards the lookup of `unit`, which has ended.
    pub(super) fn abandon_lookup(&mut self, unit: UnitIndex) {
        if self.lookups.is_some() && self.is_cached(self.locate_unit(unit).0) {
            let key = self.get_lookup_key(unit);
            let lookups = self.get_lookups();
            lookups.queued.remove(&key);
            lookups.running.remove(&key);
            lookups.waiting.remove(&unit);
            lookups.abandoned.push(unit);
        }
    }

    /// Returns whether an unfinished lookup has a higher priority than every ready task. If the lookup misses,
    /// its unit must get the resources first.
    pub(super) fn has_prior_lookup(&self) -> bool {
        let Some(lookups) = &self.lookups else { return false };
        let first = lookups.queued.first().into_iter().chain(lookups.running.first()).min();
        first.is_some_and(|&(position, _)| {
            let first_ready = match self.ready.uses_resources {
                true => self.ready.get_first().get_position(),
                false => self.get_lookup_key(self.ready.get_head(0).into()).0,
            };
            position < self.ready.order.find_priority_start(first_ready)
        })
    }

    fn get_lookups(&mut self) -> &mut Lookups {
        self.lookups.as_mut().expect("lookups are enabled")
    }

    fn get_lookup_key(&self, unit: UnitIndex) -> (u32, UnitIndex) {
        let order = &self.ready.order;
        (order.get_position(order.cell_by_node[self.locate_unit(unit).0]), unit)
    }
}
