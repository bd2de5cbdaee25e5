use flow_runtime::journal::{Journal, OnChange};
use flow_store::Store;

use crate::support::*;

#[tokio::test]
async fn a_resume_stops_orphan_processes() {
    let project = Project::from_tasks(&["id: a, command: [sh, script]"]);
    let first = "trap '' TERM; sleep 100 & echo $$ $! >pids; exec env -i sleep 100";
    let second = "ps -o stat= -p \"$(tr ' ' , <pids)\" | grep -v Z >overlap; true";
    project.write("script", format!("if [ -e pids ]; then {second}; else {first}; fi"));
    let mut runner = project.build_runner("").spawn().unwrap();
    project.wait_for_file("pids").await;
    runner.kill().unwrap();
    runner.wait().unwrap();
    assert!(project.has_live_process("pids"));

    assert_eq!(get_label(&finish_run(project.prepare_durable_run().resume("run")).await, "a"), "completed");
    assert!(project.get_path("overlap").exists());
    assert_eq!(project.read("overlap"), "");
}

#[tokio::test]
async fn only_settings_that_affect_the_result_are_a_change() {
    let flow = |a: &str, b: &str| {
        format!(
            "tasks:\n- {{id: a, command: 'echo a >>ran; echo 7', output: json, {a}}}\n- {{id: b, depends_on: a, {b}}}"
        )
    };
    let project = Project::new(&flow("", "command: exit 1"));
    assert_eq!(get_label(&finish_run(project.prepare_durable_run().run_id("run")).await, "b"), "failed");

    let fixed = r#"command: [echo, "${{ a.output }}"], output: json"#;
    project.write("flow.yaml", flow("retries: 2, timeout: 9, priority: 3, extras: {owner: me}", fixed));
    assert_eq!(get_output(&finish_run(project.prepare_durable_run().resume("run")).await, "b"), 7);
    assert_eq!(project.read("ran"), "a\n");

    project.write("flow.yaml", flow("env: {X: 1}", fixed));
    finish_run(project.prepare_durable_run().resume("run").on_change(OnChange::Rerun)).await;
    assert_eq!(project.read("ran"), "a\na\n");
}

#[tokio::test]
async fn a_fixed_command_keeps_its_completed_items_only_on_request() {
    for (on_change, ran) in [(OnChange::Keep, "1\n2\n2\n"), (OnChange::Rerun, "1\n2\n1\n2\n")] {
        let flow = |limit: u32| {
            format!(
                "tasks:\n- {{id: a, command: 'echo [1,2]', output: json}}\n- {{id: b, for_each: a, \
                 env: {{N: '${{{{ item }}}}'}}, command: 'echo $N >>ran; [ $N -le {limit} ]'}}"
            )
        };
        let project = Project::new(&flow(1));
        finish_run(project.prepare_durable_run().max_concurrency(1).run_id("run")).await;
        project.write("flow.yaml", flow(2));
        assert_eq!(
            get_label(
                &finish_run(
                    project.prepare_durable_run().max_concurrency(1).resume("run").on_change(on_change)
                )
                .await,
                "b"
            ),
            "completed"
        );
        assert_eq!(project.read("ran"), ran);
    }
}

#[tokio::test]
async fn fingerprints_are_those_that_stores_hold() {
    let project = Project::from_tasks(&[
        "id: a, command: 'echo [1]', output: json, env: {B: 1.10, A: '${{ params }}'}, version: 2",
        "id: b, for_each: a, command: [echo, '${{ item }}']",
        "id: off, command: x, when: '`false`'",
        "id: c, depends_on: off, type: http, command: 'http://x/', extras: {method: PUT, headers: {K: v}, body: {k: [1, s]}}",
        "id: d, depends_on: off, type: docker, command: x, extras: {image: i, mounts: ['.:/w']}",
        "id: e, type: subflow, command: in.yaml, version: 3, extras: {params: {p: 1}}",
    ]);
    project.write("in.yaml", "{params: {q: 2}, tasks: [{id: x, command: echo, params: [p]}]}");
    finish_run(project.prepare_durable_run().run_id("run")).await;
    let (_, stored_run) = Journal::open(&Store::open(project.get_path("store")).unwrap(), "run").unwrap();
    let stored: Vec<_> =
        stored_run.unwrap().tasks.into_iter().filter_map(|(_, fingerprint)| fingerprint).collect();
    // The hashes of the definition and of the inputs. What may follow them is the runtime's.
    let stored: Vec<_> = stored.iter().map(|fingerprint| &fingerprint[..33]).collect();
    let expected = [
        "02180ef5c94f8988-0ba370f95ca3c838",
        "bf55cde8f5d6c18b-ac50fb8f772144fd",
        "591d2c3b1c938c2c-0ba370f95ca3c838",
        "6d10fdd074c23a86-2544584b1ae5ccce",
        "aaa75ffe0b301f79-2544584b1ae5ccce",
        "6280e7c42e987d3c-0000000000000000",
        "6d04cd65de8f8fbf-0ba370f95ca3c838",
    ];
    assert_eq!(stored, expected);
}

#[tokio::test]
async fn an_edit_beyond_f64_precision_is_a_change() {
    let project = Project::new("");
    let get_fingerprint = async |task: &str, default: &str, id: &str| {
        project.write("flow.yaml", format!("tasks: [{{id: a, when: '`false`', {task}}}]"));
        project.write(
            "in.yaml",
            format!("{{params: {{q: {default}}}, tasks: [{{id: x, command: echo, params: [p]}}]}}"),
        );
        let run_id = finish_run(project.prepare_durable_run()).await.run_id().to_owned();
        let (_, stored) = Journal::open(&Store::open(project.get_path("store")).unwrap(), &run_id).unwrap();
        stored.unwrap().tasks.into_iter().find(|(task_id, _)| task_id == id).unwrap().1.unwrap()
    };
    for (task, default, id) in [
        ("type: http, command: 'http://x/', extras: {body: {k: NUMBER}}", "1", "a"),
        ("type: subflow, command: in.yaml, extras: {params: {p: [NUMBER]}}", "1", "a/x"),
        ("type: subflow, command: in.yaml", "NUMBER", "a/x"),
    ] {
        let mut fingerprints = Vec::new();
        for number in ["0.123456789012345678901", "0.123456789012345678901", "0.123456789012345678902"] {
            let [task, default] = [task, default].map(|text| text.replace("NUMBER", number));
            fingerprints.push(get_fingerprint(&task, &default, id).await);
        }
        assert_eq!(fingerprints[0], fingerprints[1], "{task}");
        assert_ne!(fingerprints[1], fingerprints[2], "{task}");
    }
}
