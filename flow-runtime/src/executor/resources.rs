//! The resources that the runs of one `Runner` share.
//!
//! Each scheduler knows only its own limits. Before a scheduler is queried, its limits are set to what the
//! other runs leave; afterwards its usage is recorded. A run that lacks a resource reserves it against
//! later runs.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::task::Waker;

use flow_core::graph::Graph;
use flow_core::model::ResourceIndex;
use flow_core::planning::{Refusal, RunLimits};
use flow_core::scheduler::{POOLS, Scheduler, get_pool_name};

#[derive(Default)]
pub struct ResourceManager {
    /// Indices into `usages`: slots, cores and memory by number, and pools by name.
    indices: BTreeMap<(ResourceIndex, String), usize>,
    usages: Vec<ResourceUsage>,
    last_run_number: u64,
}

#[derive(Default)]
struct ResourceUsage {
    capacity: u64,
    used: u64,
    /// The live runs that use the resource. While there are none, `capacity` may change.
    run_count: usize,
    /// The waiting runs, by run number.
    queue: BTreeMap<u64, Waker>,
}

impl ResourceUsage {
    /// The oldest waiting run, if any of the resource is free.
    fn get_next_run(&self) -> Option<(&u64, &Waker)> {
        self.queue.first_key_value().filter(|_| self.used < self.capacity)
    }
}

/// One run's reservations in a `ResourceManager`.
pub struct RunAllocation {
    manager: Arc<Mutex<ResourceManager>>,
    run_number: u64,
    pub(super) waker: Waker,
    reservations: Vec<Reservation>,
    /// The runs that can proceed. The caller wakes them after releasing its own lock.
    pub(super) pending_wakers: Vec<Waker>,
}

#[derive(Default)]
struct Reservation {
    /// The resource's index in the scheduler.
    resource: ResourceIndex,
    usage_index: usize,
    /// The run's own limit.
    limit: u64,
    held: u64,
    /// What the other runs leave to this one.
    available: u64,
    is_queued: bool,
}

impl RunAllocation {
    pub fn register(
        shared: &Arc<Mutex<ResourceManager>>,
        graph: &Graph,
        limits: &RunLimits,
    ) -> Result<Self, Refusal> {
        let manager = &mut *shared.lock().expect("the resource manager does not panic");
        let mut reservations = Vec::new();
        for &(resource, capacity) in &limits.shared_capacities {
            let pool = get_pool_name(graph, resource);
            let usage_index =
                *manager.indices.entry((resource.min(POOLS), pool.to_owned())).or_insert_with(|| {
                    manager.usages.push(ResourceUsage::default());
                    manager.usages.len() - 1
                });
            let usage = &mut manager.usages[usage_index];
            if usage.run_count > 0 && usage.capacity != capacity {
                return Err(Refusal::PoolSizeConflict {
                    pool: pool.to_owned(),
                    size: capacity,
                    live_size: usage.capacity,
                });
            }
            usage.capacity = capacity;
            reservations.push(Reservation {
                resource,
                usage_index,
                limit: limits.amounts[resource],
                ..Reservation::default()
            });
        }
        reservations.iter().for_each(|reservation| manager.usages[reservation.usage_index].run_count += 1);
        manager.last_run_number += 1;
        let run_number = manager.last_run_number;
        Ok(Self {
            manager: shared.clone(),
            run_number,
            waker: Waker::noop().clone(),
            reservations,
            pending_wakers: Vec::new(),
        })
    }

    /// Runs `query` within what the other runs leave, and records the scheduler's usage afterwards.
    pub(super) fn apply_limits<R>(
        &mut self,
        scheduler: &mut Scheduler,
        query: impl FnOnce(&mut Scheduler) -> R,
    ) -> R {
        let mut manager = self.manager.lock().expect("the resource manager does not panic");
        for reservation in &mut self.reservations {
            let usage = &manager.usages[reservation.usage_index];
            let is_reserved =
                usage.queue.first_key_value().is_some_and(|(&first, _)| first < self.run_number);
            reservation.available =
                if is_reserved { 0 } else { usage.capacity - (usage.used - reservation.held) };
            scheduler.set_limit(reservation.resource, reservation.available.min(reservation.limit));
        }
        let result = query(scheduler);
        // A pending condition may release a task that has first claim on what was just freed.
        if scheduler.has_auxiliary_jobs()
            && self.reservations.iter().all(|own| scheduler.get_usage(own.resource) <= own.held)
        {
            return result;
        }
        for reservation in &mut self.reservations {
            let usage = &mut manager.usages[reservation.usage_index];
            let held = scheduler.get_usage(reservation.resource);
            // A run stays queued until one of its workers has taken the job that it waited for.
            let is_queued = scheduler
                .has_demand_above(reservation.resource, reservation.available.saturating_sub(held))
                || (reservation.is_queued
                    && scheduler.has_demand_above(reservation.resource, 0)
                    && scheduler.has_job());
            let has_released = held < reservation.held || (reservation.is_queued && !is_queued);
            usage.used = usage.used - reservation.held + held;
            match (reservation.is_queued, is_queued) {
                (false, true) => _ = usage.queue.insert(self.run_number, self.waker.clone()),
                (true, false) => _ = usage.queue.remove(&self.run_number),
                _ => {}
            }
            reservation.held = held;
            reservation.is_queued = is_queued;
            let next_run =
                usage.get_next_run().filter(|(number, _)| has_released && **number != self.run_number);
            self.pending_wakers.extend(next_run.map(|(_, waker)| waker.clone()));
        }
        result
    }
}

impl Drop for RunAllocation {
    fn drop(&mut self) {
        if let Ok(mut manager) = self.manager.lock() {
            for reservation in &self.reservations {
                let usage = &mut manager.usages[reservation.usage_index];
                usage.used -= reservation.held;
                usage.run_count -= 1;
                usage.queue.remove(&self.run_number);
                self.pending_wakers.extend(usage.get_next_run().map(|(_, waker)| waker.clone()));
            }
        }
        self.pending_wakers.drain(..).for_each(Waker::wake);
    }
}
