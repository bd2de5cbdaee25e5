use serde_json::json;

use crate::support::{CommandOutput, Project, assert_contains};

const FLOW: &str = "
params: { day: '', id: null, note: '' }
tasks: [{ id: work, command: 'test -e go' }]";

#[test]
fn params_are_abridged_in_text_and_exact_in_json() {
    let project = Project::with_flow(FLOW);
    let note = "x".repeat(200);
    let id = "123456789012345678901234";
    project
        .run_command(1, &format!("run flow.yaml --param day=2027-01-01 --param id={id} --param note={note}"));
    let summary = project.run_command(0, "show latest").stdout;
    assert_contains(&summary, &format!("params: day=2027-01-01 id={id} note={}…\n", &note[..79]));
    assert_contains(&project.run_command(0, "show latest --all").stdout, &note);
    let table = project.run_command(0, "runs").stdout;
    assert_contains(&table, "PARAMS");
    assert_contains(&table, &format!("day=2027-01-01 id={id} note=xxx"));
    assert!(table.trim_end().ends_with('…'), "{table}");
    let list = project.run_command(0, "runs --json").stdout;
    assert_contains(&list, &format!("\"id\": {id},"));
    assert_contains(&list, &note);
}

#[test]
fn a_list_omits_large_params() {
    let project = Project::with_flow(FLOW);
    project.run_command(1, &format!("run flow.yaml --param note={}", "x".repeat(5_000)));
    let run = &project.run_json(0, "runs")["runs"][0];
    assert_eq!(run.get("params"), None);
    assert!(run["params_omitted"]["size"].as_u64() > Some(5_000), "{run}");
    assert_contains(&project.run_command(0, "runs").stdout, "KiB)");
}

#[test]
fn a_run_without_params_has_no_column_and_no_line() {
    let project = Project::with_flow("tasks: [{ id: work, command: 'true' }]");
    assert!(!project.run_command(0, "run flow.yaml").stdout.contains("params"));
    assert!(!project.run_command(0, "runs").stdout.contains("PARAMS"));
}

#[test]
fn a_param_with_a_secret_is_masked_for_a_reader_that_lacks_the_secret() {
    let project = Project::with_flow(&format!("secrets: [SHOP_KEY]{FLOW}"));
    let mut command =
        project.build_command("run flow.yaml --param day=monday --param 'note=Bearer k3y-of-the-shop'");
    let started = CommandOutput::capture(command.env("SHOP_KEY", "k3y-of-the-shop"), 1);
    assert_contains(&started.stderr, "the param `note` contains a secret");
    assert_contains(&started.stdout, "note=***");
    let lines = [(1, "resume latest --json"), (0, "show latest --all"), (0, "show latest --json --full")];
    for (exit_code, line) in
        lines.into_iter().chain([(0, "runs"), (0, "runs --json"), (0, "report latest -o -")])
    {
        let output = project.run_command(exit_code, line);
        assert_contains(&output.stdout, "monday");
        assert!(!format!("{output:?}").contains("k3y"), "{line}: {output:?}");
    }
    assert_eq!(
        project.run_json(0, "runs")["runs"][0]["params"],
        json!({ "day": "monday", "id": null, "note": "***" })
    );
}

#[test]
fn text_masks_credentials_and_escapes_control_characters() {
    let project = Project::with_flow(
        r#"{ params: { API_KEY: hunter2, db: { url: "postgres://app:hunter2@db/shop" }, max_tokens: 5, title: "a\e[2Jb" },
             tasks: [{ id: work, command: "true" }] }"#,
    );
    assert_contains(
        &project.run_command(0, "run flow.yaml").stdout,
        r#"params: API_KEY=*** db={"url":"postgres://app:***@db/shop"} max_tokens=5 title="a\u001b[2Jb""#,
    );
}
