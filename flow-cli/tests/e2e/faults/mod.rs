//! Real processes that are killed, or find the disk full, at each of their writes to the store.
//!
//! `cargo test` injects a fault at each sync. The ignored tests, which `.ci/run` runs, do so at each call.

mod cache;
mod migration;

use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use crate::support::{CommandOutput, Project};

const PROCESS_COUNT: usize = 20;

static LIBRARY: LazyLock<PathBuf> = LazyLock::new(|| {
    let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join("inject.so");
    // Another test process may have the library loaded, so it is replaced by a rename.
    let temporary_path = path.with_extension(std::process::id().to_string());
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/e2e/faults/inject.c");
    CommandOutput::capture(
        Command::new("cc").args(["-shared", "-fPIC", source, "-o"]).arg(&temporary_path),
        0,
    );
    std::fs::rename(temporary_path, &path).unwrap();
    path
});

/// The values of `FAULT_KIND` and `FAULT_CALLS` in `inject.c`.
#[derive(Clone, Copy, Debug)]
struct Fault {
    kind: &'static str,
    calls: &'static str,
}

const KILL_AT_SYNC: Fault = Fault { kind: "kill", calls: "syncs" };
const KILL_AT_CALL: Fault = Fault { kind: "kill", calls: "all" };
const FULL_AT_SYNC: Fault = Fault { kind: "full", calls: "syncs" };
const FULL_AT_CALL: Fault = Fault { kind: "full", calls: "all" };

/// For each call that `line` makes, runs it in a new project with `fault` at that call, and then calls `check`.
fn inject_at_each_call(
    fault: Fault,
    line: &str,
    create_project: impl Fn() -> Project,
    mut check: impl FnMut(&Project),
) {
    for index in 0.. {
        let project = create_project();
        let mut command = project.build_command(line);
        command.env("LD_PRELOAD", &*LIBRARY).env("FAULT_INDEX", index.to_string());
        let output = command.env("FAULT_KIND", fault.kind).env("FAULT_CALLS", fault.calls).output().unwrap();
        let stderr = String::from_utf8_lossy(&output.stderr);
        println!("{fault:?} at call {index}: {}\n{stderr}", output.status);
        if !project.get_path("fault-injected").exists() {
            assert!(output.status.success() && index >= 3, "the library intercepted {index} calls");
            return;
        }
        match fault.kind {
            "kill" => assert_eq!(output.status.signal(), Some(9)),
            _ => assert!(matches!(output.status.code(), Some(0..=2)) && !stderr.contains("damaged")),
        }
        check(&project);
    }
}

/// Runs `flow.yaml` in [`PROCESS_COUNT`] processes at once. Returns the JSON of each run.
fn run_concurrently(project: &Project, id_prefix: &str) -> Vec<serde_json::Value> {
    let spawn = |index| {
        project.spawn_command(
            &format!("run-{index}"),
            &format!("--json run flow.yaml --run-id {id_prefix}{index}"),
        )
    };
    let processes: Vec<_> = (0..PROCESS_COUNT).map(spawn).collect();
    processes.into_iter().map(|process| process.wait_for_exit(0).parse_json()).collect()
}
