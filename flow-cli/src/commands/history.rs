//! `flow runs` and `flow prune`

use std::time::{Duration, SystemTime};

use bytesize::ByteSize;
use clap::Args;
use flow_core::model::parse_duration;
use flow_core::model::time::format_short_duration;
use flow_core::view::format_count;
use flow_runtime::RunStatus;
use flow_service::record::format_run_label;
use flow_service::{ListedRun, RunParams};
use flow_store::{Prune, Query, RunSummary};
use serde_json::json;

use crate::args::parse_choice;
use crate::failure::Result;
use crate::params_text::{Widths, format_params};
use crate::session::Session;
use crate::text::{TERMINAL_STYLE, get_label_style, sanitize_line};

/// The values of `--status`, each with the run's `status` and `interrupted`.
const STATUS_CHOICES: &[(&str, (RunStatus, bool))] = &[
    ("running", (RunStatus::Running, false)),
    ("interrupted", (RunStatus::Running, true)),
    ("completed", (RunStatus::Completed, false)),
    ("failed", (RunStatus::Failed, false)),
    ("cancelled", (RunStatus::Cancelled, false)),
];

#[derive(Args)]
pub struct RunsArgs {
    /// Only the runs of this flow
    #[arg(long, value_name = "NAME")]
    flow: Option<String>,
    /// Only the runs with this status
    #[arg(long, value_parser = parse_choice(STATUS_CHOICES))]
    status: Option<(RunStatus, bool)>,
    /// Only the runs that have a task with this tag
    #[arg(long)]
    tag: Option<String>,
    /// Only the runs that started at most this long ago: 12h, 7d
    #[arg(long, value_name = "TIME", value_parser = parse_age)]
    since: Option<Duration>,
    /// Only this many, the newest
    #[arg(long, value_name = "N")]
    limit: Option<usize>,
}

#[derive(Args)]
pub struct PruneArgs {
    /// Remove the runs that ended longer ago than this: 12h, 7d
    #[arg(long, value_name = "TIME", value_parser = parse_age, default_value = "30d")]
    older_than: Duration,
    /// Keep this many of the newest runs of each flow, however old
    #[arg(long, value_name = "N", default_value_t = 0)]
    keep_last: usize,
    /// Only the runs of this flow
    #[arg(long, value_name = "NAME")]
    flow: Option<String>,
    /// Also the runs that could still be resumed: failed, cancelled and interrupted ones
    #[arg(long)]
    unfinished: bool,
    /// List what would be removed, and remove nothing
    #[arg(long)]
    dry_run: bool,
}

impl RunsArgs {
    pub fn list_runs(self, session: &Session<'_>) -> Result {
        let Self { flow, status, tag, since, limit } = self;
        let (status, interrupted) = status.unzip();
        let since = since.and_then(|age| SystemTime::now().checked_sub(age));
        let list =
            session.service.list_runs(Query { flow, status, tag, since, limit, until: None }, interrupted)?;
        let format_row = |ListedRun { run, params, .. }: &ListedRun| {
            let params = match params {
                RunParams::Shown(params) => format_params(params, Widths::TABLE),
                RunParams::Omitted(omitted) => format!("({})", ByteSize(omitted.size)),
            };
            create_row(run, params)
        };
        session.output.print_result(&list, || match list.runs.is_empty() {
            true => "no runs".to_owned(),
            false => format_table(list.runs.iter().map(format_row).collect()),
        })
    }
}

impl PruneArgs {
    pub fn prune_runs(self, session: &Session<'_>) -> Result {
        let Self { older_than, keep_last, flow, unfinished, dry_run } = self;
        let runs = session.service.prune_runs(&Prune { older_than, keep_last, flow, unfinished }, dry_run)?;
        session.output.print_result(json!({ "runs": runs, "dry_run": dry_run }), || {
            let rows = runs.iter().map(|run| create_row(run, String::new())).collect();
            let table = if runs.is_empty() { String::new() } else { format_table(rows) + "\n" };
            let verb = if dry_run { "would remove" } else { "removed" };
            format!("{table}{verb} {}", format_count(runs.len(), "run"))
        })
    }
}

fn create_row(run: &RunSummary, params: String) -> [String; 6] {
    let label = format_run_label(run);
    [
        sanitize_line(&run.run_id),
        sanitize_line(&run.flow),
        get_label_style(&label).apply_to(&label).to_string(),
        humantime::format_rfc3339_seconds(run.started_at).to_string(),
        format_short_duration(run.duration),
        params,
    ]
}

fn format_table(mut rows: Vec<[String; 6]>) -> String {
    let params_heading = if rows.iter().all(|[.., params]| params.is_empty()) { "" } else { "PARAMS" };
    rows.insert(0, ["RUN", "FLOW", "STATUS", "STARTED", "TOOK", params_heading].map(str::to_owned));
    TERMINAL_STYLE.align_columns(&rows).join("\n")
}

/// Requires a unit, since a bare number is as likely to mean days as seconds. Zero is unambiguous.
fn parse_age(text: &str) -> std::result::Result<Duration, String> {
    if text.parse::<f64>().is_ok_and(|number| number != 0.0) {
        return Err(format!(
            "add a unit, such as `{text}d` for days, `{text}h` for hours or `{text}s` for seconds"
        ));
    }
    parse_duration(text)
}
