//! A panic in user code fails only its own task.

use flow_runtime::{Context, Flow, RunStatus, flow, input, task};
use serde::{Deserialize, Serialize};

use crate::support::*;

#[derive(Serialize, Deserialize)]
struct PanicOnDrop;

impl Drop for PanicOnDrop {
    fn drop(&mut self) {
        panic!("in drop");
    }
}

#[task]
async fn at_once() {
    panic!("at once");
}

#[task]
async fn after_waiting() {
    sleep_secs(1).await;
    std::panic::panic_any(7);
}

#[task]
fn on_a_thread(ctx: &Context) {
    panic!("in {}", ctx.task_id());
}

#[task(depends_on = [at_once])]
async fn dependent() {}

#[task]
async fn healthy() {
    sleep_secs(5).await;
}

flow! { panicking { tasks: [at_once, after_waiting, on_a_thread, dependent, healthy] } }

#[tokio::test(start_paused = true)]
async fn a_panic_affects_only_its_task_and_its_dependents() {
    let report = await_report(panicking().run().max_concurrency(1)).await;
    assert_eq!(
        report.format_outcomes(),
        "at_once panicked, after_waiting panicked, on_a_thread panicked, \
         dependent upstream failed, healthy completed"
    );
    let errors = ["at_once", "after_waiting", "on_a_thread"].map(|id| report.format_error(id));
    assert_eq!(errors, ["at once", "a panic without a message", "in on_a_thread"]);
}

#[tokio::test(start_paused = true)]
async fn a_panic_is_retried() {
    let mut flow = Flow::builder();
    flow.task("a").retries(1).inputs(input::context()).run(async |ctx| Ok(1 / (ctx.attempt() - 1)));
    let report = await_report(build_run(flow)).await;
    assert_eq!(report.format_history("a"), "running 0, panicked 0, pending 0, running 1, completed 1");
}

#[tokio::test(start_paused = true)]
async fn a_panic_in_a_condition_fails_its_task() {
    let mut flow = Flow::builder();
    flow.task("a").when((), |()| -> bool { panic!("undecided") }).complete_after(1);
    flow.task("b").complete_after(1);
    let report = await_report(build_run(flow)).await;
    assert_eq!(report.format_outcomes(), "a panicked, b completed");
    assert_eq!(report.format_error("a"), "its condition failed: undecided");
}

#[tokio::test(start_paused = true)]
async fn a_panic_while_an_attempt_is_dropped_is_reported() {
    let mut flow = Flow::builder();
    for (id, timeout) in [("timed", 1), ("cancelled", 50)] {
        flow.task(id).timeout(secs(timeout)).run(async |()| {
            let _guard = PanicOnDrop;
            sleep_secs(100).await;
            Ok(())
        });
    }
    let run = build_run(flow).start().unwrap();
    sleep_secs(2).await;
    run.cancel();
    let report = await_report(run).await;
    assert_eq!(report.format_outcomes(), "timed timed out, cancelled panicked");
    assert_eq!(report.format_error("timed"), "timed out after 1s: in drop");
}

#[tokio::test(start_paused = true)]
async fn a_panic_while_an_output_is_dropped_does_not_stop_the_run() {
    let mut flow = Flow::builder();
    let freed = flow.task("freed").transient().run(async |()| Ok(PanicOnDrop));
    let reader = flow.task("reader").depends_on(freed).complete_after(1);
    flow.task("discarded").allow_failure().timeout(secs(1)).inputs(input::context()).run(async |ctx| {
        ctx.cancelled().await;
        Ok(PanicOnDrop)
    });
    flow.task("last").depends_on(reader).complete_after(5);
    let report = await_report(build_run(flow)).await;
    assert_eq!((report.status(), report.duration()), (RunStatus::Completed, secs(6)));
}
