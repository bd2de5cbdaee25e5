//! Runs flows on several machines, through [Temporal](https://temporal.io). No task changes.
//!
//! The same binary is a [`Worker`] on each machine, and submits runs through a [`Cluster`].
//!
//! ```no_run
//! use flow_runtime::{flow, task};
//! use flow_temporal::{Cluster, ClusterError};
//!
//! #[task]
//! async fn load() -> u64 { 42 }
//! flow! { nightly { tasks: [load] } }
//!
//! #[tokio::main]
//! async fn main() -> Result<(), ClusterError> {
//!     let cluster = Cluster::builder("/mnt/shared/flow").address("127.0.0.1:7233").connect().await?;
//!     if std::env::args().any(|argument| argument == "worker") {
//!         return cluster.worker().flow(nightly()).run_until(std::future::pending()).await;
//!     }
//!     let report = cluster.submit(nightly().run()).await?.wait().await?;
//!     assert_eq!(report.output::<load>(), Some(&42));
//!     Ok(())
//! }
//! ```
//!
//! An attempt whose worker is lost runs again, even with `retries = 0`. So a task runs **at least
//! once**: use [`Context::idempotency_key`](flow_runtime::Context::idempotency_key) to make its
//! effects safe to repeat.

mod builder;
mod cluster;
mod connection;
mod driver;
mod error;
mod fingerprint;
mod host;
mod job;
mod messages;
mod objects;
mod record;
mod report;
mod spec;
mod submission;
mod worker;
mod workflow;

pub use builder::ClusterBuilder;
pub use cluster::Cluster;
pub use error::ClusterError;
pub use submission::Submitted;
pub use worker::Worker;
