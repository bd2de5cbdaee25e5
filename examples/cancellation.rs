//! Cancels a run part-way. The running task stops cleanly, and `finally` still runs.
//!
//! Run it with `cargo run --example cancellation`.

use std::time::Duration;

use flow_runtime::{Cancelled, Context, RunError, TaskStatus, flow, task};

#[task(cancel_grace = "5s")]
async fn copy(ctx: &Context) -> Result<u32, Cancelled> {
    for batch in 0..1_000 {
        tokio::select! {
            () = tokio::time::sleep(Duration::from_millis(20)) => {}
            () = ctx.cancelled() => {
                println!("  copy: rolling back batch {batch}");
                return Err(Cancelled);
            }
        }
    }
    Ok(1_000)
}

#[task(depends_on = [copy])]
async fn publish(copy: &u32) {
    println!("  publish: {copy} batches");
}

#[task(timeout = "10s")]
async fn unlock() {
    println!("  unlock: the table is free again");
}

flow! {
    migrate { tasks: [copy, publish], finally: [unlock] }
}

#[tokio::main]
async fn main() -> Result<(), RunError> {
    let run = migrate().run().start()?;
    let mut events = run.events();
    while let Some(event) = events.next().await {
        println!("{event}");
        if event.task_id == "copy" && event.status == TaskStatus::Running {
            tokio::time::sleep(Duration::from_millis(70)).await;
            run.cancel();
        }
    }
    println!("\n{}", run.await.or_else(RunError::into_report)?);
    Ok(())
}
