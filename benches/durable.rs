//! Journal overhead, compared with raw synced SQLite commits and DBOS.
//!
//! `cargo bench -p flow-benches --bench durable [-- rate resume start values]`. DBOS runs on the
//! Python in `DBOS_PYTHON`, or on `python3`. Stores are made under `target`, to be on a real disk.

mod common;

use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use common::{begin_section, compute_median, print_header, print_row};
use flow_core::model::journal::{Batch, Journal, Recorder, StoredRun};
use flow_runtime::{BoxError, Flow};
use flow_store::Store;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tempfile::TempDir;

const ROUNDS: usize = 5;
const CHAIN: usize = 3_000;
const WIDE: usize = 10_000;
const LARGE: usize = 100_000;

fn create_directory() -> TempDir {
    TempDir::new_in(env!("CARGO_TARGET_TMPDIR")).unwrap()
}

/// Counts commits, each of which is one sync, and the outputs that are read.
#[derive(Clone)]
struct CountingJournal<T> {
    inner: T,
    commits: Arc<AtomicUsize>,
    loads: Arc<AtomicUsize>,
}

fn open_counting_store(directory: &TempDir) -> CountingJournal<Store> {
    CountingJournal { inner: Store::open(directory).unwrap(), commits: Arc::default(), loads: Arc::default() }
}

impl Journal for CountingJournal<Store> {
    fn open(&self, run_id: &str) -> Result<(Box<dyn Recorder>, Option<StoredRun>), BoxError> {
        let (inner, stored_run) = self.inner.open(run_id)?;
        Ok((
            Box::new(CountingJournal { inner, commits: self.commits.clone(), loads: self.loads.clone() }),
            stored_run,
        ))
    }

    fn load_output(&self, run_id: &str, transition: u64) -> Result<String, BoxError> {
        self.loads.fetch_add(1, Relaxed);
        self.inner.load_output(run_id, transition)
    }

    fn visit_durations(&self, flow: &str, visit: &mut dyn FnMut(&str, f64)) -> Result<(), BoxError> {
        self.inner.visit_durations(flow, visit)
    }
}

impl Recorder for CountingJournal<Box<dyn Recorder>> {
    fn commit(&mut self, batch: Batch) -> Result<(), BoxError> {
        self.commits.fetch_add(1, Relaxed);
        self.inner.commit(batch)
    }
}

fn build_chain(length: usize) -> Flow {
    let mut flow = Flow::builder();
    let first = flow.task(0).run(async |()| Ok(1_usize));
    (1..length).fold(first, |last, id| flow.task(id).inputs(last).run(async |last| Ok(last + 1)));
    flow.build().unwrap()
}

/// Independent tasks, and one more that reads the first `input_count` outputs and fails unless `succeeds`.
fn build_fan_in(width: usize, input_count: usize, succeeds: bool) -> Flow {
    let mut flow = Flow::builder();
    let mut parts: Vec<_> = (1..width).map(|id| flow.task(id).run(async move |()| Ok(id))).collect();
    parts.truncate(input_count);
    flow.task("sum").inputs(parts).run(async move |parts| {
        if succeeds { Ok(parts.into_iter().sum::<usize>()) } else { Err("broken".into()) }
    });
    flow.build().unwrap()
}

fn time_raw_commits() -> Duration {
    let directory = create_directory();
    let db = rusqlite::Connection::open(directory.path().join("raw.db")).unwrap();
    db.execute_batch("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; CREATE TABLE steps (output)")
        .unwrap();
    let mut insert = db.prepare("INSERT INTO steps VALUES (?)").unwrap();
    let start = Instant::now();
    (0..CHAIN as i64).for_each(|step| _ = insert.execute([step]).unwrap());
    start.elapsed()
}

/// Steps per second, unless DBOS is not installed.
fn measure_dbos_rate() -> Option<f64> {
    let python = std::env::var_os("DBOS_PYTHON").unwrap_or("python3".into());
    let directory = create_directory();
    let mut command = Command::new(python);
    command.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/dbos_chain.py"));
    let output = command.arg(directory.path().join("dbos.db")).arg(CHAIN.to_string()).output().ok()?;
    assert!(output.status.success(), "DBOS failed: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap().lines().last()?.parse().ok()
}

async fn time_run(flow: &Flow, journal: impl Journal) -> Duration {
    let start = Instant::now();
    flow.run().journal(journal).await.unwrap();
    start.elapsed()
}

async fn benchmark_rate() {
    let flows = [("chain", CHAIN, build_chain(CHAIN)), ("10k wide", WIDE, build_fan_in(WIDE, WIDE, true))];
    let mut raw = Vec::new();
    let mut flow_samples = [const { (Vec::new(), 0) }; 2];
    for _ in 0..ROUNDS {
        raw.push(time_raw_commits());
        for ((_, _, flow), (times, commits)) in flows.iter().zip(&mut flow_samples) {
            let directory = create_directory();
            let journal = open_counting_store(&directory);
            times.push(time_run(flow, journal.clone()).await);
            *commits += journal.commits.load(Relaxed);
        }
    }
    let raw = CHAIN as f64 / compute_median(raw).as_secs_f64();
    let dbos = measure_dbos_rate();
    print_header(&["", "per second", "against raw", "against DBOS", "syncs per task"]);
    let print_rate = |name: &str, rate: f64, syncs: String| {
        let against_dbos = dbos.map_or("-".to_owned(), |dbos| format!("{:.1}x", rate / dbos));
        print_row(name, [format!("{rate:.0}"), format!("{:.2}x", rate / raw), against_dbos, syncs]);
    };
    print_rate("raw SQLite commits", raw, "1".to_owned());
    dbos.inspect(|&dbos| print_rate("DBOS steps", dbos, "-".to_owned()));
    for ((name, tasks, _), (times, commits)) in flows.iter().zip(flow_samples) {
        let syncs = commits as f64 / (ROUNDS * tasks) as f64;
        print_rate(name, *tasks as f64 / compute_median(times).as_secs_f64(), format!("{syncs:.4}"));
    }
    if dbos.is_none() {
        println!("\nDBOS was skipped: set DBOS_PYTHON to a Python that can import `dbos`.");
    }
}

async fn benchmark_resume() {
    print_header(&["the last task reads", "from opening the store to the run's end", "outputs loaded"]);
    for input_count in [1, LARGE - 1] {
        let directory = create_directory();
        let fixed_flow = build_fan_in(LARGE, input_count, true);
        build_fan_in(LARGE, input_count, false)
            .run()
            .journal(open_counting_store(&directory))
            .run_id("large")
            .await
            .unwrap_err();
        let mut times = Vec::new();
        let mut loads = 0;
        for _ in 0..3 {
            let start = Instant::now();
            let journal = open_counting_store(&directory);
            fixed_flow.run().journal(journal.clone()).resume("large").rerun("sum").await.unwrap();
            times.push(start.elapsed());
            loads = journal.loads.load(Relaxed);
        }
        print_row(&input_count.to_string(), [format!("{:.2?}", compute_median(times)), loads.to_string()]);
    }
}

async fn benchmark_start() {
    let flow = build_chain(1);
    let directories = [create_directory(), create_directory()];
    let [empty, full] = directories.each_ref().map(|directory| Store::open(directory).unwrap());
    for _ in 0..10_000 {
        time_run(&flow, full.clone()).await;
    }
    drop((empty, full));
    let mut times = [Vec::new(), Vec::new()];
    for _ in 0..51 {
        for (directory, times) in directories.iter().zip(&mut times) {
            let start = Instant::now();
            time_run(&flow, Store::open(directory).unwrap()).await;
            times.push(start.elapsed());
        }
    }
    let [empty, full] = times.map(compute_median);
    print_header(&["runs in the store", "to open it and run one task", "against the first"]);
    for (name, time) in [("0 to 50", empty), ("10,000", full)] {
        print_row(name, [format!("{time:.2?}"), format!("{:.2}x", time.div_duration_f64(empty))]);
    }
}

/// Two sizes, so that a cost that grows faster than the value shows.
async fn benchmark_output<T: Serialize + DeserializeOwned + Send + Sync + 'static>(
    name: &str,
    generate: fn(usize) -> T,
) {
    let mut cells = Vec::new();
    for megabytes in [2, 16] {
        let mut flow = Flow::builder();
        let directory = create_directory();
        let task = flow.task("make").run_blocking(move |()| Ok(generate(megabytes << 20)));
        let flow = flow.build().unwrap();
        let store = Store::open(&directory).unwrap();
        // The first run stores the value, and the second loads it.
        for _ in 0..2 {
            let start = Instant::now();
            let report = flow.run().journal(store.clone()).run_id("value").await.unwrap();
            assert!(report.output_of(task).is_some());
            cells.push(format!("{:.0}", megabytes as f64 / start.elapsed().as_secs_f64()));
        }
    }
    print_row(name, cells);
}

async fn benchmark_outputs() {
    #[derive(Serialize, serde::Deserialize)]
    struct Row {
        id: usize,
        price: f64,
        name: String,
    }
    fn generate_rows(bytes: usize) -> Vec<Row> {
        (0..bytes / 48).map(|id| Row { id, price: id as f64 / 7.0, name: format!("item {id}") }).collect()
    }
    print_header(&["MB per second", "store 2 MB", "load 2 MB", "store 16 MB", "load 16 MB"]);
    benchmark_output("text with escapes", |bytes| "a \"b\"\\c\n".repeat(bytes / 8)).await;
    benchmark_output("bytes", |bytes| (0..bytes).map(|byte| byte as u8).collect::<Vec<_>>()).await;
    benchmark_output("rows", generate_rows).await;
    benchmark_output("JSON rows", |bytes| serde_json::to_value(generate_rows(bytes)).unwrap()).await;
}

fn main() {
    common::build_runtime(None).block_on(async {
        if begin_section("rate", "Tasks per second, with full syncs") {
            benchmark_rate().await;
        }
        if begin_section("resume", "Resuming a run of 100,000 tasks") {
            benchmark_resume().await;
        }
        if begin_section("start", "Starting a run in a full store") {
            benchmark_start().await;
        }
        if begin_section("values", "Large outputs") {
            benchmark_outputs().await;
        }
    });
}
