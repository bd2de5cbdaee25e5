//! Loads the outputs that earlier processes stored.

use std::collections::BTreeSet;
use std::sync::Arc;

use flow_core::codec::Value;
use flow_core::model::journal::Journal;
use flow_core::model::{TaskError, TaskErrorExt, TaskIndex, TaskStatus, UnitIndex};
use flow_core::scheduler::{Role, Scheduler};

use super::observer::Observer;
use crate::attempt::secrets::load_output;
use crate::attempt::{Program, RunValues};
use crate::define::Flow;

pub struct Archive {
    pub journal: Arc<dyn Journal>,
    pub(super) run_id: String,
    /// For each unit, the index of the transition that last completed it.
    pub(super) completions: Vec<u64>,
    /// The secrets that the stored outputs refer to.
    pub secret_names: BTreeSet<String>,
    pub observer: Arc<Observer>,
}

/// The unit that produced an output, as the scheduler describes it.
pub struct OutputSource {
    unit: UnitIndex,
    node: TaskIndex,
    is_item: bool,
    /// Whether the unit is a call without an output task, whose output is `()` and is not stored.
    is_flow: bool,
    name: String,
}

impl OutputSource {
    /// The source of the output of `unit`.
    pub fn new(scheduler: &Scheduler, unit: UnitIndex) -> Self {
        let unit = scheduler.resolve_output(unit);
        let (node, item) = scheduler.locate_unit(unit);
        Self {
            unit,
            node,
            is_item: item.is_some(),
            is_flow: scheduler.is_flow(unit),
            name: scheduler.format_name(unit),
        }
    }
}

impl Archive {
    /// The output of `source`, which completed before the run was resumed. `None` if it is transient.
    pub fn load_output(&self, program: &Program, source: &OutputSource) -> Result<Option<Value>, TaskError> {
        let OutputSource { unit, node, is_item, is_flow, name } = source;
        if *is_flow {
            return Ok(Some(Value::new(())));
        }
        let stored = program.get_codec(*node, *is_item).zip(self.completions.get(unit.to_usize()));
        let Some((codec, &completion)) = stored else { return Ok(None) };
        let text = self.journal.load_output(&self.run_id, completion).map_err(TaskError::from);
        text.and_then(|text| load_output(codec, &text)).map(Some).map_err(|error| {
            let id = name.rsplit_once('[').filter(|_| *is_item).map_or(&**name, |(id, _)| id);
            error.add_context(format!("the stored output of `{name}` cannot be read; rerun the task `{id}`"))
        })
    }

    /// Loads what unfinished units will read: the outputs of their parents, their items and their output tasks.
    pub(super) fn load_inputs(
        &self,
        flow: &Flow,
        scheduler: &Scheduler,
        values: &mut RunValues,
        cells: &[spin::Once<Value>],
    ) -> Result<(), TaskError> {
        let get_status = |unit: UnitIndex| scheduler.get_unit(unit).status;
        // The retry of a call may restart any unit inside it.
        let may_run = |&unit: &UnitIndex| {
            let node = scheduler.get_node_index(unit);
            let may_retry = |call| !get_status(call).is_terminal() && scheduler.get_policy(call).retries > 0;
            flow.is_selected(node)
                && (!get_status(unit).is_terminal()
                    || (scheduler.has_role(node, Role::RETRIED)
                        && scheduler.iter_containers(unit).any(may_retry)))
        };
        let mut is_loaded = vec![false; scheduler.count_units()];
        for unit in scheduler.list_units(None).into_iter().filter(may_run) {
            let items =
                scheduler.get_item_units(unit).take_while(|_| get_status(unit) != TaskStatus::Completed);
            let inputs = scheduler.iter_parents(unit).chain(items).chain(scheduler.get_output_unit(unit));
            let completed = inputs.filter(|&input| get_status(input) == TaskStatus::Completed);
            for source in completed.map(|input| scheduler.resolve_output(input)) {
                if !scheduler.is_flow(source)
                    && !std::mem::replace(&mut is_loaded[source], true)
                    && let Some(value) =
                        self.load_output(&flow.program, &OutputSource::new(scheduler, source))?
                {
                    values.store_output(scheduler, cells, source, value);
                }
            }
        }
        Ok(())
    }
}
