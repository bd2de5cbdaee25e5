//! `any_failed` tasks in a run that `fail_fast` or the deadline stops, and the failures that they read.

use flow_runtime::{Flow, FlowBuilder, Rule, RunStatus, TaskBuilder, TaskRef, input};

use crate::support::*;

/// Sets a body for `task` that returns `ctx.failures()` as text.
fn list_failures(task: TaskBuilder<'_>) -> TaskRef<Vec<String>> {
    task.inputs(input::context()).run(async |ctx| {
        let failures = ctx.failures().into_iter();
        Ok(failures
            .map(|task| format!("{} {} {}", task.task_id, task.error.unwrap(), task.tolerated))
            .collect())
    })
}

/// `load` fails after 10 seconds. `send` is the second step of the alert.
fn build_alerting_flow() -> FlowBuilder {
    let mut flow = Flow::builder();
    flow.task("load").fail_after(10);
    flow.task("publish").depends_on("load").complete_after(1);
    list_failures(flow.task("alert").depends_on("publish").rule(Rule::AnyFailed));
    flow.task("send").depends_on("alert").complete_after(5);
    flow.task("unrelated").complete_after(100);
    flow
}

#[tokio::test(start_paused = true)]
async fn an_alert_runs_under_fail_fast() {
    let report = await_report(build_run(build_alerting_flow()).fail_fast(true)).await;
    assert_eq!(
        report.format_outcomes(),
        "load failed, publish upstream failed, alert completed, send completed, unrelated cancelled"
    );
    assert_eq!(report.output_by_id::<Vec<String>>("alert").unwrap(), &["load boom false"]);
}

#[tokio::test(start_paused = true)]
async fn an_alert_runs_after_the_deadline_and_sees_the_tasks_that_were_in_progress() {
    let mut flow = build_alerting_flow();
    flow.task("retrying").retries(1).retry_delay(secs(60)).fail_after(0);
    let report = await_report(build_run(flow).deadline(secs(3))).await;
    assert_eq!(
        (report.status(), report.format_history("send")),
        (RunStatus::Failed, "running 3, completed 8".into())
    );
    let failures = report.output_by_id::<Vec<String>>("alert").unwrap();
    assert_eq!(
        failures[..2],
        ["retrying the run missed its deadline false", "load the run missed its deadline false"]
    );
    assert_eq!(list_task_ids(report.failures()), ["retrying", "load", "unrelated"]);
}

#[tokio::test(start_paused = true)]
async fn an_alert_in_a_nested_flow_runs_after_the_deadline() {
    let mut outer = Flow::builder();
    outer.task("inner").flow(&build_alerting_flow().build().unwrap());
    let report = await_report(build_run(outer).deadline(secs(3))).await;
    assert_eq!(report.format_history("inner/send"), "running 3, completed 8");
}

#[tokio::test(start_paused = true)]
async fn a_cancel_request_stops_an_alert_before_and_after_the_deadline() {
    for (cancel_time, expected) in [(1, "cancelled 1"), (4, "running 3, cancelling 4, cancelled 4")] {
        let handle = build_run(build_alerting_flow()).deadline(secs(3)).start().unwrap();
        sleep_secs(cancel_time).await;
        assert!(handle.cancel());
        assert_eq!(await_report(handle).await.format_history("send"), expected);
    }
}

#[tokio::test(start_paused = true)]
async fn the_context_and_the_report_agree_on_tolerated_failures() {
    let mut flow = Flow::builder();
    flow.task("optional").allow_failure().fail_after(1);
    flow.task("replica").fail_after(2);
    flow.task("primary").complete_after(1);
    flow.task("quorum").depends_on("replica").depends_on("primary").rule(at_least(1)).complete_after(1);
    flow.task("load").fail_after(5);
    let alert = list_failures(flow.task("alert").depends_on("load").rule(Rule::AnyFailed));
    let cleanup = list_failures(flow.task("cleanup").finally());
    let report = await_report(build_run(flow)).await;
    for observer in [alert, cleanup] {
        assert_eq!(
            report.output_of(observer).unwrap(),
            &["optional boom true", "replica boom true", "load boom false"]
        );
    }
    assert_eq!(list_task_ids(report.tolerated()), ["optional", "replica"]);
}
