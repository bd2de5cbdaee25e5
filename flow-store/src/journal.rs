//! A run's journal before it is folded, for a reader that selects which outputs to load.

use std::collections::HashMap;
use std::convert::Infallible;
use std::time::SystemTime;

use flow_core::model::journal::{RunHeader, RunOutcome, Transition};
use flow_core::model::{Decision, ExactJson};
use flow_core::view::{JournalView, TaskRecord};
use rusqlite::Connection;

use crate::error::{DatabaseError, Result, StoreError};
use crate::output_source::{OutputSource, OutputView};
use crate::pauses::{self, Pause};
use crate::query::Activity;
use crate::record::RunRecord;
use crate::store::Store;
use crate::{approvals, history, outputs, segments};

/// The header, the transitions and the outcome of one run.
pub struct RunJournal {
    run_id: String,
    header: RunHeader,
    /// Empty if only the header was read.
    transitions: Vec<Transition>,
    outcome: Option<RunOutcome>,
    transition_count: u64,
    last_transition_at: Option<SystemTime>,
    pauses: Vec<Pause>,
    /// The decisions on approvals that no transition has yet.
    decisions: Vec<(String, Decision)>,
}

struct StoredOutputs<'a> {
    store: &'a Store,
    db: &'a Connection,
    run: i64,
    run_id: &'a str,
}

impl StoredOutputs<'_> {
    fn convert_error(&self, error: DatabaseError) -> StoreError {
        error.into_store_error(&self.store.state.directory)
    }
}

impl OutputSource for StoredOutputs<'_> {
    fn list_sizes(&self) -> Result<HashMap<usize, u64>, StoreError> {
        let mut sizes = HashMap::new();
        segments::add_inline_sizes(self.db, self.run, &mut sizes)
            .and_then(|()| outputs::add_view_sizes(self.db, self.run, &mut sizes))
            .map_err(|error| self.convert_error(error))?;
        Ok(sizes)
    }

    fn read_text(&self, index: usize) -> Result<String, StoreError> {
        outputs::read_text(self.db, self.run_id, index as u64).map_err(|error| self.convert_error(error))
    }

    fn read_view(&self, index: usize) -> Result<Option<OutputView>, StoreError> {
        outputs::read_view(self.db, self.run_id, index as u64).map_err(|error| self.convert_error(error))
    }
}

impl RunJournal {
    /// The journal of a run that is kept elsewhere, such as on a cluster.
    pub fn new(
        run_id: &str,
        header: RunHeader,
        transitions: Vec<Transition>,
        outcome: Option<RunOutcome>,
    ) -> Self {
        let transition_count = transitions.len() as u64;
        let last_transition_at = transitions.last().map(|last| last.at);
        Self {
            run_id: run_id.to_owned(),
            header,
            transitions,
            outcome,
            transition_count,
            last_transition_at,
            pauses: Vec::new(),
            decisions: Vec::new(),
        }
    }

    /// Folds the tasks without loading an output. The `output` of a completed unit is its index in an
    /// [`OutputSource`].
    pub fn fold_output_indices(&self) -> Vec<TaskRecord> {
        let view = JournalView::new(&self.header, &self.transitions, self.outcome.as_ref());
        let Ok(tasks) =
            view.fold_tasks(|index| Ok::<_, Infallible>(ExactJson::Number(index.to_string().into())));
        tasks
    }

    /// Folds the run. `load_output` gets the index of the transition that completed a unit.
    ///
    /// # Errors
    /// If `load_output` fails, or the params cannot be decoded.
    pub fn into_record<E: From<serde_json::Error>>(
        self,
        load_output: impl FnMut(usize) -> Result<ExactJson, E>,
    ) -> Result<RunRecord, E> {
        let Self {
            run_id,
            header,
            transitions,
            outcome,
            transition_count,
            last_transition_at,
            pauses,
            decisions,
        } = self;
        let mut record = RunRecord::from_journal(&run_id, header, &transitions, outcome, load_output)?;
        record.revision = transition_count;
        record.run.activity = Activity {
            paused_time: pauses.iter().map(Pause::get_duration).sum(),
            last_at: last_transition_at.max(pauses.last().map(|pause| pause.ended_at)),
        };
        record.run.update_duration();
        pauses::trim_interrupted_attempts(&mut record.tasks, &transitions, &pauses);
        approvals::apply_pending_decisions(decisions, &mut record.tasks);
        Ok(record)
    }
}

impl Store {
    /// Calls `read` with one consistent state of a run. Without `has_tasks`, the journal has no tasks and no
    /// transitions. A record that `read` creates must then go through [`Store::check_owner`].
    ///
    /// # Errors
    /// If the store has no such run, or cannot be read.
    #[doc(hidden)]
    pub fn read_journal<T>(
        &self,
        run_id: &str,
        has_tasks: bool,
        read: impl FnOnce(RunJournal, &dyn OutputSource) -> T,
    ) -> Result<T, StoreError> {
        self.read_snapshot(|db| {
            let row =
                history::read_run_row(db, run_id)?.ok_or_else(|| StoreError::NoSuchRun(run_id.to_owned()))?;
            let mut header = RunHeader { run: row.info, tasks: Vec::new() };
            let mut transitions = Vec::new();
            let mut decisions = Vec::new();
            if has_tasks {
                decisions = approvals::list_pending_decisions(db, run_id)?;
                (header.tasks, transitions) =
                    history::read_current_tasks(db, row.number, header.run.started_at)?;
            }
            let journal = RunJournal {
                transition_count: row.transition_count,
                last_transition_at: row.last_transition_at,
                pauses: pauses::read_pauses(db, row.number)?,
                decisions,
                ..RunJournal::new(run_id, header, transitions, row.outcome)
            };
            Ok(read(journal, &StoredOutputs { store: self, db, run: row.number, run_id }))
        })
    }
}
