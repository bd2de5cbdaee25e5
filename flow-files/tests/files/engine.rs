//! Docker tasks against a fake `docker` command that simulates an unresponsive or stopped engine.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use crate::support::*;

/// Logs each subcommand. From the one named in the file `fail_from` on, all run the script `failure`.
const FAKE_DOCKER: &str = r#"#!/bin/sh
cd "$FLOW_TEST_PROJECT"
echo "$1" >>calls
[ "$1" != "$(cat fail_from)" ] || echo >failing
[ ! -e failing ] || . ./failure
[ "$1" != image ] || echo '{}'
"#;
const HANG: &str = "echo $$ >>pids; exec sleep 1000";
const REFUSE: &str = "echo Cannot connect to the Docker daemon >&2; exit 1";
const DOCKER_TASK: &str = "id: a, type: docker, command: 'true', extras: {image: any}";

fn create_project(options: &str, fail_from: &str, failure: &str) -> Project {
    let project = Project::from_tasks(&[&format!("{DOCKER_TASK}, {options}")]);
    fs::set_permissions(project.write("bin/docker", FAKE_DOCKER), PermissionsExt::from_mode(0o755)).unwrap();
    project.write("fail_from", fail_from);
    project.write("failure", failure);
    project
}

/// Starts or resumes the run, and returns its report as JSON text.
fn run_with_fake_docker(project: &Project, setup: &str) -> String {
    assert!(
        project
            .build_runner(&format!("PATH=$FLOW_TEST_PROJECT/bin:$PATH; {setup}"))
            .status()
            .unwrap()
            .success()
    );
    project.read("report.json")
}

#[test]
fn a_timeout_ends_the_task_at_any_unresponsive_step() {
    std::thread::scope(|scope| {
        for step in ["image", "create", "cp", "start"] {
            scope.spawn(move || {
                let project = create_project("timeout: 1h", step, HANG);
                assert_contains(
                    &run_with_fake_docker(&project, "export FLOW_TEST_EXPIRE_TIMEOUT=1"),
                    "timed",
                );
                assert!(!project.has_live_process("pids"), "{step}");
            });
        }
    });
}

#[test]
fn a_stopped_engine_blocks_only_docker_tasks() {
    let project = create_project("retries: 1, retry_delay: 1ms", "start", REFUSE);
    // The retry must not overlap a container that may still be running.
    assert_contains(&run_with_fake_docker(&project, ""), "cannot remove the container");
    assert_eq!(project.read("calls").matches("create").count(), 1);

    project.write(
        "flow.yaml",
        "tasks: [{id: a, command: echo >replaced}, {id: b, depends_on: a, command: exit 1}]",
    );
    run_with_fake_docker(&project, "");
    assert!(project.get_path("replaced").exists());

    fs::remove_file(project.get_path("failing")).unwrap();
    project.write("calls", "");
    run_with_fake_docker(&project, "");
    assert_eq!(project.read("calls"), "kill\nrm\n");
    run_with_fake_docker(&project, "");
    assert_eq!(project.read("calls"), "kill\nrm\n");
}
