//! Tracks the processes, container and temporary directory of each attempt, and releases them.

use std::collections::BTreeMap;
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, LazyLock, Mutex, PoisonError, RwLock};
use std::time::Duration;

use nix::sys::resource::{Resource, getrlimit};
use nix::unistd::Pid;
use tokio::process::{Child, Command};

use super::container;
use super::lock::lock_mutex;
use super::registry::{ProcessRegistry, RUNNER_ID};
use super::tree::{self, MARKER_VARIABLE, ProcessTree};

/// The process tree of each attempt in this process, by marker.
pub(super) static ACTIVE_TREES: Mutex<BTreeMap<String, ProcessTree>> = Mutex::new(BTreeMap::new());
/// Read-locked from a spawn until the group is in `ACTIVE_TREES`, so that `kill_all` misses no process.
static SPAWN_LOCK: RwLock<()> = RwLock::new(());

/// Maximum number of concurrent processes and requests, derived from the runner's resource limits.
pub(crate) static MAX_OPEN: LazyLock<u32> = LazyLock::new(|| {
    // An attempt has two pipes, two logs and a process handle, and is often a shell with children.
    let get_limit = |resource| getrlimit(resource).map_or(u64::MAX, |(soft, _)| soft);
    let capacity = get_limit(Resource::RLIMIT_NOFILE).saturating_sub(64) / 6;
    #[cfg(target_os = "linux")]
    let capacity = capacity.min(get_limit(Resource::RLIMIT_NPROC) / 8);
    capacity.clamp(1, 512) as u32
});

/// Kills the processes and removes the containers of all tasks in this process, and waits until they have
/// exited. Call this just before an exit that cannot wait for a cancelled run.
pub fn kill_all() {
    let _spawn_lock = SPAWN_LOCK.write().unwrap_or_else(PoisonError::into_inner);
    let running: Vec<ProcessTree> = lock_mutex(&ACTIVE_TREES).values().cloned().collect();
    _ = tree::stop_all(&running, Duration::ZERO);
    running.iter().for_each(ProcessTree::remove_directory);
}

#[derive(Clone, Copy, PartialEq)]
enum GuardState {
    /// No process or container exists.
    Idle,
    /// A process or a container may exist.
    Active,
    /// Stopping failed. The registry keeps the attempt, so that it can be stopped later.
    Abandoned,
}

/// Owns the attempt's processes, container and temporary directory. `Drop` stops and removes them.
pub(crate) struct AttemptGuard {
    pub(super) marker: String,
    registry: Option<Arc<ProcessRegistry>>,
    /// A directory outside the store that only the runner's user can enter.
    pub directory: PathBuf,
    state: Mutex<GuardState>,
}

impl AttemptGuard {
    pub fn new(registry: Option<Arc<ProcessRegistry>>) -> io::Result<Self> {
        static ATTEMPT_COUNT: AtomicU64 = AtomicU64::new(0);
        let marker = format!("{}-{}", *RUNNER_ID, ATTEMPT_COUNT.fetch_add(1, Ordering::Relaxed));
        let prefix = format!("flow-{marker}-");
        let permissions = PermissionsExt::from_mode(0o700);
        let directory = tempfile::Builder::new().prefix(&prefix).permissions(permissions).tempdir()?.keep();
        let tree = ProcessTree {
            marker: Some(marker.clone()),
            directory: Some(directory.clone()),
            ..ProcessTree::default()
        };
        lock_mutex(&ACTIVE_TREES).insert(marker.clone(), tree);
        let guard = Self { marker, registry, directory, state: Mutex::new(GuardState::Idle) };
        if let Some(registry) = &guard.registry {
            registry.record_start(&guard.marker, &guard.directory)?;
        }
        Ok(guard)
    }

    pub fn get_container_name(&self) -> String {
        container::format_name(&self.marker)
    }

    /// Declares that the next process is a `docker create`, which is awaited instead of killed.
    pub fn register_container(&self) -> io::Result<()> {
        self.update_tree(|tree| {
            tree.has_container = true;
            tree.is_creating = true;
        });
        self.registry.iter().try_for_each(|registry| registry.record_container(&self.marker))
    }

    /// Declares that the container has exited, after which the engine removes it.
    pub fn release_container(&self) {
        *lock_mutex(&self.state) = GuardState::Idle;
    }

    /// Removes the containers of the run's earlier attempts, which must not overlap a new one.
    pub async fn remove_orphan_containers(&self) -> io::Result<()> {
        match &self.registry {
            Some(registry) => registry.remove_orphan_containers().await,
            None => Ok(()),
        }
    }

    fn update_tree<T>(&self, update: impl FnOnce(&mut ProcessTree) -> T) -> T {
        update(lock_mutex(&ACTIVE_TREES).get_mut(&self.marker).expect("only `Drop` removes the entry"))
    }

    /// Starts a process as the leader of a new group.
    pub(super) fn spawn_process(&self, command: &mut Command) -> io::Result<(Child, Pid)> {
        // A flow that runs inside another's task keeps that task's marker too.
        static INHERITED_MARKERS: LazyLock<String> =
            LazyLock::new(|| std::env::var(MARKER_VARIABLE).map(|outer| outer + " ").unwrap_or_default());
        command.process_group(0).env(MARKER_VARIABLE, format!("{}{}", *INHERITED_MARKERS, self.marker));

        let _spawn_lock = SPAWN_LOCK.read().unwrap_or_else(PoisonError::into_inner);
        let child = command.spawn()?;
        let group = child.id().map(|id| Pid::from_raw(id as i32)).expect("a new child has an id");
        *lock_mutex(&self.state) = GuardState::Active;
        self.update_tree(|tree| tree.group = Some(group));
        self.registry.iter().try_for_each(|registry| registry.record_group(&self.marker, group))?;
        Ok((child, group))
    }

    /// Declares that the last process group is empty, so its id may be reused.
    pub(super) fn release_group(&self) {
        let has_container = self.update_tree(|tree| {
            tree.group = None;
            tree.is_creating = false;
            tree.has_container
        });
        *lock_mutex(&self.state) = if has_container { GuardState::Active } else { GuardState::Idle };
    }

    /// Sends TERM to the remaining processes, then KILL after `grace`, and removes the container.
    pub async fn stop(&self, grace: Duration) -> io::Result<()> {
        if *lock_mutex(&self.state) != GuardState::Active {
            return Ok(());
        }
        let tree = self.update_tree(|tree| tree.clone());
        let result = tokio::task::spawn_blocking(move || tree::stop_all(&[tree], grace)).await?;
        *lock_mutex(&self.state) = if result.is_ok() { GuardState::Idle } else { GuardState::Abandoned };
        result
    }
}

impl Drop for AttemptGuard {
    fn drop(&mut self) {
        let tree = self.update_tree(|tree| tree.clone());
        let is_stopped = match *lock_mutex(&self.state) {
            GuardState::Idle => true,
            // This blocks the thread, because a retry must not overlap the attempt.
            GuardState::Active => tree::stop_all(std::slice::from_ref(&tree), Duration::ZERO).is_ok(),
            GuardState::Abandoned => false,
        };
        tree.remove_directory();
        lock_mutex(&ACTIVE_TREES).remove(&self.marker);
        match &self.registry {
            Some(registry) if is_stopped => _ = registry.record_end(&self.marker),
            Some(registry) if tree.has_container => registry.add_orphan_container(&self.marker),
            _ => {}
        }
    }
}
