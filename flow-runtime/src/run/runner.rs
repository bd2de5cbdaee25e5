//! Limits and state that many runs share.

use std::fmt;
use std::sync::Arc;

use super::future::Run;
use super::launch::RunnerState;
use super::limits::{CommonSettings, common_setters};
use crate::define::Flow;

/// Starts runs that share its limits, its pools and its state. A clone is the same runner.
///
/// When runs compete for a resource, the one that started first gets it.
///
/// ```
/// use flow_runtime::{Runner, flow, task};
///
/// #[task(pools = [db])]
/// async fn query() -> u32 { 1 }
/// flow! { nightly { tasks: [query], pools: [db = 1] } }
///
/// # #[tokio::main] async fn main() -> Result<(), flow_runtime::RunError> {
/// let runner = Runner::builder().max_concurrency(8).build();
/// let first = runner.run(&nightly()).start()?;
/// let second = runner.run(&nightly()).start()?; // waits its turn for `db`
/// first.await?;
/// second.await?;
/// # Ok(()) }
/// ```
#[derive(Clone, Default)]
pub struct Runner {
    pub(crate) shared: Arc<RunnerState>,
}

impl Runner {
    /// Begins a runner with the machine's resources.
    pub fn builder() -> RunnerBuilder {
        RunnerBuilder::default()
    }

    /// A run of `flow`. Await it as it is, or configure it first.
    pub fn run(&self, flow: &Flow) -> Run {
        Run::new(flow.clone(), Some(self.shared.clone()))
    }
}

impl fmt::Debug for Runner {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Runner").finish_non_exhaustive()
    }
}

/// Configures a [`Runner`].
#[derive(Default)]
#[must_use = "call `.build()`"]
pub struct RunnerBuilder {
    settings: CommonSettings,
}

impl RunnerBuilder {
    common_setters!();

    fn get_settings_mut(&mut self) -> &mut CommonSettings {
        &mut self.settings
    }

    /// Makes the runner.
    pub fn build(self) -> Runner {
        Runner { shared: Arc::new(RunnerState { settings: self.settings, resources: Arc::default() }) }
    }
}
