//! An append-only file of the processes that a run has started, from which a resume finds orphans.
//!
//! An attempt's marker is written before its process exists, so a kill at any moment leaves enough to
//! find the process. Nothing is synced: a machine crash loses these lines, but also ends the processes.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::File;
use std::hash::{BuildHasher, RandomState};
use std::io::{self, Read, Write};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock, Mutex};
use std::time::{Duration, SystemTime};

use nix::unistd::Pid;
use percent_encoding::{NON_ALPHANUMERIC, percent_decode_str, percent_encode};
use tokio::task::spawn_blocking;

use super::container;
use super::lock::lock_mutex;
use super::tree::{self, ProcessTree};

/// A random prefix of every marker of this process.
pub(super) static RUNNER_ID: LazyLock<String> =
    LazyLock::new(|| format!("{:016x}", RandomState::new().hash_one(())));

/// Time between TERM and KILL for an orphan.
const ORPHAN_GRACE: Duration = Duration::from_secs(2);
/// Largest accepted difference between a recorded start time and the one that the system reports.
const START_TOLERANCE_SECS: u64 = 2;

#[derive(Debug)]
pub(crate) struct ProcessRegistry {
    file: File,
    /// Markers of finished attempts whose containers may still exist.
    orphan_containers: Mutex<Vec<String>>,
}

impl ProcessRegistry {
    /// Opens the record and stops the orphans in it. A container that cannot be removed stays in the
    /// record, so an unavailable engine blocks only [`Self::remove_orphan_containers`].
    pub async fn open(path: &Path) -> io::Result<Arc<Self>> {
        let mut file = File::options().read(true).append(true).create(true).open(path)?;
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes)?;
        let orphans = parse_orphans(&String::from_utf8_lossy(&bytes));
        let markers: Vec<String> = orphans
            .iter()
            .filter(|(tree, _)| tree.has_container)
            .filter_map(|(tree, _)| tree.marker.clone())
            .collect();
        if !orphans.is_empty() {
            spawn_blocking(move || stop_orphans(orphans)).await??;
        }
        file.set_len(0)?;
        let registry = Arc::new(Self { file, orphan_containers: Mutex::new(markers.clone()) });
        markers.iter().try_for_each(|marker| registry.record_container(marker))?;
        _ = registry.remove_orphan_containers().await;
        Ok(registry)
    }

    pub async fn remove_orphan_containers(&self) -> io::Result<()> {
        let markers = lock_mutex(&self.orphan_containers).clone();
        if markers.is_empty() {
            return Ok(());
        }
        let names: Vec<String> = markers.iter().map(|marker| container::format_name(marker)).collect();
        spawn_blocking(move || container::remove_all(&names)).await??;
        lock_mutex(&self.orphan_containers).retain(|marker| !markers.contains(marker));
        markers.iter().try_for_each(|marker| self.record_end(marker))
    }

    pub(super) fn add_orphan_container(&self, marker: &str) {
        lock_mutex(&self.orphan_containers).push(marker.to_owned());
    }

    pub(super) fn record_start(&self, marker: &str, directory: &Path) -> io::Result<()> {
        let directory = percent_encode(directory.as_os_str().as_bytes(), NON_ALPHANUMERIC);
        self.append_lines(format!("{marker} process\n{marker} directory {directory}\n"))
    }

    pub(super) fn record_container(&self, marker: &str) -> io::Result<()> {
        self.append_lines(format!("{marker} container\n"))
    }

    pub(super) fn record_group(&self, marker: &str, group: Pid) -> io::Result<()> {
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
        self.append_lines(format!("{marker} group {group} {now}\n"))
    }

    pub(super) fn record_end(&self, marker: &str) -> io::Result<()> {
        self.append_lines(format!("{marker} ended\n"))
    }

    fn append_lines(&self, lines: String) -> io::Result<()> {
        (&self.file).write_all(lines.as_bytes())
    }
}

/// The unfinished attempts of other runners, each with the start time of its process group.
fn parse_orphans(lines: &str) -> Vec<(ProcessTree, u64)> {
    let mut attempts = BTreeMap::<&str, (ProcessTree, u64)>::new();
    for line in lines.lines().filter(|line| !line.starts_with(&*RUNNER_ID)) {
        match line.split(' ').collect::<Vec<_>>()[..] {
            [marker, kind @ ("process" | "container")] if !marker.is_empty() => {
                let (tree, _) = attempts.entry(marker).or_default();
                tree.marker = Some(marker.to_owned());
                tree.has_container = kind == "container";
            }
            [marker, "directory", encoded] if let Some((tree, _)) = attempts.get_mut(marker) => {
                let path = PathBuf::from(OsString::from_vec(percent_decode_str(encoded).collect()));
                // A truncated line must not select a parent directory for removal.
                let name = path.file_name().unwrap_or_default().to_string_lossy();
                tree.directory = name.starts_with(&format!("flow-{marker}-")).then_some(path);
            }
            [marker, "group", group, time] if let Some((tree, start_time)) = attempts.get_mut(marker) => {
                tree.group = group.parse().ok().filter(|&id| id > 1).map(Pid::from_raw);
                *start_time = time.parse().unwrap_or(0);
            }
            [marker, "ended"] => _ = attempts.remove(marker),
            _ => {}
        }
    }
    attempts.into_values().collect()
}

fn stop_orphans(orphans: Vec<(ProcessTree, u64)>) -> io::Result<()> {
    let processes = tree::list_processes()?;
    // An unrelated process may have reused the group id.
    let verify_group = |(tree, start_time): (ProcessTree, u64)| {
        let mut leaders = processes.iter().filter(|process| process.id == process.group);
        let is_same_group = leaders.any(|leader| {
            Some(leader.group) == tree.group && leader.start_time.abs_diff(start_time) <= START_TOLERANCE_SECS
        });
        ProcessTree { group: tree.group.filter(|_| is_same_group), ..tree }
    };
    let trees: Vec<ProcessTree> = orphans.into_iter().map(verify_group).collect();
    let result = tree::stop_processes(&trees, ORPHAN_GRACE);
    trees.iter().for_each(ProcessTree::remove_directory);
    result
}
