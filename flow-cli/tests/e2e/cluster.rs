//! The commands on a real Temporal server. `temporal` must be on the PATH.

#[path = "../../../flow-temporal/tests/server/mod.rs"]
mod server;

use std::path::Path;

use nix::sys::signal::Signal;
use serde_json::{Value, json};
use server::Server;

use crate::support::{FLOW, Project, assert_contains, get_column, wait_until};

fn format_cluster_flags(server: &Server) -> String {
    format!("--temporal {} --build-id test", server.get_address())
}

/// The names of a run's fields, and how each task ended.
fn summarize_run(run: &Value) -> Value {
    let get_keys = |object: &Value| object.as_object().unwrap().keys().cloned().collect::<Vec<_>>();
    let tasks = run["tasks"].as_array().unwrap();
    let fields = ["task_id", "status", "reason", "attempts", "output", "error"];
    json!([
        get_keys(run),
        run["status"],
        tasks.iter().map(get_keys).collect::<Vec<_>>(),
        fields.map(|field| get_column(&run["tasks"], field))
    ])
}

const MIXED: &str = r#"
params: { who: world }
tasks:
  - { id: list, command: "echo '[1, 2, 3]'", output: json }
  - { id: each, for_each: list, command: [echo, "${{ item }}"], output: json }
  - { id: large, command: "seq 20000", output: text }
  - { id: count, depends_on: [large], command: 'wc -c < "$FLOW_INPUT"', output: json }
  - { id: broken, command: "echo oops >&2; exit 3", retries: 1, retry_delay: 10ms }
  - { id: slow, command: "sleep 100", timeout: 200ms }
  - { id: unneeded, depends_on: [list], condition: "length(list.output) > `5`", command: "true" }
  - id: alert
    depends_on: [broken, unneeded]
    dependency_type: all_done
    command: [echo, "${{ broken.status }} ${{ unneeded.status }} ${{ params.who }}"]
    output: text
  - { id: inner, type: subflow, command: inner.yaml }
finally:
  - { id: last, command: "echo done", output: text }
"#;

#[test]
#[ignore = "needs Temporal"]
fn a_flow_file_ends_as_it_does_locally_and_is_shown_and_reported() {
    let server = Server::start(false);
    let project = Project::with_flow(MIXED);
    project.write_file("inner.yaml", "tasks: [{ id: hello, command: echo hello, output: text }]");
    let flags = format_cluster_flags(&server);
    let workers =
        ["one", "two"].map(|name| project.spawn_command(name, &format!("worker {flags} --cpu-cores 2")));
    wait_until(|| ["one.err", "two.err"].iter().all(|name| project.read_file(name).contains("working for")));
    let local = project.run_json(1, "run flow.yaml --param who=you");
    let remote = project.run_json(1, &format!("run flow.yaml --param who=you --run-id r {flags}"));
    assert_eq!(summarize_run(&remote), summarize_run(&local));
    assert_eq!(remote["tasks"][7]["output"], "failed skipped you");

    for worker in workers {
        worker.send_signal(Signal::SIGTERM);
        worker.wait_for_exit(0);
    }
    assert_contains(&(project.read_file("one.err") + &project.read_file("two.err")), r#"task_id="broken""#);
    assert_eq!(project.run_json(0, "show r --full"), remote);
    assert_eq!(
        project.run_json(0, &format!("show r --full --store other --objects .flow/objects {flags}")),
        remote
    );
    assert_contains(&project.run_command(0, "report r -o -").stdout, "oops");
    assert_contains(&project.run_command(2, "cancel r").stderr, "it has ended as failed");
    assert_contains(
        &project.run_command(2, &format!("show nothing {flags}")).stderr,
        "the cluster has no run `nothing`",
    );
}

#[test]
#[ignore = "needs Temporal"]
fn a_live_run_is_shown_and_cancelled_by_a_command_or_a_signal() {
    let server = Server::start(false);
    let project = Project::with_flow(
        "{ tasks: [{ id: wait, command: 'GATE' }], finally: [{ id: last, command: 'true' }] }",
    );
    let flags = format_cluster_flags(&server);
    let submitted = project.run_command(0, &format!("run flow.yaml --run-id detached --detach {flags}"));
    assert_contains(&submitted.stderr, "no worker has the build id `test`");
    let _worker = project.spawn_command("worker", &format!("worker {flags}"));
    project.wait_for_file("started");
    let live = project.run_json(0, "show detached");
    assert_eq!(json!([live["status"], live["interrupted"]]), json!(["running", false]));
    assert_eq!(project.run_json(0, "cancel detached")["status"], "cancelled");
    assert_eq!(
        get_column(&project.run_json(0, "show detached")["tasks"], "status"),
        json!(["cancelled", "completed"])
    );

    std::fs::remove_file(project.get_path("started")).unwrap();
    let run = project.spawn_gated_run(&format!("--json {flags}"));
    run.send_signal(Signal::SIGINT);
    assert_eq!(
        get_column(&run.wait_for_exit(130).parse_json()["tasks"], "status"),
        json!(["cancelled", "completed"])
    );
}

#[test]
#[ignore = "needs Temporal"]
fn an_authors_binary_is_its_own_worker_with_its_own_state() {
    let server = Server::start(false);
    let project = Project::with_program(Path::new(FLOW).with_file_name("examples/shop"));
    let flags = format!("--temporal {}", server.get_address());
    project.write_file("ledger/takings.txt", "");
    let worker = project.build_command(&format!("worker {flags}")).env("SHOP_LEDGER", "ledger").spawn();
    let _worker = server::Process(worker.unwrap());
    let run = project.run_json(0, &format!("run nightly --param region=eu --param min_cents=1000 {flags}"));
    assert_eq!(run["tasks"][2]["output"], 13_380);
    assert_eq!(project.read_file("ledger/takings.txt"), "eu 13380\n");
    assert_contains(
        &project.run_command(2, &format!("run nightly {flags}")).stderr,
        "missing field `region`",
    );
}

#[test]
fn a_request_to_resume_on_a_cluster_is_refused_before_connecting() {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let project = Project::with_flow("tasks: [{ id: a, command: 'true' }]");
    project.run_command(0, "run flow.yaml --run-id local");
    for (flags, expected) in [
        ("--on-change rerun", "takes no --rerun or --on-change"),
        ("--rerun a", "takes no --rerun or --on-change"),
        ("--run-id local", "the run `local` is local"),
    ] {
        let line = format!("run flow.yaml --temporal {} {flags}", listener.local_addr().unwrap());
        assert_contains(&project.run_command(2, &line).stderr, expected);
    }
    listener.set_nonblocking(true).unwrap();
    assert_eq!(listener.accept().unwrap_err().kind(), std::io::ErrorKind::WouldBlock);
}

/// Submits `flow.yaml` through the library, from a process without the worker's environment.
fn run_with_library(server: &Server, project: &Project) -> flow_runtime::RunReport {
    let path = project.get_path("flow.yaml");
    let file = flow_files::load(&path).unwrap();
    let address = flow_service::ClusterAddress {
        temporal: Some(server.get_address()),
        objects: project.get_path(".flow/objects").to_str().map(str::to_owned),
        build_id: Some("test".to_owned()),
    };
    tokio::runtime::Runtime::new().unwrap().block_on(async {
        let cluster = address.connect(None).await.unwrap();
        let run = file.flow.run().params(file.params);
        cluster.submit_loaded(path.to_str().unwrap(), run).await.unwrap().wait().await.unwrap()
    })
}

#[test]
#[ignore = "needs Temporal"]
fn params_and_outputs_keep_their_digits() {
    let server = Server::start(false);
    let project = Project::with_flow(
        r#"
params: { version: 1.10 }
tasks:
  - { id: number, command: "echo 123456789012345678901234567890.50", output: json }
  - { id: text, depends_on: [number], command: [echo, "${{ params.version }} ${{ number.output }}"], output: text }
"#,
    );
    let flags = format_cluster_flags(&server);
    let _worker = project.spawn_command("worker", &format!("worker {flags}"));
    let format_expected = |version: &str| json!(format!("{version} 123456789012345678901234567890.50"));
    for (param, version) in [("", "1.10"), ("--param version=1.1", "1.1"), ("--param version=2.00", "2.00")] {
        let output = project.run_command(0, &format!("--json run flow.yaml {param} {flags}"));
        assert_eq!(output.parse_json()["tasks"][1]["output"], format_expected(version));
        assert_contains(&output.stdout, ": 123456789012345678901234567890.50");
    }
    assert_eq!(run_with_library(&server, &project).output_by_id("text"), Some(&format_expected("1.10")));
}

#[test]
#[ignore = "needs Temporal"]
fn a_secret_in_an_output_reaches_dependents_but_not_temporal_or_the_client() {
    const SECRET: &str = "correct-horse-battery";
    let server = Server::start(false);
    let project = Project::with_flow(
        r#"
tasks:
  - { id: login, secrets: [CLUSTER_TOKEN], command: 'echo "key=$CLUSTER_TOKEN"', output: text }
  - { id: upper, depends_on: [login], env: { KEY: "${{ login.output }}" }, command: 'echo "$KEY" | tr a-z A-Z', output: text }
"#,
    );
    let flags = format_cluster_flags(&server);
    let worker = project.build_command(&format!("worker {flags}")).env("CLUSTER_TOKEN", SECRET).spawn();
    let _worker = server::Process(worker.unwrap());
    let expected = json!(format!("key={SECRET}").to_uppercase());
    let run = project.run_json(0, &format!("run flow.yaml --run-id r {flags}"));
    assert_eq!(get_column(&run["tasks"], "output"), json!(["key=***", expected]));
    let result = server.run_command(&["workflow", "result", "--workflow-id", "r"]).unwrap();
    assert!(result.contains("CLUSTER_TOKEN") && !result.contains(SECRET), "{result}");

    let report = run_with_library(&server, &project);
    assert_eq!(report.output_by_id("upper"), Some(&expected));
    assert_contains(
        json!(report)["tasks"][0]["output"].as_str().unwrap(),
        "<not shown: the output of `login`",
    );
    let read_output = std::panic::AssertUnwindSafe(|| report.output_by_id::<Value>("login").cloned());
    assert!(std::panic::catch_unwind(read_output).is_err(), "an unreadable output is not `None`");
}
