//! The flows that a worker can run, and the data that the jobs of one run share on it.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex, PoisonError};

use flow_core::model::TaskIndex;
use flow_runtime::internal::secrets::Secrets;
use flow_runtime::internal::{Provided, RunScope, SharedValue, check_requirements, get_program};
use flow_runtime::{BoxError, Flow};

use super::cache::WeightedCache;
use crate::error::ClusterRefusal;
use crate::fingerprint::compute_fingerprint;
use crate::spec::{Header, RunSpec};

type Loader = Box<dyn Fn(&str) -> Result<Flow, BoxError> + Send + Sync>;
/// Creates a `State` value from a run id.
type StateFactory = Box<dyn Fn(&str) -> SharedValue + Send + Sync>;

const MAX_CACHED_RUNS: u64 = 64;

/// Created once for each run, so that the set-up of a job does not depend on the size of the flow.
pub struct HostedRun {
    pub flow: Flow,
    /// Has no outputs: each job gets its inputs separately.
    pub scope: Arc<RunScope>,
    /// By node: the `State` or params that this worker cannot provide.
    pub unmet_requirements: BTreeMap<TaskIndex, String>,
}

pub struct FlowRegistry {
    /// By fingerprint, since a program may build different flows with one name.
    pub flows: HashMap<String, Flow>,
    pub loader: Option<Loader>,
    pub states: Vec<SharedValue>,
    pub state_factories: Vec<StateFactory>,
    runs: WeightedCache<Arc<Mutex<Option<Arc<HostedRun>>>>>,
}

impl FlowRegistry {
    pub fn new() -> Self {
        let runs = WeightedCache::new(MAX_CACHED_RUNS);
        Self { flows: HashMap::new(), loader: None, states: Vec::new(), state_factories: Vec::new(), runs }
    }

    /// May block. `source` is loaded for each run, since it may differ in ways that no fingerprint covers.
    pub fn get_run(&self, header: &Header, source: Option<&str>) -> Result<Arc<HostedRun>, ClusterRefusal> {
        let identity = header.create_identity();
        // Temporal gives a run a new start time if it retries the first workflow task.
        let key = format!("{} {:?}", identity.trace_id(), header.started_at);
        let cell = self.runs.get_or_insert(&key, 1, Arc::default);
        let mut cell = cell.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(run) = &*cell {
            return Ok(run.clone());
        }
        let flow = source.map_or_else(|| self.find_flow(header), |source| self.load_flow(header, source))?;
        let program = get_program(&flow);
        let mut provided = header.create_provided();
        provided.states.clone_from(&self.states);
        provided.states.extend(self.state_factories.iter().map(|create_state| create_state(&header.run_id)));
        let needs = program.requirements.iter();
        let unmet_requirements =
            needs.filter_map(|(node, need)| Some((*node, (need.check)(&mut provided).err()?))).collect();
        let secrets = Secrets::new(program.secret_names.clone());
        let scope =
            Arc::new(RunScope::new(program.graph.clone(), identity, Box::default(), provided, secrets));
        Ok(cell.insert(Arc::new(HostedRun { flow, scope, unmet_requirements })).clone())
    }

    /// Checks that this worker has the run's flow and `State` values, and that the params fit.
    pub fn check_run(&self, spec: &RunSpec, source: Option<&str>) -> Result<(), ClusterRefusal> {
        let run = self.get_run(&spec.header, source)?;
        let provided: &mut Provided = &mut run.scope.provided.write().expect("no writer panics");
        Ok(check_requirements(&run.flow, spec.get_selection(), provided)?)
    }

    fn find_flow(&self, header: &Header) -> Result<Flow, ClusterRefusal> {
        self.flows.get(&header.fingerprint).cloned().ok_or_else(|| {
            match self.flows.values().any(|flow| flow.name() == header.flow) {
                true => ClusterRefusal::FingerprintMismatch(header.flow.clone()),
                false => ClusterRefusal::UnknownFlow(header.flow.clone()),
            }
        })
    }

    fn load_flow(&self, header: &Header, source: &str) -> Result<Flow, ClusterRefusal> {
        let loader = self.loader.as_ref().ok_or_else(|| ClusterRefusal::NoLoader(source.to_owned()))?;
        let flow =
            loader(source).map_err(|error| ClusterRefusal::LoadFailure(source.to_owned(), error.into()))?;
        let is_same_flow = compute_fingerprint(&flow) == header.fingerprint;
        is_same_flow.then_some(flow).ok_or_else(|| ClusterRefusal::SourceMismatch(source.to_owned()))
    }
}
