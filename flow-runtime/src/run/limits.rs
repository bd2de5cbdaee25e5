//! The settings that a run and a runner share, and the machine's capacities.

use std::sync::{Arc, LazyLock};

use flow_core::model::ResourceIndex;
use flow_core::model::journal::Journal;
use flow_core::planning::Limits;
use flow_core::scheduler::{CORES, MEMORY};

use crate::attempt::SharedValue;

/// What the caller has set, on a run or on a runner.
#[derive(Default)]
pub struct CommonSettings {
    pub limits: Limits,
    pub journal: Option<Arc<dyn Journal>>,
    /// Of two values of one type, the later applies.
    pub states: Vec<SharedValue>,
}

/// The slots, cores or memory of this machine.
pub fn get_machine_capacity(resource: ResourceIndex) -> u64 {
    static CORE_COUNT: LazyLock<u64> =
        LazyLock::new(|| std::thread::available_parallelism().map_or(1, |count| count.get() as u64));
    static MEMORY_MB: LazyLock<u64> =
        LazyLock::new(|| read_memory_bytes().map_or(u64::MAX, |bytes| bytes >> 20));
    match resource {
        CORES => *CORE_COUNT,
        MEMORY => *MEMORY_MB,
        _ => u64::MAX,
    }
}

/// The machine's memory, or this process's cgroup's if that is less.
fn read_memory_bytes() -> Option<u64> {
    use sysinfo::{MemoryRefreshKind, ProcessRefreshKind, ProcessesToUpdate, RefreshKind, System};

    let kinds = RefreshKind::nothing().with_memory(MemoryRefreshKind::nothing().with_ram());
    let mut system = System::new_with_specifics(kinds).ok()?;
    let pid = sysinfo::get_current_pid().ok()?;
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), false, ProcessRefreshKind::nothing());
    let cgroup = system.process(pid).and_then(sysinfo::Process::cgroup_limits);
    Some(cgroup.map_or(u64::MAX, |cgroup| cgroup.total_memory).min(system.total_memory()))
}

/// The setters that a run and a runner both have. `Self` has `get_settings_mut`.
macro_rules! common_setters {
    () => {
        /// Lets at most this many attempts run at once. There is no limit by default.
        pub fn max_concurrency(mut self, attempts: usize) -> Self {
            self.get_settings_mut().limits.machine[flow_core::scheduler::SLOTS] = Some(attempts as u64);
            self
        }

        /// The cores that tasks share. By default those of the machine, or of its cgroup.
        pub fn cpu_cores(mut self, cores: usize) -> Self {
            self.get_settings_mut().limits.machine[flow_core::scheduler::CORES] = Some(cores as u64);
            self
        }

        /// The memory that tasks share. By default that of the machine, or of its cgroup.
        pub fn memory_mb(mut self, megabytes: u64) -> Self {
            self.get_settings_mut().limits.machine[flow_core::scheduler::MEMORY] = Some(megabytes);
            self
        }

        /// Gives a pool another size than its flow does.
        pub fn pool(mut self, name: impl Into<String>, size: u32) -> Self {
            self.get_settings_mut().limits.pools.push((name.into(), size));
            self
        }

        /// The rate that turns an edge's `data_size_mb` into seconds. By default 100 MB/s.
        pub fn bandwidth(mut self, megabytes_per_second: f64) -> Self {
            self.get_settings_mut().limits.bandwidth = Some(megabytes_per_second);
            self
        }

        /// Makes runs durable: one that is started under an id that the journal knows is resumed.
        /// `flow_store::Store` is a journal.
        pub fn journal(mut self, journal: impl flow_core::model::journal::Journal) -> Self {
            self.get_settings_mut().journal = Some(std::sync::Arc::new(journal));
            self
        }

        /// Declares the environment variable `name` a secret. Its value is masked in logs, errors and item
        /// names, and a stored output holds a reference in its place.
        pub fn secret(self, name: impl Into<String>) -> Self {
            self.state($crate::attempt::secrets::SecretName(name.into()))
        }

        /// Gives `value` to every task that takes a [`State<T>`](crate::State). Call it once for each type.
        pub fn state<T: Send + Sync + 'static>(mut self, value: T) -> Self {
            self.get_settings_mut().states.push(std::sync::Arc::new(value));
            self
        }
    };
}
pub(super) use common_setters;
