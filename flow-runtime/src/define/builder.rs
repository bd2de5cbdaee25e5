//! Builds a flow at run time.

use std::collections::{BTreeMap, BTreeSet};
use std::marker::PhantomData;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use super::flow::{Flow, TaskRef};
use crate::attempt::{Annotations, BoxedBody, Call, Condition, Program, Requirement};
use flow_core::graph::{Draft, FlowError, Target};
use flow_core::model::{ParamCheck, TaskIndex, Weight};
use flow_core::scheduler::Order;

/// Builds at run time any flow that `flow!` can, and reports the same errors.
///
/// ```
/// use flow_runtime::Flow;
///
/// # #[tokio::main] async fn main() -> Result<(), flow_runtime::RunError> {
/// let mut flow = Flow::builder();
/// let parts: Vec<_> = (1..=3_u64).map(|n| flow.task(format!("part{n}")).run(async move |()| Ok(n))).collect();
/// let sum = flow.task("sum").inputs(parts).retries(2).run(async |parts| Ok(parts.into_iter().sum::<u64>()));
///
/// let report = flow.build()?.run().await?;
/// assert_eq!(report.output_of(sum), Some(&6));
/// # Ok(()) }
/// ```
pub struct FlowBuilder {
    pub(super) draft: Draft,
    pub(super) bodies: Vec<BoxedBody>,
    pub(super) conditions: BTreeMap<TaskIndex, Condition>,
    pub(super) calls: BTreeMap<TaskIndex, Call>,
    pub(super) requirements: Vec<(TaskIndex, Requirement)>,
    pub(super) param_checks: Vec<(TaskIndex, ParamCheck)>,
    pub(super) annotations: Annotations,
    pub(super) secret_names: BTreeSet<String>,
    /// Distinguishes this builder's handles from those of other builders.
    pub(super) number: u32,
}

impl Flow {
    /// Begins an empty flow named `flow`.
    pub fn builder() -> FlowBuilder {
        static BUILDERS: AtomicU32 = AtomicU32::new(0);
        let number = BUILDERS.fetch_add(1, Ordering::Relaxed);
        FlowBuilder {
            draft: Draft::new(),
            bodies: Vec::new(),
            conditions: BTreeMap::new(),
            calls: BTreeMap::new(),
            requirements: Vec::new(),
            secret_names: BTreeSet::new(),
            param_checks: Vec::new(),
            annotations: Annotations::default(),
            number,
        }
    }
}

impl FlowBuilder {
    /// Names the flow.
    pub fn name(&mut self, name: impl Into<String>) -> &mut Self {
        self.draft.name = name.into();
        self
    }

    /// Declares a pool, which tasks use through [`TaskBuilder::pool`](crate::TaskBuilder::pool). A flow can have 2,048.
    pub fn pool(&mut self, name: impl Into<String>, size: u32) -> &mut Self {
        self.draft.add_pool(name.into(), size);
        self
    }

    /// Makes `to` depend on `from`. Each is a handle, or the id of a task that may be added later.
    pub fn edge(&mut self, from: impl AsTask, to: impl AsTask) -> &mut Self {
        self.draft.add_edge(from.to_target(self.number), to.to_target(self.number), None);
        self
    }

    /// As [`FlowBuilder::edge`], with a weight. If `to` already depends on `from`, that edge gets it.
    pub fn weighted_edge(&mut self, from: impl AsTask, to: impl AsTask, weight: Weight) -> &mut Self {
        self.draft.add_edge(from.to_target(self.number), to.to_target(self.number), Some(weight));
        self
    }

    /// Validates the flow.
    ///
    /// # Errors
    /// With every cycle, missing task, repeated id, hidden dependency and impossible option.
    pub fn build(self) -> Result<Flow, FlowError> {
        self.build_program(None)
    }

    /// `output` is the task whose output is the flow's.
    pub(super) fn build_program(self, output: Option<TaskIndex>) -> Result<Flow, FlowError> {
        let Self {
            calls,
            draft,
            mut bodies,
            conditions,
            requirements,
            mut param_checks,
            annotations,
            secret_names,
            number,
        } = self;
        bodies.shrink_to_fit();
        let mut graph = draft.finish()?;
        output.map(|node| graph.set_root_output(node)).transpose()?;
        let graph = Arc::new(graph);
        if !param_checks.is_empty() {
            // A Rust condition cannot be evaluated before the run, so it may guard a missing param.
            let checked = param_checks.iter().filter(|(_, check)| matches!(check, ParamCheck::Condition(_)));
            let checked: BTreeSet<TaskIndex> = checked.map(|(node, _)| *node).collect();
            let opaque = conditions
                .keys()
                .filter(|&&node| graph.get_policy(node).conditional && !checked.contains(&node));
            param_checks.extend(opaque.map(|&node| (node, ParamCheck::Condition(Arc::new(|_| Ok(false))))));
        }
        let order = Arc::new(Order::with_defaults(&graph));
        Ok(Flow::new(Program {
            graph,
            order,
            bodies,
            conditions,
            calls,
            requirements,
            param_checks,
            annotations,
            secret_names,
            builder: number,
        }))
    }

    pub(super) fn make_handle<T>(&self, node: TaskIndex) -> TaskRef<T> {
        TaskRef { node, builder: self.number, output: PhantomData }
    }
}

/// A reference to a task in a builder: a [`TaskRef`], or an id.
///
/// ```
/// let mut flow = flow_runtime::Flow::builder();
/// let backup = flow.task("backup").run(async |()| Ok(()));
/// flow.edge(backup, "load");
/// flow.task("load").run(async |()| Ok(()));
/// assert_eq!(flow.build()?.tasks().last().unwrap().dependencies, ["backup"]);
/// # Ok::<(), flow_runtime::FlowError>(())
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` does not name one task",
    note = "give a handle or an id; for several dependencies, make one call for each"
)]
pub trait AsTask {
    #[doc(hidden)]
    fn to_target(&self, builder: u32) -> Target;
}

impl<T> AsTask for TaskRef<T> {
    fn to_target(&self, builder: u32) -> Target {
        if self.builder == builder { Target::Node(self.node) } else { Target::Foreign }
    }
}

impl AsTask for str {
    fn to_target(&self, _: u32) -> Target {
        Target::Id(self.to_owned())
    }
}

impl AsTask for String {
    fn to_target(&self, builder: u32) -> Target {
        self.as_str().to_target(builder)
    }
}

impl<T: AsTask + ?Sized> AsTask for &T {
    fn to_target(&self, builder: u32) -> Target {
        T::to_target(self, builder)
    }
}
