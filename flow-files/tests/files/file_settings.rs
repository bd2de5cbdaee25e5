//! The file's `env` and limits, `working_directory`, `save_to`, and the other spellings of a task's keys.

use std::io::{Read, Write};
use std::net::TcpListener;
use std::time::Duration;

use flow_runtime::RunStatus;
use serde_json::json;

use crate::cache::{list_executions, replace_text};
use crate::http::start_server;
use crate::support::*;

#[tokio::test]
async fn the_files_env_reaches_subflows_and_the_cache_key() {
    let project = Project::new(
        r#"
params: { day: mon }
env: { A: "${{ params.day }}", B: outer }
tasks:
- { id: own, cache: true, command: echo $A-$B >>ran, env: { B: own } }
- { id: inner, type: subflow, command: inner.yaml }"#,
    );
    project
        .write("inner.yaml", "{env: {B: inner}, tasks: [{id: a, cache: true, command: echo $A-$B >>ran}]}");
    assert_eq!(list_executions(&project).await, "mon-inner mon-own");
    replace_text(&project, "outer", "unused");
    assert_eq!(list_executions(&project).await, "");
    replace_text(&project, "mon", "tue");
    assert_eq!(list_executions(&project).await, "tue-inner tue-own");
}

#[tokio::test]
async fn the_files_limits_hold_unless_the_run_overrides_them() {
    let exclusive = "{id: a, for_each: [1, 2, 3], cpu_cores: 0, command: mkdir lock; sleep 0.05; rmdir lock}";
    let project = Project::new(&format!("max_concurrency: 1\ntasks: [{exclusive}]"));
    assert_eq!(project.run().await.status(), RunStatus::Completed);
    project.write("inner.yaml", project.read("flow.yaml"));
    project.write("flow.yaml", "tasks: [{id: inner, type: subflow, command: inner.yaml}]");
    assert_eq!(project.run().await.status(), RunStatus::Completed);

    let project = Project::new("deadline: 1ms\ntasks: [{id: a, command: sleep 0.2}]");
    assert_eq!(project.run().await.status(), RunStatus::Failed);
    project.prepare_run().deadline(Duration::from_hours(1)).await.unwrap();
}

#[tokio::test]
async fn the_working_directory_and_its_scripts_are_in_the_key() {
    let project = Project::from_tasks(&["id: a, cache: true, command: sh job.sh, working_directory: eu"]);
    assert_contains(
        &get_error(&finish_run(project.prepare_durable_run()).await, "a"),
        "eu is not a directory",
    );
    project.write("eu/job.sh", "echo eu >>../ran");
    project.write("us/job.sh", "basename $PWD >>../ran");
    assert_eq!(list_executions(&project).await, "eu");
    project.write("job.sh", "unrelated");
    assert_eq!(list_executions(&project).await, "");
    project.write("eu/job.sh", "echo edited >>../ran");
    assert_eq!(list_executions(&project).await, "edited");
    replace_text(&project, ": eu", ": us");
    assert_eq!(list_executions(&project).await, "us");
}

#[tokio::test]
async fn a_saved_body_is_a_written_file() {
    let large = "x".repeat(17 << 20);
    let (url, server) = start_server(&[("200 OK", &large), ("200 OK", "small")]);
    let project = Project::from_tasks(&[
        &format!("id: a, type: http, command: '{url}', cache: true, extras: {{save_to: 'out/[1].csv'}}"),
        "id: b, depends_on: a, cache: true, command: [sh, -c, 'wc -c <\"$0\" >>ran', '${{ a.output }}']",
    ]);
    assert_eq!(list_executions(&project).await, large.len().to_string());
    assert_eq!(list_executions(&project).await, "");
    project.write("out/[1].csv", "edited");
    assert_eq!(list_executions(&project).await, "5");
    assert_eq!(server.join().unwrap().len(), 2);
}

#[tokio::test]
async fn only_a_complete_body_replaces_the_file() {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(b"new").unwrap();
    let gzip = encoder.finish().unwrap();
    for (head, body, expected) in [
        ("200 OK\r\ncontent-length: 9", &b"cut"[..], "old"),
        ("404 Not Found", b"absent", "old"),
        ("200 OK\r\ncontent-encoding: gzip", &gzip[..gzip.len() - 4], "old"),
        ("200 OK\r\ncontent-encoding: gzip", &gzip, "new"),
    ] {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let response = [format!("HTTP/1.1 {head}\r\n\r\n").as_bytes(), body].concat();
        std::thread::spawn(move || {
            let mut client = listener.accept().unwrap().0;
            _ = client.read(&mut [0; 4096]).unwrap();
            client.write_all(&response).unwrap();
        });
        let project = Project::from_tasks(&[&format!(
            "id: a, type: http, command: '{url}', extras: {{save_to: out/a}}"
        )]);
        project.write("out/a", "old");
        let report = project.run().await;
        assert_eq!(project.read("out/a"), expected, "{head}");
        assert_eq!(get_label(&report, "a") == "completed", expected == "new");
        assert_eq!(project.get_path("out").read_dir().unwrap().count(), 1);
    }
}

#[tokio::test]
async fn the_metadata_names_are_accepted_and_a_byte_order_mark_is_skipped() {
    let project = Project::new(
        r#"
defaults: { retry_delay: 9s, retries: 9 }
tasks:
- { task_id: a, command: cat a.json, output: json, create_time: "2027-01-01T00:00:00Z" }
- { task_id: b, command: 'true', dependencies: [a], max_retries: 2, retry_delay_ms: 250 }"#,
    );
    project.write("a.json", "\u{feff}[1]\r\n");
    let task = project.load().flow.tasks().last().unwrap();
    assert_eq!((task.max_retries, task.retry_delay_ms, task.dependencies), (2, 250, vec!["a".to_owned()]));
    assert_eq!(get_output(&project.run().await, "a"), json!([1]));
}

#[test]
fn a_bad_setting_is_a_load_error() {
    for (file_keys, task_keys, expected) in [
        ("deadline: 0,", "", "1:12: no run can meet"),
        ("max_concurrency: 0,", "", "must be at least 1"),
        ("env: {A: '${{ a.output }}'},", "", "cannot read the task `a`"),
        ("env: {A: x, B: '${{ env.A }}'},", "", "cannot read its own `A`"),
        ("", "task_id: a", "`task_id` and `id` are the same option"),
        ("", "retry_delay: 1, retry_delay_ms: 1", "are the same option"),
        ("", "type: http, working_directory: x", "cannot have `working_directory`"),
        ("", "type: docker, extras: {image: i}, working_directory: x", "an absolute path in the container"),
        ("", "type: http, output: json, extras: {save_to: x}", "remove `output`"),
        ("", "type: http, extras: {saveto: x}", "did you mean `save_to`?"),
    ] {
        let project = Project::new(&format!(
            "{{{file_keys} tasks: [{{id: a, command: 'http://localhost/', {task_keys}}}]}}"
        ));
        assert_contains(&project.get_load_error("flow.yaml"), expected);
    }
}
