//! Replacing a task's code in a test.

use flow_runtime::{Flow, State, flow, input, task};

use crate::support::*;

struct Database;

#[task(retries = 2, retry_delay = "1h", timeout = "1m")]
fn query(_db: State<Database>) -> Vec<u32> {
    unreachable!("it is always stubbed")
}

#[task(for_each = query)]
async fn square(query: &u32) -> u32 {
    query * query
}

#[task]
async fn unlisted() {}

flow! { stubbed { tasks: [query, square] } }

#[tokio::test(start_paused = true)]
async fn a_stub_keeps_the_tasks_options_and_needs_none_of_its_state() {
    let run = stubbed().run().stub::<query>(async |ctx| {
        sleep_secs(if ctx.attempt() == 1 { 600 } else { 0 }).await;
        Ok(vec![2, 3])
    });
    let report = run.await.unwrap();
    assert_eq!(
        (report.get_start_times("query"), report.output::<square>()),
        (vec![0, 3660], Some(&vec![4, 9]))
    );
    assert_contains(&expect_refusal(stubbed().run()).await, "needs `State<");
}

#[tokio::test(start_paused = true)]
async fn a_stub_for_a_for_each_task_runs_for_each_item() {
    let run = stubbed().run().stub_id("query", async |_| Ok(vec![5_u32, 5]));
    let report = run.stub::<square>(async |ctx| Ok(ctx.item_index().unwrap() as u32)).await.unwrap();
    assert_eq!(report.output::<square>(), Some(&vec![0, 1]));
}

#[tokio::test(start_paused = true)]
async fn a_stub_of_the_wrong_type_or_for_no_task_is_refused() {
    assert_contains(
        &expect_refusal(stubbed().run().stub_id("query", async |_| Ok(1_u8))).await,
        "returns `u8`",
    );
    assert_contains(
        &expect_refusal(stubbed().run().stub::<unlisted>(async |_| Ok(()))).await,
        "no task `unlisted`",
    );
}

#[tokio::test(start_paused = true)]
async fn the_condition_of_a_stubbed_task_still_needs_its_state() {
    let mut flow = Flow::builder();
    flow.task("a").when(input::state::<bool>(), |enabled| *enabled).complete_after(1);
    assert_contains(
        &expect_refusal(build_run(flow).stub_id("a", async |_| Ok(()))).await,
        "needs `State<bool>`",
    );
}
