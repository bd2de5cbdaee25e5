//! A driver that the tests step by hand. Units are named `id`, or `id[index]` for an item.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use flow_core::graph::Graph;
use flow_core::model::journal::OnChange;
use flow_core::model::time::{NEVER, Nanos};
use flow_core::model::{Reason, RunStatus, TaskError, TaskIndex, UnitIndex};
use flow_core::scheduler::{Job, JobKind, Order, Outcome, POOLS, ResumeOptions, Scheduler, Settings};

use crate::graphs::{Task, build_graph};

pub const SECOND: Nanos = 1_000_000_000;

pub struct Driver {
    pub graph: Arc<Graph>,
    pub scheduler: Scheduler,
    pub running_jobs: BTreeMap<String, Job>,
}

impl Driver {
    pub fn start(tasks: impl IntoIterator<Item = Task>) -> Self {
        Self::start_with(tasks, |_| {})
    }

    pub fn start_with(
        tasks: impl IntoIterator<Item = Task>,
        edit_settings: impl FnOnce(&mut Settings),
    ) -> Self {
        let mut driver = Self::new(build_graph(tasks), edit_settings);
        driver.scheduler.start();
        driver
    }

    fn new(graph: Arc<Graph>, edit_settings: impl FnOnce(&mut Settings)) -> Self {
        let mut limits = vec![u64::MAX; POOLS.to_usize()];
        limits.extend(graph.pools.iter().map(|pool| u64::from(pool.1)));
        let order = Arc::new(Order::with_defaults(&graph));
        let mut settings =
            Settings { order, limits, selection: None, deadline: NEVER, fail_fast: false, seed: 1 };
        edit_settings(&mut settings);
        Self { scheduler: Scheduler::new(graph.clone(), settings), graph, running_jobs: BTreeMap::new() }
    }

    /// Replays the log into a new scheduler, as after a process exit, and resumes the run.
    pub fn resume_run(&self, edit_options: impl FnOnce(&mut ResumeOptions)) -> Result<Self, Vec<UnitIndex>> {
        let mut resumed = Self::new(self.graph.clone(), |_| {});
        let Self { scheduler: previous, graph, .. } = self;
        let scheduler = &mut resumed.scheduler;
        for node in
            graph.iter_nodes().map(UnitIndex::from).filter(|&node| previous.get_item_units(node).len() > 0)
        {
            scheduler.add_items(node, previous.get_item_units(node).len() as u32);
        }
        for (mut entry, index) in previous.log.entries.iter().zip(0..) {
            if let (node, Some(item)) = previous.locate_unit(entry.unit) {
                // An earlier resume may have discarded the item.
                if previous.is_discarded(entry.unit) {
                    continue;
                }
                entry.unit = scheduler.find_item(node.into(), item).unwrap();
            }
            scheduler.replay_entry(entry, previous.log.retries.get(&index).copied());
            if let Some(step) = previous.log.approvals.get(&index) {
                scheduler.attach_approval_step(step.clone());
            }
            if let Some(error) = previous.log.errors.get(&index) {
                scheduler.log.errors.insert(scheduler.log.len() - 1, error.clone());
            }
        }
        scheduler.log.causes = previous.log.causes.clone();
        scheduler.log.left_out = previous.log.left_out.clone();
        let mut options = ResumeOptions {
            stored_status: Some(previous.get_status()).filter(|&status| status != RunStatus::Running),
            tolerated: BTreeSet::from_iter(
                previous.list_tasks().into_iter().filter(|&task| previous.is_tolerated(task)),
            ),
            ..ResumeOptions::new(previous.get_time(), OnChange::Stop)
        };
        edit_options(&mut options);
        resumed
            .scheduler
            .resume(&options)
            .map_err(|stale| Vec::from_iter(stale.iter().map(|task| task.task)))?;
        resumed.scheduler.start();
        Ok(resumed)
    }

    /// Starts every job that can start, and lists them in order.
    /// An auxiliary job has the prefix `?` (condition) or `+` (collection).
    pub fn start_jobs(&mut self) -> String {
        let mut names = Vec::new();
        while let Some(job) = self.scheduler.poll_job() {
            let id = self.graph.get_id(job.node);
            let name = match job.kind {
                JobKind::Evaluate => format!("?{id}"),
                JobKind::Lookup => unreachable!("`poll_job` returns no lookup"),
                JobKind::Collect => format!("+{id}"),
                JobKind::Bind => format!("={id}"),
                JobKind::Attempt if !job.is_item() => id.to_owned(),
                JobKind::Attempt => format!("{id}[{}]", job.item),
            };
            assert!(self.running_jobs.insert(name.clone(), job).is_none(), "{name} started twice");
            names.push(name);
        }
        names.join(" ")
    }

    /// Ends the job `name`, and returns the result of `start_jobs`.
    pub fn end_job(&mut self, name: &str, outcome: Outcome) -> String {
        let job = self.running_jobs.remove(name).unwrap_or_else(|| panic!("{name} is not running"));
        self.scheduler.handle_outcome(job, outcome);
        self.start_jobs()
    }

    pub fn complete_job(&mut self, name: &str) -> String {
        self.end_job(name, Outcome::Done)
    }

    pub fn fail_job(&mut self, name: &str) -> String {
        self.end_job(name, Outcome::Failed(Reason::Error, TaskError::new("injected error")))
    }

    /// Sets the clock, and returns the result of `start_jobs`.
    pub fn advance_to(&mut self, now: Nanos) -> String {
        self.scheduler.handle_time(now);
        self.start_jobs()
    }

    pub fn find_unit(&self, id: &str) -> UnitIndex {
        self.find_node(id).into()
    }

    pub fn find_node(&self, id: &str) -> TaskIndex {
        self.graph.find_by_id(id).unwrap()
    }

    pub fn get_label(&self, id: &str) -> &'static str {
        let unit = self.scheduler.get_unit(self.find_node(id));
        unit.status.label(unit.reason)
    }

    /// Returns the outermost message of the last error of the task `id`.
    pub fn get_error(&self, id: &str) -> &str {
        let log = &self.scheduler.log;
        let error =
            log.errors.iter().rfind(|(index, _)| log.entries.get(**index).unit == self.find_node(id).into());
        error.unwrap().1.chain().next().unwrap()
    }

    #[track_caller]
    pub fn assert_status(&self, expected: RunStatus) {
        assert_eq!(self.scheduler.get_status(), expected);
    }
}
