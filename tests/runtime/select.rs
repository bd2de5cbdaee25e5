//! Running part of a flow.

use flow_runtime::{Flow, RunStatus, State, Weight, flow, task};

use crate::support::*;

#[task]
async fn source() {}

#[task(depends_on = [source], tag = "daily")]
async fn sales() {}

#[task(depends_on = [source], memory_mb = 1_000_000_000)]
async fn forecast(_model: State<String>) {}

#[task(tag = "daily")]
async fn stock() {}

#[task]
async fn cleanup() {}

flow! { reports { tasks: [source, sales, forecast, stock], finally: [cleanup] } }

#[tokio::test(start_paused = true)]
async fn only_runs_the_named_tasks_their_ancestors_and_finally() {
    let selection = reports().only(["sales"]).unwrap();
    assert_eq!(
        selection.tasks().map(|meta| meta.task_id).collect::<Vec<_>>(),
        ["source", "sales", "cleanup"]
    );
    assert_eq!(
        selection.run().await.unwrap().format_outcomes(),
        "source completed, sales completed, forecast skipped, stock skipped, cleanup completed"
    );
}

#[tokio::test(start_paused = true)]
async fn only_tag_runs_every_task_with_the_tag() {
    assert_eq!(
        reports().only_tag("daily").unwrap().run().await.unwrap().format_outcomes(),
        "source completed, sales completed, forecast skipped, stock completed, cleanup completed"
    );
}

#[test]
fn an_unknown_id_or_tag_lists_the_tasks() {
    assert_contains(
        &reports().only(["sale"]).unwrap_err().to_string(),
        "no task `sale`; it has: source, sales",
    );
    assert_contains(&reports().only_tag("weekly").unwrap_err().to_string(), "with the tag `weekly`");
}

#[tokio::test(start_paused = true)]
async fn selecting_a_nested_task_selects_the_dependencies_of_its_flow() {
    let mut flow = Flow::builder();
    let gate = flow.task("gate").complete_after(1);
    let inner = flow.task("in").depends_on(gate).flow(&reports());
    flow.task("after").depends_on(inner).complete_after(1);
    assert_eq!(
        flow.build().unwrap().only(["in/stock"]).unwrap().run().await.unwrap().format_outcomes(),
        "gate completed, in completed, in/source skipped, in/sales skipped, in/forecast skipped, \
         in/stock completed, in/cleanup completed, after skipped"
    );
}

#[test]
fn plans_and_graph_exports_show_only_the_selection() {
    let selection = reports().only(["stock"]).unwrap();
    let planned: Vec<_> = selection.plan().unwrap().tasks.into_iter().map(|task| task.task_id).collect();
    assert_eq!(planned, ["stock", "cleanup"]);
    assert_eq!(selection.to_mermaid(), "flowchart LR\n  n3[\"stock\"]\n  n4([\"cleanup<br>finally\"])\n");
}

#[tokio::test(start_paused = true)]
async fn an_unselected_dependent_does_not_affect_failure_tolerance() {
    let mut flow = Flow::builder();
    let bad = flow.task("bad").fail_after(1);
    let good = flow.task("good").complete_after(2);
    flow.task("quorum").depends_on(bad).depends_on(good).rule(at_least(1)).complete_after(1);
    flow.task("strict").depends_on(bad).complete_after(1);
    let flow = flow.build().unwrap();
    for fail_fast in [false, true] {
        let run = |ids: &[&str]| await_report(flow.only(ids).unwrap().run().fail_fast(fail_fast));
        assert_eq!(run(&["quorum"]).await.status(), RunStatus::Completed);
    }
    let mut flow = Flow::builder();
    let bad = flow.task("bad").fail_after(1);
    let good = flow.task("good").complete_after(2);
    flow.task("quorum").depends_on(bad).depends_on(good).rule(at_least(1)).complete_after(1);
    let report = await_report(flow.build().unwrap().only(["bad", "good"]).unwrap().run()).await;
    assert_eq!(report.status(), RunStatus::Failed);
}

#[test]
fn unselected_tasks_affect_neither_rank_nor_inherited_priority() {
    let mut flow = Flow::builder();
    let short = flow.task("short").estimate(secs(1)).complete_after(1);
    flow.task("long").estimate(secs(2)).complete_after(2);
    let unselected = flow.task("unselected").priority(9).complete_after(1);
    flow.weighted_edge(short, unselected, Weight { data_size_mb: 5000.0, ..Weight::default() });
    let selection = flow.build().unwrap().only(["short", "long"]).unwrap();
    let plan = selection.run().max_concurrency(1).plan().unwrap();
    assert_eq!(plan.critical_path, ["long"]);
    assert_eq!((plan.tasks[0].rank, plan.tasks[0].start), (secs(1), secs(2)));
}

#[test]
fn selecting_again_narrows_the_selection() {
    let mut flow = flow_runtime::Flow::builder();
    for id in ["a", "b", "c"] {
        flow.task(id).tag(if id == "a" { "" } else { "late" }).run(async |()| Ok(()));
    }
    let selection = flow.build().unwrap().only(["a", "b"]).unwrap();
    assert_eq!(
        selection.only_tag("late").unwrap().tasks().map(|task| task.task_id).collect::<Vec<_>>(),
        ["b"]
    );
    assert_eq!(
        selection.only(["c"]).unwrap_err().to_string(),
        "the flow `flow` has no task `c`; it has: a, b"
    );
}
