//! Weights, ranks, slack and the simulated run.

use std::time::Duration;

use flow_runtime::{Flow, Lint, Plan, Quorum, TaskStatus, Weight, flow, task};
use serde_json::json;

use crate::support::*;

#[task(estimate = "10s")]
async fn fetch() {}

#[task(estimate = "20s", depends_on = [fetch(data_size_mb = 500, priority = 0.8, latency_tolerance = "3s")])]
async fn train() {}

#[task(estimate = "30s")]
async fn index() {}

#[task(depends_on = [train, index])]
async fn ship() {}

flow! { weighted { tasks: [fetch, train, index, ship], edges: [fetch(data_size_mb = 100) -> index] } }

/// Returns each task's rank and slack in seconds.
fn get_ranks_and_slacks(plan: &Plan) -> Vec<(u64, u64)> {
    plan.tasks.iter().map(|task| (task.rank.as_secs(), task.slack.as_secs())).collect()
}

#[test]
fn weights_add_along_a_path_in_seconds() {
    // The mean estimate is 20 s, so the edge to `train` weighs 5 + 16 - 3 and that to `index` 1.
    let plan = weighted().plan().unwrap();
    assert_eq!(get_ranks_and_slacks(&plan), [(68, 0), (40, 0), (50, 7), (20, 0)]);
    assert_eq!(plan.critical_path, ["fetch", "train", "ship"]);
}

#[test]
fn latency_tolerance_never_makes_a_rank_less_than_the_estimate() {
    let mut flow = Flow::builder();
    let [a, b] = ["a", "b"].map(|id| flow.task(id).estimate(secs(5)).complete_after(5));
    flow.weighted_edge(a, b, Weight { latency_tolerance: secs(60), ..Weight::default() });
    assert_eq!(get_ranks_and_slacks(&build_run(flow).plan().unwrap()), [(5, 0), (5, 0)]);
}

#[test]
fn a_plan_follows_the_limits_and_prints_and_serializes() {
    assert_eq!(weighted().run().max_concurrency(1).plan().unwrap().makespan, secs(80));
    let plan = weighted().plan().unwrap();
    let json = json!(plan);
    assert_eq!((&json["makespan_s"], &json["critical_path"][1]), (&json!(60.0), &json!("train")));
    assert_eq!(
        json!(["task_id", "start_s", "end_s"].map(|key| &json["tasks"][2][key])),
        json!(["index", 10.0, 40.0])
    );
    assert_contains(&plan.to_string(), "    10.00s     40.00s      7.00s  index\n");
    assert_contains(&plan.to_string(), "makespan: 1m\ncritical path: fetch -> train -> ship");
}

#[tokio::test(start_paused = true)]
async fn the_executor_follows_the_plan() {
    for seed in 0..60 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let mut flow = Flow::builder();
        flow.pool("db", 2);
        // Each duration sets a distinct bit, so no two tasks end at once and tokio breaks no ties.
        for index in 0..14 {
            let duration = Duration::from_millis((rng.u64(1..9) << 14) + (1 << index));
            let task = flow.task(index).estimate(duration).priority(rng.u8(..3)).cpu_cores(rng.u32(..4));
            let task = task.pool("db", rng.u32(..3));
            let task = if rng.u8(..5) == 0 { task.when((), |()| true) } else { task };
            (0..index)
                .filter(|_| rng.u8(..6) == 0)
                .fold(task, |task, parent| task.depends_on(parent.to_string()))
                .run(async move |()| {
                    tokio::time::sleep(duration).await;
                    Ok(())
                });
        }
        let run = build_run(flow).max_concurrency(rng.usize(1..6)).cpu_cores(rng.usize(2..6));
        let plan = run.plan().unwrap();
        let report = await_report(run).await;
        assert_eq!((report.duration(), plan.tasks.len()), (plan.makespan, 14), "seed {seed}");
        for task in plan.tasks {
            let start = report.get_task(&task.task_id).status_history[1];
            let planned = (TaskStatus::Running, report.started_at() + task.start);
            assert_eq!((start.status, start.at), planned, "seed {seed}, task {}", task.task_id);
        }
    }
}

#[test]
fn lint_reports_weights_that_are_all_equal() {
    for (second, lints) in [(1.0, vec![Lint::EqualWeights]), (2.0, vec![])] {
        let mut flow = Flow::builder();
        let [a, b, c] = ["a", "b", "c"].map(|id| flow.task(id).complete_after(1));
        flow.weighted_edge(a, b, Weight { priority: 1.0, ..Weight::default() });
        flow.weighted_edge(b, c, Weight { priority: second, ..Weight::default() });
        assert_eq!(flow.build().unwrap().lint(), lints);
    }
    assert_eq!(weighted().lint(), []);
}

#[test]
fn lint_reports_tasks_too_short_to_schedule() {
    let mut flow = Flow::builder();
    flow.task("tiny").estimate(Duration::from_nanos(50)).complete_after(0);
    flow.task("fine").estimate(Duration::from_millis(1)).complete_after(0);
    let lints = flow.build().unwrap().lint();
    assert_eq!(lints, [Lint::TooShort(vec!["tiny".to_owned()])]);
    assert_contains(&lints[0].to_string(), "`tiny`: shorter than");
}

#[test]
fn finally_lengthens_every_path() {
    let mut flow = Flow::builder();
    flow.task("short").estimate(secs(4)).complete_after(4);
    flow.task("long").estimate(secs(10)).complete_after(10);
    flow.task("cleanup").finally().estimate(secs(20)).complete_after(20);
    let plan = build_run(flow).plan().unwrap();
    assert_eq!(plan.critical_path, ["long", "cleanup"]);
    assert_eq!((get_ranks_and_slacks(&plan), plan.makespan), (vec![(24, 6), (30, 0), (20, 0)], secs(30)));
}

#[test]
fn the_one_simulated_item_satisfies_min_success() {
    let mut flow = Flow::builder();
    let list = flow.task("list").run(async |()| Ok([1, 2, 3]));
    flow.task("each").inputs(list.each_at_least(Quorum::Count(2))).run(async |item| Ok(*item));
    flow.task("publish").depends_on("each").complete_after(1);
    let plan = build_run(flow).plan().unwrap();
    assert_eq!((plan.tasks.len(), plan.makespan), (3, secs(3)));
}
