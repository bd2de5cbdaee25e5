//! `flow cancel`

use clap::Args;
use flow_runtime::RunStatus;
use flow_service::record::format_run_label;
use serde_json::json;

use crate::args::{ClusterArgs, RunIdArg};
use crate::failure::Result;
use crate::session::Session;
use crate::text::sanitize_line;

#[derive(Args)]
pub struct CancelArgs {
    #[command(flatten)]
    run_id: RunIdArg,
    #[command(flatten)]
    cluster: ClusterArgs,
    /// Return once the request is delivered
    #[arg(long)]
    no_wait: bool,
}

impl CancelArgs {
    pub fn cancel_run(self, session: &Session<'_>) -> Result {
        let (run_id, location) = self.run_id.locate_run(session, self.cluster)?;
        let (status, interrupted, label) = match location.cancel_run(&run_id, !self.no_wait)? {
            Some(run) => (run.status, run.interrupted, format_run_label(&run)),
            None => (RunStatus::Running, false, "asked to stop".to_owned()),
        };
        let document = json!({ "run_id": run_id, "status": status, "interrupted": interrupted });
        session.output.print_result(document, || sanitize_line(&format!("run {run_id}: {label}")))
    }
}
