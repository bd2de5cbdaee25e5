//! The signals that cancel a run: SIGINT, SIGTERM, SIGQUIT and SIGHUP.

use std::fs::{self, File};
use std::os::fd::AsFd;
use std::sync::LazyLock;
use std::{io, process, thread};

use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::unistd::{dup2_stderr, dup2_stdout};
use tokio::signal::unix::{Signal, SignalKind, signal};

use crate::failure::ExitCode;

/// The mask of signals that were ignored at startup, as under `nohup`. It is read before any handler is
/// installed. Where it is unknown every bit is set, which leaves the inherited dispositions in place.
static IGNORED_SIGNALS: LazyLock<u128> = LazyLock::new(|| {
    let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
    let mask = status.lines().find_map(|line| line.strip_prefix("SigIgn:"));
    mask.and_then(|mask| u128::from_str_radix(mask.trim(), 16).ok()).unwrap_or(u128::MAX)
});

pub struct Signals {
    interrupt: Signal,
    terminate: Signal,
    quit: Option<Signal>,
    hangup: Option<Signal>,
    has_received: bool,
}

impl Signals {
    pub fn new() -> io::Result<Self> {
        let listen_unless_ignored = |kind: SignalKind| {
            (*IGNORED_SIGNALS & (1 << (kind.as_raw_value() - 1)) == 0).then(|| signal(kind)).transpose()
        };
        Ok(Self {
            interrupt: signal(SignalKind::interrupt())?,
            terminate: signal(SignalKind::terminate())?,
            quit: listen_unless_ignored(SignalKind::quit())?,
            hangup: listen_unless_ignored(SignalKind::hangup())?,
            has_received: false,
        })
    }

    /// SIGHUP counts only as the first signal. A closing terminal sends several, and a second signal
    /// skips `finally`.
    pub async fn receive_signal(&mut self) {
        loop {
            tokio::select! {
                biased;
                _ = self.interrupt.recv() => break,
                _ = self.terminate.recv() => break,
                Some(()) = async { self.quit.as_mut()?.recv().await } => break,
                Some(()) = async { self.hangup.as_mut()?.recv().await } => {
                    _ = redirect_disconnected_streams();
                    if !self.has_received {
                        break;
                    }
                }
            }
        }
        self.has_received = true;
    }
}

/// Redirects a disconnected stdout or stderr to `/dev/null`, so that `println!` in a task cannot panic.
fn redirect_disconnected_streams() -> io::Result<()> {
    let null = File::options().write(true).open("/dev/null")?;
    for (stream, redirect) in
        [io::stdout().as_fd(), io::stderr().as_fd()].into_iter().zip([dup2_stdout, dup2_stderr])
    {
        let mut fds = [PollFd::new(stream, PollFlags::empty())];
        // With no events requested, only a hang-up or an error is reported.
        if poll(&mut fds, PollTimeout::ZERO)? > 0 {
            redirect(&null)?;
        }
    }
    Ok(())
}

/// Makes any later signal exit the process. tokio never restores a default disposition, so otherwise
/// no signal could stop a process that is blocked on writing to a stalled reader.
pub fn exit_on_signal() -> io::Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build()?;
    let mut signals = {
        let _entered = runtime.enter();
        Signals::new()?
    };
    let wait_and_exit = move || {
        runtime.block_on(signals.receive_signal());
        process::exit(ExitCode::Cancelled as i32)
    };
    thread::Builder::new().spawn::<_, ()>(wait_and_exit).map(drop)
}
