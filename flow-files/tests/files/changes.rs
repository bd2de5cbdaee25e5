//! What a resume counts as a change to a task of a flow file.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use flow_runtime::RunError;
use serde_json::json;

use crate::support::*;

/// Runs the flow, applies `edit`, and returns why the resume was refused. Empty if it was not.
async fn resume_after_edit(project: &Project, edit: impl FnOnce()) -> String {
    let report = finish_run(project.prepare_durable_run()).await;
    assert_eq!(get_label(&report, "a"), "completed", "{}", get_error(&report, "a"));
    edit();
    match project.prepare_durable_run().resume(report.run_id()).await {
        Err(error @ RunError::Changed { .. }) => error.to_string(),
        result => result.or_else(RunError::into_report).map(|_| String::new()).unwrap(),
    }
}

fn create_project(task: &str) -> Project {
    Project::new(&format!(
        "params: {{day: mon, tool: bin/job.sh}}\ntasks:\n- {{id: a, {task}}}\n- {{id: b, command: 'false'}}"
    ))
}

#[tokio::test]
async fn a_script_that_the_command_names_is_a_change() {
    for (task, script) in [
        ("command: sh job.sh", "job.sh"),
        ("command: ./tool --flag", "tool"),
        (r#"command: 'true && sh "my job.sh">log'"#, "my job.sh"),
        ("command: [sh, bin/job.sh]", "bin/job.sh"),
        ("command: [sh, -c, 'x=$(sh bin/job.sh)']", "bin/job.sh"),
        ("command: 'cd bin; cd sub && sh ./job.sh'", "bin/sub/job.sh"),
        ("command: 'echo --script=job.sh'", "job.sh"),
        ("command: 'echo python -m package.job'", "package/job.py"),
        ("command: 'D=bin; sh ${D}/job.sh'", "bin/job.sh"),
        ("command: [sh, '${{ params.tool }}']", "bin/job.sh"),
        (r#"command: 'sh "$PWD/$TOOL"', env: {TOOL: '${{ params.tool }}'}"#, "bin/job.sh"),
    ] {
        let project = create_project(task);
        let path = project.write(script, "#!/bin/sh\n");
        fs::set_permissions(path, Permissions::from_mode(if script == "tool" { 0o755 } else { 0o644 }))
            .unwrap();
        let error = resume_after_edit(&project, || _ = project.write(script, "#!/bin/sh\ntrue")).await;
        assert!(error.contains(&format!("script: {script}")), "{task}: {error}");
    }
}

#[tokio::test]
async fn other_files_are_not_scripts() {
    for (task, name) in [
        ("command: cat data.csv", "data.csv"),
        ("command: 'true # job.sh'", "job.sh"),
        ("command: 'echo true > job.sh'", "job.sh"),
        ("command: 'touch job.sh', writes: [job.sh]", "job.sh"),
    ] {
        let project = create_project(task);
        project.write(name, "old");
        assert_eq!(resume_after_edit(&project, || _ = project.write(name, "edited")).await, "", "{task}");
    }
}

#[tokio::test]
async fn a_file_in_reads_is_resolved_with_the_params() {
    let project = create_project("command: 'true', reads: ['raw/${{ params.day }}.csv']");
    project.write("raw/mon.csv", "1");
    assert_eq!(resume_after_edit(&project, || _ = project.write("raw/tue.csv", "2")).await, "");
    assert_contains(
        &resume_after_edit(&project, || _ = project.write("raw/mon.csv", "2")).await,
        "file: raw/mon.csv",
    );
}

#[tokio::test]
async fn only_a_visible_param_is_a_change() {
    for (options, is_visible) in [
        ("", true),
        ("params: []", false),
        ("params: [day]", true),
        ("cache: true", false),
        ("cache: true, env: {TOOL: '${{ params.tool }}'}", false),
        ("cache: true, env: {DAY: '${{ params.day }}'}", true),
        ("cache: true, env: {ALL: '${{ params }}'}", true),
        ("cache: true, when: params.day != 'sun'", true),
    ] {
        let project = create_project(&format!("command: 'true', {options}"));
        let edit = || _ = project.write("flow.yaml", project.read("flow.yaml").replace("mon", "tue"));
        assert_eq!(resume_after_edit(&project, edit).await.contains("param: day"), is_visible, "{options}");
    }
}

#[tokio::test]
async fn the_input_of_a_process_has_only_its_visible_params() {
    let project = Project::new(
        r#"
params: {day: mon, rate: 1.5, region: eu}
defaults: {command: 'cat "$FLOW_INPUT"', output: json}
tasks:
- {id: all}
- {id: cached, cache: true, params: [day], env: {RATE: '${{ params.rate }}'}}"#,
    );
    let report = finish_run(project.prepare_durable_run()).await;
    assert_eq!(get_output(&report, "all")["params"], json!({"day": "mon", "rate": 1.5, "region": "eu"}));
    assert_eq!(get_output(&report, "cached"), json!({"params": {"day": "mon", "rate": 1.5}}));
}

#[tokio::test]
async fn the_digits_of_a_number_in_a_body_are_a_change() {
    let mut fingerprints = Vec::new();
    let project = Project::new("");
    for number in ["3.1", "3.1", "3.10"] {
        let task = format!(
            "id: a, when: '`false`', type: http, command: 'http://x/', extras: {{body: {{python: {number}}}}}"
        );
        project.write("flow.yaml", format!("tasks: [{{{task}}}]"));
        let run_id = finish_run(project.prepare_durable_run()).await.run_id().to_owned();
        let store = flow_store::Store::open(project.get_path("store")).unwrap();
        fingerprints.push(flow_runtime::journal::Journal::open(&store, &run_id).unwrap().1.unwrap().tasks);
    }
    assert!(fingerprints[0] == fingerprints[1] && fingerprints[1] != fingerprints[2]);
}

#[tokio::test]
async fn a_declared_teardown_repeats_the_setup_and_a_plain_dependency_asks() {
    let project = Project::new(
        "
tasks:
- {id: a, command: 'mkdir scratch; echo a >>ran'}
- {id: sibling, depends_on: a, command: 'echo sibling >>ran'}
- {id: count, depends_on: sibling, command: 'ls ready scratch'}
finally:
- {id: teardown, depends_on: [a], command: rm -r scratch}",
    );
    assert_contains(&resume_after_edit(&project, || {}).await, "`teardown_for`");

    project.write("flow.yaml", project.read("flow.yaml").replace("depends_on: [a]", "teardown_for: [a]"));
    project.write("ran", "");
    assert_eq!(resume_after_edit(&project, || _ = project.write("ready", "")).await, "");
    assert_eq!(project.read("ran"), "a\nsibling\na\n");
}
