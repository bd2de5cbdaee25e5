//! A program with flows and a command of its own, and every command of `flow`.
//!
//! ```sh
//! cargo run -p flow-cli --example shop -- run nightly --param region=eu --run-id first
//! cargo run -p flow-cli --example shop -- report first
//! cargo run -p flow-cli --example shop -- count --flow nightly
//! ```

use std::path::PathBuf;

use flow_cli::{App, CommandContext};
use flow_runtime::{BoxError, Flow, FlowError, Params, State, flow, input, task};
use flow_store::Query;
use serde::Deserialize;

#[derive(Deserialize)]
struct Args {
    region: String,
    #[serde(default)]
    min_cents: u64,
}

/// Shared state, as a connection pool would be.
struct Ledger {
    directory: PathBuf,
}

#[task(retries = 2, retry_delay = "1s")]
async fn orders(args: Params<Args>) -> Vec<u64> {
    println!("fetching the orders of {}", args.region);
    [1_250, 480, 9_900].into_iter().filter(|cents| *cents >= args.min_cents).collect()
}

const TAX_PERCENT: u64 = 20;

#[task(for_each = orders)]
fn with_tax(orders: &u64) -> u64 {
    orders * (100 + TAX_PERCENT) / 100
}

#[task(depends_on = [with_tax])]
fn book(with_tax: &[u64], args: Params<Args>, ledger: State<Ledger>) -> std::io::Result<u64> {
    let total = with_tax.iter().sum();
    std::fs::write(ledger.directory.join("takings.txt"), format!("{} {total}\n", args.region))?;
    Ok(total)
}

flow! {
    /// Books a night's takings.
    nightly { tasks: [orders, with_tax, book] }
}

/// A flow whose tasks come from data.
fn build_export_flow(tables: &[&'static str]) -> Result<Flow, FlowError> {
    let mut flow = Flow::builder();
    flow.name("export");
    for &table in tables {
        flow.task(table).version("1").inputs(input::state::<Ledger>()).run_blocking(move |ledger| {
            Ok(std::fs::write(ledger.directory.join(format!("{table}.csv")), "id\n")?)
        });
    }
    flow.build()
}

/// Count the stored runs of a flow
#[derive(clap::Args)]
struct CountArgs {
    /// The flow's name
    #[arg(long)]
    flow: String,
}

async fn count_runs(args: CountArgs, context: &CommandContext) -> Result<(), BoxError> {
    context.service.flows.find_flow(&args.flow)?;
    let list = context.service.list_runs(Query { flow: Some(args.flow), ..Query::default() }, None)?;
    println!("{}", list.runs.len());
    Ok(())
}

fn main() -> Result<(), FlowError> {
    App::new()
        .add_flow(build_export_flow(&["customers", "products"])?)
        .add_command("count", count_runs)
        .prepare_runs(async |run| {
            let directory = std::env::var_os("SHOP_LEDGER").map_or_else(std::env::temp_dir, PathBuf::from);
            Ok(run.state(Ledger { directory }))
        })
        .main()
}
