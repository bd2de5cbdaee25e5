use flow_runtime::task;
use serde_json::json;

use crate::support::*;

#[test]
fn nodes_dependency_records_and_weighted_edges_load_from_json() {
    let text = r#"{"tasks": [
        {"id": "etl_transform_01", "name": "ETL 数据转换", "type": "docker",
         "command": "spark-submit --class TransformJob transform.jar", "timeout": 600, "retry_count": 2,
         "retry_interval": 30, "cpu_cores": 4, "memory_mb": 8192,
         "extras": {"image": "spark:3.3.0", "mounts": ["/data:/data"]}},
        {"id": "task_A", "type": "shell", "command": "python clean.py", "status": "pending"},
        {"id": "task_B", "command": "true"}, {"id": "task_C", "command": "true"},
        {"id": "task_validate", "command": "true", "output": "json"}, {"id": "task_notify", "command": "true"}],
      "dependencies": [
        {"task_id": "task_C", "depends_on": ["task_A", "task_B"], "dependency_type": "all_success"},
        {"task_id": "task_notify", "depends_on": ["task_validate"], "dependency_type": "conditional",
         "condition": "task_validate.output.status == 'failed'"}],
      "edges": [
        {"from": "task_A", "to": "task_B", "weight": {"data_size_mb": 500, "priority": 0.8, "latency_tolerance": 30}}]}"#;
    let flow = flow_files::load(Project::new("").write("etl.json", text)).unwrap().flow;
    let tasks: Vec<_> = flow.tasks().collect();
    assert_eq!((flow.name(), &*tasks[0].name), ("etl", "ETL 数据转换"));
    assert_eq!((tasks[0].max_retries, tasks[0].retry_delay_ms), (2, 30_000));
    assert_eq!(tasks[0].extra["image"], "spark:3.3.0");
    assert_eq!(tasks[2].dependencies, ["task_A"]);
    assert_eq!(tasks[3].dependencies, ["task_A", "task_B"]);
    assert_contains(&flow.to_dot(), "500");
    assert_contains(&flow.to_dot(), "task_validate.output.status");
}

#[tokio::test]
async fn yaml_scalars_keep_their_spelling_through_anchors_and_encodings() {
    let text = "# 数\nextras:\n  base: &base {output: text, env: {V: &v 1.10}}\ntasks:\n- <<: *base\n  id: 007\n  command: [echo, *v, no, True, 0x10, 1e3, 010, .inf]\n";
    let utf16: Vec<u8> = format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [text.into(), format!("\u{feff}{}", text.replace('\n', "\r\n")).into_bytes(), utf16] {
        let project = Project::new("");
        project.write("flow.yaml", bytes);
        assert_eq!(get_output(&project.run().await, "007"), "1.10 no True 0x10 1e3 010 .inf");
    }
}

#[tokio::test]
async fn each_rule_sees_how_its_dependencies_ended() {
    let project = Project::new(
        r#"
pools: {db: 1}
tasks:
- {id: good, command: "true", pools: [db]}
- {id: bad, command: "false"}
- {id: off, command: "true", when: "`false`"}
- {id: most, command: "true", depends_on: [good, bad], dependency_type: partial, min_success: 50%, grace: until_done}
- {id: join, command: "true", depends_on: [good, off], dependency_type: none_failed}
- {id: alert, command: "true", depends_on: [good], dependency_type: any_failed}
- {id: after, command: "true", depends_on: [bad]}
finally:
- {id: last, command: [echo, "${{ [bad.status, off.status, after.status] }}"], output: json, depends_on: [bad, off, after], rule: all_done}
"#,
    );
    let report = project.run().await;
    assert_eq!(
        ["most", "join", "alert"].map(|id| get_label(&report, id)),
        ["completed", "completed", "skipped"]
    );
    assert_eq!(get_output(&report, "last"), json!(["failed", "skipped", "upstream_failed"]));
}

#[tokio::test]
async fn for_each_iterates_over_a_json_list() {
    let project = Project::from_tasks(&[
        "id: parts, command: 'echo [1,0,3]', output: json, transient: true",
        r#"id: each, for_each: parts, min_success: 2, command: [expr, 6, /, "${{ item }}"], output: json"#,
        r#"id: all, depends_on: each, command: [echo, "${{ each.output }}"], output: json"#,
        "id: wrong, for_each: word, command: 'true'",
        "id: word, command: echo 1, output: json",
    ]);
    let report = finish_run(project.prepare_durable_run()).await;
    assert_eq!(get_output(&report, "all"), json!([6, null, 2]));
    assert_contains(&get_error(&report, "wrong"), "`for_each` needs a list");
}

#[tokio::test]
async fn a_subflow_runs_in_its_directory_and_cannot_include_itself() {
    let project = Project::from_tasks(&[
        "id: sub, type: subflow, command: sub/in.yaml, extras: {params: {b: 3}}",
        r#"id: z, depends_on: sub/y, command: [echo, '${{ "sub/y".output }}'], output: text"#,
    ]);
    let inner = r#"{params: {a: 1, b: 2}, tasks: [{id: x, command: ls, output: text},
        {id: y, depends_on: x, command: [echo, "${{ x.output }} ${{ params.a }} ${{ params.b }}"], output: text}]}"#;
    project.write("sub/in.yaml", inner);
    assert_eq!(get_output(&project.run().await, "z"), "in.yaml 1 3");
    project.write("sub/in.yaml", "tasks: [{id: y, type: subflow, command: ../flow.yaml}]");
    assert_contains(
        &project.get_load_error("flow.yaml"),
        "sub/in.yaml:1:41: a flow cannot include itself: flow.yaml -> sub/in.yaml -> ",
    );
}

#[task(retries = 3, priority = 9)]
async fn numbers() -> Vec<u32> {
    vec![3, 4]
}

#[task(depends_on = [numbers])]
async fn total(numbers: &[u32]) -> u32 {
    numbers.iter().sum()
}

#[tokio::test]
async fn rust_tasks_take_other_ids_and_options() {
    let project = Project::from_tasks(&[
        "id: n, type: rust, command: numbers, retries: 0",
        "id: sum, type: rust, command: total, condition: 'length(n.output) == `2`'",
        r#"id: show, depends_on: sum, command: [echo, "${{ sum.output }}"], output: json"#,
    ]);
    let first = project.load().flow.tasks().next().unwrap();
    assert_eq!((first.max_retries, first.priority), (0, 9));
    assert_eq!(get_output(&project.run().await, "show"), 7);
    let load_error = Project::from_tasks(&["id: a, type: rust, command: totl"]).get_load_error("flow.yaml");
    assert_contains(&load_error, "format::total");
    assert_contains(&load_error, "use the_crate as _;");
}

#[test]
fn a_rust_task_keeps_a_dependency_that_shares_a_name_with_its_own() {
    let project = Project::from_tasks(&[
        "id: first, type: rust, command: numbers",
        "id: second, type: rust, command: format::numbers",
        "id: sum, type: rust, command: total, depends_on: [second, first]",
    ]);
    assert_eq!(project.load().flow.tasks().last().unwrap().dependencies, ["first", "second"]);
}

#[tokio::test]
async fn the_example_completes() {
    let file =
        flow_files::load(concat!(env!("CARGO_MANIFEST_DIR"), "/../examples/files/nightly.yaml")).unwrap();
    let report = file.flow.run().params(file.params).await.unwrap();
    assert_eq!(["load", "alert"].map(|id| get_label(&report, id)), ["completed", "skipped"]);
    assert_eq!(get_output(&report, "load"), "loaded 320 rows for 2027-01-01");
}

#[test]
fn the_committed_schema_is_current() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/flow.schema.json");
    if std::env::var_os("UPDATE_SCHEMA").is_some() {
        std::fs::write(path, format!("{:#}\n", flow_files::schema())).unwrap();
    }
    let committed: serde_json::Value = serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap();
    assert!(committed == flow_files::schema(), "run this test with UPDATE_SCHEMA=1");
}

#[test]
fn the_tasks_of_many_subflows_queue_in_the_open_pool() {
    let project = Project::new("");
    let many =
        |count, task: &str| (0..count).map(|id| format!("- {{id: {id}, {task}}}\n")).collect::<String>();
    project.write("flow.yaml", format!("tasks:\n{}", many(3, "type: subflow, command: in.yaml")));
    project.write("in.yaml", format!("tasks:\n{}", many(200, "command: x, cpu_cores: 0, estimate: 1")));
    assert!(project.load().flow.plan().unwrap().makespan.as_secs() >= 2);
}

#[test]
fn any_number_of_lines_can_be_commented_out() {
    let comments = "# - x\n".repeat(2000);
    let project = Project::new(&format!("tasks:\n{comments}- id: a\n  command:\n{comments}  - x\n"));
    assert_eq!(project.load().flow.tasks().count(), 1);
}

static CONVERSIONS: std::sync::atomic::AtomicUsize = std::sync::atomic::AtomicUsize::new(0);

#[derive(serde::Deserialize)]
struct Counted(u32);

impl serde::Serialize for Counted {
    fn serialize<S: serde::Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        CONVERSIONS.fetch_add(1, std::sync::atomic::Ordering::Relaxed);
        to.serialize_u32(self.0)
    }
}

#[task]
async fn counted() -> Vec<Counted> {
    (0..20).map(Counted).collect()
}

#[tokio::test]
async fn a_typed_list_becomes_json_once_for_all_its_items() {
    let project = Project::from_tasks(&[
        "id: list, type: rust, command: counted",
        r#"id: each, for_each: list, command: [echo, "${{ item }}"], output: json"#,
        r#"id: all, depends_on: each, command: [echo, "${{ sum(each.output) }}"], output: json"#,
    ]);
    assert_eq!(get_output(&project.run().await, "all"), 190);
    assert_eq!(CONVERSIONS.load(std::sync::atomic::Ordering::Relaxed), 20);
}
