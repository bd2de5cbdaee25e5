//! `log_layer` in a program that uses the library.

use std::fs;
use std::sync::Once;
use std::time::Duration;

use flow_files::{RunFolder, Shell, Stream, log_layer};
use flow_runtime::{Flow, Run, Task, TaskError, input};
use flow_store::Store;
use tempfile::TempDir;
use tracing::{Instrument, Span, info, info_span};
use tracing_subscriber::prelude::*;

struct Fixture {
    store: Store,
    directory: TempDir,
}

impl Fixture {
    fn new() -> Self {
        static INSTALL: Once = Once::new();
        INSTALL.call_once(|| tracing_subscriber::registry().with(log_layer()).init());
        let directory = TempDir::new().unwrap();
        Self { store: Store::open(directory.path().join("store")).unwrap(), directory }
    }

    fn create_run(&self, flow: &Flow, run_id: &str) -> Run {
        flow.run().journal(self.store.clone()).run_id(run_id)
    }

    /// The lines of a first attempt, without their times, levels and targets.
    fn read_lines(&self, run_id: &str, task_id: &str, item: Option<usize>) -> Vec<String> {
        let path = RunFolder::new(self.store.run_folder(run_id)).log(task_id, item, 1, Stream::Stderr);
        let text = fs::read_to_string(path).unwrap();
        text.lines().map(|line| line[31..].replace("files::logging: ", "")).collect()
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn concurrent_runs_and_items_never_share_a_log() {
    let fixture = Fixture::new();
    let mut flow = Flow::builder();
    let list = flow.task("list").run(async |()| Ok((0..40).collect::<Vec<u32>>()));
    flow.task("each").inputs((list.each(), input::context())).run(async |(item, ctx)| {
        let name = format!("{}{item}", ctx.run_id());
        info!("{name} inline");
        tokio::task::yield_now().await;
        let spawned_name = name.clone();
        tokio::spawn(async move { info!("{spawned_name} spawned") }.instrument(info_span!("part", item)))
            .await?;
        tokio::spawn(async { info!("in no attempt") }).await?;
        let span = Span::current();
        tokio::task::spawn_blocking(move || span.in_scope(|| info!("{name} blocking"))).await?;
        Ok(())
    });
    let flow = flow.build().unwrap();
    tokio::try_join!(fixture.create_run(&flow, "a"), fixture.create_run(&flow, "b")).unwrap();
    for (run_id, item) in ["a", "b"].into_iter().flat_map(|run_id| (0..40).map(move |item| (run_id, item))) {
        let name = format!("{run_id}{item}");
        let expected = [
            format!("{name} inline"),
            format!("part{{item={item}}}: {name} spawned"),
            format!("{name} blocking"),
        ];
        assert_eq!(fixture.read_lines(run_id, "each", Some(item)), expected);
    }
}

#[tokio::test]
async fn a_run_inside_a_task_logs_to_its_own_store_or_else_to_that_task() {
    let fixture = Fixture::new();
    let mut inner = Flow::builder();
    inner.task("inner").run(async |()| {
        info!("inner");
        Ok(())
    });
    let inner = inner.build().unwrap();
    let store = fixture.store.clone();
    let mut flow = Flow::builder();
    flow.task("outer").run(async move |()| {
        inner.run().await?;
        inner.run().journal(store).run_id("nested").await?;
        info!("outer");
        Ok(())
    });
    fixture.create_run(&flow.build().unwrap(), "r").await.unwrap();
    assert_eq!(fixture.read_lines("r", "outer", None), ["inner", "outer"]);
    assert_eq!(fixture.read_lines("nested", "inner", None), ["inner"]);
}

#[tokio::test]
async fn an_attempt_that_logs_nothing_creates_no_file() {
    let fixture = Fixture::new();
    let mut flow = Flow::builder();
    flow.task("silent").run(async |()| {
        info_span!("unused").in_scope(|| ());
        Ok(())
    });
    flow.task("failing").run(async |()| Err::<(), _>("boom".into()));
    flow.add(Shell::script("process", "false"));
    fixture.create_run(&flow.build().unwrap(), "r").await.unwrap_err();
    assert!(!fixture.store.run_folder("r").join("logs").exists());
}

#[tokio::test]
async fn a_failed_write_does_not_fail_the_task() {
    let fixture = Fixture::new();
    let mut flow = Flow::builder();
    flow.task("a").run(async |()| {
        info!("lost");
        Ok(())
    });
    let file = fixture.directory.path().join("file");
    fs::write(&file, "").unwrap();
    fixture.create_run(&flow.build().unwrap(), "r").state(RunFolder::new(&file)).await.unwrap();
    assert!(!fixture.store.run_folder("r").join("logs").exists());
}

#[tokio::test]
async fn a_secret_that_a_task_reads_is_masked_in_its_log_and_error() {
    let fixture = Fixture::new();
    let mut flow = Flow::builder();
    flow.task("a").inputs(input::context()).run(async |ctx| {
        let token = ctx.secret("CARGO_PKG_DESCRIPTION")?;
        info_span!("request", token).in_scope(|| info!(token, "sent {token}"));
        Err::<(), _>(format!("rejected {token}").into())
    });
    let error = fixture.create_run(&flow.build().unwrap(), "r").await.unwrap_err();
    assert!(error.to_string().ends_with("rejected ***"), "{error}");
    assert_eq!(fixture.read_lines("r", "a", None), [r#"request{token="***"}: sent *** token="***""#]);
}

#[tokio::test]
async fn only_the_latest_poll_keeps_its_log() {
    let fixture = Fixture::new();
    let poll_count = std::sync::Arc::new(std::sync::atomic::AtomicU32::new(0));
    let mut flow = Flow::builder();
    flow.task("sensor").poll_interval(Duration::from_millis(1)).run(async move |()| {
        let index = poll_count.fetch_add(1, std::sync::atomic::Ordering::Relaxed);
        info!("poll {index}");
        if index < 2 { Err(TaskError::not_ready().into()) } else { Ok(()) }
    });
    fixture.create_run(&flow.build().unwrap(), "r").await.unwrap();
    assert_eq!(fixture.read_lines("r", "sensor", None), ["poll 2"]);
}

#[tokio::test]
async fn a_rust_task_shares_its_log_with_a_process_that_it_runs() {
    let fixture = Fixture::new();
    let mut flow = Flow::builder();
    flow.task("a").inputs(input::context()).run(async |ctx| {
        info!("before");
        Shell::script("a", "printf '%31sprocess\\n' '' >&2").execute(ctx).await?;
        info!("after");
        Ok(())
    });
    let run_directory = RunFolder::new(fixture.store.run_folder("r"));
    fixture.create_run(&flow.build().unwrap(), "r").state(run_directory).await.unwrap();
    assert_eq!(fixture.read_lines("r", "a", None), ["before", "process", "after"]);
}
