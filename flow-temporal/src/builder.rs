//! The settings of a cluster connection.

use std::time::Duration;

use flow_runtime::TaskError;
use temporalio_client::GrpcCompression;
use temporalio_common::envconfig::load_client_config_profile;
use temporalio_common::worker::build_id_from_current_exe;

use crate::cluster::Cluster;
use crate::connection::ConnectionSettings;
use crate::error::ClusterError;
use crate::messages::{HEARTBEAT_INTERVAL, Tuning};
use crate::objects::Objects;

/// Configures a [`Cluster`].
///
/// The namespace, TLS and the API key come from Temporal's own settings: `TEMPORAL_NAMESPACE`,
/// `TEMPORAL_API_KEY`, `TEMPORAL_TLS*`, or a profile in `temporal.toml`.
#[derive(Clone, Debug)]
#[must_use = "call `.connect()`"]
pub struct ClusterBuilder {
    objects: String,
    address: Option<String>,
    build_id: Option<String>,
    tuning: Tuning,
}

impl Cluster {
    /// Configures a cluster that stores large outputs in `objects`: a directory that every machine
    /// shares, or `s3://BUCKET/PREFIX` with the usual `AWS_*` variables.
    pub fn builder(objects: impl Into<String>) -> ClusterBuilder {
        let tuning = Tuning { heartbeat_timeout: Duration::from_secs(30), history_limit: 20_000 };
        ClusterBuilder { objects: objects.into(), address: None, build_id: None, tuning }
    }
}

impl ClusterBuilder {
    /// The server's `HOST:PORT`. The default comes from Temporal's settings, or is `localhost:7233`.
    pub fn address(mut self, address: impl Into<String>) -> Self {
        self.address = Some(address.into());
        self
    }

    /// A run goes only to workers with the build id of its submitter. The default is a checksum of this
    /// executable. Set `id`, for example to a commit, if they are different binaries of the same source.
    pub fn build_id(mut self, id: impl Into<String>) -> Self {
        self.build_id = Some(id.into());
        self
    }

    /// The time without a heartbeat after which a worker's attempts are reassigned: 30 s by default,
    /// and at least 2 s. It applies to the runs that this client submits.
    pub fn heartbeat_timeout(mut self, timeout: Duration) -> Self {
        self.tuning.heartbeat_timeout = timeout.max(4 * HEARTBEAT_INTERVAL);
        self
    }

    /// The event count at which a run starts no more tasks until it has moved to a new Temporal history:
    /// 20,000 by default, and from 50 to 40,000. It applies to the runs that this client submits.
    pub fn history_limit(mut self, events: u32) -> Self {
        self.tuning.history_limit = events.clamp(50, 40_000);
        self
    }

    /// Opens the object store, and connects to Temporal.
    ///
    /// # Errors
    /// If Temporal's settings are invalid, the server is unreachable, or the object store cannot be used.
    pub async fn connect(self) -> Result<Cluster, ClusterError> {
        let convert_error =
            |error| ClusterError::with_cause("Temporal's settings cannot be used", TaskError::new(error));
        let mut profile = load_client_config_profile(Default::default(), None).map_err(convert_error)?;
        profile.address = self.address.or(profile.address);
        let mut connection = ConnectionSettings {
            namespace: profile.namespace.clone().unwrap_or_else(|| "default".to_owned()),
            options: profile.try_into().map_err(convert_error)?,
            objects: Objects::open(&self.objects).map_err(|error| {
                ClusterError::with_cause(format!("the object store `{}` cannot be used", self.objects), error)
            })?,
        };
        // Messages are small, so compression costs the server more than it saves.
        connection.options.grpc_compression = GrpcCompression::None;
        let client = connection.connect_client().await?;
        let build_id = self.build_id.unwrap_or_else(|| build_id_from_current_exe().to_owned());
        Ok(Cluster { client, connection, build_id, tuning: self.tuning })
    }
}
