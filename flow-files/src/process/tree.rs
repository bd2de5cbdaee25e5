//! Finds and stops the descendants of an attempt: those in its process group, and those that left
//! the group but still have its marker in their environment.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};
use std::{fs, io, thread};

use nix::sys::signal::{Signal, killpg};
use nix::unistd::{Pid, getpgid, getpgrp, getsid};
use sysinfo::{ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System, UpdateKind};

use super::container;
use super::lock::lock_mutex;

pub(super) const MARKER_VARIABLE: &str = "FLOW_ATTEMPT_ID";

/// Longest wait for a process to exit after KILL, which it cannot while it waits for a disk.
const KILL_TIMEOUT: Duration = Duration::from_secs(10);
pub(super) const MIN_POLL_INTERVAL: Duration = Duration::from_millis(2);
pub(super) const MAX_POLL_INTERVAL: Duration = Duration::from_millis(200);

/// The processes, container and temporary directory of one attempt.
#[derive(Clone, Default)]
pub(super) struct ProcessTree {
    pub marker: Option<String>,
    pub group: Option<Pid>,
    pub has_container: bool,
    /// `group` is a `docker create`. If it were killed, the container could appear after its removal.
    pub is_creating: bool,
    pub directory: Option<PathBuf>,
}

impl ProcessTree {
    pub fn get_container_name(&self) -> Option<String> {
        self.marker.as_deref().filter(|_| self.has_container).map(container::format_name)
    }

    pub fn remove_directory(&self) {
        self.directory.iter().for_each(|directory| _ = fs::remove_dir_all(directory));
    }
}

pub(super) struct Process {
    pub id: Pid,
    pub name: String,
    pub group: Pid,
    pub session: Option<Pid>,
    /// In seconds since 1970.
    pub start_time: u64,
    markers: String,
}

impl Process {
    pub fn iter_markers(&self) -> impl Iterator<Item = &str> {
        self.markers.split(' ')
    }
}

/// The live processes. Concurrent callers share one scan, which starts after each of their calls.
pub(super) fn list_processes() -> io::Result<Arc<[Process]>> {
    static LAST_SCAN: Mutex<Option<(Instant, Arc<[Process]>)>> = Mutex::new(None);
    let call_time = Instant::now();
    let mut last_scan = lock_mutex(&LAST_SCAN);
    if let Some((_, processes)) = last_scan.as_ref().filter(|(scan_time, _)| *scan_time > call_time) {
        return Ok(processes.clone());
    }
    let scan_time = Instant::now();
    let mut system = System::new().map_err(io::Error::other)?;
    let details = ProcessRefreshKind::nothing().without_tasks().with_environ(UpdateKind::Always);
    system.refresh_processes_specifics(ProcessesToUpdate::All, true, details);
    let live = system.processes().values().filter(|process| process.status() != ProcessStatus::Zombie);
    let processes = live.filter_map(|process| {
        let id = Pid::from_raw(process.pid().as_u32() as i32);
        // `killpg` gives 0 and 1 special meanings. Kernel threads have group 0, which rustix's `Pid` cannot hold.
        let group = getpgid(Some(id)).ok().filter(|group| group.as_raw() > 1)?;
        let mut variables = process.environ().iter().filter_map(|variable| variable.to_str());
        let markers =
            variables.find_map(|variable| variable.strip_prefix(MARKER_VARIABLE)?.strip_prefix('='));
        Some(Process {
            id,
            name: process.name().to_string_lossy().into_owned(),
            group,
            session: getsid(Some(id)).ok(),
            start_time: process.start_time(),
            markers: markers.unwrap_or_default().to_owned(),
        })
    });
    Ok(last_scan.insert((scan_time, processes.collect())).1.clone())
}

/// Stops the processes, then removes the containers.
pub(super) fn stop_all(trees: &[ProcessTree], grace: Duration) -> io::Result<()> {
    let result = stop_processes(trees, grace);
    container::remove_all(&list_container_names(trees)).and(result)
}

fn list_container_names(trees: &[ProcessTree]) -> Vec<String> {
    trees.iter().filter_map(ProcessTree::get_container_name).collect()
}

fn wait_for_creation(trees: &[ProcessTree]) {
    let groups: Vec<Pid> =
        trees.iter().filter(|tree| tree.is_creating).filter_map(|tree| tree.group).collect();
    let is_creating = |all: Arc<[Process]>| all.iter().any(|process| groups.contains(&process.group));
    if groups.is_empty() {
        return;
    }
    // An unresponsive engine also fails the removal, which reports it.
    _ = container::wait_for_engine(|timeout| {
        let start = Instant::now();
        while list_processes().is_ok_and(is_creating) {
            thread::sleep(timeout.checked_sub(start.elapsed())?.min(MAX_POLL_INTERVAL));
        }
        Some(())
    });
}

/// Sends TERM, then KILL once `grace` is over, and returns when no process is left.
pub(super) fn stop_processes(trees: &[ProcessTree], grace: Duration) -> io::Result<()> {
    let start = Instant::now();
    wait_for_creation(trees);
    let markers: BTreeSet<&str> = trees.iter().filter_map(|tree| tree.marker.as_deref()).collect();
    let mut groups: Vec<Pid> = trees.iter().filter_map(|tree| tree.group).collect();
    let names = list_container_names(trees);
    let send_signal = |group: &Pid, signal: Option<Signal>| {
        _ = killpg(*group, signal);
        // A stopped process handles the signal only after it continues.
        _ = killpg(*group, Signal::SIGCONT);
    };
    let first_signal = match grace {
        Duration::ZERO => Some(Signal::SIGKILL),
        // A client exits immediately on TERM. Without a signal, it exits when its container does.
        _ if container::send_term(&names) && names.len() == trees.len() => None,
        _ => Some(Signal::SIGTERM),
    };
    groups.iter().for_each(|group| send_signal(group, first_signal));

    let timeout = grace.max(start.elapsed()).saturating_add(KILL_TIMEOUT);
    let mut interval = MIN_POLL_INTERVAL;
    loop {
        let mut live_groups = Vec::new();
        for process in list_processes()?.iter().filter(|process| process.group != getpgrp()) {
            let is_marked = process.iter_markers().any(|marker| markers.contains(marker));
            if is_marked && !groups.contains(&process.group) {
                send_signal(&process.group, first_signal);
                groups.push(process.group);
            }
            live_groups.extend(groups.contains(&process.group).then_some(process.group));
        }
        // The id of an empty group can be reused.
        groups.retain(|group| live_groups.contains(group));
        let elapsed = start.elapsed();
        match groups.first() {
            None => return Ok(()),
            Some(group) if elapsed > timeout => {
                return Err(io::Error::other(format!(
                    "the process group {group} is still running after KILL"
                )));
            }
            Some(_) if elapsed >= grace => {
                groups.iter().for_each(|group| send_signal(group, Some(Signal::SIGKILL)))
            }
            Some(_) => {}
        }
        thread::sleep(interval.min(grace.saturating_sub(elapsed)).max(MIN_POLL_INTERVAL));
        interval = (interval * 2).min(MAX_POLL_INTERVAL);
    }
}
