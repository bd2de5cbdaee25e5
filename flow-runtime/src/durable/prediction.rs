//! The lookups of a dry run. They drive its scheduler as far as hits would, and no attempt is made.

use std::sync::{Arc, Mutex, MutexGuard};
use std::time::SystemTime;

use flow_core::codec::{OutputType, Value};
use flow_core::graph::Node;
use flow_core::model::{Reason, RunStatus, StatusChange, TaskIndex, TaskStatus, UnitIndex};
use flow_core::resume::Causes;
use flow_core::scheduler::{Effect, Job, JobKind, LookupOutcome, Outcome, Scheduler};
use flow_core::view::TaskReport;

use super::archive::Archive;
use super::run_cache::{RunCache, SchedulerLock, UnitAccess};
use crate::attempt::job::{catch_panic, evaluate_condition, run_collect_job};
use crate::attempt::{
    AttemptEnvironment, AttemptState, CallScope, Context, JobResult, Program, RunScope, RunValues,
    SharedOutput,
};

/// The most causes that a `for_each` task repeats from its items.
const MAX_CAUSE_COUNT: usize = 20;

/// The environment of a dry run's conditions and lookups.
pub struct Prediction {
    program: Arc<Program>,
    scope: Arc<RunScope>,
    scheduler: Mutex<Scheduler>,
    values: Mutex<RunValues>,
}

impl Prediction {
    /// `scheduler` has been started.
    pub fn new(program: Arc<Program>, scope: RunScope, scheduler: Scheduler, values: RunValues) -> Arc<Self> {
        Arc::new(Self {
            program,
            scope: Arc::new(scope),
            scheduler: Mutex::new(scheduler),
            values: Mutex::new(values),
        })
    }

    pub fn lock_scheduler(&self) -> MutexGuard<'_, Scheduler> {
        self.scheduler.lock().expect("no holder panics")
    }

    /// Takes the second of the two locks.
    fn lock_values(&self) -> MutexGuard<'_, RunValues> {
        self.values.lock().expect("no holder panics")
    }

    fn store_output(&self, unit: UnitIndex, value: Value) {
        let scheduler = self.lock_scheduler();
        self.lock_values().store_output(&scheduler, &self.scope.outputs, unit, value);
    }

    /// Completes each task that would be a hit. Returns the causes of each that would be a miss.
    pub fn apply_hits(self: &Arc<Self>, cache: &RunCache, archive: &Archive) -> Causes {
        let mut all_causes = Causes::new();
        let graph = &self.program.graph;
        let calls: Vec<_> =
            graph.iter_nodes().filter(|&node| graph.get_node(node).is_for_each_call()).collect();
        while let Some(job) = self.poll_job(&calls) {
            let mut ctx = Context::new(self.scope.clone(), self.clone());
            ctx.job = job;
            let task = {
                let scheduler = self.lock_scheduler();
                self.lock_values().prepare_context(&scheduler, &mut ctx);
                scheduler.get_task_unit(job.unit)
            };
            if job.kind != JobKind::Lookup {
                if let Some(outcome) = self.predict_auxiliary_job(archive, &ctx) {
                    self.lock_scheduler().handle_outcome(job, outcome);
                }
                continue;
            }
            match self.predict_lookup(cache, archive, &ctx) {
                Ok(value) => self.store_output(job.unit, value),
                Err(causes) => {
                    let known = all_causes.entry(task).or_default();
                    for cause in causes {
                        if known.len() < MAX_CAUSE_COUNT && !known.contains(&cause) {
                            known.push(cause);
                        }
                    }
                }
            }
        }
        all_causes
    }

    /// Runs the job in `ctx`. Returns its outcome, if that lets the unit continue.
    fn predict_auxiliary_job(&self, archive: &Archive, ctx: &Context) -> Option<Outcome> {
        match ctx.job.kind {
            JobKind::Evaluate => match evaluate_condition(&self.program, ctx) {
                JobResult::NoValue(outcome @ (Outcome::Done | Outcome::Items(_))) => return Some(outcome),
                _ => return None,
            },
            JobKind::Bind => {
                let scope = CallScope::bind(&self.program, ctx).ok()?.ok()?;
                let writes = archive.observer.list_call_writes(ctx.job.node, &scope);
                self.lock_scheduler().log.writes.insert(ctx.job.unit, writes);
                self.lock_values().call_scopes.insert(ctx.job.unit, Arc::new(scope));
            }
            JobKind::Collect => {
                let scheduler = self.lock_scheduler();
                let items = self.lock_values().take_item_outputs(&scheduler, ctx.job);
                drop(scheduler);
                let JobResult::Value(value) = run_collect_job(&self.program, ctx, items) else { return None };
                self.store_output(ctx.job.unit, value);
            }
            JobKind::Attempt | JobKind::Lookup => return None,
        }
        Some(Outcome::Done)
    }

    /// Returns the next job of a cached task or a call. The jobs of other tasks never end. `calls` have `for_each`.
    fn poll_job(&self, calls: &[TaskIndex]) -> Option<Job> {
        let mut scheduler = self.lock_scheduler();
        while let Some(effect) = scheduler.poll_effect() {
            if let Effect::Complete(flow) = effect {
                self.scope.outputs[flow].call_once(|| Value::new(()));
            }
        }
        loop {
            let job = scheduler.poll_lookup().or_else(|| scheduler.poll_job_untimed());
            let job = job.or_else(|| calls.iter().find_map(|&call| scheduler.poll_binding(call)))?;
            if scheduler.is_cached(job.node) || job.has_any_flag(Node::NESTS) {
                return Some(job);
            }
        }
    }

    fn predict_lookup(
        &self,
        cache: &RunCache,
        archive: &Archive,
        ctx: &Context,
    ) -> Result<Value, Vec<String>> {
        if let Some(cause) = cache.get_bypass_cause(&self.program, ctx) {
            return Err(vec![cause]);
        }
        let unit =
            UnitAccess { ctx, program: &self.program, archive, scheduler: self, is_cancelled: &|| false };
        let predicted = catch_panic(|| cache.engine.predict_lookup(&unit, SystemTime::now()));
        let hit = predicted.map_err(|panic| vec![format!("{panic:#}")])??;
        let mut scheduler = self.lock_scheduler();
        scheduler.log.writes.insert(ctx.job.unit, hit.recorded_writes);
        scheduler.handle_lookup(ctx.job, LookupOutcome::Hit);
        Ok(hit.value)
    }
}

impl SchedulerLock for Prediction {
    fn read_scheduler(&self, read: &mut dyn FnMut(&Scheduler)) {
        read(&self.lock_scheduler());
    }

    fn get_shared_output(&self, unit: UnitIndex) -> SharedOutput {
        let scheduler = self.lock_scheduler();
        self.lock_values().get_shared(&scheduler, unit)
    }
}

impl AttemptEnvironment for Prediction {
    fn get_output_type(&self, node: TaskIndex) -> OutputType {
        self.program.get_output_type(node)
    }

    fn get_generation(&self, task: UnitIndex) -> u32 {
        self.lock_scheduler().get_generation(task)
    }

    fn get_granted_cores(&self, node: TaskIndex) -> usize {
        self.lock_scheduler().get_allocation(node, flow_core::scheduler::CORES) as usize
    }

    fn get_parent_status(&self, parent: UnitIndex) -> (TaskStatus, Option<Reason>) {
        let unit = *self.lock_scheduler().get_unit(parent);
        (unit.status, unit.reason)
    }

    fn list_status_changes(&self, _task: UnitIndex) -> Vec<StatusChange> {
        Vec::new()
    }

    fn list_failures(&self) -> Vec<TaskReport> {
        Vec::new()
    }

    fn get_run_status(&self, task: UnitIndex) -> RunStatus {
        self.lock_scheduler().predict_flow_status(task)
    }

    fn get_attempt_state(&self, _unit: UnitIndex) -> Arc<AttemptState> {
        Arc::default()
    }
}
