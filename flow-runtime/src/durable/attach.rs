//! Connects an opened run to its scheduler, and resumes it if the journal has it.

use std::sync::Arc;

use flow_core::codec::Value;
use flow_core::codec::params::{ParamsTree, ParamsValue};
use flow_core::model::TaskIndex;
use flow_core::model::journal::{Batch, OnChange, RunHeader, RunOutcome, StoredRun};
use flow_core::model::time::to_nanos;
use flow_core::planning::{ChangedTasks, Refusal};
use flow_core::resume::{
    Causes, CurrentFlow, Fingerprint, KeptObservations, ParamsChange, PartSet, ReplayedRun, RerunTargets,
    encode_fingerprints, format_causes, split_rerun_target, strip_instance_path,
};
use flow_core::scheduler::Scheduler;
use flow_core::view::describe_task;

use super::archive::Archive;
use super::fingerprint::compute_fingerprints;
use super::observer::Observer;
use super::open::{DurableRequest, OpenedRun};
use super::writer::JournalWriter;
use crate::attempt::secrets::verify_secrets;
use crate::attempt::{RunValues, select_entries};
use crate::define::Flow;

/// A run whose scheduler is ready to start. Nothing has been written yet, so a dry run ends here.
pub struct AttachedRun {
    pub archive: Archive,
    /// By node.
    pub fingerprints: Vec<Fingerprint>,
    pub causes: Causes,
    /// In a dry run: the tasks whose change would stop the resume.
    pub changed: Option<ChangedTasks>,
    kept_observations: KeptObservations,
    /// The number of log entries that the journal has.
    committed_len: usize,
    has_work: bool,
    /// The outcome of a completed run that has no work, but whose stored header is outdated.
    kept_outcome: Option<RunOutcome>,
}

impl OpenedRun {
    /// Replays the stored run into `scheduler`, and loads the outputs that unfinished tasks read.
    pub fn attach(
        &self,
        request: &DurableRequest,
        flow: &Flow,
        run_id: &str,
        scheduler: &mut Scheduler,
        values: &mut RunValues,
        outputs: &[spin::Once<Value>],
    ) -> Result<AttachedRun, Refusal> {
        let files = self.journal.open_file_digests(request.is_dry_run);
        let observer =
            Observer::new(flow.program.clone(), files, self.params.as_ref(), request.stubs.clone());
        let mut attached = AttachedRun {
            fingerprints: compute_fingerprints(flow, self.params.as_ref(), &observer)?,
            archive: Archive {
                journal: self.journal.clone(),
                run_id: run_id.to_owned(),
                completions: Vec::new(),
                secret_names: Default::default(),
                observer: Arc::new(observer),
            },
            causes: Causes::new(),
            changed: None,
            kept_observations: KeptObservations::default(),
            committed_len: 0,
            has_work: true,
            kept_outcome: None,
        };
        if let Some(stored) = &self.stored {
            self.resume_stored_run(stored, request, flow, scheduler, &mut attached)?;
            attached.archive.load_inputs(flow, scheduler, values, outputs).map_err(Refusal::External)?;
        }
        Ok(attached)
    }

    fn resume_stored_run(
        &self,
        (stored, params_change): &(StoredRun, ParamsChange),
        request: &DurableRequest,
        flow: &Flow,
        scheduler: &mut Scheduler,
        attached: &mut AttachedRun,
    ) -> Result<(), Refusal> {
        let graph = flow.get_graph();
        let observer = &*attached.archive.observer;
        let mut rerun = resolve_rerun_targets(flow, request)?;
        let all_params: PartSet = observer.params.run.tree.list_all_parts().into_iter().collect();
        let mut param_causes = Vec::new();
        let mut fingerprints_of_view = None;
        match params_change {
            ParamsChange::Unchanged => {}
            ParamsChange::StoredAsView(view) => {
                fingerprints_of_view = Some(compute_fingerprints(flow, Some(view), observer)?);
            }
            ParamsChange::Changed(params) => param_causes = list_param_causes(params.as_ref(), &all_params),
        }
        let current = CurrentFlow {
            graph,
            fingerprints: fingerprints_of_view.as_ref().unwrap_or(&attached.fingerprints),
            param_causes: &param_causes,
            observe_part: &|node, part| observer.observe_part(node, part),
        };
        let mut replayed = ReplayedRun::new(stored, &current, scheduler);
        attached.committed_len = scheduler.log.entries.len();
        for node in graph.iter_nodes().filter(|&node| has_context(flow, node)) {
            replayed.assume_param_reads(node, &all_params, &param_causes);
        }
        let is_header_outdated = stored.run.extra != self.run.extra
            || replayed.has_changed_task()
            || matches!(params_change, ParamsChange::Changed(_));
        attached.archive.secret_names = replayed.check_secrets(scheduler, verify_secrets);
        rerun.nodes.extend(replayed.find_stub_results(|node| request.stubs.contains_key(&node), scheduler));
        attached.has_work = match replayed.resume(scheduler, self.now, request.on_change, &rerun) {
            Err(Refusal::Changed(tasks)) if request.is_dry_run => {
                attached.changed = Some(tasks);
                replayed.resume(scheduler, self.now, OnChange::Rerun, &rerun)?
            }
            result => result?,
        };
        let end_of_pause = if attached.has_work { self.now } else { scheduler.log.entries.get_latest_time() };
        scheduler.log.paused_time = end_of_pause.saturating_sub(to_nanos(stored.duration));
        attached.kept_outcome = stored.outcome.clone().filter(|_| !attached.has_work && is_header_outdated);
        attached.kept_observations = replayed.list_kept_observations(scheduler);
        attached.causes = replayed.causes;
        attached.archive.completions = replayed.completions;
        Ok(())
    }

    /// Starts `scheduler`. If the run has no work, also commits its header where that is outdated.
    pub fn start_writer(
        self,
        attached: AttachedRun,
        flow: &Flow,
        scheduler: &mut Scheduler,
    ) -> Result<(Archive, JournalWriter), Refusal> {
        let AttachedRun { archive, fingerprints, mut causes, committed_len, has_work, kept_outcome, .. } =
            attached;
        let graph = flow.get_graph();
        let mut recorder = self.recorder.expect("only a dry run has no recorder");
        causes.retain(|&task, _| !scheduler.get_unit(task).status.is_terminal());
        scheduler.log.run_causes.extend(causes);
        scheduler.start();

        let header = (has_work || kept_outcome.is_some()).then(|| {
            let texts = encode_fingerprints(&fingerprints, &attached.kept_observations);
            let describe = |(text, node)| describe_task(graph, scheduler, node, text, &self.run);
            RunHeader {
                tasks: texts.into_iter().zip(graph.iter_nodes()).map(describe).collect(),
                run: self.run,
            }
        });
        if has_work {
            let writer = JournalWriter {
                recorder: Some(recorder),
                header,
                committed_len,
                start_times: vec![self.now; graph.nodes.len()],
                durations: archive.observer.stubs.is_empty().then(Vec::new),
                ..JournalWriter::default()
            };
            return Ok((archive, writer));
        }
        if header.is_some() {
            recorder.commit(Batch { header, outcome: kept_outcome, ..Batch::default() })?;
        }
        let committed_len = scheduler.log.entries.len();
        Ok((archive, JournalWriter { committed_len, is_closed: true, ..JournalWriter::default() }))
    }
}

/// Names each param that differs between `stored` and `current`, which are known to differ.
fn list_param_causes(stored: Option<&ParamsValue>, current: &PartSet) -> Vec<String> {
    let stored: PartSet = ParamsTree::new(stored).list_all_parts().into_iter().collect();
    let causes = format_causes(stored.iter_differences(current));
    if causes.is_empty() { vec!["params".to_owned()] } else { causes }
}

/// Whether Rust code of `node`, or of its condition, can read params through a context.
fn has_context(flow: &Flow, node: TaskIndex) -> bool {
    let options = flow.get_graph().get_options(node);
    let is_command = options.definition.is_some() && flow.program.annotations.get_source(node).is_some();
    let requirements = select_entries(&flow.program.requirements, node);
    !is_command && (options.policy.cooperative || requirements.iter().any(|(_, taken)| taken.is_context))
}

pub(super) fn resolve_rerun_targets(flow: &Flow, request: &DurableRequest) -> Result<RerunTargets, Refusal> {
    let mut targets = RerunTargets::default();
    for target in &request.rerun {
        let (task_id, index) = split_rerun_target(flow.get_graph(), target);
        let (node_id, is_in_instance) = strip_instance_path(flow.get_graph(), task_id);
        let node = find_rerun_node(flow, &node_id)?;
        if !is_in_instance {
            targets.insert(flow.get_graph(), node, index)?;
        }
        if is_in_instance || (index.is_some() && flow.get_graph().get_node(node).is_for_each_call()) {
            targets.instance_names.insert(target.clone());
        }
    }
    Ok(targets)
}

fn find_rerun_node(flow: &Flow, task_id: &str) -> Result<TaskIndex, Refusal> {
    match flow.get_graph().find_by_id(task_id) {
        Some(node) if flow.is_selected(node) => Ok(node),
        Some(_) => Err(Refusal::UnselectedRerun { task_id: task_id.to_owned() }),
        None => Err(flow.make_missing_task_error(&format!("`{task_id}` to rerun")).into()),
    }
}
