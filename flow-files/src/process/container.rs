//! Names, signals and removes containers. Every wait for the engine is bounded, because these
//! functions run after a timeout or a cancel, where nothing else can interrupt them.

use std::io;
use std::os::unix::process::CommandExt;
use std::process::{Command, Output, Stdio};
use std::sync::Mutex;
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;

use super::lock::lock_mutex;

/// Longest wait for one operation while the engine answers pings.
const OPERATION_TIMEOUT: Duration = Duration::from_secs(15);
const PING_INTERVAL: Duration = Duration::from_secs(1);
const PING_TIMEOUT: Duration = Duration::from_secs(3);
/// After a timeout, operations fail immediately for this long, so that their timeouts do not add up.
const FAIL_FAST_PERIOD: Duration = Duration::from_secs(5);
const RETRY_INTERVAL: Duration = Duration::from_millis(50);

pub(super) fn format_name(marker: &str) -> String {
    format!("flow-{marker}")
}

/// A running `docker` command. `Drop` kills it unless it has exited.
struct Client {
    group: Option<Pid>,
    output: Receiver<io::Result<Output>>,
}

impl Client {
    fn spawn(arguments: &[&str], names: &[String]) -> io::Result<Self> {
        let mut command = Command::new("docker");
        // A separate process group keeps a Ctrl-C at the terminal from reaching the client.
        command.args(arguments).args(names).process_group(0);
        let child = command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::piped()).spawn()?;
        let (sender, output) = mpsc::channel();
        let client = Self { group: Some(Pid::from_raw(child.id() as i32)), output };
        thread::Builder::new().spawn(move || sender.send(child.wait_with_output()))?;
        Ok(client)
    }

    fn wait_for_output(&mut self, timeout: Duration) -> Option<io::Result<Output>> {
        self.output.recv_timeout(timeout).ok().inspect(|_| self.group = None)
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        self.group.inspect(|&group| _ = killpg(group, Signal::SIGKILL));
    }
}

/// Repeats `poll`, which may block for the duration it is given, until it returns a value or the
/// engine is found unresponsive. Pings distinguish a slow engine from one that does not respond.
pub(super) fn wait_for_engine<T>(mut poll: impl FnMut(Duration) -> Option<T>) -> io::Result<T> {
    static LAST_TIMEOUT: Mutex<Option<Instant>> = Mutex::new(None);
    let start = Instant::now();
    while lock_mutex(&LAST_TIMEOUT).is_none_or(|time| time.elapsed() > FAIL_FAST_PERIOD) {
        if let Some(value) = poll(PING_INTERVAL) {
            return Ok(value);
        }
        let is_responsive = Client::spawn(&["version"], &[])?.wait_for_output(PING_TIMEOUT).is_some();
        if let Some(value) = poll(Duration::ZERO) {
            return Ok(value);
        }
        if !is_responsive || start.elapsed() > OPERATION_TIMEOUT {
            *lock_mutex(&LAST_TIMEOUT) = Some(Instant::now());
        }
    }
    Err(io::Error::new(io::ErrorKind::TimedOut, "the Docker engine does not respond"))
}

fn run_client(arguments: &[&str], names: &[String]) -> io::Result<Output> {
    let mut client = Client::spawn(arguments, names)?;
    wait_for_engine(|timeout| client.wait_for_output(timeout))?
}

/// Sends TERM, and returns whether all the containers were running to receive it.
pub(super) fn send_term(names: &[String]) -> bool {
    !names.is_empty()
        && run_client(&["kill", "--signal", "TERM"], names).is_ok_and(|kill| kill.status.success())
}

/// Returns `Ok` once none of the containers exists.
pub(super) fn remove_all(names: &[String]) -> io::Result<()> {
    if names.is_empty() {
        return Ok(());
    }
    let create_error =
        |cause: &str| io::Error::other(format!("cannot remove the container {}: {cause}", names.join(", ")));
    let start = Instant::now();
    loop {
        let output = run_client(&["rm", "--force", "--volumes"], names)
            .map_err(|error| create_error(&error.to_string()))?;
        let stderr = String::from_utf8_lossy(&output.stderr);
        if output.status.success()
            || !stderr.is_empty() && stderr.lines().all(|line| line.contains("No such container"))
        {
            return Ok(());
        }
        if !stderr.contains("already in progress") || start.elapsed() > OPERATION_TIMEOUT {
            return Err(create_error(stderr.trim()));
        }
        thread::sleep(RETRY_INTERVAL);
    }
}
