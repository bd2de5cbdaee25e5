//! Waits for, or stops, the processes that outlive a command.
//!
//! A background process is a descendant in the runner's session. It may be in another process group,
//! as under `timeout`. A daemon, which has called `setsid`, is left running.

use std::collections::BTreeSet;
use std::time::Duration;
use std::{fs, io};

use nix::sys::signal::killpg;
use nix::unistd::{Pid, getpgid, getpgrp, getsid};
use tokio::task::spawn_blocking;
use tokio::time::{Instant, sleep};

use super::guard::ACTIVE_TREES;
use super::lock::lock_mutex;
use super::tree::{self, MAX_POLL_INTERVAL, MIN_POLL_INTERVAL, Process, ProcessTree};
use crate::error::quote_name;

/// What happens to the processes that are still running when a task's command exits.
///
/// ```
/// use flow_files::{Background, Shell};
///
/// let task = Shell::script("test", "./serve & ./test").background(Background::Terminate);
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Background {
    /// The processes get the task's `cancel_grace` to finish. After that they are stopped, and the task
    /// fails.
    #[default]
    Wait,
    /// The processes are stopped, and the task completes.
    Terminate,
}

/// Time for a `tee` to flush, or for a daemon to call `setsid`, before background processes are stopped.
pub(crate) const FLUSH_TIMEOUT: Duration = Duration::from_secs(1);

/// The error of a task whose background processes did not finish. Their names follow it.
pub(crate) const BACKGROUND_ERROR: &str = "background processes were stopped because they outlived the command \
    by more than `cancel_grace`; add `wait` to the script, or set `background: terminate`. They were:";

/// Gives background processes `timeout` to finish, then stops the rest and returns their descriptions.
pub(super) async fn wait_or_stop(
    marker: &str,
    group: Pid,
    timeout: Duration,
    grace: Duration,
) -> io::Result<Vec<String>> {
    if killpg(group, None).is_err() && !has_process_outside_group(marker) {
        return Ok(Vec::new());
    }
    let session = getsid(None).ok();
    let is_background = |process: &&Process| {
        process.group == group
            || process.session == session && process.iter_markers().any(|other| other == marker)
    };
    let start = Instant::now();
    let mut interval = MIN_POLL_INTERVAL;
    let mut was_empty = false;
    let processes = loop {
        let processes = spawn_blocking(tree::list_processes).await??;
        let is_empty = !processes.iter().any(|process| is_background(&process));
        // One scan misses a process that is forked during the scan by a parent that then exits.
        if is_empty && was_empty {
            return Ok(Vec::new());
        }
        was_empty = is_empty;
        if !is_empty {
            let Some(remaining) = timeout.checked_sub(start.elapsed()) else { break processes };
            sleep(interval.min(remaining)).await;
            interval = (interval * 2).min(MAX_POLL_INTERVAL);
        }
    };
    let remaining = processes.iter().filter(is_background);
    let groups: BTreeSet<Pid> = remaining.clone().map(|process| process.group).collect();
    let create_tree = |group| ProcessTree { group: Some(group), ..ProcessTree::default() };
    let trees: Vec<_> = groups.into_iter().map(create_tree).collect();
    spawn_blocking(move || tree::stop_processes(&trees, grace)).await??;
    Ok(remaining.map(|process| format!("{} (pid {})", quote_name(&process.name), process.id)).collect())
}

/// Whether a process of this session has `marker` and is in none of the runner's process groups. This runs
/// after every command, so it reads far less than `list_processes`. Returns false without `/proc`.
fn has_process_outside_group(marker: &str) -> bool {
    let mut known_groups: BTreeSet<Pid> =
        lock_mutex(&ACTIVE_TREES).values().filter_map(|tree| tree.group).collect();
    known_groups.insert(getpgrp());
    let session = getsid(None);
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    entries
        .filter_map(|entry| entry.file_name().to_str()?.parse().ok().map(Pid::from_raw))
        .filter(|&id| getsid(Some(id)) == session)
        .filter(|&id| getpgid(Some(id)).is_ok_and(|group| !known_groups.contains(&group)))
        .filter_map(|id| fs::read(format!("/proc/{id}/environ")).ok())
        .any(|environment| String::from_utf8_lossy(&environment).contains(marker))
}
