use std::fs::{self, File};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use nix::fcntl::{OFlag, open};
use nix::pty::{PtyMaster, grantpt, posix_openpt, ptsname_r, unlockpt};
use nix::sys::signal::{Signal, kill};
use nix::sys::stat::Mode;
use nix::unistd::Pid;
use serde_json::Value;
use tempfile::TempDir;

pub const FLOW: &str = env!("CARGO_BIN_EXE_flow");

/// A shell command that runs until the test creates the file `go` or removes the directory.
const GATE: &str = "touch started; while [ -e flow.yaml ] && [ ! -e go ]; do sleep 0.02; done";

/// Only ends a test that would otherwise hang.
const WAIT_TIMEOUT: Duration = Duration::from_secs(120);

/// A temporary working directory, and the program to run in it.
pub struct Project {
    directory: TempDir,
    program: PathBuf,
}

impl Project {
    pub fn with_program(program: impl Into<PathBuf>) -> Self {
        Self { directory: tempfile::tempdir().unwrap(), program: program.into() }
    }

    /// Writes `flow` to `flow.yaml`, with the word `GATE` replaced by [`GATE`].
    pub fn with_flow(flow: &str) -> Self {
        let project = Self::with_program(FLOW);
        project.write_file("flow.yaml", &flow.replace("GATE", GATE));
        project
    }

    pub fn get_path(&self, name: &str) -> PathBuf {
        self.directory.path().join(name)
    }

    pub fn write_file(&self, name: &str, text: &str) {
        fs::create_dir_all(self.get_path(name).parent().unwrap()).unwrap();
        fs::write(self.get_path(name), text).unwrap();
    }

    /// Empty if the file does not exist.
    pub fn read_file(&self, name: &str) -> String {
        fs::read_to_string(self.get_path(name)).unwrap_or_default()
    }

    /// Splits `line` as a shell does.
    pub fn build_command(&self, line: &str) -> Command {
        let mut command = Command::new(&self.program);
        command.args(shlex::split(line).unwrap()).current_dir(&self.directory).stdin(Stdio::null());
        command.env_remove("NO_COLOR").env_remove("CLICOLOR").env_remove("CLICOLOR_FORCE");
        command
    }

    /// Runs the program, which must exit with `exit_code`.
    #[track_caller]
    pub fn run_command(&self, exit_code: i32, line: &str) -> CommandOutput {
        CommandOutput::capture(&mut self.build_command(line), exit_code)
    }

    #[track_caller]
    pub fn run_json(&self, exit_code: i32, line: &str) -> Value {
        self.run_command(exit_code, &format!("--json {line}")).parse_json()
    }

    /// Starts the program, with its output in the files `{name}.out` and `{name}.err`.
    pub fn spawn_command(&self, name: &str, line: &str) -> BackgroundCommand {
        let paths = ["out", "err"].map(|extension| self.get_path(&format!("{name}.{extension}")));
        let [stdout, stderr] = paths.each_ref().map(|path| File::create(path).unwrap());
        BackgroundCommand {
            child: self.build_command(line).stdout(stdout).stderr(stderr).spawn().unwrap(),
            paths,
        }
    }

    /// Starts `flow.yaml` as the run `r`, and waits until a task has reached [`GATE`].
    pub fn spawn_gated_run(&self, flags: &str) -> BackgroundCommand {
        let run = self.spawn_command("run", &format!("run flow.yaml --run-id r {flags}"));
        self.wait_for_file("started");
        run
    }

    #[track_caller]
    pub fn wait_for_file(&self, name: &str) {
        wait_until(|| self.get_path(name).exists());
    }
}

#[track_caller]
pub fn wait_until(mut condition: impl FnMut() -> bool) {
    let started_at = Instant::now();
    while !condition() {
        assert!(started_at.elapsed() < WAIT_TIMEOUT, "the condition is still false after {WAIT_TIMEOUT:?}");
        std::thread::sleep(Duration::from_millis(5));
    }
}

#[derive(Debug)]
pub struct CommandOutput {
    pub stdout: String,
    pub stderr: String,
}

impl CommandOutput {
    #[track_caller]
    pub fn capture(command: &mut Command, exit_code: i32) -> Self {
        let output = command.output().unwrap();
        let [stdout, stderr] = [output.stdout, output.stderr].map(String::from_utf8_lossy_owned);
        assert_eq!(output.status.code(), Some(exit_code), "{command:?}\n{stdout}\n{stderr}");
        Self { stdout, stderr }
    }

    /// Parses all of stdout as one document.
    #[track_caller]
    pub fn parse_json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}: {self:?}"))
    }
}

/// A running program. `Drop` sends SIGKILL.
pub struct BackgroundCommand {
    child: Child,
    /// The files for stdout and stderr.
    paths: [PathBuf; 2],
}

impl BackgroundCommand {
    pub fn send_signal(&self, signal: Signal) {
        send_signal(&self.child, signal);
    }

    #[track_caller]
    pub fn wait_for_exit(mut self, exit_code: i32) -> CommandOutput {
        wait_until(|| self.child.try_wait().unwrap().is_some());
        let [stdout, stderr] = self.paths.each_ref().map(|path| fs::read_to_string(path).unwrap());
        assert_eq!(self.child.wait().unwrap().code(), Some(exit_code), "{stdout}\n{stderr}");
        CommandOutput { stdout, stderr }
    }
}

impl Drop for BackgroundCommand {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}

pub fn send_signal(child: &Child, signal: Signal) {
    kill(Pid::from_raw(child.id().cast_signed()), signal).unwrap();
}

/// Both ends of a pseudo-terminal. Unlike with `openpty`, the children of other tests inherit neither.
pub fn open_terminal() -> (PtyMaster, File) {
    let flags = OFlag::O_RDWR | OFlag::O_NOCTTY | OFlag::O_CLOEXEC;
    let master = posix_openpt(flags).unwrap();
    grantpt(&master).and_then(|()| unlockpt(&master)).unwrap();
    let slave = open(ptsname_r(&master).unwrap().as_str(), flags, Mode::empty()).unwrap();
    (master, slave.into())
}

#[track_caller]
pub fn assert_contains(text: &str, expected: &str) {
    assert!(text.contains(expected), "no `{expected}` in:\n{text}");
}

/// The value of `field` in each element of `list`.
pub fn get_column(list: &Value, field: &str) -> Value {
    list.as_array().unwrap().iter().map(|element| element[field].clone()).collect()
}
