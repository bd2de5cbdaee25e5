//! The parallel speed-up of CPU-bound tasks, and the concurrency of sleeping tasks.

use std::hint::black_box;
use std::time::{Duration, Instant};

use tokio::runtime::Runtime;

use crate::common::shape::Shape;
use crate::common::{build_runtime, compute_median, print_header, print_row};
use crate::{Case, PreparedRun, flow_engine, peers};

fn measure_median_seconds(runtime: &Runtime, rounds: usize, build: impl Fn() -> PreparedRun) -> f64 {
    let sample = |_| {
        let prepared = build();
        let start = Instant::now();
        runtime.block_on(prepared) - start
    };
    compute_median((0..rounds).map(sample).collect()).as_secs_f64()
}

fn compute(rounds: u64) {
    black_box(
        (0..rounds).fold(1_u64, |state, _| black_box(state).wrapping_mul(6_364_136_223_846_793_005) ^ 1),
    );
}

pub fn run_benchmark() {
    let calibrate = |_| {
        let start = Instant::now();
        compute(1_000_000);
        start.elapsed()
    };
    let rounds_per_micro = 1.0 / compute_median((0..21).map(calibrate).collect()).as_secs_f64();
    let one_thread = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let runtimes = [None, Some(8), Some(32)].map(build_runtime);

    print_header(&["speed-up over one thread", "flow", "8 workers", "32 workers", "one spawn per task"]);
    for (micros, shape) in [
        (20, Shape::layered(5_000)),
        (20, Shape::tree("tree", 5_000, 2)),
        (2, Shape::layered(20_000)),
        (0, Shape::layered(100_000)),
    ] {
        let case = Case::new(shape);
        let rounds = (rounds_per_micro * f64::from(micros)) as u64;
        let work = move |_| async move { compute(rounds) };
        let flow =
            || flow_engine::prepare_run(case, flow_engine::build_flow(case.shape.parents.iter(), work));
        let single_thread_time = measure_median_seconds(&one_thread, 9, flow);
        let times = runtimes.iter().map(|runtime| measure_median_seconds(runtime, 9, flow));
        let times = times.chain([measure_median_seconds(&runtimes[0], 9, || peers::spawn_each(case, work))]);
        print_row(
            &format!("{}, {micros} µs tasks", case.shape.name),
            times.map(|time| format!("{:.2}x", single_thread_time / time)),
        );
    }

    println!();
    print_header(&["tasks that sleep 1 to 20 ms", "flow", "one spawn per task", "ratio"]);
    for case in [Shape::layered(2_000), Shape::tree("tree", 10_000, 2)].map(Case::new) {
        let work = |task| {
            tokio::time::sleep(Duration::from_millis(fastrand::Rng::with_seed(task as u64).u64(1..=20)))
        };
        let flow = measure_median_seconds(&runtimes[0], 5, || {
            flow_engine::prepare_run(case, flow_engine::build_flow(case.shape.parents.iter(), work))
        });
        let spawned = measure_median_seconds(&runtimes[0], 5, || peers::spawn_each(case, work));
        let cells = [
            format!("{:.1} ms", flow * 1e3),
            format!("{:.1} ms", spawned * 1e3),
            format!("{:.3}", flow / spawned),
        ];
        print_row(&format!("{}, {}", case.shape.name, case.len()), cells);
    }
}
