//! Runs of cached tasks: no fault causes a wrong hit or loses a run.

use std::collections::BTreeSet;

use flow_store::Store;
use serde_json::{Value, json};

use super::*;
use crate::mounts::Mount;
use crate::support::get_column;

/// Each task appends its id to `attempts`. `report` gets its input only as the output of `convert`.
const FLOW: &str = r#"
tasks:
  - { id: copy, command: 'echo copy >> attempts; cat input > copied', cache: true, reads: [input], writes: [copied] }
  - { id: convert, command: 'echo convert >> attempts; tr a-z A-Z < copied', cache: true, reads: [copied], output: text, depends_on: [copy] }
  - id: report
    command: 'echo report >> attempts; printf %s "$TEXT" > result'
    env: { TEXT: '${{ convert.output }}' }
    cache: true
    writes: [result]
    depends_on: [convert]"#;

/// Runs the flow as `run_id`, and checks that every result is that of `input`. Returns the run's JSON.
#[track_caller]
fn run_and_check(project: &Project, run_id: &str, input: &str) -> Value {
    if project.read_file("input") != input {
        project.write_file("input", input);
    }
    let run = project.run_json(0, &format!("run flow.yaml --run-id {run_id}"));
    assert_eq!(run["tasks"][1]["output"], input.to_uppercase());
    assert_eq!([project.read_file("copied"), project.read_file("result")], [input, &input.to_uppercase()]);
    run
}

/// Checks that the run `r` has recorded each attempt that started.
fn check_attempts_recorded(project: &Project) {
    let started = project.read_file("attempts");
    if !started.is_empty() {
        for task in Store::open(project.get_path(".flow")).unwrap().run("r").unwrap().tasks {
            assert!(task.attempts as usize >= started.matches(&task.task_id).count(), "{}", task.task_id);
        }
    }
}

/// The faulted run creates the store.
fn check_first_run(fault: Fault) {
    let create_project = || {
        let project = Project::with_flow(FLOW);
        project.write_file("input", "new");
        project
    };
    inject_at_each_call(fault, "run flow.yaml --run-id r -q", create_project, |project| {
        check_attempts_recorded(project);
        run_and_check(project, "r", "new");
        run_and_check(project, "edited", "odd");
    });
}

/// The faulted run overwrites the files that the entries of an earlier run describe. The inputs have one size.
fn check_changed_run(fault: Fault) {
    let create_project = || {
        let project = Project::with_flow(FLOW);
        run_and_check(&project, "earlier", "old");
        project.write_file("attempts", "");
        project.write_file("input", "new");
        project
    };
    // A run replaces the state that the fault left, so consecutive faults take turns with the order of inputs.
    let orders = [[("reverted", "old"), ("edited", "new")], [("r", "new"), ("reverted", "old")]];
    let mut orders = orders.iter().cycle();
    inject_at_each_call(fault, "run flow.yaml --run-id r -q", create_project, |project| {
        check_attempts_recorded(project);
        let earlier = Store::open(project.get_path(".flow")).unwrap().run("earlier").unwrap();
        assert_eq!(earlier.tasks[1].output, "OLD");
        let runs = orders.next().unwrap();
        runs.iter().for_each(|(run_id, input)| _ = run_and_check(project, run_id, input));
        let repeated = run_and_check(project, "repeated", runs[1].1);
        assert_eq!(get_column(&repeated["tasks"], "cached"), json!([true, true, true]));
    });
}

#[test]
fn a_kill_at_any_sync_causes_no_wrong_hit() {
    check_changed_run(KILL_AT_SYNC);
}

#[test]
#[ignore = "slow"]
fn a_kill_at_any_call_causes_no_wrong_hit() {
    check_first_run(KILL_AT_CALL);
    check_changed_run(KILL_AT_CALL);
}

#[test]
#[ignore = "slow"]
fn a_full_disk_at_any_call_causes_no_wrong_hit() {
    check_first_run(FULL_AT_CALL);
    check_changed_run(FULL_AT_CALL);
}

#[test]
#[ignore = "requires root"]
fn a_full_file_system_causes_no_wrong_hit() {
    let mut outcomes = BTreeSet::new();
    for free_size in (0..320 << 10).step_by(16 << 10) {
        let project = Project::with_flow(FLOW);
        let mount = Mount::new(&project);
        run_and_check(&project, "earlier", "old");
        project.write_file("attempts", "");
        project.write_file("input", "new");
        mount.fill_except(free_size);
        let is_completed =
            project.build_command("run flow.yaml --run-id r -q").output().unwrap().status.success();
        assert!(!is_completed || project.read_file("result") == "NEW");
        outcomes.insert(is_completed);
        check_attempts_recorded(&project);

        std::fs::remove_file(project.get_path(".flow/filler")).unwrap();
        run_and_check(&project, "reverted", "old");
        run_and_check(&project, "edited", "new");
    }
    assert_eq!(outcomes, [false, true].into());
}

#[test]
fn twenty_processes_compute_each_key_once() {
    let project = Project::with_flow(FLOW);
    // The first round also creates the store.
    for input in ["old", "new"] {
        project.write_file("input", input);
        project.write_file("attempts", "");
        let runs = run_concurrently(&project, input);
        assert_eq!(project.read_file("attempts"), "copy\nconvert\nreport\n");
        assert_eq!(project.read_file("result"), input.to_uppercase());
        let store = Store::open(project.get_path(".flow")).unwrap();
        for run in runs {
            assert_eq!(
                store.run(run["run_id"].as_str().unwrap()).unwrap().tasks[1].output,
                input.to_uppercase()
            );
        }
    }
}
