//! Tasks that run once for each item of a list.

use flow_runtime::{Context, Flow, FlowBuilder, Params, Quorum, RunStatus, TaskRef, flow, input, task};

use crate::support::*;

#[task]
async fn parts(list: Params<Vec<u64>>) -> Vec<u64> {
    list.to_vec()
}

#[task(for_each = parts)]
async fn wait(parts: &u64) -> u64 {
    sleep_secs(*parts).await;
    parts * 10
}

#[task(for_each = wait)]
fn label(wait: &u64, ctx: &Context) -> String {
    format!("{}:{wait}", ctx.item_index().unwrap())
}

#[task(depends_on = [label])]
async fn reduce(label: &[String]) -> String {
    label.join(" ")
}

flow! { mapped { tasks: [parts, wait, label, reduce] } }

#[task(for_each = parts, min_success = 80%)]
async fn invert(parts: &u64) -> Result<u64, &'static str> {
    60_u64.checked_div(*parts).ok_or("zero")
}

#[task(depends_on = [invert])]
async fn gaps(invert: &[Option<u64>]) -> Vec<Option<u64>> {
    invert.to_vec()
}

flow! { partial { tasks: [parts, invert, gaps] } }

fn add_list_task(flow: &mut FlowBuilder, items: &'static [u64]) -> TaskRef<Vec<u64>> {
    flow.task("list").run(async move |()| Ok(items.to_vec()))
}

#[tokio::test(start_paused = true)]
async fn items_run_together_and_their_outputs_keep_the_lists_order() {
    let report = mapped().run().params([3, 1, 2]).await.unwrap();
    assert_eq!((&**report.output::<reduce>().unwrap(), report.duration()), ("0:30 1:10 2:20", secs(3)));
}

#[tokio::test(start_paused = true)]
async fn each_item_takes_a_slot_and_the_task_itself_none() {
    assert_eq!(mapped().run().params([3, 1, 2]).max_concurrency(1).await.unwrap().duration(), secs(6));
}

#[tokio::test(start_paused = true)]
async fn chained_tasks_over_an_empty_list_complete_and_the_reducer_runs() {
    let report = mapped().run().params([0; 0]).await.unwrap();
    assert_eq!((report.output::<wait>(), report.output::<label>()), (Some(&vec![]), Some(&vec![])));
    assert_eq!(report.format_history("wait"), "running 0, completed 0");
    assert_eq!(report.output::<reduce>().unwrap(), "");
    assert_eq!(partial().run().params([0; 0]).await.unwrap().output::<gaps>(), Some(&vec![]));
}

#[tokio::test(start_paused = true)]
async fn a_skipped_task_never_reads_its_list() {
    let mut flow = Flow::builder();
    let absent = flow.task("absent").when((), |()| false).run(async |()| Ok(vec![1]));
    flow.task("a").inputs(absent.each()).run(async |item| Ok(*item));
    let present = add_list_task(&mut flow, &[1]);
    flow.task("b").when((), |()| false).inputs(present.each()).run(async |item| Ok(*item));
    let report = build_run(flow).await.unwrap();
    assert_eq!(report.format_outcomes(), "absent skipped, a skipped, list completed, b skipped");
    assert_eq!(report.items("b").count(), 0);
}

#[tokio::test(start_paused = true)]
async fn each_item_has_its_own_timeout_and_retries() {
    let mut flow = Flow::builder();
    let list = add_list_task(&mut flow, &[1, 100, 2]);
    let each = flow.task("each").timeout(secs(5)).retries(1).inputs((list.each(), input::context()));
    let each = each.run(async |(seconds, ctx)| {
        sleep_secs(if ctx.attempt() == 1 { *seconds } else { 1 }).await;
        Ok(ctx.attempt())
    });
    let report = build_run(flow).await.unwrap();
    assert_eq!(report.output_of(each), Some(&vec![1, 2, 1]));
    assert_eq!(report.items("each").map(|item| item.attempts).collect::<Vec<_>>(), [1, 2, 1]);
}

#[tokio::test(start_paused = true)]
async fn min_success_yields_none_for_failed_items_and_preserves_indices() {
    let report = partial().run().params([1, 0, 2, 3, 4]).await.unwrap();
    assert_eq!(report.output::<gaps>().unwrap(), &[Some(60), None, Some(30), Some(20), Some(15)]);
    assert_eq!(list_task_ids(report.tolerated()), ["invert[1]"]);
}

#[tokio::test(start_paused = true)]
async fn too_many_failed_items_fail_the_task() {
    let report = await_report(partial().run().params([1, 0, 2, 0, 4])).await;
    assert_eq!(report.format_outcomes(), "parts completed, invert failed, gaps upstream failed");
    assert_eq!(report.format_error("invert"), "2 of 5 items failed, first item 1 (0): zero");
    assert!(report.tolerated().is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_list_shorter_than_min_success_fails_the_task() {
    let mut flow = Flow::builder();
    let list = add_list_task(&mut flow, &[1]);
    flow.task("each").inputs(list.each_at_least(Quorum::Count(2))).run(async |item| Ok(*item));
    assert_eq!(
        await_report(build_run(flow)).await.format_error("each"),
        "it needs 2 items to complete, but its list has 1"
    );
}

#[tokio::test(start_paused = true)]
async fn cancelling_the_task_cancels_its_running_and_waiting_items() {
    let run = mapped().run().params([1, 10, 10]).max_concurrency(1).start().unwrap();
    sleep_secs(2).await;
    assert!(run.task::<wait>().unwrap().cancel());
    let report = await_report(run).await;
    let items: Vec<_> =
        report.items("wait").map(|item| (item.status.label(item.reason), item.attempts)).collect();
    assert_eq!(items, [("completed", 1), ("cancelled", 1), ("cancelled", 0)]);
    assert_eq!((report.status(), report.duration()), (RunStatus::Cancelled, secs(2)));
}
