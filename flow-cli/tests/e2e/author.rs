//! The example `shop`, which is an author's binary. `cargo test` builds it unless a target is selected.

use std::path::Path;

use serde_json::json;

use crate::support::{CommandOutput, FLOW, Project, assert_contains, get_column};

fn create_shop_project() -> Project {
    let program = Path::new(FLOW).with_file_name("examples/shop");
    assert!(program.exists(), "first run `cargo build -p flow-cli --example shop`");
    Project::with_program(program)
}

fn run_with_ledger(project: &Project, exit_code: i32, line: &str) -> CommandOutput {
    CommandOutput::capture(project.build_command(line).env("SHOP_LEDGER", "ledger"), exit_code)
}

#[test]
fn a_flow_runs_by_name_with_params_and_state_and_is_resumed() {
    let project = create_shop_project();
    let failed =
        run_with_ledger(&project, 1, "run nightly --run-id r --param region=eu --param min_cents=1000");
    assert_contains(&failed.stdout, "shop resume r");
    assert_contains(&failed.stdout, "2 items");
    assert_contains(&project.run_command(0, "show r --all").stdout, "with_tax[1]");
    project.write_file("ledger/takings.txt", "");
    let run = run_with_ledger(&project, 0, "resume r --json").parse_json();
    assert_eq!(get_column(&run["tasks"], "attempts"), json!([1, 1, 2]));
    assert_eq!(project.read_file("ledger/takings.txt"), "eu 13380\n");
}

#[test]
fn a_builder_flow_runs_and_resumes_by_name() {
    let project = create_shop_project();
    assert_eq!(project.run_json(0, "check export")["tasks"], 2);
    run_with_ledger(&project, 1, "run export");
    project.write_file("ledger/takings.txt", "");
    assert_eq!(run_with_ledger(&project, 0, "resume latest --json").parse_json()["flow"], "export");
    assert_eq!(project.read_file("ledger/products.csv"), "id\n");
}

#[test]
fn an_added_command_gets_its_arguments_and_the_global_options() {
    let project = create_shop_project();
    run_with_ledger(&project, 1, "run export --store other");
    assert_eq!(project.run_command(0, "count --flow export").stdout, "0\n");
    assert_eq!(project.run_command(0, "--store other count --flow export").stdout, "1\n");
    assert_contains(
        project.run_json(1, "count --flow daily")["error"].as_str().unwrap(),
        "has: nightly, export",
    );
    assert_contains(&project.run_command(2, "count").stderr, "--flow <FLOW>");
    assert_contains(&project.run_command(0, "--help").stdout, "Count the stored runs of a flow");
    assert_contains(&project.run_command(0, "completions bash").stdout, "count)");
}

#[test]
fn what_a_task_prints_stays_out_of_the_json() {
    let output = create_shop_project().run_command(0, "run nightly --json --only orders --param region=us");
    assert_eq!(output.parse_json()["tasks"][0]["output"], json!([1250, 480, 9900]));
    assert_contains(&output.stderr, "fetching the orders of us");
}

#[test]
fn the_other_commands_take_a_name_too() {
    let project = create_shop_project();
    assert_eq!(project.run_json(0, "check nightly")["tasks"], 3);
    assert_eq!(project.run_json(0, "plan nightly")["critical_path"], json!(["orders", "with_tax", "book"]));
    assert_contains(&project.run_command(0, "graph nightly").stdout, "with_tax");
    assert_contains(&project.run_command(0, "completions bash").stdout, "_shop()");
    assert_contains(&project.run_command(2, "run nighty").stderr, "did you mean `nightly`?");
    assert_contains(&project.run_command(2, "run nightly").stderr, "missing field `region`");
}

#[test]
fn a_flow_file_can_use_the_programs_tasks() {
    let project = create_shop_project();
    project.write_file(
        "flow.yaml",
        "{ params: { region: eu }, tasks: [{ id: orders, type: rust, command: orders }] }",
    );
    assert_eq!(
        project.run_json(0, "run flow.yaml --param min_cents=5000")["tasks"][0]["output"],
        json!([9900])
    );
}

#[test]
fn a_param_that_was_forced_to_be_text_is_the_same_on_a_resume() {
    let project = create_shop_project();
    run_with_ledger(&project, 1, r#"run nightly --run-id r --param 'region="3"'"#);
    project.write_file("ledger/takings.txt", "");
    assert_eq!(
        run_with_ledger(&project, 0, "resume r --json").parse_json()["params"],
        json!({ "region": "3" })
    );
}

#[test]
fn params_are_checked_against_the_types_of_the_tasks() {
    let project = create_shop_project();
    let run = project.run_json(0, "run nightly --only orders --param region=1.10 --param min_cents=5000");
    assert_eq!(run["params"], json!({ "region": "1.10", "min_cents": 5000 }));
    assert_contains(
        &project.run_command(2, "run nightly --param region=eu --param min_cent=9").stderr,
        "did you mean `min_cents`?",
    );
    assert_contains(
        &project.run_command(2, "check nightly --param min_cents=lots").stderr,
        "the param `min_cents`",
    );
    assert_contains(&project.run_command(0, "check nightly --param zzz=1").stderr, "declares no param `zzz`");
}

#[test]
fn the_help_names_the_flows() {
    for line in ["--help", "run --help"] {
        assert_contains(
            &create_shop_project().run_command(0, line).stdout,
            "Flows in this program: nightly, export",
        );
    }
}

#[test]
fn a_resume_from_another_directory_warns() {
    let project = create_shop_project();
    run_with_ledger(&project, 1, "run nightly --run-id r --param region=eu");
    assert!(!run_with_ledger(&project, 1, "resume r").stderr.contains("began in"));
    project.write_file("elsewhere/file", "");
    let mut resume = project.build_command("resume r --store ../.flow");
    let elsewhere = resume.get_current_dir().unwrap().join("elsewhere");
    assert_contains(
        &CommandOutput::capture(resume.current_dir(elsewhere).env("SHOP_LEDGER", "."), 0).stderr,
        "the run began in",
    );
}

#[test]
fn a_capital_m_is_not_parsed_as_months() {
    assert_contains(
        &create_shop_project().run_command(2, "check nightly --deadline 5M").stderr,
        "write `m` for minutes",
    );
}
