//! A task that runs a process.

use std::path::PathBuf;
use std::sync::LazyLock;

use flow_runtime::TaskError;
use nix::unistd::{AccessFlags, access};
use serde_json::Value;
use tokio::process::Command;

use super::attempt::{Attempt, TaskSettings, impl_task, task_setters};
use super::command::{CommandSettings, command_setters, write_file};
use super::script;
use crate::expr::Text;
use crate::process::AttemptGuard;

/// A task that runs a process in a group of its own, and holds one core.
///
/// On a cancel or a timeout the process and its descendants get TERM, and KILL shortly before
/// `cancel_grace` is over. The output is null unless [`Shell::output`] is set.
///
/// ```
/// use flow_files::{Output, Shell, Text};
/// use flow_runtime::Flow;
///
/// # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// let mut flow = Flow::builder();
/// let count = flow.task("count").run(async |()| Ok(21));
/// let double = Shell::script("double", "echo $((N * 2))")
///     .env("N", Text::template("${{ count.output }}")?)
///     .output(Output::Json);
/// let double = flow.task("double").reads_output_of(count).execute(double);
/// assert_eq!(flow.build()?.run().await?.output_of(double), Some(&42.into()));
/// # Ok(()) }
/// ```
#[derive(Clone, Debug)]
pub struct Shell {
    pub(crate) settings: TaskSettings,
    pub(crate) command: CommandSettings,
}

impl Shell {
    /// Runs `script` with `bash -e -o pipefail -c`, so that a failed command fails the task. A system
    /// without bash uses `sh`, and a script that begins with `#!` runs with that interpreter.
    ///
    /// Pass values with [`Shell::env`], where they cannot become code.
    pub fn script(id: impl Into<String>, script: impl Into<String>) -> Self {
        let command = CommandSettings { script: Some(script.into()), ..CommandSettings::default() };
        Self { settings: TaskSettings::new(id), command }
    }

    /// Runs a program without a shell.
    pub fn program(id: impl Into<String>, program: impl Into<Text>) -> Self {
        Self { settings: TaskSettings::new(id), command: CommandSettings::default() }.arg(program)
    }

    command_setters!();

    /// Sets the working directory. The default is the runner's.
    pub fn current_dir(mut self, directory: impl Into<PathBuf>) -> Self {
        self.command.directory = Some(directory.into().into());
        self
    }

    task_setters!();

    pub(crate) fn list_texts(&self) -> Vec<&Text> {
        self.command.list_texts()
    }

    /// The system reports a missing directory as it does a missing program, so it is checked first.
    fn resolve_directory(&self, attempt: &Attempt<'_>) -> Result<Option<PathBuf>, TaskError> {
        let base = self.command.directory.as_deref().map(PathBuf::from);
        let Some(text) = &self.command.working_directory else { return Ok(base) };
        let name = text.render(&attempt.inputs)?;
        if name.is_empty() {
            return Err(TaskError::fatal(format!("the `working_directory` `{text}` is empty")));
        }
        let directory = std::path::absolute(base.unwrap_or_default().join(name))?;
        if !directory.is_dir() {
            return Err(format!("the `working_directory` {} is not a directory", directory.display()).into());
        }
        Ok(Some(directory))
    }

    async fn run_attempt(&self, attempt: &Attempt<'_>) -> Result<Value, TaskError> {
        static BASH: LazyLock<Option<String>> =
            LazyLock::new(|| find_program("bash")?.into_os_string().into_string().ok());
        self.command.prepare_run_directory(attempt)?;
        let guard = AttemptGuard::new(attempt.registry.clone())?;
        let CommandSettings { script, shell, .. } = &self.command;
        let mut argv = script::build_argv(script.as_deref(), shell.as_deref(), BASH.as_deref(), |script| {
            Ok(write_file(&guard, script::FILE_NAME, script.as_bytes(), false)?.into())
        })?;
        for argument in &self.command.argv {
            argv.push(argument.render(&attempt.inputs)?.into());
        }
        let has_own_path = self.command.env.iter().any(|(name, _)| name == "PATH");
        let path =
            argv[0].to_str().filter(|name| !has_own_path && !name.contains('/')).and_then(find_program);
        let mut command = Command::new(path.as_deref().unwrap_or(argv[0].as_ref()));
        command.arg0(&argv[0]).args(&argv[1..]);
        if let Some(directory) = self.resolve_directory(attempt)? {
            command.current_dir(&directory).env("PWD", directory);
        }
        for (name, value) in &self.command.env {
            command.env(name, value.render(&attempt.inputs)?);
        }
        command
            .envs(attempt.list_variables())
            .env("FLOW_INPUT", attempt.write_input(&self.command, &guard, false)?);
        attempt.run_process(&mut command, &guard, self.command.background).await
    }
}

/// Searches the runner's `PATH`. The system would try an `exec` in each directory, which costs far more.
fn find_program(name: &str) -> Option<PathBuf> {
    let directories = std::env::var_os("PATH")?;
    let absolute = std::env::split_paths(&directories).take_while(|directory| directory.is_absolute());
    let mut paths = absolute.map(|directory| directory.join(name));
    paths.find(|path| access(path, AccessFlags::X_OK).is_ok() && path.is_file())
}

impl_task!(Shell, cpu_cores: 1);
