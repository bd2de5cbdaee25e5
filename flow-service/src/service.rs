//! Opens the store that the operations use.

use std::io;
use std::path::PathBuf;

use flow_files::RunFolder;
use flow_store::{Options, Store};

use crate::error::{Result, ServiceError};
use crate::registry::FlowRegistry;

/// The default store directory, relative to the working directory.
pub const DEFAULT_STORE: &str = ".flow";

/// The operations on one store. They block, so async code calls them in `spawn_blocking`.
#[derive(Clone, Debug)]
pub struct Service {
    /// The store's directory, which is created by the first run.
    pub store_path: PathBuf,
    /// The flows that can be run by name.
    pub flows: FlowRegistry,
    store_options: Options,
    /// Whether the store is opened without creating or changing any file.
    is_read_only: bool,
}

impl Service {
    /// Does not open or create the store.
    pub fn new(store_path: impl Into<PathBuf>, store_options: Options) -> Self {
        Self {
            store_path: store_path.into(),
            flows: FlowRegistry::default(),
            store_options,
            is_read_only: false,
        }
    }

    pub(crate) fn to_read_only(&self) -> Self {
        Self { is_read_only: true, ..self.clone() }
    }

    pub(crate) fn open_or_create_store(&self) -> Result<Store> {
        let open = if self.is_read_only { Store::open_read_only } else { Store::open_with };
        Ok(open(&self.store_path, self.store_options)?)
    }

    pub(crate) fn open_existing_store(&self) -> Result<Option<Store>> {
        Store::exists(&self.store_path).then(|| self.open_or_create_store()).transpose()
    }

    /// Fails with an error that names `run_id` if the store does not exist.
    pub(crate) fn open_store_for_run(&self, run_id: &str) -> Result<Store> {
        let path = self.store_path.clone();
        self.open_existing_store()?.ok_or_else(|| ServiceError::MissingStore { run_id: run_id.into(), path })
    }
}

/// Stops the processes and containers that outlived the run's owner. The caller must hold the run's lock.
pub fn stop_orphans(store: &Store, run_id: &str) -> io::Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    runtime.block_on(RunFolder::new(store.run_folder(run_id)).stop_survivors())
}
