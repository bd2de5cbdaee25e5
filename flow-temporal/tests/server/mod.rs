//! Temporal's development server, on loopback, in a temporary directory.

use std::net::TcpListener;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use tempfile::TempDir;

/// A child process. `Drop` kills it.
pub struct Process(pub Child);

impl Drop for Process {
    fn drop(&mut self) {
        _ = self.0.kill();
        _ = self.0.wait();
    }
}

pub struct Server {
    process: Option<Process>,
    port: u16,
    is_persistent: bool,
    directory: TempDir,
}

fn build_temporal_command() -> Command {
    let mut command = Command::new("temporal");
    command
        .args(["--disable-config-env", "--disable-config-file"])
        .env("TEMPORAL_VERSION_CHECK_DISABLED", "1");
    command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    command
}

impl Server {
    /// If `is_persistent`, the database is on disk, and runs survive a restart.
    pub fn start(is_persistent: bool) -> Self {
        let find_free_port = || TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        // Another process may bind one of the ports first.
        for _ in 0..5 {
            let mut server = Self {
                process: None,
                port: find_free_port(),
                is_persistent,
                directory: TempDir::new().unwrap(),
            };
            if server.restart() {
                return server;
            }
        }
        panic!("the server does not start");
    }

    /// Kills and starts the server. Returns whether it became ready.
    pub fn restart(&mut self) -> bool {
        self.process = None;
        let mut command = build_temporal_command();
        command.args(["server", "start-dev", "--ip", "127.0.0.1", "--headless", "--port"]);
        command.arg(self.port.to_string());
        if self.is_persistent {
            command.arg("--db-filename").arg(self.get_directory().join("temporal.db"));
        }
        let mut process = Process(command.spawn().expect("`temporal` must be on the PATH"));
        let started_at = Instant::now();
        while process.0.try_wait().unwrap().is_none() && started_at.elapsed() < Duration::from_secs(120) {
            if self.run_command(&["workflow", "count"]).is_some() {
                self.process = Some(process);
                return true;
            }
            std::thread::sleep(Duration::from_millis(200));
        }
        false
    }

    /// The output of Temporal's own command line, if it succeeds.
    pub fn run_command(&self, arguments: &[&str]) -> Option<String> {
        let output = build_temporal_command()
            .args(arguments)
            .args(["--address", &self.get_address()])
            .stdout(Stdio::piped())
            .output();
        output
            .ok()
            .filter(|output| output.status.success())
            .map(|output| String::from_utf8(output.stdout).unwrap())
    }

    pub fn get_address(&self) -> String {
        format!("127.0.0.1:{}", self.port)
    }

    pub fn get_directory(&self) -> &Path {
        self.directory.path()
    }
}
