//! Reserves a worker's own cores, memory and slots.

use std::time::Duration;

use flow_core::model::ResourceIndex;
use flow_core::planning::Limits;
use flow_core::scheduler::{CORES, JobKind, MEMORY, SLOTS};
use flow_runtime::internal::get_machine_capacity;
use tokio::sync::{Semaphore, SemaphorePermit};

use crate::job::Assignment;

const DEFAULT_MAX_CONCURRENCY: u64 = 100;
/// How long a worker holds a job that exceeds its memory, so that the job does not spin in the queue.
const DECLINE_DELAY: Duration = Duration::from_secs(1);

pub struct Admission {
    pub core_count: u32,
    memory_mb: u32,
    pub slot_count: u32,
    /// Cores, memory and slots. Acquiring them in this order prevents deadlock.
    semaphores: [Semaphore; 3],
}

/// A semaphore holds up to 2^29 permits on every platform.
fn to_permits(amount: u64) -> u32 {
    amount.min(1 << 28) as u32
}

impl Admission {
    pub fn new(limits: &Limits) -> Self {
        let get_capacity = |resource: ResourceIndex| {
            limits.machine[resource].unwrap_or_else(|| get_machine_capacity(resource))
        };
        let slot_count = limits.machine[SLOTS].unwrap_or(DEFAULT_MAX_CONCURRENCY);
        let capacities = [get_capacity(CORES), get_capacity(MEMORY), slot_count].map(to_permits);
        let [core_count, memory_mb, slot_count] = capacities;
        Self {
            core_count,
            memory_mb,
            slot_count,
            semaphores: capacities.map(|count| Semaphore::new(count as usize)),
        }
    }

    /// Waits up to `timeout` for capacity. A job that requests more cores than exist gets all of them.
    pub async fn admit_job(&self, job: &Assignment, timeout: Duration) -> Option<Vec<SemaphorePermit<'_>>> {
        if job.memory_mb > self.memory_mb.into() {
            let message =
                format!("a task requests {} MB and this worker has {} MB", job.memory_mb, self.memory_mb);
            tracing::warn!(run_id = job.header.run_id, "{message}: the task waits for another worker");
            tokio::time::sleep(timeout.min(DECLINE_DELAY)).await;
            return None;
        }
        let slot_count = u32::from(job.kind == JobKind::Attempt);
        let amounts = [to_permits(job.cpu_cores).min(self.core_count), to_permits(job.memory_mb), slot_count];
        let acquire_permits = async {
            let mut permits = Vec::new();
            for (semaphore, amount) in self.semaphores.iter().zip(amounts).filter(|(_, amount)| *amount > 0) {
                permits.push(semaphore.acquire_many(amount).await.ok()?);
            }
            Some(permits)
        };
        tokio::time::timeout(timeout, acquire_permits).await.ok()?
    }
}
