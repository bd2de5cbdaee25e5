//! Runs one process to its exit, and drains its standard output and standard error.

use std::future::poll_fn;
use std::io;
use std::mem::MaybeUninit;
use std::os::fd::AsFd;
use std::pin::{Pin, pin};
use std::process::{ExitStatus, Stdio};
use std::task::{Poll, ready};
use std::time::Duration;

use flow_runtime::{Cancelled, Context, TaskError};
use tokio::io::{AsyncRead, ReadBuf};
use tokio::process::Command;

use super::background::{self, BACKGROUND_ERROR, Background, FLUSH_TIMEOUT};
use super::guard::AttemptGuard;
use super::terminal;
use crate::error::quote_name;

const CHUNK_BYTES: usize = 64 << 10;
const MAX_PIPE_BYTES: usize = 1 << 20;

/// Receives the bytes of a stream.
pub(crate) trait Sink: Send {
    fn write(&mut self, bytes: &[u8]) -> Result<(), TaskError>;
}

/// Runs `command` until it exits or the attempt is cancelled. On return, its process group is empty.
pub(crate) async fn supervise_process(
    command: &mut Command,
    guard: &AttemptGuard,
    ctx: &Context,
    background: Background,
    [stdout_sink, stderr_sink]: [&mut dyn Sink; 2],
) -> Result<ExitStatus, TaskError> {
    command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let (mut child, group) =
        guard.spawn_process(command).map_err(|error| describe_spawn_error(command, &error))?;
    let mut stdout = child.stdout.take().expect("stdout is piped");
    let mut stderr = child.stderr.take().expect("stderr is piped");
    // The attempt is dropped when its `cancel_grace` is over, and KILL must have worked by then.
    let grace = || ctx.cancel_grace() - (ctx.cancel_grace() / 4).min(Duration::from_secs(2));

    let outcome = {
        let exit = async {
            let status = tokio::select! {
                status = child.wait() => status?,
                () = terminal::wait_for_prompt(group) => return Err(TaskError::fatal(
                    "the command asks the terminal for input, such as a password, which a task cannot get",
                )),
            };
            let must_finish = background == Background::Wait && status.success();
            let timeout = if must_finish { ctx.cancel_grace() } else { FLUSH_TIMEOUT };
            let stopped = background::wait_or_stop(&guard.marker, group, timeout, grace().min(FLUSH_TIMEOUT));
            let stopped = stopped.await?;
            Ok((status, if must_finish { stopped } else { Vec::new() }))
        };
        let mut exit = pin!(exit);
        let mut drained = pin!(async {
            tokio::try_join!(drain_pipe(&mut stdout, stdout_sink), drain_pipe(&mut stderr, stderr_sink))
        });
        let mut is_draining = true;
        let mut cancelled = pin!(ctx.cancelled());
        let outcome = loop {
            tokio::select! {
                biased;
                () = &mut cancelled => break Err(Cancelled.into()),
                result = &mut exit => break result,
                result = &mut drained, if is_draining => {
                    is_draining = false;
                    if let Err(error) = result {
                        break Err(error);
                    }
                }
            }
        };
        if outcome.is_ok() {
            guard.release_group();
        } else {
            // Keep draining: output during shutdown belongs in the log, and a full pipe would block the exit.
            let mut stopped =
                pin!(guard.stop(if is_draining || ctx.is_cancelled() { grace() } else { Duration::ZERO }));
            tokio::select! {
                result = &mut stopped => result?,
                _ = &mut drained, if is_draining => stopped.await?,
            }
        }
        outcome
    };
    if outcome.is_err() {
        child.wait().await?;
    }
    let drain_result = drain_buffered(&stdout, stdout_sink).and(drain_buffered(&stderr, stderr_sink));
    let (status, stopped) = outcome?;
    drain_result?;
    if stopped.is_empty() {
        Ok(status)
    } else {
        Err(format!("{BACKGROUND_ERROR} {}", stopped.join(", ")).into())
    }
}

async fn drain_pipe(pipe: &mut (impl AsyncRead + Unpin), sink: &mut dyn Sink) -> Result<(), TaskError> {
    poll_fn(|cx| {
        let mut storage = [MaybeUninit::uninit(); CHUNK_BYTES];
        loop {
            let mut buffer = ReadBuf::uninit(&mut storage);
            ready!(Pin::new(&mut *pipe).poll_read(cx, &mut buffer))?;
            if buffer.filled().is_empty() {
                return Poll::Ready(Ok(()));
            }
            sink.write(buffer.filled())?;
        }
    })
    .await
}

/// Reads the buffered bytes without waiting for EOF, because a daemon may keep the write end open.
fn drain_buffered(pipe: &impl AsFd, sink: &mut dyn Sink) -> Result<(), TaskError> {
    let mut chunk = [0; 4096];
    for _ in 0..MAX_PIPE_BYTES / chunk.len() {
        // The pipe is non-blocking.
        let Ok(len @ 1..) = nix::unistd::read(pipe, &mut chunk) else { break };
        sink.write(&chunk[..len])?;
    }
    Ok(())
}

fn describe_spawn_error(command: &Command, error: &io::Error) -> TaskError {
    use io::ErrorKind::{ArgumentListTooLong, InvalidInput, NotFound, PermissionDenied};
    let program = command.as_std().get_program().to_string_lossy();
    let directory = command.as_std().get_current_dir().map(|path| format!(" in {}", path.display()));
    let hint = match error.kind() {
        NotFound if program.contains(' ') => "; a list holds the program and each argument as separate items",
        ArgumentListTooLong => "; read large values from the file $FLOW_INPUT",
        _ => "",
    };
    let message =
        format!("cannot start {}{}: {error}{hint}", quote_name(&program), directory.unwrap_or_default());
    match error.kind() {
        NotFound | PermissionDenied | InvalidInput | ArgumentListTooLong => TaskError::fatal(message),
        _ => TaskError::new(message),
    }
}
