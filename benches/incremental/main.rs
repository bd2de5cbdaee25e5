//! Incremental runs: flow beside ninja, make, doit, Snakemake and go-task, as far as they are on `PATH`.
//!
//! ```text
//! cargo bench --bench incremental -- [rerun] [edits] [hit] [hash] [--sizes=10000,100000]
//!     [--tools=flow,flow-json,ninja,make,doit,snakemake,task] [--rounds=5] [--mebibytes=256,2048] [--flow=PATH]
//! ```

#[path = "../common/mod.rs"]
mod common;
mod edits;
mod hashing;
mod process;
mod rerun;
mod rust_hit;
mod tools;

use common::{begin_section, build_binary};
use tools::Tool;

/// The comma-separated values of `--name=`.
fn get_option<T: std::str::FromStr<Err: std::fmt::Debug>>(name: &str) -> Option<Vec<T>> {
    let prefix = format!("--{name}=");
    let parse_list = |list: &str| list.split(',').map(|value| value.parse().expect(name)).collect();
    std::env::args().find_map(|argument| argument.strip_prefix(&prefix).map(parse_list))
}

fn main() {
    if process::run_measured_child() {
        return;
    }
    let flow = get_option::<String>("flow").map_or_else(build_binary, |paths| paths[0].clone().into());
    let tool_names = get_option::<String>("tools");
    let tools = Tool::list_installed(&flow, tool_names.as_deref());
    let sizes = get_option("sizes").unwrap_or(vec![10_000, 100_000]);
    let round_count = get_option("rounds").map_or(5, |counts| counts[0]);
    // On the disk of the build, since a journal in a memory file system would have nothing to sync.
    let directory = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    if begin_section(
        "rerun",
        "File tasks in chains of 10: a rerun with no change, then with one input changed",
    ) {
        for &size in &sizes {
            let tools = tools.iter().filter(|tool| tool_names.is_some() || size <= tool.default_size_limit);
            rerun::compare_reruns(&Vec::from_iter(tools), size, round_count, directory.path());
        }
    }
    if begin_section("edits", "Which edits each tool handles, with its default settings") {
        edits::compare_edits(&tools, directory.path());
    }
    if begin_section("hit", "A cache hit of a Rust task, with the run recorded") {
        rust_hit::measure_hits(&sizes, round_count, directory.path());
    }
    if begin_section("hash", "A run of one task that reads a file in the page cache, with a new store") {
        hashing::measure_hashing(
            &flow,
            &get_option("mebibytes").unwrap_or(vec![256, 2048]),
            round_count,
            directory.path(),
        );
    }
}
