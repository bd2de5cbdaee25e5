//! The state of one run, and the functions that change a unit's status.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;

use super::approval_state::Approvals;
use super::entries::Entry;
use super::instance_table::{Instances, RunStage};
use super::job::{Effect, JobKind};
use super::latest_entries::LatestEntryIndex;
use super::log::Log;
use super::lookup_queue::Lookups;
use super::order::Order;
use super::parked_unit::ParkedUnits;
use super::ready::ReadySet;
use super::resources::Resources;
use super::roles::Roles;
use super::unit::{ItemGroup, ResumeState, Unit};
use crate::graph::{Graph, Selection, Stage};
use crate::model::time::Nanos;
use crate::model::{Reason, RunStatus, TaskIndex, TaskStatus, UnitIndex};

/// The parameters of one run of a graph.
pub struct Settings {
    /// The order in which ready tasks start.
    pub order: Arc<Order>,
    /// The limit of each resource, by resource index. `u64::MAX` means unlimited.
    pub limits: Vec<u64>,
    /// The nodes to run. `None` selects all.
    pub selection: Option<Arc<Selection>>,
    /// The time at which the run stops, or `NEVER`.
    pub deadline: Nanos,
    /// Whether the first failure that cannot be tolerated stops the run.
    pub fail_fast: bool,
    /// The seed of the retry jitter.
    pub seed: u64,
}

/// The cause of a stop of the whole run.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum StopCause {
    /// A cancel request.
    Requested,
    /// `Settings::deadline` passed.
    Deadline,
    /// A failure under `Settings::fail_fast`.
    FailFast,
}

#[derive(Default)]
pub(super) struct StageState {
    pub unsettled_count: u32,
    pub is_open: bool,
}

impl StageState {
    pub fn new(stage: &Stage) -> Self {
        Self { unsettled_count: stage.members.len() as u32, ..Self::default() }
    }
}

/// The state machine of one run.
pub struct Scheduler {
    pub(super) graph: Arc<Graph>,
    pub(super) selection: Option<Arc<Selection>>,
    pub(super) now: Nanos,
    pub(super) units: Vec<Unit>,
    /// Every transition of the run so far.
    pub log: Log,
    pub(super) roles: Roles,
    pub(super) instances: Instances,
    /// By `RunStage::to_usize`.
    pub(super) stages: Vec<StageState>,
    /// The first stage of each flow that has not closed and has a settled member that `counts_as_failed`, by `RunStage::to_usize`.
    pub(super) failing_flows: BTreeMap<usize, RunStage>,
    /// The node and unit of each ready task of an instance.
    pub(super) ready_copies: BTreeSet<(TaskIndex, UnitIndex)>,
    pub(super) ready: ReadySet,
    pub(super) resources: Resources,
    /// Ended units that are not yet settled. The queue avoids recursion on deep graphs.
    pub(super) settle_queue: VecDeque<UnitIndex>,
    /// Queued `Evaluate`, `Bind` and `Collect` jobs, which use no resources and precede attempts.
    pub(super) auxiliary_jobs: VecDeque<(JobKind, UnitIndex)>,
    /// The number of auxiliary jobs that are queued or running.
    pub(super) auxiliary_job_count: u32,
    /// `None` unless the driver has a cache.
    pub(super) lookups: Option<Box<Lookups>>,
    pub(super) parked_units: ParkedUnits,
    pub(super) approvals: Approvals,
    pub(super) effects: VecDeque<Effect>,
    /// Due time and unit. A unit has at most one timer, whose purpose follows from the unit's status.
    pub(super) timers: BTreeSet<(Nanos, UnitIndex)>,
    /// By unit; valid with `Flags::HAS_TIMER`. Allocated on first use.
    pub(super) due_times: Vec<Nanos>,
    /// A lower bound of the due times in `timers`.
    pub(super) next_timer: Nanos,
    /// The absolute deadline of each started unit that has the `deadline` option.
    pub(super) deadlines: BTreeMap<UnitIndex, Nanos>,
    pub(super) item_groups: BTreeMap<UnitIndex, ItemGroup>,
    /// The number of settled dependents of each transient task, by unit. Allocated on first use.
    pub(super) settled_reader_counts: Vec<u32>,
    /// By node: whether a failure of the node stops the run. Empty without `fail_fast`.
    pub(super) fails_fast: Vec<bool>,
    pub(super) is_fail_fast_pending: bool,
    /// Alerts that `fail_fast` or the deadline left running. A cancel request still cancels them.
    pub(super) exempt_alerts: BTreeSet<UnitIndex>,
    pub(super) latest_entries: LatestEntryIndex,
    /// By unit. Empty unless the run was resumed or lost an attempt.
    pub(super) resume_states: Vec<ResumeState>,
    /// Units that may be the cause of repeated process crashes.
    pub(super) crash_suspects: Vec<UnitIndex>,
    pub(super) seed: u64,
    /// In a simulation one item stands for the whole list, and satisfies any `min_success`.
    pub(super) is_simulated: bool,
    pub(super) stop_cause: Option<StopCause>,
    /// The run's deadline, or 0 after a cancel request. Unlike `stop_cause`, also set after the last task.
    pub(super) stop_time: Nanos,
    pub(super) status: RunStatus,
}

impl Scheduler {
    /// Creates a run in which every unit is pending. No job is ready before `start`.
    pub fn new(graph: Arc<Graph>, settings: Settings) -> Self {
        let nodes = graph.nodes.iter().zip(graph.parents.iter_lengths());
        let mut scheduler = Self {
            now: 0,
            units: nodes.map(|(&node, parent_count)| Unit::new_node(node, parent_count)).collect(),
            log: Log::new(graph.nodes.len()),
            roles: Roles::new(&graph),
            instances: Instances::default(),
            stages: graph.stages.iter().map(StageState::new).collect(),
            failing_flows: BTreeMap::new(),
            ready_copies: BTreeSet::new(),
            latest_entries: LatestEntryIndex::default(),
            resources: Resources::new(settings.limits, settings.order.uses_resources()),
            ready: ReadySet::new(settings.order),
            settle_queue: VecDeque::new(),
            auxiliary_jobs: VecDeque::new(),
            auxiliary_job_count: 0,
            lookups: None,
            parked_units: ParkedUnits::new(),
            approvals: Approvals::default(),
            effects: VecDeque::new(),
            timers: BTreeSet::new(),
            due_times: Vec::new(),
            next_timer: settings.deadline,
            deadlines: BTreeMap::new(),
            item_groups: BTreeMap::new(),
            settled_reader_counts: Vec::new(),
            fails_fast: Vec::new(),
            is_fail_fast_pending: false,
            exempt_alerts: BTreeSet::new(),
            resume_states: Vec::new(),
            crash_suspects: Vec::new(),
            seed: settings.seed,
            is_simulated: false,
            stop_cause: None,
            stop_time: settings.deadline,
            status: RunStatus::Running,
            selection: settings.selection,
            graph,
        };
        scheduler.set_run_timer(settings.deadline);
        if settings.fail_fast {
            scheduler.fails_fast = scheduler.find_intolerable_nodes();
        }
        scheduler
    }

    /// Returns the latest time that the scheduler has been given.
    pub fn get_time(&self) -> Nanos {
        self.now
    }

    /// Returns the status of the run.
    pub fn get_status(&self) -> RunStatus {
        self.status
    }

    /// Returns the state of `unit`.
    #[inline]
    pub fn get_unit(&self, unit: impl Into<UnitIndex>) -> &Unit {
        &self.units[unit.into()]
    }

    /// Returns the number of units, including discarded ones.
    pub fn count_units(&self) -> usize {
        self.units.len()
    }

    pub(super) fn is_selected(&self, node: TaskIndex) -> bool {
        self.selection.as_ref().is_none_or(|selection| selection.contains(node))
    }

    /// Applies a transition and logs it. No other function writes a unit's status.
    ///
    /// Two callers are exempt from the `can_become` of `set_status`: `replay_entry`, which replays a stored log
    /// and returns units of any status to `Pending`, and `log_approval_step`, which keeps the status.
    #[inline(always)]
    pub(super) fn apply_entry(&mut self, entry: Entry) -> Unit {
        let state = &mut self.units[entry.unit];
        state.status = entry.status;
        state.reason = entry.reason;
        state.attempts += u32::from(entry.status == TaskStatus::Running);
        let state = *state;
        self.log.entries.push(entry);
        state
    }

    /// Makes a transition that `TaskStatus::can_become` allows, and returns the new state.
    #[inline(always)]
    pub(super) fn set_status(
        &mut self,
        unit: UnitIndex,
        status: TaskStatus,
        reason: Option<Reason>,
        note: u16,
    ) -> Unit {
        debug_assert!(
            self.get_unit(unit).status.can_become(status),
            "{:?} cannot be {status}",
            self.get_unit(unit)
        );
        self.apply_entry(Entry { at: self.now, unit, status, reason, note })
    }

    /// Gives `unit` its final status, and queues it to be settled.
    #[inline]
    pub(super) fn end_unit(&mut self, unit: UnitIndex, status: TaskStatus, reason: Option<Reason>) {
        self.set_status(unit, status, reason, 0);
        self.withdraw_request(unit);
        self.abandon_lookup(unit);
        self.settle_queue.push_back(unit);
    }
}
