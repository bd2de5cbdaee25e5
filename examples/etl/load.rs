//! The two branches that write a file, and the task that joins them.

use std::fs;
use std::path::PathBuf;

use anyhow::{Context as _, Result, bail};
use flow_runtime::{Context, Params, task};

use crate::Directories;
use crate::transform::{Revenue, aggregate, validate};

fn write_output_file(directories: &Directories, name: &str, contents: &[u8]) -> Result<PathBuf> {
    let path = directories.output.join(name);
    let written = fs::create_dir_all(&directories.output).and_then(|()| fs::write(&path, contents));
    written.with_context(|| format!("cannot write {}", path.display()))?;
    Ok(path)
}

#[task(cache, depends_on = [aggregate])]
pub fn write(aggregate: &[Vec<Revenue>], directories: Params<Directories>, ctx: &Context) -> Result<String> {
    let mut writer = csv::Writer::from_writer(Vec::new());
    let mut order_count = 0;
    let mut cents = 0;
    for row in aggregate.iter().flatten() {
        writer.serialize(row)?;
        order_count += row.orders;
        cents += row.revenue_cents;
    }
    let path = write_output_file(&directories, "revenue.csv", &writer.into_inner()?)?;
    // The task runs again if this file is edited or deleted.
    ctx.record_write(&path);
    let day_count = aggregate.len();
    let units = cents / 100;
    let fraction = cents % 100;
    Ok(format!(
        "{order_count} orders over {day_count} days, worth {units}.{fraction:02}, are summed up in {}",
        path.display()
    ))
}

#[task(depends_on = [validate], when = |validate: &[String]| !validate.is_empty())]
pub fn quarantine(validate: &[String], directories: Params<Directories>) -> Result<String> {
    let path = write_output_file(&directories, "problems.txt", validate.join("\n").as_bytes())?;
    Ok(format!("{}; all {} problems are in {}", validate[0], validate.len(), path.display()))
}

/// Exactly one of the branches has run.
#[task(depends_on = [write, quarantine], rule = none_failed)]
pub async fn outcome(write: Option<&str>, quarantine: Option<&str>) -> Result<String> {
    match write {
        Some(summary) => Ok(summary.to_owned()),
        None => bail!("no report was written: {}", quarantine.unwrap_or_default()),
    }
}
