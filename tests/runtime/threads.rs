//! Parallel execution on real threads, and fairness to other tokio tasks.
//!
//! No assertion depends on speed: `HANG_TIMEOUT` only turns a deadlock into a failure.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Condvar, Mutex};
use std::time::{Duration, Instant};

use flow_runtime::{BoxError, Flow, Run, RunStatus, input};

use crate::support::*;

/// A barrier for two threads. Unlike `std::sync::Barrier`, it has a timeout.
#[derive(Default)]
struct PairBarrier {
    arrival_count: Mutex<usize>,
    arrival: Condvar,
}

impl PairBarrier {
    /// Blocks the thread, without awaiting, until two tasks have called this method.
    fn wait_for_both(&self) -> Result<(), BoxError> {
        let mut count = self.arrival_count.lock().unwrap();
        *count += 1;
        self.arrival.notify_all();
        let (_count, result) =
            self.arrival.wait_timeout_while(count, HANG_TIMEOUT, |count| *count < 2).unwrap();
        if result.timed_out() { Err("the other task did not reach the barrier".into()) } else { Ok(()) }
    }
}

/// Builds a chain of `edge_count + 1` no-op tasks, then two tasks that complete only in parallel.
fn build_barrier_run(edge_count: u32, blocking: bool) -> Run {
    let barrier = Arc::new(PairBarrier::default());
    let mut flow = Flow::builder();
    (0..edge_count).for_each(|index| _ = flow.edge(index.to_string(), (index + 1).to_string()));
    (0..=edge_count).for_each(|index| _ = flow.task(index).run(async |()| Ok(())));
    for id in ["left", "right"] {
        let task = flow.task(id).depends_on(edge_count.to_string());
        let barrier = barrier.clone();
        if blocking {
            task.run_blocking(move |()| barrier.wait_for_both());
        } else {
            task.run(async move |()| barrier.wait_for_both());
        }
    }
    build_run(flow).cpu_cores(2)
}

async fn assert_parallel_when_awaited_started_or_spawned(edge_count: u32) {
    let awaited = build_barrier_run(edge_count, false).await;
    let started = build_barrier_run(edge_count, false).start().unwrap().await;
    let spawned = tokio::spawn(build_barrier_run(edge_count, false)).await.unwrap();
    for result in [awaited, started, spawned] {
        assert_eq!(result.unwrap().status(), RunStatus::Completed);
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn two_async_tasks_that_never_await_run_in_parallel() {
    assert_parallel_when_awaited_started_or_spawned(0).await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn two_async_tasks_run_in_parallel_after_a_long_chain_of_no_op_tasks() {
    for _ in 0..10 {
        assert_parallel_when_awaited_started_or_spawned(500).await;
    }
}

#[tokio::test]
async fn blocking_tasks_run_in_parallel_even_on_a_current_thread_runtime() {
    assert_eq!(build_barrier_run(1, true).await.unwrap().status(), RunStatus::Completed);
}

#[tokio::test(start_paused = true)]
async fn a_million_no_op_tasks_starve_neither_timers_nor_other_tasks_nor_a_cancel() {
    const ITEM_COUNT: usize = 1_000_000;
    let completed_count = Arc::new(AtomicUsize::new(0));
    let mut flow = Flow::builder();
    let list = flow.task("list").run(async |()| Ok(vec![(); ITEM_COUNT]));
    flow.task("each")
        .inputs((list.each(), input::state::<Arc<AtomicUsize>>()))
        .run(async |((), completed_count)| Ok(completed_count.fetch_add(1, SeqCst)));
    let run = build_run(flow).state(completed_count.clone()).start().unwrap();

    while completed_count.load(SeqCst) == 0 {
        tokio::task::yield_now().await;
    }
    let timer = tokio::spawn(tokio::time::sleep(secs(1)));
    // The timer must be registered before the clock advances, so that only the time driver can fire it.
    tokio::task::yield_now().await;
    tokio::time::advance(secs(2)).await;
    timer.await.unwrap();
    assert!(run.cancel(), "the run ended before the timer task was polled");
    assert_eq!(await_report_within(HANG_TIMEOUT, run).await.status(), RunStatus::Cancelled);
    assert!(completed_count.load(SeqCst) < ITEM_COUNT);
}

#[tokio::test]
async fn a_task_that_never_awaits_still_sees_its_timeout() {
    let mut flow = Flow::builder();
    flow.task("busy").timeout(Duration::from_millis(1)).inputs(input::context()).run(async |ctx| {
        let start_time = Instant::now();
        while start_time.elapsed() < HANG_TIMEOUT {
            ctx.check_cancel()?;
        }
        Err::<(), _>("`check_cancel` did not report the timeout".into())
    });
    assert_eq!(await_report(build_run(flow)).await.format_error("busy"), "timed out after 1ms");
}
