//! The runs in a store: the document of `runs --json`.

use flow_core::model::ExactJson;
use flow_runtime::RunStatus;
use flow_store::internal::ListedParams;
use flow_store::{Query, RunSummary};
use serde::Serialize;

use super::params::mask_params;
use super::run::Omitted;
use crate::config::run_config::RunConfig;
use crate::error::Result;
use crate::service::Service;

/// The size in bytes above which a list omits a run's params.
const MAX_PARAMS_SIZE: u16 = 4 << 10;

/// Runs, newest first.
#[derive(Debug, Default, Serialize)]
#[non_exhaustive]
pub struct RunList {
    /// The runs.
    pub runs: Vec<ListedRun>,
}

/// A run in a [`RunList`].
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct ListedRun {
    /// The run's summary.
    #[serde(flatten)]
    pub run: RunSummary,
    /// The run's params.
    #[serde(flatten)]
    pub params: RunParams,
}

/// The params of a [`ListedRun`].
#[derive(Debug, Serialize)]
pub enum RunParams {
    /// The params, with secrets masked.
    #[serde(rename = "params")]
    Shown(ExactJson),
    /// The params exceed 4 KiB. The run's own document has them.
    #[serde(rename = "params_omitted")]
    Omitted(Omitted),
}

impl From<ListedParams> for RunParams {
    fn from(listed: ListedParams) -> Self {
        match listed {
            ListedParams::Loaded { params, extra } => {
                Self::Shown(mask_params(params, &RunConfig::parse_secret_params(&extra)))
            }
            ListedParams::TooLarge(size) => Self::Omitted(Omitted { size }),
        }
    }
}

impl Service {
    /// The runs that match `query`, newest first. If `interrupted` is set, only those whose field
    /// [`RunSummary::interrupted`] has that value.
    pub fn list_runs(&self, mut query: Query, interrupted: Option<bool>) -> Result<RunList> {
        let Some(store) = self.open_existing_store()? else { return Ok(RunList::default()) };
        // A query cannot distinguish live from interrupted runs, so their limit applies after the filter.
        let is_unfinished = query.status.is_none_or(|status| status == RunStatus::Running);
        let limit = query.limit.take_if(|_| is_unfinished && interrupted.is_some());
        let runs = store
            .list_runs_with_params(&query, MAX_PARAMS_SIZE)?
            .into_iter()
            .filter(|(run, _)| interrupted.is_none_or(|expected| run.interrupted == expected))
            .take(limit.unwrap_or(usize::MAX))
            .map(|(run, params)| ListedRun { run, params: params.into() });
        Ok(RunList { runs: runs.collect() })
    }
}
