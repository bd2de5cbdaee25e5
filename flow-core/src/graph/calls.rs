//! The structure of calls. A call is the node of a nested flow, and the flow's nodes follow it directly.

use std::num::NonZeroU32;
use std::ops::Range;

use super::dag::Graph;
use super::error::{FlowError, Problem};
use super::validate::find_output_error;
use crate::model::TaskIndex;

impl Graph {
    /// The task of the root flow whose output is the flow's.
    pub fn get_root_output(&self) -> Option<TaskIndex> {
        self.output
    }

    /// Makes `node` the root flow's output task.
    ///
    /// # Errors
    /// If `node` is inside a nested flow, or may complete the flow without a stored output.
    pub fn set_root_output(&mut self, node: TaskIndex) -> Result<(), FlowError> {
        let Some(cause) = find_output_error(self.get_policy(node), self.get_owner(node).is_some()) else {
            self.output = Some(node);
            return Ok(());
        };
        let message = format!("the flow's `output` is `{}`{cause}", self.get_id(node));
        Err(FlowError { problems: vec![Problem { task_id: Some(self.get_id(node).to_owned()), message }] })
    }

    /// The `Options::output_offset` of a call to this flow.
    pub fn get_output_offset(&self) -> Option<NonZeroU32> {
        self.output.and_then(|node| NonZeroU32::new(node.0 + 1))
    }

    /// The member of the called flow whose output is that of `call`, or of one of its items.
    pub fn get_output_task(&self, call: TaskIndex) -> Option<TaskIndex> {
        self.get_options(call).output_offset.map(|offset| TaskIndex(call.0 + offset.get()))
    }

    /// The indices of the nodes inside `call`, at any depth. Empty for a task.
    pub fn get_contents(&self, call: TaskIndex) -> Range<u32> {
        let start = call.0 + 1;
        let Some(first_stage) = self.get_options(call).nested_stage else { return start..start };
        // The contents are contiguous, so a binary search finds their end.
        let is_inside = |index: u32| self.iter_owners(TaskIndex(index)).any(|owner| owner == call);
        debug_assert_eq!(self.stages[first_stage as usize].owner, Some(call));
        let mut candidates = start..self.node_count();
        while !candidates.is_empty() {
            let middle = candidates.start.midpoint(candidates.end);
            if is_inside(middle) { candidates.start = middle + 1 } else { candidates.end = middle }
        }
        start..candidates.start
    }

    /// The calls that enclose `node`, innermost first.
    pub fn iter_owners(&self, node: TaskIndex) -> impl Iterator<Item = TaskIndex> {
        std::iter::successors(self.get_owner(node), |&owner| self.get_owner(owner))
    }
}
