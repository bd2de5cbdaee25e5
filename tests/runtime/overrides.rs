//! A setting is applied or refused, never ignored.

use flow_runtime::{Flow, Runner, Task, TaskError, TaskMeta};

use crate::support::*;

struct Flaky;

impl Task for Flaky {
    type Output = ();

    fn metadata(&self) -> TaskMeta {
        TaskMeta {
            max_retries: 3,
            priority: 9,
            tag: "io".into(),
            retry_delay_ms: 5_000,
            ..TaskMeta::new("flaky")
        }
    }

    async fn execute(&self, _: &flow_runtime::Context) -> Result<(), TaskError> {
        Err("boom".into())
    }
}

#[tokio::test(start_paused = true)]
async fn a_setter_overrides_a_declared_option_with_the_default_value() {
    let mut flow = Flow::builder();
    flow.task("overridden").retries(0).priority(0).tag("").retry_delay(secs(1)).execute(Flaky);
    flow.task("declared").execute(Flaky);
    let flow = flow.build().unwrap();
    let options: Vec<_> = flow.tasks().map(|task| (task.priority, task.tag, task.retry_delay_ms)).collect();
    assert_eq!(options, [(0, String::new(), 1_000), (9, "io".to_owned(), 5_000)]);
    let report = await_report(flow.run()).await;
    assert_eq!((report.get_task("overridden").attempts, report.get_task("declared").attempts), (1, 4));
}

#[tokio::test(start_paused = true)]
async fn an_idle_runner_accepts_a_new_pool_size() {
    let runner = Runner::builder().build();
    for (size, expected_seconds) in [(1, 4), (4, 1), (2, 2)] {
        let mut flow = Flow::builder();
        flow.pool("db", size);
        (0..4).for_each(|index| _ = flow.task(index).pool("db", 1).complete_after(1));
        let report = runner.run(&flow.build().unwrap()).await.unwrap();
        assert_eq!(report.duration(), secs(expected_seconds));
    }
}

#[tokio::test(start_paused = true)]
async fn a_setting_after_the_first_poll_is_refused() {
    let mut flow = Flow::builder();
    flow.task("load").complete_after(10);
    let mut run = build_run(flow);
    assert!(tokio::time::timeout(secs(1), &mut run).await.is_err());
    assert_eq!(expect_refusal(run.deadline(secs(2))).await, "it was configured after it was polled");
}

#[tokio::test(start_paused = true)]
async fn a_run_enlarges_a_pool_that_its_runner_does_not_size() {
    let mut flow = Flow::builder();
    flow.pool("db", 2);
    (0..4).for_each(|index| _ = flow.task(index).pool("db", 1).complete_after(1));
    let flow = flow.build().unwrap();
    for (runner, expected_seconds) in [(Runner::builder(), 1), (Runner::builder().pool("db", 2), 2)] {
        let report = runner.build().run(&flow).pool("db", 4).await.unwrap();
        assert_eq!(report.duration(), secs(expected_seconds));
    }
}
