//! Flows inside flows.

use flow_runtime::{Flow, FlowBuilder, RunStatus, flow, task};

use crate::support::*;

#[task]
async fn read() -> u32 {
    sleep_secs(1).await;
    4
}

#[task(depends_on = [read])]
async fn write(read: &u32) -> u32 {
    sleep_secs(2).await;
    read + 1
}

#[task]
async fn close() {
    sleep_secs(1).await;
}

#[task]
async fn before() {
    sleep_secs(5).await;
}

#[task(depends_on = [inner])]
async fn after() {}

flow! { inner { tasks: [read, write], finally: [close] } }
flow! { outer { tasks: [before, inner, after], edges: [before -> inner] } }

fn build_flow(add_tasks: impl FnOnce(&mut FlowBuilder)) -> Flow {
    let mut flow = Flow::builder();
    add_tasks(&mut flow);
    flow.build().unwrap()
}

#[tokio::test(start_paused = true)]
async fn a_nested_flow_runs_between_its_neighbours_even_with_one_slot() {
    let report = await_report(outer().run().max_concurrency(1)).await;
    let order = ["before", "inner/read", "inner/write", "inner/close", "after"];
    assert_eq!(order.map(|id| report.get_start_times(id)), [[0], [5], [6], [8], [9]]);
    assert_eq!(
        (report.output::<write>(), &*report.format_history("inner")),
        (Some(&5), "running 5, completed 9")
    );
    assert_eq!(report.critical_path(), order);
}

#[tokio::test(start_paused = true)]
async fn a_failure_inside_fails_the_flow_after_its_finally() {
    let report = await_report(outer().run().stub::<read>(async |_| Err("boom".into()))).await;
    assert_eq!(
        report.format_outcomes(),
        "before completed, inner failed, inner/read failed, inner/write upstream failed, \
         inner/close completed, after upstream failed"
    );
    assert_eq!(report.get_task("after").root_cause.unwrap(), "inner/read");
}

#[tokio::test(start_paused = true)]
async fn a_flow_that_never_starts_propagates_its_status_to_its_tasks() {
    let flow = build_flow(|flow| {
        let bad = flow.task("bad").fail_after(1);
        flow.task("held").depends_on(bad).flow(&inner());
        flow.task("skipped_flow").when((), |()| false).flow(&outer());
    });
    let report = await_report(flow.run()).await;
    assert_eq!(
        [report.format_history("held/read"), report.format_history("held/close")],
        ["upstream failed 1"; 2]
    );
    assert_eq!(report.format_history("skipped_flow/inner/close"), "skipped 0");
    assert_eq!(report.get_task("held/write").root_cause.unwrap(), "bad");
}

#[tokio::test(start_paused = true)]
async fn a_flow_nested_twice_has_separate_outputs() {
    let flow = build_flow(|flow| {
        flow.task("left").flow(&inner());
        flow.task("right").flow(&inner());
    });
    let report = flow.run().stub_id("right/read", async |_| Ok(9_u32)).await.unwrap();
    assert_eq!(["left/write", "right/write"].map(|id| report.output_by_id(id)), [Some(&5_u32), Some(&10)]);
}

#[tokio::test(start_paused = true)]
async fn a_flow_may_be_allowed_to_fail() {
    let failing = build_flow(|flow| _ = flow.task("bad").fail_after(1));
    let flow = build_flow(|flow| {
        let optional = flow.task("optional").allow_failure().flow(&failing);
        flow.task("next").depends_on(optional).complete_after(5);
    });
    let report = flow.run().fail_fast(true).await.unwrap();
    assert_eq!(list_task_ids(report.tolerated()), ["optional/bad", "optional"]);
}

#[tokio::test(start_paused = true)]
async fn cancelling_a_flow_cancels_its_tasks_and_runs_its_finally() {
    let run = outer().run().start().unwrap();
    sleep_secs(7).await;
    assert!(run.task::<inner>().unwrap().cancel());
    let report = await_report(run).await;
    assert_eq!(report.format_history("inner"), "running 5, cancelling 7, cancelled 8");
    assert_eq!(report.format_history("inner/close"), "running 7, completed 8");
    assert_eq!(report.status(), RunStatus::Cancelled);
}

#[tokio::test(start_paused = true)]
async fn when_a_timeout_and_a_cancel_race_the_slot_is_released_once() {
    let racing = build_flow(|flow| _ = flow.task("a").timeout(secs(5)).retries(1).return_after_cancel(2));
    let flow = build_flow(|flow| {
        flow.task("inner").priority(1).flow(&racing);
        flow.task("x").complete_after(10);
        flow.task("y").complete_after(10);
    });
    for (cancel_time, release_time) in [(4, 6), (5, 7), (6, 7)] {
        let run = flow.run().max_concurrency(1).start().unwrap();
        sleep_secs(cancel_time).await;
        assert!(run.task_by_id("inner").unwrap().cancel());
        let report = await_report(run).await;
        assert_eq!(
            ["inner/a", "x", "y"].map(|id| report.get_start_times(id)),
            [[0], [release_time], [release_time + 10]]
        );
    }
}

#[tokio::test(start_paused = true)]
async fn pools_with_the_same_name_are_merged_and_the_outer_size_applies() {
    let querying = build_flow(|flow| _ = flow.pool("db", 1).task("query").pool("db", 1).complete_after(1));
    for (outer_size, expected_seconds) in [(None, 2), (Some(2), 1)] {
        let flow = build_flow(|flow| {
            outer_size.into_iter().for_each(|size| _ = flow.pool("db", size));
            flow.task("left").flow(&querying);
            flow.task("right").flow(&querying);
        });
        assert_eq!(flow.run().await.unwrap().duration(), secs(expected_seconds));
    }
}
