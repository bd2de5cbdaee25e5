//! The example `daily`, in Rust and as a flow file. `cargo test` builds it unless a target is selected.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use crate::support::{BackgroundCommand, FLOW, Project, assert_contains, wait_until};

const DIRECTORY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/daily");
const FILES: [&str; 6] = [
    "daily.yaml",
    "partition.yaml",
    "clean.awk",
    "inbox/2027-01-01.csv",
    "inbox/2027-01-02.csv",
    "inbox/2027-01-03.csv",
];
const REPORT: &str = "date,orders,cents\n2027-01-01,5,16380\n2027-01-02,5,9800\n";

/// A copy of the example's directory, with one form of the flow.
struct Pipeline {
    project: Project,
    flow: &'static str,
}

impl Pipeline {
    fn new(flow: &'static str) -> Self {
        let program = Path::new(FLOW).with_file_name(if flow == "daily" { "examples/daily" } else { "flow" });
        assert!(program.exists(), "first run `cargo build --example daily`");
        let project = Project::with_program(program);
        for name in FILES {
            project.write_file(name, &fs::read_to_string(Path::new(DIRECTORY).join(name)).unwrap());
        }
        Self { project, flow }
    }

    fn spawn_run(&self, run_id: &str, flags: &str) -> BackgroundCommand {
        let run = self.project.spawn_command("run", &format!("run {} --run-id {run_id} {flags}", self.flow));
        wait_until(|| {
            self.project.build_command(&format!("show {run_id}")).output().unwrap().status.success()
        });
        run
    }

    /// The task of the latest run. Null if the run does not list it yet.
    fn read_task(&self, task_id: &str) -> Value {
        let run = self.project.run_json(0, "show latest");
        run["tasks"]
            .as_array()
            .unwrap()
            .iter()
            .find(|task| task["task_id"] == task_id)
            .cloned()
            .unwrap_or_default()
    }

    #[track_caller]
    fn wait_for_field(&self, task_id: &str, field: &str, expected: &str) {
        wait_until(|| {
            assert_eq!(
                self.project.run_json(0, "runs")["runs"][0]["status"],
                "running",
                "{}",
                self.project.read_file("run.out")
            );
            self.read_task(task_id)[field] == expected
        });
    }

    fn decide_approval(&self, command: &str) {
        self.wait_for_field("publish", "waiting", "approval");
        self.project.run_command(0, command);
    }
}

fn publish_after_approval_and_reuse_the_cache(pipeline: &Pipeline) {
    let project = &pipeline.project;
    assert_eq!(project.run_json(0, &format!("check {}", pipeline.flow))["warnings"], json!([]));
    let run = pipeline.spawn_run("first", "");
    pipeline.wait_for_field("publish", "waiting", "approval");
    assert_eq!([project.read_file("out/draft.csv"), project.read_file("out/report.csv")], [REPORT, ""]);
    project.run_command(0, "approve latest publish");
    run.wait_for_exit(0);
    assert_eq!([project.read_file("out/report.csv"), project.read_file("out/alert.txt")], [REPORT, ""]);
    assert_contains(
        &project.run_command(0, "logs latest 'import[1]/clean'").stdout,
        "line 4: 1008,filter,n/a",
    );
    let totals = json!({ "date": "2027-01-02", "accepted": 5, "rejected": 1, "cents": 9800 });
    for name in ["import[1]/clean", "import[1]"] {
        assert_eq!(project.run_json(0, &format!("output latest '{name}'")), totals);
    }
    assert_eq!(project.run_json(0, "output latest import")[1], totals);

    project.write_file("inbox/2027-01-02.csv", "order_id,product,cents\n1006,coffee,2500\n");
    let run = pipeline.spawn_run("second", "");
    pipeline.decide_approval("approve latest publish");
    run.wait_for_exit(0);
    assert_eq!(
        ["import[0]/clean", "import[1]/clean"].map(|id| pipeline.read_task(id)["cached"].clone()),
        [true, false]
    );
    assert_eq!(project.read_file("out/report.csv"), REPORT.replace("5,9800", "1,2500"));
}

fn alert_on_a_rejection(pipeline: &Pipeline) {
    let run = pipeline.spawn_run("r", "");
    pipeline.decide_approval("reject latest publish --comment 'too low'");
    run.wait_for_exit(1);
    let alert = pipeline.project.read_file("out/alert.txt");
    assert_contains(&alert, "The run r failed.\npublish: ");
    assert_contains(&alert, "too low");
    assert!(!pipeline.project.get_path("out/report.csv").exists());
}

fn alert_on_a_failing_partition(pipeline: &Pipeline) {
    let project = &pipeline.project;
    pipeline.spawn_run("r", r#"--param 'dates=["2027-01-01","2027-01-03"]'"#).wait_for_exit(1);
    let alert = project.read_file("out/alert.txt");
    assert_contains(&alert, "import[1]/check_quality: ");
    assert_contains(&alert, "2027-01-03: 3 of 4 rows were rejected");
    assert!(!alert.contains("import[0]"), "{alert}");
    assert!(!project.get_path("out/draft.csv").exists());
}

fn resume_after_a_kill_during_each_wait(pipeline: &Pipeline) {
    let project = &pipeline.project;
    let late_file = project.read_file("inbox/2027-01-02.csv");
    fs::remove_file(project.get_path("inbox/2027-01-02.csv")).unwrap();
    let run = pipeline.spawn_run("r", "");
    pipeline.wait_for_field("import[1]/wait_for_file", "waiting", "poll");
    pipeline.wait_for_field("import[0]/check_quality", "status", "completed");
    drop(run);

    project.write_file("inbox/2027-01-02.csv", &late_file);
    let run = project.spawn_command("run", "resume latest");
    pipeline.wait_for_field("publish", "waiting", "approval");
    drop(run);

    project.run_command(0, "approve latest publish");
    project.run_command(0, "resume latest");
    assert_eq!([project.read_file("out/report.csv"), project.read_file("out/alert.txt")], [REPORT, ""]);
    for task_id in ["import[0]/clean", "import[1]/clean", "summarize", "publish"] {
        assert_eq!(pipeline.read_task(task_id)["attempts"], 1, "{task_id}");
    }
}

/// Defines a module for each scenario, with a test for each form of the flow.
macro_rules! test_both_forms {
    ($($scenario:ident),*) => {$(
        mod $scenario {
            #[test]
            fn in_rust() {
                super::$scenario(&super::Pipeline::new("daily"));
            }

            #[test]
            fn in_a_file() {
                super::$scenario(&super::Pipeline::new("daily.yaml"));
            }
        }
    )*};
}

test_both_forms!(
    publish_after_approval_and_reuse_the_cache,
    alert_on_a_rejection,
    alert_on_a_failing_partition,
    resume_after_a_kill_during_each_wait
);
