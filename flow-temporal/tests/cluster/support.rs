//! A server with workers in this process, and a directory through which tasks and tests communicate.

use std::fs;
use std::io::Write;
use std::path::PathBuf;
use std::time::Duration;

use flow_runtime::{Flow, Run, RunReport, Runner};
use flow_store::{RunRecord, Store};
use flow_temporal::{Cluster, ClusterBuilder, Worker};
use serde::{Deserialize, Serialize};

use crate::server::Server;

/// Only ends a test that would otherwise hang.
const WAIT_TIMEOUT: Duration = Duration::from_secs(240);

pub async fn await_with_timeout<T>(future: impl Future<Output = T>) -> T {
    tokio::time::timeout(WAIT_TIMEOUT, future).await.expect("the future exceeded `WAIT_TIMEOUT`")
}

pub async fn wait_until(mut condition: impl AsyncFnMut() -> bool) {
    await_with_timeout(async {
        while !condition().await {
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    })
    .await
}

/// A directory of message files. As a run's params, it lets tasks in any process post and await messages.
#[derive(Clone, Serialize, Deserialize)]
pub struct Mailbox(pub PathBuf);

impl Mailbox {
    pub fn post_message(&self, topic: &str, line: impl std::fmt::Display) {
        let mut file = fs::File::options().create(true).append(true).open(self.0.join(topic)).unwrap();
        file.write_all(format!("{line}\n").as_bytes()).unwrap();
    }

    pub fn read_messages(&self, topic: &str) -> Vec<String> {
        fs::read_to_string(self.0.join(topic)).unwrap_or_default().lines().map(str::to_owned).collect()
    }

    pub async fn wait_for_messages(&self, topic: &str, count: usize) {
        while self.read_messages(topic).len() < count {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    }
}

pub struct TestCluster {
    pub cluster: Cluster,
    pub mailbox: Mailbox,
    pub server: Server,
}

impl TestCluster {
    pub async fn new() -> Self {
        Self::with_settings(false, |builder| builder).await
    }

    pub async fn with_settings(
        is_persistent: bool,
        configure: impl FnOnce(ClusterBuilder) -> ClusterBuilder,
    ) -> Self {
        let server = Server::start(is_persistent);
        let cluster = configure(create_builder(&server)).connect().await.unwrap();
        Self { cluster, mailbox: Mailbox(server.get_directory().to_owned()), server }
    }

    pub fn spawn_worker(&self, runner: Runner, flows: &[Flow]) {
        spawn_worker(flows.iter().cloned().fold(self.cluster.worker().runner(runner), Worker::flow));
    }

    /// The report of a run that starts, with any final status.
    pub async fn run_to_end(&self, run: Run) -> RunReport {
        let submitted = self.cluster.submit(run).await.unwrap();
        await_with_timeout(submitted.wait()).await.or_else(|error| error.into_report()).unwrap()
    }

    pub async fn fetch_record(&self, run_id: &str) -> Result<RunRecord, flow_temporal::ClusterError> {
        let directory = tempfile::tempdir().unwrap();
        let store = Store::open(&directory).unwrap();
        self.cluster.copy_to(run_id, &store, || store.run(run_id).unwrap()).await
    }
}

pub fn create_builder(server: &Server) -> ClusterBuilder {
    Cluster::builder(server.get_directory().join("objects").to_str().unwrap())
        .address(server.get_address())
        .build_id("test")
}

pub fn spawn_worker(worker: Worker) {
    tokio::spawn(async { worker.run_until(std::future::pending()).await.unwrap() });
}
