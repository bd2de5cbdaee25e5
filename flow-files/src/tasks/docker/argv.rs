//! Builds the argv that a container runs.

use std::ffi::OsString;

use flow_runtime::TaskError;

use super::client::ImageConfig;
use crate::process::{BACKGROUND_ERROR, Background, FLUSH_TIMEOUT};
use crate::tasks::attempt::Attempt;
use crate::tasks::command::CommandSettings;
use crate::tasks::script::{self, SH};

/// The entrypoint and its arguments. Never empty. `save_script` is as for [`script::build_argv`].
pub(super) fn build_argv(
    settings: &CommandSettings,
    own_entrypoint: Option<&[String]>,
    attempt: &Attempt<'_>,
    image: &ImageConfig,
    save_script: impl FnOnce(&str) -> Result<OsString, TaskError>,
) -> Result<Vec<OsString>, TaskError> {
    let mut entrypoint = match (own_entrypoint, &settings.script) {
        // `docker run --entrypoint ""` also removes the image's.
        (Some(entrypoint), _) if entrypoint == [""] => Vec::new(),
        (Some(entrypoint), _) => entrypoint.to_vec(),
        // The image's ENTRYPOINT would take a script for its arguments, and might never run it.
        (None, Some(_)) => Vec::new(),
        (None, None) => image.entrypoint.clone().unwrap_or_default(),
    };
    // An entrypoint such as `sh -c` expects the script itself, not the argv of another shell.
    let is_shell = entrypoint
        .last()
        .is_some_and(|word| word.starts_with('-') && !word.starts_with("--") && word.ends_with('c'));
    let shell = (is_shell && settings.script.is_some()).then(|| std::mem::take(&mut entrypoint));
    let shell = shell.as_deref().or(settings.shell.as_deref());
    let mut arguments = script::build_argv(settings.script.as_deref(), shell, None, save_script)?;
    for argument in &settings.argv {
        arguments.push(argument.render(&attempt.inputs)?.into());
    }
    if arguments.is_empty() && own_entrypoint.is_none_or(<[_]>::is_empty) {
        arguments.extend(image.cmd.iter().flatten().map(Into::into));
    }
    let command: Vec<OsString> = entrypoint.into_iter().map(Into::into).chain(arguments).collect();
    if command.is_empty() {
        return Err(TaskError::fatal("the task has no `command`, and its image has none either"));
    }
    Ok(command)
}

/// The argv prefix that runs a command under `supervisor.sh`. `None` if that would change the command's
/// environment: dash drops a variable whose name is not an identifier, such as `discovery.type`.
pub(super) fn build_supervisor(
    settings: &CommandSettings,
    attempt: &Attempt<'_>,
    image: &ImageConfig,
) -> Option<Vec<OsString>> {
    let image_names = image.env.iter().flatten().filter_map(|variable| variable.split('=').next());
    let mut names = settings.env.iter().map(|(name, _)| &**name).chain(image_names);
    if !names.all(crate::secrets::is_variable_name) {
        return None;
    }
    let (timeout, error) = match settings.background {
        Background::Wait => (attempt.ctx.cancel_grace(), BACKGROUND_ERROR),
        Background::Terminate => (FLUSH_TIMEOUT, ""),
    };
    let centiseconds = (timeout.as_millis() / 10).min(i32::MAX as u128).to_string();
    Some([SH, "-c", include_str!("supervisor.sh"), "sh", &centiseconds, error].map(Into::into).into())
}
