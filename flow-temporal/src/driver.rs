//! Drives the scheduler with jobs that run in other processes. It reads no clock and does no I/O.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::SystemTime;

use flow_core::graph::{Graph, is_finally};
use flow_core::model::time::{NEVER, Nanos};
use flow_core::model::{TaskIndex, UnitIndex};
use flow_core::planning::Refusal;
use flow_core::scheduler::{CORES, Job, JobKind, MEMORY, Outcome, Scheduler};
use flow_core::view::{LogIndex, LogReader};
use flow_runtime::internal::Program;
use flow_runtime::{Reason, Rule, RunStatus, TaskError, TaskStatus};
use serde::{Deserialize, Serialize};

use crate::job::{Assignment, ContextData, JobReport};
use crate::spec::RunSpec;

/// Scheduler inputs in arrival order. The scheduler is deterministic, so replaying them rebuilds the driver.
pub type EventLog = Vec<DriverEvent>;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum DriverEvent {
    Time(Nanos),
    /// This many consecutive calls of `poll_job`.
    Take(u32),
    /// A unit, and the report of its open job.
    End(UnitIndex, JobReport),
    Stop,
}

/// A run's scheduler. A unit has at most one open job, so its index identifies that job.
pub struct Driver {
    pub spec: RunSpec,
    pub graph: Arc<Graph>,
    pub scheduler: Scheduler,
    pub warnings: Vec<String>,
    pub open_jobs: BTreeMap<UnitIndex, Job>,
    pub event_log: EventLog,
    log_index: LogIndex,
}

impl Driver {
    pub fn new(spec: RunSpec, program: &Program, event_log: EventLog) -> Result<Self, Refusal> {
        let (settings, warnings) = spec.create_settings(program)?;
        let mut driver = Self {
            spec,
            graph: program.graph.clone(),
            scheduler: Scheduler::new(program.graph.clone(), settings),
            warnings,
            open_jobs: BTreeMap::new(),
            event_log: Vec::new(),
            log_index: LogIndex::default(),
        };
        driver.scheduler.start();
        for event in event_log {
            match event {
                DriverEvent::Time(now) => driver.handle_time(driver.spec.header.to_system_time(now)),
                DriverEvent::Take(count) => (0..count).for_each(|_| _ = driver.poll_job()),
                DriverEvent::End(unit, report) => _ = driver.handle_report(unit, report),
                DriverEvent::Stop => driver.handle_stop(),
            }
        }
        Ok(driver)
    }

    /// Also discards the effects: `should_continue` reports cancellation, and the driver holds no outputs.
    fn record_event(&mut self, event: DriverEvent) {
        while self.scheduler.poll_effect().is_some() {}
        self.event_log.push(event);
    }

    pub fn handle_time(&mut self, now: SystemTime) {
        let now = self.spec.header.to_run_time(now);
        self.scheduler.handle_time(now);
        self.record_event(DriverEvent::Time(now));
    }

    pub fn handle_stop(&mut self) {
        self.scheduler.handle_stop();
        self.record_event(DriverEvent::Stop);
    }

    /// Ends the open job of `unit`. Returns whether the job's value, if any, is the unit's output.
    pub fn handle_report(&mut self, unit: UnitIndex, report: JobReport) -> bool {
        let JobReport(outcome, elapsed, stop_reason) = report.clone();
        // A worker also stops an attempt when it loses its connection, and the result may be partial.
        let is_lost = self.should_continue(unit)
            && matches!((&outcome, stop_reason), (Outcome::Dropped, None) | (_, Some(Reason::Requested)));
        let job = self.open_jobs.remove(&unit).expect("the unit has an open job");
        let is_accepted = match (job.kind, outcome) {
            (JobKind::Attempt, _) if is_lost => {
                self.scheduler.handle_lost(job);
                false
            }
            (JobKind::Attempt, outcome) => {
                self.scheduler.handle_remote_duration(job, elapsed, stop_reason == Some(Reason::Timeout));
                self.scheduler.handle_outcome(job, outcome)
            }
            (_, Outcome::Dropped) => {
                let error = TaskError::new("every worker that accepted the job was lost");
                self.scheduler.handle_outcome(job, Outcome::Failed(Reason::Crashed, error))
            }
            (_, outcome) => self.scheduler.handle_outcome(job, outcome),
        };
        self.record_event(DriverEvent::End(unit, report));
        is_accepted
    }

    /// Opens the next job that can start, and returns its unit.
    pub fn poll_job(&mut self) -> Option<UnitIndex> {
        match self.event_log.last_mut() {
            Some(DriverEvent::Take(count)) => *count += 1,
            _ => self.record_event(DriverEvent::Take(1)),
        }
        loop {
            let job = self.scheduler.poll_job_untimed()?;
            if job.kind != JobKind::Attempt || self.scheduler.handle_queued(job) {
                self.open_jobs.insert(job.unit, job);
                return Some(job.unit);
            }
        }
    }

    /// Whether the open job of `unit` is still needed. A cancelled job also requires `handle_report`.
    pub fn should_continue(&self, unit: UnitIndex) -> bool {
        let is_condition = self.open_jobs[&unit].kind == JobKind::Evaluate;
        self.scheduler.get_unit(unit).status
            == if is_condition { TaskStatus::Pending } else { TaskStatus::Running }
    }

    /// The latest time for the next call of `handle_time`.
    pub fn get_next_timer(&self) -> Option<SystemTime> {
        let due = self.scheduler.get_next_timer();
        (due != NEVER).then(|| self.spec.header.to_system_time(due))
    }

    pub fn has_ended(&self) -> bool {
        self.scheduler.get_status() != RunStatus::Running
    }

    pub fn create_reader(&mut self) -> LogReader<'_> {
        let log_len = self.scheduler.log.entries.len();
        LogReader::new(
            &self.graph,
            &self.scheduler,
            &mut self.log_index,
            self.spec.header.started_at,
            log_len,
        )
    }

    /// The outputs that the open job of `unit` reads: each with its parent node or item index, and its unit.
    pub fn list_inputs(&self, unit: UnitIndex) -> Vec<(u32, UnitIndex)> {
        let job = self.open_jobs[&unit];
        let is_completed =
            |&(_, unit): &(u32, UnitIndex)| self.scheduler.get_unit(unit).status == TaskStatus::Completed;
        if job.kind == JobKind::Collect {
            return (0..).zip(self.scheduler.get_item_units(job.unit)).filter(is_completed).collect();
        }
        let left_out = self.scheduler.log.left_out.get(&job.node.into());
        let is_visible =
            |parent: &&TaskIndex| left_out.is_none_or(|nodes| nodes.binary_search(parent).is_err());
        let parents = self.graph.parents.get(job.node).iter().filter(is_visible);
        parents.map(|&parent| (parent.0, parent.into())).filter(is_completed).collect()
    }

    pub fn create_assignment(&mut self, unit: UnitIndex) -> Assignment {
        let job = self.open_jobs[&unit];
        let reads_context = job.kind == JobKind::Evaluate || self.graph.get_policy(job.node).cooperative;
        let context = reads_context.then(|| self.collect_context_data(job.node));
        let get_reservation = |resource| {
            if job.kind == JobKind::Attempt { self.scheduler.get_allocation(job.node, resource) } else { 0 }
        };
        Assignment {
            header: self.spec.header.clone(),
            kind: job.kind,
            unit,
            node: job.node,
            item: if job.kind == JobKind::Collect {
                self.scheduler.get_item_units(job.unit).len() as u32
            } else {
                job.item.0
            },
            attempt: job.attempt,
            cpu_cores: get_reservation(CORES),
            memory_mb: get_reservation(MEMORY),
            time_limit: self.scheduler.get_time_limit(job),
            context,
        }
    }

    /// Only a node that runs despite failures gets all of them. Any other gets those of its parents,
    /// since sending every failure to every node would be quadratic in the size of the flow.
    fn collect_context_data(&mut self, node: TaskIndex) -> ContextData {
        let graph = self.graph.clone();
        let handles_failures = std::iter::successors(Some(node), |&node| graph.get_owner(node)).any(|node| {
            graph.get_policy(node).rule != Rule::AllSuccess || is_finally(graph.get_node(node).stage)
        });
        let parents = graph.parents.get(node).iter().map(|&parent| (parent, self.scheduler.get_unit(parent)));
        let parent_statuses: BTreeMap<_, _> = parents
            .filter(|(_, unit)| matches!(unit.status, TaskStatus::Failed | TaskStatus::Cancelled))
            .map(|(parent, unit)| (parent, (unit.status, unit.reason)))
            .collect();
        if handles_failures {
            self.scheduler.update_tolerated();
        }
        let run_status = Some(self.scheduler.predict_flow_status(node));
        let generation = self.scheduler.get_generation(node);
        let granted_cores = self.scheduler.get_allocation(node, CORES);
        let reader = self.create_reader();
        let failures = if handles_failures {
            reader.list_failures()
        } else {
            let reports = parent_statuses.keys().map(|&parent| reader.get_task_report(parent.into()));
            let mut reports: Vec<_> = reports.filter(|report| report.status == TaskStatus::Failed).collect();
            reports.sort_by_key(|report| report.status_history.last().map(|change| change.at));
            reports
        };
        let failures = failures.into_iter().map(|mut report| {
            let outcome = report.error.take().map(|error| Outcome::Failed(Reason::Error, error));
            (report, outcome)
        });
        let status_changes = reader.list_status_changes(node.into());
        ContextData {
            generation,
            granted_cores,
            status_changes,
            parent_statuses,
            failures: failures.collect(),
            run_status: run_status.filter(|&status| status != RunStatus::Running),
        }
    }
}
