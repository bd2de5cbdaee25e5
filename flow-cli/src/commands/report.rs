//! `flow report`

use std::fs::{File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use clap::Args;
use serde_json::json;

use crate::args::{ClusterArgs, RunIdArg};
use crate::failure::{Failure, Result};
use crate::session::Session;
use crate::text::sanitize_line;

#[derive(Args)]
pub struct ReportArgs {
    #[command(flatten)]
    run_id: RunIdArg,
    #[command(flatten)]
    cluster: ClusterArgs,
    /// Where to write the page, or `-` for stdout [default: report-RUN_ID.html]
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
}

impl ReportArgs {
    pub fn write_report(self, session: &Session<'_>) -> Result {
        let (run_id, location) = self.run_id.locate_run(session, self.cluster)?;
        let page = location.render_report(&run_id)?;
        let path = self.output.unwrap_or_else(|| get_default_path(&run_id));
        if path == Path::new("-") {
            return session.output.print_result(json!({ "run_id": run_id, "html": page }), || page);
        }
        let path_text = path.display().to_string();
        write_private_file(&path, &page)
            .map_err(|error| Failure::invalid_input(format!("cannot write {path_text}: {error}")))?;
        session
            .output
            .print_result(json!({ "run_id": run_id, "path": path_text }), || sanitize_line(&path_text))
    }
}

/// The page holds params, outputs and logs, so like the store it is readable only by its owner.
fn write_private_file(path: &Path, page: &str) -> io::Result<()> {
    const MODE: u32 = 0o600;
    let mut file = File::options().write(true).create(true).truncate(false).mode(MODE).open(path)?;
    // A device or a FIFO keeps its mode.
    if file.metadata()?.is_file() {
        file.set_permissions(Permissions::from_mode(MODE))?;
        file.set_len(0)?;
    }
    file.write_all(page.as_bytes())
}

/// A run id is arbitrary text, and the path must stay in the working directory.
fn get_default_path(run_id: &str) -> PathBuf {
    let sanitize = |c: char| if c.is_alphanumeric() || matches!(c, '-' | '.') { c } else { '_' };
    let name: String = run_id.chars().map(sanitize).collect();
    format!("report-{}.html", &name[..name.floor_char_boundary(200)]).into()
}
