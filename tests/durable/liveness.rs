//! A run always ends: with a panicking `Drop`, a runtime that is shut down or has no timers, or a full blocking pool.

use std::future::poll_fn;
use std::pin::Pin;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, mpsc};
use std::task::Poll;
use std::time::Duration;

use flow_runtime::{Flow, Params, Run, RunError, RunHandle, RunStatus, TaskStatus, input};
use serde::{Deserialize, Serialize};
use tokio::runtime::{Builder, Runtime};

use crate::support::*;

/// Blocks on `future` in a new runtime. A hang fails the test.
fn block_on<T>(future: impl Future<Output = T>) -> T {
    let runtime = Builder::new_current_thread().enable_time().build().unwrap();
    runtime.block_on(async {
        tokio::time::timeout(Duration::from_secs(60), future).await.expect("the run hangs")
    })
}

fn start_on(runtime: &Runtime, run: Run) -> RunHandle {
    let _entered = runtime.enter();
    run.start().unwrap()
}

#[derive(Serialize, Deserialize)]
struct PanicsOnDrop;

impl Drop for PanicsOnDrop {
    fn drop(&mut self) {
        assert!(std::thread::panicking(), "drop failed");
    }
}

#[test]
fn an_output_whose_drop_panics_fails_its_task() {
    let fixture = Fixture::new();
    let mut flow = Flow::builder();
    flow.task("async").run(async |()| Ok(PanicsOnDrop));
    flow.task("blocking").run_blocking(|()| Ok(PanicsOnDrop));
    let handle = async { fixture.run(&flow.build().unwrap()).start().unwrap().await };
    let report = block_on(handle).unwrap_err().into_report().unwrap();
    let errors: Vec<_> = report.tasks().map(|task| format!("{:#}", task.error.unwrap())).collect();
    assert_eq!(errors, ["its output cannot be stored: drop failed"; 2]);
}

#[test]
fn a_run_whose_runtime_is_shut_down_is_interrupted_and_resumes() {
    let fixture = Fixture::new();
    let (started, has_started) = mpsc::channel();
    let is_first_attempt = Arc::new(AtomicBool::new(true));
    let mut flow = Flow::builder();
    flow.task("load").run(async move |()| {
        if is_first_attempt.swap(false, Ordering::SeqCst) {
            started.send(())?;
            std::future::pending::<()>().await;
        }
        Ok(())
    });
    let flow = flow.build().unwrap();
    let runtime = Builder::new_multi_thread().enable_time().build().unwrap();
    let handle = start_on(&runtime, fixture.run(&flow));
    let mut events = handle.events();
    has_started.recv().unwrap();
    drop(runtime);

    let error = block_on(handle).unwrap_err();
    assert_eq!(error.to_string(), "the run r was interrupted: its tokio runtime was shut down");
    assert_eq!(block_on(events.next()).map(|event| event.status), Some(TaskStatus::Running));
    assert!(block_on(events.next()).is_none());
    assert_eq!(block_on(fixture.run(&flow)).unwrap().task_by_id("load").unwrap().attempts, 2);
}

#[test]
fn a_run_that_needs_timers_reports_a_runtime_without_them() {
    let mut flow = Flow::builder();
    flow.task("load").retries(1).run(async |()| Err::<(), _>("boom".into()));
    let runtime = Builder::new_multi_thread().build().unwrap();
    let handle = start_on(&runtime, flow.build().unwrap().run());
    let Err(RunError::Interrupted(cause, report)) = block_on(handle) else { panic!("not interrupted") };
    assert_eq!(cause.to_string(), "it needs a tokio runtime with timers");
    assert_eq!(report.status(), RunStatus::Failed);
}

#[test]
fn a_timeout_excludes_the_wait_for_a_blocking_thread() {
    let runtime =
        Builder::new_current_thread().enable_time().start_paused(true).max_blocking_threads(1).build();
    runtime.unwrap().block_on(async {
        let (release, released) = mpsc::channel::<()>();
        tokio::task::spawn_blocking(move || released.recv());
        let mut flow = Flow::builder();
        flow.task("queued").timeout(Duration::from_secs(5)).run_blocking(|()| Ok(()));
        let handle = flow.build().unwrap().run().start().unwrap();
        assert_eq!(handle.events().next().await.unwrap().status, TaskStatus::Running);
        tokio::time::advance(HOUR).await;
        drop(release);
        assert_eq!(handle.await.unwrap().duration(), HOUR);
    });
}

#[test]
fn the_journal_is_written_while_tasks_occupy_the_blocking_pool() {
    let fixture = Fixture::new();
    let (release, released) = mpsc::channel();
    let (started, has_started) = tokio::sync::watch::channel(false);
    let released = Mutex::new(released);
    let mut flow = Flow::builder();
    flow.task("blocker").run_blocking(move |()| {
        started.send(true)?;
        Ok(released.lock().unwrap().recv()?)
    });
    let first = flow.task("first").run(async move |()| {
        has_started.clone().wait_for(|has_started| *has_started).await?;
        Ok(())
    });
    flow.task("second").depends_on(first).run(async move |()| Ok(release.send(())?));
    let runtime = Builder::new_multi_thread().enable_time().max_blocking_threads(1).build().unwrap();
    let handle = start_on(&runtime, fixture.run(&flow.build().unwrap()));
    assert_eq!(block_on(handle).unwrap().status(), RunStatus::Completed);
}

#[tokio::test]
async fn start_with_setup_a_poll_keeps_the_journal_and_the_params() {
    let fixture = Fixture::new();
    let mut flow = Flow::builder();
    let echo = flow.task("echo").inputs(input::params()).run(async |day: Params<u32>| Ok(*day));
    let mut run = fixture.run(&flow.build().unwrap()).params(7_u32);
    assert!(poll_fn(|cx| Poll::Ready(Pin::new(&mut run).poll(cx))).await.is_pending());
    assert_eq!(run.start().unwrap().await.unwrap().output_of(echo), Some(&7));
    assert_eq!(fixture.store.runs(&Default::default()).unwrap()[0].run_id, RUN_ID);
}
