//! Build cost: the `cargo check` time of large flows, the number of dependencies, and the code fingerprint.

mod common;
mod large_crate;

use std::collections::BTreeSet;
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};
use std::{env, fs};

use common::shape::Shape;
use common::{begin_section, compute_median, print_header, print_row};

fn run_cargo(directory: &Path, arguments: &[&str], is_incremental: bool) -> String {
    let mut command = Command::new(env!("CARGO"));
    command.args(arguments).current_dir(directory);
    let output = command.env("CARGO_INCREMENTAL", if is_incremental { "1" } else { "0" }).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

fn main() {
    if begin_section("compile", "Compile time") {
        measure_large_flows();
    }
    if begin_section("fingerprint", "The code fingerprint") {
        measure_code_fingerprint();
    }
}

/// The CPU time of the child processes that have ended, on Linux.
fn read_children_cpu_time() -> Duration {
    let status = fs::read_to_string("/proc/self/stat").unwrap();
    let fields = status.rsplit(") ").next().unwrap().split(' ');
    // `cutime` and `cstime`, in hundredths of a second.
    Duration::from_millis(fields.skip(13).take(2).map(|ticks| 10 * ticks.parse::<u64>().unwrap()).sum())
}

/// Compares incremental checks with and without the feature `journal`, which turns the analysis on.
fn measure_code_fingerprint() {
    const SAMPLE_COUNT: usize = 9;
    let directory = Path::new(env!("CARGO_TARGET_TMPDIR")).join("large");
    let runtime = Path::new(env!("CARGO_MANIFEST_DIR")).join("../flow-runtime");
    fs::create_dir_all(directory.join("src")).unwrap();
    let manifest = format!(
        "[workspace]\n[package]\nname = 'large'\nedition = '2024'\n[dependencies]\nflow-runtime.path = {runtime:?}\n\
         [features]\njournal = ['flow-runtime/journal']\n"
    );
    fs::write(directory.join("Cargo.toml"), manifest).unwrap();
    let line_count = large_crate::write_sources(&directory.join("src"));
    let root_file = directory.join("src/lib.rs");
    let original = fs::read_to_string(&root_file).unwrap();
    let mut samples = [Vec::new(), Vec::new()];
    // Revision 0 is the first build, which is not incremental.
    for revision in 0..=SAMPLE_COUNT {
        fs::write(&root_file, original.replace("u64 = 0", &format!("u64 = {revision}"))).unwrap();
        for (features, samples) in ["", "journal"].into_iter().zip(&mut samples) {
            let start = read_children_cpu_time();
            run_cargo(&directory, &["check", "--features", features], true);
            samples.extend((revision > 0).then(|| read_children_cpu_time() - start));
        }
    }
    let [without, with] = samples.map(|samples| compute_median(samples).as_secs_f64());
    print_header(&["incremental `cargo check`, CPU time", "without", "with", "added"]);
    let added = format!("{:.1}%", (with / without - 1.0) * 100.0);
    print_row(
        &format!("{line_count} lines, 100 tasks"),
        [format!("{without:.2} s"), format!("{with:.2} s"), added],
    );
}

fn measure_large_flows() {
    let directory = Path::new(env!("CARGO_TARGET_TMPDIR")).join("hello");
    let runtime = Path::new(env!("CARGO_MANIFEST_DIR")).join("../flow-runtime");
    fs::create_dir_all(directory.join("src")).unwrap();
    let manifest = format!(
        "[workspace]\n[package]\nname = 'hello'\nedition = '2024'\n[dependencies]\nflow-runtime.path = {runtime:?}\n\
         tokio = {{ version = '1', features = ['macros', 'rt-multi-thread'] }}\n"
    );
    fs::write(directory.join("Cargo.toml"), manifest).unwrap();
    let time_check = |shape: Shape| {
        let value =
            "fn value<const N: usize>(parents: [&u64; N]) -> u64 { 1 + parents.into_iter().sum::<u64>() }";
        let main = format!("fn main() {{ drop({}::all()) }}", shape.name);
        fs::write(directory.join("src/main.rs"), format!("{value}\n{main}\n{}", shape.generate_source()))
            .unwrap();
        let start = Instant::now();
        run_cargo(&directory, &["check"], false);
        format!("{:.2} s", start.elapsed().as_secs_f64())
    };
    time_check(Shape::chain(1));

    print_header(&["`cargo check`", "100 tasks", "1,000", "2,000", "4,000"]);
    print_row("chain", [100, 1_000, 2_000, 4_000].map(|task_count| time_check(Shape::chain(task_count))));
    print_row("layered", [100, 1_000, 2_000, 4_000].map(|task_count| time_check(Shape::layered(task_count))));

    let tree = run_cargo(&directory, &["tree", "--prefix=none", "--edges=no-dev"], false);
    let crates: BTreeSet<Vec<&str>> =
        tree.lines().skip(1).map(|line| line.split(' ').take(2).collect()).collect();
    println!("\nA program that uses flow and tokio builds {} crates.", crates.len());
}
