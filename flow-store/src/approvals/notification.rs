//! Tells the process that owns a run that the store has a new decision.
//!
//! The owner has a thread that is blocked on a FIFO in the run's directory, so it uses no CPU. The byte
//! that wakes it carries no data. Where there are no FIFOs, that thread reads the store once a second.

use std::path::Path;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;
use std::{io, thread};

const FALLBACK_POLL_INTERVAL: Duration = Duration::from_secs(1);

type Notify = Box<dyn Fn() + Send>;

/// Calls `notify` on another thread: once, and then after each [`notify_owner`], until the result is dropped.
pub(super) fn start_listener(run_directory: &Path, notify: Notify) -> io::Result<Box<dyn Send>> {
    #[cfg(unix)]
    if let Ok(fifo) = fifo::create_fifo(run_directory) {
        return fifo::start_listener(fifo, notify);
    }
    let (sender, receiver) = mpsc::channel::<()>();
    spawn_thread(notify, move || {
        receiver.recv_timeout(FALLBACK_POLL_INTERVAL) == Err(RecvTimeoutError::Timeout)
    })?;
    Ok(Box::new(sender))
}

/// Does nothing if the run has no listener.
pub(super) fn notify_owner(run_directory: &Path) -> io::Result<()> {
    cfg_select! {
        unix => fifo::write_notification(run_directory),
        _ => Ok(()),
    }
}

/// `wait_for_notification` returns `false` to end the thread.
fn spawn_thread(
    notify: Notify,
    mut wait_for_notification: impl FnMut() -> bool + Send + 'static,
) -> io::Result<()> {
    let listen = move || {
        notify();
        while wait_for_notification() {
            notify();
        }
    };
    thread::Builder::new().name("flow-approvals".to_owned()).spawn(listen).map(drop)
}

#[cfg(unix)]
mod fifo {
    use std::fs::{self, File};
    use std::io::{self, Read, Write};
    use std::os::unix::fs::OpenOptionsExt;
    use std::path::Path;
    use std::sync::Arc;

    use nix::sys::stat::Mode;

    use super::{Notify, spawn_thread};

    const FILE_NAME: &str = "approvals.fifo";
    const DECISION_BYTE: u8 = b'd';
    const STOP_BYTE: u8 = b's';

    /// Ends the listener's thread when it is dropped.
    struct Listener(Arc<File>);

    impl Drop for Listener {
        fn drop(&mut self) {
            _ = (&*self.0).write_all(&[STOP_BYTE]);
        }
    }

    /// Replaces the FIFO, so that the thread of the run's previous owner cannot consume a notification.
    pub fn create_fifo(run_directory: &Path) -> io::Result<File> {
        let path = run_directory.join(FILE_NAME);
        _ = fs::remove_file(&path);
        nix::unistd::mkfifo(&path, Mode::S_IRUSR | Mode::S_IWUSR)?;
        // Without a writer, a read would return end-of-file.
        File::options().read(true).write(true).open(path)
    }

    pub fn start_listener(fifo: File, notify: Notify) -> io::Result<Box<dyn Send>> {
        let fifo = Arc::new(fifo);
        let listener = Listener(fifo.clone());
        let mut buffer = [0; 4096];
        spawn_thread(notify, move || match (&*fifo).read(&mut buffer) {
            Ok(byte_count) => !buffer[..byte_count].contains(&STOP_BYTE),
            Err(error) => error.kind() == io::ErrorKind::Interrupted,
        })?;
        Ok(Box::new(listener))
    }

    pub fn write_notification(run_directory: &Path) -> io::Result<()> {
        let fifo =
            File::options().write(true).custom_flags(libc::O_NONBLOCK).open(run_directory.join(FILE_NAME));
        match fifo.and_then(|mut fifo| fifo.write_all(&[DECISION_BYTE])) {
            // The FIFO has no reader, or is full of notifications that its reader has yet to see.
            Err(error)
                if matches!(
                    error.raw_os_error(),
                    Some(libc::ENOENT | libc::ENXIO | libc::EPIPE | libc::EAGAIN)
                ) =>
            {
                Ok(())
            }
            result => result,
        }
    }
}
