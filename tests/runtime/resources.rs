//! Cores, memory and pools, within a run and between the runs of a runner.

use flow_runtime::{Context, Flow, Runner, flow, input, task};

use crate::support::*;

#[task(cpu_cores = 4)]
async fn wide(ctx: &Context) -> usize {
    ctx.cpu_cores()
}

#[task]
fn plain(ctx: &Context) -> usize {
    ctx.cpu_cores()
}

#[task(memory_mb = 512)]
async fn light(ctx: &Context) -> usize {
    ctx.cpu_cores()
}

flow! { sized { tasks: [wide, plain, light] } }

#[task(pools = [db])]
async fn query() {
    sleep_secs(5).await;
}

#[task(pools = [db = 2])]
async fn migrate() {
    sleep_secs(5).await;
}

flow! { single { tasks: [query], pools: [db = 1] } }
flow! { double { tasks: [query, migrate], pools: [db = 2] } }

/// Builds `count` independent tasks of five seconds each.
fn build_independent_tasks(count: u32) -> Flow {
    let mut flow = Flow::builder();
    (0..count).for_each(|index| _ = flow.task(index).complete_after(5));
    flow.build().unwrap()
}

#[tokio::test(start_paused = true)]
async fn by_default_async_tasks_all_run_at_once() {
    assert_eq!(build_independent_tasks(500).run().cpu_cores(1).await.unwrap().duration(), secs(5));
    assert_eq!(build_independent_tasks(7).run().max_concurrency(3).await.unwrap().duration(), secs(15));
}

#[tokio::test(start_paused = true)]
async fn the_context_reports_granted_cores_and_an_excess_request_is_clamped_with_a_warning() {
    let report = sized().run().cpu_cores(8).memory_mb(512).await.unwrap();
    let granted = [report.output::<wide>(), report.output::<plain>(), report.output::<light>()];
    assert_eq!((granted, report.warnings().len()), ([Some(&4), Some(&1), Some(&0)], 0));

    let report = sized().run().cpu_cores(3).memory_mb(512).await.unwrap();
    assert_eq!(report.output::<wide>(), Some(&3));
    assert_contains(&report.warnings()[0], "`wide` asks for 4 cores, and the limit is 3");
}

#[tokio::test(start_paused = true)]
async fn a_request_that_can_never_be_met_is_refused() {
    assert_contains(&expect_refusal(sized().run().memory_mb(511)).await, "`light` asks for 512 MB");
    assert_contains(
        &expect_refusal(double().run().pool("db", 1)).await,
        "`migrate` asks for 2 of the pool `db`",
    );
    assert_contains(&expect_refusal(single().run().pool("bd", 1)).await, "no pool `bd`");
    assert_contains(&expect_refusal(single().run().max_concurrency(0)).await, "the limit is 0");

    let mut flow = Flow::builder();
    flow.task("huge").memory_mb(u64::MAX / 2).complete_after(1);
    assert_contains(&expect_refusal(build_run(flow)).await, "`huge` asks for");
}

#[tokio::test(start_paused = true)]
async fn a_pool_counts_amounts_and_a_run_can_resize_it() {
    assert_eq!(double().run().await.unwrap().duration(), secs(10));
    assert_eq!(double().run().pool("db", 3).await.unwrap().duration(), secs(5));
}

#[tokio::test(start_paused = true)]
async fn a_blocked_task_holds_nothing_and_reserves_only_what_it_lacks() {
    let mut flow = Flow::builder();
    flow.pool("db", 1);
    flow.task("holder").priority(9).pool("db", 1).complete_after(10);
    flow.task("both").priority(5).pool("db", 1).memory_mb(100).complete_after(1);
    flow.task("memory").memory_mb(100).complete_after(3);
    let report = await_report(build_run(flow).memory_mb(100)).await;
    assert_eq!(["both", "memory"].map(|id| report.get_start_times(id)), [[10], [0]]);
}

/// Returns the start times of a two-core task that becomes ready at 1 s, among one-core tasks.
async fn get_wide_task_start_times(priority: u8) -> Vec<u64> {
    let mut flow = Flow::builder();
    let gate = flow.task("gate").complete_after(1);
    flow.task("wide").depends_on(gate).cpu_cores(2).priority(priority).complete_after(1);
    for (index, seconds) in [3, 4, 4, 4, 4, 4].into_iter().enumerate() {
        flow.task(index).cpu_cores(1).complete_after(seconds);
    }
    await_report(build_run(flow).cpu_cores(2)).await.get_start_times("wide")
}

#[tokio::test(start_paused = true)]
async fn a_wide_urgent_task_starts_when_the_running_narrow_ones_end() {
    assert_eq!(get_wide_task_start_times(9).await, [4]);
}

#[tokio::test(start_paused = true)]
async fn tasks_of_equal_priority_backfill_free_cores() {
    assert_eq!(get_wide_task_start_times(0).await, [12]);
}

#[tokio::test(start_paused = true)]
async fn runs_that_share_a_pool_of_one_acquire_it_in_start_order() {
    let runner = Runner::default();
    let runs = [(); 3].map(|()| runner.run(&single()).start().unwrap());
    for (run, start) in runs.into_iter().zip([0, 5, 10]) {
        assert_eq!(await_report(run).await.get_start_times("query"), [start]);
    }
}

#[tokio::test(start_paused = true)]
async fn runs_without_a_runner_share_nothing() {
    let (first, second) = tokio::join!(await_report(single().run()), await_report(single().run()));
    assert_eq!([first.duration(), second.duration()], [secs(5); 2]);
}

#[tokio::test(start_paused = true)]
async fn a_runs_own_limit_applies_within_its_runners() {
    let runner = Runner::builder().max_concurrency(3).build();
    let narrow = await_report(runner.run(&build_independent_tasks(2)).max_concurrency(1));
    let above_limit = await_report(runner.run(&build_independent_tasks(4)).max_concurrency(9));
    let (narrow, above_limit) = tokio::join!(narrow, above_limit);
    assert_eq!([narrow.duration(), above_limit.duration()], [secs(10); 2]);
}

#[tokio::test(start_paused = true)]
async fn an_older_run_reserves_against_a_later_one() {
    let mut older = Flow::builder();
    let gate = older.task("gate").complete_after(1);
    older.task("wide").depends_on(gate).cpu_cores(2).complete_after(1);
    let mut later = Flow::builder();
    let list = later.task("list").run(async |()| Ok(vec![3, 4, 4, 4]));
    later.task("narrow").priority(255).cpu_cores(1).inputs(list.each()).run(async |seconds| {
        sleep_secs(*seconds).await;
        Ok(())
    });
    let runner = Runner::builder().cpu_cores(2).build();
    let [older, later] = [older, later].map(|flow| await_report(runner.run(&flow.build().unwrap())));
    let (older, later) = tokio::join!(older, later);
    assert_eq!((older.get_start_times("wide"), later.duration()), (vec![4], secs(9)));
}

#[tokio::test(start_paused = true)]
async fn cancelled_runs_release_their_resources_and_leave_the_wait_queue() {
    let runner = Runner::default();
    let [holder, waiter, last] = [(); 3].map(|()| runner.run(&single()).start().unwrap());
    sleep_secs(1).await;
    drop((waiter, holder));
    assert_eq!(await_report(last).await.get_start_times("query"), [1]);
}

#[tokio::test(start_paused = true)]
async fn concurrent_runs_with_different_pool_sizes_are_refused_unless_the_runner_sets_the_size() {
    let runner = Runner::default();
    let _active_run = runner.run(&single()).start().unwrap();
    assert_contains(&expect_refusal(runner.run(&double())).await, "make them agree");

    let runner = Runner::builder().pool("db", 4).build();
    let (a, b) = tokio::join!(await_report(runner.run(&single())), await_report(runner.run(&double())));
    assert_eq!([a.duration(), b.duration()], [secs(5); 2]);
}

#[tokio::test(start_paused = true)]
async fn a_blocking_task_may_request_zero_cores() {
    let mut flow = Flow::builder();
    flow.task("core_holder").cpu_cores(1).complete_after(10);
    let idle =
        flow.task("idle").cpu_cores(0).inputs(input::context()).run_blocking(|ctx| Ok(ctx.cpu_cores()));
    let report = build_run(flow).cpu_cores(1).await.unwrap();
    assert_eq!((report.get_start_times("idle"), report.output_of(idle)), (vec![0], Some(&0)));
}

#[tokio::test(start_paused = true)]
async fn a_run_needs_no_core_for_an_unselected_task() {
    let mut flow = Flow::builder();
    flow.task("wide").cpu_cores(1).complete_after(1);
    flow.task("light").complete_after(1);
    let flow = flow.build().unwrap().only(["light"]).unwrap();
    for run in [flow.run(), Runner::builder().cpu_cores(2).build().run(&flow)] {
        assert_eq!(run.cpu_cores(0).await.unwrap().get_start_times("light"), [0]);
    }
}
