//! Queries, exports, pruning, and durations that become estimates.

use std::time::Duration;

use flow_runtime::{RunStatus, TaskError};
use flow_store::{Prune, Query, RunSummary, StoreError};
use serde_json::{Value, json};

use crate::support::*;

/// Oldest first: `old`, `bad` (failed) and `new` of `etl`, then `cut` (interrupted) of `mail`.
async fn create_four_runs() -> Fixture {
    let fixture = Fixture::new();
    let flow =
        |name, tag, succeeds| build_flow(|flow| _ = flow.name(name).task("a").tag(tag).add_traced(succeeds));
    fixture.run(&flow("etl", "eu", true)).run_id("old").await.unwrap();
    fixture.run(&flow("etl", "us", false)).run_id("bad").await.unwrap_err();
    fixture.run(&flow("etl", "us", true)).run_id("new").await.unwrap();
    fixture.crash_in(fixture.run(&flow("mail", "eu", true)).run_id("cut"), "a").await;
    fixture
}

fn join_run_ids(runs: Result<Vec<RunSummary>, StoreError>) -> String {
    runs.unwrap().into_iter().map(|run| run.run_id).collect::<Vec<_>>().join(" ")
}

#[tokio::test]
async fn runs_are_found_by_flow_status_tag_and_time() {
    let fixture = create_four_runs().await;
    let all = Query::default;
    let middle = Some(fixture.store.run("new").unwrap().run.started_at);
    for (query, expected) in [
        (all(), "cut new bad old"),
        (Query { flow: Some("etl".into()), limit: Some(2), ..all() }, "new bad"),
        (Query { status: Some(RunStatus::Failed), ..all() }, "bad"),
        (Query { status: Some(RunStatus::Running), ..all() }, "cut"),
        (Query { tag: Some("eu".into()), ..all() }, "cut old"),
        (Query { tag: Some("us".into()), status: Some(RunStatus::Completed), ..all() }, "new"),
        (Query { since: middle, ..all() }, "cut new"),
        (Query { until: middle, ..all() }, "bad old"),
        (Query { flow: Some("' OR ''='".into()), ..all() }, ""),
    ] {
        assert_eq!(join_run_ids(fixture.store.runs(&query)), expected, "{query:?}");
    }
}

#[tokio::test]
async fn pruning_keeps_recent_and_resumable_runs_by_default() {
    let fixture = create_four_runs().await;
    let any_age = || Prune::older_than(Duration::ZERO);
    let logs = fixture.store.run_folder("old");
    std::fs::write(logs.join("a.log"), "hello").unwrap();
    assert_eq!(join_run_ids(fixture.store.prune(&Prune::older_than(HOUR))), "");
    assert_eq!(join_run_ids(fixture.store.prunable(&any_age())), "new old");
    assert_eq!(join_run_ids(fixture.store.prune(&Prune { keep_last: 1, ..any_age() })), "old");
    assert!(!logs.exists() && matches!(fixture.store.run("old"), Err(StoreError::NoSuchRun(_))));
    assert_eq!(
        join_run_ids(fixture.store.prune(&Prune {
            unfinished: true,
            flow: Some("mail".into()),
            ..any_age()
        })),
        "cut"
    );
    assert_eq!(join_run_ids(fixture.store.runs(&Query::default())), "new bad");
    assert_eq!(fixture.store.run("new").unwrap().tasks[0].output, 1);
}

#[tokio::test]
async fn pruning_frees_the_space_and_the_id() {
    let fixture = Fixture::new();
    let size = || {
        fixture.execute_sql("PRAGMA wal_checkpoint(TRUNCATE)");
        fixture.get_journal_path().metadata().unwrap().len()
    };
    fixture
        .run(&build_flow(|flow| _ = flow.task("a").run(async |()| Ok("x".repeat(1 << 20)))))
        .await
        .unwrap();
    assert!(size() > 1 << 20);
    fixture.store.prune(&Prune::older_than(Duration::ZERO)).unwrap();
    assert!(size() < 100_000);
    fixture.run(&build_flow(|flow| _ = flow.task("a").add_succeeding())).await.unwrap();
    assert_eq!(fixture.load_record().tasks[0].output, 1);
}

#[tokio::test(start_paused = true)]
async fn an_export_has_params_metadata_every_attempt_errors_and_outputs() {
    let texts = ["no", "1", "null", "a: b # c", " x\n\n  y ", "\u{0}\u{85}", "~", "2027-01-01"];
    let flow = build_flow(|flow| {
        let fetch = flow.task("fetch").tag("eu").retries(1).inputs(flow_runtime::input::context());
        let fetch = fetch.run(async move |ctx| match ctx.attempt() {
            1 => Err(TaskError::new(anyhow::anyhow!("reset").context("no reply")).into()),
            _ => Ok(texts.map(str::to_owned)),
        });
        flow.task("size").inputs(fetch.each()).run(async |text| Ok(text.len()));
        flow.task("nan").run(async |()| Ok(f64::NAN));
    });
    let fixture = Fixture::new();
    fixture.run(&flow).params(json!({ "day": 7 })).extra(json!({ "by": "cron" })).await.unwrap();

    let export: Value = serde_json::from_str(&fixture.load_record().to_json()).unwrap();
    assert_eq!(serde_saphyr::from_str::<Value>(&fixture.load_record().to_yaml()).unwrap(), export);
    for (path, expected) in [
        ("/status", json!("completed")),
        ("/params/day", json!(7)),
        ("/extra/by", json!("cron")),
        ("/tasks/0/meta/tag", json!("eu")),
        ("/tasks/0/attempts", json!(2)),
        ("/tasks/0/attempt_history/0/error", json!("no reply: reset")),
        ("/tasks/0/status_history/3/status", json!("pending")),
        ("/tasks/0/output", json!(texts)),
        ("/tasks/1/items/2/output", json!(4)),
        ("/tasks/2/output", Value::Null),
    ] {
        assert_eq!(export.pointer(path), Some(&expected), "{path}");
    }
}

#[tokio::test(start_paused = true)]
async fn measured_durations_make_the_next_run_shorter() {
    let flow = build_flow(|flow| {
        for (id, hours) in [("a", 1), ("b", 1), ("long", 2)] {
            flow.task(id).run(async move |()| {
                tokio::time::sleep(hours * HOUR).await;
                Ok(())
            });
        }
    });
    let fixture = Fixture::new();
    let hours = |time: Duration| time.div_duration_f64(HOUR).round();
    let run = |id| fixture.run(&flow).run_id(id).max_concurrency(2);
    assert_eq!(hours(run("first").await.unwrap().duration()), 3.0);
    assert_eq!(hours(run("second").plan().unwrap().makespan), 2.0);
    assert_eq!(hours(run("second").await.unwrap().duration()), 2.0);
}

#[tokio::test(start_paused = true)]
async fn the_waits_of_every_retry_add_up() {
    let flow = build_flow(|flow| {
        let task = flow.task("poll").retries(4).retry_delay(HOUR).inputs(flow_runtime::input::context());
        task.run(async |ctx| if ctx.attempt() == 5 { Ok(()) } else { Err("not yet".into()) });
    });
    let fixture = Fixture::new();
    let reported = fixture.run(&flow).await.unwrap().task_by_id("poll").unwrap().waits;
    assert_eq!(
        reported.iter().map(|wait| (wait.on.clone(), wait.duration)).collect::<Vec<_>>(),
        [(flow_runtime::WaitedFor::RetryDelay, 4 * HOUR)]
    );
    assert_eq!(fixture.load_record().tasks[0].waits, reported);
}

#[tokio::test]
async fn the_duration_of_a_report_leaves_out_the_time_before_a_resume() {
    const PAUSE: Duration = Duration::from_millis(200);
    let directory = tempfile::tempdir().unwrap();
    let store = flow_store::Store::open(&directory).unwrap();
    let mut flow = flow_runtime::Flow::builder();
    flow.task("work").version("1").run(async |()| Ok(()));
    let flow = flow.build().unwrap();
    let create_run = || flow.run().journal(store.clone()).run_id("r");
    let first = create_run().await.unwrap().duration();
    tokio::time::sleep(PAUSE).await;
    assert_eq!(create_run().await.unwrap().duration(), first);

    let second = create_run().rerun("work").await.unwrap().duration();
    let run = store.run("r").unwrap().run;
    let elapsed = run.ended_at.unwrap().duration_since(run.started_at).unwrap();
    assert!(first <= second && second + PAUSE <= elapsed, "{first:?}, {second:?}, {elapsed:?}");
    assert_eq!(create_run().await.unwrap().duration(), run.duration);
}
