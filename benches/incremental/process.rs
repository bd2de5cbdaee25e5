//! Measures the time and the memory of a process with its descendants.

use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::time::TimeValLike;

const CHILD_FLAG: &str = "--measure-child";

#[derive(Clone, Copy)]
pub struct Usage {
    pub cpu_time: Duration,
    pub wall_time: Duration,
    pub peak_kibibytes: u64,
}

/// Runs `program` under a new copy of this benchmark, since the kernel keeps one peak for all children.
pub fn measure_process(directory: &Path, program: &Path, arguments: &[&str]) -> Usage {
    let mut command = Command::new(std::env::current_exe().unwrap());
    // Cargo's library path would slow the start of every process.
    command.arg(CHILD_FLAG).arg(program).args(arguments).current_dir(directory).env_remove("LD_LIBRARY_PATH");
    let output = command.env_remove("MAKEFLAGS").output().unwrap();
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    let [cpu_micros, wall_micros, peak_kibibytes] = serde_json::from_slice(&output.stdout).unwrap();
    Usage {
        cpu_time: Duration::from_micros(cpu_micros),
        wall_time: Duration::from_micros(wall_micros),
        peak_kibibytes,
    }
}

/// Returns `false` unless `measure_process` started this process.
pub fn run_measured_child() -> bool {
    let mut arguments = std::env::args_os().skip(1);
    if arguments.next().is_none_or(|flag| flag != CHILD_FLAG) {
        return false;
    }
    let mut command = Command::new(arguments.next().unwrap());
    let start = Instant::now();
    // Output goes to a pipe, as it does under CI or cron.
    let status = command.args(arguments).stdout(Stdio::from(std::io::stderr())).status().unwrap();
    let wall_micros = start.elapsed().as_micros();
    assert!(status.success(), "{status}");
    let usage = getrusage(UsageWho::RUSAGE_CHILDREN).unwrap();
    let cpu_micros = (usage.user_time() + usage.system_time()).num_microseconds();
    println!("[{cpu_micros}, {wall_micros}, {}]", usage.max_rss());
    true
}
