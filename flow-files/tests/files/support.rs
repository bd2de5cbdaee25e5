use std::fs;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use flow_files::{FlowFile, RunFolder, Stream};
use flow_runtime::{Run, RunReport, Runner};
use flow_store::Store;
use serde_json::Value;
use tokio::runtime::Builder;

/// A temporary directory that contains `flow.yaml`.
pub struct Project(
    PathBuf,
    #[expect(dead_code, reason = "`Drop` removes the directory")] Option<tempfile::TempDir>,
);

impl Project {
    pub fn new(yaml: &str) -> Self {
        let directory = tempfile::tempdir().unwrap();
        let project = Self(directory.path().to_owned(), Some(directory));
        project.write("flow.yaml", yaml);
        project
    }

    /// Each of `tasks` is the content of a YAML flow mapping, without the braces.
    pub fn from_tasks(tasks: &[&str]) -> Self {
        Self::new(&format!(
            "tasks:\n{}",
            tasks.iter().map(|task| format!("- {{{task}}}\n")).collect::<String>()
        ))
    }

    pub fn get_path(&self, name: &str) -> PathBuf {
        self.0.join(name)
    }

    pub fn write(&self, name: &str, text: impl AsRef<[u8]>) -> PathBuf {
        fs::create_dir_all(self.get_path(name).parent().unwrap()).unwrap();
        fs::write(self.get_path(name), text).unwrap();
        self.get_path(name)
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.get_path(name)).unwrap_or_default()
    }

    pub fn load(&self) -> FlowFile {
        flow_files::load(self.get_path("flow.yaml")).unwrap()
    }

    /// The load error, with paths relative to the project.
    pub fn get_load_error(&self, name: &str) -> String {
        flow_files::load(self.get_path(name))
            .unwrap_err()
            .to_string()
            .replace(&format!("{}/", self.0.display()), "")
    }

    pub fn get_run_directory(&self) -> RunFolder {
        RunFolder::new(self.get_path("run"))
    }

    pub fn read_log(&self, id: &str, attempt: u32, stream: Stream) -> String {
        fs::read_to_string(self.get_run_directory().log(id, None, attempt, stream)).unwrap_or_default()
    }

    pub fn prepare_run(&self) -> Run {
        let file = self.load();
        file.flow.run().params(file.params).state(self.get_run_directory())
    }

    pub fn prepare_durable_run(&self) -> Run {
        let file = self.load();
        let store = Store::open(self.get_path("store")).unwrap();
        Runner::builder()
            .journal(store)
            .build()
            .run(&file.flow)
            .params(file.params)
            .state(self.get_run_directory())
    }

    pub async fn run(&self) -> RunReport {
        finish_run(self.prepare_run()).await
    }

    pub async fn wait_for_file(&self, name: &str) {
        let start = Instant::now();
        while self.read(name).is_empty() {
            assert!(start.elapsed() < Duration::from_secs(120), "the file `{name}` is still empty");
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    }

    /// Waits for the file `name`, then advances tokio's clock past a task's `timeout: 1h`.
    pub async fn expire_timeout_after(&self, name: &str) {
        self.wait_for_file(name).await;
        tokio::time::pause();
        tokio::time::advance(Duration::from_hours(1)).await;
        tokio::time::resume();
    }

    /// A command that runs the flow with the run id `run` in a child process, after the shell commands in
    /// `setup`.
    pub fn build_runner(&self, setup: &str) -> Command {
        let mut runner = Command::new("sh");
        runner
            .args(["-c", &format!("{setup}\nexec \"$0\" --exact support::run_child --ignored --nocapture")]);
        runner.arg(std::env::current_exe().unwrap()).env("FLOW_TEST_PROJECT", &self.0).stdout(Stdio::null());
        runner
    }

    /// Whether any process id in the file `name` is alive.
    pub fn has_live_process(&self, name: &str) -> bool {
        let ids = self.read(name);
        assert!(!ids.is_empty());
        ids.split_whitespace().any(|id| {
            let state = Command::new("ps").args(["-o", "stat=", "-p", id]).output().unwrap().stdout;
            state.trim_ascii().first().is_some_and(|&state| state != b'Z')
        })
    }
}

#[test]
#[ignore = "other tests start this as a child process"]
fn run_child() {
    let Some(directory) = std::env::var_os("FLOW_TEST_PROJECT") else { return };
    let project = Project(directory.into(), None);
    let expires_timeout = std::env::var_os("FLOW_TEST_EXPIRE_TIMEOUT").is_some();
    // Only a current-thread runtime can advance its clock.
    let mut runtime =
        if expires_timeout { Builder::new_current_thread() } else { Builder::new_multi_thread() };
    runtime.enable_all().build().unwrap().block_on(async {
        let run_id = std::env::var("FLOW_TEST_RUN_ID").unwrap_or_else(|_| "run".to_owned());
        let run = project.prepare_durable_run().run_id(run_id).start().unwrap();
        if std::env::var_os("FLOW_TEST_KILL_ALL").is_some() {
            project.wait_for_file("started").await;
            flow_files::kill_all();
            std::process::exit(0);
        }
        if expires_timeout {
            project.expire_timeout_after("pids").await;
        }
        project.write("report.json", serde_json::to_string(&finish_run(run).await).unwrap());
    });
}

pub async fn finish_run(
    run: impl IntoFuture<Output = Result<RunReport, flow_runtime::RunError>>,
) -> RunReport {
    run.await.or_else(|error| error.into_report()).unwrap()
}

#[track_caller]
pub fn get_output(report: &RunReport, id: &str) -> Value {
    report.output_by_id::<Value>(id).unwrap_or_else(|| panic!("{id}: {}", get_error(report, id))).clone()
}

pub fn get_error(report: &RunReport, id: &str) -> String {
    report.task_by_id(id).unwrap().error.map(|error| format!("{error:#}")).unwrap_or_default()
}

pub fn get_label(report: &RunReport, id: &str) -> &'static str {
    let task = report.task_by_id(id).unwrap();
    task.status.label(task.reason)
}

#[track_caller]
pub fn assert_contains(text: &str, part: &str) {
    assert!(text.contains(part), "`{part}` does not occur in:\n{text}");
}
