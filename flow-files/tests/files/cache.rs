//! The keys `cache`, `params`, `reads` and `writes`.

use std::sync::atomic::{AtomicUsize, Ordering};

use flow_runtime::task;

use crate::support::*;

/// Runs the flow, and returns the sorted words that its tasks appended to the file `ran`.
pub async fn list_executions(project: &Project) -> String {
    project.write("ran", "");
    project.prepare_durable_run().await.unwrap();
    let log = project.read("ran");
    let mut words: Vec<&str> = log.split_whitespace().collect();
    words.sort_unstable();
    words.join(" ")
}

pub fn replace_text(project: &Project, old: &str, new: &str) {
    project.write("flow.yaml", project.read("flow.yaml").replace(old, new));
}

#[tokio::test]
async fn a_task_runs_again_only_if_its_key_changed() {
    let project = Project::new(
        r#"
params: {day: mon, unused: 1}
defaults: {cache: true}
tasks:
- id: clean
  command: sh clean.sh
  env: {DAY: "${{ params.day }}"}
  reads: ["raw/${{ params.day }}/*.csv"]
  writes: ["${{ params.day }}.csv"]
- {id: always, cache: false, command: echo always >>ran}
finally:
- {id: cleanup, command: echo cleanup >>ran}"#,
    );
    project.write("clean.sh", "echo clean >>ran; cat raw/$DAY/*.csv >$DAY.csv");
    ["raw/mon/a.csv", "raw/tue/a.csv"].into_iter().for_each(|name| _ = project.write(name, name));
    assert_eq!(list_executions(&project).await, "always clean cleanup");
    let edits: [(&dyn Fn(), bool); 7] = [
        (&|| replace_text(&project, "unused: 1", "unused: 2"), false),
        (&|| _ = project.write("raw/mon/notes.txt", ""), false),
        (&|| _ = project.write("raw/mon/b.csv", "b"), true),
        (&|| _ = project.write("mon.csv", "overwritten"), true),
        (&|| _ = project.write("clean.sh", project.read("clean.sh") + "\n"), true),
        (&|| replace_text(&project, "day: mon", "day: tue"), true),
        (&|| replace_text(&project, "day: tue", "day: mon"), false),
    ];
    for (index, (edit, must_run)) in edits.into_iter().enumerate() {
        edit();
        let expected = if must_run { "always clean cleanup" } else { "always cleanup" };
        assert_eq!(list_executions(&project).await, expected, "edit {index}");
    }
}

#[tokio::test]
async fn each_item_has_its_own_paths_and_scripts_in_which_values_are_literal() {
    let project = Project::new(
        r#"
tasks:
- {id: list, command: cat list.json, output: json}
- id: each
  for_each: list
  cache: true
  command: [sh, "${{ item }}.sh", "${{ item }}"]
  reads: ["${{ item }}.csv"]
  writes: ["${{ item }}.out"]
- {id: join, depends_on: each, cache: true, command: echo join >>ran}"#,
    );
    project.write("list.json", r#"["a", "b*"]"#);
    for item in ["a", "b*"] {
        project.write(&format!("{item}.sh"), r#"echo "$1" >>ran; cp "$1.csv" "$1.out""#);
        project.write(&format!("{item}.csv"), item);
    }
    assert_eq!(list_executions(&project).await, "a b* join");
    project.write("bc.csv", "");
    assert_eq!(list_executions(&project).await, "");
    project.write("b*.csv", "edited");
    assert_eq!(list_executions(&project).await, "b* join");
    project.write("a.sh", project.read("a.sh") + "\n");
    assert_eq!(list_executions(&project).await, "a");
}

#[tokio::test]
async fn a_subflow_resolves_its_paths_in_its_own_directory() {
    let project = Project::from_tasks(&[
        "id: eu, type: subflow, command: sub/in.yaml, extras: {params: {region: eu}}",
        "id: us, type: subflow, command: sub/in.yaml, extras: {params: {region: us}}",
    ]);
    project.write(
        "sub/in.yaml",
        r#"
tasks:
- {id: list, command: 'echo "[\"$R.csv\"]"', output: json, env: {R: "${{ params.region }}"}}
- id: copy
  depends_on: list
  cache: 12h
  command: echo $R >>../ran; cp $R.csv $R.out
  env: {R: "${{ params.region }}"}
  reads: ["${{ list.output }}"]
  writes: ["${{ params.region }}.out"]"#,
    );
    ["sub/eu.csv", "sub/us.csv"].into_iter().for_each(|name| _ = project.write(name, name));
    assert_eq!(list_executions(&project).await, "eu us");
    project.write("sub/us.csv", "edited");
    assert_eq!(list_executions(&project).await, "us");
}

#[test]
fn the_value_of_a_secret_is_part_of_the_key() {
    let project = Project::from_tasks(&["id: a, cache: true, secrets: [TOKEN], command: echo a >>ran"]);
    for (run_id, token, expected) in [("1", "first", "a\n"), ("2", "first", "a\n"), ("3", "second", "a\na\n")]
    {
        assert!(
            project
                .build_runner("")
                .envs([("TOKEN", token), ("FLOW_TEST_RUN_ID", run_id)])
                .status()
                .unwrap()
                .success()
        );
        assert_eq!(project.read("ran"), expected);
    }
}

#[test]
fn misuse_is_a_load_error_at_its_token() {
    for (options, token, expected) in [
        ("cache: 0", "0", "a maximum age above zero"),
        ("cache: yes", "yes", "expected `true`, `false`"),
        ("params: [dya]", "dya", "`day`"),
        ("cache: true, reads: ['raw/[a']", "'raw", "is not a valid glob"),
        ("reads: ['${{ item }}']", "'$", "only a `for_each` task"),
        ("writes: ['${{ secrets.TOKEN }}']", "'$", "cannot contain a secret"),
        ("type: subflow, cache: true", "true", "cannot have `cache`"),
        ("type: subflow, depends_on: b, reads: ['${{ b.status }}']", "'$", "can name only `params`"),
        ("teardown_for: [b]", "[b]", "only a `finally` task"),
    ] {
        let line = format!("- {{id: a, command: in.yaml, {options}}}");
        let project = Project::new(&format!("params: {{day: mon}}\ntasks:\n{line}\n- {{id: b, command: x}}"));
        project.write("in.yaml", "tasks: []");
        let error = project.get_load_error("flow.yaml");
        assert!(error.starts_with(&format!("flow.yaml:3:{}: ", line.find(token).unwrap() + 1)), "{error}");
        assert_contains(&error, expected);
        assert_eq!(error.lines().count(), 1, "{error}");
    }
    let project = Project::new(
        "tasks: [{id: a, command: x, cache: true}]\nfinally: [{id: b, command: x, teardown_for: a}]",
    );
    assert_contains(
        &project.get_load_error("flow.yaml"),
        "flow.yaml:2:16: `b` has `teardown_for` `a`, which has `cache`",
    );
}

#[test]
fn paths_with_placeholders_conflict_only_if_they_are_certain_to_overlap() {
    for (written, read, has_conflict) in [
        ("out/${{ params.day }}.csv", "out/${{params.day}}.csv", true),
        ("out/${{ params.day }}.csv", "out/mon.csv", true),
        ("out/${{ params.required }}.csv", "out/*.csv", true),
        ("out/${{ item }}.csv", "out/${{ item }}.csv", true),
        ("out/${{ item }}.csv", "out", true),
        ("out/${{ item }}.csv", "out/${{ item }}.log", false),
        ("out/${{ params.required }}.csv", "out/${{ params.day }}.csv", false),
    ] {
        let project = Project::new(&format!(
            "params: {{day: mon, required: null}}\ndefaults: {{command: x}}\ntasks:\n- {{id: list, output: json}}\n\
             - {{id: a, for_each: list, writes: ['{written}']}}\n- {{id: b, for_each: list, reads: ['{read}']}}"
        ));
        let error = flow_files::load(project.get_path("flow.yaml")).err().map(|error| error.to_string());
        assert_eq!(
            error.is_some_and(|error| error.contains("hidden dependency")),
            has_conflict,
            "{written} and {read}"
        );
    }
}

#[tokio::test]
async fn equal_files_in_two_directories_share_no_entries() {
    let project = Project::new("");
    let store = flow_store::Store::open(project.get_path("store")).unwrap();
    for region in ["eu", "us"] {
        project.write(&format!("{region}/name"), region);
        let path = project.write(
            &format!("{region}/flow.yaml"),
            "tasks: [{id: a, cache: true, command: cat name, output: text}]",
        );
        let report = flow_files::load(path).unwrap().flow.run().journal(store.clone()).await.unwrap();
        assert_eq!(get_output(&report, "a"), region);
    }
}

static LENGTH_CALL_COUNT: AtomicUsize = AtomicUsize::new(0);

#[task(reads = ["Cargo.toml"])]
fn measure_manifest() -> std::io::Result<u64> {
    LENGTH_CALL_COUNT.fetch_add(1, Ordering::Relaxed);
    Ok(std::fs::metadata("Cargo.toml")?.len())
}

#[tokio::test]
async fn a_rust_task_adds_the_keys_of_its_node_to_its_attribute() {
    let task =
        "{id: a, type: rust, command: measure_manifest, cache: true, params: [day], reads: [extra.txt]}";
    let project = Project::new(&format!("params: {{day: mon, unused: 1}}\ntasks: [{task}]"));
    project.write("extra.txt", "");
    let edits: [(&dyn Fn(), usize); 4] = [
        (&|| {}, 1),
        (&|| replace_text(&project, "unused: 1", "unused: 2"), 0),
        (&|| replace_text(&project, "mon", "tue"), 1),
        (&|| _ = project.write("extra.txt", "edited"), 1),
    ];
    for (edit, expected_count) in edits {
        edit();
        project.prepare_durable_run().await.unwrap();
        assert_eq!(LENGTH_CALL_COUNT.swap(0, Ordering::Relaxed), expected_count);
    }
}
