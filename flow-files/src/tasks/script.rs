//! Selects the interpreter of a script, for a process and for a container.

use std::ffi::OsString;

use flow_runtime::TaskError;

pub(super) const SH: &str = "/bin/sh";
/// Name of the file that holds a script with a `#!` line.
pub(super) const FILE_NAME: &str = "script";

/// `--norc`, because bash reads `~/.bashrc` when it is started directly under sshd.
const BASH_OPTIONS: [&str; 5] = ["--norc", "-e", "-o", "pipefail", "-c"];
/// Applies `-e` inside `$(...)`, as `sh` does. bash 3.2 rejects it as a command-line option. It shares
/// the script's first line, so that line numbers in errors stay correct.
const BASH_PRELUDE: &str = "shopt -s inherit_errexit 2>/dev/null || :; ";
/// Gives a shell that a `#!` line names the same options, as far as that shell has them.
const SHEBANG_PRELUDE: &str =
    "set -e; (set -o pipefail) 2>/dev/null && set -o pipefail; shopt -s inherit_errexit 2>/dev/null || :; ";

pub(crate) fn is_shell_program(path: &str) -> bool {
    matches!(path.rsplit('/').next(), Some("sh" | "bash" | "dash" | "ash" | "ksh" | "zsh"))
}

/// Returns the argv that runs `script`. `bash` is the path of bash, if known. `save_script` writes the
/// script to a file, and returns the path at which the interpreter can read that file.
pub(super) fn build_argv(
    script: Option<&str>,
    shell: Option<&[String]>,
    bash: Option<&str>,
    save_script: impl FnOnce(&str) -> Result<OsString, TaskError>,
) -> Result<Vec<OsString>, TaskError> {
    let Some(script) = script else {
        return shell
            .map_or(Ok(Vec::new()), |_| Err(TaskError::fatal("`shell` is set, but the task has no script")));
    };
    if let Some(rest) = script.strip_prefix("#!") {
        // As on Linux, the text after the interpreter is one argument. Running the interpreter
        // instead of the file also works where the temporary directory is mounted `noexec`.
        let line = rest.lines().next().unwrap_or_default().trim();
        if line.is_empty() {
            return Err(TaskError::fatal("the script's `#!` line names no interpreter"));
        }
        let is_shell = line.split_whitespace().any(is_shell_program);
        let path = save_script(&format!("{}{script}", if is_shell { SHEBANG_PRELUDE } else { "" }))?;
        return Ok(line.splitn(2, [' ', '\t']).map(|word| word.trim().into()).chain([path]).collect());
    }
    Ok(match (shell, bash) {
        (Some([]), _) => return Err(TaskError::fatal("`shell` is empty")),
        (Some(shell), _) => shell.iter().map(Into::into).chain([script.into()]).collect(),
        (None, Some(bash)) => {
            let words = [bash].into_iter().chain(BASH_OPTIONS).map(Into::into);
            words.chain([format!("{BASH_PRELUDE}{script}").into()]).collect()
        }
        (None, None) => [SH, "-c", &format_shell_selector(), script].map(Into::into).into(),
    })
}

/// A program for `sh` that runs the script in `$0` with the best shell available. Without `pipefail`
/// a failed pipeline stage would go unnoticed, so a script that contains a single `|` is refused.
fn format_shell_selector() -> String {
    let bash_options = BASH_OPTIONS.join(" ");
    format!(
        r#"command -v bash >/dev/null && exec bash {bash_options} "{BASH_PRELUDE}$0" "$@"
(set -o pipefail) 2>/dev/null && exec {SH} -e -o pipefail -c "$0" "$@"
case $0 in *[!\|]\|[!\|]*)
    echo 'cannot detect a failed pipeline stage: bash is not installed, and sh has no pipefail.' \
        'Install bash, or set `shell: [sh, -e, -c]` to check only the last stage' >&2
    exit 2
esac
exec {SH} -e -c "$0" "$@""#
    )
}
