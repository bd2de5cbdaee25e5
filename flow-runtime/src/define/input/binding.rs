//! The `Input` trait, and the types that public signatures mention but authors cannot name.

use crate::attempt::{Context, Requirement};
use crate::define::builder::AsTask;
use crate::define::flow::TaskRef;
use crate::define::pending_task::PendingTask;
use flow_core::bounds::List;
use flow_core::codec::{FanOut, Value};
use flow_core::graph::Target;
use flow_core::graph::validate::LinkKind;
use flow_core::model::ItemText;

/// The `expect` message for an input that validation guarantees.
pub const VALIDATED: &str = "the input was validated before the run";

/// An argument of a builder task's closure. The [module](crate::input) lists every input.
pub trait Input: ReadInput {}

impl<I: ReadInput> Input for I {}

/// The implementation of `Input`, which authors cannot name.
pub trait ReadInput: 'static {
    /// The value that the closure receives.
    type Ref<'a>;
    type FanOut: FanOut;
    /// The state needed to read the input. A handle needs none: its position identifies it.
    type Reader: Send + Sync + 'static;

    fn bind(self, binder: &mut Binder<'_, '_>) -> Self::Reader;

    /// `values` yields the output of each parent in order.
    fn read<'a>(reader: &Self::Reader, ctx: &'a Context, values: &mut impl Values<'a>) -> Self::Ref<'a>;

    fn count_items(_ctx: &Context) -> Option<usize> {
        None
    }

    fn describe_item(_ctx: &Context, _index: usize) -> Option<ItemText> {
        None
    }
}

/// Turns inputs into the next task's dependencies.
pub struct Binder<'p, 'b> {
    pub(in crate::define) task: &'p mut PendingTask<'b>,
    /// For a condition, which shares the task's parents: the parent position of each of its inputs.
    pub(in crate::define) positions: Option<Vec<usize>>,
}

pub trait Values<'a>: Iterator<Item = Option<&'a Value>> {}

impl<'a, I: Iterator<Item = Option<&'a Value>>> Values<'a> for I {}

impl Binder<'_, '_> {
    #[inline]
    pub(super) fn link_task<T>(&mut self, task: TaskRef<T>, kind: LinkKind) {
        if self.positions.is_none() && task.builder == self.task.flow.number {
            self.task.flow.draft.add_node_link(task.node, kind);
        } else {
            self.link_target(task.to_target(self.task.flow.number), kind);
        }
    }

    fn link_target(&mut self, target: Target, kind: LinkKind) {
        let draft = &mut self.task.flow.draft;
        if let Some(positions) = &mut self.positions {
            let links = draft.get_pending_links(&target);
            let known =
                links.iter().position(|link| matches!(target, Target::Node(node) if node.0 == link.from));
            positions.push(known.unwrap_or(links.len()));
            if let Some(known) = known {
                links[known].kind = if kind == LinkKind::Required { kind } else { links[known].kind };
                return;
            }
        }
        draft.add_link(target, kind);
    }

    pub(super) fn add_requirement(&mut self, requirement: Requirement) {
        let flow = &mut self.task.flow;
        flow.requirements.push((flow.draft.next_node(), requirement.for_condition(self.positions.is_some())));
    }
}

/// The list of a `for_each` task is the output of its first parent.
pub fn count_list_items<L: List>(ctx: &Context) -> Option<usize> {
    Some(ctx.get_argument::<L>(0)?.as_ref().len())
}

pub fn get_list_item<L: List>(ctx: &Context) -> Option<&L::Item> {
    ctx.get_argument::<L>(0)?.as_ref().get(ctx.get_item_index()?)
}

pub fn describe_list_item<L: List>(ctx: &Context, index: usize) -> Option<ItemText> {
    ItemText::from_any(ctx.get_argument::<L>(0)?.as_ref().get(index)?)
}
