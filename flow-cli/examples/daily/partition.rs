//! The sub-flow that imports the orders of one date.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, ensure};
use flow_runtime::{Context, Params, TaskError, flow, task};
use serde::{Deserialize, Serialize};

const MAX_REJECTED_PERCENT: u64 = 20;

#[derive(Serialize, Deserialize)]
pub struct Partition {
    pub date: String,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Totals {
    pub date: String,
    pub accepted: u64,
    pub rejected: u64,
    pub cents: u64,
}

/// The sensor. Between polls it holds no slot and no core.
#[task(poll_interval = "1s", deadline = "6h")]
async fn wait_for_file(partition: Params<Partition>) -> Result<PathBuf, TaskError> {
    let path = PathBuf::from(format!("inbox/{}.csv", partition.date));
    if path.exists() { Ok(path) } else { Err(TaskError::not_ready()) }
}

/// Copies the valid rows. The content of `source` is part of the cache key, so an unchanged date is not read again.
#[task(cache, depends_on = [wait_for_file])]
fn clean(
    #[from(wait_for_file)] source: &Path,
    partition: Params<Partition>,
    ctx: &Context,
) -> anyhow::Result<Totals> {
    let text = fs::read_to_string(source).with_context(|| format!("cannot read {}", source.display()))?;
    let mut totals = Totals { date: partition.date.clone(), ..Totals::default() };
    let mut valid_rows = String::new();
    for (row, line_number) in text.lines().zip(1..).skip(1) {
        if let Some(cents) = parse_cents(row) {
            totals.accepted += 1;
            totals.cents += cents;
            valid_rows.extend([row, "\n"]);
        } else {
            totals.rejected += 1;
            tracing::warn!("rejected line {line_number}: {row}");
        }
    }
    let destination = format!("out/clean/{}.csv", partition.date);
    ctx.record_write(&destination);
    fs::create_dir_all("out/clean")?;
    fs::write(destination, valid_rows)?;
    Ok(totals)
}

/// `None` unless `row` has an order id, a product and a whole number of cents.
fn parse_cents(row: &str) -> Option<u64> {
    match row.split(',').collect::<Vec<_>>()[..] {
        [order_id, product, cents] if !order_id.is_empty() && !product.is_empty() => cents.parse().ok(),
        _ => None,
    }
}

/// The quality gate. If it fails for any date, nothing is published.
#[task(depends_on = [clean])]
async fn check_quality(#[from(clean)] totals: &Totals) -> anyhow::Result<Totals> {
    let row_count = totals.accepted + totals.rejected;
    ensure!(
        row_count > 0 && totals.rejected * 100 <= row_count * MAX_REJECTED_PERCENT,
        "{}: {} of {row_count} rows were rejected",
        totals.date,
        totals.rejected
    );
    Ok(totals.clone())
}

flow! {
    pub import_partition { tasks: [wait_for_file, clean, check_quality], output: check_quality }
}
