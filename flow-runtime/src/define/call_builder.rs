//! The builder's calls, and flows whose output has a type.

use std::fmt;
use std::marker::PhantomData;
use std::ops::Deref;
use std::sync::Arc;

use serde::Serialize;

use super::builder::{AsTask, FlowBuilder};
use super::call_spec::{CallItems, CallSpec};
use super::descriptor::{CountItems, ReadTypedParams};
use super::flow::{Flow, TaskRef};
use super::input::call_params::{read_item_params, read_output_params};
use super::plumbing::{DeclaredFlow, Probe};
use super::task_builder::TaskBuilder;
use flow_core::bounds::List;
use flow_core::codec::params::ParamsValue;
use flow_core::codec::{Each, FanOut, Once, Partial, Storable};
use flow_core::graph::validate::LinkKind;
use flow_core::graph::{FlowError, Options, Target, make_flow_error};
use flow_core::model::Quorum;

/// A [`Flow`] whose output is a `T`. [`TaskBuilder::calls`] calls it, and it dereferences to the flow.
///
/// ```
/// use flow_runtime::{Flow, input};
/// use serde_json::json;
///
/// #[derive(serde::Serialize, serde::Deserialize)]
/// struct Source { region: String }
///
/// # #[tokio::main] async fn main() -> Result<(), flow_runtime::RunError> {
/// let mut import = Flow::builder();
/// let load = import.task("load").inputs(input::params::<Source>()).run(async |source| Ok(source.region.len()));
/// let import = import.build_with_output(load)?;
///
/// let mut flow = Flow::builder();
/// let sources = flow.task("sources").run(async |()| Ok(["us", "asia"].map(|name| Source { region: name.into() })));
/// let eu = flow.task("import_eu").calls(&import).params(json!({ "region": "eu" })).add();
/// let all = flow.task("import_all").calls(&import).for_each(sources).retries(2).add();
///
/// let report = flow.build()?.run().await?;
/// assert_eq!((report.output_of(eu), report.output_of(all)), (Some(&2), Some(&vec![2, 4])));
/// # Ok(()) }
/// ```
pub struct TypedFlow<T> {
    flow: Flow,
    output: PhantomData<fn() -> T>,
}

impl<T> TypedFlow<T> {
    /// The `flow!` named `M`, with the type of its `output`.
    pub fn of<M: DeclaredFlow<Output = T>>() -> Self {
        let build_flow = M::descriptor().code.flow.expect("`M` names a flow");
        Self { flow: build_flow(), output: PhantomData }
    }
}

impl<T> Deref for TypedFlow<T> {
    type Target = Flow;

    fn deref(&self) -> &Flow {
        &self.flow
    }
}

impl<T> Clone for TypedFlow<T> {
    fn clone(&self) -> Self {
        Self { flow: self.flow.clone(), output: PhantomData }
    }
}

impl<T> fmt::Debug for TypedFlow<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.flow.fmt(f)
    }
}

impl FlowBuilder {
    /// As [`FlowBuilder::build`], for a flow whose output is that of the task `output`.
    ///
    /// # Errors
    /// Also if `output` belongs to another builder, is `transient`, or has `allow_failure`.
    pub fn build_with_output<T>(self, output: TaskRef<T>) -> Result<TypedFlow<T>, FlowError> {
        let Target::Node(node) = output.to_target(self.number) else {
            let message = "the flow's `output` is a task of another builder: name one of this flow's tasks";
            return Err(make_flow_error(message.to_owned()));
        };
        Ok(TypedFlow { flow: self.build_program(Some(node))?, output: PhantomData })
    }
}

/// A flow that [`TaskBuilder::calls`] accepts: a [`TypedFlow`], or a [`Flow`], whose output is then `()`.
pub trait Callable {
    /// The output of one call.
    type Output;

    /// The flow, and whether a call has its output.
    #[doc(hidden)]
    fn get_callee(&self) -> (&Flow, bool);
}

impl Callable for Flow {
    type Output = ();

    fn get_callee(&self) -> (&Flow, bool) {
        (self, false)
    }
}

impl<T> Callable for TypedFlow<T> {
    type Output = T;

    fn get_callee(&self) -> (&Flow, bool) {
        (&self.flow, true)
    }
}

/// The state of a [`TaskBuilder`] after `calls`. `T` is the called flow's output, and `F` the fan-out.
pub struct PendingCall<T, F> {
    flow: Flow,
    spec: CallSpec,
    /// Set by `for_each`.
    count_items: Option<CountItems>,
    types: PhantomData<fn() -> (T, F)>,
}

impl<'b> TaskBuilder<'b> {
    /// Adds a whole flow as this task. Its tasks get ids such as `this/load`, and share the run's limits.
    /// It is short for `.calls(flow).add()`.
    pub fn flow(self, flow: &Flow) -> TaskRef<()> {
        self.calls(flow).add()
    }

    /// Makes this task a call of `flow`, which [`add`](TaskBuilder::add) adds. See [`TypedFlow`] for an example.
    pub fn calls<C: Callable>(self, flow: &C) -> TaskBuilder<'b, PendingCall<C::Output, Once>> {
        let (flow, has_output) = flow.get_callee();
        let spec = CallSpec { has_output, ..CallSpec::default() };
        let inputs = PendingCall { flow: flow.clone(), spec, count_items: None, types: PhantomData };
        TaskBuilder { task: self.task, inputs, storage: PhantomData }
    }
}

impl<'b, T, F> TaskBuilder<'b, PendingCall<T, F>> {
    /// Lays `params`, a struct or a map, over the params that the called flow inherits.
    pub fn params(mut self, params: impl Serialize) -> Self {
        match ParamsValue::from_typed(&params) {
            Ok(params) => {
                let fixed = &mut self.inputs.spec.fixed_params;
                *fixed = Some(params.overlay_on(fixed.take()));
            }
            Err(error) => self.add_problem(&format!("has `params` that cannot be serialized: {error}")),
        }
        self
    }

    /// Adds the call. Its output is that of the called flow, or with `for_each` a list of those.
    pub fn add(mut self) -> TaskRef<F::Output<T>>
    where
        T: Storable,
        F: FanOut,
    {
        let PendingCall { flow, mut spec, count_items, .. } = self.inputs;
        spec.items = count_items.map(|count| CallItems {
            count,
            collect: Box::new(F::collect_items::<T>),
            output_type: T::output_type::<F>(),
        });
        let node = self.task.add_call(&flow, spec, Options::DEFAULT);
        self.task.flow.make_handle(node)
    }

    fn add_problem(&mut self, predicate: &str) {
        let draft = &mut self.task.flow.draft;
        let node = draft.next_node();
        draft.add_problem(Some(node), format!("`{}` {predicate}", draft.ids.get(node)));
    }

    /// Makes `source` the first parent, from whose output `read_params` reads.
    fn set_source(&mut self, source: impl AsTask, kind: LinkKind, read_params: ReadTypedParams) {
        if self.inputs.spec.read_params.replace(Arc::new(read_params)).is_some() {
            return self.add_problem("takes its params from two tasks: keep one `params_from` or `for_each`");
        }
        let source = source.to_target(self.task.flow.number);
        self.task.flow.draft.add_link(source, kind);
    }

    fn set_fan_out<G>(self) -> TaskBuilder<'b, PendingCall<T, G>> {
        let PendingCall { flow, spec, count_items, .. } = self.inputs;
        let inputs = PendingCall { flow, spec, count_items, types: PhantomData };
        TaskBuilder { task: self.task, inputs, storage: PhantomData }
    }
}

impl<'b, T> TaskBuilder<'b, PendingCall<T, Once>> {
    /// Lays the output of `source`, which becomes a dependency, over the fixed and the inherited params.
    pub fn params_from<P: Serialize + 'static>(mut self, source: TaskRef<P>) -> Self {
        self.set_source(source, LinkKind::Required, read_output_params::<P>);
        self
    }

    /// Runs the called flow once for each item of `list`, with that item as by [`params_from`](Self::params_from).
    pub fn for_each<L: List<Item: Serialize>>(
        mut self,
        list: TaskRef<L>,
    ) -> TaskBuilder<'b, PendingCall<T, Each>> {
        self.set_source(list, LinkKind::Declared, read_item_params::<L>);
        self.task.get_policy().for_each = Some(true);
        self.inputs.count_items = Some(Probe::<L>::count_items);
        self.set_fan_out()
    }
}

impl<'b, T> TaskBuilder<'b, PendingCall<T, Each>> {
    /// Only this many items must complete. The output is then a `Vec<Option<T>>`.
    pub fn min_success(mut self, min_success: Quorum) -> TaskBuilder<'b, PendingCall<T, Partial>> {
        self.task.get_policy().min_success = Some(Some(min_success));
        self.set_fan_out()
    }
}
