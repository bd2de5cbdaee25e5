//! C++ Taskflow as a reference, if `TASKFLOW_INCLUDE` names the directory with its headers.

use std::io::Write;
use std::process::{Command, Stdio};
use std::sync::LazyLock;
use std::time::Duration;

use crate::Case;

static PROGRAM: LazyLock<Option<&str>> = LazyLock::new(|| {
    let program = concat!(env!("CARGO_TARGET_TMPDIR"), "/taskflow");
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/executor/taskflow.cpp");
    let mut compile = Command::new("c++");
    compile.args(["-std=c++20", "-O3", "-DNDEBUG", "-pthread", source, "-latomic", "-o", program, "-I"]);
    assert!(compile.arg(std::env::var_os("TASKFLOW_INCLUDE")?).status().unwrap().success());
    Some(program)
});

/// The median times to build and to run.
pub fn measure(case: &Case) -> Option<(Duration, Duration)> {
    let lists =
        case.shape.parents.iter().flat_map(|parents| [parents.len()].into_iter().chain(parents.clone()));
    let shape: String = [case.len()].into_iter().chain(lists).map(|number| format!("{number} ")).collect();
    let mut child = Command::new((*PROGRAM)?).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(shape.as_bytes()).unwrap();
    let output = String::from_utf8(child.wait_with_output().unwrap().stdout).unwrap();
    let numbers: Vec<u64> = output.split_whitespace().map(|number| number.parse().unwrap()).collect();
    case.verify_outputs(|sink| numbers[2 + sink]);
    Some((Duration::from_nanos(numbers[0]), Duration::from_nanos(numbers[1])))
}
