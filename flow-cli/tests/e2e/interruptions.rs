//! Hang-ups, and the orphans of an interrupted run.

use std::process::{Command, Stdio};

use nix::sys::signal::Signal;
use serde_json::json;

use crate::support::{self, Project, assert_contains, get_column, open_terminal, send_signal, wait_until};

const FLOW: &str = "
tasks:
  - { id: first, command: 'echo once >> first.txt' }
  - { id: slow, command: 'echo $$ > pid; GATE', depends_on: [first] }
finally: [{ id: cleanup, command: 'touch cleaning; while [ -e pause ]; do sleep 0.02; done' }]";

/// `flow run`, with SIGHUP and SIGQUIT at `disposition`, which is `default` or `ignore`.
fn build_command(project: &Project, disposition: &str) -> Command {
    let mut command = Command::new("env");
    command.arg(format!("--{disposition}-signal=HUP,QUIT")).arg(support::FLOW);
    command.args(["run", "flow.yaml", "--run-id", "r"]).current_dir(project.get_path(""));
    command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    command
}

fn get_statuses(project: &Project) -> serde_json::Value {
    get_column(&project.run_json(0, "show r")["tasks"], "status")
}

fn is_task_running(project: &Project) -> bool {
    let stat = std::fs::read_to_string(format!("/proc/{}/stat", project.read_file("pid").trim()));
    stat.is_ok_and(|stat| !stat.contains(") Z "))
}

#[test]
fn sighup_and_sigquit_cancel_unless_ignored_at_startup() {
    for signal in [Signal::SIGHUP, Signal::SIGQUIT] {
        for (disposition, exit_code, status) in [("default", 130, "cancelled"), ("ignore", 0, "completed")] {
            let project = Project::with_flow(FLOW);
            let mut child = build_command(&project, disposition).spawn().unwrap();
            project.wait_for_file("started");
            send_signal(&child, signal);
            if disposition == "ignore" {
                assert_eq!(get_statuses(&project)[1], "running");
                project.write_file("go", "");
            }
            assert_eq!(child.wait().unwrap().code(), Some(exit_code));
            assert_eq!(get_statuses(&project), json!(["completed", status, "completed"]));
        }
    }
}

#[test]
fn a_closed_terminal_and_repeated_sighups_do_not_skip_finally() {
    let project = Project::with_flow(FLOW);
    project.write_file("pause", "");
    let (master, slave) = open_terminal();
    let mut command = build_command(&project, "default");
    let mut child =
        command.env("TERM", "xterm").stdout(slave.try_clone().unwrap()).stderr(slave).spawn().unwrap();
    project.wait_for_file("started");
    drop(master);
    send_signal(&child, Signal::SIGHUP);
    project.wait_for_file("cleaning");
    send_signal(&child, Signal::SIGHUP);
    assert_eq!(get_statuses(&project)[2], "running");
    let stderr_path = format!("/proc/{}/fd/2", child.id());
    wait_until(|| std::fs::read_link(&stderr_path).unwrap() == std::path::Path::new("/dev/null"));
    std::fs::remove_file(project.get_path("pause")).unwrap();
    assert_eq!(child.wait().unwrap().code(), Some(130));
    assert_eq!(get_statuses(&project), json!(["completed", "cancelled", "completed"]));
}

#[test]
fn cancel_stops_orphans_and_leaves_a_cancelled_run_that_resumes() {
    let project = Project::with_flow(FLOW);
    drop(project.spawn_gated_run(""));
    assert!(is_task_running(&project));
    assert_eq!(project.run_json(0, "cancel r")["status"], "cancelled");
    assert!(!is_task_running(&project));
    assert_eq!(get_statuses(&project), json!(["completed", "cancelled", "cancelled"]));
    assert_contains(&project.run_command(2, "cancel r").stderr, "it has ended as cancelled");

    project.write_file("go", "");
    project.run_command(0, "resume r");
    assert_eq!(get_statuses(&project), json!(["completed", "completed", "completed"]));
    assert_eq!(project.read_file("first.txt"), "once\n");
}

#[test]
fn prune_stops_orphans_unless_it_is_a_dry_run() {
    let project = Project::with_flow(FLOW);
    drop(project.spawn_gated_run(""));
    project.run_command(0, "prune --older-than 0s --unfinished --dry-run");
    assert!(is_task_running(&project));
    assert_contains(&project.run_command(0, "prune --older-than 0s --unfinished").stdout, "removed 1 run");
    assert!(!is_task_running(&project));
}
