//! Calls at run time: outputs, params, retries, time limits, and one instance for each item.

use flow_runtime::{
    Flow, FlowBuilder, Quorum, Reason, RunStatus, TaskError, TaskRef, TaskStatus, TypedFlow, input,
};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::support::*;

#[derive(Deserialize)]
struct Source {
    size: u64,
    #[serde(default)]
    offset: u64,
}

/// Three stages of one second. `parse` fails for the size 13, and `load` returns `2 * size + offset`.
fn build_import(has_pools: bool) -> TypedFlow<u64> {
    let mut flow = Flow::builder();
    let capacity = if has_pools { 1 } else { 1_000 };
    flow.pool("network", capacity).pool("parser", capacity).pool("database", capacity);
    let download =
        flow.task("download").pool("network", 1).inputs(input::params::<Source>()).run(async |source| {
            sleep_secs(1).await;
            Ok(source.size)
        });
    let parse = flow.task("parse").pool("parser", 1).transient().inputs(download).run(async |size| {
        sleep_secs(1).await;
        if *size == 13 { Err("bad row".into()) } else { Ok(2 * size) }
    });
    let load = flow.task("load").pool("database", 1).inputs((parse, input::params::<Source>())).run(
        async |(rows, source)| {
            sleep_secs(1).await;
            Ok(rows + source.offset)
        },
    );
    flow.build_with_output(load).unwrap()
}

fn add_sources(flow: &mut FlowBuilder, sizes: impl IntoIterator<Item = u64>) -> TaskRef<Vec<Value>> {
    let sources: Vec<Value> = sizes.into_iter().map(|size| json!({ "size": size })).collect();
    flow.task("sources").run(async move |()| Ok(sources))
}

#[tokio::test(start_paused = true)]
async fn each_call_has_its_own_params_and_output() {
    let mut flow = Flow::builder();
    let latest = flow.task("latest").run(async |()| Ok(json!({ "size": 5, "offset": 0 })));
    let fixed = flow.task("fixed").calls(&build_import(false)).params(json!({ "size": 2 })).add();
    let read = flow.task("read").calls(&build_import(false)).params_from(latest).add();
    let sum = flow.task("sum").inputs((fixed, read)).run(async |(fixed, read)| Ok(fixed + read));
    let report = await_report(build_run(flow).params(json!({ "offset": 100 }))).await;
    assert_eq!([fixed, read, sum].map(|task| report.output_of(task).copied()), [104, 10, 114].map(Some));
    assert_eq!(report.output_by_id::<u64>("fixed/load"), Some(&104));
}

#[tokio::test(start_paused = true)]
async fn stages_overlap_as_in_a_pipeline() {
    let mut flow = Flow::builder();
    let sources = add_sources(&mut flow, 0..10);
    // Waiting for the pool of the first stage does not count against the timeout.
    let all = flow.task("all").timeout(secs(4)).calls(&build_import(true)).for_each(sources).add();
    let report = await_report(build_run(flow)).await;
    assert_eq!(report.output_of(all), Some(&Vec::from_iter((0..10).map(|size| 2 * size))));
    // With a barrier after each stage, it would take 30 seconds.
    assert_eq!(report.duration(), secs(12));
    assert_eq!(report.output_by_id::<u64>("all[3]/load"), Some(&6));
    assert_eq!(report.critical_path(), ["sources", "all[9]/download", "all[9]/parse", "all[9]/load"]);
    let rows = serde_json::to_value(&report).unwrap()["tasks"].clone();
    assert_eq!((&rows[7]["task_id"], &rows[7]["output"]), (&json!("all[1]/load"), &json!(2)));
}

#[tokio::test(start_paused = true)]
async fn later_stages_precede_new_instances() {
    let mut flow = Flow::builder();
    let sources = add_sources(&mut flow, 0..2);
    flow.task("all").calls(&build_import(false)).for_each(sources).add();
    let run = build_run(flow).max_concurrency(1).start().unwrap();
    let events = collect_events(run.events()).await;
    let starts =
        events.iter().filter(|event| event.status == TaskStatus::Running && event.task_id.contains('/'));
    assert_eq!(
        Vec::from_iter(starts.map(|event| event.task_id.as_str())).join(" "),
        "all[0]/download all[0]/parse all[0]/load all[1]/download all[1]/parse all[1]/load"
    );
}

#[tokio::test(start_paused = true)]
async fn min_success_tolerates_failed_instances_and_params_that_do_not_fit() {
    let mut flow = Flow::builder();
    let sources =
        flow.task("sources").run(async |()| Ok([json!({ "size": 1 }), json!({ "size": 13 }), json!({})]));
    let all =
        flow.task("all").calls(&build_import(false)).for_each(sources).min_success(Quorum::Count(1)).add();
    let report = await_report(build_run(flow).fail_fast(true)).await;
    assert_eq!(
        (report.status(), report.output_of(all)),
        (RunStatus::Completed, Some(&vec![Some(2), None, None]))
    );
    let failed = report.task_by_id("all[1]/parse").unwrap();
    assert_eq!((failed.status, failed.tolerated), (TaskStatus::Failed, true));
    assert_eq!(report.task_by_id("all[1]/load").unwrap().root_cause.as_deref(), Some("all[1]/parse"));
    assert_contains(&report.items("all").last().unwrap().error.unwrap().to_string(), "missing field `size`");
}

#[tokio::test(start_paused = true)]
async fn the_summary_collapses_instances_and_names_the_failure() {
    let mut flow = Flow::builder();
    let sources = add_sources(&mut flow, 0..100);
    flow.task("all").calls(&build_import(false)).for_each(sources).add();
    let text = await_report(build_run(flow)).await.to_string();
    assert_contains(&text, "100 items; because of all[13]/parse");
    assert_contains(&text, "all[13]/parse failed: bad row");
    assert!(text.lines().count() < 15, "{text}");
}

#[tokio::test(start_paused = true)]
async fn a_retry_keeps_completed_tasks_and_repeats_finally() {
    let mut inner = Flow::builder();
    let list = inner.task("list").run(async |()| Ok([1_u32, 2]));
    let parts = inner.task("parts").inputs((list.each(), input::context())).run(async |(part, ctx)| {
        if *part == 2 && ctx.attempt() < 3 { Err("busy".into()) } else { Ok(ctx.attempt()) }
    });
    inner.task("clean").finally().inputs(input::context()).run(async |ctx| Ok(ctx.attempt()));
    let inner = inner.build_with_output(parts).unwrap();
    let mut flow = Flow::builder();
    let sources = add_sources(&mut flow, 0..2);
    let once = flow.task("once").retries(2).calls(&inner).add();
    let all = flow.task("all").retries(2).calls(&inner).for_each(sources).add();
    let report = await_report(build_run(flow).fail_fast(true)).await;
    assert_eq!(report.output_of(once), Some(&vec![1, 3]), "{report}");
    assert_eq!(report.output_of(all), Some(&vec![vec![1, 3]; 2]));
    let count_attempts = |id| report.task_by_id(id).unwrap().attempts;
    assert_eq!(["once", "once/list", "all[1]/list", "all[1]/clean"].map(count_attempts), [3, 1, 1, 3]);
    assert_eq!((report.output_by_id::<u32>("once/clean"), report.duration()), (Some(&3), secs(2)));
}

#[tokio::test(start_paused = true)]
async fn a_fatal_error_is_not_retried_by_the_call() {
    let mut inner = Flow::builder();
    inner.task("check").run(async |()| Err::<(), _>(TaskError::fatal("no such table").into()));
    let mut flow = Flow::builder();
    flow.task("call").retries(2).calls(&inner.build().unwrap()).add();
    assert_eq!(await_report(build_run(flow)).await.task_by_id("call/check").unwrap().attempts, 1);
}

#[tokio::test(start_paused = true)]
async fn a_timeout_cancels_the_tasks_of_a_call_and_is_retried() {
    let mut inner = Flow::builder();
    let first = inner.task("first").complete_after(3);
    inner.task("second").depends_on(first).complete_after(3);
    inner.task("clean").finally().complete_after(0);
    let inner = inner.build().unwrap();
    let mut flow = Flow::builder();
    flow.task("single").timeout(secs(4)).calls(&inner).add();
    flow.task("retried").timeout(secs(4)).retries(1).calls(&inner).add();
    let report = await_report(build_run(flow)).await;
    let get_reason = |id| report.task_by_id(id).unwrap().reason;
    let expected = [Some(Reason::Timeout), Some(Reason::Requested), None, None];
    assert_eq!(["single", "single/second", "single/clean", "retried"].map(get_reason), expected);
    assert_eq!((report.task_by_id("retried/first").unwrap().attempts, report.duration()), (1, secs(8)));
}

#[tokio::test(start_paused = true)]
async fn instances_nest() {
    let mut region = Flow::builder();
    let sources = add_sources(&mut region, [1, 2]);
    let all = region.task("all").calls(&build_import(false)).for_each(sources).add();
    let mut flow = Flow::builder();
    let regions = flow.task("list").run(async |()| Ok([json!({ "offset": 10 }), json!({ "offset": 20 })]));
    let regions = flow.task("regions").calls(&region.build_with_output(all).unwrap()).for_each(regions).add();
    let report = await_report(build_run(flow)).await;
    assert_eq!(report.output_of(regions), Some(&vec![vec![12, 14], vec![22, 24]]));
    assert_eq!(report.output_by_id::<u64>("regions[1]/all[0]/download"), Some(&1));
    assert!(
        report.task_by_id("regions[2]/all[0]/load").is_none() && report.task_by_id("regions/all").is_none()
    );
}

#[tokio::test(start_paused = true)]
async fn a_deadline_cancels_started_and_unstarted_instances() {
    let mut flow = Flow::builder();
    let sources = add_sources(&mut flow, 0..10);
    flow.task("all").calls(&build_import(true)).for_each(sources).add();
    let report = await_report(build_run(flow).deadline(secs(3) + secs(1) / 2)).await;
    let completed: Vec<_> = report.items("all").map(|item| item.status == TaskStatus::Completed).collect();
    assert_eq!(completed, Vec::from_iter((0..10).map(|index| index == 0)));
    assert!(report.missed_deadline() && report.tasks().all(|task| task.status.is_terminal()));
    assert!(report.task_by_id("all[4]/download").is_none());
}

#[tokio::test(start_paused = true)]
async fn only_and_plan_reach_into_instances() {
    let mut flow = Flow::builder();
    let sources = add_sources(&mut flow, 0..2);
    flow.task("all").calls(&build_import(false)).for_each(sources).add();
    let flow = flow.build().unwrap();
    assert_contains(&flow.run().plan().unwrap().to_string(), "all/download -> all/parse -> all/load");
    let report = await_report(flow.only(["all/download"]).unwrap().run()).await;
    let get_reason = |id| report.task_by_id(id).unwrap().reason;
    assert_eq!(report.status(), RunStatus::Completed);
    assert_eq!(
        ["all[1]/download", "all[1]/load", "all"].map(get_reason),
        [None, Some(Reason::Skipped), Some(Reason::Skipped)]
    );
}
