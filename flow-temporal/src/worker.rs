//! A process that runs the tasks and the workflows of a cluster's runs.

use std::fmt;
use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;
use std::time::Duration;

use flow_core::planning::Limits;
use flow_runtime::internal::{SharedValue, get_runner_settings, into_launch};
use flow_runtime::{BoxError, Flow, Run, Runner};
use futures::future::try_join_all;
use temporalio_common::worker::WorkerDeploymentOptions;
use temporalio_sdk::runtime::worker_tuner::{FixedSizeSlotSupplier, TunerHolder};
use temporalio_sdk::{Runtime, WorkerOptions};
use tokio::sync::oneshot;

use crate::cluster::Cluster;
use crate::error::ClusterError;
use crate::fingerprint::compute_fingerprint;
use crate::host::activities::{Activities, WorkerContext};
use crate::host::admission::Admission;
use crate::host::cache::WeightedCache;
use crate::host::registry::FlowRegistry;
use crate::messages::{HEARTBEAT_INTERVAL, format_cores_queue};
use crate::workflow::FlowWorkflow;

/// How long a workflow waits for the worker that last ran it, before another replays its history.
const STICKY_QUEUE_TIMEOUT: Duration = Duration::from_secs(5);
/// Large enough that the jobs in a worker's own queue wait in `admit_job`, which applies their timeout.
const OWN_QUEUE_SLOTS: u32 = 1_000;
/// For workflow tasks and local activities.
const WORKFLOW_SLOTS: u32 = 100;

/// Runs the tasks of the flows that it is given. [`Cluster::worker`] creates one.
///
/// Every worker of a build must be given the same flows and state.
#[must_use = "call `.run_until(..)`"]
pub struct Worker {
    cluster: Cluster,
    limits: Limits,
    registry: FlowRegistry,
    cache_mb: u64,
}

impl Cluster {
    /// A worker with this machine's cores and memory, and no flows.
    pub fn worker(&self) -> Worker {
        Worker {
            cluster: self.clone(),
            limits: Limits::default(),
            registry: FlowRegistry::new(),
            cache_mb: 1_024,
        }
    }
}

impl Worker {
    /// Registers `flow`.
    pub fn flow(mut self, flow: Flow) -> Self {
        self.registry.flows.insert(compute_fingerprint(&flow), flow);
        self
    }

    /// Accepts the runs of [`Cluster::submit_loaded`]: `load` creates a flow from its source.
    pub fn loader(mut self, load: impl Fn(&str) -> Result<Flow, BoxError> + Send + Sync + 'static) -> Self {
        self.registry.loader = Some(Box::new(load));
        self
    }

    /// Uses the state, `cpu_cores`, `memory_mb` and `max_concurrency` (here 100 by default) of `runner`.
    pub fn runner(self, runner: Runner) -> Self {
        let settings = get_runner_settings(&runner);
        self.apply_settings(settings.limits.clone(), settings.states.clone())
    }

    /// As [`Worker::runner`], with the state and the limits that were set on `run`, which never starts.
    pub fn configured_as(self, run: Run) -> Self {
        let settings = into_launch(run).settings;
        self.apply_settings(settings.limits, settings.states)
    }

    fn apply_settings(mut self, limits: Limits, states: Vec<SharedValue>) -> Self {
        self.limits = limits;
        self.registry.states = states;
        self
    }

    /// Gives the tasks of each run their own `State<T>`, which `create_state` creates from the run's id.
    /// The worker caches the values of its 64 most recent runs.
    pub fn state_per_run<T: Send + Sync + 'static>(
        mut self,
        create_state: impl Fn(&str) -> T + Send + Sync + 'static,
    ) -> Self {
        self.registry.state_factories.push(Box::new(move |run_id| Arc::new(create_state(run_id))));
        self
    }

    /// The capacity of the in-memory cache of large outputs, by their stored size. The default is 1,024 MB.
    pub fn cache_mb(mut self, megabytes: u64) -> Self {
        self.cache_mb = megabytes;
        self
    }

    /// Accepts jobs until `stop` completes, and returns when the running tasks have ended.
    ///
    /// Tasks run on the current tokio runtime. The worker outlasts an outage of the server.
    ///
    /// # Errors
    /// If `cpu_cores` or `max_concurrency` is 0, or Temporal rejects the worker.
    pub async fn run_until(self, stop: impl Future<Output = ()>) -> Result<(), ClusterError> {
        let Self { cluster, limits, registry, cache_mb } = self;
        let admission = Admission::new(&limits);
        if admission.core_count == 0 || admission.slot_count == 0 {
            let message = "a worker needs `cpu_cores` and `max_concurrency` above zero";
            return Err(ClusterError::Unusable(message.into()));
        }
        let context = Arc::new(WorkerContext {
            registry: Arc::new(registry),
            admission,
            objects: cluster.connection.objects.clone(),
            output_cache: WeightedCache::new(cache_mb.saturating_mul(1 << 20)),
            own_queue: format!(
                "{}/worker-{:016x}",
                cluster.format_build_queue(),
                RandomState::new().hash_one(())
            ),
            task_runtime: tokio::runtime::Handle::current(),
        });
        let (stop_sender, stop_receiver) = oneshot::channel::<()>();
        let (result_sender, mut result_receiver) = oneshot::channel();
        // The SDK's workers are not `Send`, and heartbeats must not wait for a CPU-bound task.
        let run_thread = move || {
            let runtime =
                tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build()?;
            runtime.block_on(poll_queues(&cluster, &context, stop_receiver))
        };
        let result = async {
            let thread = std::thread::Builder::new().name("flow-temporal".to_owned());
            thread.spawn(move || _ = result_sender.send(run_thread()))?;
            tokio::select! {
                result = &mut result_receiver => return result?,
                () = stop => drop(stop_sender),
            }
            result_receiver.await?
        };
        result.await.map_err(|error: BoxError| ClusterError::with_cause("the worker failed", error))
    }
}

/// Polls the build's queue, the queue of attempts that reserve cores, and this worker's own queue.
async fn poll_queues(
    cluster: &Cluster,
    context: &Arc<WorkerContext>,
    stop_receiver: oneshot::Receiver<()>,
) -> Result<(), BoxError> {
    let runtime = Runtime::from_current_tokio(Default::default())?;
    let client = cluster.connection.connect_client().await?;
    let create_options = |queue: String, activity_slots: u32| {
        let create_supplier = |slot_count: u32| FixedSizeSlotSupplier::new(slot_count as usize);
        let tuner = TunerHolder::builder()
            .activity_task_slot_supplier(create_supplier(activity_slots))
            .workflow_task_slot_supplier(create_supplier(WORKFLOW_SLOTS))
            .local_activity_task_slot_supplier(create_supplier(WORKFLOW_SLOTS))
            .nexus_task_slot_supplier(create_supplier(WORKFLOW_SLOTS));
        WorkerOptions::new(queue)
            .deployment_options(WorkerDeploymentOptions::from_build_id(cluster.build_id.clone()))
            .tuner(tuner.build())
            .max_heartbeat_throttle_interval(HEARTBEAT_INTERVAL)
            .sticky_queue_schedule_to_start_timeout(STICKY_QUEUE_TIMEOUT)
            .register_activities(Activities(context.clone()))
    };
    let Admission { core_count, slot_count, .. } = context.admission;
    let registry = context.registry.clone();
    let queues = [
        create_options(cluster.format_build_queue(), slot_count)
            .register_workflow_with_factory(move || FlowWorkflow::new(registry.clone()))?,
        create_options(format_cores_queue(&cluster.format_build_queue()), core_count.min(slot_count)),
        create_options(context.own_queue.clone(), OWN_QUEUE_SLOTS),
    ];
    let workers =
        queues.map(|options| temporalio_sdk::Worker::new(&runtime, client.clone(), options.build()));
    let mut workers = workers.into_iter().collect::<Result<Vec<_>, _>>()?;
    let shutdown_handles: Vec<_> = workers.iter().map(temporalio_sdk::Worker::shutdown_handle).collect();
    let forward_stop = async {
        _ = stop_receiver.await;
        shutdown_handles.iter().for_each(|shut_down| shut_down());
        std::future::pending().await
    };
    tokio::select! {
        result = try_join_all(workers.iter_mut().map(temporalio_sdk::Worker::run)) => Ok(result.map(drop)?),
        never = forward_stop => never,
    }
}

impl fmt::Debug for Worker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Worker").field("flows", &self.registry.flows.values()).finish_non_exhaustive()
    }
}
