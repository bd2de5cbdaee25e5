//! The error types that a task may return, and how a failure propagates.

use std::error::Error;
use std::io;

use anyhow::Context as _;
use flow_runtime::{Context, Flow, RunStatus, TaskError, flow, task};

use crate::support::*;

type Aliased = Result<u32, String>;

#[task]
async fn chained() -> anyhow::Result<()> {
    Err(io::Error::other("disk full")).context("cannot write").context("cannot load")
}

#[task]
fn boxed() -> Result<u32, Box<dyn Error>> {
    Ok("x".parse()?)
}

#[task]
async fn aliased() -> Aliased {
    Err("no rows".to_owned())
}

flow! { failing { tasks: [chained, boxed, aliased] } }

#[task(retries = 3)]
async fn fatal_bare() -> Result<(), TaskError> {
    Err(TaskError::fatal("bad header"))
}

#[task(retries = 3)]
async fn fatal_in_anyhow() -> anyhow::Result<()> {
    fatal_bare().await.context("cannot load")
}

#[task(retries = 3)]
async fn fatal_in_io() -> io::Result<()> {
    Ok(fatal_bare().await?)
}

#[task(retries = 3)]
async fn fatal_in_both() -> Result<(), Box<dyn Error>> {
    Ok(fatal_in_io().await.context("cannot load")?)
}

flow! { fatal_errors { tasks: [fatal_bare, fatal_in_anyhow, fatal_in_io, fatal_in_both] } }

macro_rules! define_cancel_checks {
    ($($name:ident: $error:ty),*) => {
        $(
            #[task]
            async fn $name(ctx: &Context) -> Result<(), $error> {
                loop {
                    ctx.check_cancel()?;
                    sleep_secs(2).await;
                }
            }
        )*
        flow! { checked { tasks: [$($name),*] } }
    };
}
define_cancel_checks!(
    as_anyhow: anyhow::Error, as_box: Box<dyn Error>,
    as_io: io::Error, as_string: String, as_task_error: TaskError, as_send_box: flow_runtime::BoxError
);

#[tokio::test(start_paused = true)]
async fn every_error_type_fails_its_task_and_keeps_its_causes() {
    let report = await_report(failing().run()).await;
    let chain = report.get_task("chained").error.unwrap();
    assert_eq!(chain.chain().collect::<Vec<_>>(), ["cannot load", "cannot write", "disk full"]);
    assert_eq!(report.format_error("boxed"), "invalid digit found in string");
    assert_eq!((&*report.format_error("aliased"), report.output::<aliased>()), ("no rows", None));
}

#[tokio::test(start_paused = true)]
async fn a_fatal_error_stops_retries_however_it_is_wrapped() {
    let report = await_report(fatal_errors().run()).await;
    assert_eq!(report.tasks().map(|task| task.attempts).collect::<Vec<_>>(), [1; 4]);
    assert_eq!(report.format_error("fatal_in_io"), "bad header");
    assert_eq!(report.format_error("fatal_in_both"), "cannot load: bad header");
}

#[tokio::test(start_paused = true)]
async fn check_cancel_ends_a_task_cleanly_under_every_error_type() {
    let run = checked().run().start().unwrap();
    sleep_secs(3).await;
    run.cancel();
    let report = await_report(run).await;
    assert_eq!(report.tasks().count(), 6);
    for task in report.tasks() {
        assert_eq!(report.format_history(&task.task_id), "running 0, cancelling 3, cancelled 4");
        assert_eq!(task.error, None);
    }
}

fn build_flow_with_one_failure() -> Flow {
    let mut flow = Flow::builder();
    let bad = flow.task("bad").retries(1).fail_after(1);
    let child = flow.task("child").depends_on(bad).complete_after(1);
    flow.task("grandchild").depends_on(child).complete_after(1);
    let other = flow.task("other").complete_after(10);
    flow.task("later").depends_on(other).complete_after(1);
    flow.task("cleanup").finally().complete_after(1);
    flow.build().unwrap()
}

#[tokio::test(start_paused = true)]
async fn a_failure_stops_only_what_depends_on_it() {
    let report = await_report(build_flow_with_one_failure().run()).await;
    assert_eq!(
        report.format_outcomes(),
        "bad failed, child upstream failed, grandchild upstream failed, \
         other completed, later completed, cleanup completed"
    );
    assert_eq!(report.get_task("grandchild").root_cause.unwrap(), "bad");
}

#[tokio::test(start_paused = true)]
async fn fail_fast_cancels_the_run_once_the_retries_are_exhausted() {
    let report = await_report(build_flow_with_one_failure().run().fail_fast(true)).await;
    assert_eq!(
        report.format_outcomes(),
        "bad failed, child upstream failed, grandchild upstream failed, \
         other cancelled, later cancelled, cleanup completed"
    );
    assert_eq!((report.status(), report.duration()), (RunStatus::Failed, secs(4)));
}

#[tokio::test(start_paused = true)]
async fn fail_fast_waits_while_a_failure_may_be_tolerated() {
    for (quorum, expected_status, expected_seconds) in
        [(1, RunStatus::Completed, 10), (2, RunStatus::Failed, 2)]
    {
        let mut flow = Flow::builder();
        flow.task("optional").allow_failure().fail_after(1);
        let bad = flow.task("bad").fail_after(1);
        let good = flow.task("good").complete_after(2);
        flow.task("quorum").depends_on(bad).depends_on(good).rule(at_least(quorum)).complete_after(1);
        flow.task("other").complete_after(10);
        let report = await_report(build_run(flow).fail_fast(true)).await;
        assert_eq!((report.status(), report.duration()), (expected_status, secs(expected_seconds)));
    }
}
