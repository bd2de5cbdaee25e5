//! Survives `kill -9`. Kill the process and restart it: the run resumes with the remaining parts.
//!
//! Run it with `cargo run --example durable [RUN_ID]`. A run id that has completed runs nothing.

use std::time::Duration;

use flow_runtime::{Context, flow, task};
use flow_store::Store;

#[task]
async fn parts() -> Vec<u64> {
    (1..=10).collect()
}

#[task(for_each = parts)]
async fn upload(parts: &u64, ctx: &Context) -> u64 {
    // An interrupted attempt runs again. The key is stable, so a server can deduplicate the upload.
    println!("uploading part {parts} as {}", ctx.idempotency_key());
    tokio::time::sleep(Duration::from_millis(500)).await;
    parts * 100
}

#[task(depends_on = [upload])]
async fn total(upload: &[u64]) -> u64 {
    upload.iter().sum()
}

flow! { backup { tasks: [parts, upload, total] } }

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let run_id = std::env::args().nth(1).unwrap_or_else(|| "monday".to_owned());
    let report = backup().run().journal(Store::open(".flow")?).run_id(run_id).max_concurrency(1).await?;
    println!("{report}");
    Ok(())
}
