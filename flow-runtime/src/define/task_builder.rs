//! The option setters of one task, and the methods that add the task to its flow.

use std::fmt::Display;
use std::marker::PhantomData;
use std::sync::Arc;
use std::time::Duration;

use super::bodies::{Closure, TaskBody};
use super::builder::{AsTask, FlowBuilder};
use super::flow::TaskRef;
use super::input::binding::{Binder, Input};
use super::pending_task::PendingTask;
use super::plumbing::Declared;
use super::task::Task;
use crate::attempt::{Body, Context, SendCall};
use flow_core::bounds::{Decision, OutputStorage, Stored, Transient};
use flow_core::codec::{FanOut, Once, Storable};
use flow_core::graph::validate::LinkKind;
use flow_core::graph::{Options, Target};
use flow_core::model::{BoxError, Policy, Rule};

/// A task that is being added to a [`FlowBuilder`]. `I` is what its code takes, and `K` whether its
/// output is stored.
///
/// The setters are the options of [`#[task]`](macro@crate::task). The task is added by
/// [`run`](Self::run), [`run_blocking`](Self::run_blocking), [`execute`](Self::execute) or
/// [`flow`](Self::flow), or by `add` after [`calls`](Self::calls).
///
/// ```
/// use std::time::Duration;
/// use flow_runtime::{Flow, input};
///
/// # #[tokio::main] async fn main() -> Result<(), flow_runtime::RunError> {
/// let mut flow = Flow::builder();
/// let files = flow.task("list").run(async |()| Ok(vec!["a.csv".to_owned(), "bc.csv".to_owned()]));
/// let sizes = flow
///     .task("measure")
///     .inputs((files.each(), input::context()))
///     .when(files, |files| !files.is_empty())
///     .timeout(Duration::from_secs(60))
///     .run_blocking(|(file, ctx)| {
///         ctx.check_cancel()?;
///         Ok(file.len())
///     });
/// assert_eq!(flow.build()?.run().await?.output_of(sizes), Some(&vec![5, 6]));
/// # Ok(()) }
/// ```
#[must_use = "a task is added only when it is given its code"]
pub struct TaskBuilder<'b, I = (), K = Stored> {
    pub(super) task: PendingTask<'b>,
    pub(super) inputs: I,
    pub(super) storage: PhantomData<K>,
}

macro_rules! setters {
    ($($(#[$doc:meta])* $name:ident($($value:ident: $type:ty),*) |$task:ident| $set:expr;)*) => {$(
        $(#[$doc])*
        pub fn $name(mut self, $($value: $type),*) -> Self {
            let $task = &mut self.task;
            $set;
            self
        }
    )*};
}

macro_rules! plain_setters {
    ($($(#[$doc:meta])* $name:ident($value:ident: $type:ty);)*) => {
        setters! { $($(#[$doc])* $name($value: $type) |task| task.get_policy().$name = Some($value.into());)* }
    };
}

impl FlowBuilder {
    /// Begins a task. Set its options, then give it its code.
    #[inline]
    pub fn task(&mut self, id: impl Display) -> TaskBuilder<'_> {
        TaskBuilder { task: PendingTask::new(self, id), inputs: (), storage: PhantomData }
    }

    /// Adds a [`Task`] under the id in its metadata. For more options, see [`TaskBuilder::execute`].
    pub fn add<T: Task<Output: Storable>>(&mut self, task: T) -> TaskRef<T::Output> {
        self.task(task.metadata().task_id).execute(task)
    }

    /// Adds the `#[task]` function or the `flow!` named `M`, with all its options.
    pub fn include<M: Declared>(&mut self) -> TaskRef<M::Output> {
        let node = PendingTask::new(self, M::KEY.id).add_declared(M::descriptor());
        self.make_handle(node)
    }
}

impl<'b, I, K> TaskBuilder<'b, I, K> {
    flow_core::with_plain_options!(plain_setters);

    setters! {
        /// A display name.
        name(name: impl Into<String>) |task| task.get_overrides().name = Some(name.into());
        /// A label to select or group by.
        tag(tag: impl Into<String>) |task| task.get_overrides().tag = Some(tag.into());
        /// What the task is for. `show` and the report display it.
        description(text: impl Into<String>) |task| task.get_overrides().description = Some(text.into());
        /// Data of your own, kept in the task's metadata.
        extra(extra: serde_json::Value) |task| task.get_overrides().extra = Some(extra);
        /// A change of `version` marks the task's stored results as out of date.
        version(version: impl Display) |task| task.get_overrides().version = Some(version.to_string());
        /// A text that changes whenever the task's code or `version` does, such as a hash of both. A
        /// resume cannot inspect a closure's code, and compares this text instead.
        definition(text: impl Into<String>) |task| task.get_overrides().definition = Some(text.into());
        /// The label of the task's condition in diagrams.
        condition_label(text: impl Into<String>) |task| task.get_overrides().condition = Some(text.into());
        /// When the task runs, given how its dependencies ended.
        rule(rule: Rule) |task| task.get_policy().rule = Some(rule);
        /// Lets the run complete, and the task's dependents run, even if the task fails.
        allow_failure() |task| task.get_policy().allow_failure = Some(true);
        /// Reuses the result of an earlier run whose inputs were the same. A closure or a hand-written
        /// [`Task`] also needs a [`version`](Self::version), which must change with its code and captured values.
        cache() |task| task.get_policy().cache = Some(Some(Duration::MAX));
        /// As [`cache`](Self::cache), but an entry older than `max_age` is a miss.
        cache_for(max_age: Duration) |task| task.get_policy().cache = Some(Some(max_age));
        /// Larger starts first, and the task's ancestors inherit it. By default 0.
        priority(priority: u8) |task| task.priority = Some(priority);
        /// How long the task is expected to take. Longer paths start first.
        estimate(estimate: Duration) |task| task.estimate = Some(estimate);
        /// Adds a dependency whose output is not among the inputs.
        depends_on(parent: impl AsTask) |task| {
            let parent = parent.to_target(task.flow.number);
            task.get_extended().depends_on.push((parent, LinkKind::Edge));
        };
        /// Adds a dependency whose output the task reads by id, as a shell task's placeholders do.
        reads_output_of(parent: impl AsTask) |task| {
            let parent = parent.to_target(task.flow.number);
            task.get_extended().depends_on.push((parent, LinkKind::Declared));
        };
        /// Each attempt holds `amount` of the pool `name`.
        pool(name: impl Into<String>, amount: u32) |task| task.get_overrides().pools.push((name.into(), amount));
        /// A file or directory that the task reads.
        reads(path: impl Into<String>) |task| task.get_overrides().reads.push(path.into());
        /// A file or directory that the task writes.
        writes(path: impl Into<String>) |task| task.get_overrides().writes.push(path.into());
        /// Runs the task after all others, however the run goes.
        finally() |task| task.finally = true;
        /// Declares that this [`finally`](Self::finally) task removes what `setup` made, and depends on `setup`.
        /// Once it has run, a resume repeats `setup` for the unfinished tasks that descend from `setup`.
        teardown_for(setup: impl AsTask) |task| {
            let setup = setup.to_target(task.flow.number);
            task.get_extended().depends_on.push((setup, LinkKind::Teardown));
        };
    }

    /// Skips the task unless `condition` holds. It returns `bool` or `Result<bool, E>`.
    ///
    /// The tasks in `inputs` become dependencies, if they are not yet. If it is called more than
    /// once, every condition must hold.
    pub fn when<J, R, Kind>(
        mut self,
        inputs: J,
        condition: impl Fn(J::Ref<'_>) -> R + Send + Sync + 'static,
    ) -> Self
    where
        J: Input<FanOut = Once>,
        R: Decision<Kind>,
    {
        self.task.get_policy().conditional = Some(true);
        self.task.get_extended().conditions.push(Box::new(move |task| {
            let mut binder = Binder { task, positions: Some(Vec::new()) };
            let reader = inputs.bind(&mut binder);
            let positions = binder.positions.unwrap_or_default();
            let node = task.flow.draft.next_node();
            let annotations = &mut task.flow.annotations;
            annotations.closure_conditions.push(node);
            annotations
                .input_positions
                .extend(positions.iter().map(|&position| (node, position..position + 1)));
            Arc::new(move |ctx: &Context| {
                let mut values =
                    positions.iter().map(|&position| ctx.iter_arguments().nth(position).flatten());
                condition(J::read(&reader, ctx, &mut values)).decide()
            })
        }));
        self
    }

    /// Makes the task, or each of its items, wait for a decision before it runs. See `RunHandle::approve`.
    pub fn approval(mut self) -> Self {
        self.task.get_policy().approval = Some(true);
        self
    }

    /// The output need not be `Serialize`. It is never stored, and is freed when its last dependent ends.
    pub fn transient(mut self) -> TaskBuilder<'b, I, Transient> {
        self.task.get_policy().transient = Some(true);
        TaskBuilder { task: self.task, inputs: self.inputs, storage: PhantomData }
    }
}

impl<I: Input, K> TaskBuilder<'_, I, K> {
    /// Adds the task, with an async closure as its code. The closure is cloned for each attempt.
    #[inline]
    pub fn run<T, F>(self, code: F) -> TaskRef<<I::FanOut as FanOut>::Output<T>>
    where
        F: for<'a> AsyncFnOnce(I::Ref<'a>) -> Result<T, BoxError> + for<'a> SendCall<I::Ref<'a>, T>,
        F: Clone + Send + Sync + 'static,
        T: Send + Sync + 'static,
        K: OutputStorage<T>,
    {
        self.add_closure::<T, F, false>(code)
    }

    /// Adds the task, with a closure that runs on tokio's blocking pool as its code.
    pub fn run_blocking<T, F>(mut self, code: F) -> TaskRef<<I::FanOut as FanOut>::Output<T>>
    where
        F: for<'a> Fn(I::Ref<'a>) -> Result<T, BoxError> + Send + Sync + 'static,
        T: Send + Sync + 'static,
        K: OutputStorage<T>,
    {
        self.task.get_policy().blocking = Some(true);
        self.add_closure::<T, F, true>(code)
    }

    #[inline]
    fn add_closure<T, F, const BLOCKING: bool>(mut self, code: F) -> TaskRef<<I::FanOut as FanOut>::Output<T>>
    where
        Closure<I, K, T, F, BLOCKING>: Body,
    {
        let reader = self.inputs.bind(&mut Binder { task: &mut self.task, positions: None });
        let flow = &mut *self.task.flow;
        if let input_count @ 2.. = flow.draft.get_pending_links(&Target::Foreign).len() {
            flow.annotations.input_positions.push((flow.draft.next_node(), 0..input_count));
        }
        let node = self.task.add_node(Closure::<I, K, T, F, BLOCKING> { reader, code, types: PhantomData });
        self.task.flow.make_handle(node)
    }
}

impl<'b, K> TaskBuilder<'b, (), K> {
    /// What the task's code takes: a handle, a tuple, a `Vec`, or anything else in [`input`](crate::input).
    /// The tasks among them become its dependencies.
    pub fn inputs<I: Input>(self, inputs: I) -> TaskBuilder<'b, I, K> {
        TaskBuilder { task: self.task, inputs, storage: PhantomData }
    }

    /// Adds the task, with a [`Task`] as its code. Its metadata fills in the options not set here.
    pub fn execute<T: Task<Output: Send + Sync>>(mut self, task: T) -> TaskRef<T::Output>
    where
        K: OutputStorage<T::Output>,
    {
        let node = if let Some(descriptor) = T::DESCRIPTOR {
            self.task.add_declared(descriptor())
        } else {
            let meta = task.metadata();
            let retries = meta.max_retries;
            let retry_delay = Duration::from_millis(meta.retry_delay_ms);
            let cpu_cores = (T::CPU_CORES > 0).then_some(T::CPU_CORES);
            let policy = Policy { retries, retry_delay, cpu_cores, cooperative: true, ..Policy::DEFAULT };
            let name = if meta.name == meta.task_id { String::new() } else { meta.name };
            let options = Options {
                policy,
                name,
                description: meta.description,
                tag: meta.tag,
                extra: meta.extra,
                ..Options::DEFAULT
            };
            self.task.priority.get_or_insert(meta.priority);
            if let Some(check) = task.get_param_check() {
                self.task.flow.param_checks.push((self.task.flow.draft.next_node(), check));
            }
            for parent in meta.dependencies {
                self.task.flow.draft.add_link(Target::Id(parent), LinkKind::Declared);
            }
            self.task.add_with_defaults(TaskBody(task, PhantomData::<fn() -> K>), options)
        };
        self.task.flow.make_handle(node)
    }
}
