//! `flow show`

use clap::Args;
use flow_service::OutputDetail;

use crate::args::{ClusterArgs, RunIdArg};
use crate::failure::{ExitCode, Result};
use crate::session::{PrintOptions, Session};
use crate::watch::watch_run;

#[derive(Args)]
pub struct ShowArgs {
    #[command(flatten)]
    run_id: RunIdArg,
    #[command(flatten)]
    cluster: ClusterArgs,
    /// List every task, item and error, however many there are
    #[arg(long)]
    all: bool,
    /// With --json, include every output, however large
    #[arg(long)]
    full: bool,
    /// Follow the run until it ends, and exit with the code of its result
    #[arg(long, short)]
    watch: bool,
}

impl ShowArgs {
    pub fn show_run(self, session: &Session<'_>) -> Result {
        let (run_id, location) = self.run_id.locate_run(session, self.cluster)?;
        let status =
            self.watch.then(|| watch_run(&location, &run_id).map(|record| record.run.status)).transpose()?;
        let detail = if self.full { OutputDetail::Full } else { OutputDetail::Abridged };
        session.print_stored_run(
            &location,
            &run_id,
            PrintOptions { show_all: self.all, detail, is_abandoned: false },
        )?;
        Ok(status.map_or(ExitCode::Success, ExitCode::from))
    }
}
