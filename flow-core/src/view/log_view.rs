//! Converts a scheduler's log to transitions, which a journal stores and a [`RunView`] folds.

use std::time::Duration;

use super::reader::LogReader;
use super::record::TaskRecord;
use super::report::TaskReport;
use super::run_view::RunView;
use crate::graph::{Graph, Node, is_finally};
use crate::model::journal::{Detail, RunInfo, RunOutcome, TaskInfo, Transition};
use crate::model::{
    ApprovalChange, ResourceIndex, Rule, StatusChange, TaskIndex, TaskMeta, TaskStatus, UnitIndex, Wait,
    Waiting,
};
use crate::scheduler::{CORES, MEMORY, Scheduler, StopCause, get_pool_name};

/// A journal omits shorter waits, so that most transitions have no `Detail`.
const MIN_STORED_WAIT: Duration = Duration::from_millis(1);

impl RunView<UnitIndex> for LogReader<'_> {
    fn create_record(&self, unit: UnitIndex) -> TaskRecord {
        let scheduler = self.scheduler;
        let (_, item) = scheduler.locate_unit(unit);
        let record = TaskRecord::new(
            &scheduler.get_id(unit),
            &scheduler.get_instance_path(unit),
            item,
            self.to_system_time(0),
        );
        TaskRecord { tolerated: scheduler.is_tolerated(unit), ..record }
    }

    fn list_transitions(&self, unit: UnitIndex) -> impl Iterator<Item = Transition> {
        let indices = self.list_indices(unit);
        // Waits are cumulative, so only those of the last start are computed.
        let last_start = indices.iter().copied().rfind(|&index| self.is_start(index));
        indices.into_iter().map(move |index| {
            let waits = if Some(index) == last_start { self.sum_waits(index) } else { Vec::new() };
            self.create_transition(index, waits)
        })
    }
}

impl LogReader<'_> {
    pub fn get_task_report(&self, unit: UnitIndex) -> TaskReport {
        let error = self.iter_newest(unit).next().and_then(|index| self.scheduler.log.errors.get(&index));
        TaskReport::new(self.fold_unit(unit), error.cloned())
    }

    pub fn list_status_changes(&self, task: UnitIndex) -> Vec<StatusChange> {
        self.fold_unit(task).status_history
    }

    pub fn list_failures(&self) -> Vec<TaskReport> {
        self.list_failed_units().map(|unit| self.get_task_report(unit)).collect()
    }

    /// The entry at `index`, as a journal stores it.
    pub fn export_transition(&self, index: u32) -> Transition {
        let mut waits = if self.is_start(index) { self.sum_waits(index) } else { Vec::new() };
        waits.retain(|wait| wait.duration >= MIN_STORED_WAIT);
        self.create_transition(index, waits)
    }

    fn create_transition(&self, index: u32, waits: Vec<Wait>) -> Transition {
        let log = &self.scheduler.log;
        let entry = self.get_entry(index);
        let (task, item) = self.scheduler.locate_unit(entry.unit);
        let get_id = |&node: &TaskIndex| {
            self.scheduler.get_id(self.scheduler.get_instance(entry.unit).to_unit(node)).into_owned()
        };
        let messages = log.errors.get(&index).into_iter().flat_map(|error| error.chain());
        let mut detail = Detail {
            instance: self.scheduler.get_instance_path(entry.unit),
            error: messages.map(str::to_owned).collect(),
            will_retry: entry.will_retry(),
            retry_in: log.retries.get(&index).map(|due| due - entry.at),
            restart: entry.get_restart(),
            root_cause: log
                .causes
                .get(&entry.unit)
                .filter(|_| entry.status.is_terminal())
                .map(|&cause| self.scheduler.format_name(cause)),
            unselected: entry.is_unselected(),
            cached: self.is_cached(index),
            causes: self.list_causes(index),
            writes: log
                .writes
                .get(&entry.unit)
                .filter(|_| entry.status == TaskStatus::Completed)
                .cloned()
                .unwrap_or_default(),
            polls: self.get_waiting(index) == Some(Waiting::Poll),
            approval: log.approvals.get(&index).map(|step| {
                Box::new(ApprovalChange { name: self.scheduler.format_name(entry.unit), step: step.clone() })
            }),
            item_name: (self.scheduler.get_item_name(entry.unit))
                .filter(|_| matches!(entry.status, TaskStatus::Running | TaskStatus::Cancelled))
                .map(str::to_owned),
            waits,
            ..Detail::default()
        };
        if entry.status == TaskStatus::Running {
            let has_items = item.is_none() && self.graph.get_node(task).has_flag(Node::FOR_EACH);
            detail.items = has_items.then(|| self.scheduler.get_item_units(entry.unit).len() as u32);
            detail.left_out = log.left_out.get(&entry.unit).map(|nodes| nodes.iter().map(get_id).collect());
            let has_quorum = matches!(self.graph.get_policy(task).rule, Rule::AtLeast(..));
            detail.has_no_quorum = detail.left_out.is_some() && !has_quorum;
        }
        let detail = (detail != Detail::default()).then(|| Box::new(detail));
        let at = self.to_system_time(entry.at);

        Transition { task: task.0, item, status: entry.status, reason: entry.reason, at, detail }
    }

    /// The run's outcome, as a journal stores it.
    pub fn export_outcome(&self) -> RunOutcome {
        let scheduler = self.scheduler;
        let tolerated = self
            .list_tolerated()
            .map(|unit| (scheduler.get_id(unit).into_owned(), scheduler.locate_unit(unit).1));
        RunOutcome {
            status: scheduler.get_status(),
            at: self.to_system_time(scheduler.get_time()),
            missed_deadline: scheduler.get_stop_cause() == Some(StopCause::Deadline),
            tolerated: tolerated.collect(),
            critical_path: self.find_critical_path(),
        }
    }
}

/// The task `node`, as a journal stores it.
pub fn describe_task(
    graph: &Graph,
    scheduler: &Scheduler,
    node: TaskIndex,
    fingerprint: String,
    run: &RunInfo,
) -> TaskInfo {
    let get_name = |resource: ResourceIndex| match resource {
        CORES => "cpu_cores".to_owned(),
        MEMORY => "memory_mb".to_owned(),
        pool => format!("pool:{}", get_pool_name(graph, pool)),
    };
    TaskInfo {
        meta: TaskMeta { create_time: run.started_at, ..graph.build_meta(node) },
        fingerprint,
        resources: scheduler
            .list_demands(node)
            .map(|(resource, amount)| (get_name(resource), amount))
            .collect(),
        within: graph.get_owner(node).map(|flow| graph.get_id(flow).to_owned()),
        output_task: graph.get_output_task(node).map(|output| graph.get_id(output).to_owned()),
        has_instances: graph.get_node(node).is_for_each_call(),
        finally: is_finally(graph.get_node(node).stage),
    }
}
