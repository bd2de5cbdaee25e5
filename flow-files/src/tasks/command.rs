//! What shell and Docker tasks share: the command's settings, its input file and variables, and the
//! conversion of its exit status into a result.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::ExitStatus;
use std::sync::Arc;

use flow_core::model::TaskErrorExt;
use flow_runtime::TaskError;
use flow_runtime::internal::has_poll_interval;
use serde_json::Value;
use tokio::process::Command;

use super::attempt::Attempt;
use crate::expr::Text;
use crate::process::{AttemptGuard, Background, supervise_process};
use crate::run_directory::{RunFolder, Stream};

/// What `test` and `grep` return for "no", as opposed to an error.
const NOT_READY_EXIT_CODE: i32 = 1;

#[derive(Clone, Debug, Default)]
pub(crate) struct CommandSettings {
    pub script: Option<String>,
    pub shell: Option<Vec<String>>,
    pub background: Background,
    /// The arguments after the script. Without a script, the first is the program.
    pub argv: Vec<Text>,
    pub env: Vec<(String, Text)>,
    /// The working directory of a process, or the base of a container's relative mounts.
    pub directory: Option<Arc<Path>>,
    /// For a process, relative to `directory`. For a container, a path inside it.
    pub working_directory: Option<Text>,
    /// Whether `$FLOW_INPUT` has `run`.
    pub has_run_input: bool,
}

impl CommandSettings {
    /// Creates `run.directory` if the command can learn its path.
    pub(super) fn prepare_run_directory(&self, attempt: &Attempt<'_>) -> Result<(), TaskError> {
        let is_visible = self.has_run_input || self.list_texts().into_iter().any(Text::reads_run_directory);
        if is_visible { RunFolder::create_scratch_directory(attempt.ctx) } else { Ok(()) }
    }

    pub(super) fn list_texts(&self) -> Vec<&Text> {
        let variables = self.env.iter().map(|(_, value)| value);
        self.argv.iter().chain(variables).chain(&self.working_directory).collect()
    }
}

/// The setters of `CommandSettings`.
macro_rules! command_setters {
    () => {
        /// Adds an argument to the command.
        pub fn arg(mut self, argument: impl Into<Text>) -> Self {
            self.command.argv.push(argument.into());
            self
        }

        /// Sets an environment variable for the command.
        pub fn env(mut self, name: impl Into<String>, value: impl Into<Text>) -> Self {
            self.command.env.push((name.into(), value.into()));
            self
        }

        /// The argv that gets the script as its next argument, such as `["python3", "-c"]`. A `#!`
        /// line takes precedence. A task without a script fails if this is set.
        pub fn shell(mut self, argv: impl IntoIterator<Item: Into<String>>) -> Self {
            self.command.shell = Some(argv.into_iter().map(Into::into).collect());
            self
        }

        /// What happens to processes that outlive the command. By default the task waits for them.
        pub fn background(mut self, background: $crate::Background) -> Self {
            self.command.background = background;
            self
        }
    };
}
pub(super) use command_setters;

/// Writes a file in the attempt's private directory. That directory excludes the host's other users.
/// With `is_mounted` the file is readable by all, because a container may run as any user.
pub(super) fn write_file(
    guard: &AttemptGuard,
    name: &str,
    bytes: &[u8],
    is_mounted: bool,
) -> Result<PathBuf, TaskError> {
    let path = guard.directory.join(name);
    let permissions = Permissions::from_mode(if is_mounted { 0o644 } else { 0o600 });
    let result = fs::write(&path, bytes).and_then(|()| fs::set_permissions(&path, permissions));
    result.map_err(|error| format!("cannot write {}: {error}", path.display()))?;
    Ok(path)
}

impl Attempt<'_> {
    /// Writes the file `$FLOW_INPUT`, which may hold secrets.
    pub(super) fn write_input(
        &self,
        command: &CommandSettings,
        guard: &AttemptGuard,
        is_mounted: bool,
    ) -> Result<PathBuf, TaskError> {
        let document =
            self.inputs.build_document(self.settings.param_names.as_deref(), command.has_run_input)?;
        write_file(guard, "input.json", &serde_json::to_vec(&document)?, is_mounted)
    }

    pub(super) fn list_variables(&self) -> [(&'static str, String); 4] {
        [
            ("FLOW_RUN_ID", self.ctx.run_id().to_owned()),
            ("FLOW_TASK_ID", self.ctx.task_id().to_owned()),
            ("FLOW_ATTEMPT", self.ctx.attempt().to_string()),
            ("FLOW_IDEMPOTENCY_KEY", self.ctx.idempotency_key()),
        ]
    }

    /// Runs the task's process with its streams in the logs.
    pub(super) async fn run_process(
        &self,
        command: &mut Command,
        guard: &AttemptGuard,
        background: Background,
    ) -> Result<Value, TaskError> {
        let output = self.settings.output;
        let mut stdout = self.create_capture(Stream::Stdout, output.is_some());
        let mut stderr = self.create_capture(Stream::Stderr, false);
        let status =
            supervise_process(command, guard, self.ctx, background, [&mut stdout, &mut stderr]).await;
        let (bytes, _) = stdout.finish()?;
        let (_, tail) = stderr.finish()?;
        match status? {
            status if status.code() == Some(NOT_READY_EXIT_CODE) && has_poll_interval(self.ctx) => {
                Err(TaskError::not_ready().add_context(format!("{}{tail}", describe_exit(status))))
            }
            status if !status.success() => Err(format!("{}{tail}", describe_exit(status)).into()),
            _ => output.map_or(Ok(Value::Null), |output| output.parse_output(&bytes, self.ctx)),
        }
    }
}

fn describe_exit(status: ExitStatus) -> String {
    match (status.code(), status.signal()) {
        (Some(141), _) => "exit code 141 (SIGPIPE: a pipeline stage wrote to a reader that had exited, such as \
            `head` or `grep -q`. Read the whole input, as `sed -n 1,10p` does, or put `set +o pipefail` before the pipeline)"
            .to_owned(),
        (Some(code), _) => format!("exit code {code}"),
        // `status` displays as `signal: 9 (SIGKILL)`.
        _ => format!("killed by {status}").replacen(':', "", 1),
    }
}
