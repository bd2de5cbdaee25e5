use std::thread::sleep;
use std::time::{Duration, SystemTime};

use flow_core::model::time::format_short_duration;
use serde_json::Value;

use crate::support::{Project, assert_contains, wait_until};

const PAUSE: Duration = Duration::from_millis(300);

fn parse_time(time: &Value) -> SystemTime {
    humantime::parse_rfc3339(time.as_str().unwrap()).unwrap()
}

fn get_duration(run: &Value) -> Duration {
    Duration::from_secs_f64(run["duration_s"].as_f64().unwrap())
}

/// Checks that every command shows one duration for the ended run `r`, without `pause_count` pauses. Returns the run.
#[track_caller]
fn check_duration(project: &Project, pause_count: u32) -> Value {
    let run = project.run_json(0, "show r");
    let duration = get_duration(&run);
    let elapsed = parse_time(&run["ended_at"]).duration_since(parse_time(&run["started_at"])).unwrap();
    assert!(duration + PAUSE * pause_count <= elapsed, "{duration:?} of {elapsed:?}");
    assert_eq!(get_duration(&project.run_json(0, "runs")["runs"][0]), duration);
    for command in ["show r", "runs"] {
        assert_contains(&project.run_command(0, command).stdout, &format_short_duration(duration));
    }
    assert_contains(
        &project.run_command(0, "report r -o -").stdout,
        &format!("\"duration_s\":{}", run["duration_s"]),
    );
    run
}

#[test]
fn each_resume_adds_only_its_own_time() {
    let project = Project::with_flow("tasks: [{ id: work, command: 'sleep 0.1; test -e go' }]");
    project.run_command(1, "run flow.yaml --run-id r");
    sleep(PAUSE);
    project.run_command(1, "resume r");
    sleep(PAUSE);
    project.write_file("go", "");
    project.run_command(0, "resume r");
    let duration = get_duration(&check_duration(&project, 2));
    assert!(duration >= Duration::from_millis(300), "{duration:?}");

    // This resume only rewrites the header.
    project.run_command(0, "resume r --max-concurrency 3");
    assert_eq!(get_duration(&project.run_json(0, "show r")), duration);
    project.run_command(0, "resume r --rerun work");
    assert!(get_duration(&check_duration(&project, 2)) >= duration + Duration::from_millis(100));
}

#[test]
fn the_time_after_a_crash_counts_for_neither_the_run_nor_its_task() {
    for (command, exit_code) in [("resume r", 0), ("cancel r", 0)] {
        let project = Project::with_flow(
            "tasks: [{ id: first, command: 'sleep 0.1' }, { id: second, command: 'GATE', depends_on: [first] }]",
        );
        drop(project.spawn_gated_run(""));
        let interrupted = get_duration(&project.run_json(0, "show r"));
        assert!(interrupted >= Duration::from_millis(100), "{interrupted:?}");
        project.write_file("go", "");
        sleep(PAUSE);
        assert_eq!(get_duration(&project.run_json(0, "runs")["runs"][0]), interrupted);
        project.run_command(exit_code, command);
        let run = check_duration(&project, 1);
        assert!(get_duration(&run) >= interrupted);
        let attempt = &run["tasks"][1]["attempt_history"][0];
        assert_eq!(attempt["ended_at"], attempt["started_at"]);
    }
}

#[test]
fn a_resume_that_only_waits_does_not_count_the_pause() {
    let project = Project::with_flow("tasks: [{ id: publish, command: 'true', approval: true }]");
    let run = project.spawn_command("run", "run flow.yaml --run-id r");
    wait_until(|| project.read_file("run.err").contains("approval"));
    drop(run);
    sleep(PAUSE);
    let _resumed = project.spawn_command("resume", "resume r");
    wait_until(|| {
        let run = project.run_json(0, "show r");
        run["interrupted"] == false
            && get_duration(&run) + PAUSE <= parse_time(&run["started_at"]).elapsed().unwrap()
    });
}

#[test]
fn a_pruned_run_leaves_no_pause_to_the_next() {
    let project = Project::with_flow("tasks: [{ id: work, command: 'test -e go' }]");
    project.run_command(1, "run flow.yaml --run-id r");
    project.write_file("go", "");
    project.run_command(0, "resume r");
    project.run_command(0, "prune --older-than 0");
    let run = project.run_json(0, "run flow.yaml --run-id r");
    let elapsed = parse_time(&run["ended_at"]).duration_since(parse_time(&run["started_at"])).unwrap();
    assert_eq!(get_duration(&run), elapsed);
}
