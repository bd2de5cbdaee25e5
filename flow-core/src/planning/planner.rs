//! Resolves the limits of a run, and chooses the order of its tasks.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::plan::Plan;
use super::refusal::Refusal;
use crate::graph::{DEFAULT_BANDWIDTH, Estimates, Graph, Ranks, Selection};
use crate::model::time::NEVER;
use crate::model::{ResourceIndex, TaskIndex};
use crate::scheduler::{
    CORES, MEMORY, Order, POOLS, SLOTS, Settings, find_best_order, find_pool, get_demand, get_pool_name,
    is_searchable, iter_resources,
};

/// The limits that the caller set on a run or a runner.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Limits {
    /// Slots, cores and memory, indexed by resource.
    pub machine: [Option<u64>; POOLS.to_usize()],
    /// Pool sizes by name. The last entry for a name applies.
    pub pools: Vec<(String, u32)>,
    /// In MB/s.
    pub bandwidth: Option<f64>,
}

impl Limits {
    fn get_limit(&self, graph: &Graph, resource: ResourceIndex) -> Option<u64> {
        let Some((pool, _)) = find_pool(graph, resource) else { return self.machine[resource] };
        self.pools.iter().rfind(|(name, _)| name == pool).map(|&(_, size)| size.into())
    }
}

/// The limits of a run in which every selected task fits.
pub struct RunLimits {
    /// Each resource that the run's runner limits, with the runner's capacity.
    pub shared_capacities: Vec<(ResourceIndex, u64)>,
    /// The amount of each resource that the run may hold.
    pub amounts: Vec<u64>,
    /// One message for each request that was reduced.
    pub warnings: Vec<String>,
}

/// A flow's graph with the limits that were set for one run.
pub struct Planner<'a> {
    /// The flow's graph.
    pub graph: &'a Arc<Graph>,
    /// The order of a run without measured durations, selection or reduced requests.
    pub default_order: &'a Arc<Order>,
    /// `None` selects every task.
    pub selection: Option<&'a Arc<Selection>>,
    /// The run's own limits.
    pub limits: &'a Limits,
    /// The limits of the run's runner, if it has one.
    pub runner_limits: Option<&'a Limits>,
}

impl Planner<'_> {
    /// `get_machine_capacity` supplies the slots, cores or memory where no limit was set.
    pub fn resolve_limits(
        &self,
        get_machine_capacity: fn(ResourceIndex) -> u64,
    ) -> Result<RunLimits, Refusal> {
        let graph = self.graph;
        let is_declared = |name: &String| graph.pools.iter().any(|(declared, _)| declared == name);
        if let Some((pool, _)) = self.limits.pools.iter().find(|(name, _)| !is_declared(name)) {
            return Err(Refusal::UnknownPool { flow: graph.name.clone(), pool: pool.clone() });
        }
        if self.get_bandwidth().is_nan() || self.get_bandwidth() <= 0.0 {
            return Err(Refusal::InvalidBandwidth);
        }
        let amounts = vec![u64::MAX; iter_resources(graph).len()];
        let mut resolved = RunLimits { shared_capacities: Vec::new(), amounts, warnings: Vec::new() };
        for resource in iter_resources(graph) {
            let max_request = if resource == SLOTS { 1 } else { self.default_order.get_max_demand(resource) };
            if max_request == 0 {
                continue;
            }
            let pool = find_pool(graph, resource);
            let own_limit = self.limits.get_limit(graph, resource);
            let capacity = self.runner_limits.map_or(own_limit, |limits| limits.get_limit(graph, resource));
            // A run may enlarge a pool that its runner does not size.
            let capacity =
                capacity.or_else(|| pool.map(|&(_, size)| own_limit.unwrap_or(0).max(size.into())));
            let capacity = capacity.unwrap_or_else(|| get_machine_capacity(resource));
            let limit = own_limit.map_or(capacity, |limit| limit.min(capacity));
            resolved.amounts[resource] = limit;
            if self.runner_limits.is_some() && capacity != u64::MAX {
                resolved.shared_capacities.push((resource, capacity));
            }
            if limit > 1
                && let Some((name, 1)) = pool
                && graph
                    .options
                    .iter()
                    .any(|task| !task.writes.is_empty() && get_demand(graph, task, resource) > 0)
            {
                return Err(Refusal::ExclusivePool { pool: name.clone() });
            }
            if max_request > limit
                && let Some(refusal) = self.find_excess_request(resource, limit)
            {
                if resource != CORES || limit == 0 {
                    return Err(refusal);
                }
                resolved
                    .warnings
                    .push(format!("{refusal}: it runs with {limit}, as does any task that asks for more"));
            }
        }
        Ok(resolved)
    }

    fn find_excess_request(&self, resource: ResourceIndex, limit: u64) -> Option<Refusal> {
        let graph = self.graph;
        let (node, amount) = graph
            .iter_nodes()
            .filter(|&node| self.selection.is_none_or(|selection| selection.contains(node)))
            .map(|node| (node, get_demand(graph, graph.get_options(node), resource)))
            .find(|&(_, amount)| amount > limit)?;
        let request = match resource {
            SLOTS => format!("{amount} of `max_concurrency`"),
            CORES => format!("{amount} cores"),
            MEMORY => format!("{amount} MB of memory"),
            pool => format!("{amount} of the pool `{}`", get_pool_name(graph, pool)),
        };
        Some(Refusal::ExcessRequest { task_id: graph.get_id(node).to_owned(), request, limit })
    }

    fn get_bandwidth(&self) -> f64 {
        self.limits.bandwidth.or_else(|| self.runner_limits?.bandwidth).unwrap_or(DEFAULT_BANDWIDTH)
    }

    fn create_estimates(&self, measured_seconds: &[(TaskIndex, f64)]) -> Estimates {
        Estimates::new(self.graph, measured_seconds, self.get_bandwidth())
            .restrict_to(self.selection.map(Arc::as_ref))
    }

    /// The scheduler's settings, without a deadline, `fail_fast` or a seed.
    pub fn create_settings(&self, limits: Vec<u64>, measured_seconds: &[(TaskIndex, f64)]) -> Settings {
        let graph = self.graph;
        let needs_own_order = self.default_order.get_max_demand(CORES) > limits[CORES]
            || !measured_seconds.is_empty()
            || self.selection.is_some()
            || self.get_bandwidth() != DEFAULT_BANDWIDTH;
        let has_estimates = !graph.estimates.is_empty() || !measured_seconds.is_empty();
        let needs_search = has_estimates && is_searchable(graph, &limits);
        let order = self.default_order.clone();
        let selection = self.selection.cloned();
        let mut settings = Settings { order, selection, limits, fail_fast: false, deadline: NEVER, seed: 0 };
        if needs_own_order || needs_search {
            let estimates = self.create_estimates(measured_seconds);
            let ranks = Ranks::new(graph, &estimates);
            if needs_own_order {
                settings.order = Arc::new(Order::new(graph, &ranks, settings.limits[CORES]));
            }
            if needs_search {
                settings.order = find_best_order(graph, &estimates, &ranks, &settings);
            }
        }
        settings
    }

    /// Simulates the run.
    pub fn create_plan(&self, limits: Vec<u64>, measured_seconds: &[(TaskIndex, f64)]) -> Plan {
        let settings = self.create_settings(limits, measured_seconds);
        Plan::simulate(self.graph, &self.create_estimates(measured_seconds), settings)
    }
}
