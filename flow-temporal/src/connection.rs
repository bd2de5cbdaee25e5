//! Creates Temporal clients.

use flow_runtime::{BoxError, TaskError};
use temporalio_client::{Client, ClientOptions, Connection, ConnectionOptions};
use temporalio_common::data_converters::{DataConverter, DefaultFailureConverter, PayloadConverter};

use crate::error::ClusterError;
use crate::objects::Objects;

#[derive(Clone)]
pub struct ConnectionSettings {
    pub options: ConnectionOptions,
    pub namespace: String,
    pub objects: Objects,
}

impl ConnectionSettings {
    pub async fn connect_client(&self) -> Result<Client, ClusterError> {
        let converter = DataConverter::new(
            PayloadConverter::default(),
            DefaultFailureConverter::default(),
            self.objects.clone(),
        );
        let options = ClientOptions::new(self.namespace.clone()).data_converter(converter).build();
        let client = async { Ok(Client::new(Connection::connect(self.options.clone()).await?, options)?) };
        client.await.map_err(|error: BoxError| {
            // Each error of the transport repeats its causes.
            let error = TaskError::from(error);
            let cause = error.chain().last().unwrap_or_default();
            ClusterError::with_cause(format!("Temporal cannot be reached at {}", self.options.target), cause)
        })
    }
}
