//! No-op tasks, so that the measured time is the engine's overhead.

use std::time::{Duration, Instant};

use crate::common::shape::Shape;
use crate::common::{build_runtime, compute_median, get_nanos_per_item, print_header, print_row};
use crate::engines::ENGINES;
use crate::{Case, measure_engine, scale, taskflow};

/// The median times to build and to run. Engines are interleaved to spread measurement noise evenly.
async fn measure_engines(case: &'static Case) -> Vec<Option<(Duration, Duration)>> {
    const TIME_SLICE: Duration = Duration::from_millis(40);
    let mut samples = vec![Vec::new(); ENGINES.len()];
    for _ in 0..5 {
        for ((_, engine), samples) in ENGINES.iter().zip(&mut samples) {
            let start = Instant::now();
            while start.elapsed() < TIME_SLICE
                && let Some(sample) = measure_engine(*engine, case).await
            {
                samples.push(sample);
            }
        }
    }
    let medians = |samples: Vec<(Duration, Duration)>| {
        let (builds, runs): (Vec<_>, Vec<_>) = samples.into_iter().unzip();
        (!runs.is_empty()).then(|| (compute_median(builds), compute_median(runs)))
    };
    samples.into_iter().map(medians).collect()
}

/// Prints one measurement per engine and for Taskflow, after the ratios of the two fastest peers to flow.
fn print_comparison(name: &str, measurements: impl IntoIterator<Item = Option<f64>>) {
    let measurements: Vec<Option<f64>> = measurements.into_iter().collect();
    let ratio = |peer: usize| Some(format!("**{:.2}x**", measurements[peer]? / measurements[1]?));
    let mut cells: Vec<_> = measurements
        .iter()
        .map(|measurement| measurement.map(|measurement| format!("{measurement:.0}")))
        .collect();
    cells.splice(0..0, [ratio(2), ratio(3)]);
    print_row(name, cells.into_iter().map(|cell| cell.unwrap_or("-".to_owned())));
}

pub fn run_benchmark() {
    let ratios = ["", "async_dag ÷ flow", "operese-dagx ÷ flow"];
    print_header(&[&ratios[..], &ENGINES.map(|engine| engine.0), &["Taskflow (C++)"]].concat());
    let runtime = build_runtime(None);
    let measure_with_taskflow =
        |case| [runtime.block_on(measure_engines(case)), vec![taskflow::measure(case)]].concat();
    let large = [
        Shape::chain(10_000),
        Shape::layered(10_000),
        Shape::tree("tree", 10_000, 2),
        Shape::tree("8-ary tree", 10_000, 8),
        Shape::random(10_000),
        Shape::fan_out(10_000),
        Shape::join("join", 10_000),
    ];
    let cases = large.into_iter().chain(Shape::declared(1_000).into_iter().take(4)).map(Case::new);
    let results: Vec<_> = cases.map(|case| (case, measure_with_taskflow(case))).collect();
    for (case, times) in &results {
        let nanos_per_task =
            times.iter().map(|times| times.map(|(_, run)| get_nanos_per_item(run, case.len())));
        print_comparison(&format!("run {}, {}", case.shape.name, case.len()), nanos_per_task);
    }
    for (case, times) in results.iter().filter(|(case, _)| case.len() > 1_000) {
        let nanos_per_task =
            times.iter().map(|times| times.map(|(build, _)| get_nanos_per_item(build, case.len())));
        print_comparison(&format!("build {}, {}", case.shape.name, case.len()), nanos_per_task);
    }

    let diamond = Case::new(Shape::join("diamond", 5));
    let from_task = [runtime.block_on(runtime.spawn(measure_engines(diamond))).unwrap(), vec![None]].concat();
    for (caller, times) in [("a task", from_task), ("main", measure_with_taskflow(diamond))] {
        let cells = |time: fn((Duration, Duration)) -> Duration| {
            times.iter().map(move |times| times.map(|times| get_nanos_per_item(time(times), 1)))
        };
        print_comparison(&format!("run a diamond from {caller}"), cells(|(_, run)| run));
        print_comparison(&format!("build and run it from {caller}"), cells(|(build, run)| build + run));
    }

    for shape in ["chain", "layered"] {
        let bytes =
            |engine| (1..=3).contains(&engine).then(|| scale::measure_in_child(engine, shape, 1_000_000)[2]);
        print_comparison(&format!("peak bytes, {shape}, 1000000"), (0..=ENGINES.len()).map(bytes));
    }
}
