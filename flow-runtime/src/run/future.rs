//! A run before it starts, and the future that starts it.

use std::marker::PhantomData;
use std::pin::Pin;
use std::sync::{Arc, LazyLock, Mutex};
use std::task::{self, Poll, ready};
use std::time::Duration;

use flow_core::model::BoxError;
use flow_core::model::journal::OnChange;
use flow_core::planning::{Plan, Refusal};
use flow_core::view::DryRun;
use serde::Serialize;
use tokio::runtime::Handle;
use tokio::task::JoinHandle;

use super::error::RunError;
use super::handle::RunHandle;
use super::launch::{Launch, RunnerState};
use super::limits::{CommonSettings, common_setters};
use super::report::RunReport;
use super::stub::Stub;
use crate::attempt::job::catch_panic;
use crate::attempt::{Context, SendCall, boxed};
use crate::define::{Flow, Marker};
use crate::executor::{InlineWorker, SharedRun};

/// One run of a flow. Configure it, then await it or [`start`](Run::start) it.
///
/// Awaiting gives the report if the run completed, and otherwise an error that holds the report.
/// Dropping the future cancels the run. Time limits and retry delays need a tokio runtime with timers.
///
/// Limits set here are this run's own. On a [`Runner`](crate::Runner) they apply within the runner's.
///
/// ```
/// use std::time::Duration;
/// use flow_runtime::{RunStatus, flow, task};
///
/// #[task]
/// async fn load() -> Result<(), String> { Err("no rows".into()) }
/// flow! { nightly { tasks: [load] } }
///
/// # #[tokio::main] async fn main() {
/// let run = nightly().run().max_concurrency(4).deadline(Duration::from_secs(3600));
/// let error = run.await.unwrap_err();
/// assert_eq!(error.report().unwrap().status(), RunStatus::Failed);
/// # }
/// ```
#[must_use = "a run does nothing until it is awaited or started"]
pub struct Run {
    pub(crate) launch: Launch,
    phase: Phase,
}

enum Phase {
    Configuring,
    /// Reading a journal blocks, so a durable run is launched on the blocking pool.
    Launching(Arc<DeferredLaunch>, JoinHandle<()>),
    /// The handle is dropped first, so a dropped run is cancelled before its worker moves.
    Started(RunHandle, InlineWorker),
    Refused,
    /// A setter was called after the first poll.
    Reconfigured,
}

/// A launch that the blocking pool or [`Run::start`] performs, whichever forces it first.
type DeferredLaunch = LazyLock<LaunchResult, Box<dyn FnOnce() -> LaunchResult + Send>>;
type LaunchResult = Mutex<Option<Result<Arc<SharedRun>, Refusal>>>;

impl Run {
    pub(super) fn new(flow: Flow, runner: Option<Arc<RunnerState>>) -> Self {
        Self { launch: Launch::new(flow, runner), phase: Phase::Configuring }
    }

    common_setters!();

    /// The settings. Changing them after the first poll cancels the run, since they cannot apply.
    fn get_launch_mut(&mut self) -> &mut Launch {
        if !matches!(self.phase, Phase::Configuring) {
            self.phase = Phase::Reconfigured;
        }
        &mut self.launch
    }

    fn get_settings_mut(&mut self) -> &mut CommonSettings {
        &mut self.get_launch_mut().settings
    }

    /// Gives `params` to every task that takes a [`Params`](crate::Params).
    pub fn params<T: Serialize + Send + Sync + 'static>(mut self, params: T) -> Self {
        self.get_launch_mut().provided.set_params(params);
        self
    }

    /// Names the run. By default it is named after its start time. With a journal, a run that
    /// exists under this id is resumed, and one that completed runs only what was added or changed.
    pub fn run_id(mut self, id: impl Into<String>) -> Self {
        self.get_launch_mut().run_id = Some(id.into());
        self
    }

    /// As [`Run::run_id`], but the journal must know the run. It keeps its params unless new ones are given.
    pub fn resume(mut self, run_id: impl Into<String>) -> Self {
        self.get_launch_mut().request.must_exist = true;
        self.run_id(run_id)
    }

    /// On resume, runs this task again even if it completed, and all that depends on it.
    ///
    /// `"ingest[1]"` repeats only that item of a `for_each` task, and all that depends on the task.
    pub fn rerun(mut self, task_id: impl Into<String>) -> Self {
        self.get_launch_mut().request.rerun.push(task_id.into());
        self
    }

    /// Runs every task that has `cache` without a lookup, and replaces its entry.
    pub fn no_cache(mut self) -> Self {
        self.get_launch_mut().request.no_cache = true;
        self
    }

    /// On resume, what to do about a completed task that has changed. By default the run is refused.
    /// It requires a journal.
    pub fn on_change(mut self, choice: OnChange) -> Self {
        self.get_launch_mut().request.on_change = choice;
        self
    }

    /// Data of your own, which the journal keeps with the run. It requires a journal or a cluster.
    pub fn extra(mut self, extra: serde_json::Value) -> Self {
        self.get_launch_mut().request.extra = Some(extra);
        self
    }

    /// Fails the run if it takes longer: running tasks are cancelled, nothing new starts, and `finally` runs.
    pub fn deadline(mut self, limit: Duration) -> Self {
        self.get_launch_mut().deadline = Some(limit);
        self
    }

    /// Cancels the whole run at the first failure that the flow cannot tolerate.
    pub fn fail_fast(mut self, enabled: bool) -> Self {
        self.get_launch_mut().fail_fast = enabled;
        self
    }

    /// Replaces a task's code, for a test. Its options stay, and its `State` and `Params` are not needed.
    /// A resume without the stub runs the task and its descendants again.
    ///
    /// ```
    /// use flow_runtime::{flow, task};
    ///
    /// #[task(retries = 2, retry_delay = "1h")]
    /// async fn fetch() -> std::io::Result<u32> { unreachable!("this would need the network") }
    /// flow! { nightly { tasks: [fetch] } }
    ///
    /// # #[tokio::main(flavor = "current_thread", start_paused = true)] async fn main() {
    /// let run = nightly().run().stub::<fetch>(async |ctx| match ctx.attempt() {
    ///     1 => Err("connection reset".into()),
    ///     _ => Ok(7),
    /// });
    /// assert_eq!(run.await.unwrap().output::<fetch>(), Some(&7));
    /// # }
    /// ```
    pub fn stub<M: Marker<Returns: Send + Sync>>(
        mut self,
        code: impl for<'a> AsyncFnOnce(&'a Context) -> Result<M::Returns, BoxError>
        + for<'a> SendCall<&'a Context, M::Returns>
        + Clone
        + Send
        + Sync
        + 'static,
    ) -> Self {
        let node = self.launch.flow.get_graph().find_by_key(M::KEY.hash).ok_or_else(|| M::KEY.id.to_owned());
        self.get_launch_mut().stubs.push((node, boxed(Stub(code, PhantomData::<M::Returns>))));
        self
    }

    /// As [`Run::stub`], for the task with this id. The run is refused unless that task returns a `T`.
    pub fn stub_id<T, F>(mut self, id: &str, code: F) -> Self
    where
        T: Send + Sync + 'static,
        F: for<'a> AsyncFnOnce(&'a Context) -> Result<T, BoxError> + for<'a> SendCall<&'a Context, T>,
        F: Clone + Send + Sync + 'static,
    {
        let node = self.launch.flow.get_graph().find_by_id(id).ok_or_else(|| id.to_owned());
        self.get_launch_mut().stubs.push((node, boxed(Stub(code, PhantomData::<T>))));
        self
    }

    /// Simulates this run with the real scheduler, and runs nothing.
    ///
    /// # Errors
    /// If a task asks for more than exists, or the journal's durations cannot be read.
    pub fn plan(&self) -> Result<Plan, RunError> {
        Ok(self.launch.create_plan()?)
    }

    /// Predicts what this run would do with each task, and why. It runs no task or condition, and writes
    /// nothing to the journal. It blocks while it reads the journal and hashes files.
    ///
    /// ```
    /// use flow_runtime::journal::TaskAction;
    /// use flow_runtime::{flow, task};
    ///
    /// #[task]
    /// async fn fetch() {}
    /// #[task(depends_on = [fetch])]
    /// async fn load() {}
    /// flow! { nightly { tasks: [fetch, load] } }
    ///
    /// let actions: Vec<_> = nightly().run().dry_run()?.tasks.iter().map(|task| task.action).collect();
    /// assert_eq!(actions, [TaskAction::Run, TaskAction::Unknown]);
    /// # Ok::<(), flow_runtime::RunError>(())
    /// ```
    ///
    /// # Errors
    /// If the run would be refused. A changed task is no error, and is listed in [`DryRun::changed`].
    pub fn dry_run(mut self) -> Result<DryRun, RunError> {
        match self.phase {
            Phase::Configuring => Ok(self.launch.predict_run()?),
            _ => Err(Refusal::ConfiguredAfterPoll.into()),
        }
    }

    /// Starts the run in the background, on the current tokio runtime. With a journal, it first
    /// reads what that knows of the run, on this thread.
    ///
    /// # Errors
    /// If there is no tokio runtime, some `State` is missing, the params do not fit, a task asks
    /// for more than exists, or the run cannot be resumed.
    pub fn start(mut self) -> Result<RunHandle, RunError> {
        self.launch.has_handle = true;
        self.finish_launch()?;
        // Dropping the inline worker moves it to a tokio task.
        let Phase::Started(handle, _) = self.phase else { unreachable!("the launch succeeded") };
        Ok(handle)
    }

    /// Moves to `Phase::Started`, blocking if necessary.
    fn finish_launch(&mut self) -> Result<(), Refusal> {
        let launched = match &self.phase {
            Phase::Started(..) => return Ok(()),
            Phase::Reconfigured => return Err(Refusal::ConfiguredAfterPoll),
            Phase::Refused => return Err(Refusal::AlreadyRefused),
            Phase::Configuring => self.launch.start_run(),
            Phase::Launching(launch, _) => {
                launch.lock().expect("no holder panics").take().expect("the result is taken once")
            }
        };
        self.phase = Phase::Refused;
        let run = launched?;
        self.phase = Phase::Started(RunHandle::new(run.clone()), InlineWorker::new(run));
        Ok(())
    }

    fn spawn_launch(&mut self, runtime: &Handle) {
        let unused = Launch::new(self.launch.flow.clone(), None);
        let mut launch = std::mem::replace(&mut self.launch, unused);
        let span = tracing::Span::current();
        let dispatch = tracing::dispatcher::get_default(Clone::clone);
        let launch_runtime = runtime.clone();
        let launch: Arc<DeferredLaunch> = Arc::new(LazyLock::new(Box::new(move || {
            let _entered = launch_runtime.enter();
            let start_run =
                || tracing::dispatcher::with_default(&dispatch, || span.in_scope(|| launch.start_run()));
            Mutex::new(Some(catch_panic(start_run).map_err(Refusal::External).flatten()))
        })));
        let deferred = launch.clone();
        self.phase = Phase::Launching(launch, runtime.spawn_blocking(move || _ = LazyLock::force(&deferred)));
    }
}

impl Flow {
    /// A run with resources of its own. Await it as it is, or configure it first.
    pub fn run(&self) -> Run {
        Run::new(self.clone(), None)
    }

    /// Simulates a run on this machine. To plan for other limits, use [`Run::plan`].
    ///
    /// # Errors
    /// If a task asks for more memory than the machine has.
    pub fn plan(&self) -> Result<Plan, RunError> {
        self.run().plan()
    }
}

impl Future for Run {
    type Output = Result<RunReport, RunError>;

    fn poll(mut self: Pin<&mut Self>, cx: &mut task::Context<'_>) -> Poll<Self::Output> {
        ready!(tokio::task::coop::poll_proceed(cx)).made_progress();
        if matches!(self.phase, Phase::Configuring)
            && self.launch.get_journal().is_some()
            && let Ok(runtime) = Handle::try_current()
        {
            self.spawn_launch(&runtime);
        }
        if let Phase::Launching(_, blocking_job) = &mut self.phase {
            _ = ready!(Pin::new(blocking_job).poll(cx));
        }
        self.finish_launch()?;
        let Phase::Started(handle, worker) = &mut self.phase else { unreachable!("the launch succeeded") };
        worker.poll(cx);
        Pin::new(handle).poll(cx)
    }
}

impl Unpin for Run {}
