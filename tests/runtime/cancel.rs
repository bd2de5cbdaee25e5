//! Cancelling a task or a run.

use flow_runtime::{Context, Flow, FlowBuilder, Rule, RunReport, RunStatus, TaskStatus, flow, input, task};
use tokio::sync::mpsc;

use crate::support::*;

#[task(cancel_grace = "3s")]
async fn ignores_cancel(_ctx: &Context) {
    sleep_secs(100).await;
}

#[task]
async fn default_grace(_ctx: &Context) {
    sleep_secs(100).await;
}

#[task]
async fn without_context() {
    sleep_secs(100).await;
}

flow! { slow { tasks: [ignores_cancel, default_grace, without_context] } }

async fn cancel_run_at(seconds: u64, flow: FlowBuilder) -> RunReport {
    let run = build_run(flow).start().unwrap();
    sleep_secs(seconds).await;
    assert!(run.cancel());
    await_report(run).await
}

async fn cancel_task_at(seconds: u64, id: &str, flow: FlowBuilder) -> RunReport {
    let run = build_run(flow).start().unwrap();
    sleep_secs(seconds).await;
    assert!(run.task_by_id(id).unwrap().cancel());
    await_report(run).await
}

#[tokio::test(start_paused = true)]
async fn only_a_task_that_takes_the_context_gets_a_grace_period() {
    let run = slow().run().start().unwrap();
    sleep_secs(1).await;
    assert_eq!(
        [run.cancel(), run.cancel(), run.task::<ignores_cancel>().unwrap().cancel()],
        [true, false, false]
    );
    let report = await_report(run).await;
    assert_eq!(report.format_history("without_context"), "running 0, cancelling 1, cancelled 1");
    assert_eq!(report.format_history("ignores_cancel"), "running 0, cancelling 1, cancelled 4");
    assert_eq!(report.format_history("default_grace"), "running 0, cancelling 1, cancelled 11");
    assert_eq!(report.status(), RunStatus::Cancelled);
}

#[tokio::test(start_paused = true)]
async fn a_cancel_before_anything_starts_runs_nothing() {
    let run = slow().run().start().unwrap();
    run.cancel();
    assert_eq!(await_report(run).await.tasks().map(|task| task.attempts).collect::<Vec<_>>(), [0; 3]);
}

#[tokio::test(start_paused = true)]
async fn a_cancel_during_an_attempt_allows_no_retry() {
    let mut flow = Flow::builder();
    flow.task("a").retries(5).inputs(input::context()).run(async |ctx| {
        ctx.cancelled().await;
        Err::<(), _>("rolled back".into())
    });
    let report = cancel_run_at(2, flow).await;
    assert_eq!(report.format_history("a"), "running 0, cancelling 2, cancelled 2");
    assert_eq!((&*report.format_error("a"), report.status()), ("rolled back", RunStatus::Cancelled));
}

#[tokio::test(start_paused = true)]
async fn a_cancel_interrupts_a_retry_delay() {
    let mut flow = Flow::builder();
    flow.task("a").retries(5).retry_delay(secs(3600)).fail_after(1);
    let start_time = tokio::time::Instant::now();
    let report = cancel_task_at(2, "a", flow).await;
    assert_eq!(report.format_history("a"), "running 0, failed 1, pending 1, cancelled 2");
    assert_eq!(start_time.elapsed(), secs(2));
}

#[tokio::test(start_paused = true)]
async fn a_cancel_during_a_timeouts_grace_allows_no_retry() {
    let mut flow = Flow::builder();
    flow.task("a").timeout(secs(1)).retries(5).return_after_cancel(4);
    assert_eq!(cancel_run_at(2, flow).await.format_history("a"), "running 0, cancelling 1, timed out 5");
}

#[tokio::test(start_paused = true)]
async fn cancelling_one_task_discards_its_output_and_other_tasks_continue() {
    let mut flow = Flow::builder();
    let a = flow.task("a").return_after_cancel(1);
    flow.task("child").depends_on(a).complete_after(1);
    flow.task("other").complete_after(10);
    let report = cancel_task_at(2, "a", flow).await;
    assert_eq!(report.format_outcomes(), "a cancelled, child upstream failed, other completed");
    assert_eq!((report.output_of(a), report.status()), (None, RunStatus::Cancelled));
}

#[tokio::test(start_paused = true)]
async fn dependents_of_a_cancelled_pending_task_still_wait_for_its_parents() {
    let mut flow = Flow::builder();
    let a = flow.task("a").complete_after(10);
    let b = flow.task("b").depends_on(a).complete_after(1);
    flow.task("c").depends_on(b).rule(Rule::AllDone).complete_after(1);
    let report = cancel_task_at(2, "b", flow).await;
    assert_eq!((&*report.format_history("b"), report.get_start_times("c")), ("cancelled 2", vec![10]));
}

#[tokio::test(start_paused = true)]
async fn a_cancel_does_not_hide_an_earlier_failure() {
    let mut flow = Flow::builder();
    flow.task("bad").fail_after(1);
    flow.task("slow").complete_after(10);
    assert_eq!(cancel_run_at(2, flow).await.status(), RunStatus::Failed);
}

#[tokio::test(start_paused = true)]
async fn a_cancelled_task_can_be_tolerated() {
    let mut flow = Flow::builder();
    flow.task("optional").allow_failure().complete_after(10);
    let report = cancel_task_at(2, "optional", flow).await;
    assert_eq!(
        (report.status(), list_task_ids(report.tolerated())),
        (RunStatus::Completed, vec!["optional".into()])
    );
}

#[tokio::test(start_paused = true)]
async fn dropping_the_run_future_cancels_the_run_and_finally_still_runs() {
    let (sender, mut receiver) = mpsc::unbounded_channel();
    let mut flow = Flow::builder();
    let work = flow.task("work").complete_after(100);
    flow.task("cleanup")
        .finally()
        .rule(Rule::AllDone)
        .inputs(work.optional())
        .run(async move |work| Ok(sender.send((work.is_some(), tokio::time::Instant::now()))?));
    let start_time = tokio::time::Instant::now();
    assert!(tokio::time::timeout(secs(2), build_run(flow)).await.is_err());
    assert_eq!(receiver.recv().await, Some((false, start_time + secs(2))));
}

#[tokio::test(start_paused = true)]
async fn dropping_the_handle_cancels_the_run() {
    let run = slow().run().start().unwrap();
    let task = run.task::<without_context>().unwrap();
    sleep_secs(1).await;
    drop(run);
    sleep_secs(1).await;
    assert_eq!(task.status(), TaskStatus::Cancelled);
}

#[tokio::test(start_paused = true)]
async fn a_cloned_context_observes_the_cancel_in_a_spawned_task() {
    let mut flow = Flow::builder();
    flow.task("a").inputs(input::context()).run(async |ctx| {
        let ctx = ctx.clone();
        Ok(tokio::spawn(async move { ctx.cancelled().await }).await?)
    });
    assert_eq!(cancel_run_at(2, flow).await.format_history("a"), "running 0, cancelling 2, cancelled 2");
}

#[tokio::test(start_paused = true)]
async fn a_failure_takes_precedence_over_a_cancel_as_root_cause_in_either_parent_order() {
    for parents in [["cancelled", "failed"], ["failed", "cancelled"]] {
        let mut flow = Flow::builder();
        flow.task("cancelled").complete_after(10);
        flow.task("failed").fail_after(1);
        flow.task("merge").depends_on(parents[0]).depends_on(parents[1]).complete_after(1);
        let report = cancel_task_at(2, "cancelled", flow).await;
        assert_eq!(
            (report.status(), report.get_task("merge").root_cause),
            (RunStatus::Failed, Some("failed".into()))
        );
    }
}
