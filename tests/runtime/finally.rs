//! Tasks that run last, whatever the outcome of the run.

use flow_runtime::{Context, Flow, Params, Rule, RunStatus, flow, task};

use crate::support::*;

#[task]
async fn work(fails: Params<bool>) -> Result<(), &'static str> {
    sleep_secs(3).await;
    if *fails { Err("no rows") } else { Ok(()) }
}

#[task(timeout = "10s")]
async fn explain(ctx: &Context) -> Vec<String> {
    sleep_secs(2).await;
    ctx.failures().iter().map(|task| format!("{}: {}", task.task_id, task.error.as_ref().unwrap())).collect()
}

flow! { guarded { tasks: [work], finally: [explain] } }

#[tokio::test(start_paused = true)]
async fn a_finally_task_runs_after_success() {
    let report = guarded().run().params(false).await.unwrap();
    assert_eq!((report.get_start_times("explain"), report.output::<explain>()), (vec![3], Some(&vec![])));
}

#[tokio::test(start_paused = true)]
async fn a_finally_task_reads_a_failure_and_the_run_still_fails() {
    let report = await_report(guarded().run().params(true)).await;
    assert_eq!(report.output::<explain>().unwrap(), &["work: no rows"]);
    assert_eq!(report.status(), RunStatus::Failed);
}

#[tokio::test(start_paused = true)]
async fn a_finally_task_runs_after_a_cancel() {
    let run = guarded().run().params(false).start().unwrap();
    sleep_secs(1).await;
    run.cancel();
    let report = await_report(run).await;
    assert_eq!(
        (&*report.format_history("explain"), report.status()),
        ("running 1, completed 3", RunStatus::Cancelled)
    );
}

#[tokio::test(start_paused = true)]
async fn neither_a_cancel_nor_the_deadline_interrupts_a_finally_task() {
    let run = guarded().run().params(false).deadline(secs(4)).start().unwrap();
    sleep_secs(4).await;
    assert!(!run.cancel());
    assert_eq!(await_report(run).await.format_outcomes(), "work completed, explain completed");
}

#[tokio::test(start_paused = true)]
async fn the_timeout_of_a_finally_task_fails_the_run() {
    let mut flow = Flow::builder();
    flow.task("work").complete_after(1);
    flow.task("cleanup").finally().timeout(secs(5)).complete_after(100);
    let report = await_report(build_run(flow)).await;
    assert_eq!((report.status(), report.duration()), (RunStatus::Failed, secs(6)));
}

#[tokio::test(start_paused = true)]
async fn a_quorum_in_finally_tolerates_nothing() {
    let mut flow = Flow::builder();
    let bad = flow.task("bad").fail_after(1);
    let good = flow.task("good").complete_after(1);
    flow.task("cleanup").finally().depends_on(bad).depends_on(good).rule(at_least(1)).complete_after(1);
    let report = await_report(build_run(flow)).await;
    assert_eq!((report.get_start_times("cleanup"), report.status()), (vec![1], RunStatus::Failed));
}

#[tokio::test(start_paused = true)]
async fn finally_tasks_keep_their_own_order_and_rules() {
    let mut flow = Flow::builder();
    let bad = flow.task("bad").fail_after(1);
    flow.task("slow").complete_after(5);
    let alert = flow.task("alert").finally().depends_on(bad).rule(Rule::AnyFailed).complete_after(2);
    flow.task("unlock").finally().depends_on(alert).complete_after(1);
    let report = await_report(build_run(flow)).await;
    assert_eq!(["alert", "unlock"].map(|id| report.get_start_times(id)), [[5], [7]]);
}
