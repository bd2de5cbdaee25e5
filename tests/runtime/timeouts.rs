//! The time limits of an attempt, of a task and of a run.

use std::sync::Arc;

use flow_runtime::{Context, Flow, RunStatus, TaskStatus, flow, input, task};
use tokio::sync::{Semaphore, mpsc};

use crate::support::*;

#[task(timeout = "5s", retries = 1, retry_delay = "10s", cancel_grace = "1s", priority = 1)]
async fn hangs_once(ctx: &Context) {
    sleep_secs(if ctx.attempt() == 1 { 100 } else { 1 }).await;
}

#[task]
async fn unrelated() {
    sleep_secs(2).await;
}

flow! { one_slot { tasks: [hangs_once, unrelated] } }

#[task(deadline = "10s", timeout = "7s", retries = 9, depends_on = [unrelated])]
async fn overdue() {
    sleep_secs(100).await;
}

flow! { late { tasks: [unrelated, overdue] } }

#[tokio::test(start_paused = true)]
async fn with_one_slot_a_timed_out_task_is_retried_and_frees_the_slot_meanwhile() {
    let report = await_report(one_slot().run().max_concurrency(1)).await;
    assert_eq!(
        report.format_history("hangs_once"),
        "running 0, cancelling 5, timed out 6, pending 6, running 16, completed 17"
    );
    assert_eq!(report.get_start_times("unrelated"), [6]);
}

#[tokio::test(start_paused = true)]
async fn a_task_without_a_context_is_dropped_at_its_timeout() {
    let mut flow = Flow::builder();
    flow.task("a").timeout(secs(5)).complete_after(100);
    let report = await_report(build_run(flow)).await;
    assert_eq!(report.format_history("a"), "running 0, cancelling 5, timed out 5");
    assert_eq!((&*report.format_error("a"), report.status()), ("timed out after 5s", RunStatus::Failed));
}

#[tokio::test(start_paused = true)]
async fn an_output_returned_after_the_timeout_is_discarded() {
    let mut flow = Flow::builder();
    let partial = flow.task("partial").timeout(secs(5)).return_after_cancel(1);
    flow.task("reader").depends_on(partial).complete_after(1);
    let report = await_report(build_run(flow)).await;
    assert_eq!(report.format_outcomes(), "partial timed out, reader upstream failed");
    assert_eq!(report.output_of(partial), None);
}

#[tokio::test(start_paused = true)]
async fn time_spent_waiting_does_not_count_against_a_limit() {
    let mut flow = Flow::builder();
    flow.task("first").complete_after(100);
    flow.task("second").timeout(secs(5)).deadline(secs(5)).complete_after(4);
    assert_eq!(
        await_report(build_run(flow).max_concurrency(1)).await.format_history("second"),
        "running 100, completed 104"
    );
}

#[tokio::test(start_paused = true)]
async fn a_deadline_covers_all_attempts_from_the_first() {
    let report = await_report(late().run()).await;
    assert_eq!((report.get_start_times("overdue"), report.duration()), (vec![2, 10], secs(12)));
    assert_eq!(report.format_error("overdue"), "missed its deadline of 10s");
}

#[tokio::test(start_paused = true)]
async fn no_retry_is_scheduled_past_the_deadline() {
    let mut flow = Flow::builder();
    flow.task("a").retries(9).retry_delay(secs(4)).deadline(secs(10)).fail_after(0);
    let report = await_report(build_run(flow)).await;
    assert_eq!((report.get_start_times("a"), report.duration()), (vec![0, 4, 8], secs(8)));
    assert_eq!(report.format_error("a"), "boom");
}

#[tokio::test(start_paused = true)]
async fn a_retry_that_gets_its_slot_after_the_deadline_runs_no_code() {
    let mut flow = Flow::builder();
    flow.task("a")
        .retries(1)
        .deadline(secs(10))
        .inputs(input::context())
        .run(async |ctx| Err::<(), _>(format!("attempt {}", ctx.attempt()).into()));
    flow.task("slot_holder").complete_after(20);
    assert_eq!(
        await_report(build_run(flow).max_concurrency(1)).await.format_error("a"),
        "missed its deadline of 10s"
    );
}

#[tokio::test(start_paused = true)]
async fn at_the_runs_deadline_tasks_are_cancelled_nothing_starts_and_finally_completes() {
    let mut flow = Flow::builder();
    flow.task("running").retries(3).return_after_cancel(2);
    flow.task("queued").complete_after(1);
    flow.task("cleanup").finally().complete_after(30);
    let report = await_report(build_run(flow).max_concurrency(1).deadline(secs(5))).await;
    assert_eq!(report.format_history("running"), "running 0, cancelling 5, cancelled 7");
    assert_eq!(report.format_history("queued"), "cancelled 5");
    assert_eq!(report.format_history("cleanup"), "running 7, completed 37");
    assert_eq!((report.status(), report.missed_deadline()), (RunStatus::Failed, true));
}

#[tokio::test(start_paused = true)]
async fn limits_that_are_met_do_not_delay_the_run() {
    let mut flow = Flow::builder();
    flow.task("a").timeout(std::time::Duration::MAX).deadline(secs(500)).complete_after(1);
    let start_time = tokio::time::Instant::now();
    let report = build_run(flow).deadline(secs(1000)).await.unwrap();
    assert_eq!((start_time.elapsed(), report.missed_deadline()), (secs(1), false));
}

#[tokio::test(start_paused = true)]
async fn a_blocking_task_that_outlives_its_timeout_keeps_its_core_and_is_not_overlapped() {
    let (entered, mut attempts) = mpsc::unbounded_channel();
    let gate = Arc::new(Semaphore::new(0));
    let mut flow = Flow::builder();
    flow.task("stuck").timeout(secs(5)).retries(1).inputs(input::context()).run_blocking({
        let gate = gate.clone();
        move |ctx| {
            entered.send(ctx.attempt())?;
            drop(tokio::runtime::Handle::current().block_on(gate.acquire())?);
            Ok(())
        }
    });
    flow.task("next").cpu_cores(1).complete_after(0);
    let run = build_run(flow).cpu_cores(1).start().unwrap();
    assert_eq!(attempts.recv().await, Some(1));

    // Paused time does not auto-advance while a blocking task runs.
    for _ in 0..10 {
        tokio::time::advance(secs(5)).await;
        tokio::task::yield_now().await;
    }
    let status = run.task_by_id("stuck").unwrap().status();
    gate.add_permits(1);
    let report = run.await.unwrap();
    assert_eq!(status, TaskStatus::Cancelling);
    assert_eq!((report.get_start_times("stuck"), report.get_start_times("next")), (vec![0, 51], vec![50]));
}
