//! The cost of scheduling, compared with other engines in the same process. Every result is checksummed.
//!
//! Name sections to run only those: `cargo bench --bench executor -- peers idle`.

#[path = "../common/mod.rs"]
mod common;
mod compare;
mod engines;
mod features;
mod flow_engine;
mod idle;
mod parallel;
mod peers;
mod scale;
mod taskflow;

#[allow(clippy::all, reason = "generated")]
mod declared {
    include!(concat!(env!("OUT_DIR"), "/declared.rs"));
}

use std::time::{Duration, Instant};

use common::begin_section;
use common::shape::Shape;
use futures::future::BoxFuture;

/// The output of every task: one more than the sum of `parents`.
fn value<'a>(parents: impl IntoIterator<Item = &'a u64>) -> u64 {
    parents.into_iter().fold(1, |sum, parent| sum.wrapping_add(*parent))
}

/// A shape, with the tasks whose values make its checksum.
pub struct Case {
    shape: Shape,
    sinks: Vec<usize>,
    checksum: u64,
}

impl Case {
    fn new(shape: Shape) -> &'static Self {
        let mut values = Vec::new();
        let mut is_sink = vec![true; shape.parents.len()];
        for parents in &shape.parents {
            values.push(value(parents.iter().map(|&parent| &values[parent])));
            parents.iter().for_each(|&parent| is_sink[parent] = false);
        }
        let sinks: Vec<usize> = (0..values.len()).filter(|&task| is_sink[task]).collect();
        let checksum = value(sinks.iter().map(|&sink| &values[sink]));
        Box::leak(Box::new(Self { shape, sinks, checksum }))
    }

    fn len(&self) -> usize {
        self.shape.parents.len()
    }

    /// Must be called as soon as a run ends. Verifies the checksum, and returns the end time.
    fn verify_outputs(&self, mut output: impl FnMut(usize) -> u64) -> Instant {
        let end = Instant::now();
        let outputs: Vec<u64> = self.sinks.iter().map(|&sink| output(sink)).collect();
        assert_eq!(value(&outputs), self.checksum, "wrong result on {}", self.shape.name);
        end
    }
}

/// A future that runs an already built graph and returns the end time.
type PreparedRun = BoxFuture<'static, Instant>;

/// Builds a case, if the engine can express it.
type Engine = fn(&'static Case) -> Option<PreparedRun>;

/// The time to build, and the time to run.
async fn measure_engine(engine: Engine, case: &'static Case) -> Option<(Duration, Duration)> {
    let start = Instant::now();
    let prepared = engine(case)?;
    let build_end = Instant::now();
    Some((build_end - start, prepared.await - build_end))
}

fn main() {
    if scale::serve_as_child() {
        return;
    }
    if begin_section("peers", "Tasks that do nothing: nanoseconds per task, or per diamond") {
        compare::run_benchmark();
    }
    if begin_section("parallel", "Tasks that compute or sleep") {
        parallel::run_benchmark();
    }
    if begin_section("idle", "A run that only waits") {
        idle::run_benchmark();
    }
    if begin_section("scale", "Size") {
        scale::run_benchmark();
    }
    if begin_section("features", "Nanoseconds per task, by feature") {
        features::run_benchmark();
    }
}
