//! Maps units to the nodes of the graph, and follows its edges and stages.
//!
//! The contents of a `for_each` call are a contiguous range of nodes, and of stages. An *instance* is a copy of
//! both ranges for one item, created when the item starts. So a unit is its node plus the offset of its instance,
//! and no edge leaves an instance. The graph's own nodes are the root instance, whose offsets are 0.

use super::instance_table::{Instance, RunStage};
use super::roles::Role;
use super::state::{Scheduler, StageState};
use super::unit::{Flags, Unit};
use crate::graph::Node;
use crate::model::{ItemIndex, Policy, TaskIndex, UnitIndex};

impl Scheduler {
    /// Returns the instance of `task`, which is not an item.
    #[inline(always)]
    pub fn get_instance(&self, task: UnitIndex) -> Instance {
        let index = self.instances.by_unit.get(task.to_usize());
        index.and_then(|&index| self.instances.list.get(index as usize)).copied().unwrap_or(Instance::ROOT)
    }

    /// Returns the `for_each` task of an item, or else `unit`.
    #[inline]
    pub fn get_task_unit(&self, unit: UnitIndex) -> UnitIndex {
        self.get_unit(unit).as_item().map_or(unit, |(task, _)| task)
    }

    /// Returns the node of `unit` in the graph.
    #[inline]
    pub fn get_node_index(&self, unit: UnitIndex) -> TaskIndex {
        let task = self.get_task_unit(unit);
        self.get_instance(task).to_node(task)
    }

    /// Returns the node of `unit`, and the list index if `unit` is an item.
    #[inline]
    pub fn locate_unit(&self, unit: UnitIndex) -> (TaskIndex, Option<ItemIndex>) {
        (self.get_node_index(unit), self.get_unit(unit).as_item().map(|(_, index)| index))
    }

    pub fn get_node(&self, unit: UnitIndex) -> Node {
        self.graph.get_node(self.get_node_index(unit))
    }

    pub fn get_policy(&self, unit: UnitIndex) -> &Policy {
        self.graph.get_policy(self.get_node_index(unit))
    }

    /// Returns whether `node` has any of `roles`.
    #[inline(always)]
    pub fn has_role(&self, node: TaskIndex, roles: Role) -> bool {
        self.roles.get(node).intersects(roles)
    }

    /// Returns the parents of `unit`. An item has none.
    pub fn iter_parents(&self, unit: UnitIndex) -> impl Iterator<Item = UnitIndex> + Clone {
        self.map_nodes(unit, self.graph.parents.get(self.get_node_index(unit)))
    }

    /// Returns the children of `unit`. An item has none.
    pub fn iter_children(&self, unit: UnitIndex) -> impl Iterator<Item = UnitIndex> + Clone {
        self.map_nodes(unit, self.graph.children.get(self.get_node_index(unit)))
    }

    fn map_nodes(&self, unit: UnitIndex, nodes: &[TaskIndex]) -> impl Iterator<Item = UnitIndex> + Clone {
        let nodes = if self.get_unit(unit).has_any(Flags::ITEM) { &[] } else { nodes };
        let instance = self.get_instance(unit);
        nodes.iter().map(move |&node| instance.to_unit(node))
    }

    /// Returns whether `unit` runs a flow: it is a call without `for_each`, or an item of one with it.
    pub fn is_flow(&self, unit: UnitIndex) -> bool {
        let node = self.get_node(unit);
        node.has_flag(Node::NESTS)
            && node.has_flag(Node::FOR_EACH) == self.get_unit(unit).has_any(Flags::ITEM)
    }

    /// Returns the first stage of the flow that `unit` runs. An item that never started has none.
    pub(super) fn get_flow_stage(&self, unit: UnitIndex) -> Option<RunStage> {
        let index = self.graph.get_options(self.get_node_index(unit)).nested_stage?;
        let instance = match self.get_policy(unit).for_each {
            true => self.instances.list[*self.instances.by_item.get(&unit)? as usize],
            false => self.get_instance(unit),
        };
        Some(RunStage { index, instance })
    }

    /// Returns the instance of the tasks of the flow that `unit` runs.
    pub fn get_flow_instance(&self, unit: UnitIndex) -> Option<Instance> {
        self.get_flow_stage(unit).map(|stage| stage.instance)
    }

    /// Returns the stage that lists `task`.
    pub(super) fn get_stage(&self, task: UnitIndex) -> RunStage {
        RunStage { index: self.get_node(task).stage, instance: self.get_instance(task) }
    }

    /// Returns the unit that runs the flow of `stage`, unless that is the root flow.
    pub(super) fn get_stage_owner(&self, stage: RunStage) -> Option<UnitIndex> {
        let call = self.graph.stages[stage.index as usize].owner?;
        if self.graph.get_policy(call).for_each {
            stage.instance.get_item()
        } else {
            Some(stage.instance.to_unit(call))
        }
    }

    /// Returns the `for_each` task of an item, or else the unit that runs the flow of `unit`.
    pub fn get_container(&self, unit: UnitIndex) -> Option<UnitIndex> {
        match self.get_unit(unit).as_item() {
            Some((task, _)) => Some(task),
            None => self.get_stage_owner(self.get_stage(unit)),
        }
    }

    /// Returns `unit`, and then each of its containers, innermost first.
    pub fn iter_containers(&self, unit: UnitIndex) -> impl Iterator<Item = UnitIndex> + Clone {
        std::iter::successors(Some(unit), |&unit| self.get_container(unit))
    }

    /// Returns the members of `stage`, in topological order.
    pub(super) fn iter_stage(&self, stage: RunStage) -> impl DoubleEndedIterator<Item = UnitIndex> {
        let members = &self.graph.stages[stage.index as usize].members;
        members.iter().map(move |&node| stage.instance.to_unit(node))
    }

    /// Returns the units whose container is the call or instance `unit`.
    pub fn iter_members(&self, unit: UnitIndex) -> impl Iterator<Item = UnitIndex> {
        let stages = self.get_flow_stage(unit).into_iter().flat_map(RunStage::to_pair);
        let instances = self.get_node(unit).has_flag(Node::NESTS).then(|| self.get_item_units(unit));
        stages.flat_map(|stage| self.iter_stage(stage)).chain(instances.into_iter().flatten())
    }

    /// Returns the unit of the `output` task of the flow that `unit` runs.
    pub fn get_output_unit(&self, unit: UnitIndex) -> Option<UnitIndex> {
        Some(self.get_flow_instance(unit)?.to_unit(self.graph.get_output_task(self.get_node_index(unit))?))
    }

    /// Returns the unit that produces the output of `unit`, which differs only if `unit` runs a flow.
    pub fn resolve_output(&self, unit: UnitIndex) -> UnitIndex {
        self.get_output_unit(unit).map_or(unit, |output| self.resolve_output(output))
    }

    /// Returns every current task and every item of a call, in the order of declaration. The tasks of an instance
    /// follow its item. With `flow`, returns only those inside that unit.
    pub fn list_units(&self, flow: Option<UnitIndex>) -> Vec<UnitIndex> {
        let mut units = Vec::new();
        self.push_contents(flow, &mut units);
        units
    }

    /// Returns every current task, in the order of `list_units`.
    pub fn list_tasks(&self) -> Vec<UnitIndex> {
        let mut units = self.list_units(None);
        units.retain(|&unit| !self.get_unit(unit).has_any(Flags::ITEM));
        units
    }

    fn push_contents(&self, flow: Option<UnitIndex>, units: &mut Vec<UnitIndex>) {
        let (mut nodes, instance) = match flow.map(|flow| (flow, self.get_flow_instance(flow))) {
            None => (0..self.graph.node_count(), Instance::ROOT),
            Some((flow, Some(instance))) => (self.graph.get_contents(self.get_node_index(flow)), instance),
            Some((_, None)) => return,
        };
        while let Some(node) = nodes.next().map(TaskIndex) {
            units.push(instance.to_unit(node));
            if self.graph.get_node(node).is_for_each_call() {
                nodes.start = self.graph.get_contents(node).end;
                for item in self.get_item_units(instance.to_unit(node)) {
                    units.push(item);
                    self.push_contents(Some(item), units);
                }
            }
        }
    }

    /// Creates the instance of `unit`, if it is an item of a call and has none.
    pub fn add_instance(&mut self, unit: UnitIndex) {
        if !self.is_flow(unit) || self.get_flow_stage(unit).is_some() {
            return;
        }
        let graph = self.graph.clone();
        let call = self.get_node_index(unit);
        let contents = graph.get_contents(call);
        let first_stage = graph.get_options(call).nested_stage.expect("the node is a call");
        let unit_offset = self.units.len() as u32 - contents.start;
        let stage_offset = self.stages.len() as u32 - first_stage;
        let nodes = TaskIndex::iter_range(contents);
        let flow_count = 1 + nodes.clone().filter(|&node| graph.get_node(node).has_flag(Node::NESTS)).count();
        self.stages
            .extend(graph.stages[first_stage as usize..][..2 * flow_count].iter().map(StageState::new));
        let index = self.instances.list.len() as u32;
        self.instances.by_unit.resize(self.units.len(), u32::MAX);
        for node in nodes {
            self.units.push(self.create_unit(node));
        }
        self.instances.by_unit.resize(self.units.len(), index);
        self.instances.by_item.insert(unit, index);
        self.instances.list.push(Instance { item: unit, unit_offset, stage_offset });
    }

    /// Returns the initial state of a unit of `node`.
    pub(super) fn create_unit(&self, node: TaskIndex) -> Unit {
        let mut state = Unit::new_node(self.graph.get_node(node), self.graph.parents.get(node).len() as u32);
        if self.is_cached(node) {
            state.flags |= Flags::COMPOUND;
        }
        state
    }
}
