//! What must hold of any input. The mutation test and the fuzzer in `fuzz/` both call these.
//!
//! Each returns whether the input was accepted. None starts a process.

use std::path::Path;
use std::sync::LazyLock;

use flow_files::{Shell, Text};
use flow_runtime::Flow;
use serde_json::json;
use tokio::runtime::{Builder, Runtime};

/// Takes an empty directory to write in, and the input.
pub type Probe = fn(&Path, &[u8]) -> bool;

/// Each has the name of its directory in `seeds`.
pub const PROBES: [(&str, Probe); 4] = [
    ("json", |directory, bytes| probe_file(&directory.join("flow.json"), bytes)),
    ("yaml", |directory, bytes| probe_file(&directory.join("flow.yaml"), bytes)),
    ("duration", probe_duration),
    ("placeholder", probe_placeholder),
];

/// A file loads, or is rejected with line numbers that exist in the file.
fn probe_file(path: &Path, bytes: &[u8]) -> bool {
    // A subflow must not name a file outside the directory.
    let contains = |part: &[u8]| bytes.windows(part.len()).any(|window| window == part);
    if contains(b"subflow") && bytes.iter().any(|byte| b"/\\!".contains(byte)) {
        return false;
    }
    std::fs::write(path, bytes).unwrap();
    std::fs::write(path.with_file_name("inner"), "{params: {p: 1, list: []}, tasks: [{id: x, command: x}]}")
        .unwrap();
    let Err(error) = flow_files::load(path) else { return true };
    let lines = 1 + bytes.iter().filter(|byte| b"\r\n".contains(byte)).count();
    assert!(!error.problems().is_empty());
    assert!(error.problems().iter().all(|problem| problem.line <= lines), "{error}");
    false
}

fn probe_duration(directory: &Path, bytes: &[u8]) -> bool {
    let time = String::from_utf8_lossy(bytes);
    let tasks = json!([
        { "id": "a", "command": "x", "timeout": time, "estimate": time, "cancel_grace": time },
        { "id": "b", "command": "x", "rule": "at_least(1)", "grace": time, "retries": 9, "retry_delay": time },
    ]);
    let edges = json!([{ "from": "a", "to": "b", "weight": { "latency_tolerance": time } }]);
    probe_file(&directory.join("flow.json"), json!({ "tasks": tasks, "edges": edges }).to_string().as_bytes())
}

/// A template is rejected, or lacks a param, or renders, or fails its task. None of these panics.
fn probe_placeholder(_: &Path, bytes: &[u8]) -> bool {
    static RUNTIME: LazyLock<Runtime> =
        LazyLock::new(|| Builder::new_current_thread().enable_all().build().unwrap());
    let Ok(text) = Text::template(&String::from_utf8_lossy(bytes)) else { return false };
    let data =
        json!({ "rows": [{ "n": 1, "s": "é" }, { "n": -2.5, "s": "" }], "big": [1e308, 1e308, u64::MAX] });
    let mut flow = Flow::builder();
    let output = data.clone();
    flow.task("a").run(async move |()| Ok(output.clone()));
    // The last argument never has a value.
    let task = Shell::program("b", "true").arg(text).arg(Text::template("${{ `null` }}").unwrap());
    flow.task("b").reads_output_of("a").execute(task);
    let run = flow.build().unwrap().run().params(data);
    let report = match RUNTIME.block_on(run.into_future()).unwrap_err().into_report() {
        Ok(report) => report,
        Err(error) => {
            assert!(error.to_string().contains("needs the param"), "{error}");
            return true;
        }
    };
    let task = report.task_by_id("b").unwrap();
    assert_eq!(task.status.label(task.reason), "failed", "{:?}", task.error);
    true
}
