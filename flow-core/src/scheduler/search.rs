//! Searches for an order with a shorter makespan than rank order, under resource limits.
//!
//! Ranks ignore resource contention, so the search simulates the reversed graph, starting with the
//! tasks that ended last. That schedules each task as late as the limits allow, and the time from the
//! task's start to the end of the run becomes its new weight.
//!
//! The result depends only on the graph, the estimates and the limits. The budget is counted in
//! simulations, not read from a clock, so a plan and its run find the same order.

use std::sync::Arc;

use super::attempt::hash_to_fraction;
use super::order::Order;
use super::resources::{CORES, get_demand, iter_resources};
use super::simulate::simulate_run;
use super::state::Settings;
use crate::graph::{Estimates, Graph, Ranks};
use crate::model::time::NEVER;
use crate::model::{ResourceIndex, RunStatus, TaskIndex, TaskStatus};

/// The time budget: this fraction of the estimated makespan, up to `MAX_SECONDS`.
const BUDGET_FRACTION: f64 = 0.001;
const MAX_SECONDS: f64 = 0.1;
/// The number of simulations needed to find and verify one order.
const MIN_SIMULATIONS: usize = 4 + 2 * SAMPLE_COUNT as usize;

/// Passes converge quickly, so the search restarts from estimates perturbed by up to `PERTURBATION`.
const START_COUNT: u64 = 8;
const PERTURBATION: f64 = 0.5;
const PASS_COUNT: usize = 3;
/// A makespan is an improvement if it is below this fraction of the best so far.
const MIN_IMPROVEMENT_RATIO: f64 = 0.998;
/// An order is verified in this many simulations, with estimates off by up to `ESTIMATE_ERROR`.
const SAMPLE_COUNT: u64 = 6;
const ESTIMATE_ERROR: f64 = 0.2;

/// Returns whether `find_best_order` could improve on rank order. The cost is independent of the node count.
pub fn is_searchable(graph: &Graph, limits: &[u64]) -> bool {
    limits.iter().any(|&limit| limit != u64::MAX)
        && count_simulations(MAX_SECONDS, graph, limits) >= MIN_SIMULATIONS
}

/// Returns the best order found. The fallback is `settings.order`, which must be the order of `ranks`.
pub fn find_best_order(
    graph: &Arc<Graph>,
    estimates: &Estimates,
    ranks: &Ranks,
    settings: &Settings,
) -> Arc<Order> {
    let longest_path = ranks.rank.iter().copied().fold(0.0, f64::max);
    let makespan = longest_path.max(compute_resource_bound(graph, &settings.limits, estimates));
    let simulations = count_simulations(MAX_SECONDS.min(BUDGET_FRACTION * makespan), graph, &settings.limits);
    let mut search = Search { graph, estimates, ranks, settings, simulations, best: settings.order.clone() };
    if simulations >= MIN_SIMULATIONS {
        search.improve_order();
    }
    search.best
}

/// Estimates how many times a release build can order and simulate `graph` in `seconds`.
fn count_simulations(seconds: f64, graph: &Graph, limits: &[u64]) -> usize {
    let tasks = graph.nodes.len();
    let edges = graph.parents.items.len();
    let resources = limits[CORES.to_usize()..].iter().filter(|&&limit| limit != u64::MAX).count();
    let nanos = 2_000 + 200 * tasks + 5 * edges + graph.options.len() * (100 + 200 * resources);
    (seconds * 1e9) as usize / nanos
}

/// Returns a lower bound of the makespan: the busy time of the most contended resource.
fn compute_resource_bound(graph: &Graph, limits: &[u64], estimates: &Estimates) -> f64 {
    let busy_time = |resource: ResourceIndex| {
        let limit = limits[resource].max(1);
        let fraction =
            |node| get_demand(graph, graph.get_options(node), resource).min(limit) as f64 / limit as f64;
        graph.iter_nodes().map(|node| fraction(node) * estimates.get_seconds(node)).sum()
    };
    iter_resources(graph).filter(|&resource| limits[resource] != u64::MAX).map(busy_time).fold(0.0, f64::max)
}

/// Each method returns `None` once the budget is exhausted.
struct Search<'a> {
    graph: &'a Arc<Graph>,
    estimates: &'a Estimates,
    ranks: &'a Ranks,
    settings: &'a Settings,
    /// The remaining budget.
    simulations: usize,
    best: Arc<Order>,
}

/// The result of one simulation, in seconds.
struct Trial {
    /// Infinite if the run did not complete, so that a timeout never counts as an improvement.
    makespan: f64,
    /// By node. Infinite for a node that never ran, which puts it first in the reversed run.
    end_times: Vec<f64>,
}

impl Search<'_> {
    fn improve_order(&mut self) -> Option<()> {
        let Self { graph, estimates, ranks, settings: Settings { limits, order: by_rank, .. }, .. } = *self;

        let unlimited = self.run_trial(graph, by_rank, &vec![u64::MAX; limits.len()], estimates)?;
        let mut trial = self.run_trial(graph, by_rank, limits, estimates)?;
        let runs = |node: TaskIndex| unlimited.end_times[node].is_finite();
        let work = estimates.scale_by(|node| f64::from(runs(node)));
        let bound = unlimited.makespan.max(compute_resource_bound(graph, limits, &work));
        let mut target = MIN_IMPROVEMENT_RATIO * trial.makespan;
        if target <= bound {
            return Some(());
        }

        let perturbed_by_rank = self.sum_perturbed_makespans(by_rank)?;
        let reversed = Arc::new(graph.build_reversed(runs));
        let no_priorities = vec![0; graph.nodes.len()];
        for start in 0..START_COUNT {
            if start > 0 {
                let perturbed_ranks =
                    Ranks::new(graph, &self.perturb_estimates(PERTURBATION, SAMPLE_COUNT + start));
                trial = self.run_trial(graph, &self.build_order(&perturbed_ranks.rank), limits, estimates)?;
            }
            for _ in 0..PASS_COUNT {
                let last_first =
                    Order::from_weights(&reversed, &no_priorities, &trial.end_times, limits[CORES]);
                let packed = self.run_trial(&reversed, &Arc::new(last_first), limits, &work)?.end_times;
                // A tight schedule is sensitive to estimate errors, so also try a blend with the ranks.
                let blended = ranks.rank.iter().zip(&packed).map(|(rank, packed)| rank + packed / 4.0);
                for order in [self.build_order(&blended.collect::<Vec<_>>()), self.build_order(&packed)] {
                    trial = self.run_trial(graph, &order, limits, estimates)?;
                    if trial.makespan < target && self.sum_perturbed_makespans(&order)? <= perturbed_by_rank {
                        self.best = order;
                        target = MIN_IMPROVEMENT_RATIO * trial.makespan;
                    }
                    if target <= bound {
                        return Some(());
                    }
                }
            }
        }
        Some(())
    }

    fn build_order(&self, weights: &[f64]) -> Arc<Order> {
        Arc::new(Order::from_weights(self.graph, &self.ranks.inherited, weights, self.settings.limits[CORES]))
    }

    /// Scales each estimate by up to `fraction`, by a factor that depends only on `seed` and the node.
    fn perturb_estimates(&self, fraction: f64, seed: u64) -> Estimates {
        self.estimates.scale_by(|node| 1.0 + fraction * (2.0 * hash_to_fraction(seed, node.0.into()) - 1.0))
    }

    /// Sums the makespans of `order` under perturbed estimates, which are the same for every order.
    fn sum_perturbed_makespans(&mut self, order: &Arc<Order>) -> Option<f64> {
        let Self { graph, settings: Settings { limits, .. }, .. } = *self;
        (0..SAMPLE_COUNT).try_fold(0.0, |sum, seed| {
            let estimates = self.perturb_estimates(ESTIMATE_ERROR, seed);
            Some(sum + self.run_trial(graph, order, limits, &estimates)?.makespan)
        })
    }

    fn run_trial(
        &mut self,
        graph: &Arc<Graph>,
        order: &Arc<Order>,
        limits: &[u64],
        durations: &Estimates,
    ) -> Option<Trial> {
        self.simulations = self.simulations.checked_sub(1)?;
        let settings = Settings {
            order: order.clone(),
            limits: limits.to_vec(),
            // In the reversed graph, an unselected task would cause its ancestors to be skipped.
            selection: self.settings.selection.clone().filter(|_| Arc::ptr_eq(graph, self.graph)),
            deadline: NEVER,
            fail_fast: false,
            seed: 0,
        };
        let run = simulate_run(graph, settings, |node| durations.get_seconds(node));
        let mut end_times = vec![f64::INFINITY; graph.nodes.len()];
        for entry in run.log.entries.iter().filter(|entry| entry.status == TaskStatus::Completed) {
            end_times[run.locate_unit(entry.unit).0] = entry.at as f64 / 1e9;
        }
        let completed = run.get_status() == RunStatus::Completed;
        Some(Trial {
            makespan: if completed { run.get_time() as f64 / 1e9 } else { f64::INFINITY },
            end_times,
        })
    }
}
