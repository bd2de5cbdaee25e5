//! What a run would do, found by driving the real scheduler on simulated time.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use serde::Serialize;

use crate::graph::{Estimates, Graph, Ranks};
use crate::model::time::{format_short_duration, serialize_seconds};
use crate::model::{TaskIndex, TaskStatus};
use crate::scheduler::{Settings, simulate_run};

/// A simulated run, in which every task takes its estimate and completes, every condition holds and
/// every list has one item. If no task has an estimate, each takes one second.
///
/// ```
/// use std::time::Duration;
/// use flow_runtime::{flow, task};
///
/// #[task(estimate = "10s")]
/// async fn slow() {}
/// #[task(estimate = "4s")]
/// async fn quick() {}
/// flow! { nightly { tasks: [quick, slow] } }
///
/// let plan = nightly().run().max_concurrency(1).plan()?;
/// assert_eq!(plan.makespan, Duration::from_secs(14));
/// assert_eq!(plan.critical_path, ["slow"]);
/// assert_eq!(plan.tasks[0].slack, Duration::from_secs(6));
/// # Ok::<(), flow_runtime::RunError>(())
/// ```
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Plan {
    /// How long the whole run takes.
    #[serde(rename = "makespan_s", serialize_with = "serialize_seconds")]
    pub makespan: Duration,
    /// The heaviest chain of dependencies, counting estimates and edge weights.
    pub critical_path: Vec<String>,
    /// The tasks that run, in the order of declaration.
    pub tasks: Vec<PlannedTask>,
}

/// One task in a [`Plan`]. Times count from the start of the run.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct PlannedTask {
    /// The task.
    pub task_id: String,
    /// When it starts.
    #[serde(rename = "start_s", serialize_with = "serialize_seconds")]
    pub start: Duration,
    /// When it ends.
    #[serde(rename = "end_s", serialize_with = "serialize_seconds")]
    pub end: Duration,
    /// The weight of the heaviest path from its start to the end of the flow.
    #[serde(rename = "rank_s", serialize_with = "serialize_seconds")]
    pub rank: Duration,
    /// How much longer it could take before it lengthened the critical path.
    #[serde(rename = "slack_s", serialize_with = "serialize_seconds")]
    pub slack: Duration,
}

impl Plan {
    pub(super) fn simulate(graph: &Arc<Graph>, estimates: &Estimates, settings: Settings) -> Self {
        let selection = settings.selection.clone();
        let run = simulate_run(graph, settings, |node| estimates.get_seconds(node));
        let log = &run.log;
        let mut intervals = vec![None; graph.nodes.len()];
        for entry in log.entries.iter().filter(|entry| run.get_task_unit(entry.unit) == entry.unit) {
            let time = Duration::from_nanos(entry.at);
            let interval = &mut intervals[run.get_node_index(entry.unit)];
            *interval = match entry.status {
                TaskStatus::Running => Some((time, time)),
                _ => interval.map(|(start, _)| (start, time)),
            };
        }
        let ranks = Ranks::new(graph, estimates);
        let slacks = ranks.compute_slack(graph, estimates);
        let to_duration = |seconds: f64| Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX);
        let describe_task = |node: TaskIndex| {
            let (start, end) = intervals[node]?;
            let rank = to_duration(ranks.rank[node]);
            let slack = to_duration(slacks[node]);
            Some(PlannedTask { task_id: graph.get_id(node).to_owned(), start, end, rank, slack })
        };
        let mut critical_path = ranks.find_critical_path(graph);
        critical_path.retain(|&node| selection.as_ref().is_none_or(|selection| selection.contains(node)));
        Self {
            makespan: Duration::from_nanos(log.entries.get_latest_time()),
            critical_path: critical_path.into_iter().map(|node| graph.get_id(node).to_owned()).collect(),
            tasks: graph.iter_nodes().filter_map(describe_task).collect(),
        }
    }
}

impl fmt::Display for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut tasks: Vec<&PlannedTask> = self.tasks.iter().collect();
        tasks.sort_by_key(|task| task.start);
        writeln!(f, "{:>10} {:>10} {:>10}  task", "start", "end", "slack")?;
        for task in tasks {
            let [start, end, slack] = [task.start, task.end, task.slack].map(format_short_duration);
            writeln!(f, "{start:>10} {end:>10} {slack:>10}  {}", task.task_id)?;
        }
        write!(
            f,
            "makespan: {}\ncritical path: {}",
            format_short_duration(self.makespan),
            self.critical_path.join(" -> ")
        )
    }
}
