//! Estimates a run's remaining time from its plan and from the measured durations of its tasks.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap};
use std::time::Duration;

use flow_runtime::Plan;

/// All times are in seconds.
pub struct Forecast {
    /// Sorted by descending rank.
    tasks: Vec<TaskEstimate>,
    indices: HashMap<String, usize>,
    /// The tasks that have not ended, and the sum of their durations.
    unfinished: BTreeSet<usize>,
    remaining_work: f64,
    /// The maximum number of concurrent tasks in the plan.
    parallelism: f64,
    /// Whether the plan gave every task the default duration of one second.
    has_no_estimates: bool,
    /// The planned and the measured total duration of the completed tasks.
    expected: f64,
    measured: f64,
}

struct TaskEstimate {
    duration: f64,
    rank: f64,
}

impl Forecast {
    pub fn new(plan: &Plan) -> Self {
        let mut steps: Vec<_> =
            plan.tasks.iter().flat_map(|task| [(task.start, 1), (task.end, -1)]).collect();
        steps.sort_unstable();
        let running = steps.iter().scan(0, |running, (_, step)| {
            *running += step;
            Some(*running)
        });
        let mut ranked: Vec<_> = plan.tasks.iter().collect();
        ranked.sort_by_key(|task| Reverse(task.rank));
        let tasks: Vec<_> = ranked
            .iter()
            .map(|task| TaskEstimate {
                duration: (task.end - task.start).as_secs_f64(),
                rank: task.rank.as_secs_f64(),
            })
            .collect();
        Self {
            indices: ranked.iter().map(|task| task.task_id.clone()).zip(0..).collect(),
            unfinished: (0..tasks.len()).collect(),
            remaining_work: tasks.iter().map(|task| task.duration).sum(),
            tasks,
            parallelism: running.fold(1, i32::max).into(),
            has_no_estimates: plan.tasks.iter().all(|task| task.end - task.start == Duration::from_secs(1)),
            expected: 0.0,
            measured: 0.0,
        }
    }

    pub fn count_ended(&self) -> usize {
        self.tasks.len() - self.unfinished.len()
    }

    pub fn set_ended(&mut self, task_id: &str, has_ended: bool) {
        let Some(&index) = self.indices.get(task_id) else { return };
        if has_ended && self.unfinished.remove(&index) {
            self.remaining_work -= self.tasks[index].duration;
        } else if !has_ended && self.unfinished.insert(index) {
            self.remaining_work += self.tasks[index].duration;
        }
    }

    pub fn record_duration(&mut self, task_id: &str, duration: Duration) {
        if let Some(&index) = self.indices.get(task_id) {
            self.expected += self.tasks[index].duration;
            self.measured += duration.as_secs_f64();
        }
    }

    /// The maximum of the longest remaining chain and `remaining_work / parallelism`. `elapsed` has
    /// the running tasks. `None` if there is neither an estimate nor a measurement.
    pub fn estimate_remaining<'a>(
        &self,
        elapsed: impl Iterator<Item = (&'a str, Duration)>,
    ) -> Option<Duration> {
        // The plan's estimates are weighted by the work that has not been measured yet.
        let prior_weight = if self.has_no_estimates { 0.0 } else { self.remaining_work };
        let slowdown = (self.measured + prior_weight) / (self.expected + prior_weight);
        let get_progress = |(id, elapsed): (&str, Duration)| {
            let &index = self.indices.get(id)?;
            Some((index, elapsed.as_secs_f64().min(self.tasks[index].duration * slowdown)))
        };
        let done: HashMap<usize, f64> = elapsed.filter_map(get_progress).collect();
        // Of the tasks that are not running, the first has the longest chain.
        let waiting =
            self.unfinished.iter().find(|index| !done.contains_key(index)).map(|index| (index, &0.0));
        let chains =
            done.iter().chain(waiting).map(|(&index, done)| self.tasks[index].rank * slowdown - done);
        let chain = chains.fold(0.0, f64::max);
        let work = self.remaining_work * slowdown - done.values().sum::<f64>();
        Duration::try_from_secs_f64(chain.max(work / self.parallelism)).ok().filter(|_| slowdown.is_finite())
    }
}

#[cfg(test)]
mod tests {
    use flow_runtime::{flow, task};

    use super::*;

    #[task(estimate = "10s")]
    async fn first() {}
    #[task(estimate = "30s", depends_on = [first])]
    async fn second() {}
    #[task(estimate = "20s")]
    async fn independent() {}
    #[task]
    async fn one() {}
    #[task]
    async fn other() {}
    flow! { known { tasks: [first, second, independent] } }
    flow! { unknown { tasks: [one, other] } }

    fn estimate_seconds(forecast: &Forecast, running: &str, seconds: u64) -> Option<u64> {
        forecast
            .estimate_remaining([(running, Duration::from_secs(seconds))].into_iter())
            .map(|time| time.as_secs())
    }

    #[test]
    fn the_estimate_is_the_longest_chain_or_the_total_work() {
        assert_eq!(estimate_seconds(&Forecast::new(&known().plan().unwrap()), "first", 4), Some(36));
        let narrow = Forecast::new(&known().run().max_concurrency(1).plan().unwrap());
        assert_eq!(estimate_seconds(&narrow, "first", 4), Some(56));
    }

    #[test]
    fn a_plan_without_estimates_needs_a_measurement() {
        let mut forecast = Forecast::new(&unknown().run().max_concurrency(1).plan().unwrap());
        assert_eq!(estimate_seconds(&forecast, "one", 4), None);
        forecast.record_duration("one", Duration::from_secs(60));
        forecast.set_ended("one", true);
        assert_eq!((estimate_seconds(&forecast, "other", 15), forecast.count_ended()), (Some(45), 1));
    }
}
