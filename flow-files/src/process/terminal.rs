//! Detects a process that prompts for terminal input, such as a password. Outside the terminal's foreground
//! process group, the kernel stops such a process with SIGTTIN or SIGTTOU.

use std::future::pending;
use std::sync::LazyLock;
use std::time::Duration;

use nix::unistd::Pid;

const POLL_INTERVAL: Duration = Duration::from_secs(1);

/// Completes when `child` has been stopped for accessing the terminal.
pub(super) async fn wait_for_prompt(child: Pid) {
    static HAS_TERMINAL: LazyLock<bool> = LazyLock::new(|| std::fs::File::open("/dev/tty").is_ok());
    if !*HAS_TERMINAL {
        return pending().await;
    }
    while !is_stopped(child) {
        tokio::time::sleep(POLL_INTERVAL).await;
    }
}

#[cfg(target_os = "linux")]
fn is_stopped(child: Pid) -> bool {
    use nix::sys::signal::Signal::{SIGTTIN, SIGTTOU};
    use nix::sys::wait::{Id, WaitPidFlag, WaitStatus, waitid};
    let change = waitid(Id::Pid(child), WaitPidFlag::WSTOPPED | WaitPidFlag::WNOHANG);
    matches!(change, Ok(WaitStatus::Stopped(_, SIGTTIN | SIGTTOU)))
}

#[cfg(not(target_os = "linux"))]
fn is_stopped(_: Pid) -> bool {
    false
}
