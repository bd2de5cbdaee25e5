//! A daily pipeline. `daily.yaml` is the same flow as a file, and README.md has the commands.
//!
//! ```text
//! partitions ─► import[date] ─► summarize ─► publish (approval)      finally: alert
//!               wait_for_file ─► clean ─► check_quality
//! ```

mod partition;

use std::fmt::Write;
use std::fs;
use std::path::{Path, PathBuf};

use flow_runtime::{Context, Params, RunStatus, flow, task};
use serde::Deserialize;

use partition::{Partition, Totals, import_partition};

#[derive(Deserialize)]
#[serde(default)]
struct Args {
    dates: Vec<String>,
}

impl Default for Args {
    fn default() -> Self {
        Self { dates: vec!["2027-01-01".into(), "2027-01-02".into()] }
    }
}

/// Each element is the params of one call of `import_partition`.
#[task]
async fn partitions(args: Params<Args>) -> Vec<Partition> {
    args.dates.iter().map(|date| Partition { date: date.clone() }).collect()
}

/// Writes the draft that a person reviews.
#[task(depends_on = [import])]
fn summarize(import: &[Totals]) -> anyhow::Result<PathBuf> {
    let mut csv = String::from("date,orders,cents\n");
    for totals in import {
        writeln!(csv, "{},{},{}", totals.date, totals.accepted, totals.cents)?;
    }
    fs::create_dir_all("out")?;
    fs::write("out/draft.csv", csv)?;
    Ok("out/draft.csv".into())
}

#[task(depends_on = [summarize], approval)]
fn publish(#[from(summarize)] draft: &Path) -> std::io::Result<()> {
    fs::copy(draft, "out/report.csv")?;
    tracing::info!("published out/report.csv");
    Ok(())
}

/// A real alert would post this text to a chat or a pager.
#[task(when = |ctx: &Context| ctx.run_status() == RunStatus::Failed)]
fn alert(ctx: &Context) -> anyhow::Result<()> {
    let mut text = format!("The run {} failed.\n", ctx.run_id());
    // The failure of an item of `import` only repeats that of the task inside it.
    for failure in ctx.failures() {
        if let (None, Some(error)) = (failure.item, &failure.error) {
            writeln!(text, "{}: {error:#}", failure.task_id)?;
        }
    }
    fs::create_dir_all("out")?;
    Ok(fs::write("out/alert.txt", text)?)
}

flow! {
    import { calls: import_partition, for_each: partitions }
    /// Imports the orders of each date, and publishes their totals once a person has approved them.
    daily { tasks: [partitions, import, summarize, publish], finally: [alert] }
}

fn main() {
    flow_cli::main()
}
