//! Polling and approvals in a run without a store, on paused time.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::Duration;

use anyhow::Context as _;
use flow_runtime::{
    ApprovalError, Flow, Reason, RunStatus, State, TaskError, TaskStatus, Verdict, WaitedFor, Waiting, flow,
    task,
};
use tokio::time::Instant;

use crate::support::*;

#[derive(Clone, Default)]
struct PollCount(Arc<AtomicU32>);

#[task(poll_interval = "10m", timeout = "5s", deadline = "8d")]
async fn find_export(polls: State<PollCount>) -> anyhow::Result<u32> {
    match polls.0.fetch_add(1, Relaxed) {
        count @ 1_008 => Ok(count),
        _ => Err(TaskError::not_ready()).context("the export is missing"),
    }
}

#[task(approval, depends_on = [find_export])]
async fn publish(find_export: &u32) -> u32 {
    *find_export
}

flow! { release { tasks: [find_export, publish] } }

#[tokio::test(start_paused = true)]
async fn a_week_of_polls_is_one_attempt_and_an_approval_follows() {
    let start = Instant::now();
    let run = release().run().state(PollCount::default()).start().unwrap();
    assert!(matches!(run.approve("publish", None), Err(ApprovalError::NotAwaited { .. })));
    let mut events = run.events();
    while events.next().await.unwrap().waiting != Some(Waiting::Approval) {}
    assert_eq!(start.elapsed(), Duration::from_hours(7 * 24));
    assert_eq!(run.list_awaiting_approval(), ["publish"]);

    sleep_secs(60).await;
    let decision = run.approve("publish", Some("checked")).unwrap();
    assert_eq!(run.approve("publish", Some("again")).unwrap(), decision);
    assert_contains(
        &run.reject("publish", None).unwrap_err().to_string(),
        "`publish` was already approved by",
    );
    let events = run.events();
    let report = await_report(run).await;
    assert_eq!(report.output::<publish>(), Some(&1_008));
    assert_eq!(report.task::<find_export>().unwrap().attempts, 1);
    assert_eq!(collect_events(events).await.len(), 6);
    let task = report.task::<publish>().unwrap();
    assert_eq!((task.decision, task.waiting, task.status_history.len()), (Some(decision), None, 3));
    let wait = task.waits.iter().find(|wait| wait.on == WaitedFor::Approval).unwrap();
    assert_eq!(wait.duration, secs(60));
}

#[tokio::test(start_paused = true)]
async fn an_error_or_a_timeout_during_a_poll_uses_a_retry() {
    let polls = PollCount::default();
    let mut flow = Flow::builder();
    flow.task("sensor").poll_interval(secs(10)).timeout(secs(3)).retries(1).run(async move |()| match polls
        .0
        .fetch_add(1, Relaxed)
    {
        2 => Err("connection reset".into()),
        5 => {
            sleep_secs(4).await;
            Ok(())
        }
        _ => Err(TaskError::not_ready().into()),
    });
    let start = Instant::now();
    let task = await_report(build_run(flow)).await.task_by_id("sensor").unwrap();
    assert_eq!((task.reason, task.attempts), (Some(Reason::Timeout), 2));
    assert_eq!(start.elapsed(), secs(20 + 1 + 20 + 3));
}

#[tokio::test(start_paused = true)]
async fn not_ready_without_an_interval_fails_at_once() {
    let mut flow = Flow::builder();
    flow.task("sensor").retries(3).run(async |()| Err::<(), _>(TaskError::not_ready().into()));
    let task = await_report(build_run(flow)).await.task_by_id("sensor").unwrap();
    assert_eq!(task.attempts, 1);
    assert_contains(&task.error.unwrap().to_string(), "has no `poll_interval`");

    let mut flow = Flow::builder();
    flow.task("sensor").poll_interval(Duration::ZERO).complete_after(0);
    assert_contains(&expect_build_error(flow), "`poll_interval` of zero");
}

#[tokio::test(start_paused = true)]
async fn items_poll_within_one_slot_until_their_deadline() {
    #[task]
    async fn list_due_times() -> Vec<u64> {
        vec![25, 0, 1_000, 5]
    }
    #[task(for_each = list_due_times, poll_interval = "10s", deadline = "45s", min_success = 3)]
    async fn await_file(#[from(list_due_times)] due: &u64, start: State<Instant>) -> Result<u64, TaskError> {
        let elapsed = start.elapsed().as_secs();
        if elapsed < *due { Err(TaskError::not_ready()) } else { Ok(elapsed) }
    }
    flow! { collect_files { tasks: [list_due_times, await_file] } }

    let report = await_report(collect_files().run().state(Instant::now()).max_concurrency(1)).await;
    assert_eq!(report.output::<await_file>().unwrap(), &[Some(30), Some(0), None, Some(10)]);
}

#[tokio::test(start_paused = true)]
async fn a_cancel_ends_both_kinds_of_wait() {
    let mut flow = Flow::builder();
    flow.task("sensor").poll_interval(secs(100)).run(async |()| Err::<(), _>(TaskError::not_ready().into()));
    flow.task("gate").approval().complete_after(0);
    let run = build_run(flow).start().unwrap();
    sleep_secs(150).await;
    run.cancel();
    assert!(run.approve("gate", None).is_err());
    let report = await_report_within(secs(1), run).await;
    assert_eq!(report.status(), RunStatus::Cancelled);
    assert!(report.tasks().all(|task| task.status == TaskStatus::Cancelled && task.waiting.is_none()));
}

#[tokio::test(start_paused = true)]
async fn a_rejection_fails_the_task_and_its_dependents() {
    let mut flow = Flow::builder();
    let gate = flow.task("gate").approval().retries(3).complete_after(0);
    flow.task("next").depends_on(gate).complete_after(0);
    let run = build_run(flow).start().unwrap();
    sleep_secs(1).await;
    assert_eq!(run.reject("gate", Some("wrong totals")).unwrap().verdict, Verdict::Rejected);
    let report = await_report(run).await;
    let task = report.task_by_id("gate").unwrap();
    assert_eq!(task.reason, Some(Reason::Rejected));
    assert_contains(&task.error.unwrap().to_string(), ": wrong totals");
    assert_eq!(report.task_by_id("next").unwrap().reason, Some(Reason::UpstreamFailed));
}

#[tokio::test(start_paused = true)]
async fn without_a_handle_or_a_store_a_task_that_would_ask_fails() {
    let mut flow = Flow::builder();
    flow.task("skipped").approval().skip_always();
    flow.task("gate").approval().complete_after(0);
    let flow = flow.build().unwrap();
    assert_eq!(flow.plan().unwrap().tasks.len(), 2);
    let report = await_report(flow.run()).await;
    assert_eq!(report.task_by_id("skipped").unwrap().reason, Some(Reason::Skipped));
    assert_contains(&report.task_by_id("gate").unwrap().error.unwrap().to_string(), "nothing can approve");
}
