//! An author's binary for the tests of logs. `SETUP` selects what it installs besides the command line.

use std::path::Path;
use std::time::Duration;

use flow_runtime::{Context, Params, flow, task};
use serde::Deserialize;
use tracing::Instrument;
use tracing_log::log;
use tracing_subscriber::prelude::*;

#[task]
async fn files() -> Vec<String> {
    vec!["us.csv".into(), "eu.csv".into()]
}

#[task(for_each = files, retries = 1, retry_delay = "1ms")]
fn ingest(files: &str, ctx: &Context) -> Result<(), String> {
    tracing::info!(attempt = ctx.attempt(), "reading {files}");
    if files == "eu.csv" && ctx.attempt() == 1 { Err("reset".into()) } else { Ok(()) }
}

#[task]
async fn levels() {
    tracing::debug!("at debug");
    tracing::info!("at info");
    log::debug!("record at debug");
    log::info!("record at info");
    tokio::spawn(async { log::warn!("spawned at warn") }.in_current_span()).await.unwrap();
}

flow! { logging { tasks: [files, ingest, levels] } }

#[task]
fn explode() {
    let token = std::env::var("API_TOKEN").unwrap_or_default();
    tracing::info!(token, "connecting");
    panic!("rejected {token}");
}

flow! { panicking { tasks: [explode] } }

#[task]
async fn gated() {
    tracing::info!("before the gate");
    std::fs::write("started", "").unwrap();
    while Path::new("started").exists() && !Path::new("go").exists() {
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
    tracing::info!("after the gate");
}

flow! { waiting { tasks: [gated] } }

#[task]
async fn late_setup() -> bool {
    tracing::info!("still logged");
    tracing_subscriber::fmt().try_init().is_ok()
}

flow! { late { tasks: [late_setup] } }

#[task]
fn inner() {
    tracing::info!("in the inner run");
}

#[task]
async fn outer() -> Result<(), flow_runtime::RunError> {
    inner_flow().run().await.map(drop)
}

flow! {
    inner_flow { tasks: [inner] }
    nesting { tasks: [outer] }
}

#[derive(Deserialize)]
struct Size {
    item_count: u64,
}

#[task]
async fn numbers(size: Params<Size>) -> Vec<u64> {
    (0..size.item_count).collect()
}

#[task(for_each = numbers)]
async fn double(numbers: &u64) -> u64 {
    2 * numbers
}

flow! { silent { tasks: [numbers, double] } }

struct StderrLogger;

impl log::Log for StderrLogger {
    fn enabled(&self, _: &log::Metadata<'_>) -> bool {
        true
    }

    fn log(&self, record: &log::Record<'_>) {
        eprintln!("own logger: {}", record.args());
    }

    fn flush(&self) {}
}

fn main() {
    let setup = std::env::var("SETUP").unwrap_or_default();
    let create_subscriber = || tracing_subscriber::fmt().with_writer(std::io::stderr).finish();
    match setup.as_str() {
        "subscriber" => create_subscriber().init(),
        "layer" => create_subscriber().with(flow_cli::log_layer()).init(),
        "no_subscriber" => tracing::subscriber::NoSubscriber::new().init(),
        "logger" => {
            log::set_logger(&StderrLogger).map(|()| log::set_max_level(log::LevelFilter::Info)).unwrap()
        }
        "hook" => std::panic::set_hook(Box::new(|_| eprintln!("own hook"))),
        _ => {}
    }
    flow_cli::main_with(async |run| {
        if setup == "subscriber_in_prepare" {
            create_subscriber().init();
        }
        Ok(run.secret("API_TOKEN"))
    })
}
