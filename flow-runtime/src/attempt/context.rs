//! What an attempt knows of its run.

use std::any::{Any, type_name};
use std::fmt;
use std::sync::{Arc, OnceLock};

use super::call_scope::CallLink;
use flow_core::codec::Value;
use flow_core::codec::params::ParamsType;
use flow_core::graph::Node;
use flow_core::model::{Cancelled, ItemIndex, RunStatus, TaskError, TaskIndex, TaskMeta, UnitIndex};
use flow_core::scheduler::{Job, JobKind};
use flow_core::view::TaskReport;
use serde::de::DeserializeOwned;

use super::environment::AttemptEnvironment;
use super::provided::{Params, Provided, State};
use super::scope::RunScope;
use super::state::{AttemptState, CancelLevel};

/// One attempt's view of its run. A task gets it by taking a `&Context` parameter.
///
/// Such a task is trusted to notice a cancel request or a timeout: it has `cancel_grace` to return
/// before it is dropped. A clone can be moved into a spawned task or a thread.
///
/// ```
/// use flow_runtime::{Context, task};
///
/// #[task(timeout = "1h")]
/// fn crunch(ctx: &Context) -> Result<u64, String> {
///     let mut sum = 0;
///     for chunk in 0..100 {
///         ctx.check_cancel()?;
///         sum += chunk;
///     }
///     Ok(sum)
/// }
///
/// assert_eq!(crunch(&Context::detached()), Ok(4950));
/// ```
pub struct Context {
    /// `None` if the context is detached.
    pub(super) run: Option<RunLink>,
    pub(crate) job: Job,
    /// The parents whose outputs this task does not see. Sorted.
    pub(crate) left_out: Option<Arc<[TaskIndex]>>,
    /// The outputs of parents that are not in `RunScope::outputs`. Sorted by node.
    pub(crate) inputs: Vec<(TaskIndex, Arc<Value>)>,
    /// `None` outside every call that has a `CallScope`.
    pub(crate) call: Option<Arc<CallLink>>,
    /// Created on first use, since most attempts end without needing it.
    pub(crate) attempt_state: OnceLock<Arc<AttemptState>>,
}

#[derive(Clone)]
pub(super) struct RunLink {
    pub scope: Arc<RunScope>,
    pub environment: Arc<dyn AttemptEnvironment>,
}

impl Context {
    /// A context that belongs to no run and is never cancelled, to call a task's function in a test.
    pub fn detached() -> Self {
        let job = Job::new(JobKind::Attempt, UnitIndex(0), (TaskIndex(0), Node::new(0, 0)), ItemIndex(0), 1);
        Self {
            run: None,
            job,
            left_out: None,
            inputs: Vec::new(),
            call: None,
            attempt_state: OnceLock::new(),
        }
    }

    /// A context whose `job` the caller must set.
    pub(crate) fn new(scope: Arc<RunScope>, environment: Arc<dyn AttemptEnvironment>) -> Self {
        Self { run: Some(RunLink { scope, environment }), ..Self::detached() }
    }

    pub(crate) fn get_scope(&self) -> &RunScope {
        &self.run.as_ref().expect("a job's context is not detached").scope
    }

    /// The task's id in this run, such as `load`, `import/load` or `import_all[3]/load`.
    pub fn task_id(&self) -> &str {
        match (&self.call, &self.run) {
            (Some(call), _) => &call.task_id,
            (None, Some(run)) => run.scope.graph.get_id(self.job.node),
            (None, None) => "detached",
        }
    }

    /// The run's id.
    pub fn run_id(&self) -> &str {
        self.run.as_ref().map_or("detached", |run| run.scope.identity.run_id())
    }

    /// The run's trace id: 32 hexadecimal digits.
    pub fn trace_id(&self) -> &str {
        self.run.as_ref().map_or("00000000000000000000000000000000", |run| run.scope.identity.trace_id())
    }

    /// Which attempt this is, from 1. It goes on counting when the run is resumed.
    pub fn attempt(&self) -> u32 {
        self.job.attempt
    }

    /// The index of the item, in a `for_each` task. With `cache`, reading it makes it part of the item's key.
    pub fn item_index(&self) -> Option<usize> {
        self.get_item_index().inspect(|_| self.record_access(|accesses| accesses.has_read_index = true))
    }

    /// As `item_index`, for a use on which the result does not depend.
    #[inline]
    pub(crate) fn get_item_index(&self) -> Option<usize> {
        self.job.is_item().then_some(self.job.item.to_usize())
    }

    /// A key for making the task's effects idempotent, such as `nightly/2027-01-01/load`.
    ///
    /// It is the same on every attempt and after a crash. It is new when the task is rerun on
    /// purpose, or because something that it depends on was rerun or had failed.
    pub fn idempotency_key(&self) -> String {
        let Some(run) = &self.run else { return "detached".to_owned() };
        let item = self.get_item_index().map(|item| format!("[{item}]")).unwrap_or_default();
        let item_generation =
            self.get_item_index().map_or(0, |_| run.environment.get_item_generation(self.job.unit));
        let task = self.to_unit(self.job.node);
        let mut generation = match (run.environment.get_generation(task), item_generation) {
            (0, 0) => String::new(),
            (generation, 0) => format!("#{generation}"),
            (generation, _) => format!("#{generation}.{item_generation}"),
        };
        let call_generations =
            self.call.as_ref().map_or_default(|_| run.environment.list_call_generations(task));
        if call_generations.iter().any(|&count| count > 0) {
            generation.extend(call_generations.iter().map(|count| format!("@{count}")));
        }
        format!("{}/{}/{}{item}{generation}", run.scope.graph.name, self.run_id(), self.task_id())
    }

    /// The cores that this attempt was granted: its `cpu_cores`, or all there are if it asked for more.
    pub fn cpu_cores(&self) -> usize {
        self.run.as_ref().map_or(1, |run| run.environment.get_granted_cores(self.job.node))
    }

    /// The task's description, with its history so far.
    pub fn metadata(&self) -> TaskMeta {
        let Some(run) = &self.run else { return TaskMeta::new("detached") };
        run.scope.describe_task(self.job.node, self.to_unit(self.job.node), self.task_id(), &*run.environment)
    }

    /// The tasks of this run that have failed for good so far, first failure first: for an alert or
    /// a `finally` task. It includes the tasks that were in progress when the run missed its deadline.
    pub fn failures(&self) -> Vec<TaskReport> {
        self.run.as_ref().map_or_else(Vec::new, |run| run.environment.list_failures())
    }

    /// In a `finally` task, how the rest of its flow ended: the status that the flow gets if no further
    /// task fails. In any other task it is `Running`.
    ///
    /// ```
    /// use flow_runtime::{Context, RunError, flow, task};
    ///
    /// #[task]
    /// async fn load() -> Result<(), String> { Err("no rows".into()) }
    /// #[task]
    /// async fn notify(ctx: &Context) -> String { format!("the run has {}", ctx.run_status()) }
    /// flow! { nightly { tasks: [load], finally: [notify] } }
    ///
    /// # #[tokio::main] async fn main() -> Result<(), RunError> {
    /// let report = nightly().run().await.or_else(RunError::into_report)?;
    /// assert_eq!(report.output::<notify>().unwrap(), "the run has failed");
    /// # Ok(()) }
    /// ```
    pub fn run_status(&self) -> RunStatus {
        self.run
            .as_ref()
            .map_or(RunStatus::Running, |run| run.environment.get_run_status(self.to_unit(self.job.node)))
    }

    /// Whether the attempt should stop: it was cancelled, or its time is up.
    pub fn is_cancelled(&self) -> bool {
        self.run.iter().for_each(|run| run.environment.clone().fire_due_timers());
        self.get_attempt_state().has_level(CancelLevel::Requested)
    }

    /// [`Context::is_cancelled`] for `?`. It converts to `anyhow::Error`, `Box<dyn Error>`,
    /// `io::Error`, `String` and [`TaskError`].
    ///
    /// # Errors
    /// If the attempt should stop.
    pub fn check_cancel(&self) -> Result<(), Cancelled> {
        if self.is_cancelled() { Err(Cancelled) } else { Ok(()) }
    }

    /// Completes when the attempt should stop.
    pub async fn cancelled(&self) {
        self.get_attempt_state().wait_for_level(CancelLevel::Requested).await;
    }

    /// The output of the dependency with this id, where no parameter can name it: in a
    /// [`Task`](crate::Task) written by hand, or for a dependency that a flow file adds.
    ///
    /// # Errors
    /// A fatal one, if there is no such dependency, it has no output, or its output is not a `T`.
    pub fn input<T: Any>(&self, id: &str) -> Result<&T, TaskError> {
        let create_error = |problem: &str| TaskError::fatal(format!("`{id}` {problem}"));
        let parent = self.run.as_ref().and_then(|run| {
            let graph = &run.scope.graph;
            let nested_id = graph.get_owner(self.job.node).map(|flow| format!("{}/{id}", graph.get_id(flow)));
            let node = graph.find_by_id(nested_id.as_deref().unwrap_or(id))?;
            graph.parents.get(self.job.node).contains(&node).then_some((run, node))
        });
        let (run, parent) = parent.ok_or_else(|| create_error("is not a dependency of this task"))?;
        if self.get_item_index().is_some() && run.scope.graph.parents.get(self.job.node)[0] == parent {
            self.record_access(|accesses| accesses.has_read_list = true);
        }
        self.get_parent_output(parent).ok_or_else(|| create_error("has no output"))?.get().ok_or_else(|| {
            let (_, actual_type) = run.environment.get_output_type(parent).item_type;
            let suffix = if run.scope.graph.get_policy(parent).for_each { " for each item" } else { "" };
            create_error(&format!("returns a `{actual_type}`{suffix}, not a `{}`", type_name::<T>()))
        })
    }

    /// The run's [`State`] of this type, for a [`Task`](crate::Task) written by hand.
    ///
    /// # Errors
    /// A fatal one, if the run has none.
    pub fn state<T: Send + Sync + 'static>(&self) -> Result<State<T>, TaskError> {
        self.read_provided(Provided::state)
    }

    /// The [`Params`] of the run, or of the enclosing call, as this type, for a [`Task`](crate::Task) written by hand.
    ///
    /// # Errors
    /// A fatal one, if they do not fit it.
    pub fn params<T: DeserializeOwned + Send + Sync + 'static>(&self) -> Result<Params<T>, TaskError> {
        if let Some(reads) = self.run.as_ref().and_then(|run| run.scope.param_reads.as_ref()) {
            reads.record_read(self.job.node, ParamsType::of::<T>());
        }
        match self.get_call_params() {
            Some(call) => call.provided.params().map_err(|message| self.create_provided_error(&message)),
            None => self.read_provided(Provided::params),
        }
    }

    /// Reads the environment variable `name`, and declares it a secret of the run from now on, as
    /// [`Run::secret`](crate::Run::secret) does from the start.
    ///
    /// # Errors
    /// A fatal one, if the variable is not set or is not UTF-8.
    pub fn secret(&self, name: &str) -> Result<String, TaskError> {
        self.add_secrets([name.to_owned()]);
        // The error of `var` would show the value.
        std::env::var(name).map_err(|_| {
            TaskError::fatal(format!(
                "the secret `{name}` is not in the environment, or is not UTF-8: export it"
            ))
        })
    }

    fn read_provided<T>(&self, read: impl FnOnce(&Provided) -> Result<T, String>) -> Result<T, TaskError> {
        let value = match &self.run {
            Some(run) => read(&run.scope.provided.read().expect("no writer panics")),
            None => read(&Provided::default()),
        };
        value.map_err(|message| self.create_provided_error(&message))
    }

    fn create_provided_error(&self, message: &str) -> TaskError {
        TaskError::fatal(format!("`{}` {message}", self.task_id()))
    }

    /// Whether this task's first parents are the `#[task]` functions with these keys.
    pub(crate) fn has_parents(&self, keys: impl Iterator<Item = u64>) -> bool {
        keys.enumerate().all(|(index, key)| {
            let Some(graph) = self.run.as_ref().map(|run| &run.scope.graph) else { return false };
            let parent = graph.parents.get(self.job.node).get(index);
            parent.zip(graph.keys.get(&key)).is_some_and(|(parent, nodes)| nodes.contains(parent))
        })
    }

    /// The output of the parent at `index`, if this task sees one.
    ///
    /// One copy serves every `#[task]` that takes a `T`, which keeps a large flow's code in the cache.
    #[inline(never)]
    pub(crate) fn get_argument<T: Any>(&self, index: usize) -> Option<&T> {
        self.iter_arguments().nth(index)??.get()
    }

    /// The output of each parent, or `None` where this task sees none.
    #[inline(always)]
    pub(crate) fn iter_arguments(&self) -> Arguments<'_> {
        let (parents, outputs) = match &self.run {
            Some(run) => (run.scope.graph.parents.get(self.job.node), &*run.scope.outputs),
            None => Default::default(),
        };
        let outputs = if self.left_out.is_none() { outputs } else { &[] };
        Arguments { ctx: self, parents: parents.iter(), outputs }
    }

    pub(crate) fn is_left_out(&self, parent: TaskIndex) -> bool {
        self.left_out.as_ref().is_some_and(|left_out| left_out.binary_search(&parent).is_ok())
    }

    pub(crate) fn get_parent_output(&self, parent: TaskIndex) -> Option<&Value> {
        if self.is_left_out(parent) {
            return None;
        }
        self.run.as_ref()?.scope.outputs.get(parent.to_usize()).and_then(spin::Once::get).or_else(|| {
            let index = self.inputs.binary_search_by_key(&parent, |(node, _)| *node).ok()?;
            Some(&self.inputs[index].1)
        })
    }

    pub(super) fn get_attempt_state(&self) -> &Arc<AttemptState> {
        self.attempt_state.get_or_init(|| match &self.run {
            Some(run) if self.job.kind == JobKind::Attempt => {
                run.environment.get_attempt_state(self.job.unit)
            }
            _ => Arc::default(),
        })
    }
}

/// The outputs of a task's parents, in order.
pub(crate) struct Arguments<'a> {
    ctx: &'a Context,
    parents: std::slice::Iter<'a, TaskIndex>,
    /// The run's outputs, or empty if some parents are left out.
    outputs: &'a [spin::Once<Value>],
}

impl<'a> Iterator for Arguments<'a> {
    type Item = Option<&'a Value>;

    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        self.nth(0)
    }

    #[inline(always)]
    fn nth(&mut self, skip_count: usize) -> Option<Self::Item> {
        let parent = *self.parents.nth(skip_count)?;
        let output = self.outputs.get(parent.to_usize()).and_then(spin::Once::get);
        Some(output.or_else(|| self.ctx.get_parent_output(parent)))
    }
}

impl Clone for Context {
    fn clone(&self) -> Self {
        Self {
            run: self.run.clone(),
            job: self.job,
            left_out: self.left_out.clone(),
            inputs: self.inputs.clone(),
            call: self.call.clone(),
            attempt_state: OnceLock::from(self.get_attempt_state().clone()),
        }
    }
}

impl fmt::Debug for Context {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Context").field("task_id", &self.task_id()).field("attempt", &self.attempt()).finish()
    }
}
