//! Runs that are longer than one Temporal history.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use flow_runtime::{Flow, RunStatus, Runner, TaskRef, input};

use crate::support::{TestCluster, await_with_timeout, wait_until};

/// `depth` layers of `width` tasks, each of which adds one to the task above it, and then their sum.
fn build_grid(width: u32, depth: u32, calls: &Arc<AtomicU32>) -> Flow {
    let mut flow = Flow::builder();
    let mut build_column = |x| {
        (0..depth).fold(Vec::<TaskRef<u32>>::new(), |above, y| {
            let calls = calls.clone();
            vec![flow.task(format!("t{x}.{y}")).inputs(above).run(async move |above| {
                calls.fetch_add(1, Ordering::Relaxed);
                Ok(above.into_iter().sum::<u32>() + 1)
            })]
        })
    };
    let last: Vec<_> = (0..width).flat_map(&mut build_column).collect();
    flow.task("sum").inputs(last).run(async |last| Ok(last.into_iter().sum::<u32>()));
    flow.build().unwrap()
}

async fn assert_spans_histories(fixture: &TestCluster, width: u32, depth: u32) {
    let calls = Arc::default();
    let flow = build_grid(width, depth, &calls);
    (0..2).for_each(|_| fixture.spawn_worker(Runner::default(), std::slice::from_ref(&flow)));
    let report = fixture.cluster.submit(flow.run().run_id("grid")).await.unwrap().wait().await.unwrap();
    assert_eq!(report.output_by_id("sum"), Some(&(width * depth)));
    assert_eq!(calls.load(Ordering::Relaxed), width * depth);
    assert!(report.tasks().all(|task| task.attempts == 1));
    assert_continued(fixture, "grid");
}

fn assert_continued(fixture: &TestCluster, run_id: &str) {
    let history = fixture
        .server
        .run_command(&["workflow", "show", "--workflow-id", run_id, "--output", "json"])
        .unwrap();
    assert!(history.contains("continuedExecutionRunId"));
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs Temporal"]
async fn a_run_continues_in_a_new_history_and_repeats_nothing() {
    await_with_timeout(assert_spans_histories(
        &TestCluster::with_settings(false, |builder| builder.history_limit(100)).await,
        8,
        12,
    ))
    .await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs Temporal, and is long"]
async fn long_a_flow_of_10_000_tasks() {
    assert_spans_histories(&TestCluster::new().await, 2_500, 4).await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs Temporal"]
async fn retries_items_timers_and_a_cancel_carry_over() {
    let fixture = TestCluster::with_settings(false, |builder| builder.history_limit(50)).await;
    let mut flow = Flow::builder();
    let list = flow.task("list").run(async |()| Ok(vec![1, 2, 3]));
    let retried = flow.task("retried").inputs((list.each(), input::context())).retries(5);
    retried.retry_delay(Duration::from_millis(200)).run(async |(item, ctx)| match ctx.attempt() {
        ..6 => Err("not yet".into()),
        _ => Ok(item * 2),
    });
    flow.task("long_delay")
        .retries(1)
        .retry_delay(Duration::from_secs(3_600))
        .run(async |()| Err::<(), _>("no".into()));
    let last =
        flow.task("last").finally().retries(9).retry_delay(Duration::from_millis(1)).inputs(input::context());
    last.run(async |ctx| if ctx.attempt() < 10 { Err("not yet".into()) } else { Ok(()) });
    let flow = flow.build().unwrap();
    fixture.spawn_worker(Runner::default(), std::slice::from_ref(&flow));

    fixture.cluster.submit(flow.run().run_id("carried")).await.unwrap();
    wait_until(async || fixture.fetch_record("carried").await.unwrap().tasks[1].status.is_terminal()).await;
    assert_continued(&fixture, "carried");
    fixture.cluster.cancel("carried").await.unwrap();
    let report = fixture.run_to_end(flow.run().run_id("carried")).await;
    assert_eq!(
        (report.status(), report.output_by_id("retried")),
        (RunStatus::Cancelled, Some(&vec![2, 4, 6]))
    );
    let attempts: Vec<_> =
        report.items("retried").chain(report.tasks().skip(2)).map(|task| task.attempts).collect();
    assert_eq!(attempts, [6, 6, 6, 1, 10]);
}
