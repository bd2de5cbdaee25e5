//! Helpers shared by the benchmarks.

#![allow(dead_code, reason = "each benchmark uses a part")]

pub mod shape;

use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::Duration;

use serde_json::Value;

/// Returns the positional arguments after `cargo bench --`.
pub fn get_arguments() -> Vec<String> {
    std::env::args().skip(1).filter(|argument| !argument.starts_with("--")).collect()
}

/// Prints `heading` and returns `true` if the arguments include `name` or are empty.
pub fn begin_section(name: &str, heading: &str) -> bool {
    let selected = get_arguments().is_empty() || get_arguments().iter().any(|argument| argument == name);
    if selected {
        println!("\n## {heading}\n");
    }
    selected
}

pub fn compute_median(mut samples: Vec<Duration>) -> Duration {
    samples.sort();
    samples[samples.len() / 2]
}

pub fn get_nanos_per_item(duration: Duration, count: usize) -> f64 {
    duration.as_secs_f64() * 1e9 / count as f64
}

pub fn print_header(cells: &[&str]) {
    println!("| {} |\n|---|{}", cells.join(" | "), "--:|".repeat(cells.len() - 1));
}

pub fn print_row(name: &str, cells: impl IntoIterator<Item = String>) {
    println!("| {name} | {} |", cells.into_iter().collect::<Vec<_>>().join(" | "));
}

/// Builds a runtime with `worker_count` threads, or with the default of `#[tokio::main]`.
pub fn build_runtime(worker_count: Option<usize>) -> tokio::runtime::Runtime {
    let mut builder = tokio::runtime::Builder::new_multi_thread();
    if let Some(worker_count) = worker_count {
        builder.worker_threads(worker_count);
    }
    builder.enable_all().build().expect("tokio starts")
}

/// Builds the `flow` binary for release, and returns its path.
pub fn build_binary() -> PathBuf {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["build", "--release", "--package=flow-cli", "--message-format=json-render-diagnostics"]);
    let output = cargo.stderr(Stdio::inherit()).output().unwrap();
    assert!(output.status.success(), "flow does not build");
    let messages = serde_json::Deserializer::from_slice(&output.stdout).into_iter::<Value>();
    messages.filter_map(|message| Some(message.unwrap()["executable"].as_str()?.into())).last().unwrap()
}
