//! The names of items in a run without a journal.

use std::path::{Path, PathBuf};

use flow_runtime::{Context, Flow, flow, input, task};

use crate::support::*;

#[task]
async fn files() -> Vec<PathBuf> {
    vec!["us.csv".into(), "eu.csv".into()]
}

#[task(for_each = files)]
fn ingest(files: &Path) -> Result<(), &'static str> {
    if files.ends_with("eu.csv") { Err("no header") } else { Ok(()) }
}

#[task]
async fn alert(ctx: &Context) -> Vec<Option<String>> {
    ctx.failures().into_iter().map(|failure| failure.item_name).collect()
}

flow! { named { tasks: [files, ingest], finally: [alert] } }

#[tokio::test(start_paused = true)]
async fn a_failed_item_has_a_name_in_errors_failures_and_events() {
    let run = named().run().start().unwrap();
    let mut events = run.events();
    let error = run.await.unwrap_err();
    assert!(error.to_string().contains("ingest[1] (eu.csv) failed: no header"), "{error}");
    let report = error.into_report().unwrap();
    assert_eq!(report.output::<alert>().unwrap(), &[Some("eu.csv".to_owned()), None]);
    let names: Vec<_> = report.items("ingest").map(|item| item.item_name).collect();
    assert_eq!(names, [None, Some("eu.csv".to_owned())]);
    let mut lines = Vec::new();
    while let Some(event) = events.next().await {
        lines.push(event.to_string());
    }
    assert!(lines.contains(&"ingest[1] (eu.csv) failed: no header".to_owned()), "{lines:?}");
}

#[tokio::test(start_paused = true)]
async fn an_item_that_times_out_has_a_name() {
    let mut flow = Flow::builder();
    let list = flow.task("list").run(async |()| Ok([7_u8]));
    flow.task("dropped").timeout(secs(1)).inputs(list.each()).run(async |_| {
        sleep_secs(5).await;
        Ok(())
    });
    flow.task("late").timeout(secs(1)).inputs((list.each(), input::context())).run(async |(_, ctx)| {
        ctx.cancelled().await;
        Ok(())
    });
    let report = await_report(build_run(flow)).await;
    for id in ["dropped", "late"] {
        assert_eq!(report.format_error(id), "1 of 1 items failed, first item 0 (7): timed out after 1s");
    }
}

#[tokio::test(start_paused = true)]
async fn a_declared_secret_is_masked_in_names_and_errors() {
    let mut flow = Flow::builder();
    let list = flow.task("list").run(async |()| Ok([format!("key={}", env!("CARGO_PKG_NAME"))]));
    flow.task("each").inputs(list.each()).run(async |item| Err::<(), _>(item.as_str().into()));
    let report = await_report(build_run(flow).secret("CARGO_PKG_NAME")).await;
    assert_eq!(report.format_error("each"), "1 of 1 items failed, first item 0 (key=***): key=***");
}
