//! Which ready task starts first.

use flow_runtime::{Flow, Run, TaskStatus, Weight, flow, task};

use crate::support::*;

#[task(priority = 50)]
async fn medium() {}

#[task]
async fn low() {}

#[task(priority = 200, depends_on = [low])]
async fn urgent() {}

#[task(priority = 10, depends_on = [medium])]
async fn trailing() {}

flow! { prioritised { tasks: [trailing, medium, urgent, low] } }

/// Returns the task ids in start order under `max_concurrency(1)`.
async fn get_start_order(run: Run) -> Vec<String> {
    let run = run.max_concurrency(1).start().unwrap();
    let starts =
        collect_events(run.events()).await.into_iter().filter(|event| event.status == TaskStatus::Running);
    starts.map(|event| event.task_id).collect()
}

#[tokio::test(start_paused = true)]
async fn a_task_inherits_the_priority_of_its_descendants() {
    assert_eq!(get_start_order(prioritised().run()).await, ["low", "urgent", "medium", "trailing"]);
}

#[tokio::test(start_paused = true)]
async fn ties_are_broken_by_own_priority_then_rank_then_declaration() {
    let mut flow = Flow::builder();
    for (id, priority, estimate) in [("first", 0, 1), ("second", 0, 1), ("long", 0, 9), ("own", 1, 1)] {
        flow.edge(id, "goal").task(id).priority(priority).estimate(secs(estimate)).complete_after(1);
    }
    flow.task("goal").priority(9).complete_after(1);
    assert_eq!(get_start_order(build_run(flow)).await, ["own", "long", "first", "second", "goal"]);
}

#[tokio::test(start_paused = true)]
async fn a_successor_becomes_ready_before_the_slot_is_reassigned() {
    for conditional in [false, true] {
        let mut flow = Flow::builder();
        flow.task("waiting").complete_after(1);
        let parent = flow.task("parent").complete_after(1);
        let child = flow.task("child").depends_on(parent).priority(9);
        if conditional { child.when((), |()| true) } else { child }.complete_after(1);
        assert_eq!(get_start_order(build_run(flow)).await, ["parent", "child", "waiting"]);
    }
}

#[tokio::test(start_paused = true)]
async fn priority_never_preempts() {
    let mut flow = Flow::builder();
    flow.task("urgent").priority(255).retries(1).fail_after(1);
    flow.task("long").complete_after(10);
    let report = await_report(build_run(flow).max_concurrency(1)).await;
    assert_eq!(
        (report.get_start_times("urgent"), &*report.format_history("long")),
        (vec![0, 11], "running 1, completed 11")
    );
}

#[tokio::test(start_paused = true)]
async fn priorities_propagate_into_and_out_of_a_nested_flow() {
    let mut flow = Flow::builder();
    flow.task("competitor").priority(100).complete_after(1);
    let gate = flow.task("gate").complete_after(1);
    flow.task("in").depends_on(gate).flow(&prioritised());
    let order = get_start_order(build_run(flow)).await;
    assert_eq!(order, ["gate", "in", "in/low", "in/urgent", "competitor", "in/medium", "in/trailing"]);
}

#[tokio::test(start_paused = true)]
async fn a_large_transfer_ranks_first_unless_the_bandwidth_is_high() {
    let mut flow = Flow::builder();
    for (id, estimate) in [("long", 5), ("heavy", 1), ("end", 1)] {
        flow.task(id).estimate(secs(estimate)).complete_after(1);
    }
    flow.edge("long", "end").weighted_edge(
        "heavy",
        "end",
        Weight { data_size_mb: 500.0, ..Weight::default() },
    );
    let flow = flow.build().unwrap();
    assert_eq!(get_start_order(flow.run()).await, ["heavy", "long", "end"]);
    assert_eq!(get_start_order(flow.run().bandwidth(1000.0)).await, ["long", "heavy", "end"]);
    assert_contains(&expect_refusal(flow.run().bandwidth(0.0)).await, "`bandwidth` must be above zero");
}
