//! The CPU time of an idle run. Linux only.

use std::fs;
use std::time::Duration;

use flow_runtime::{Flow, TaskError, TaskStatus};
use flow_store::Store;

use crate::common::{build_runtime, print_header, print_row};

const HOUR: Duration = Duration::from_secs(3_600);
const MEASUREMENT_INTERVAL: Duration = Duration::from_secs(2);

/// Returns the CPU time of every thread except the main thread, which measures.
fn read_cpu_time() -> Duration {
    let threads = fs::read_dir("/proc/self/task").unwrap().map(|thread| thread.unwrap().path());
    let others = threads.filter(|thread| !thread.ends_with(std::process::id().to_string()));
    let parse_nanos = |stats: String| stats.split(' ').next()?.parse::<u64>().ok();
    Duration::from_nanos(
        others.filter_map(|thread| parse_nanos(fs::read_to_string(thread.join("schedstat")).ok()?)).sum(),
    )
}

/// A thousand tasks each that sleep under a timeout, that wait for a retry, and that wait for a pool.
/// Ten thousand each that are between polls, and that await approval.
fn build_waiting_flow() -> Flow {
    let mut flow = Flow::builder();
    flow.pool("one", 1);
    for index in 0..1_000 {
        let sleep = async |()| {
            tokio::time::sleep(HOUR).await;
            Ok(())
        };
        flow.task(format!("sleeps{index}")).timeout(2 * HOUR).run(sleep);
        flow.task(format!("queues{index}")).pool("one", 1).run(sleep);
        flow.task(format!("fails{index}"))
            .retries(1)
            .retry_delay(HOUR)
            .run(async |()| Err::<(), _>("no".into()));
    }
    for index in 0..10_000 {
        let poll = async |()| Err::<(), _>(TaskError::not_ready().into());
        flow.task(format!("polls{index}")).poll_interval(HOUR).run(poll);
        flow.task(format!("asks{index}")).approval().run(async |()| Ok(()));
    }
    flow.build().unwrap()
}

pub fn run_benchmark() {
    print_header(&["processor time in 2 s", "2 workers", "8", "32"]);
    for (name, durable) in [("in memory", false), ("with a journal", true)] {
        let measure_cell = |worker_count: usize| {
            let runtime = build_runtime(Some(worker_count));
            let directory = tempfile::tempdir().unwrap();
            let run = build_waiting_flow().run();
            let run = if durable { run.journal(Store::open(&directory).unwrap()) } else { run };
            let _entered = runtime.enter();
            let run = run.start().unwrap();
            std::thread::sleep(MEASUREMENT_INTERVAL / 2);
            let before = read_cpu_time();
            std::thread::sleep(MEASUREMENT_INTERVAL);
            let used = read_cpu_time() - before;
            assert_eq!(run.task_by_id("sleeps999").unwrap().status(), TaskStatus::Running);
            assert_eq!(run.list_awaiting_approval().len(), 10_000);
            run.cancel();
            runtime.block_on(run).unwrap_err();
            format!("{} µs", used.as_micros())
        };
        print_row(name, [2, 8, 32].map(measure_cell));
    }
}
