//! The search for an order that ends a limited run sooner than rank order does.

use std::time::Duration;

use fastrand::Rng;
use flow_runtime::{Flow, FlowBuilder, Plan, Rule, TaskBuilder, TaskRef};
use tokio::time::{Instant, sleep};

const SECOND: Duration = Duration::from_secs(1);
/// With estimates in this unit the search budget is zero, so tasks start in rank order.
const UNIT_WITHOUT_SEARCH: Duration = Duration::from_nanos(1);

fn add_sleep_task(task: TaskBuilder<'_>, duration: Duration) -> TaskRef<()> {
    task.estimate(duration).run(async move |()| {
        sleep(duration).await;
        Ok(())
    })
}

fn plan_with_slots(flow: &Flow, slot_count: usize) -> Plan {
    flow.run().max_concurrency(slot_count).plan().unwrap()
}

/// On two slots, rank order starts both long tasks and ends at 7. One slot per duration ends at 6.
fn build_uneven_flow(
    unit: Duration,
    configure: impl Fn(TaskBuilder<'_>, u32) -> TaskBuilder<'_>,
) -> FlowBuilder {
    let mut flow = Flow::builder();
    for (index, duration) in [3, 3, 2, 2, 2].into_iter().enumerate() {
        add_sleep_task(configure(flow.task(index), duration), unit * duration);
    }
    flow
}

fn generate_flow(rng: &mut Rng, unit: Duration, depth: u32) -> Flow {
    let mut flow = Flow::builder();
    let mut tasks = Vec::new();
    flow.pool("disk", 3);
    for index in 0..rng.usize(5..30) {
        let mut task = flow.task(index);
        for _ in 0..rng.usize(..3).min(index) {
            task = task.depends_on(tasks[rng.usize(..index)]);
        }
        let duration = unit * rng.u32(1_000..100_000);
        tasks.push(match rng.u32(..12) {
            0 if depth > 0 => task.flow(&generate_flow(rng, unit, depth - 1)),
            1 if index > 0 => add_sleep_task(task.depends_on(tasks[0]).rule(Rule::AnyFailed), duration),
            2 => add_sleep_task(task.priority(rng.u8(..3)), duration),
            3..6 => add_sleep_task(task.pool("disk", rng.u32(1..=3)), duration),
            _ => add_sleep_task(task, duration),
        });
    }
    add_sleep_task(flow.task("cleanup").finally().depends_on(tasks[0]), unit * 1_000);
    flow.build().unwrap()
}

#[test]
fn the_search_shortens_a_run_that_rank_order_packs_badly() {
    let get_makespan =
        |unit| plan_with_slots(&build_uneven_flow(unit, |task, _| task).build().unwrap(), 2).makespan;
    assert_eq!(get_makespan(UNIT_WITHOUT_SEARCH), UNIT_WITHOUT_SEARCH * 7);
    assert_eq!(get_makespan(SECOND), SECOND * 6);
}

#[test]
fn the_search_runs_when_only_a_pool_limits_the_run() {
    let mut flow = build_uneven_flow(SECOND, |task, _| task.pool("disk", 1));
    flow.pool("disk", 2);
    assert_eq!(flow.build().unwrap().plan().unwrap().makespan, SECOND * 6);
}

#[test]
fn priorities_take_precedence_over_a_shorter_makespan() {
    let plan = plan_with_slots(
        &build_uneven_flow(SECOND, |task, duration| task.priority(duration as u8)).build().unwrap(),
        2,
    );
    assert_eq!([plan.tasks[0].start, plan.tasks[1].start], [Duration::ZERO; 2]);
    assert_eq!(plan.makespan, SECOND * 7);
}

#[test]
fn an_unselected_task_may_request_more_than_the_capacity() {
    let mut flow = build_uneven_flow(SECOND, |task, _| task.tag("small"));
    add_sleep_task(flow.task("huge").depends_on("0").memory_mb(1_000), SECOND * 100);
    let small = flow.build().unwrap().only_tag("small").unwrap();
    assert_eq!(small.run().max_concurrency(2).memory_mb(10).plan().unwrap().makespan, SECOND * 6);
}

#[test]
fn the_search_terminates_with_maximal_estimates() {
    for unit in [Duration::MAX / 3, Duration::from_nanos(u64::MAX / 5)] {
        assert_eq!(
            plan_with_slots(&build_uneven_flow(unit, |task, _| task).build().unwrap(), 2).tasks.len(),
            5
        );
    }
}

#[test]
fn the_search_is_never_worse_than_rank_order() {
    let mut improved_count = 0;
    for seed in 0..40 {
        let get_makespan =
            |unit| plan_with_slots(&generate_flow(&mut Rng::with_seed(seed), unit, 1), 3).makespan;
        let searched = get_makespan(Duration::from_millis(1));
        let by_rank = get_makespan(UNIT_WITHOUT_SEARCH) * 1_000_000;
        assert!(searched <= by_rank, "seed {seed}: {searched:?} against {by_rank:?}");
        improved_count += u32::from(searched < by_rank);
    }
    assert!(improved_count >= 10, "only {improved_count} flows got shorter");
}

#[tokio::test(start_paused = true)]
async fn the_run_duration_equals_the_planned_makespan() {
    for seed in 0..20 {
        let flow = generate_flow(&mut Rng::with_seed(seed), Duration::from_millis(1), 1);
        let start = Instant::now();
        flow.run().max_concurrency(3).fail_fast(true).deadline(SECOND * 100_000).await.unwrap();
        assert_eq!(start.elapsed(), plan_with_slots(&flow, 3).makespan, "seed {seed}");
    }
}
