//! `flow worker`

use clap::Args;

use crate::args::{ClusterArgs, ResourceArgs};
use crate::failure::Result;
use crate::session::Session;

#[derive(Args)]
#[command(mut_arg("temporal", |flag| flag.required(true)))]
pub struct WorkerArgs {
    #[command(flatten)]
    cluster: ClusterArgs,
    #[command(flatten)]
    resources: ResourceArgs,
}

impl WorkerArgs {
    #[cfg_attr(not(feature = "temporal"), expect(unused_variables))]
    pub fn run_worker(self, session: &Session<'_>) -> Result {
        cfg_select! {
            feature = "temporal" => crate::cluster::run_worker(session, self.cluster.into(), &self.resources.into()),
            _ => Err(flow_service::ServiceError::ClusterUnsupported.into()),
        }
    }
}
