//! The outputs that do not stay in a cell of `RunScope::outputs`, and the scope of each open call.

use std::collections::BTreeMap;
use std::mem::take;
use std::sync::Arc;

use flow_core::codec::Value;
use flow_core::graph::Node;
use flow_core::model::{TaskIndex, TaskStatus, UnitIndex};
use flow_core::scheduler::{Job, Role, Scheduler};

use super::call_scope::{CallLink, CallScope};
use super::context::Context;

#[derive(Clone, Default)]
pub enum SharedOutput {
    #[default]
    Absent,
    Held(Arc<Value>),
    /// The output of an instance, which is now an element of its call's output.
    Collected,
}

/// The outputs of a task's items, in order.
pub enum ItemOutputs {
    Owned(Vec<Option<Value>>),
    /// Those of instances, which a context that outlives its attempt may still refer to.
    Shared(Vec<Option<Arc<Value>>>),
}

#[derive(Default)]
pub struct RunValues {
    /// By `for_each` task: the outputs of its items, until they are collected.
    items: BTreeMap<UnitIndex, Vec<Option<Value>>>,
    /// By unit: transient outputs, and those of `Role::SHARES_OUTPUT`. Empty until there is one.
    shared: Vec<SharedOutput>,
    /// By flow unit.
    pub call_scopes: BTreeMap<UnitIndex, Arc<CallScope>>,
}

impl RunValues {
    /// Returns whether the output of `unit` is in the cell of its node.
    pub fn uses_cell(scheduler: &Scheduler, unit: UnitIndex) -> bool {
        let node = scheduler.get_node_index(unit);
        // A transient output without dependents stays for the report.
        let is_temporary =
            scheduler.get_policy(unit).transient && scheduler.iter_children(unit).next().is_some();
        unit == node.into() && !is_temporary && !scheduler.has_role(node, Role::SHARES_OUTPUT)
    }

    pub fn store_output(
        &mut self,
        scheduler: &Scheduler,
        cells: &[spin::Once<Value>],
        unit: UnitIndex,
        value: Value,
    ) {
        if let Some((task, index)) = scheduler.get_unit(unit).as_item() {
            let create_outputs = || scheduler.get_item_units(task).map(|_| None).collect();
            // The retry of a call may have discarded the item.
            if let Some(output) =
                self.items.entry(task).or_insert_with(create_outputs).get_mut(index.to_usize())
            {
                *output = Some(value);
            }
        } else if Self::uses_cell(scheduler, unit) {
            cells[unit].call_once(|| value);
        } else {
            self.shared.resize(self.shared.len().max(unit.to_usize() + 1), SharedOutput::Absent);
            self.shared[unit] = SharedOutput::Held(Arc::new(value));
        }
    }

    /// Removes and returns the outputs of the earlier list of `task`, unless that had `count` items too.
    pub fn remove_outdated_items(&mut self, task: UnitIndex, count: u32) -> Option<Vec<Option<Value>>> {
        self.items.get(&task).filter(|outputs| outputs.len() != count as usize)?;
        self.items.remove(&task)
    }

    /// Returns the output of `unit`, which has completed, unless it is in a cell.
    pub fn get_shared(&self, scheduler: &Scheduler, unit: UnitIndex) -> SharedOutput {
        let source = scheduler.resolve_output(unit);
        if scheduler.is_flow(source) {
            return SharedOutput::Held(Arc::new(Value::new(())));
        }
        self.shared.get(source.to_usize()).cloned().unwrap_or_default()
    }

    /// Removes and returns the output of `unit` and those of its items.
    pub fn remove_outputs(&mut self, unit: UnitIndex) -> impl Send + use<> {
        (self.shared.get_mut(unit.to_usize()).map(take), self.items.remove(&unit))
    }

    /// Removes and returns what the `Collect` job `job` collects.
    pub fn take_item_outputs(&mut self, scheduler: &Scheduler, job: Job) -> ItemOutputs {
        let items = scheduler.get_item_units(job.unit);
        if !job.has_any_flag(Node::NESTS) {
            let mut outputs = self.items.remove(&job.unit).unwrap_or_default();
            outputs.resize_with(items.len(), || None);
            return ItemOutputs::Owned(outputs);
        }
        let take_output = |item: UnitIndex| {
            let SharedOutput::Held(value) = self.get_completed(scheduler, item) else { return None };
            if let Some(slot) = self.shared.get_mut(scheduler.resolve_output(item).to_usize()) {
                *slot = SharedOutput::Collected;
            }
            Some(value)
        };
        ItemOutputs::Shared(items.map(take_output).collect())
    }

    fn get_completed(&self, scheduler: &Scheduler, unit: UnitIndex) -> SharedOutput {
        match scheduler.get_unit(unit).status {
            TaskStatus::Completed => self.get_shared(scheduler, unit),
            _ => SharedOutput::Absent,
        }
    }

    /// Returns the scope of the innermost call around `unit` that has one.
    pub fn find_call_scope(&self, scheduler: &Scheduler, unit: UnitIndex) -> Option<&Arc<CallScope>> {
        scheduler.iter_containers(unit).skip(1).find_map(|flow| self.call_scopes.get(&flow))
    }

    /// Gives `ctx` what its job reads, apart from the cells. `ctx.inputs` must be empty.
    pub fn prepare_context(&self, scheduler: &Scheduler, ctx: &mut Context) {
        let task = scheduler.get_task_unit(ctx.job.unit);
        let instance = scheduler.get_instance(task);
        ctx.left_out = scheduler.log.left_out.get(&task).cloned();
        ctx.call =
            ctx.job.uses_call().then(|| self.find_call_scope(scheduler, task)).flatten().map(|scope| {
                Arc::new(CallLink {
                    scope: scope.clone(),
                    instance,
                    task_id: scheduler.get_id(task).into_owned(),
                })
            });
        if ctx.job.uses_call() || ctx.job.has_any_flag(Node::TRANSIENT_PARENT) {
            let get_input = |parent: UnitIndex| -> Option<(TaskIndex, _)> {
                let SharedOutput::Held(value) = self.get_completed(scheduler, parent) else { return None };
                Some((scheduler.get_node_index(parent), value))
            };
            ctx.inputs.extend(scheduler.iter_parents(task).filter_map(get_input));
            ctx.inputs.sort_unstable_by_key(|(parent, _)| *parent);
        }
    }
}
