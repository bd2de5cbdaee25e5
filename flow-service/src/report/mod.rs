//! Renders a run as a self-contained HTML page.
//!
//! The page embeds the run as JSON, and the scripts render its strings as text nodes, never as markup.

use std::collections::BTreeMap;
use std::io;
use std::time::SystemTime;

use flow_core::model::ExactJson;
use flow_core::view::{get_record_label, get_task_label};
use flow_files::RunFolder;
use flow_runtime::{Decision, TaskStatus, Wait};
use flow_store::{AttemptRecord, RunRecord, RunSummary, TaskRecord};
use serde::Serialize;

use crate::document::params::get_shown_params;
use crate::logs::{LogExcerpt, LogFilter};
use crate::record::{find_end_time, format_run_label, iter_units, measure_elapsed};

const MAX_LOG_BYTES: u64 = 32 << 10;
const MAX_TOTAL_LOG_BYTES: u64 = 16 << 20;
const MAX_OUTPUT_BYTES: usize = 2 << 10;

const PAGE: &str = include_str!("page.html");
const STYLE: &str = include_str!("style.css");
const SCRIPT: &str = concat!(
    include_str!("model.js"),
    include_str!("graph.js"),
    include_str!("timeline.js"),
    include_str!("resources.js"),
    include_str!("details.js"),
    include_str!("page.js"),
);

/// Times are in seconds from the start of the run.
#[derive(Serialize)]
struct PageData<'a> {
    #[serde(flatten)]
    run: &'a RunSummary,
    label: String,
    until: f64,
    /// As text, since JavaScript would round a number.
    params: Option<String>,
    missed_deadline: bool,
    critical_path: &'a [String],
    units: Vec<Unit<'a>>,
}

/// A task, or an item of one, which has none of the fields from `title` on.
#[derive(Default, Serialize)]
struct Unit<'a> {
    task_id: &'a str,
    item: Option<u32>,
    item_name: Option<&'a str>,
    label: &'static str,
    output: Option<&'a str>,
    error: Option<&'a str>,
    root_cause: Option<&'a str>,
    tolerated: bool,
    decision: Option<&'a Decision>,
    causes: &'a [String],
    left_out: &'a [String],
    waits: &'a [Wait],
    spans: Vec<Span<'a>>,
    logs: Vec<LogExcerpt>,
    title: &'a str,
    description: &'a str,
    tag: &'a str,
    dependencies: &'a [String],
    resources: Option<&'a BTreeMap<String, u64>>,
    within: Option<&'a str>,
    finally: bool,
}

/// An attempt.
#[derive(Serialize)]
struct Span<'a> {
    from: f64,
    to: f64,
    label: &'static str,
    error: Option<&'a str>,
    polls: bool,
}

/// The record's outputs must have been through [`truncate_output`]. Logs are read from `run_directory`.
pub fn render_page(record: &RunRecord, run_directory: Option<&RunFolder>) -> io::Result<String> {
    let RunRecord { run, missed_deadline, critical_path, .. } = record;
    let until = find_end_time(record);
    let params = get_shown_params(record);
    let has_params = params != ExactJson::Null && params.as_object().is_none_or(|fields| !fields.is_empty());
    let mut units: Vec<_> = iter_units(record).map(|task| (task, create_unit(run, task, until))).collect();
    if let Some(run_directory) = run_directory {
        add_logs(&mut units, run_directory)?;
    }
    let data = PageData {
        run,
        label: format_run_label(run),
        until: measure_elapsed(run.started_at, until).as_secs_f64(),
        params: has_params.then(|| serde_json::to_string_pretty(&params)).transpose()?,
        missed_deadline: *missed_deadline,
        critical_path,
        units: units.into_iter().map(|(_, unit)| unit).collect(),
    };
    // Only a `<` can end a script element early.
    let data = serde_json::to_string(&data)?.replace('<', "\\u003c");
    let page = PAGE.replacen("/* style */", STYLE, 1).replacen("/* script */", SCRIPT, 1);
    Ok(page.replacen("/* run */", &data, 1))
}

fn create_unit<'a>(run: &RunSummary, task: &'a TaskRecord, until: SystemTime) -> Unit<'a> {
    let to_seconds = |time| measure_elapsed(run.started_at, time).as_secs_f64();
    let create_span = |attempt: &'a AttemptRecord| Span {
        from: to_seconds(attempt.started_at),
        to: to_seconds(attempt.ended_at.unwrap_or(until)),
        label: get_task_label(attempt.status, attempt.reason, run.interrupted),
        error: attempt.error.as_deref(),
        polls: attempt.polls,
    };
    let definition = task.info.as_ref().map(|info| Unit {
        title: &info.meta.name,
        description: &info.meta.description,
        tag: &info.meta.tag,
        dependencies: &info.meta.dependencies,
        resources: Some(&info.resources),
        within: info.within.as_deref(),
        finally: info.finally,
        ..Unit::default()
    });
    Unit {
        task_id: &task.task_id,
        item: task.item,
        item_name: task.item_name.as_deref(),
        label: get_record_label(task, run.interrupted),
        output: task.output.as_str(),
        error: task.error.as_deref(),
        root_cause: task.root_cause.as_deref(),
        tolerated: task.tolerated,
        decision: task.decision.as_ref(),
        causes: &task.causes,
        left_out: &task.left_out,
        waits: &task.waits,
        spans: task.attempt_history.iter().map(create_span).collect(),
        ..definition.unwrap_or_default()
    }
}

/// The start of an output, as the text that the page shows.
pub fn truncate_output(output: ExactJson) -> ExactJson {
    if output == ExactJson::Null {
        return output;
    }
    let mut buffer = io::Cursor::new([0; MAX_OUTPUT_BYTES]);
    let fits = serde_json::to_writer_pretty(&mut buffer, &output).is_ok();
    // The buffer may end inside a UTF-8 sequence.
    let prefix = buffer.get_ref()[..buffer.position() as usize].utf8_chunks().next();
    let suffix = if fits { "" } else { "\n… (`flow output` prints all of it)" };
    format!("{}{suffix}", prefix.map_or("", |chunk| chunk.valid())).as_str().into()
}

/// Divides `MAX_TOTAL_LOG_BYTES` among the logs of failed tasks, and the remainder among the others.
fn add_logs<'a>(units: &mut [(&'a TaskRecord, Unit<'a>)], run_directory: &RunFolder) -> io::Result<()> {
    let mut remaining_bytes = MAX_TOTAL_LOG_BYTES;
    let (failed, others) =
        units.iter_mut().partition::<Vec<_>, _>(|(task, _)| task.status == TaskStatus::Failed);
    for group in [failed, others] {
        let logs: Vec<_> =
            group.iter().map(|(task, _)| LogFilter::default().find_logs([*task], run_directory)).collect();
        let max_bytes = MAX_LOG_BYTES.min(remaining_bytes / logs.iter().flatten().count().max(1) as u64);
        for ((_, unit), logs) in group.into_iter().zip(logs) {
            for log in logs {
                let mut excerpt = log.read_tail(max_bytes)?;
                excerpt.text = console::strip_ansi_codes(&excerpt.text).into_owned();
                remaining_bytes -= log.size.min(max_bytes);
                unit.logs.push(excerpt);
            }
        }
    }
    Ok(())
}
