//! The operations on flows and their runs, for a front end such as the `flow` command line.
//! They print nothing: results, warnings and errors are returned.
//!
//! ```
//! use flow_runtime::{RunStatus, flow, task};
//! use flow_service::{FlowSource, RunConfig, Service, Settings, StartOptions};
//!
//! #[task]
//! async fn load() -> u64 { 42 }
//! flow! { nightly { tasks: [load] } }
//!
//! # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! # let directory = tempfile::tempdir()?;
//! let service = Service::new(directory.path(), flow_store::Options::default());
//! let config = RunConfig::new(FlowSource::Flow("nightly".into()), Settings::default());
//! let prepared = service.prepare_run(config, Some("monday".into()))?;
//! let mut active = prepared.start(prepared.loaded.create_run(), &StartOptions::default()).await?;
//! assert_eq!(active.wait_for_report(|| ()).await?.status(), RunStatus::Completed);
//! assert_eq!(service.list_runs(flow_store::Query::default(), None)?.runs[0].run.run_id, "monday");
//! # Ok(()) }
//! ```

mod approvals;
mod cache;
mod cancel;
mod cancel_fifo;
mod cluster;
mod config;
mod document;
mod dry_run;
mod error;
mod history;
mod inspect;
mod latest;
mod location;
mod logs;
pub mod record;
mod registry;
mod report;
mod service;
mod start;
mod watch;

pub use approvals::{DecisionReport, list_awaiting_units};
pub use cluster::address::ClusterAddress;
pub use config::run_config::{LoadedFlow, RunConfig};
pub use config::settings::{FileParam, Limits, Selection, Settings};
pub use config::source::FlowSource;
pub use document::params::{MASK, get_shown_params};
pub use document::run::{Omitted, OutputDetail, RunDocument};
pub use document::run_list::{ListedRun, RunList, RunParams};
pub use dry_run::PreparedDryRun;
pub use error::ServiceError;
pub use inspect::{CheckReport, FlowGraph, GraphFormat};
pub use latest::{LATEST, ResolvedRunId};
pub use location::RunLocation;
pub use logs::{LOG_STREAMS, LogExcerpt, LogFile, LogFilter};
pub use registry::FlowRegistry;
pub use service::{DEFAULT_STORE, Service};
pub use start::{ActiveRun, PreparedRun, StartOptions};
