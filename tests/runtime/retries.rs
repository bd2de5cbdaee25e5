//! Retries and retry delays.

use std::collections::BTreeSet;

use flow_runtime::{Context, Flow, TaskError, flow, input, task};

use crate::support::*;

#[task(retries = 5, retry_delay = "5s")]
async fn flaky(ctx: &Context) -> Result<u32, String> {
    if ctx.attempt() < 3 { Err("reset".to_owned()) } else { Ok(ctx.attempt()) }
}

#[task(depends_on = [flaky])]
async fn after_flaky(flaky: &u32) -> u32 {
    *flaky
}

flow! { recovering { tasks: [flaky, after_flaky] } }

#[task(retries = 5, retry_delay = "1s", backoff = 3.0, max_retry_delay = "20s")]
async fn backing_off(ctx: &Context) -> Result<(), String> {
    Err(format!("attempt {}", ctx.attempt()))
}

flow! { exhausted { tasks: [backing_off] } }

#[tokio::test(start_paused = true)]
async fn a_retry_follows_the_delay_and_dependents_see_only_the_success() {
    let report = recovering().run().await.unwrap();
    assert_eq!(
        report.format_history("flaky"),
        "running 0, failed 0, pending 0, running 5, failed 5, pending 5, running 10, completed 10"
    );
    assert_eq!((report.output::<after_flaky>(), report.get_task("flaky").error), (Some(&3), None));
    assert!(report.failures().is_empty());
}

#[tokio::test(start_paused = true)]
async fn the_delay_grows_to_its_cap_and_the_last_error_is_kept() {
    let report = await_report(exhausted().run()).await;
    assert_eq!(report.get_start_times("backing_off"), [0, 1, 4, 13, 33, 53]);
    assert_eq!(report.format_error("backing_off"), "attempt 6");
}

#[tokio::test(start_paused = true)]
async fn by_default_there_is_no_retry_and_a_delay_is_one_second() {
    let mut flow = Flow::builder();
    flow.task("once").fail_after(0);
    flow.task("thrice").retries(2).fail_after(0);
    let report = await_report(build_run(flow)).await;
    assert_eq!((report.get_start_times("once"), report.get_start_times("thrice")), (vec![0], vec![0, 1, 2]));
}

#[tokio::test(start_paused = true)]
async fn jitter_spreads_delays_both_ways_but_never_past_the_cap() {
    let mut flow = Flow::builder();
    flow.task("uncapped").retries(60).retry_delay(secs(100)).jitter(0.2).fail_after(0);
    flow.task("capped")
        .retries(60)
        .retry_delay(secs(100))
        .max_retry_delay(secs(100))
        .jitter(0.2)
        .fail_after(0);
    let report = await_report(build_run(flow)).await;
    let get_delays =
        |id| report.get_start_times(id).windows(2).map(|pair| pair[1] - pair[0]).collect::<BTreeSet<_>>();
    let [uncapped, capped] = ["uncapped", "capped"].map(get_delays);
    assert!(matches!((uncapped.first(), uncapped.last()), (Some(80..100), Some(101..=121))), "{uncapped:?}");
    assert!(matches!((capped.first(), capped.last()), (Some(80..100), Some(..=101))), "{capped:?}");
}

#[tokio::test(start_paused = true)]
async fn an_overflowing_backoff_saturates_at_the_maximum_delay() {
    let mut flow = Flow::builder();
    flow.task("a").retries(4).backoff(1e300).max_retry_delay(secs(10)).fail_after(0);
    assert_eq!(await_report(build_run(flow)).await.get_start_times("a"), [0, 1, 11, 21, 31]);
}

#[tokio::test(start_paused = true)]
async fn an_error_can_lengthen_the_delay_but_not_shorten_it() {
    let mut flow = Flow::builder();
    flow.task("a").retries(2).retry_delay(secs(5)).inputs(input::context()).run(async |ctx| {
        Err::<(), _>(TaskError::retry_after(secs(if ctx.attempt() == 1 { 30 } else { 1 }), "busy").into())
    });
    assert_eq!(await_report(build_run(flow)).await.get_start_times("a"), [0, 30, 35]);
}

#[tokio::test(start_paused = true)]
async fn resources_are_released_during_a_retry_delay() {
    let mut flow = Flow::builder();
    flow.pool("db", 1);
    flow.task("a").pool("db", 1).cpu_cores(1).retries(1).retry_delay(secs(10)).fail_after(1);
    flow.task("b").pool("db", 1).cpu_cores(1).complete_after(1);
    let report = await_report(build_run(flow).cpu_cores(1)).await;
    assert_eq!((report.get_start_times("a"), report.get_start_times("b")), (vec![0, 11], vec![1]));
}
