//! The activities that check a run, and that run any job of any flow.

use std::sync::Arc;

use flow_core::scheduler::JobKind;
use flow_runtime::BoxError;
use futures::{StreamExt, TryStreamExt, stream};
use temporalio_macros::activities;
use temporalio_sdk::activities::{ActivityContext, ActivityError};
use tokio::runtime::Handle;
use tokio::sync::OnceCell;
use tokio::task::spawn_blocking;

use super::admission::Admission;
use super::cache::WeightedCache;
use super::job::{DecodedOutput, HostedJob};
use super::registry::FlowRegistry;
use crate::job::JobReport;
use crate::messages::{ActivityInput, ActivityResult, HEARTBEAT_INTERVAL};
use crate::objects::{Blob, MAX_CONCURRENT_FETCHES, Objects};
use crate::spec::RunSpec;

/// The state that the jobs of one worker share.
pub struct WorkerContext {
    pub registry: Arc<FlowRegistry>,
    pub admission: Admission,
    pub objects: Objects,
    /// The large outputs that this worker produced or fetched, by object key.
    pub output_cache: WeightedCache<Arc<OnceCell<DecodedOutput>>>,
    /// The task queue that only this worker polls.
    pub own_queue: String,
    /// Runs the tasks. Heartbeats and time limits use another runtime, which no task can block.
    pub task_runtime: Handle,
}

pub struct Activities(pub Arc<WorkerContext>);

#[activities]
impl Activities {
    /// Takes a run and the source of its flow. Returns the reason if the run cannot start.
    #[activity(name = "flow.check")]
    pub async fn check_run(
        self: Arc<Self>,
        _ctx: ActivityContext,
        input: (RunSpec, Option<String>),
    ) -> Result<Option<String>, ActivityError> {
        let result = spawn_blocking(move || self.0.registry.check_run(&input.0, input.1.as_deref())).await;
        Ok(result.map_or_else(|panic| Some(panic.to_string()), |result| Some(result.err()?.to_string())))
    }

    #[activity(name = "flow.task")]
    pub async fn run_job(
        self: Arc<Self>,
        ctx: ActivityContext,
        input: ActivityInput,
    ) -> Result<ActivityResult, ActivityError> {
        let ctx = Arc::new(ctx);
        let mut handle = tokio::spawn(self.0.clone().admit_and_run(input, ctx.clone()));
        loop {
            match tokio::time::timeout(HEARTBEAT_INTERVAL, &mut handle).await {
                Ok(result) => return Ok(result.unwrap_or_else(|_| JobReport::LOST.into())),
                Err(_) => _ = ctx.record_heartbeat(()).await,
            }
        }
    }
}

impl WorkerContext {
    async fn admit_and_run(
        self: Arc<Self>,
        input: ActivityInput,
        ctx: Arc<ActivityContext>,
    ) -> ActivityResult {
        let permits = tokio::select! {
            permits = self.admission.admit_job(&input.job, input.admission_timeout) => permits,
            () = ctx.cancelled() => None,
        };
        let Some(_permits) = permits else { return ActivityResult::Declined };
        self.run_job(input, &ctx).await.unwrap_or_else(|error| JobReport::from_error(error.into()).into())
    }

    async fn run_job(&self, input: ActivityInput, ctx: &ActivityContext) -> Result<ActivityResult, BoxError> {
        let ActivityInput { source, job, inputs, .. } = input;
        // The key includes the unit, because values of different types may have the same text.
        let key_prefix = format!("runs/{}/{}", job.header.create_identity().trace_id(), job.unit);
        let uses_cache = job.kind != JobKind::Collect;
        let registry = self.registry.clone();
        let header = job.header.clone();
        let run = spawn_blocking(move || registry.get_run(&header, source.as_deref())).await??;
        let job = Arc::new(HostedJob::new(run, job, self.admission.core_count)?);
        let fetches =
            stream::iter(inputs).map(|(index, blob)| self.fetch_input(&job, index, blob, uses_cache));
        let (inputs, byte_counts): (Vec<_>, Vec<u64>) =
            fetches.buffered(MAX_CONCURRENT_FETCHES).try_collect().await?;
        if ctx.is_cancelled() {
            return Ok(ActivityResult::Declined);
        }

        let (report, produced) = job.run_job(&self.task_runtime, inputs, ctx.cancelled()).await;
        let mut output = None;
        if let Some((encoded, decoded)) = produced {
            let stored = output.insert(self.objects.store_output(&key_prefix, encoded).await?);
            if let Blob::Object { key, bytes } = &stored.text {
                self.output_cache.get_or_insert(key, *bytes, || Arc::new(OnceCell::from(decoded)));
                stored.holder = Some(self.own_queue.clone());
            }
        }
        Ok(ActivityResult::Ran { report, output, bytes_moved: byte_counts.iter().sum() })
    }

    /// Returns the input with its `index`, and the number of bytes fetched from the object store.
    async fn fetch_input(
        &self,
        job: &Arc<HostedJob>,
        index: u32,
        blob: Option<Blob>,
        uses_cache: bool,
    ) -> Result<((u32, DecodedOutput), u64), BoxError> {
        let (object, key, bytes) = match &blob {
            None => return Ok(((index, job.decode_input(index, None)?), 0)),
            Some(Blob::Inline(text)) => return Ok(((index, job.decode_input(index, Some(text))?), 0)),
            Some(object @ Blob::Object { key, bytes }) => (object, key, *bytes),
        };
        let cell = if uses_cache {
            self.output_cache.get_or_insert(key, bytes, Arc::default)
        } else {
            Arc::default()
        };
        let mut fetched_bytes = 0;
        let fetch_object = async || {
            let text = self.objects.fetch_text(object).await?;
            fetched_bytes = bytes;
            let job = job.clone();
            Ok::<_, BoxError>(spawn_blocking(move || job.decode_input(index, Some(&text))).await??)
        };
        let input = cell.get_or_try_init(fetch_object).await?.clone();
        Ok(((index, input), fetched_bytes))
    }
}
