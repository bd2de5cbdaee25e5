//! Polling and approvals, across processes and `kill -9`.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;

use flow_service::Service;
use serde_json::{Value, json};

use crate::support::{BackgroundCommand, Project, assert_contains, get_column, wait_until};

const RELEASE: &str = "
tasks:
- { id: build, command: 'echo build >> trace' }
- { id: publish, command: 'echo publish >> trace', depends_on: [build], approval: true, retries: 2 }";

/// Starts `line`, and waits until it prints the command that approves `name`.
fn spawn_until_request(project: &Project, line: &str, name: &str) -> BackgroundCommand {
    let run = project.spawn_command("run", line);
    wait_until(|| project.read_file("run.err").contains(&format!("approve r {name}\n")));
    run
}

fn get_task(project: &Project, index: usize) -> Value {
    project.run_json(0, "show r")["tasks"][index].take()
}

fn list_requests(project: &Project) -> Vec<(String, bool)> {
    let service = Service::new(project.get_path(".flow"), flow_store::Options::default());
    let requests = service.list_pending_approvals(None).unwrap();
    requests.into_iter().map(|request| (request.task_id, request.interrupted)).collect()
}

#[test]
fn an_approval_reaches_a_live_run_and_is_shown() {
    let project = Project::with_flow(RELEASE);
    let run = spawn_until_request(&project, "run flow.yaml --run-id r --quiet", "publish");
    let task = get_task(&project, 1);
    assert_eq!((&task["status"], &task["waiting"]), (&json!("pending"), &json!("approval")));
    assert_contains(&project.run_command(0, "show r").stdout, "awaiting approval");
    assert_eq!(list_requests(&project), [("publish".to_owned(), false)]);
    assert_contains(&project.run_command(2, "approve r build").stderr, "Awaiting approval: publish");
    assert_contains(&project.run_command(2, "approve r pubish").stderr, "did you mean `publish`");

    let mut approve = project.build_command("approve r publish --comment '<b>checked</b>'");
    assert!(approve.env("USER", "ada").output().unwrap().status.success());
    assert_contains(&run.wait_for_exit(0).stdout, "approved by ada at ");
    let task = get_task(&project, 1);
    assert_eq!((&task["waiting"], &task["decision"]["comment"]), (&json!(null), &json!("<b>checked</b>")));
    assert_eq!(get_column(&task["status_history"], "status"), json!(["pending", "running", "completed"]));
    assert_contains(&project.run_command(2, "reject r publish").stderr, "already approved by ada");
    assert_eq!(list_requests(&project), []);
    project.run_command(0, "report r --output r.html");
    assert_contains(&project.read_file("r.html"), r"\u003cb>checked");
}

#[test]
fn a_decision_without_a_process_applies_on_resume() {
    let project = Project::with_flow(RELEASE);
    drop(spawn_until_request(&project, "run flow.yaml --run-id r", "publish"));
    drop(spawn_until_request(&project, "resume r", "publish"));
    assert_eq!(list_requests(&project), [("publish".to_owned(), true)]);
    assert_contains(&project.run_command(0, "reject r publish --comment early").stdout, "resume r");
    assert_eq!(get_task(&project, 1)["decision"]["verdict"], "rejected");
    let task = project.run_json(1, "resume r")["tasks"][1].take();
    assert_eq!((&task["reason"], &task["attempts"]), (&json!("rejected"), &json!(1)));

    drop(spawn_until_request(&project, "resume r", "publish"));
    assert_eq!(project.run_json(0, "approve r publish")["needs_resume"], true);
    project.run_command(0, "resume r");
    assert_eq!(project.read_file("trace"), "build\npublish\n");
}

#[test]
fn a_decision_lapses_when_an_input_or_the_command_changes() {
    let project = Project::with_flow(RELEASE);
    drop(spawn_until_request(&project, "run flow.yaml --run-id r", "publish"));
    project.run_command(0, "approve r publish");
    drop(spawn_until_request(&project, "resume r --rerun build", "publish"));
    assert_eq!(get_task(&project, 1)["decision"], json!(null));
    project.run_command(0, "approve r publish");
    project.write_file("flow.yaml", &RELEASE.replace("echo publish", "echo edited"));
    drop(spawn_until_request(&project, "resume r", "publish"));
    assert_eq!(project.read_file("trace"), "build\nbuild\n");
    project.run_command(0, "cancel r");
    assert_eq!(list_requests(&project), []);
    assert_contains(&project.run_command(2, "approve r publish").stderr, "resume it first");
}

#[test]
fn a_cached_task_asks_before_its_lookup_and_never_before_its_parents_end() {
    let project = Project::with_flow(
        "tasks:
- { id: slow, command: 'GATE' }
- { id: publish, command: 'echo publish >> trace', depends_on: [slow], approval: true, cache: true }",
    );
    let run = project.spawn_gated_run("");
    assert_contains(&project.run_command(2, "approve r publish").stderr, "it has not asked");
    project.write_file("go", "");
    wait_until(|| !list_requests(&project).is_empty());
    project.run_command(0, "approve r publish");
    run.wait_for_exit(0);

    let run = project.spawn_command("second", "run flow.yaml --run-id second --json");
    wait_until(|| !list_requests(&project).is_empty());
    project.run_command(0, "approve second publish");
    assert_eq!(run.wait_for_exit(0).parse_json()["tasks"][1]["cached"], true);
}

#[test]
fn items_without_a_command_are_decided_by_name() {
    let project = Project::with_flow(
        "defaults: { cache: true }
tasks:
- { id: list, command: 'echo [1, 2]', output: json }
- { id: review, for_each: list, approval: true, min_success: 1 }",
    );
    drop(spawn_until_request(&project, "run flow.yaml --run-id r", "'review[1]'"));
    assert_eq!(get_task(&project, 1)["waiting"], "approval");
    assert_contains(&project.run_command(2, "approve r review").stderr, "review[0], review[1]");
    project.run_command(0, "reject r 'review[0]'");
    let run = spawn_until_request(&project, "resume r --json", "'review[1]'");
    project.run_command(0, "approve r 'review[1]'");
    let items = run.wait_for_exit(0).parse_json()["tasks"][1]["items"].take();
    assert_eq!(get_column(&items, "status"), json!(["failed", "completed"]));
}

#[test]
fn a_task_in_an_instance_is_decided_by_its_full_id() {
    let project = Project::with_flow(
        r#"tasks: [{ id: all, type: subflow, command: import.yaml, for_each: [eu, us, asia], min_success: 2,
                     extras: { params: { region: "${{ item }}" } } }]"#,
    );
    project.write_file(
        "import.yaml",
        r#"{ output: load, tasks: [{ id: load, command: [echo, "${{ params.region }}"], output: text, approval: true }] }"#,
    );
    let run = project.spawn_command("run", "run flow.yaml --run-id r");
    wait_until(|| project.read_file("run.err").matches("To approve").count() == 3);
    assert_eq!(get_task(&project, 3)["item_name"], "us");
    project.run_command(2, "approve r all/load");
    project.run_command(0, "approve r 'all[1]/load'");
    wait_until(|| get_task(&project, 3)["status"] == "completed");
    drop(run);

    let names: Vec<_> = list_requests(&project).into_iter().map(|(name, _)| name).collect();
    assert_eq!(names, ["all[0]/load", "all[2]/load"]);
    project.run_command(0, "reject r 'all[0]/load'");
    project.run_command(0, "approve r 'all[2]/load'");
    assert_eq!(project.run_json(0, "resume r")["tasks"][1]["output"], json!([null, "us", "asia"]));
    for (selection, expected) in
        [("all", "us\nasia\n"), ("'all[2]'", "asia\n"), ("all --item 1", "us\n"), ("'all[1]/load'", "us\n")]
    {
        assert_eq!(project.run_command(0, &format!("logs r {selection}")).stdout, expected);
    }
}

#[test]
fn polling_survives_repeated_kills_and_records_nothing_for_each_poll() {
    let project = Project::with_flow(
        "tasks: [{ id: sensor, command: 'echo poll | tee -a polls; test -e input', poll_interval: 5ms, reads: [input] }]",
    );
    for _ in 0..4 {
        project.write_file("polls", "");
        let _run = project.spawn_command("run", "run flow.yaml --run-id r");
        wait_until(|| project.read_file("polls").lines().count() > 3);
        assert_eq!(get_task(&project, 0)["waiting"], "poll");
    }
    let run = project.spawn_command("run", "resume r --json");
    project.write_file("polls", "");
    wait_until(|| project.read_file("polls").lines().count() > 10);
    project.write_file("input", "");
    let task = run.wait_for_exit(0).parse_json()["tasks"][0].take();
    let statuses = ["pending", "running"].repeat(5).into_iter().chain(["completed"]);
    assert_eq!(get_column(&task["status_history"], "status"), json!(Vec::from_iter(statuses)));
    assert!(project.run_command(0, "logs r").stdout.matches("poll").count() <= 5);
    // The file appeared during the wait, which is no change, but its removal is one.
    assert_eq!(project.run_json(0, "resume r --dry-run")["tasks"][0]["action"], "keep");
    fs::remove_file(project.get_path("input")).unwrap();
    assert_eq!(project.run_json(0, "resume r --dry-run")["tasks"][0]["causes"], json!(["file: input"]));
}

#[test]
fn only_exit_code_1_and_status_404_mean_not_ready() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    let server = std::thread::spawn(move || {
        for status in ["404 Not Found", "404 Not Found", "200 OK"] {
            let mut client = BufReader::new(listener.accept().unwrap().0);
            while client.read_line(&mut String::new()).unwrap() > 2 {}
            write!(client.get_mut(), "HTTP/1.1 {status}\r\nconnection: close\r\ncontent-length: 0\r\n\r\n")
                .unwrap();
        }
    });
    let project = Project::with_flow(&format!(
        "defaults: {{ poll_interval: 5ms }}
tasks:
- {{ id: fetch, type: http, command: 'http://{address}/export' }}
- {{ id: broken, command: 'exit 2' }}
- {{ id: late, command: 'exit 1', deadline: 100ms }}"
    ));
    let tasks = project.run_json(1, "run flow.yaml")["tasks"].take();
    assert_eq!(get_column(&tasks, "reason"), json!([null, "error", "timeout"]));
    assert_eq!(get_column(&tasks, "attempts"), json!([1, 1, 1]));
    server.join().unwrap();
}

#[test]
fn misuse_is_a_load_error() {
    for (options, expected) in [
        ("command: 'true', poll_interval: 0s", "`poll_interval` of zero"),
        ("approval: true, poll_interval: 1s", "without a `command` cannot have `poll_interval`"),
        ("approval: false", "`command` is missing"),
        ("approval: true, type: http", "`command` is missing"),
        ("approval: true, type: subflow, command: inner.yaml", "cannot have `approval`"),
    ] {
        let project = Project::with_flow(&format!("tasks: [{{ id: a, {options} }}]"));
        project.write_file("inner.yaml", "tasks: [{ id: b, command: 'true' }]");
        let error = project.run_command(2, "check flow.yaml").stderr;
        assert_contains(&error, expected);
        assert_contains(&error, "flow.yaml:1:");
    }
}
