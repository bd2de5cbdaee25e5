//! Resource indices, and the usage of each resource by running attempts.

use crate::graph::{Graph, Options};
use crate::model::ResourceIndex;

/// The resource index of concurrency slots. Every attempt holds one.
pub const SLOTS: ResourceIndex = ResourceIndex(0);
/// The resource index of CPU cores.
pub const CORES: ResourceIndex = ResourceIndex(1);
/// The resource index of memory, in megabytes.
pub const MEMORY: ResourceIndex = ResourceIndex(2);
/// The resource index of the first of `Graph::pools`. The other pools follow.
pub const POOLS: ResourceIndex = ResourceIndex(3);

/// Returns the name and size of `resource`, if `resource` is a pool.
pub fn find_pool(graph: &Graph, resource: ResourceIndex) -> Option<&(String, u32)> {
    graph.pools.get(resource.0.checked_sub(POOLS.0)? as usize)
}

/// Returns the name of the pool `resource`, or an empty name for slots, cores and memory.
pub fn get_pool_name(graph: &Graph, resource: ResourceIndex) -> &str {
    find_pool(graph, resource).map_or("", |(name, _)| name)
}

/// Returns every resource of `graph`, in index order.
pub fn iter_resources(graph: &Graph) -> impl ExactSizeIterator<Item = ResourceIndex> + use<> {
    ResourceIndex::iter_range(0..POOLS.0 + graph.pools.len() as u32)
}

/// Returns the amount of `resource` that a task with `options` requests.
pub fn get_demand(graph: &Graph, options: &Options, resource: ResourceIndex) -> u64 {
    match resource {
        SLOTS => u64::from(options.nested_stage.is_none()),
        CORES => u64::from(options.policy.get_cores()),
        MEMORY => options.policy.memory_mb,
        pool => {
            let requests = options.pools.iter().filter(|(name, _)| *name == get_pool_name(graph, pool));
            requests.map(|(_, amount)| u64::from(*amount)).sum()
        }
    }
}

#[derive(Default)]
pub(super) struct Resources {
    /// By resource index.
    pub limits: Vec<u64>,
    /// Separate from `usage`, because every attempt updates it.
    pub used_slots: u64,
    /// By resource index. Empty if no task requests more than a slot.
    pub usage: Vec<u64>,
    /// Scratch buffer: the amount available to the next task, by dimension of the `Order`.
    pub available: Vec<u64>,
    /// Whether ready tasks last waited for a slot.
    pub lacked_slots: bool,
    /// The value of `available` when ready tasks last waited for another resource.
    pub available_when_blocked: Vec<u64>,
}

impl Resources {
    pub fn new(limits: Vec<u64>, uses_resources: bool) -> Self {
        Self { usage: vec![0; if uses_resources { limits.len() } else { 0 }], limits, ..Self::default() }
    }

    #[inline]
    pub fn get_usage(&self, resource: ResourceIndex) -> u64 {
        if resource == SLOTS {
            self.used_slots
        } else {
            self.usage.get(resource.to_usize()).copied().unwrap_or(0)
        }
    }

    #[inline]
    pub fn get_remaining(&self, resource: ResourceIndex) -> u64 {
        self.limits[resource].saturating_sub(self.get_usage(resource))
    }

    pub fn is_unused(&self) -> bool {
        self.used_slots == 0 && self.usage.iter().all(|&amount| amount == 0)
    }
}
