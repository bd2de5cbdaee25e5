//! Times runs in which every Rust task is a cache hit.

use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Instant;

use flow_runtime::{Flow, Params, task};
use flow_store::Store;

use crate::common::{build_runtime, compute_median, get_nanos_per_item, print_header, print_row};

static EXECUTION_COUNT: AtomicUsize = AtomicUsize::new(0);

fn compute_result(input: usize) -> usize {
    EXECUTION_COUNT.fetch_add(1, Ordering::Relaxed);
    input + 1
}

#[task]
async fn list_items(size: Params<usize>) -> Vec<usize> {
    (0..*size).collect()
}

#[task(cache, for_each = list_items)]
async fn increment(#[from(list_items)] item: &usize) -> usize {
    compute_result(*item)
}

fn build_chains(size: usize, chain_length: usize) -> Flow {
    let mut flow = Flow::builder();
    let mut parent = None;
    for index in 0..size {
        let task = flow.task(index).cache().version(1);
        parent = Some(match parent.filter(|_| !index.is_multiple_of(chain_length)) {
            Some(parent) => task.inputs(parent).run(async |input: &usize| Ok(compute_result(*input))),
            None => task.run(async move |()| Ok(compute_result(index))),
        });
    }
    flow.build().unwrap()
}

fn build_items(_: usize) -> Flow {
    let mut flow = Flow::builder();
    flow.include::<list_items>();
    flow.include::<increment>();
    flow.build().unwrap()
}

/// Returns the wall time of one hit in microseconds. Each round opens the store again.
fn time_hit(flow: &Flow, size: usize, round_count: usize, parent: &Path) -> f64 {
    let directory = tempfile::tempdir_in(parent).unwrap();
    let runtime = build_runtime(None);
    let time_run = |expected_count: usize| {
        let start = Instant::now();
        let store = Store::open(directory.path()).unwrap();
        runtime.block_on(async { flow.run().params(size).journal(store).await.unwrap() });
        let elapsed = start.elapsed();
        assert_eq!(EXECUTION_COUNT.swap(0, Ordering::Relaxed), expected_count);
        elapsed
    };
    time_run(size);
    get_nanos_per_item(compute_median((0..round_count).map(|_| time_run(0)).collect()), size) / 1e3
}

pub fn measure_hits(sizes: &[usize], round_count: usize, parent: &Path) {
    let labels: Vec<String> = sizes.iter().map(|size| format!("of {size}")).collect();
    print_header(&Vec::from_iter(["each hit"].into_iter().chain(labels.iter().map(String::as_str))));
    for (name, build_flow) in [
        ("independent closures", (|size| build_chains(size, 1)) as fn(usize) -> Flow),
        ("closures in chains of 10", |size| build_chains(size, 10)),
        ("items of a `#[task]`", build_items),
    ] {
        print_row(
            name,
            sizes
                .iter()
                .map(|&size| format!("{:.1} µs", time_hit(&build_flow(size), size, round_count, parent))),
        );
    }
}
