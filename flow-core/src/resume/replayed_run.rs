//! Compares a stored run with the flow that resumes it.

use std::collections::{BTreeMap, BTreeSet};

use super::comparison::compare_fingerprints;
use super::definition::STUB_PREFIX;
use super::fingerprint::{Fingerprint, format_causes};
use super::fingerprint_text::{KeptObservations, StoredFingerprint, TableReader};
use super::observations::fold_observations;
use super::part_set::PartSet;
use super::replay::replay_transitions;
use super::rerun::RerunTargets;
use super::restart_causes::{Causes, add_restart_causes};
use crate::graph::{Graph, Node};
use crate::model::journal::{OnChange, StoredRun, Verifiers};
use crate::model::time::Nanos;
use crate::model::{ItemIndex, Part, PartKind, TaskIndex, TaskStatus, UnitIndex};
use crate::planning::Refusal;
use crate::scheduler::{ResumeOptions, Scheduler, StaleTask, TaskChange};

/// The flow that resumes a run.
pub struct CurrentFlow<'a> {
    pub graph: &'a Graph,
    /// By node.
    pub fingerprints: &'a [Fingerprint],
    /// Names each param that differs from the stored one.
    pub param_causes: &'a [String],
    /// Returns the current value of a part that an attempt of the node observed.
    pub observe_part: &'a dyn Fn(TaskIndex, &Part) -> Part,
}

/// A stored run whose transitions are in a scheduler.
pub struct ReplayedRun<'a> {
    stored: &'a StoredRun,
    graph: &'a Graph,
    /// The stored text of each node's fingerprint.
    fingerprints: Vec<Option<&'a str>>,
    /// Every current task of the replayed run, with its node.
    tasks: Vec<(UnitIndex, TaskIndex)>,
    changes: BTreeMap<UnitIndex, TaskChange>,
    /// The current value of each part that a task's attempts observed.
    observations: BTreeMap<UnitIndex, PartSet>,
    /// Why each task changed and, after `resume`, why each unfinished task runs.
    pub causes: Causes,
    /// For each unit, the index of the transition that last completed it.
    pub completions: Vec<u64>,
}

impl<'a> ReplayedRun<'a> {
    pub fn new(stored: &'a StoredRun, current: &CurrentFlow<'a>, scheduler: &mut Scheduler) -> Self {
        let graph = current.graph;
        let nodes: Vec<TaskIndex> = stored
            .tasks
            .iter()
            .map(|(task_id, _)| graph.find_by_id(task_id).unwrap_or(TaskIndex::NONE))
            .collect();
        let mut fingerprints = vec![None; graph.nodes.len()];
        for (&node, (_, fingerprint)) in
            nodes.iter().zip(&stored.tasks).filter(|(node, _)| **node != TaskIndex::NONE)
        {
            fingerprints[node] = fingerprint.as_deref();
        }
        let units = replay_transitions(&stored.transitions, stored.run.started_at, &nodes, graph, scheduler);
        let mut completions = vec![0; scheduler.count_units()];
        for ((transition, &unit), index) in stored.transitions.iter().zip(&units).zip(0..) {
            if transition.status == TaskStatus::Completed && unit != UnitIndex::NONE {
                completions[unit] = index;
            }
        }
        let tasks: Vec<_> =
            scheduler.list_tasks().into_iter().map(|task| (task, scheduler.get_node_index(task))).collect();
        let added = tasks.iter().filter(|(_, node)| fingerprints[*node].is_none());
        let changes = added.map(|&(task, _)| (task, TaskChange::Absent)).collect();
        let mut replayed = Self {
            stored,
            graph,
            tasks,
            changes,
            fingerprints,
            observations: BTreeMap::new(),
            causes: Causes::new(),
            completions,
        };
        let table = TableReader::new(stored.tasks.iter().filter_map(|(_, text)| text.as_deref()));
        replayed.compare_fingerprints(table.as_ref(), current);
        table.iter().for_each(|table| replayed.compare_observations(&table.kept, &units, current, scheduler));
        replayed
    }

    fn compare_fingerprints(&mut self, table: Option<&TableReader>, current: &CurrentFlow<'_>) {
        let compare = |(node, fingerprint): (TaskIndex, &Fingerprint)| {
            let text = self.fingerprints[node]?;
            let (change, causes) = match table.and_then(|table| table.decode_fingerprint(text)) {
                Some(stored) => {
                    compare_fingerprints(&stored, fingerprint, (self.graph, node), current.param_causes)
                }
                None => (TaskChange::Code, vec!["the stored fingerprint is corrupt".to_owned()]),
            };
            (!causes.is_empty()).then_some((node, (change, causes)))
        };
        let changed: BTreeMap<_, _> =
            self.graph.iter_nodes().zip(current.fingerprints).filter_map(compare).collect();
        for (task, node) in self.tasks.clone() {
            if let Some((change, causes)) = changed.get(&node) {
                self.mark_changed(task, *change, causes.clone());
            }
        }
    }

    fn compare_observations(
        &mut self,
        kept: &KeptObservations,
        units: &[UnitIndex],
        current: &CurrentFlow<'_>,
        scheduler: &Scheduler,
    ) {
        for (task, recorded) in fold_observations(kept, &self.stored.transitions, units, scheduler) {
            let node = scheduler.get_node_index(task);
            let observed: Vec<Part> =
                recorded.iter().map(|part| (current.observe_part)(node, part)).collect();
            let pairs = recorded.into_iter().zip(&observed);
            let changed: Vec<&Part> = pairs.filter(|(old, new)| old != new).map(|(old, _)| old).collect();
            let has_changed_param = changed.iter().any(|part| part.kind == PartKind::Param);
            let change = if has_changed_param { TaskChange::Inputs } else { TaskChange::Code };
            self.mark_changed(task, change, format_causes(changed));
            self.observations.insert(task, observed.into_iter().collect());
        }
    }

    pub fn has_changed_task(&self) -> bool {
        !self.changes.is_empty()
    }

    /// Records a change of `task`, unless `causes` is empty or the stored run lacks the task.
    fn mark_changed(&mut self, task: UnitIndex, change: TaskChange, mut causes: Vec<String>) {
        if causes.is_empty() || self.changes.get(&task) == Some(&TaskChange::Absent) {
            return;
        }
        if !self.changes.contains_key(&task) || change == TaskChange::Inputs {
            self.changes.insert(task, change);
        }
        let known = self.causes.entry(task).or_default();
        causes.retain(|cause| !known.contains(cause));
        known.extend(causes);
    }

    /// If format 1 stored `node`, which has a context, assumes that the node read `all_params`.
    /// Format 1 recorded no reads, and its definition covers those of the attempts but not of a condition.
    pub fn assume_param_reads(&mut self, node: TaskIndex, all_params: &PartSet, param_causes: &[String]) {
        if self.fingerprints[node].is_some_and(StoredFingerprint::is_definition_only) {
            self.mark_changed(node.into(), TaskChange::Inputs, param_causes.to_vec());
            self.observations.insert(node.into(), all_params.clone());
        }
    }

    /// Marks each node whose stored output, or an item's, fails `verify`. Returns the names of all stored secrets.
    pub fn check_secrets(
        &mut self,
        scheduler: &Scheduler,
        verify: fn(&Verifiers) -> bool,
    ) -> BTreeSet<String> {
        let mut names = BTreeSet::new();
        for unit in UnitIndex::iter_range(0..self.completions.len() as u32) {
            if scheduler.get_unit(unit).status == TaskStatus::Completed
                && let Some(detail) = &self.stored.transitions[self.completions[unit] as usize].detail
                && !scheduler.is_discarded(unit)
            {
                names.extend(detail.secrets.keys().cloned());
                let secrets = detail.secrets.iter();
                let changed = secrets.filter(|&(name, hash)| !verify(&[(name.clone(), hash.clone())].into()));
                let causes = changed.map(|(name, _)| format!("secret: {name}")).collect();
                self.mark_changed(scheduler.get_task_unit(unit), TaskChange::Inputs, causes);
            }
        }
        names
    }

    /// The nodes whose recorded attempts ran a stub, and that no longer have one.
    pub fn find_stub_results(
        &self,
        has_stub: impl Fn(TaskIndex) -> bool,
        scheduler: &Scheduler,
    ) -> Vec<TaskIndex> {
        let was_stubbed =
            |node: TaskIndex| self.fingerprints[node].is_some_and(|stored| stored.starts_with(STUB_PREFIX));
        let started = self.tasks.iter().filter(|&&(task, _)| scheduler.get_unit(task).attempts > 0);
        started.map(|&(_, node)| node).filter(|&node| was_stubbed(node) && !has_stub(node)).collect()
    }

    /// Restarts the targets of `rerun`, and the nodes that are unfinished or changed. Returns whether any work is left.
    /// After `Refusal::Changed`, `scheduler` is unchanged.
    pub fn resume(
        &mut self,
        scheduler: &mut Scheduler,
        now: Nanos,
        on_change: OnChange,
        rerun: &RerunTargets,
    ) -> Result<bool, Refusal> {
        let outcome = self.stored.outcome.as_ref();
        let find_unit = |(task_id, item): &(String, Option<ItemIndex>)| {
            let task = scheduler.find_by_id(task_id)?;
            item.map_or(Some(task), |index| scheduler.find_item(task, index))
        };
        let [rerun_tasks, rerun_items] = rerun.find_units(self.graph, scheduler)?;
        let options = ResumeOptions {
            now,
            stored_status: outcome.map(|outcome| outcome.status),
            tolerated: outcome.iter().flat_map(|outcome| &outcome.tolerated).filter_map(find_unit).collect(),
            on_change,
            changes: self.changes.clone(),
            rerun: rerun_tasks,
            rerun_items,
        };
        let generations: Vec<_> =
            rerun.items.iter().map(|&(node, _)| scheduler.get_generation(node)).collect();
        let stored_units: Vec<_> =
            self.tasks.iter().map(|&(task, _)| (task, *scheduler.get_unit(task))).collect();
        let has_work = scheduler.resume(&options).map_err(|tasks| {
            Refusal::Changed(
                tasks.iter().map(|task| describe_stale_task(task, &self.causes, scheduler)).collect(),
            )
        })?;
        if on_change == OnChange::Keep {
            self.check_kept_calls(scheduler)?;
        }
        rerun.check_items_restarted(self.graph, scheduler, &generations)?;
        for &item in options.rerun_items.iter().filter(|&&item| !scheduler.is_discarded(item)) {
            let cause = format!("rerun: {}", scheduler.format_name(item));
            self.causes.entry(scheduler.get_task_unit(item)).or_default().push(cause);
        }
        add_restart_causes(&mut self.causes, scheduler, &stored_units, &options);
        Ok(has_work)
    }

    /// A call's output is read from its tasks, so a kept call must still select the same tasks.
    fn check_kept_calls(&self, scheduler: &Scheduler) -> Result<(), Refusal> {
        let is_completed = |unit: UnitIndex| scheduler.get_unit(unit).status == TaskStatus::Completed;
        for (&task, causes) in &self.causes {
            let has_changed =
                |setting: &&str| causes.contains(&Part::new(PartKind::Setting, *setting, 0).to_string());
            if self.graph.get_node(scheduler.get_node_index(task)).has_flag(Node::NESTS)
                && !scheduler.is_discarded(task)
                && (is_completed(task) || scheduler.get_item_units(task).any(is_completed))
                && let Some(setting) = ["output", "for_each"].into_iter().find(has_changed)
            {
                return Err(Refusal::KeptCallChanged {
                    task_id: scheduler.get_id(task).into_owned(),
                    setting,
                });
            }
        }
        Ok(())
    }

    /// After `resume`: the observed parts of the results that it kept, with the values that it compared.
    pub fn list_kept_observations(&self, scheduler: &Scheduler) -> KeptObservations {
        let has_ended = |unit: UnitIndex| scheduler.get_unit(unit).status.is_terminal();
        let observations = self.observations.iter();
        let kept = observations.filter(|&(&task, _)| {
            (has_ended(task) || scheduler.get_item_units(task).any(has_ended))
                && !scheduler.is_discarded(task)
        });
        KeptObservations {
            transition_count: self.stored.transitions.len(),
            parts: kept.map(|(&task, parts)| (scheduler.get_id(task).into_owned(), parts.clone())).collect(),
        }
    }
}

fn describe_stale_task(stale: &StaleTask, causes: &Causes, scheduler: &Scheduler) -> (String, Vec<String>) {
    let mut causes = causes.get(&stale.task).cloned().unwrap_or_default();
    causes.extend(stale.possible_teardown.map(|teardown| {
        format!(
            "teardown: the `finally` task `{}` has run, and may have removed what this task made. \
             If so, replace its `depends_on` with `teardown_for`",
            scheduler.get_id(teardown)
        )
    }));
    (scheduler.get_id(stale.task).into_owned(), causes)
}
