//! Cores, memory and a pool limit two runs to the capacity of one machine.
//!
//! Run it with `cargo run --example resources`.

use std::time::Duration;

use flow_runtime::{Context, RunError, Runner, WaitedFor, flow, task};

#[task]
async fn tables() -> Vec<String> {
    ["orders", "users", "stock", "refunds"].map(String::from).to_vec()
}

/// The database accepts two concurrent queries, across all runs.
#[task(for_each = tables, pools = [db], estimate = "50ms")]
async fn dump(tables: &str) -> usize {
    tokio::time::sleep(Duration::from_millis(50)).await;
    tables.len() * 1_000
}

/// Starts one thread per granted core.
#[task(depends_on = [dump], cpu_cores = 2, memory_mb = 512, estimate = "10ms")]
fn compress(dump: &[usize], ctx: &Context) -> usize {
    std::thread::scope(|scope| {
        let chunks = dump.chunks(dump.len().div_ceil(ctx.cpu_cores()));
        let threads: Vec<_> = chunks.map(|chunk| scope.spawn(|| chunk.iter().sum::<usize>() / 4)).collect();
        threads.into_iter().map(|thread| thread.join().expect("adding does not panic")).sum()
    })
}

flow! {
    backup { tasks: [tables, dump, compress], pools: [db = 2] }
}

#[tokio::main]
async fn main() -> Result<(), RunError> {
    let runner = Runner::builder().cpu_cores(2).memory_mb(1024).build();
    let first = runner.run(&backup()).run_id("first").start()?;
    let second = runner.run(&backup()).run_id("second").start()?;
    for report in [first.await?, second.await?] {
        let waits = report.items("dump").flat_map(|item| item.waits);
        let pool_waits = waits.filter(|wait| matches!(wait.on, WaitedFor::Pool(_))).map(|wait| wait.duration);
        println!(
            "{report}\nthe longest wait for the database: {:.0?}\n",
            pool_waits.max().unwrap_or_default()
        );
    }
    Ok(())
}
