//! Drives the scheduler on simulated time.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::sync::Arc;

use super::job::{JobKind, Outcome};
use super::state::{Scheduler, Settings};
use crate::graph::Graph;
use crate::model::time::{Nanos, to_nanos};
use crate::model::{RunStatus, TaskIndex};

/// Simulates a run in which every attempt completes after `get_seconds` of its node (or just within its
/// time limit), every condition is true and every list has one item.
pub fn simulate_run(
    graph: &Arc<Graph>,
    settings: Settings,
    get_seconds: impl Fn(TaskIndex) -> f64,
) -> Scheduler {
    let mut scheduler = Scheduler::new(graph.clone(), settings);
    scheduler.is_simulated = true;
    scheduler.start();
    let mut started_jobs = Vec::new();
    // End time and index in `started_jobs`, so simultaneous attempts end in start order.
    let mut running = BinaryHeap::new();
    while scheduler.get_status() == RunStatus::Running {
        if let Some(job) = scheduler.poll_job() {
            let policy = graph.get_policy(job.node);
            match job.kind {
                JobKind::Attempt => {
                    let limits =
                        policy.timeout.into_iter().chain(policy.deadline).map(|limit| to_nanos(limit) - 1);
                    let duration = limits.fold((get_seconds(job.node) * 1e9).round() as Nanos, Nanos::min);
                    running
                        .push(Reverse((scheduler.get_time().saturating_add(duration), started_jobs.len())));
                    started_jobs.push(job);
                }
                JobKind::Evaluate if policy.for_each => _ = scheduler.handle_outcome(job, Outcome::Items(1)),
                _ => _ = scheduler.handle_outcome(job, Outcome::Done),
            }
            continue;
        }
        match running.peek() {
            Some(&Reverse((end_time, index))) if end_time <= scheduler.get_next_timer() => {
                running.pop();
                scheduler.handle_time(end_time);
                scheduler.handle_outcome(started_jobs[index], Outcome::Done);
            }
            _ => scheduler.handle_time(scheduler.get_next_timer()),
        }
        scheduler.effects.clear();
    }
    scheduler
}
