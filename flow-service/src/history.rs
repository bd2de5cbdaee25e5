//! Prunes the runs in a store.

use flow_store::{Prune, RunSummary};

use crate::error::Result;
use crate::service::{Service, stop_orphans};

impl Service {
    /// Removes the runs that `prune` selects and stops their orphans, unless `dry_run` is set.
    /// Returns the selected runs.
    pub fn prune_runs(&self, prune: &Prune, dry_run: bool) -> Result<Vec<RunSummary>> {
        Ok(match self.open_existing_store()? {
            Some(store) if dry_run => store.prunable(prune)?,
            Some(store) => store.prune_with(prune, |run| stop_orphans(&store, &run.run_id))?,
            None => Vec::new(),
        })
    }
}
