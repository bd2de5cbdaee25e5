//! The cost of an edge.

use std::time::Duration;

/// The cost of an edge. The fields are converted to seconds and added to each path through the edge.
///
/// ```
/// use flow_runtime::{Flow, Weight};
///
/// let mut flow = Flow::builder();
/// let [light, heavy, last] = ["light", "heavy", "last"].map(|id| flow.task(id).run(async |()| Ok(())));
/// flow.edge(light, last).weighted_edge(heavy, last, Weight { data_size_mb: 500.0, ..Weight::default() });
/// assert_eq!(flow.build().unwrap().plan().unwrap().critical_path, ["heavy", "last"]);
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Weight {
    /// The data that the child takes from the parent.
    pub data_size_mb: f64,
    /// Urgency, counted in tasks of average length.
    pub priority: f64,
    /// The delay that the child tolerates.
    pub latency_tolerance: Duration,
}

impl Weight {
    /// The weight in seconds, given the bandwidth in MB/s and the flow's mean estimate in seconds.
    pub(crate) fn to_seconds(self, bandwidth: f64, mean_estimate: f64) -> f64 {
        self.data_size_mb / bandwidth + self.priority * mean_estimate - self.latency_tolerance.as_secs_f64()
    }

    pub(crate) fn is_valid(&self) -> bool {
        [self.data_size_mb, self.priority].iter().all(|part| part.is_finite() && *part >= 0.0)
    }
}
