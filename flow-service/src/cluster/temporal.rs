//! Submits, reads and cancels runs on a Temporal cluster, and creates its workers.

use std::collections::HashMap;
use std::time::Duration;
use std::{fs, io};

use flow_core::model::ExactJson;
use flow_core::model::journal::{Batch, Output};
use flow_files::RunFolder;
use flow_runtime::Run;
use flow_store::RunSummary;
use flow_store::internal::RunJournal;
use flow_temporal::{Cluster, ClusterBuilder, Submitted, Worker};
use tokio::runtime::Runtime;

use super::address::{ClusterAddress, SUBMISSIONS_DIRECTORY, Submission};
use crate::config::run_config::to_absolute_string;
use crate::config::source::FlowSource;
use crate::error::{Result, ServiceError};
use crate::service::Service;
use crate::start::PreparedRun;

impl Service {
    /// Sets `objects` to a URL or an absolute path.
    pub fn resolve_address(&self, address: ClusterAddress) -> Result<ClusterAddress> {
        let objects = match address.objects {
            Some(url) if url.contains("://") => url,
            Some(directory) => to_absolute_string(directory)?,
            None => {
                // Creating the store makes the directory private to its owner.
                self.open_or_create_store()?;
                to_absolute_string(self.store_path.join("objects"))?
            }
        };
        Ok(ClusterAddress { objects: Some(objects), ..address })
    }

    /// Submits `run`, which is [`create_run`](crate::LoadedFlow::create_run) plus the caller's state,
    /// to `cluster`, and records the cluster's `address` in the store.
    pub async fn submit_run(
        &self,
        cluster: &Cluster,
        address: &ClusterAddress,
        prepared: &PreparedRun,
        run: Run,
    ) -> Result<Submitted> {
        let run = prepared.configure_run(run);
        let submitted = match &prepared.source {
            FlowSource::File(path) => cluster.submit_loaded(to_absolute_string(path)?, run).await?,
            FlowSource::Flow(_) => cluster.submit(run).await?,
        };
        fs::create_dir_all(self.store_path.join(SUBMISSIONS_DIRECTORY))?;
        let path = self.get_run_path(&prepared.store, SUBMISSIONS_DIRECTORY, &prepared.run_id);
        let submission = Submission { address: address.clone(), run_id: Some(prepared.run_id.clone()) };
        fs::write(path, serde_json::to_vec(&submission).map_err(io::Error::from)?)?;
        Ok(submitted)
    }

    /// A worker for this program's flows and for flow files, with the state and limits of `template`.
    pub fn create_worker(&self, cluster: &Cluster, template: Run) -> Result<Worker> {
        let store = self.open_or_create_store()?;
        let service = self.clone();
        // The owner of a run directory stops the processes of any other owner, and workers may share a store.
        let create_run_directory = move |run_id: &str| {
            let unique_name = format!("{:016x}", fastrand::u64(..));
            RunFolder::new(service.get_run_path(&store, "worked", run_id).join(unique_name))
        };
        let worker = self.flows.list_flows().into_iter().fold(cluster.worker(), Worker::flow);
        let worker = worker.configured_as(template).state_per_run(create_run_directory);
        Ok(worker.loader(|file| Ok(flow_files::load(file)?.flow)))
    }
}

impl PreparedRun {
    /// Fails if the store has a local run with this id, which a cluster cannot resume.
    pub fn check_not_local(&self) -> Result<()> {
        match self.store.run_without_tasks(&self.run_id) {
            Ok(record) => Err(ServiceError::LocalRun(record.run.run_id)),
            Err(_) => Ok(()),
        }
    }
}

impl ClusterAddress {
    /// Connects to the cluster. The address must come from [`Service::resolve_address`].
    pub async fn connect(&self, heartbeat_timeout: Option<Duration>) -> Result<Cluster> {
        let builder = Cluster::builder(self.objects.clone().expect("`resolve_address` sets `objects`"));
        let builder = self.temporal.iter().fold(builder, ClusterBuilder::address);
        let builder = self.build_id.iter().fold(builder, ClusterBuilder::build_id);
        Ok(heartbeat_timeout.into_iter().fold(builder, ClusterBuilder::heartbeat_timeout).connect().await?)
    }

    pub(crate) fn fetch_journal(&self, run_id: &str) -> Result<(RunJournal, HashMap<usize, Output>)> {
        Runtime::new()?.block_on(async { fetch_journal(&self.connect(None).await?, run_id).await })
    }

    /// Returns whether the run was live, and its summary if it has ended.
    pub(crate) fn cancel_run(&self, run_id: &str, wait: bool) -> Result<(bool, Option<RunSummary>)> {
        Runtime::new()?.block_on(async {
            let cluster = self.connect(None).await?;
            let was_live = cluster.cancel(run_id).await?;
            if was_live && !wait {
                return Ok((true, None));
            }
            cluster.ended(run_id).await?;
            let (journal, _) = fetch_journal(&cluster, run_id).await?;
            let record = journal.into_record(|_| Ok::<_, ServiceError>(ExactJson::Null))?;
            Ok((was_live, Some(record.run)))
        })
    }
}

/// Returns the run's journal, and its outputs by the index of their transition.
async fn fetch_journal(cluster: &Cluster, run_id: &str) -> Result<(RunJournal, HashMap<usize, Output>)> {
    let Batch { header, transitions, outputs, outcome, .. } = cluster.fetch_batch(run_id).await?;
    let header = header.expect("the batch is a whole run");
    Ok((RunJournal::new(run_id, header, transitions, outcome), HashMap::from_iter(outputs)))
}
