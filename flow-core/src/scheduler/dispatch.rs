//! Selects the next job, and acquires and releases its resources.

use super::job::{Job, JobKind};
use super::resources::SLOTS;
use super::roles::Role;
use super::state::Scheduler;
use super::unit::Flags;
use crate::graph::Node;
use crate::graph::validate::NONE;
use crate::model::{ResourceIndex, Rule, TaskIndex, TaskStatus, UnitIndex};

impl Scheduler {
    /// Starts and returns the next job, if one can start now.
    #[inline(always)]
    pub fn poll_job(&mut self) -> Option<Job> {
        loop {
            let job = self.poll_job_untimed()?;
            if self.handle_begin(job) {
                return Some(job);
            }
        }
    }

    /// `poll_job` for a driver that queues jobs. The driver calls `handle_begin` when it runs the job.
    #[inline(always)]
    pub fn poll_job_untimed(&mut self) -> Option<Job> {
        if !self.auxiliary_jobs.is_empty() {
            return self.pop_auxiliary_job();
        }
        let class = self.select_class()?;
        let node = self.ready.get_head(class);
        let data = self.graph.get_node(node);
        let role = self.roles.get(node);
        let (unit, item) = if data.is_for_each_call() {
            return Some(self.start_binding(node));
        } else if data.has_flag(Node::FOR_EACH) || role.contains(Role::TEMPLATE) {
            let unit = self.pop_ready_unit(node);
            (unit, self.locate_unit(unit).1)
        } else {
            self.ready.remove_head(class);
            (node.into(), None)
        };
        debug_assert!(
            self.get_unit(unit).has_any(Flags::DECIDED),
            "unit {unit} is ready before its rule passed"
        );
        debug_assert!(
            !self.get_unit(unit).has_any(Flags::HAS_TIMER) || self.is_parked(unit),
            "unit {unit} is ready before its timer"
        );
        if data.has_flag(Node::HAS_RULE) {
            self.freeze_inputs(self.get_task_unit(unit));
        }
        let note = self.acquire_resources(class);
        let attempt = match self.get_unit(unit).status {
            TaskStatus::Running => self.start_poll(unit),
            _ => self.set_status(unit, TaskStatus::Running, None, note).attempts,
        };
        let job = Job::new(JobKind::Attempt, unit, (node, data), item.unwrap_or_default(), attempt);
        Some(job.with_origin(item.is_some(), role.contains(Role::USES_CALL)))
    }

    /// Creates a job of the latest attempt of `unit`, or one that is not an attempt.
    pub(super) fn create_job(&self, kind: JobKind, unit: UnitIndex) -> Job {
        let (node, item) = self.locate_unit(unit);
        let attempt = match kind {
            JobKind::Attempt => self.get_unit(unit).attempts,
            JobKind::Lookup => self.get_unit(unit).attempts + 1,
            JobKind::Evaluate | JobKind::Bind | JobKind::Collect => 1,
        };
        Job::new(kind, unit, (node, self.graph.get_node(node)), item.unwrap_or_default(), attempt)
            .with_origin(item.is_some(), self.has_role(node, Role::USES_CALL))
            .with_restart_count(self.get_resume_state(unit).restart_count)
    }

    /// Starts the next ready item of the `for_each` call `node`. The job holds no resource.
    fn start_binding(&mut self, node: TaskIndex) -> Job {
        let item = self.pop_ready_unit(node);
        self.auxiliary_job_count += 1;
        self.create_job(JobKind::Bind, item)
    }

    /// Starts a ready item of the `for_each` call `node` whatever the resources are, for a dry run.
    pub fn poll_binding(&mut self, node: TaskIndex) -> Option<Job> {
        self.ready.contains(node, self.get_class(node)).then(|| self.start_binding(node))
    }

    pub(super) fn push_auxiliary_job(&mut self, kind: JobKind, task: UnitIndex) {
        self.auxiliary_jobs.push_back((kind, task));
        self.auxiliary_job_count += 1;
    }

    fn pop_auxiliary_job(&mut self) -> Option<Job> {
        debug_assert!(self.auxiliary_jobs.len() <= self.auxiliary_job_count as usize, "a job ended twice");
        let (kind, task) = self.auxiliary_jobs.pop_front()?;
        self.freeze_inputs(task);
        Some(self.create_job(kind, task))
    }

    /// Returns whether `poll_job_untimed` would return a job.
    #[inline]
    pub fn has_job(&mut self) -> bool {
        !self.auxiliary_jobs.is_empty() || self.select_class().is_some()
    }

    /// Returns whether a job waits only for resources or for the driver.
    #[inline]
    pub fn has_ready_job(&self) -> bool {
        !self.auxiliary_jobs.is_empty() || !self.ready.is_empty()
    }

    /// Sets the limit of `resource`, for a driver that shares resources between runs.
    pub fn set_limit(&mut self, resource: ResourceIndex, limit: u64) {
        self.resources.limits[resource] = limit;
    }

    /// Returns the amount of `resource` that running attempts hold.
    pub fn get_usage(&self, resource: ResourceIndex) -> u64 {
        self.resources.get_usage(resource)
    }

    /// Returns whether an auxiliary job is unfinished, and so may yet make a high-priority task ready.
    pub fn has_auxiliary_jobs(&self) -> bool {
        self.auxiliary_job_count > 0
    }

    /// Returns whether a ready task requests more than `available` of `resource`.
    pub fn has_demand_above(&self, resource: ResourceIndex, available: u64) -> bool {
        match self.ready.order.find_dimension(resource) {
            Some(dimension) => self.ready.has_demand_above(dimension, available, NONE),
            None => resource == SLOTS && available == 0 && !self.ready.is_empty(),
        }
    }

    /// Returns the amount of `resource` that each attempt of `node` holds.
    pub fn get_allocation(&self, node: TaskIndex, resource: ResourceIndex) -> u64 {
        self.list_demands(node).find(|demand| demand.0 == resource).map_or(0, |demand| demand.1)
    }

    /// Returns the index and amount of each resource, other than the slot, that an attempt of `node` holds.
    pub fn list_demands(&self, node: TaskIndex) -> impl Iterator<Item = (ResourceIndex, u64)> {
        let is_call = self.graph.get_node(node).has_flag(Node::NESTS);
        self.ready.order.list_demands(self.get_class(node)).filter(move |(_, amount)| *amount > 0 && !is_call)
    }

    #[inline(always)]
    pub(super) fn get_class(&self, node: TaskIndex) -> u32 {
        if self.ready.uses_resources { self.ready.order.get_class(&self.graph, node) } else { 0 }
    }

    /// Returns the class whose first ready node should start now.
    #[inline(always)]
    fn select_class(&mut self) -> Option<u32> {
        if self.ready.is_empty() {
            self.resources.lacked_slots = false;
            self.resources.available_when_blocked.clear();
            None
        } else if self.is_limited() || !self.crash_suspects.is_empty() {
            self.select_class_within_limits()
        } else {
            Some(0)
        }
    }

    fn select_class_within_limits(&mut self) -> Option<u32> {
        if self.resources.get_remaining(SLOTS) == 0 {
            self.resources.lacked_slots = true;
            return None;
        }
        if ((self.has_auxiliary_jobs() || self.has_prior_lookup()) && self.is_limited())
            || (self.has_crash_suspects() && self.get_usage(SLOTS) > 0)
        {
            return None;
        }
        if self.ready.uses_resources { self.select_fitting_class() } else { Some(0) }
    }

    /// Returns whether a resource limit can delay a ready task.
    #[inline]
    pub fn is_limited(&self) -> bool {
        self.ready.uses_resources || self.resources.limits[SLOTS] != u64::MAX
    }

    /// Returns whether the first ready node lacks a resource, and records the shortage for the report.
    pub fn record_shortage(&mut self) -> bool {
        let Self { ready, resources, .. } = self;
        resources.available.clear();
        for &resource in &ready.order.resources {
            resources.available.push(resources.get_remaining(resource));
        }
        resources.lacked_slots |= resources.get_remaining(SLOTS) == 0;
        let is_blocked = ready.uses_resources
            && !ready.is_empty()
            && !ready.class_fits(ready.get_first().get_class(), &resources.available);
        if is_blocked {
            resources.available_when_blocked.clone_from(&resources.available);
        }
        is_blocked
    }

    fn select_fitting_class(&mut self) -> Option<u32> {
        if !self.record_shortage() {
            return Some(self.ready.get_first().get_class());
        }
        let Self { ready, resources, .. } = self;
        // A blocked task reserves the resource that it lacks against lower priorities. Each iteration
        // but the last zeroes a dimension, which bounds the loop.
        while let Some(first) = ready.find_first_fit(&resources.available) {
            let priority_start = ready.order.find_priority_start(first.get_position());
            let mut is_reserved = false;
            for (dimension, (_, amount)) in ready.order.list_demands(first.get_class()).enumerate() {
                if amount > 0
                    && ready.has_demand_above(dimension, resources.available[dimension], priority_start)
                {
                    resources.available[dimension] = 0;
                    is_reserved = true;
                }
            }
            if !is_reserved {
                return Some(first.get_class());
            }
        }
        resources.lacked_slots = false;
        resources.available_when_blocked.clone_from(&resources.available);
        None
    }

    /// Acquires the resources of `class`. Returns the `Entry::note` of the `Running` transition.
    #[inline(always)]
    fn acquire_resources(&mut self, class: u32) -> u16 {
        debug_assert!(self.resources.get_remaining(SLOTS) > 0, "no slot is available");
        self.resources.used_slots += 1;
        let note = if self.ready.uses_resources { self.acquire_demands(class) } else { 0 };
        if self.resources.lacked_slots { SLOTS.0 as u16 + 1 } else { note }
    }

    fn acquire_demands(&mut self, class: u32) -> u16 {
        let mut waited_for = None;
        for (dimension, (resource, amount)) in self.ready.order.list_demands(class).enumerate() {
            debug_assert!(
                amount <= self.resources.get_remaining(resource),
                "resource {resource} is exhausted"
            );
            self.resources.usage[resource] += amount;
            if self.resources.available_when_blocked.get(dimension).is_some_and(|&free| free < amount) {
                waited_for = waited_for.or(Some(resource));
            }
        }
        waited_for.and_then(|resource| u16::try_from(resource.0 + 1).ok()).unwrap_or(0)
    }

    /// Releases what `job` holds.
    #[inline(always)]
    pub(super) fn release_job(&mut self, job: &Job) {
        if job.kind == JobKind::Attempt {
            self.resources.used_slots -= 1;
            if self.ready.uses_resources {
                self.release_demands(job.node);
            }
        } else {
            self.auxiliary_job_count -= 1;
        }
    }

    fn release_demands(&mut self, node: TaskIndex) {
        for (resource, amount) in self.ready.order.list_demands(self.get_class(node)) {
            self.resources.usage[resource] -= amount;
        }
    }

    /// Records which parents have no output at the first job of `task`, so that later jobs get the same inputs.
    pub(super) fn freeze_inputs(&mut self, task: UnitIndex) {
        if !matches!(self.get_policy(task).rule, Rule::AtLeast(..) | Rule::AnyFailed)
            || self.log.left_out.contains_key(&task)
        {
            return;
        }
        let is_absent = |&parent: &UnitIndex| self.units[parent].status != TaskStatus::Completed;
        let mut absent: Vec<_> =
            self.iter_parents(task).filter(is_absent).map(|parent| self.get_node_index(parent)).collect();
        if !absent.is_empty() {
            absent.sort_unstable();
            self.log.left_out.insert(task, absent.into());
        }
    }
}
