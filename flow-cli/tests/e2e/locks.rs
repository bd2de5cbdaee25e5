//! Waiting for a lock that another process holds on the store.

use std::fs::File;

use nix::sys::signal::Signal;
use rusqlite::Connection;

use crate::support::{Project, assert_contains, wait_until};

const FLOW: &str = "tasks: [{ id: a, command: 'GATE' }]";
const WARNING: &str = "warning: waiting for another process to release its lock on ";

fn acquire_write_lock(project: &Project) -> Connection {
    flow_store::Store::open(project.get_path(".flow")).unwrap();
    let journal = Connection::open(project.get_path(".flow/journal.db")).unwrap();
    journal.execute_batch("BEGIN IMMEDIATE").unwrap();
    journal
}

fn acquire_open_lock(project: &Project) -> File {
    project.write_file(".flow/open.lock", "");
    let file = File::open(project.get_path(".flow/open.lock")).unwrap();
    file.lock().unwrap();
    file
}

fn check_run_waits_for<T>(acquire_lock: fn(&Project) -> T, timeout_exit_code: i32) {
    let project = Project::with_flow(FLOW);
    project.write_file("go", "");
    let lock = acquire_lock(&project);
    assert_contains(
        &project.run_command(timeout_exit_code, "run flow.yaml --deadline 1ms").stderr,
        "still holds its lock",
    );

    let run = project.spawn_command("run", "run flow.yaml -q");
    wait_until(|| project.read_file("run.err").contains(WARNING));
    assert!(!project.get_path("started").exists());
    drop(lock);
    assert_eq!(run.wait_for_exit(0).stderr.matches(WARNING).count(), 1);
}

#[test]
fn a_run_waits_for_the_write_lock_with_a_warning_until_its_deadline() {
    check_run_waits_for(acquire_write_lock, 1);
}

#[test]
fn a_run_waits_for_the_open_lock_with_a_warning_until_its_deadline() {
    check_run_waits_for(acquire_open_lock, 2);
}

#[test]
fn ctrl_c_ends_the_wait_of_the_last_commit_and_the_run_resumes() {
    let project = Project::with_flow(FLOW);
    let run = project.spawn_gated_run("");
    let lock = acquire_write_lock(&project);
    project.write_file("go", "");
    wait_until(|| project.read_file("run.err").contains(WARNING));
    run.send_signal(Signal::SIGINT);
    assert_contains(&run.wait_for_exit(1).stderr, "still holds its lock");
    drop(lock);
    project.run_command(0, "resume r");
}

#[test]
fn prune_waits_for_the_write_lock_with_a_warning() {
    let project = Project::with_flow(FLOW);
    let lock = acquire_write_lock(&project);
    let prune = project.spawn_command("prune", "prune");
    wait_until(|| project.read_file("prune.err").contains(WARNING));
    drop(lock);
    prune.wait_for_exit(0);
}
