//! Turns the caller's settings into a started run, or refuses them before any task starts.

use std::collections::BTreeMap;
use std::mem::take;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use flow_core::codec::Value;
use flow_core::model::TaskIndex;
use flow_core::model::journal::{Journal, OnChange};
use flow_core::model::time::{NEVER, to_nanos};
use flow_core::planning::{Plan, Planner, Refusal};
use flow_core::scheduler::{SLOTS, Scheduler, Settings};
use flow_core::view::DryRun;

use super::limits::{CommonSettings, get_machine_capacity};
use super::stub::{StubRequest, check_stub};
use crate::attempt::secrets::Secrets;
use crate::attempt::{BoxedBody, ParamReads, Provided, RunIdentity, RunScope};
use crate::define::Flow;
use crate::durable::{AttachedRun, DurableRequest, OpenedRun, Prediction, RunCache, open_run};
use crate::executor::platform::Spawner;
use crate::executor::{
    ResourceManager, RunAllocation, RunSetup, RunState, SharedRun, apply_stored_decisions, has_approval,
};

/// What the runs of one `Runner` share.
#[derive(Default)]
pub struct RunnerState {
    pub settings: CommonSettings,
    pub resources: Arc<Mutex<ResourceManager>>,
}

/// Everything that was set on a `Run`.
pub struct Launch {
    pub flow: Flow,
    pub runner: Option<Arc<RunnerState>>,
    pub settings: CommonSettings,
    /// The params. The `State` values are added when the run starts.
    pub provided: Provided,
    pub stubs: Vec<StubRequest>,
    pub run_id: Option<String>,
    pub deadline: Option<Duration>,
    pub fail_fast: bool,
    pub request: DurableRequest,
    /// Whether the caller gets a `RunHandle`, with which it can decide on approvals.
    pub has_handle: bool,
}

/// A run that has passed every check, and for which nothing has been written.
struct CheckedRun {
    identity: RunIdentity,
    provided: Provided,
    stubs: BTreeMap<TaskIndex, BoxedBody>,
    warnings: Vec<String>,
    /// Its scheduler has not been started.
    state: Box<RunState>,
    outputs: Box<[spin::Once<Value>]>,
    durable: Option<(OpenedRun, AttachedRun)>,
    cache: Option<Box<RunCache>>,
}

impl Launch {
    pub fn new(flow: Flow, runner: Option<Arc<RunnerState>>) -> Self {
        let mut settings = CommonSettings::default();
        let defaults = flow.run_defaults.as_deref();
        settings.limits.machine[SLOTS] =
            defaults.and_then(|defaults| defaults.max_concurrency).map(u64::from);
        let deadline = defaults.and_then(|defaults| defaults.deadline);
        Self {
            flow,
            runner,
            settings,
            provided: Provided::default(),
            stubs: Vec::new(),
            run_id: None,
            deadline,
            fail_fast: false,
            request: DurableRequest::default(),
            has_handle: false,
        }
    }

    pub(super) fn get_journal(&self) -> Option<&Arc<dyn Journal>> {
        self.settings.journal.as_ref().or_else(|| self.runner.as_ref()?.settings.journal.as_ref())
    }

    pub fn create_planner(&self) -> Planner<'_> {
        Planner {
            graph: self.flow.get_graph(),
            default_order: &self.flow.program.order,
            selection: self.flow.selection.as_ref(),
            limits: &self.settings.limits,
            runner_limits: self.runner.as_ref().map(|runner| &runner.settings.limits),
        }
    }

    /// The seconds that each node took when the journal last saw it complete.
    fn load_durations(&self) -> Result<Vec<(TaskIndex, f64)>, Refusal> {
        let Some(journal) = self.get_journal() else { return Ok(Vec::new()) };
        let graph = self.flow.get_graph();
        let mut durations = Vec::<(TaskIndex, f64)>::new();
        journal.visit_durations(&graph.name, &mut |task_id, seconds| {
            // The order is usually that of the nodes, which spares the search.
            let next = TaskIndex(durations.last().map_or(0, |(node, _)| node.0 + 1));
            let is_next = next.to_usize() < graph.nodes.len() && graph.get_id(next) == task_id;
            let node = if is_next { Some(next) } else { graph.find_by_id(task_id) };
            durations.extend(node.map(|node| (node, seconds)));
        })?;
        Ok(durations)
    }

    pub(super) fn create_plan(&self) -> Result<Plan, Refusal> {
        let planner = self.create_planner();
        Ok(planner
            .create_plan(planner.resolve_limits(get_machine_capacity)?.amounts, &self.load_durations()?))
    }

    /// Consumes the settings.
    fn check_run(&mut self) -> Result<CheckedRun, Refusal> {
        let flow = self.flow.clone();
        let graph = flow.get_graph();
        let mut identity = RunIdentity::generate(self.run_id.take());
        let mut provided = take(&mut self.provided);
        provided.states.extend(self.runner.iter().flat_map(|runner| runner.settings.states.iter().cloned()));
        provided.states.append(&mut self.settings.states);
        let opened = match self.get_journal().cloned() {
            Some(journal) => {
                Some(open_run(&journal, &mut self.request, &flow, &mut identity, &mut provided)?)
            }
            None if self.request.must_exist || !self.request.rerun.is_empty() => {
                return Err(Refusal::ResumeWithoutJournal);
            }
            None if self.request.on_change != OnChange::Stop || self.request.extra.is_some() => {
                return Err(Refusal::SettingWithoutJournal);
            }
            None => None,
        };
        let stubs = self.stubs.drain(..).map(|stub| check_stub(&flow, stub));
        let stubs: BTreeMap<_, _> = stubs.collect::<Result<_, _>>()?;
        self.request.stubs = stubs.iter().map(|(node, stub)| (*node, stub.get_code_hash())).collect();
        flow.check_requirements(&mut provided, |node| stubs.contains_key(&node))?;

        let planner = self.create_planner();
        let limits = planner.resolve_limits(get_machine_capacity)?;
        let runner = self.runner.as_ref().filter(|_| !limits.shared_capacities.is_empty());
        let allocation =
            runner.map(|runner| RunAllocation::register(&runner.resources, graph, &limits)).transpose()?;
        let now = opened.as_ref().map_or(0, |opened| opened.now);
        let settings = Settings {
            deadline: self.deadline.map_or(NEVER, |limit| now.saturating_add(to_nanos(limit))),
            fail_fast: self.fail_fast,
            seed: identity.trace as u64,
            ..planner.create_settings(limits.amounts, &self.load_durations()?)
        };
        let mut state = RunState::new(Scheduler::new(graph.clone(), settings), allocation);
        let outputs: Box<[_]> = graph.nodes.iter().map(|_| spin::Once::new()).collect();
        let RunState { scheduler, values, .. } = &mut *state;
        scheduler.enable_bindings(flow.program.calls.keys().copied());
        let attach = |opened: OpenedRun| {
            let attached =
                opened.attach(&self.request, &flow, identity.run_id(), scheduler, values, &outputs);
            attached.map(|attached| (opened, attached))
        };
        let durable = opened.map(attach).transpose()?;
        let attached = durable.as_ref().map(|(_, attached)| attached);
        let cache = RunCache::open(&flow, &self.request, attached, &mut state.scheduler)?.map(Box::new);
        Ok(CheckedRun {
            identity,
            provided,
            stubs,
            warnings: limits.warnings,
            state,
            outputs,
            durable,
            cache,
        })
    }

    /// Consumes the settings. The caller must provide the run's first worker.
    pub(super) fn start_run(&mut self) -> Result<Arc<SharedRun>, Refusal> {
        let spawner = Spawner::from_current_runtime()?;
        let CheckedRun { identity, provided, stubs, warnings, mut state, outputs, durable, cache } =
            self.check_run()?;
        let flow = self.flow.clone();
        let mut secret_names = flow.program.secret_names.clone();
        let journal = self.get_journal().filter(|_| has_approval(flow.get_graph()));
        let decisions = journal.and_then(|journal| journal.open_decisions());
        if decisions.is_none() && !self.has_handle {
            state.scheduler.refuse_approvals();
        }
        let mut archive = None;
        if let Some((opened, attached)) = durable {
            let (stored, writer) = opened.start_writer(attached, &flow, &mut state.scheduler)?;
            secret_names.extend(stored.secret_names.iter().cloned());
            archive = Some(stored);
            state.writer = Some(Box::new(writer));
        } else {
            state.scheduler.start();
        }
        if let Some(store) = &decisions {
            apply_stored_decisions(&**store, identity.run_id(), &mut state.scheduler)?;
        }
        let mut scope =
            RunScope::new(flow.get_graph().clone(), identity, outputs, provided, Secrets::new(secret_names));
        let journal = self.get_journal();
        scope.run_directory =
            journal.and_then(|journal| journal.get_run_directory(scope.identity.run_id())).map(Arc::from);
        scope.param_reads = archive.is_some().then(ParamReads::default);
        let run = SharedRun::new(RunSetup { flow, scope, stubs, warnings, spawner, archive, cache }, state);
        decisions.map(|store| run.watch_decisions(store)).transpose()?;
        Ok(run)
    }

    /// Consumes the settings. Makes the decisions that `start_run` would, and writes nothing.
    pub(super) fn predict_run(&mut self) -> Result<DryRun, Refusal> {
        self.request.is_dry_run = true;
        let CheckedRun { identity, provided, mut state, outputs, durable, cache, .. } = self.check_run()?;
        let graph = self.flow.get_graph();
        let is_selected = |node| self.flow.is_selected(node);
        state.scheduler.start();
        let log_len = state.scheduler.log.len();
        let attached = durable.map(|(_, attached)| attached);
        let (cache, mut attached) = match (cache, attached) {
            (Some(cache), Some(attached)) => (cache, attached),
            (_, attached) => {
                let (causes, changed) =
                    attached.map_or_default(|attached| (attached.causes, attached.changed));
                return Ok(DryRun::new(graph, &state.scheduler, is_selected, log_len, causes, changed));
            }
        };
        let secret_names = &self.flow.program.secret_names | &attached.archive.secret_names;
        let scope = RunScope::new(graph.clone(), identity, outputs, provided, Secrets::new(secret_names));
        let prediction = Prediction::new(self.flow.program.clone(), scope, state.scheduler, state.values);
        attached.causes.extend(prediction.apply_hits(&cache, &attached.archive));
        let scheduler = prediction.lock_scheduler();
        Ok(DryRun::new(graph, &scheduler, is_selected, log_len, attached.causes, attached.changed))
    }
}
