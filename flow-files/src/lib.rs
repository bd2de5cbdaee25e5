//! Task flows from JSON and YAML files, and their shell, HTTP and Docker tasks.
//!
//! A file becomes an ordinary [`Flow`](flow_runtime::Flow), with the same checks, order and journal.
//!
//! ```
//! # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! # let directory = tempfile::tempdir()?;
//! # let path = directory.path().join("greet.yaml");
//! std::fs::write(&path, r#"
//! params: { who: world }
//! tasks:
//!   - { id: greet, command: [echo, "hello ${{ params.who }}"], output: text }
//! "#)?;
//!
//! let file = flow_files::load(&path)?;
//! let logs = flow_files::RunFolder::new(directory.path().join("run"));
//! let report = file.flow.run().params(file.params).state(logs).await?;
//! assert_eq!(report.output_by_id("greet"), Some(&serde_json::json!("hello world")));
//! # Ok(()) }
//! ```
//!
//! [`Shell`], [`Http`] and [`Docker`] are tasks for flows that are written in Rust. [`log_layer`] gives Rust tasks logs.

#[cfg(not(unix))]
compile_error!("flow-files needs the process groups and signals of Unix");

mod digest;
mod error;
mod expr;
mod load;
mod logging;
mod process;
mod run_directory;
mod secrets;
mod tasks;

pub use error::{LoadError, Problem};
pub use expr::{Text, TextError};
#[doc(hidden)]
pub use load::{FileParam, load_exact, load_params};
pub use load::{FlowFile, load, schema};
#[doc(hidden)]
pub use logging::create_log_subscriber;
pub use logging::log_layer;
pub use process::{Background, kill_all};
pub use run_directory::{RunFolder, Stream};
pub use tasks::{Docker, Http, Output, Shell};
