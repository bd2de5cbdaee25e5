//! A flow with retries, a quorum and a `for_each`, and a real process that runs it.

use std::io::{BufRead, BufReader, Lines};
use std::process::{Child, ChildStdout, Command, ExitStatus, Stdio};
use std::time::Duration;

use flow_runtime::{Context, RunReport, State, flow, task};
use flow_store::Store;
use serde::{Deserialize, Serialize};

use crate::support::*;

#[task(retries = 2, retry_delay = "1ms")]
async fn eu(ctx: &Context, trace: State<Trace>) -> Result<u64, String> {
    trace.record_attempt(ctx);
    if ctx.attempt() < 3 { Err("not yet".into()) } else { Ok(3) }
}

#[task]
fn us(ctx: &Context, trace: State<Trace>) -> u64 {
    trace.record_attempt(ctx);
    2
}

#[task(retries = 1, retry_delay = "1ms")]
async fn asia(ctx: &Context, trace: State<Trace>) -> Result<u64, String> {
    trace.record_attempt(ctx);
    Err("down".into())
}

#[task(depends_on = [eu, us, asia], rule = at_least(2), grace = "0s")]
async fn parts(eu: Option<&u64>, us: Option<&u64>, ctx: &Context, trace: State<Trace>) -> Vec<u64> {
    trace.record_attempt(ctx);
    (1..=eu.unwrap() + us.unwrap()).collect()
}

#[task(for_each = parts, retries = 1, retry_delay = "1ms")]
async fn square(parts: &u64, ctx: &Context, trace: State<Trace>) -> Result<u64, String> {
    trace.record_attempt(ctx);
    tokio::time::sleep(Duration::from_micros(300 * parts)).await;
    if *parts == 2 && ctx.attempt() == 1 { Err("not yet".into()) } else { Ok(parts * parts) }
}

#[task(depends_on = [square])]
async fn total(square: &[u64], ctx: &Context, trace: State<Trace>) -> u64 {
    trace.record_attempt(ctx);
    square.iter().sum()
}

#[task]
async fn cleanup(ctx: &Context, trace: State<Trace>) {
    trace.record_attempt(ctx);
}

flow! { pub sales { tasks: [eu, us, asia, parts, square, total], finally: [cleanup] } }

#[track_caller]
pub fn check_result(report: &RunReport) {
    assert_eq!(report.output::<square>().unwrap(), &[1, 4, 9, 16, 25]);
    assert_eq!((report.output::<total>(), report.output::<cleanup>()), (Some(&55), Some(&())));
    assert_eq!(report.tolerated().iter().map(|task| &*task.task_id).collect::<Vec<_>>(), ["asia"]);
}

/// Resumes `sales` after the attempts in `started`, and checks that nothing was lost or is repeated.
pub async fn check_resume(fixture: &Fixture, started: &[String]) {
    let completed = check_recorded(&fixture.store, started);
    check_result(&fixture.run(&sales()).await.unwrap());
    let again = fixture.trace.take();
    assert!(!completed.iter().any(|unit| again.contains(unit)), "{completed:?} were done, and {again:?} ran");
}

/// What a worker process does.
#[derive(Serialize, Deserialize)]
pub enum Job {
    /// Runs `sales` under each of these ids.
    Run(Vec<String>),
    /// Runs `sales` two tasks at a time, and halts before or after the commit with this number.
    Halt { commit: usize, after: bool },
    /// Runs [`build_crashing_flow`].
    Crash,
}

/// A task that halts the process, and a concurrent task that ends only when it runs alone.
pub fn build_crashing_flow() -> flow_runtime::Flow {
    build_flow(|flow| {
        flow.task("bystander").priority(1).inputs(flow_runtime::input::context()).run(async |ctx| {
            if ctx.attempt() <= 3 {
                std::future::pending::<()>().await;
            }
            Ok(())
        });
        flow.task("crasher").run_blocking(|()| -> Result<(), _> { halt() });
    })
}

fn halt() -> ! {
    println!("halted");
    // The parent holds the other end, so that this process never outlives it.
    _ = std::io::stdin().read_line(&mut String::new());
    std::process::exit(3)
}

const JOB_VARIABLE: &str = "FLOW_TEST_WORKER";

/// This test is also the worker: the test binary runs it with a [`Job`] in the environment.
#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn an_uninterrupted_process_gives_the_expected_result() {
    let Ok(job_json) = std::env::var(JOB_VARIABLE) else {
        let fixture = Fixture::new();
        assert!(Worker::start(&fixture, Job::Run(vec![RUN_ID.into()])).wait().success());
        check_result(&fixture.run(&sales()).await.unwrap());
        return assert_eq!(fixture.trace.take(), [""; 0]);
    };
    let (directory, job): (String, Job) = serde_json::from_str(&job_json).unwrap();
    let store = Store::open(directory).unwrap();
    let mut trace = Trace::default();
    trace.prints_attempts = true;
    println!("\nready");
    let run = || sales().run().state(trace.clone()).journal(store.clone()).run_id(RUN_ID);
    let result = match job {
        Job::Run(ids) => {
            async {
                for id in ids {
                    check_result(&run().run_id(id).await?);
                }
                Ok(())
            }
            .await
        }
        Job::Halt { commit: chosen, after } => {
            let journal = HookedJournal::new(&store, move |number, batch, commit| {
                let result = if number != chosen || after { commit(batch) } else { Ok(()) };
                if number == chosen { halt() } else { result }
            });
            run().max_concurrency(2).journal(journal).await.map(drop)
        }
        Job::Crash => build_crashing_flow().run().journal(store.clone()).run_id(RUN_ID).await.map(drop),
    };
    if let Err(error) = result {
        println!("error {}", error.to_string().replace('\n', " "));
        std::process::exit(1);
    }
}

pub struct Worker {
    child: Child,
    lines: Lines<BufReader<ChildStdout>>,
    read_lines: Vec<String>,
}

impl Worker {
    pub fn start(fixture: &Fixture, job: Job) -> Self {
        Self::start_with_setup(":", fixture.directory.path(), job)
    }

    /// Starts the worker from a shell that first runs `setup`.
    pub fn start_with_setup(setup: &str, store: &std::path::Path, job: Job) -> Self {
        let mut child = Command::new("sh")
            .args(["-c", &format!("{setup}; exec \"$@\""), "sh"])
            .arg(std::env::current_exe().unwrap())
            .args(["--exact", "worker::an_uninterrupted_process_gives_the_expected_result", "--nocapture"])
            .env(JOB_VARIABLE, serde_json::to_string(&(store, job)).unwrap())
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        Self { lines: BufReader::new(child.stdout.take().unwrap()).lines(), child, read_lines: Vec::new() }
    }

    /// Reads up to the next line that begins with `prefix`. Returns `false` if the process ended first.
    pub fn wait_for_line(&mut self, prefix: &str) -> bool {
        self.lines
            .by_ref()
            .map(Result::unwrap)
            .inspect(|line| self.read_lines.push(line.clone()))
            .any(|line| line.starts_with(prefix))
    }

    /// Sends SIGKILL.
    pub fn kill(&mut self) -> ExitStatus {
        self.child.kill().unwrap();
        self.wait()
    }

    pub fn wait(&mut self) -> ExitStatus {
        self.read_lines.extend(self.lines.by_ref().map(Result::unwrap));
        self.child.wait().unwrap()
    }

    /// The remainder of each line read so far that begins with `prefix`.
    pub fn get_lines(&self, prefix: &str) -> Vec<String> {
        self.read_lines.iter().filter_map(|line| line.strip_prefix(prefix)).map(str::to_owned).collect()
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        _ = self.child.kill().and_then(|()| self.child.wait());
    }
}
