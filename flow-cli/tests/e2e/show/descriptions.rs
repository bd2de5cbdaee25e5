use crate::support::*;

#[test]
fn a_description_is_in_the_summary_the_document_and_the_report() {
    let project = Project::with_flow("tasks: [{id: a, command: 'true', description: Loads the orders}]");
    let run = project.run_json(0, "run flow.yaml --run-id r");
    assert_eq!(run["tasks"][0]["meta"]["description"], "Loads the orders");
    assert_contains(&project.run_command(0, "show r").stdout, "# Loads the orders");
    project.run_command(0, "report r -o report.html");
    assert_contains(&project.read_file("report.html"), "Loads the orders");
}
