//! Flows built at run time, from closures, `Task` values and `#[task]` functions.

use flow_runtime::{Context, Flow, RunStatus, Task, TaskError, TaskMeta, task};

use crate::support::*;

struct Scale(u32);

impl Task for Scale {
    type Output = u32;

    fn metadata(&self) -> TaskMeta {
        let dependencies = vec!["base".to_owned()];
        TaskMeta { dependencies, max_retries: 1, retry_delay_ms: 3000, ..TaskMeta::new("scale") }
    }

    async fn execute(&self, ctx: &Context) -> Result<u32, TaskError> {
        let base = ctx.input::<u32>("base")?;
        if ctx.attempt() == 1 { Err("not yet".into()) } else { Ok(self.0 * base) }
    }
}

#[task]
async fn base() -> u32 {
    7
}

#[task(depends_on = [base], retries = 2)]
async fn doubled(base: &u32) -> u32 {
    base * 2
}

#[tokio::test(start_paused = true)]
async fn an_empty_flow_completes() {
    let report = build_run(Flow::builder()).await.unwrap();
    assert_eq!((report.status(), report.tasks().count()), (RunStatus::Completed, 0));
}

#[test]
fn a_run_outside_tokio_is_refused() {
    assert_contains(&build_run(Flow::builder()).start().unwrap_err().to_string(), "the run cannot start");
}

#[tokio::test(start_paused = true)]
async fn inputs_keep_their_order_in_tuples_arrays_and_vectors() {
    let mut flow = Flow::builder();
    let [a, b, c, d, e] = [1, 2, 3, 4, 5].map(|value: u32| flow.task(value).run(async move |()| Ok(value)));
    let all = flow
        .task("all")
        .depends_on(a)
        .when(c, |c| *c == 3)
        .inputs((e, [d, a], vec![c.optional(), b.optional()]))
        .run(async |(e, [d, a], rest)| Ok([*e, *d, *a, *rest[0].unwrap(), *rest[1].unwrap()]));
    assert_eq!(build_run(flow).await.unwrap().output_of(all), Some(&[5, 4, 1, 3, 2]));
}

#[tokio::test(start_paused = true)]
async fn an_edge_may_name_a_task_that_is_added_later() {
    let mut flow = Flow::builder();
    flow.edge("first", "second");
    flow.task("third").depends_on("second").complete_after(1);
    flow.task("second").complete_after(2);
    flow.task("first").complete_after(3);
    let report = build_run(flow).await.unwrap();
    assert_eq!(["first", "second", "third"].map(|id| report.get_start_times(id)), [[0], [3], [5]]);
}

#[tokio::test(start_paused = true)]
async fn a_manual_task_impl_gets_the_options_in_its_metadata() {
    let mut flow = Flow::builder();
    let scale = flow.add(Scale(3));
    flow.include::<base>();
    let report = build_run(flow).await.unwrap();
    assert_eq!((report.output_of(scale), report.get_start_times("scale")), (Some(&21), vec![0, 3]));
}

#[tokio::test(start_paused = true)]
async fn an_input_of_the_wrong_type_fails_without_a_retry() {
    let mut flow = Flow::builder();
    flow.task("base").complete_after(0);
    flow.add(Scale(3));
    let report = await_report(build_run(flow)).await;
    assert_eq!(
        (&*report.format_error("scale"), report.get_task("scale").attempts),
        ("`base` returns a `()`, not a `u32`", 1)
    );
}

#[tokio::test(start_paused = true)]
async fn a_declared_task_can_be_added_again_under_another_id_and_options() {
    let mut flow = Flow::builder();
    flow.include::<base>();
    let once = flow.include::<doubled>();
    let again = flow.task("again").priority(9).execute(doubled {});
    let sum = flow.task("sum").inputs([once, again]).run(async |[a, b]| Ok(a + b));
    let flow = flow.build().unwrap();
    let meta = flow.tasks().find(|meta| meta.task_id == "again").unwrap();
    assert_eq!((meta.priority, meta.max_retries), (9, 2));
    assert_eq!(flow.run().await.unwrap().output_of(sum), Some(&28));
}

#[tokio::test(start_paused = true)]
async fn a_task_without_a_body_is_not_added() {
    let mut flow = Flow::builder();
    drop(flow.task("abandoned").retries(3));
    flow.task("kept").complete_after(0);
    drop(flow.task("last"));
    assert_eq!(build_run(flow).await.unwrap().format_outcomes(), "kept completed");
}

#[tokio::test(start_paused = true)]
async fn a_handle_reads_nothing_from_another_flows_report() {
    let mut one = Flow::builder();
    let mut other = Flow::builder();
    let own = one.task("a").complete_after(0);
    let foreign = other.task("a").complete_after(0);
    let report = build_run(one).await.unwrap();
    assert_eq!((report.output_of(own), report.output_of(foreign)), (Some(&()), None));
}

#[tokio::test(start_paused = true)]
async fn a_failure_propagates_through_a_long_chain_without_recursion() {
    let mut flow = Flow::builder();
    let first = flow.task("first").fail_after(0);
    (0..20_000).fold(first, |previous, index| flow.task(index).depends_on(previous).complete_after(0));
    assert_eq!(await_report(build_run(flow)).await.get_task("19999").root_cause.unwrap(), "first");
}

#[tokio::test(start_paused = true)]
async fn a_condition_may_read_what_a_task_value_already_depends_on() {
    let mut flow = Flow::builder();
    let seven = flow.include::<base>();
    flow.task("by_id").when(seven, |base| *base == 7).execute(Scale(3));
    flow.task("by_path").when(seven, |base| *base != 7).execute(doubled {});
    assert_eq!(
        build_run(flow).await.unwrap().format_outcomes(),
        "base completed, by_id completed, by_path skipped"
    );
}
