//! A task that runs a container, through the `docker` command.

mod argv;
mod client;

use std::ffi::OsString;
use std::path::Path;
use std::time::Duration;

use flow_core::model::TaskErrorExt;
use flow_runtime::TaskError;
use serde_json::Value;
use tokio::process::Command;

use super::attempt::{Attempt, TaskSettings, impl_task, task_setters};
use super::command::{CommandSettings, command_setters, write_file};
use super::script::{self, SH};
use crate::expr::Text;
use crate::process::{AttemptGuard, Background};
use crate::run_directory::RunFolder;
use client::Client;

/// Paths inside a container.
const INPUT_PATH: &str = "/.flow-input.json";
const SCRIPT_PATH: &str = "/.flow-script";
/// Variables with which the client would create the container where nothing could start or remove it.
const DOCKER_CLIENT_VARIABLES: [&str; 5] = ["DOCKER_CONFIG", "DOCKER_CONTEXT", "DOCKER_HOST", "HOME", "PATH"];

/// A task that runs a new container for each attempt, and removes it however the attempt ends.
///
/// The task's `cpu_cores`, by default 1, and its `memory_mb` are the container's limits.
///
/// ```
/// use flow_files::Docker;
/// use flow_runtime::Flow;
///
/// let job = Docker::new("transform", "spark:3.3.0").mount("/data:/data").arg("spark-submit").arg("job.jar");
/// let mut flow = Flow::builder();
/// flow.task("transform").cpu_cores(4).memory_mb(8192).execute(job);
/// ```
#[derive(Clone, Debug)]
pub struct Docker {
    pub(crate) settings: TaskSettings,
    pub(crate) command: CommandSettings,
    pub(crate) image: Text,
    pub(crate) entrypoint: Option<Vec<String>>,
    pub(crate) mounts: Vec<String>,
}

impl Docker {
    /// Runs the image's own command, unless arguments are added.
    pub fn new(id: impl Into<String>, image: impl Into<Text>) -> Self {
        let command = CommandSettings::default();
        Self {
            settings: TaskSettings::new(id),
            command,
            image: image.into(),
            entrypoint: None,
            mounts: Vec::new(),
        }
    }

    /// Runs `script` in the container as [`Shell::script`](crate::Shell::script) does on the host,
    /// without the image's `ENTRYPOINT`.
    ///
    /// ```
    /// use flow_files::Docker;
    ///
    /// let task = Docker::script("version", "python:3", "import sys; print(sys.version)").shell(["python", "-c"]);
    /// ```
    pub fn script(id: impl Into<String>, image: impl Into<Text>, script: impl Into<String>) -> Self {
        let command = CommandSettings { script: Some(script.into()), ..CommandSettings::default() };
        Self { command, ..Self::new(id, image) }
    }

    command_setters!();

    /// Replaces the image's `ENTRYPOINT`, and gets the command as its arguments. An empty one removes it.
    pub fn entrypoint(mut self, argv: impl IntoIterator<Item: Into<String>>) -> Self {
        self.entrypoint = Some(argv.into_iter().map(Into::into).collect());
        self
    }

    /// Adds `source:target` or `source:target:ro`. The source is a path that begins with `/` or `.`,
    /// or the name of a volume. The task fails if the source does not exist.
    pub fn mount(mut self, mount: impl Into<String>) -> Self {
        self.mounts.push(mount.into());
        self
    }

    task_setters!();

    pub(crate) fn list_texts(&self) -> Vec<&Text> {
        [self.command.list_texts(), vec![&self.image]].concat()
    }

    /// A `docker create` with the task's limits and environment.
    fn build_create_command(&self, attempt: &Attempt<'_>, name: &str) -> Result<Command, TaskError> {
        let ctx = attempt.ctx;
        let mut docker = Command::new("docker");
        // Without an init, the command would be process 1, which ignores TERM. The variable makes the
        // init send TERM to the command's process group, since a shell does not forward signals.
        docker.args(["create", "--rm", "--init", "--env=TINI_KILL_PROCESS_GROUP=1", "--pull=never"]);
        docker.args(["--name", name, &format!("--label=flow.run={}", ctx.run_id())]);
        docker.arg(format!("--label=flow.task={}", ctx.task_id()));
        // The engine rejects a limit above the number of cores.
        let cores = ctx.cpu_cores().min(std::thread::available_parallelism()?.get());
        docker.args((cores > 0).then(|| format!("--cpus={cores}")));
        if let megabytes @ 1.. = ctx.memory_mb() {
            docker.arg(format!("--memory={megabytes}m")).arg(format!("--memory-swap={megabytes}m"));
        }
        if let Some(directory) = &self.command.working_directory {
            docker.arg(format!("--workdir={}", directory.render(&attempt.inputs)?));
        }
        // The same path is valid on the host and in the container.
        if !attempt.inputs.has_dependency("run")
            && self.list_texts().into_iter().any(Text::reads_run_directory)
            && let Ok(directory) = RunFolder::locate_scratch_directory(ctx)
        {
            let path = directory.replace('"', "\"\"");
            docker.arg(format!("--mount=type=bind,\"source={path}\",\"target={path}\""));
        }

        // A secret is passed by name, because every user of the machine can read a command line.
        docker.args(self.settings.secrets.iter().map(|name| format!("--env={name}")));
        for (name, text) in &self.command.env {
            let value = text.render(&attempt.inputs)?;
            match attempt.renders_secret(text) {
                true if DOCKER_CLIENT_VARIABLES.contains(&&**name) => {
                    let reason = "the `docker` command would apply the variable to itself. Use another name";
                    let message = format!("a container's `{name}` cannot hold a secret: {reason}");
                    return Err(TaskError::fatal(message));
                }
                true => docker.env(name, value).arg(format!("--env={name}")),
                false => docker.arg(format!("--env={name}={value}")),
            };
        }
        let variables = attempt.list_variables().into_iter().chain([("FLOW_INPUT", INPUT_PATH.to_owned())]);
        docker.args(variables.map(|(name, value)| format!("--env={name}={value}")));
        Ok(docker)
    }

    /// The `--volume` options. The engine would create a missing source empty, so each is checked.
    async fn resolve_mounts(&self, client: &Client<'_>) -> Result<Vec<OsString>, TaskError> {
        let mut options = Vec::new();
        for mount in &self.mounts {
            let mut option = OsString::from("--volume=");
            match mount.split_once(':') {
                Some((source, target)) if source.starts_with(['.', '/']) => {
                    let base = self.command.directory.as_deref().unwrap_or(".".as_ref());
                    let path = std::path::absolute(base.join(source))?;
                    // The engine may have access to a path that the runner's user cannot see.
                    if let Ok(false) = path.try_exists() {
                        let message = format!("the mount source {} does not exist", path.display());
                        return Err(TaskError::fatal(message));
                    }
                    option.extend([path.as_os_str(), ":".as_ref(), target.as_ref()]);
                }
                Some((volume, _)) => {
                    client.check_volume(volume).await?;
                    option.push(mount);
                }
                None => option.push(mount),
            }
            options.push(option);
        }
        Ok(options)
    }

    async fn run_attempt(&self, attempt: &Attempt<'_>) -> Result<Value, TaskError> {
        self.command.prepare_run_directory(attempt)?;
        let guard = AttemptGuard::new(attempt.registry.clone())?;
        let result = self.run_container(attempt, &guard).await;
        // After an error, a failed removal leaves the container in the run's registry.
        _ = guard.stop(Duration::ZERO).await;
        result
    }

    /// With `docker run`, a container could appear and start after the attempt to remove it.
    async fn run_container(&self, attempt: &Attempt<'_>, guard: &AttemptGuard) -> Result<Value, TaskError> {
        let client = Client { attempt, guard };
        self.create_container(&client).await?;
        attempt.ctx.check_cancel()?;
        let mut start = Command::new("docker");
        start.args(["start", "--attach", &guard.get_container_name()]);
        match attempt.run_process(&mut start, guard, Background::Terminate).await {
            Err(error) if !error.is_fatal() && !error.is_not_ready() && client.has_oom_event().await => {
                let limit = match attempt.ctx.memory_mb() {
                    0 => String::new(),
                    limit => format!(" (`memory_mb` is {limit})"),
                };
                Err(error.add_context(format!("the container ran out of memory{limit}")))
            }
            result => result.inspect(|_| guard.release_container()),
        }
    }

    async fn create_container(&self, client: &Client<'_>) -> Result<(), TaskError> {
        let Client { attempt, guard } = *client;
        let name = guard.get_container_name();
        let mut create = self.build_create_command(attempt, &name)?;
        let mut mounts = self.resolve_mounts(client).await?;
        mounts.push(format_file_mount(&attempt.write_input(&self.command, guard, true)?, INPUT_PATH));
        guard.remove_orphan_containers().await?;
        let image = self.image.render(&attempt.inputs)?;
        let config = client.inspect_image(&image).await?;
        let command =
            argv::build_argv(&self.command, self.entrypoint.as_deref(), attempt, &config, |script| {
                let path = write_file(guard, script::FILE_NAME, script.as_bytes(), true)?;
                mounts.push(format_file_mount(&path, SCRIPT_PATH));
                Ok(SCRIPT_PATH.into())
            })?;
        let add_command = |create: &mut Command, argv: &[OsString]| {
            create.args(&mounts).arg("--entrypoint").arg(&argv[0]).args(["--", &image]).args(&argv[1..]);
        };
        if let Some(supervisor) = argv::build_supervisor(&self.command, attempt, &config) {
            add_command(&mut create, &[&*supervisor, &command].concat());
            client.create_container(&mut create).await?;
            // Only a container can be searched for a file; an image cannot.
            if client.has_file(SH).await? {
                return Ok(());
            }
            client.remove_container().await?;
            create = self.build_create_command(attempt, &name)?;
        }
        add_command(&mut create, &command);
        client.create_container(&mut create).await
    }
}

fn format_file_mount(source: &Path, target: &str) -> OsString {
    let source = source.to_string_lossy().replace('"', "\"\"");
    format!("--mount=type=bind,\"source={source}\",target={target},readonly").into()
}

impl_task!(Docker, cpu_cores: 1);
