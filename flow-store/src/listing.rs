//! Lists runs together with their params.

use flow_core::model::ExactJson;
use flow_core::model::journal::StoredParams;
use rusqlite::Row;

use crate::columns::read_json;
use crate::error::{Result, StoreError};
use crate::outputs::PARAMS_TRANSITION;
use crate::query::{Query, RunSummary, SUMMARY_COLUMN_COUNT};
use crate::store::Store;

/// The params of a listed run.
pub enum ListedParams {
    /// The params were within the size limit.
    Loaded {
        /// `null` if the run has none.
        params: ExactJson,
        /// The JSON text of the run's `extra`, or `null` if the run has no params.
        extra: String,
    },
    /// The size in bytes of params that exceed the limit.
    TooLarge(u64),
}

impl Store {
    /// As [`Store::runs`], with each run's params if their JSON has at most `max_size` bytes.
    ///
    /// # Errors
    /// If the store cannot be read.
    #[doc(hidden)]
    pub fn list_runs_with_params(
        &self,
        query: &Query,
        max_size: u16,
    ) -> Result<Vec<(RunSummary, ListedParams)>, StoreError> {
        // `octet_length` does not load the value. The exact form of small params has one chunk.
        let is_small = format!("octet_length(params) <= {max_size}");
        let columns = format!(
            ", octet_length(params), CASE WHEN {is_small} THEN params END, CASE WHEN {is_small} THEN extra END,
             CASE WHEN {is_small} THEN (SELECT CAST(chunk AS TEXT) FROM outputs
                                        WHERE outputs.run = runs.run AND transition = {}) END",
            PARAMS_TRANSITION.cast_signed()
        );
        self.select_runs(query, &columns, parse_params)
    }
}

fn parse_params(row: &Row<'_>) -> Result<ListedParams> {
    let [size_column, view_column, extra_column, exact_column] =
        std::array::from_fn(|offset| SUMMARY_COLUMN_COUNT + offset);
    Ok(match (row.get::<_, Option<u32>>(size_column)?, row.get(extra_column)?) {
        (None, _) => ListedParams::Loaded { params: ExactJson::Null, extra: "null".to_owned() },
        (Some(size), None) => ListedParams::TooLarge(size.into()),
        (Some(_), Some(extra)) => {
            let stored = StoredParams { view: read_json(row, view_column)?, exact: row.get(exact_column)? };
            ListedParams::Loaded { params: stored.to_exact_json()?, extra }
        }
    })
}
