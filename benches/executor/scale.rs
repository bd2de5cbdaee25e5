//! Time and peak memory as graphs grow. Each figure comes from a separate process.

use std::process::Command;
use std::{env, fs};

use crate::common::shape::Shape;
use crate::common::{build_runtime, get_nanos_per_item, print_header, print_row};
use crate::engines::ENGINES;
use crate::{Case, measure_engine};

const CASE_VARIABLE: &str = "FLOW_BENCH_CASE";

/// A line of `/proc/self/status`, in bytes. Other systems than Linux show no memory figures.
fn read_memory_bytes(field: &str) -> f64 {
    let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
    let kilobytes =
        status.lines().find_map(|line| line.strip_prefix(field)?.split_whitespace().next()?.parse().ok());
    kilobytes.unwrap_or(f64::NAN) * 1024.0
}

/// Measures one case if `CASE_VARIABLE` is set. Returns whether it was set.
pub fn serve_as_child() -> bool {
    let Ok(request) = env::var(CASE_VARIABLE) else { return false };
    let (engine, shape, task_count): (usize, String, usize) = serde_json::from_str(&request).unwrap();
    let case =
        Case::new(if shape == "chain" { Shape::chain(task_count) } else { Shape::layered(task_count) });
    let runtime = build_runtime(None);
    // This resets the peak, so that the shape itself is not counted.
    _ = fs::write("/proc/self/clear_refs", "5");
    let before = read_memory_bytes("VmRSS:");
    let (build, run) = runtime.block_on(measure_engine(ENGINES[engine].1, case)).unwrap();
    let bytes = (read_memory_bytes("VmHWM:") - before) / task_count as f64;
    print!("{} {} {bytes}", get_nanos_per_item(build, task_count), get_nanos_per_item(run, task_count));
    true
}

/// For each task: the nanoseconds to build and to run, and the bytes at the peak.
pub fn measure_in_child(engine: usize, shape: &str, task_count: usize) -> Vec<f64> {
    let request = serde_json::to_string(&(engine, shape, task_count)).unwrap();
    let output = Command::new(env::current_exe().unwrap()).env(CASE_VARIABLE, request).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap().split(' ').map(|figure| figure.parse().unwrap()).collect()
}

pub fn run_benchmark() {
    print_header(&["per task: build + run, peak memory", ENGINES[1].0, ENGINES[2].0, ENGINES[3].0]);
    for shape in ["chain", "layered"] {
        for task_count in [100_000, 1_000_000, 10_000_000] {
            let format_cell = |engine: usize| {
                if engine > 1 && task_count > 1_000_000 {
                    return "-".to_owned();
                }
                let measurements = measure_in_child(engine, shape, task_count);
                format!("{:.0} + {:.0} ns, {:.0} B", measurements[0], measurements[1], measurements[2])
            };
            print_row(&format!("{shape}, {task_count}"), [1, 2, 3].map(format_cell));
        }
    }
}
