//! Sends a cancel request to the process that owns a run, as one byte on a FIFO in the run's directory.
//!
//! A FIFO has no limit on its path length, cannot be opened for writing after its reader has exited,
//! and notifies a writer when the reader closes it. So neither side polls, and no pid is trusted.

use std::fs::DirBuilder;
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;

use nix::errno::Errno;
use nix::fcntl::{OFlag, open};
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::stat::Mode;
use nix::unistd::{mkfifo, write};
use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe;

const FILE_NAME: &str = "cancel.fifo";

/// The owner's end. Opened before the run starts, so that a live run always has a listener. Read only
/// after the start, so that a process that fails to lock the run consumes none of the owner's requests.
pub struct CancelListener {
    requests: pipe::Receiver,
    /// Without a writer, a read would return end-of-file immediately.
    _writer: pipe::Sender,
}

impl CancelListener {
    pub fn open(run_directory: &Path) -> io::Result<Self> {
        let path = run_directory.join(FILE_NAME);
        DirBuilder::new().recursive(true).mode(0o700).create(run_directory)?;
        match mkfifo(&path, Mode::S_IRUSR | Mode::S_IWUSR) {
            Ok(()) | Err(Errno::EEXIST) => {}
            Err(error) => return Err(error.into()),
        }
        let options = pipe::OpenOptions::new();
        Ok(Self { requests: options.open_receiver(&path)?, _writer: options.open_sender(&path)? })
    }

    pub async fn receive_request(&mut self) -> io::Result<()> {
        self.requests.read_u8().await.map(drop)
    }
}

/// A request that has been delivered.
pub struct CancelRequest(OwnedFd);

impl CancelRequest {
    /// `None` if the FIFO has no reader.
    pub fn send(run_directory: &Path) -> io::Result<Option<Self>> {
        let flags = OFlag::O_WRONLY | OFlag::O_NONBLOCK | OFlag::O_CLOEXEC;
        let fifo = open(&run_directory.join(FILE_NAME), flags, Mode::empty());
        match fifo.and_then(|fifo| write(&fifo, b"c").map(|_| Self(fifo))) {
            Err(Errno::ENOENT | Errno::ENXIO | Errno::EPIPE) => Ok(None),
            request => Ok(Some(request?)),
        }
    }

    /// Blocks until the owner has ended the run or has exited.
    pub fn wait_for_owner(self) -> io::Result<()> {
        match poll(&mut [PollFd::new(self.0.as_fd(), PollFlags::POLLHUP)], PollTimeout::NONE) {
            Err(Errno::EINTR) => self.wait_for_owner(),
            result => Ok(result.map(drop)?),
        }
    }
}
