//! Measures how fast, and in how much memory, the `flow` binary hashes an input.

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;
use std::thread;

use crate::common::{compute_median, print_header, print_row};
use crate::process::{Usage, measure_process};
use crate::rerun::TIMESTAMP_DELAY;

const FLOW: &str = "tasks: [{ id: read, command: ['true'], cache: true, reads: [input.bin] }]";

pub fn measure_hashing(flow: &Path, sizes_in_mebibytes: &[usize], round_count: usize, parent: &Path) {
    let mut block = vec![0; 1 << 20];
    fastrand::Rng::with_seed(14).fill(&mut block);
    print_header(&["input", "by wall time", "by CPU time", "peak memory"]);
    for &mebibytes in sizes_in_mebibytes {
        let workspace = tempfile::tempdir_in(parent).unwrap();
        fs::write(workspace.path().join("flow.yaml"), FLOW).unwrap();
        let mut input = File::create(workspace.path().join("input.bin")).unwrap();
        (0..mebibytes).for_each(|_| input.write_all(&block).unwrap());
        input.sync_all().unwrap();
        thread::sleep(TIMESTAMP_DELAY);
        let run_flow = |round| {
            measure_process(workspace.path(), flow, &["run", "flow.yaml", &format!("--store=store{round}")])
        };
        let rounds: Vec<Usage> = (0..round_count).map(run_flow).collect();
        let rates = [|usage: &Usage| usage.wall_time, |usage: &Usage| usage.cpu_time].map(|get_time| {
            let seconds = compute_median(rounds.iter().map(get_time).collect()).as_secs_f64();
            format!("{:.2} GB/s", (mebibytes << 20) as f64 / 1e9 / seconds)
        });
        let peak = rounds.iter().map(|usage| usage.peak_kibibytes).max().unwrap() / 1024;
        print_row(&format!("{mebibytes} MiB"), rates.into_iter().chain([format!("{peak} MiB")]));
    }
}
