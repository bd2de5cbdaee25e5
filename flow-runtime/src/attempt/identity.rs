//! The run id, trace id and start time of a run.

use std::hash::{BuildHasher, RandomState};
use std::sync::OnceLock;
use std::time::SystemTime;

/// The ids are formatted on first use, which most short runs never reach.
#[derive(Clone)]
#[allow(missing_docs)]
pub struct RunIdentity {
    pub started_at: SystemTime,
    pub trace: u128,
    trace_id: OnceLock<String>,
    run_id: OnceLock<String>,
}

#[allow(missing_docs)]
impl RunIdentity {
    /// A run that starts now, with a random trace id.
    pub fn generate(run_id: Option<String>) -> Self {
        let started_at = SystemTime::now();
        // The standard library seeds each `RandomState` from the operating system.
        let random = RandomState::new();
        let trace = u128::from(random.hash_one(started_at)) << 64 | u128::from(random.hash_one(()));
        Self::new(run_id, trace, started_at)
    }

    pub fn new(run_id: Option<String>, trace: u128, started_at: SystemTime) -> Self {
        let run_id = run_id.map_or_else(OnceLock::new, OnceLock::from);
        Self { started_at, trace, trace_id: OnceLock::new(), run_id }
    }

    pub fn trace_id(&self) -> &str {
        self.trace_id.get_or_init(|| format!("{:032x}", self.trace))
    }

    /// By default `20270102-153000-1a2b3c4d`: the start in UTC, and the end of the trace id.
    pub fn run_id(&self) -> &str {
        self.run_id.get_or_init(|| {
            let time = humantime::format_rfc3339_seconds(self.started_at).to_string();
            format!("{}-{:08x}", time.replace(['-', ':', 'Z'], "").replace('T', "-"), self.trace as u32)
        })
    }
}

/// A default run id, for a caller that needs it before the run starts.
pub fn generate_run_id() -> String {
    RunIdentity::generate(None).run_id().to_owned()
}
