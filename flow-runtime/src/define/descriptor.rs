//! The runtime's part of the descriptor that `#[task]` and `flow!` expand to.

#![allow(missing_docs)]

use std::sync::LazyLock;

use super::code_graph::Graphs;
use super::flow::Flow;
use crate::attempt::{Body, Context, Requirement, Slot};
use flow_core::codec::params::ParamsValue;
use flow_core::codec::{Equality, NO_EQUALITY, OutputType, Value};
use flow_core::model::{ItemText, TaskError};

pub type Descriptor = flow_core::graph::Descriptor<Code>;

pub const DEFAULT_DESCRIPTOR: Descriptor = Descriptor::new(Code::DEFAULT);

/// The functions of a task, a flow or a call.
pub struct Code {
    pub code_hash: u64,
    /// This task's part of its crate's reference graph, or empty if the task was not analysed.
    pub graph_fragment: &'static str,
    /// For each provided parameter: its requirement, whether it is the condition's, and how its params compare.
    pub requirements: &'static [(GetRequirement, bool, Equality)],
    pub when: Option<EvaluateCondition>,
    pub count: CountItems,
    pub collect_items: fn(Vec<Option<Value>>) -> Value,
    pub start: for<'a> fn(&'a Context, Slot<'_, 'a>),
    pub output: fn() -> OutputType,
    pub equality: Equality,
    /// `None` for a task or a call.
    pub flow: Option<fn() -> Flow>,
    /// `None` for a task or a flow.
    pub call: Option<&'static CallCode>,
}

/// The functions of a call entry.
pub struct CallCode {
    pub fixed_params: Option<fn() -> serde_json::Value>,
    pub source: Option<ParamsSource>,
}

/// Reads the first parent of a call with `params_from` or `for_each`.
pub struct ParamsSource {
    pub read_params: ReadTypedParams,
    /// `None` for `params_from`.
    pub count_items: Option<CountItems>,
}

pub type ReadTypedParams = fn(&Context) -> Result<ParamsValue, TaskError>;

pub type CountItems = fn(&Context) -> Option<ListInfo>;

/// The list of a `for_each` task.
pub struct ListInfo {
    pub len: usize,
    pub describe_item: fn(&Context, usize) -> Option<ItemText>,
}

type GetRequirement = fn() -> Option<Requirement>;
type EvaluateCondition = fn(&Context) -> Result<bool, TaskError>;

impl Code {
    pub const DEFAULT: Self = Self {
        code_hash: 0,
        graph_fragment: "",
        requirements: &[],
        when: None,
        count: |_| None,
        collect_items: |_| unreachable!("only a `for_each` task has items"),
        start: |_, _| unreachable!("a flow has no attempts, and a task with errors does not compile"),
        output: OutputType::transient::<()>,
        equality: NO_EQUALITY,
        flow: None,
        call: None,
    };

    /// The name and hash of each item that the task reaches, or `None` if the task is opaque.
    pub fn list_items(&self) -> Option<Vec<(&'static str, u64)>> {
        static GRAPHS: LazyLock<Graphs> = LazyLock::new(|| {
            Graphs::parse(inventory::iter::<Registration>().map(|entry| entry.0.code.graph_fragment))
        });
        GRAPHS.list_reached_items(self.graph_fragment)
    }
}

pub struct Registration(pub &'static Descriptor);

inventory::collect!(Registration);

impl Body for &'static Code {
    #[inline]
    fn start<'a>(&'a self, ctx: &'a Context, slot: Slot<'_, 'a>) {
        (self.start)(ctx, slot)
    }

    fn get_output_type(&self) -> OutputType {
        (self.output)().with_equality(self.equality)
    }

    fn get_code_hash(&self) -> u64 {
        self.code_hash
    }

    fn list_code_items(&self) -> Option<Vec<(&'static str, u64)>> {
        self.list_items()
    }

    fn get_code_address(&self) -> usize {
        std::ptr::from_ref::<Code>(self).addr()
    }

    fn count_items(&self, ctx: &Context) -> Option<usize> {
        Some((self.count)(ctx)?.len)
    }

    fn describe_item(&self, ctx: &Context, index: usize) -> Option<ItemText> {
        ((self.count)(ctx)?.describe_item)(ctx, index)
    }

    fn collect_items(&self, items: Vec<Option<Value>>) -> Value {
        (self.collect_items)(items)
    }
}
