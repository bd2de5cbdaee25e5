//! Runs one job with the same code as the local executor.

use std::collections::BTreeSet;
use std::future::pending;
use std::pin::pin;
use std::sync::Arc;

use flow_core::codec::{OutputType, Value};
use flow_core::graph::Node;
use flow_core::model::journal::Output;
use flow_core::model::time::to_nanos;
use flow_core::model::{ItemIndex, TaskErrorExt, TaskIndex, UnitIndex};
use flow_core::scheduler::{Job, JobKind, Outcome};
use flow_runtime::internal::secrets::{load_output, parse_verifiers};
use flow_runtime::internal::{
    AttemptEnvironment, AttemptState, CancelLevel, ItemOutputs, JobResult, Program, get_program, job,
};
use flow_runtime::{Context, Reason, RunStatus, StatusChange, TaskError, TaskReport, TaskStatus};
use tokio::runtime::Handle;
use tokio::task::spawn_blocking;
use tokio::time::Instant;

use super::registry::HostedRun;
use crate::job::{Assignment, ContextData, JobReport};

const DROPPED: JobResult = JobResult::NoValue(Outcome::Dropped);

/// An output in memory. A clone shares the value.
#[derive(Clone)]
pub struct DecodedOutput {
    value: Arc<Value>,
    /// The secrets that `value` contains, which a job that reads it must redact.
    secret_names: BTreeSet<String>,
}

impl DecodedOutput {
    fn new(value: Value, text: &str) -> Self {
        Self { value: Arc::new(value), secret_names: parse_verifiers(text).into_keys().collect() }
    }
}

/// A job that needs only its inputs, and the environment of its attempt.
pub struct HostedJob {
    run: Arc<HostedRun>,
    assignment: Assignment,
    context_data: ContextData,
    attempt_state: Arc<AttemptState>,
}

impl AttemptEnvironment for HostedJob {
    fn get_output_type(&self, node: TaskIndex) -> OutputType {
        self.get_program().get_output_type(node)
    }

    fn get_generation(&self, _task: UnitIndex) -> u32 {
        self.context_data.generation
    }

    fn get_granted_cores(&self, _node: TaskIndex) -> usize {
        self.context_data.granted_cores as usize
    }

    fn get_parent_status(&self, parent: UnitIndex) -> (TaskStatus, Option<Reason>) {
        self.context_data
            .parent_statuses
            .get(&TaskIndex(parent.0))
            .copied()
            .unwrap_or((TaskStatus::Running, None))
    }

    fn list_status_changes(&self, _task: UnitIndex) -> Vec<StatusChange> {
        self.context_data.status_changes.clone()
    }

    fn list_failures(&self) -> Vec<TaskReport> {
        let restore_error = |(mut report, outcome): (TaskReport, _)| {
            if let Some(Outcome::Failed(_, error)) = outcome {
                report.error = Some(error);
            }
            report
        };
        self.context_data.failures.iter().cloned().map(restore_error).collect()
    }

    fn get_run_status(&self, _task: UnitIndex) -> RunStatus {
        self.context_data.run_status.unwrap_or(RunStatus::Running)
    }

    fn get_attempt_state(&self, _unit: UnitIndex) -> Arc<AttemptState> {
        self.attempt_state.clone()
    }
}

impl HostedJob {
    /// `core_count` is the capacity of this worker.
    pub fn new(run: Arc<HostedRun>, mut assignment: Assignment, core_count: u32) -> Result<Self, TaskError> {
        if let Some(message) = run.unmet_requirements.get(&assignment.node) {
            return Err(TaskError::fatal(format!("the task {message}")));
        }
        let mut context_data = assignment.context.take().unwrap_or_default();
        context_data.granted_cores = context_data.granted_cores.min(core_count.into());
        Ok(Self { run, assignment, context_data, attempt_state: Arc::default() })
    }

    fn get_program(&self) -> &Program {
        get_program(&self.run.flow)
    }

    /// Decodes the output of the parent node or item `index`. Without `text`, the value is `()`.
    pub fn decode_input(&self, index: u32, text: Option<&str>) -> Result<DecodedOutput, TaskError> {
        let is_item = self.assignment.kind == JobKind::Collect;
        let node = if is_item { self.assignment.node } else { TaskIndex(index) };
        let value = match self.get_program().get_codec(node, is_item).zip(text) {
            Some((codec, text)) => job::catch_panic(|| load_output(codec, text)).flatten(),
            None => Ok(Value::new(())),
        };
        value.map(|value| DecodedOutput::new(value, text.unwrap_or_default())).map_err(|error| {
            TaskError::fatal(
                error.add_context(format!(
                    "the output of `{}` cannot be read",
                    self.run.scope.graph.get_id(node)
                )),
            )
        })
    }

    /// Runs the job on `runtime`, and stops it at its time limit or when `cancelled` completes.
    ///
    /// Poll this future on another runtime, whose timers a CPU-bound task cannot delay.
    pub async fn run_job(
        self: Arc<Self>,
        runtime: &Handle,
        inputs: Vec<(u32, DecodedOutput)>,
        cancelled: impl Future<Output = ()>,
    ) -> (JobReport, Option<(Output, DecodedOutput)>) {
        let (ctx, items) = self.create_context(inputs);
        let policy = self.run.scope.graph.get_policy(self.assignment.node);
        let time_limit = self.assignment.time_limit.filter(|_| self.assignment.kind == JobKind::Attempt);
        let start_time = Instant::now();
        let escalate_cancellation = async {
            match time_limit {
                Some(limit) => _ = tokio::time::timeout(limit, cancelled).await,
                None => cancelled.await,
            }
            if policy.cooperative {
                self.attempt_state.raise_level(CancelLevel::Requested);
                tokio::time::sleep(policy.cancel_grace).await;
            }
            self.attempt_state.raise_level(CancelLevel::Forced);
            pending().await
        };
        let result = tokio::select! {
            biased;
            never = escalate_cancellation => never,
            result = runtime.spawn(self.clone().execute_code(ctx.clone(), items)) => result.unwrap_or(DROPPED),
        };
        let elapsed = start_time.elapsed();
        let stop_reason = match time_limit {
            Some(limit) if elapsed >= limit => Some(Reason::Timeout),
            _ => self.attempt_state.has_level(CancelLevel::Requested).then_some(Reason::Requested),
        };
        // Anything that the attempt left running with a clone of its context should stop too.
        self.attempt_state.raise_level(CancelLevel::Requested);

        let encoded = spawn_blocking(move || job::encode_output(self.get_program(), &ctx, result)).await;
        let (outcome, output) = match encoded.unwrap_or(DROPPED) {
            JobResult::Value(_) => (Outcome::Done, None),
            JobResult::Encoded(encoded) => {
                let (value, output) = *encoded;
                let decoded = DecodedOutput::new(value, &output.text);
                (Outcome::Done, Some((output, decoded)))
            }
            JobResult::NoValue(outcome) => (outcome, None),
        };
        (JobReport(outcome, to_nanos(elapsed), stop_reason), output)
    }

    /// The `inputs` of a `JobKind::Collect` job are returned as its items, and must not be shared.
    fn create_context(self: &Arc<Self>, inputs: Vec<(u32, DecodedOutput)>) -> (Context, Vec<Option<Value>>) {
        let Assignment { kind, unit, node, item, attempt, .. } = self.assignment;
        let scope = self.run.scope.clone();
        scope.secrets.add_names(inputs.iter().flat_map(|(_, input)| input.secret_names.iter().cloned()));
        let mut inputs: Vec<_> = inputs.into_iter().map(|(index, input)| (index, input.value)).collect();
        inputs.sort_unstable_by_key(|(index, _)| *index);
        let mut items = Vec::new();
        if kind == JobKind::Collect {
            items.resize_with(item as usize, || None);
            inputs.drain(..).for_each(|(index, value)| items[index as usize] = Arc::into_inner(value));
        }
        let inputs = inputs.into_iter().map(|(index, value)| (TaskIndex(index), value)).collect();
        let scheduled_job =
            Job::new(kind, unit, (node, scope.graph.get_node(node)), ItemIndex(item), attempt);
        (job::create_context(scope, self.clone(), scheduled_job, inputs), items)
    }

    async fn execute_code(self: Arc<Self>, ctx: Context, items: Vec<Option<Value>>) -> JobResult {
        let Assignment { kind, node, .. } = self.assignment;
        if kind == JobKind::Attempt && !self.run.scope.graph.get_node(node).has_flag(Node::BLOCKING) {
            let body = &*self.get_program().bodies[node];
            return job::await_attempt(body, &ctx, job::create_span(&ctx).as_deref(), pin!(None)).await;
        }
        let execute_blocking = move || match kind {
            JobKind::Attempt => job::run_blocking_attempt(&*self.get_program().bodies[node], &ctx),
            JobKind::Evaluate => job::evaluate_condition(self.get_program(), &ctx),
            JobKind::Collect => job::run_collect_job(self.get_program(), &ctx, ItemOutputs::Owned(items)),
            JobKind::Lookup | JobKind::Bind => {
                unreachable!("a cluster refuses `cache`, and calls with options")
            }
        };
        spawn_blocking(execute_blocking).await.unwrap_or(DROPPED)
    }
}
