//! `--dry-run` of `flow run` and `flow resume`

use flow_service::{PreparedDryRun, StartOptions};
use tokio::runtime::Runtime;

use crate::failure::Result;
use crate::output::{print_warning, print_warnings};
use crate::session::Session;
use crate::text::sanitize_text;

pub fn print_dry_run(session: &Session<'_>, prepared: &PreparedDryRun, options: &StartOptions) -> Result {
    let loaded = prepared.get_loaded_flow();
    print_warnings(&loaded.warnings);
    let runtime = Runtime::new()?;
    let dry_run = prepared.predict_run(session.call_prepare_hook(&runtime, loaded.create_run())?, options)?;
    if let Some(changed) = &dry_run.changed {
        print_warning(&format!(
            "the resume would stop, because {changed}. These are the actions of `--on-change rerun`"
        ));
    }
    session.output.print_result(&dry_run, || sanitize_text(&dry_run.to_string()))
}
