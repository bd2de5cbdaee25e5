//! The order of commits, and the effect of a failed commit.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, mpsc};

use flow_runtime::{Flow, RunError, RunStatus, TaskStatus, input};

use crate::support::*;

fn build_chain(length: u32) -> Flow {
    build_flow(|flow| {
        let first = flow.task(0).add_succeeding();
        (1..length).fold(first, |last, id| flow.task(id).depends_on(last).add_succeeding());
    })
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn an_attempt_and_its_inputs_are_on_disk_before_it_starts() {
    let fixture = Fixture::new();
    let flow = build_flow(|flow| {
        for id in 0..20_usize {
            let store = fixture.store.clone();
            let task = flow.task(id);
            let task = if id > 1 { task.depends_on((id - 2).to_string()) } else { task };
            task.run(async move |()| {
                let tasks = store.run(RUN_ID)?.tasks;
                assert_eq!((tasks[id].status, tasks[id].attempts), (TaskStatus::Running, 1));
                assert!(id < 2 || tasks[id - 2].output == id - 2);
                Ok(id)
            });
        }
    });
    fixture.run(&flow).await.unwrap();
}

/// The runtime has one thread, so a commit that blocked that thread would hang the test.
#[tokio::test]
async fn a_pending_commit_blocks_no_runtime_thread_and_hides_its_result() {
    let fixture = Fixture::new();
    let (reached, mut at_commit) = tokio::sync::mpsc::channel(1);
    let (release, released) = mpsc::channel();
    let released = Mutex::new(released);
    let journal = HookedJournal::new(&fixture.store, move |number, batch, commit| {
        if number == 1 {
            reached.blocking_send(())?;
            released.lock().unwrap().recv()?;
        }
        commit(batch)
    });
    let run = fixture.run(&build_chain(2)).journal(journal).start().unwrap();
    let mut events = run.events();
    at_commit.recv().await.unwrap();

    assert_eq!(events.next().await.unwrap().status, TaskStatus::Running);
    assert!(events.poll_next(&mut std::task::Context::from_waker(std::task::Waker::noop())).is_pending());
    assert_eq!(run.task_by_id("0").unwrap().status(), TaskStatus::Running);
    assert_eq!(fixture.trace.take(), ["0"]);
    release.send(()).unwrap();
    assert_eq!(events.next().await.unwrap().status, TaskStatus::Completed);
    run.await.unwrap();
}

async fn count_commits(flow: &Flow) -> usize {
    let fixture = Fixture::new();
    let commit_count = Arc::new(AtomicUsize::new(0));
    let counter = commit_count.clone();
    let journal = HookedJournal::new(&fixture.store, move |number, batch, commit| {
        counter.store(number + 1, Relaxed);
        commit(batch)
    });
    fixture.run(flow).journal(journal).await.unwrap();
    commit_count.load(Relaxed)
}

#[tokio::test]
async fn a_chain_takes_one_commit_per_task_and_a_wide_flow_shares_them() {
    assert_eq!(count_commits(&build_chain(50)).await, 51);
    let wide = build_flow(|flow| (0..2_000).for_each(|id| _ = flow.task(id).add_succeeding()));
    let commit_count = count_commits(&wide).await;
    assert!((2..=1_000).contains(&commit_count), "{commit_count} commits");
}

#[cfg(unix)]
#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_failure_of_any_commit_stops_the_run_starts_nothing_unrecorded_and_can_be_resumed() {
    for commit in 0.. {
        let fixture = Fixture::new();
        let run = fixture
            .run(&crate::worker::sales())
            .max_concurrency(2)
            .journal(fixture.create_failing_journal(commit));
        let Err(error) = run.await else {
            return assert!(commit > 8);
        };
        assert_contains(&error, "its journal failed: no space left");
        let report = error.report().unwrap();
        let started = fixture.trace.take();
        let recorded = check_recorded(&fixture.store, &started);
        let mut completed = report.tasks().filter(|task| task.status == TaskStatus::Completed);
        assert!(
            report.status() == RunStatus::Failed && completed.all(|task| recorded.contains(&task.task_id))
        );
        crate::worker::check_resume(&fixture, &started).await;
    }
}

#[tokio::test]
async fn a_failed_write_cancels_the_attempts_that_are_running() {
    let fixture = Fixture::new();
    let flow = build_flow(|flow| {
        flow.task("endless").priority(1).inputs(input::context()).run(async |ctx| {
            ctx.cancelled().await;
            run_attempt(ctx, true)
        });
        flow.task("quick").add_succeeding();
        flow.task("cleanup").finally().add_succeeding();
    });
    assert!(matches!(
        fixture.run(&flow).journal(fixture.create_failing_journal(1)).await,
        Err(RunError::Journal(..))
    ));
    assert_eq!(fixture.trace.take(), ["endless", "quick"]);
}
