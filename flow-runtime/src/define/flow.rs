//! A validated flow, and the ways to name one of its tasks.

use std::collections::BTreeSet;
use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;
use std::time::Duration;

use flow_core::graph::{FlowError, Graph, Key, Lint, Selection, make_flow_error};
use flow_core::model::{TaskIndex, TaskMeta};

use crate::attempt::Program;

/// A graph of tasks that is known to be valid. `flow!` and [`Flow::builder`] make one.
///
/// A clone shares the graph, and a flow can be run any number of times, also at once.
///
/// ```
/// use flow_runtime::{flow, task};
///
/// #[task]
/// async fn fetch() -> u32 { 20 }
/// #[task(depends_on = [fetch])]
/// async fn double(fetch: &u32) -> u32 { fetch * 2 }
/// flow! { nightly { tasks: [fetch, double] } }
///
/// # #[tokio::main] async fn main() -> Result<(), flow_runtime::RunError> {
/// let report = nightly().run().await?;
/// assert_eq!(report.output::<double>(), Some(&40));
/// # Ok(()) }
/// ```
#[derive(Clone)]
pub struct Flow {
    pub(crate) program: Arc<Program>,
    pub(crate) selection: Option<Arc<Selection>>,
    pub(crate) run_defaults: Option<Arc<RunDefaults>>,
}

/// The limits that a flow file gives its runs. The setters of a run override them.
pub struct RunDefaults {
    /// As `Run::deadline`.
    pub deadline: Option<Duration>,
    /// As `Run::max_concurrency`.
    pub max_concurrency: Option<u32>,
}

impl Flow {
    pub(crate) fn new(program: Program) -> Self {
        Self { program: Arc::new(program), selection: None, run_defaults: None }
    }

    pub(crate) fn get_graph(&self) -> &Arc<Graph> {
        &self.program.graph
    }

    pub(crate) fn is_selected(&self, node: TaskIndex) -> bool {
        self.selection.as_ref().is_none_or(|selection| selection.contains(node))
    }

    fn iter_selected(&self) -> impl Iterator<Item = TaskIndex> {
        self.get_graph().iter_nodes().filter(|&node| self.is_selected(node))
    }

    /// The flow's name.
    pub fn name(&self) -> &str {
        &self.get_graph().name
    }

    /// Describes each task, in the order of declaration. A task of a nested flow has an id such as `inner/load`.
    pub fn tasks(&self) -> impl Iterator<Item = TaskMeta> {
        self.iter_selected().map(|node| self.get_graph().build_meta(node))
    }

    /// This flow with only the named tasks, what they depend on, and `finally`. A run skips the rest.
    ///
    /// # Errors
    /// If `ids` is empty, or an id is not in the flow.
    pub fn only(&self, ids: impl IntoIterator<Item: AsRef<str>>) -> Result<Self, FlowError> {
        let find = |id: &str| {
            self.get_graph()
                .find_by_id(id)
                .filter(|&node| self.is_selected(node))
                .ok_or_else(|| self.make_missing_task_error(&format!("`{id}`")))
        };
        let targets: Vec<TaskIndex> =
            ids.into_iter().map(|id| find(id.as_ref())).collect::<Result<_, _>>()?;
        if targets.is_empty() {
            return Err(self.make_missing_task_error("to select, because `ids` is empty"));
        }
        Ok(self.select_targets(targets))
    }

    /// As [`Flow::only`], for the tasks that have this tag.
    ///
    /// # Errors
    /// If no task has `tag`.
    pub fn only_tag(&self, tag: &str) -> Result<Self, FlowError> {
        let tagged: Vec<TaskIndex> =
            self.iter_selected().filter(|&node| self.get_graph().get_options(node).tag == tag).collect();
        if !tagged.is_empty() {
            return Ok(self.select_targets(tagged));
        }
        let tags = self.iter_selected().map(|node| self.get_graph().get_options(node).tag.as_str());
        let tags = format_names(tags.filter(|tag| !tag.is_empty()).collect::<BTreeSet<_>>().into_iter());
        Err(make_flow_error(format!(
            "the flow `{}` has no task with the tag `{tag}`; its tags: {tags}",
            self.name()
        )))
    }

    fn select_targets(&self, targets: Vec<TaskIndex>) -> Self {
        Self { selection: Some(Arc::new(Selection::new(self.get_graph(), targets))), ..self.clone() }
    }

    pub(crate) fn make_missing_task_error(&self, task: &str) -> FlowError {
        let ids = format_names(self.iter_selected().map(|node| self.get_graph().get_id(node)));
        make_flow_error(format!("the flow `{}` has no task {task}; it has: {ids}", self.name()))
    }

    /// Reports weights that have no effect, and tasks that are shorter than their scheduling cost.
    pub fn lint(&self) -> Vec<Lint> {
        self.get_graph().lint()
    }

    /// The graph in Graphviz's DOT language, with rules, conditions and weights on the edges.
    pub fn to_dot(&self) -> String {
        self.get_graph().to_dot(self.selection.as_deref())
    }

    /// The graph as a Mermaid flowchart, with rules, conditions and weights on the edges.
    pub fn to_mermaid(&self) -> String {
        self.get_graph().to_mermaid(self.selection.as_deref())
    }
}

/// Joins the first 20 names, for an error message.
fn format_names<'a>(mut names: impl Iterator<Item = &'a str>) -> String {
    let mut shown: Vec<&str> = names.by_ref().take(20).collect();
    shown.extend(names.next().map(|_| "..."));
    if shown.is_empty() { "none".to_owned() } else { shown.join(", ") }
}

impl fmt::Debug for Flow {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Flow")
            .field("name", &self.name())
            .field("tasks", &self.get_graph().node_count())
            .finish()
    }
}

/// The type that `#[task]` and `flow!` declare, which names the task or flow in generic arguments:
/// `report.output::<load>()`. It has the function's name, unless `marker` gives it another.
#[diagnostic::on_unimplemented(message = "`{Self}` is not a task or a flow", label = "this needs `#[task]`")]
pub trait Marker: 'static {
    /// The output that dependents receive.
    type Output: 'static;
    /// The return value of one attempt: an item of the output under `for_each`, and otherwise the output.
    type Returns: 'static;
    #[doc(hidden)]
    const KEY: Key;
}

/// Names a task that was added to a [`FlowBuilder`](crate::FlowBuilder) and whose output is a `T`.
///
/// ```
/// use flow_runtime::{Flow, Quorum};
///
/// # #[tokio::main] async fn main() -> Result<(), flow_runtime::RunError> {
/// let mut flow = Flow::builder();
/// let texts = flow.task("texts").run(async |()| Ok(["7", "x"].map(String::from)));
/// let numbers = flow.task("parse").inputs(texts.each_at_least(Quorum::Percent(50.0)));
/// let numbers = numbers.run(async |text| Ok(text.parse::<u8>()?));
/// assert_eq!(flow.build()?.run().await?.output_of(numbers), Some(&vec![Some(7), None]));
/// # Ok(()) }
/// ```
pub struct TaskRef<T> {
    pub(crate) node: TaskIndex,
    pub(crate) builder: u32,
    pub(crate) output: PhantomData<fn() -> T>,
}

impl<T> Clone for TaskRef<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for TaskRef<T> {}

impl<T> fmt::Debug for TaskRef<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("TaskRef").field(&self.node).finish()
    }
}

#[test]
fn an_empty_selection_is_an_error() {
    let mut flow = Flow::builder();
    flow.task("load").run(async |()| Ok(()));
    let error = flow.build().unwrap().only([""; 0]).unwrap_err();
    assert_eq!(
        error.to_string(),
        "the flow `flow` has no task to select, because `ids` is empty; it has: load"
    );
}
