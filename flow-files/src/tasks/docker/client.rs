//! The `docker` commands of one attempt. A timeout or a cancel interrupts each of them.

use std::time::SystemTime;

use flow_runtime::TaskError;
use serde::Deserialize;
use tokio::process::Command;

use crate::process::{AttemptGuard, Background, supervise_process};
use crate::tasks::attempt::Attempt;
use crate::tasks::capture::Capture;

/// The part of an image's configuration that determines a container's command.
#[derive(Default, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub(super) struct ImageConfig {
    pub entrypoint: Option<Vec<String>>,
    pub cmd: Option<Vec<String>>,
    pub env: Option<Vec<String>>,
}

/// Standard output, or on failure the end of standard error, formatted to follow an error message.
type ClientOutput = Result<Vec<u8>, String>;

pub(super) struct Client<'a> {
    pub attempt: &'a Attempt<'a>,
    pub guard: &'a AttemptGuard,
}

impl Client<'_> {
    async fn run_command(&self, command: &mut Command) -> Result<ClientOutput, TaskError> {
        let Self { attempt, guard } = self;
        attempt.ctx.check_cancel()?;
        let mut stdout = Capture::new(&attempt.mask, None, true);
        let mut stderr = Capture::new(&attempt.mask, None, false);
        let status =
            supervise_process(command, guard, attempt.ctx, Background::Terminate, [&mut stdout, &mut stderr])
                .await?;
        Ok(if status.success() { Ok(stdout.finish()?.0) } else { Err(stderr.finish()?.1) })
    }

    async fn run_arguments(&self, arguments: &[&str]) -> Result<ClientOutput, TaskError> {
        self.run_command(Command::new("docker").args(arguments)).await
    }

    /// Pulls `image` if the engine lacks it.
    pub async fn inspect_image(&self, image: &str) -> Result<ImageConfig, TaskError> {
        let inspect = ["image", "inspect", "--format={{json .Config}}", "--", image];
        let mut output = self.run_arguments(&inspect).await?;
        if output.as_ref().is_err_and(|stderr| stderr.contains("No such image")) {
            let pull = self.run_arguments(&["pull", "--quiet", "--", image]).await?;
            pull.map_err(|stderr| format!("cannot pull the image `{image}`{stderr}"))?;
            output = self.run_arguments(&inspect).await?;
        }
        let json = output.map_err(|stderr| format!("cannot inspect the image `{image}`{stderr}"))?;
        let config = serde_json::from_slice::<Option<ImageConfig>>(&json);
        let config = config.map_err(|error| format!("cannot inspect the image `{image}`: {error}"))?;
        Ok(config.unwrap_or_default())
    }

    /// The engine would create a missing volume empty.
    pub async fn check_volume(&self, name: &str) -> Result<(), TaskError> {
        let Err(stderr) = self.run_arguments(&["volume", "inspect", "--", name]).await? else {
            return Ok(());
        };
        if !stderr.to_lowercase().contains("no such volume") {
            return Err(format!("cannot inspect the volume `{name}`{stderr}").into());
        }
        let hint = format!("write `./{name}` for a path, or run `docker volume create {name}`");
        Err(TaskError::fatal(format!("the mount source `{name}` is not an existing volume: {hint}")))
    }

    pub async fn create_container(&self, command: &mut Command) -> Result<(), TaskError> {
        self.guard.register_container()?;
        self.run_command(command).await?.map_err(|stderr| format!("cannot create the container{stderr}"))?;
        Ok(())
    }

    pub async fn remove_container(&self) -> Result<(), TaskError> {
        let output = self.run_arguments(&["rm", "--volumes", &self.guard.get_container_name()]).await?;
        output.map_err(|stderr| format!("cannot remove the container{stderr}"))?;
        Ok(())
    }

    /// Whether `path` exists in the attempt's container, which need not be running.
    pub async fn has_file(&self, path: &str) -> Result<bool, TaskError> {
        let source = format!("{}:{path}", self.guard.get_container_name());
        // The wording depends on the client's version.
        const NOT_FOUND_MESSAGES: [&str; 2] = ["Could not find the file", "No such container:path"];
        match self.run_arguments(&["cp", &source, "-"]).await? {
            Ok(_) => Ok(true),
            Err(stderr) if NOT_FOUND_MESSAGES.iter().any(|message| stderr.contains(message)) => Ok(false),
            Err(stderr) => Err(format!("cannot read `{path}` in the container{stderr}").into()),
        }
    }

    /// Whether the kernel killed a process of the container for lack of memory. The engine has already
    /// removed the container, so this reads the engine's event history.
    pub async fn has_oom_event(&self) -> bool {
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        let until = format!("--until={}.{:09}", now.as_secs(), now.subsec_nanos());
        let name = self.guard.get_container_name();
        let mut command = Command::new("docker");
        command.args(["events", "--since=1", &until, "--format={{.Actor.Attributes.name}}"]);
        command.args(["--filter=event=oom", &format!("--filter=container={name}")]);
        let Ok(Ok(names)) = self.run_command(&mut command).await else { return false };
        // The filter also matches longer names.
        String::from_utf8_lossy(&names).lines().any(|line| line == name)
    }
}
