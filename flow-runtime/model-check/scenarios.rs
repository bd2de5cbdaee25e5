//! Runs the real executor under shuttle, which explores the interleavings of its workers, blocking jobs,
//! timer task, journal writer and callers. shuttle reports a lost wake-up as a deadlock.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use flow_core::model::journal::{Batch, Journal, Recorder, StoredRun};
use shuttle::future::{block_on, spawn, yield_now};
use shuttle::scheduler::{PctScheduler, RandomScheduler};

use crate::executor::platform::{SPAWNED, TICK};
use crate::{BoxError, Flow, RunError, RunStatus, Runner, TaskStatus};

const ITERATIONS: usize = 150;
const SEED: u64 = 1;

/// Checks `scenario` under random and priority-based schedules. With a slow clock spare workers stay
/// idle, with a faster one they become active, and with the fastest time slices and leases expire.
fn check_model(scenario: impl AsyncFn() + Copy + Send + Sync + 'static) {
    for tick in [100, 5_000, 700_000].map(Duration::from_nanos) {
        let execute = move || {
            TICK.set(tick);
            block_on(scenario());
            // Every worker, timer and writer must exit once its run has ended.
            while let Some(handle) = SPAWNED.with_borrow_mut(Vec::pop) {
                block_on(handle).unwrap();
            }
        };
        let mut config = shuttle::Config::new();
        config.stack_size = 1 << 20;
        shuttle::Runner::new(RandomScheduler::new_from_seed(SEED, ITERATIONS), config.clone()).run(execute);
        shuttle::Runner::new(PctScheduler::new_from_seed(SEED, 3, ITERATIONS), config).run(execute);
    }
}

/// Counts the attempts of a flow, and how many run at once.
#[derive(Default)]
struct Counters {
    started: AtomicUsize,
    running: AtomicUsize,
    max_running: AtomicUsize,
    cleanups: AtomicUsize,
}

struct RunningGuard(Arc<Counters>);

impl RunningGuard {
    fn new(counters: &Arc<Counters>) -> Self {
        counters.started.fetch_add(1, SeqCst);
        counters.max_running.fetch_max(counters.running.fetch_add(1, SeqCst) + 1, SeqCst);
        Self(counters.clone())
    }
}

impl Drop for RunningGuard {
    fn drop(&mut self) {
        self.0.running.fetch_sub(1, SeqCst);
    }
}

/// A source, then an inline, an awaiting and a blocking task, then their sum, then a `finally` task.
fn build_diamond(counters: &Arc<Counters>) -> Flow {
    let [inline, awaiting, blocking, cleanup] = [(); 4].map(|()| counters.clone());
    let mut flow = Flow::builder();
    let source = flow.task("source").run(async |()| Ok(1_u32));
    let parts = vec![
        flow.task("inline").inputs(source).run(async move |value| {
            let _running = RunningGuard::new(&inline);
            shuttle::thread::yield_now();
            Ok(value + 1)
        }),
        flow.task("awaiting").inputs(source).run(async move |value| {
            let _running = RunningGuard::new(&awaiting);
            yield_now().await;
            Ok(value + 10)
        }),
        flow.task("blocking").inputs(source).run_blocking(move |value| {
            let _running = RunningGuard::new(&blocking);
            shuttle::thread::yield_now();
            Ok(value + 100)
        }),
    ];
    flow.task("sum").inputs(parts).run(async |parts| Ok(parts.into_iter().sum::<u32>()));
    flow.task("cleanup").finally().run(async move |()| {
        assert_eq!(cleanup.running.load(SeqCst), 0, "`finally` overlaps an attempt");
        Ok(cleanup.cleanups.fetch_add(1, SeqCst))
    });
    flow.build().unwrap()
}

#[test]
fn hand_off_runs_every_task_exactly_once() {
    check_model(async || {
        let counters = Arc::default();
        let report = build_diamond(&counters).run().await.unwrap();
        assert_eq!(report.output_by_id("sum"), Some(&114_u32));
        assert_eq!([&counters.started, &counters.cleanups].map(|count| count.load(SeqCst)), [3, 1]);
    });
}

#[test]
fn runs_of_one_runner_wake_each_other_and_keep_its_limit() {
    check_model(async || {
        let counters = Arc::default();
        let runner = Runner::builder().max_concurrency(1).build();
        let flow = build_diamond(&counters);
        for handle in [(); 2].map(|()| runner.run(&flow).start().unwrap()) {
            assert_eq!(handle.await.unwrap().output_by_id("sum"), Some(&114_u32));
        }
        assert_eq!(counters.max_running.load(SeqCst), 1);
    });
}

#[test]
fn a_cancel_at_any_moment_ends_every_task_and_runs_finally_once() {
    check_model(async || {
        let counters = Arc::default();
        let handle = build_diamond(&counters).run().start().unwrap();
        let has_cancelled = handle.cancel();
        let report = handle.await.or_else(RunError::into_report).unwrap();
        assert_eq!(report.status(), if has_cancelled { RunStatus::Cancelled } else { RunStatus::Completed });
        assert!(report.tasks().all(|task| task.status.is_terminal()));
        assert_eq!(counters.cleanups.load(SeqCst), 1);
    });
}

#[test]
fn a_timeout_and_a_cancel_race_to_abort_a_pending_attempt() {
    check_model(async || {
        let mut flow = Flow::builder();
        let task = flow
            .task("pending")
            .timeout(Duration::from_micros(2))
            .retries(1)
            .retry_delay(Duration::from_micros(1));
        task.run(async |()| std::future::pending::<Result<(), BoxError>>().await);
        let handle = flow.build().unwrap().run().start().unwrap();
        let task = handle.task_by_id("pending").unwrap();
        let canceller = spawn(async move { task.cancel() });
        let task = handle.await.unwrap_err().into_report().unwrap().task_by_id("pending").unwrap();
        if !canceller.await.unwrap() {
            assert_eq!((task.status, task.attempts), (TaskStatus::Failed, 2));
        }
        assert!(task.status.is_terminal());
    });
}

/// Keeps the committed statuses in memory, and is its own recorder.
#[derive(Clone, Default)]
struct MemoryJournal {
    statuses: Arc<Mutex<Vec<TaskStatus>>>,
    /// One reference for each recorder, besides the journal's own.
    owners: Arc<()>,
}

struct MemoryRecorder(MemoryJournal);

impl Journal for MemoryJournal {
    fn open(&self, _: &str) -> Result<(Box<dyn Recorder>, Option<StoredRun>), BoxError> {
        Ok((Box::new(MemoryRecorder(self.clone())), None))
    }

    fn load_output(&self, _: &str, _: u64) -> Result<String, BoxError> {
        Err("the run is never resumed".into())
    }

    fn visit_durations(&self, _: &str, _: &mut dyn FnMut(&str, f64)) -> Result<(), BoxError> {
        Ok(())
    }
}

impl Recorder for MemoryRecorder {
    fn commit(&mut self, batch: Batch) -> Result<(), BoxError> {
        shuttle::thread::yield_now();
        self.0.statuses.lock().unwrap().extend(batch.transitions.iter().map(|transition| transition.status));
        Ok(())
    }
}

impl Drop for MemoryRecorder {
    fn drop(&mut self) {
        // Lets another thread run while the recorder is still the run's owner.
        shuttle::thread::yield_now();
    }
}

/// `State` whose `Drop` lets another thread run first.
struct SlowDrop(#[expect(dead_code, reason = "only its reference count is read")] Arc<()>);

impl Drop for SlowDrop {
    fn drop(&mut self) {
        shuttle::thread::yield_now();
    }
}

#[test]
fn finalization_releases_the_state_and_the_journal_before_observers_see_the_end() {
    check_model(async || {
        let journal = MemoryJournal::default();
        let statuses = journal.statuses.clone();
        let owners = Arc::downgrade(&journal.owners);
        let state = Arc::new(());
        let run = build_diamond(&Arc::default()).run().journal(journal).state(SlowDrop(state.clone()));
        let handle = run.start().unwrap();
        let mut events = handle.events();
        let observer = spawn(async move {
            let mut event_count = 0;
            while let Some(event) = events.next().await {
                assert_eq!(statuses.lock().unwrap().get(event_count), Some(&event.status), "not committed");
                event_count += 1;
            }
            assert_eq!(event_count, 12);
        });
        handle.await.unwrap();
        assert_eq!(Arc::strong_count(&state), 1);
        assert!(owners.strong_count() <= 1, "the recorder outlives the run");
        observer.await.unwrap();
    });
}

#[test]
fn a_cancel_during_finalization_does_not_finish_the_run_early() {
    check_model(async || {
        let state = Arc::new(());
        let mut flow = Flow::builder();
        flow.task("only").run(async |()| Ok(()));
        let handle = flow.build().unwrap().run().state(SlowDrop(state.clone())).start().unwrap();
        while handle.status() == RunStatus::Running {
            yield_now().await;
            handle.cancel();
        }
        assert_eq!(Arc::strong_count(&state), 1);
    });
}
