//! A nightly sales report from CSV files.
//!
//! ```text
//! eu ───┐                       ┌─ clean ─► days ─► aggregate (per day) ─► write ─┐
//! us ───┼─ 2 of 3 ─► orders ─► validate                                           ├─► outcome
//! asia ─┘            products ──┘└─ not clean ─► quarantine ──────────────────────┘
//! ```
//!
//! Run it with `cargo run --example etl [INPUT_DIRECTORY [OUTPUT_DIRECTORY]]`. A second run takes its
//! results from the cache, which is in the output directory. After an edit to a CSV file or to the code,
//! only the affected tasks run, and the report names the cause.
//!
//! Also try a copy of `examples/etl/data` with one region's file removed, or with an order for an
//! unknown product.

mod extract;
mod load;
mod table;
mod transform;

use std::path::PathBuf;

use flow_runtime::{Run, flow};
use flow_store::{Store, StoreError};
use serde::{Deserialize, Serialize};

/// The parameters of a run.
#[derive(Serialize, Deserialize)]
pub struct Directories {
    input: PathBuf,
    output: PathBuf,
}

flow! {
    /// Turns each region's orders into revenue by day and category.
    sales {
        tasks: [
            extract::eu, extract::us, extract::asia, extract::products,
            transform::orders, transform::validate, transform::days, transform::aggregate,
            load::write, load::quarantine, load::outcome,
        ],
    }
}

fn create_run(directories: Directories) -> Result<Run, StoreError> {
    let store = Store::open(directories.output.join(".flow"))?;
    Ok(sales().run().journal(store).params(directories))
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let root = PathBuf::from(env!("CARGO_MANIFEST_DIR"));
    let mut arguments = std::env::args_os().skip(1).map(PathBuf::from);
    let input = arguments.next().unwrap_or_else(|| root.join("examples/etl/data"));
    let output = arguments.next().unwrap_or_else(|| root.join("target/etl"));

    let report = create_run(Directories { input, output })?.await?;

    println!("{report}\n");
    if let Some(outcome) = report.output::<load::outcome>() {
        println!("{outcome}");
    }
    for region in report.task::<transform::orders>().iter().flat_map(|orders| &orders.left_out) {
        println!("The orders of `{region}` are not in it.");
    }
    Ok(())
}

#[cfg(test)]
mod tests;
