//! States, metadata and handles.

use flow_runtime::TaskStatus::{self, *};
use flow_runtime::{Context, RunStatus, Task, TaskMeta, flow, task};
use serde_json::{Value, json};

use crate::support::*;

const STATES: [TaskStatus; 6] = [Pending, Running, Cancelling, Completed, Failed, Cancelled];

const EXAMPLE: &str = r#"{
  "task_id": "a1b2c3d4-5678-90ab-cdef-1234567890ab",
  "name": "数据清洗",
  "create_time": "2025-03-15T10:30:00Z",
  "priority": 100,
  "max_retries": 3,
  "retry_delay_ms": 5000,
  "dependencies": ["prepare_data", "validate_schema"],
  "tag": "batch_etl",
  "extra": { "source": "s3://bucket/input.csv", "target": "s3://bucket/output.parquet" }
}"#;

#[task]
async fn prepare() {
    sleep_secs(2).await;
}

#[task(id = "clean", name = "Clean up", tag = "batch", extra = { "source": "s3://bucket" })]
async fn renamed() {}

#[task(depends_on = [prepare], priority = 100, retries = 3, retry_delay = "5s")]
async fn describe(ctx: &Context) -> (String, String, TaskMeta) {
    sleep_secs(2).await;
    (ctx.run_id().to_owned(), ctx.trace_id().to_owned(), ctx.metadata())
}

flow! { described { tasks: [describe, prepare] } }

#[test]
fn states_have_fixed_numbers_and_names() {
    assert_eq!(STATES.map(|state| state as u8), [0, 1, 2, 3, 4, 5]);
    assert_eq!(STATES.map(TaskStatus::is_terminal), [false, false, false, true, true, true]);
    assert_eq!(
        json!(STATES),
        json!(["pending", "running", "cancelling", "completed", "failed", "cancelled"])
    );
}

#[test]
fn only_the_listed_transitions_are_legal() {
    let transitions =
        STATES.map(|from| STATES.into_iter().filter(|&to| from.can_become(to)).collect::<Vec<_>>());
    let expected: [&[TaskStatus]; 6] =
        [&[Running, Cancelled], &[Cancelling, Completed, Failed], &[Failed, Cancelled], &[], &[Pending], &[]];
    assert_eq!(transitions, expected);
}

#[test]
fn metadata_round_trips_in_json() {
    let meta: TaskMeta = serde_json::from_str(EXAMPLE).unwrap();
    assert_eq!((meta.priority, meta.max_retries, meta.retry_delay_ms), (100, 3, 5000));
    assert_eq!(json!(meta), serde_json::from_str::<Value>(EXAMPLE).unwrap());
}

#[test]
fn metadata_round_trips_in_yaml() {
    let meta: TaskMeta = serde_json::from_str(EXAMPLE).unwrap();
    let yaml = serde_saphyr::to_string(&meta).unwrap();
    assert_contains(&yaml, "retry_delay_ms: 5000");
    assert_eq!(serde_saphyr::from_str::<TaskMeta>(&yaml).unwrap(), meta);
}

#[test]
fn metadata_needs_only_an_id_and_rejects_an_unknown_field() {
    let meta: TaskMeta = serde_saphyr::from_str("task_id: a").unwrap();
    assert_eq!((meta.priority, meta.max_retries, meta.retry_delay_ms), (0, 0, 1000));
    let error = serde_json::from_value::<TaskMeta>(json!({ "task_id": "a", "max_retrys": 1 })).unwrap_err();
    assert_contains(&error.to_string(), "max_retrys");
}

#[test]
fn a_task_describes_its_options() {
    let meta = renamed {}.metadata();
    assert_eq!([meta.task_id, meta.name, meta.tag], ["clean", "Clean up", "batch"]);
    assert_eq!(meta.extra, json!({ "source": "s3://bucket" }));

    let meta = described().tasks().next().unwrap();
    assert_eq!((meta.priority, meta.max_retries, meta.retry_delay_ms), (100, 3, 5000));
    assert_eq!((meta.dependencies, meta.trace_id), (vec!["prepare".to_owned()], None));
}

#[tokio::test(start_paused = true)]
async fn a_task_handle_tracks_the_status_and_outlives_the_run() {
    let run = described().run().start().unwrap();
    let task = run.task::<describe>().unwrap();
    assert!(run.task::<renamed>().is_none() && run.task_by_id("absent").is_none());
    sleep_secs(1).await;
    assert_eq!((task.status(), run.status()), (Pending, RunStatus::Running));
    sleep_secs(2).await;
    assert_eq!(task.status(), Running);

    let report = await_report(run).await;
    assert_eq!((task.status(), task.cancel()), (Completed, false));
    let meta = task.metadata();
    let history: Vec<_> =
        meta.status_history.iter().map(|step| (step.status, report.get_elapsed_secs(step.at))).collect();
    assert_eq!(history, [(Pending, 0), (Running, 2), (Completed, 4)]);
    assert_eq!(serde_saphyr::from_str::<TaskMeta>(&serde_saphyr::to_string(&meta).unwrap()).unwrap(), meta);
}

#[tokio::test(start_paused = true)]
async fn one_task_has_its_own_status_in_each_run() {
    let [first, second] = [(); 2].map(|()| described().run().start().unwrap());
    assert!(first.task::<prepare>().unwrap().cancel());
    assert_eq!(await_report(first).await.format_outcomes(), "describe upstream failed, prepare cancelled");
    assert_eq!(await_report(second).await.format_outcomes(), "describe completed, prepare completed");
}

#[tokio::test(start_paused = true)]
async fn each_run_has_a_trace_id_that_its_tasks_see() {
    let run = described().run().run_id("2027-01-01").start().unwrap();
    let trace_id = run.trace_id().to_owned();
    assert!(trace_id.len() == 32 && trace_id.chars().all(|digit| digit.is_ascii_hexdigit()), "{trace_id}");

    let report = await_report(run).await;
    let (run_id, task_trace_id, meta) = report.output::<describe>().unwrap();
    assert_eq!([run_id, report.run_id()], ["2027-01-01"; 2]);
    assert_eq!([task_trace_id, report.trace_id(), meta.trace_id.as_ref().unwrap()], [&trace_id; 3]);
    assert_ne!(await_report(described().run()).await.trace_id(), trace_id);
}
